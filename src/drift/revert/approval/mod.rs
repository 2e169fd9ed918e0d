//! The allow-list that a saved plan must pass before it is applied.
//!
//! `-target` drags in dependencies and deploys whatever is pending on them, so the whole plan is
//! read, and anything that is not positively known to be wanted is an objection. An [`Approved`] can
//! come only from here, and the engine applies nothing else.

pub mod bypass;
mod content;
mod dependencies;
mod elements;
mod recreation;
mod resource;
mod secret_arguments;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde_json::Value;

pub use self::content::{NamedFile, files_sent};
pub use self::dependencies::Dependencies;
use self::resource::Check;
use crate::drift::compare::Comparer;
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::finding::UNKNOWN;
use crate::drift::model::path::AttributePath;
use crate::drift::model::values::{KeyPaths, leaves};
use crate::drift::plan::lifecycle::Declarations;
use crate::drift::plan::{Diff, Plan, PlannedAction};
use crate::drift::view::Knowledge;
use crate::graph::address::Address;
use crate::graph::state::State;

/// A saved plan that passed the check.
pub struct Approved<P>(P);

impl<P> Approved<P> {
    pub fn plan(&self) -> &P {
        &self.0
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    /// Put real back.
    Revert(Permissions),
    /// Store real, with a refresh-only plan.
    Accept,
}

/// What a person may allow on top of an update in place.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Permissions {
    pub recreate: bool,
    pub replace: bool,
    /// The update may write the code's secrets over ones that were rotated since.
    #[serde(default)]
    pub overwrite_secrets: bool,
    /// What was added by hand may be deleted.
    #[serde(default)]
    pub remove: bool,
}

pub struct Request<'a> {
    pub answer: Answer,
    /// The findings whose paths are approved.
    pub goals: &'a [TrackedFinding],
    /// All open findings of the stack, to say what else a plan would change.
    pub open: &'a [TrackedFinding],
    /// The state that the plan was made from.
    pub state: &'a State,
    pub passed_by: &'a Dependencies,
    pub declarations: &'a Declarations,
    pub knowledge: &'a Knowledge<'a>,
}

impl Request<'_> {
    fn open_on(&self, address: &Address) -> impl Iterator<Item = &TrackedFinding> {
        self.open.iter().filter(move |open| open.finding.address == *address)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Objection {
    /// The resource at fault; none where it is the plan as a whole.
    pub resource: Option<Address>,
    pub reason: String,
}

pub fn approve<P: AsRef<Plan>>(saved: P, request: &Request<'_>) -> Result<Approved<P>, Vec<Objection>> {
    let plan = saved.as_ref();
    let (mut objections, effects) = check_goals(plan, request);
    objections.extend(bystanders(plan, request));
    objections.extend(dependencies::forgotten(request.passed_by, request.state));
    let whole_plan = (plan.errored.then(|| "the engine could not finish the plan".to_owned()).into_iter())
        .chain(plan.unrecognised.iter().map(|part| format!("the plan has a part that may act: {part}")))
        .chain(rewrites_of_state(plan, request.state))
        .chain(
            plan.outputs.iter().filter_map(|(name, output)| check_output(name, output, request, &effects)),
        );
    objections.extend(whole_plan.map(|reason| Objection { resource: None, reason }));
    if objections.is_empty() { Ok(Approved(saved)) } else { Err(objections) }
}

fn check_goals(plan: &Plan, request: &Request<'_>) -> (Vec<Objection>, Effects) {
    let (mut objections, mut effects) = (Vec::new(), Effects::default());
    for goal in request.goals {
        let reason = Check::open(goal, plan, request, |check| check.run(&mut effects)).err();
        objections
            .extend(reason.map(|reason| Objection { resource: Some(goal.finding.address.clone()), reason }));
    }
    (objections, effects)
}

fn unexplained_outputs(plan: &Plan, request: &Request<'_>) -> Vec<String> {
    let (_, effects) = check_goals(plan, request);
    let outputs =
        plan.outputs.iter().filter(|(name, output)| check_output(name, output, request, &effects).is_some());
    outputs.map(|(name, _)| name.clone()).collect()
}

/// What the approved changes do to values, by which an output's change is recognised as theirs.
#[derive(Default)]
struct Effects {
    /// From, to.
    substitutions: Vec<(Value, Value)>,
    /// Values that an approved change makes unknown, or removes with their object.
    unsettled: Vec<Value>,
}

/// Whatever the plan would do to resources that nobody asked about.
fn bystanders(plan: &Plan, request: &Request<'_>) -> Vec<Objection> {
    let mut reasons: BTreeMap<&Address, String> = BTreeMap::new();
    for (address, change) in &plan.changes {
        let is_goal = request.answer != Answer::Accept
            && request.goals.iter().any(|goal| goal.finding.address == *address);
        let action = &change.movement.action;
        if change.importing {
            reasons.insert(address, format!("the plan would also import {address}; deploy that first"));
        } else if !is_goal && *action != PlannedAction::NoOp {
            let has_drifted = request.open_on(address).any(|open| open.finding.kind.is_drift());
            let advice = match action {
                PlannedAction::Read => {
                    "it waits for another change, so answer or deploy that one first, and by itself"
                }
                _ if has_drifted => "answer its drift first",
                _ => "deploy that first",
            };
            reasons.insert(address, format!("the plan would also {} {address}; {advice}", action.verb()));
        }
    }
    for (from, to) in plan.moves() {
        reasons.insert(to, format!("the plan would also move {from} to {to}; deploy the moved block first"));
    }
    for address in &plan.deposed {
        reasons.insert(
            address,
            format!("the plan would also destroy a deposed object of {address}; deploy that first"),
        );
    }
    reasons
        .into_iter()
        .map(|(address, reason)| Objection { resource: Some(address.clone()), reason })
        .collect()
}

/// An apply writes the whole state, in a form that the team's own engine or provider may not read.
fn rewrites_of_state(plan: &Plan, state: &State) -> Option<String> {
    plan.objects.iter().find_map(|(address, object)| {
        let stored = state.instances.get(address)?;
        if object.provider != stored.provider_source() {
            let (old, new) = (stored.provider_source(), &object.provider);
            return Some(format!(
                "the apply would change the provider of {address} from {old} to {new}; use the engine that \
                 wrote the state"
            ));
        }
        (address.is_managed() && object.schema_version > stored.schema_version).then(|| {
            format!(
                "the apply would raise the schema version of {address}; deploy the provider upgrade first"
            )
        })
    })
}

fn check_output(name: &str, output: &Diff, request: &Request<'_>, effects: &Effects) -> Option<String> {
    let stored = request.state.outputs.get(name);
    let before = stored.map_or(&Value::Null, |stored| &stored.value);
    let wrap = |value: &Value| Value::from_iter([("value", value.clone())]);
    let view = request.knowledge.view(&Address::of_no_type(), &KeyPaths::default(), &[]);
    let deltas = Comparer::new(&view).strict().compare(&wrap(before), &wrap(&output.after)).deltas;
    let is_caused = deltas.iter().all(|delta| effects.explain(&delta.before, &delta.after));
    let is_exposed = stored.is_some_and(|stored| stored.sensitive)
        && (output.sensitivity_changes || output.sensitive.is_empty());
    let is_allowed = match output.action {
        PlannedAction::NoOp => stored.is_none() || is_caused,
        PlannedAction::Update => is_caused && !output.sensitivity_changes && !is_exposed,
        _ => false,
    };
    (!is_allowed).then(|| {
        format!(
            "the plan would also change the output {name}, which these paths do not explain; deploy that first"
        )
    })
}

impl Effects {
    fn explain(&self, before: &Value, after: &Value) -> bool {
        if *after == UNKNOWN || (after.is_null() && self.unsettled.contains(before)) {
            let holds = |value: &Value| {
                value == before
                    || before.as_str().zip(value.as_str()).is_some_and(|(text, part)| text.contains(part))
            };
            return self.unsettled.iter().any(holds);
        }
        self.substitutions.iter().any(|(from, to)| {
            let is_substituted = match (before.as_str(), after.as_str(), text_of(from), text_of(to)) {
                (Some(before), Some(after), Some(from), Some(to)) => {
                    !from.is_empty() && before.replace(&from, &to) == after
                }
                _ => false,
            };
            (from, to) == (before, after) || is_substituted
        })
    }

    fn unsettle(&mut self, value: &Value) {
        let scalars = leaves(&AttributePath::default(), value);
        self.unsettled.extend(scalars.into_iter().map(|(_, leaf)| leaf.clone()));
    }
}

fn text_of(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned).or_else(|| value.as_number().map(ToString::to_string))
}
