//! Deleting what was added by hand, which no plan of the stack's own can do.
//!
//! [`removals`] goes by a finding alone. A [`Target`] is one of those as a fresh look found it, and
//! [`approve_removal`] is the check on the plan that deletes the targets.

mod check;
mod edits;
mod managers;
mod target;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

pub use self::check::{ApprovedRemoval, approve_removal};
pub use self::edits::EarlierForms;
pub use self::managers::Watched;
pub use self::target::{Sight, Target};
use crate::drift::model::addition::Addition;
use crate::drift::model::evidence::{Evidence, TrackedFinding};
use crate::drift::model::finding::{Finding, Kind, MASK};
use crate::drift::model::values::is_empty;
use crate::drift::rules::child::Scope;
use crate::drift::rules::{RemovalRule, Rules};
use crate::text::listed;

/// One thing that was added by hand. Its texts hold no secrets.
#[derive(Clone)]
pub struct Removal<'r> {
    /// The positions of its evidence in the finding's grounds, which are those of its changes too.
    pub evidence: Vec<usize>,
    /// For people, such as `the aws_route rtb-1_0.0.0.0/0`.
    pub name: String,
    /// What driftd imports in order to delete it. None where driftd cannot.
    pub import: Option<Addition>,
    /// The cloud's own command that deletes it, quoted for a shell.
    pub command: Option<String>,
    /// Deleting it would not bring back what was there before.
    may_be_an_edit: bool,
    rule: Option<&'r RemovalRule>,
}

/// Everything in a finding that was added by hand, and that no plan of the stack takes away.
pub fn removals<'r>(goal: &TrackedFinding, rules: &'r Rules) -> Vec<Removal<'r>> {
    let (finding, evidence) = (&goal.finding, &goal.grounds.evidence);
    if !finding.kind.is_drift() || finding.kind == Kind::Deleted {
        return Vec::new();
    }
    let parent = finding.cloud.as_ref().map_or(Value::Null, |cloud| json!(cloud));
    let (mut found, mut taken, mut by_attribute) = (Vec::new(), BTreeSet::new(), BTreeMap::new());
    for (position, own) in evidence.iter().enumerate() {
        if !has_come(own) || taken.contains(&position) {
            continue;
        }
        let attribute = own.delta.path.attribute();
        let fitting = by_attribute
            .entry(attribute)
            .or_insert_with(|| rules.removals(&finding.address.resource_type, attribute));
        if fitting.is_empty() && own.added.is_none() {
            continue;
        }
        let change = own.to_change(finding.kind);
        let added = as_added(attribute, &change.real);
        let scope = Scope { own: &added, parent: &parent };
        let mut fitting = (fitting.iter().copied().filter(|rule| rule.when.pass(scope)))
            .filter_map(|rule| Some((rule, evidence_under(rule, evidence, position)?)));
        let (rule, positions) = match fitting.next() {
            Some((rule, positions)) => (Some(rule), positions),
            None if own.added.is_some() => (None, vec![position]),
            None => continue,
        };
        let addition = change.addition.clone().or_else(|| addition_by(rule?, scope));
        let is_importable = |addition: &Addition| {
            rule.and_then(|rule| rule.resource_type.as_ref()) == Some(&addition.resource_type)
                && !addition.import_id.contains(MASK)
        };
        let may_be_an_edit = own.added.is_none() && !own.is_new_element;
        taken.extend(positions.iter().copied());
        found.push(Removal {
            may_be_an_edit,
            evidence: positions,
            name: match &addition {
                Some(Addition { resource_type, import_id }) => {
                    format!("the {resource_type} {}", import_id.escape_debug())
                }
                None => format!("what was added to {}", change.place()),
            },
            import: addition.filter(is_importable),
            command: rule.and_then(|rule| rule.command(scope)).filter(|_| !may_be_an_edit),
            rule,
        });
    }
    found
}

/// Whether a finding has nothing but what was added, so that the stack's own plan has no part in its revert.
pub fn is_only_added(goal: &TrackedFinding, rules: &Rules) -> bool {
    !goal.grounds.evidence.is_empty() && without_additions(goal, rules).grounds.evidence.is_empty()
}

/// The part of a finding that is left to the stack's own plan.
pub fn without_additions(goal: &TrackedFinding, rules: &Rules) -> TrackedFinding {
    let mut rest = goal.clone();
    let added = BTreeSet::from_iter(removals(goal, rules).into_iter().flat_map(|removal| removal.evidence));
    for position in added.into_iter().rev().filter(|position| *position < goal.finding.changes.len()) {
        rest.finding.changes.remove(position);
        rest.grounds.evidence.remove(position);
    }
    rest
}

/// Why a revert cannot deal with what was added to this finding's object, if it cannot. `may_remove` is `--remove`.
pub fn why_not_removed(goal: &TrackedFinding, rules: &Rules, may_remove: bool) -> Option<String> {
    let Finding { id, address, .. } = &goal.finding;
    let (by_driftd, by_hand): (Vec<_>, Vec<_>) =
        removals(goal, rules).into_iter().partition(|removal| removal.import.is_some());
    let names = |removals: &[Removal<'_>]| listed(removals.iter().map(|removal| &removal.name));
    if let Some(edited) = by_driftd.iter().chain(&by_hand).find(|removal| removal.may_be_an_edit) {
        return Some(edited.why_no_addition());
    }
    if !by_hand.is_empty() {
        let ways: Vec<String> = by_hand.iter().map(Removal::way_by_hand).collect();
        let rest = if by_driftd.is_empty() { "" } else { "; `--remove` can then delete the rest" };
        return Some(format!(
            "driftd cannot delete all that was added to {address}{rest}. {}",
            ways.join(". ")
        ));
    }
    (!may_remove && !by_driftd.is_empty()).then(|| {
        format!(
            "no state has what was added to {address}, so only a deletion undoes it: `driftd revert {id} --remove` \
             would delete {}",
            names(&by_driftd)
        )
    })
}

impl Removal<'_> {
    /// What its deletion costs.
    pub fn lost(&self) -> Option<&str> {
        self.rule.map(|rule| rule.lost.as_str())
    }

    fn why_no_addition(&self) -> String {
        format!("{} may have been there before it was edited; put it back by hand", self.name)
    }

    /// A sentence that ends with the command, where there is one.
    pub fn way_by_hand(&self) -> String {
        match &self.command {
            Some(command) => format!("To delete {} yourself, run `{command}`", self.name),
            None => format!("Delete {} in the cloud's console", self.name),
        }
    }
}

/// Something is there that was not, and the code has no say in it.
fn has_come(evidence: &Evidence) -> bool {
    !evidence.code_decides && is_empty(&evidence.delta.before) && !is_empty(&evidence.delta.after)
}

/// The evidence that goes when `rule` removes the one at `position`. None if the rule does not fit it.
fn evidence_under(rule: &RemovalRule, evidence: &[Evidence], position: usize) -> Option<Vec<usize>> {
    let Evidence { delta, added, .. } = evidence.get(position)?;
    if rule.whole {
        let is_covered = |at: &usize| rule.covers(evidence[*at].delta.path.attribute());
        let all: Vec<usize> = (0..evidence.len()).filter(is_covered).collect();
        return (added.is_none() && all.iter().all(|at| has_come(&evidence[*at]))).then_some(all);
    }
    // No resource stands for an element of a document, though a command may.
    let is_reachable = delta.inside.is_empty() || rule.resource_type.is_none();
    (delta.element && delta.path.0.len() == 1 && is_reachable).then(|| vec![position])
}

/// What a rule's templates read.
fn as_added(attribute: &str, value: &Value) -> Value {
    let mut added = if value.is_object() { value.clone() } else { json!({ "item": value }) };
    added["attribute"] = attribute.into();
    added
}

fn addition_by(rule: &RemovalRule, scope: Scope<'_>) -> Option<Addition> {
    let [import_id] = rule.import_id.as_ref()?.whole_texts(scope).try_into().ok()?;
    Some(Addition { resource_type: rule.resource_type.clone()?, import_id })
}
