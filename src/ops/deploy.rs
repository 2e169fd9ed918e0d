//! `driftd plan` and `driftd apply`: find what the code changes, refresh that cone, lock it, apply, merge.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::Serialize;

use super::OpError;
use super::context::Context;
use super::session::Session;
use super::stacks::listed;
use crate::config::stack::Stack;
use crate::drift::footprint::{Intended, Wiring, dependents_of_moves, instances_of, lock_set};
use crate::drift::plan::{Plan, PlannedAction};
use crate::engine::EngineError;
use crate::engine::backend::HostedRun;
use crate::engine::deploy::DeployPlan;
use crate::engine::root::Root;
use crate::graph::address::Address;
use crate::graph::dependencies::Graph;
use crate::graph::hosted::merge::{Rows, everything};
use crate::graph::hosted::protocol::Ending;
use crate::graph::locks::Purpose;
use crate::graph::state::State;
use crate::graph::targets::targets;

/// More than this many targets are merged into whole resources and modules, since each costs the engine time.
const MOST_EXACT_TARGETS: usize = 200;
/// The engine's options that driftd sets itself, or that would undo its locks.
const RESERVED: [&str; 10] = [
    "out",
    "lock",
    "json",
    "json-into",
    "input",
    "chdir",
    "state",
    "state-out",
    "backup",
    "detailed-exitcode",
];
const SCOPES: [&str; 4] = ["target", "target-file", "exclude", "exclude-file"];

#[derive(Debug, Default)]
pub struct DeployRequest {
    /// For the engine's `plan`.
    pub options: Vec<String>,
    pub full_refresh: bool,
    pub in_colour: bool,
    pub is_to_be_applied: bool,
}

/// A plan, ready to be applied. It holds no lock yet.
pub struct Deployment<'a> {
    pub summary: Summary,
    /// The plan in the engine's words. Empty if there is nothing to do.
    pub text: String,
    session: Session<'a>,
    run: HostedRun,
    /// None if the engine has nothing to do.
    saved: Option<DeployPlan>,
    apply_options: Vec<String>,
    ending: Ending,
}

/// It holds no values.
#[derive(Debug, Default, Serialize)]
pub struct Summary {
    pub state: String,
    /// The one that the plan was made on.
    pub version: i64,
    /// Managed instances in the state.
    pub resources: usize,
    pub refreshed: usize,
    /// Each address with its verb.
    pub changes: BTreeMap<Address, String>,
    pub outputs: BTreeSet<String>,
    /// Empty if there is nothing to apply.
    pub locks: Rows,
    pub warnings: Vec<String>,
}

impl<'a> Deployment<'a> {
    pub async fn plan(
        context: &'a Context,
        stack: &'a Stack,
        request: &DeployRequest,
    ) -> Result<Self, OpError> {
        if let Some(name) = RESERVED.iter().find(|name| has_option(&request.options, name)) {
            return Err(OpError::Refused(format!(
                "driftd does not pass -{name} to the engine; leave it out"
            )));
        }
        let mut session = Session::open(context, stack).await?;
        session.prepare_to_write().await?;
        let server = session.root.backend.hosted().await?.ok_or_else(|| {
            OpError::Refused(format!(
                "this root's state is not hosted by driftd (its backend is {}); point an http backend at \
                 /state/NAME, or use the engine's own plan and apply",
                session.root.backend.kind()
            ))
        })?;
        let status = server.status(None).await?;
        let mut summary =
            Summary { state: server.name.clone(), version: status.version, ..Summary::default() };
        summary.warnings.extend(status.kept_uploads.iter().map(|id| {
            format!("the state may lack what upload {id} changed; see `driftd state recover {}`", server.name)
        }));
        let (run, text, ending) = (server.run_at(status.version), String::new(), Ending::default());
        let mut deployment =
            Deployment { summary, text, session, run, saved: None, apply_options: Vec::new(), ending };
        let outcome = deployment.prepare(request, status.is_encrypted).await;
        deployment.session.safely(outcome)?;
        // Only now, since planning may have had to initialise the root.
        if request.is_to_be_applied && !deployment.summary.locks.is_empty() {
            check_the_folder(&deployment.session.root)?;
        }
        Ok(deployment)
    }

    /// Fails with [`OpError::Busy`], having changed nothing, if the plan is stale or its locks cannot be had.
    pub async fn apply(self, patience: Duration) -> Result<(), OpError> {
        let Deployment { session, run, saved, summary, apply_options, ending, .. } = self;
        let claimed = session.safely(session.claim(&run, Purpose::Deploy, summary.locks, patience).await)?;
        let applied = match &saved {
            Some(saved) => session.root.apply_deploy(saved, &apply_options).await,
            None => Ok(()),
        };
        session.safely(session.end_run(claimed, ending, &applied).await)?;
        applied.map_err(|error| match error {
            // Its own words are on the screen already.
            EngineError::Failed(_) | EngineError::Stopped => {
                OpError::Refused("the apply did not complete; plan again to see what is left".into())
            }
            other => OpError::Refused(session.safe_text(&other)),
        })
    }

    async fn prepare(&mut self, request: &DeployRequest, is_encrypted: bool) -> Result<(), OpError> {
        if !is_encrypted {
            self.read_snapshot().await?;
        }
        let options = [self.session.root.inherited_for_a_deploy(), request.options.clone()].concat();
        let options = self.session.root.take_variables(&options);
        let is_scoped = SCOPES.iter().any(|name| has_option(&options, name));
        let is_total = request.full_refresh
            || has_option(&options, "refresh-only")
            || (has_option(&options, "destroy") && !is_scoped);
        let mut intended = Intended::default();
        let mut foreseen = BTreeSet::new();
        let saved = if is_scoped || is_total {
            self.session.progress("planning");
            self.plan_with(&options, &[]).await?
        } else {
            self.session.progress("finding what the code changes");
            let code = self.plan_with(&options, &["-refresh=false".to_owned()]).await?;
            intended = Intended::of(&code.plan);
            intended.resources.extend(dependents_of_moves(&code.plan, &self.session.state));
            if intended.is_empty() {
                return Ok(());
            }
            let wiring = self.session.root.wiring(intended.resources.iter())?;
            foreseen = wiring.outputs_fed_by(code.plan.changes.iter());
            match self.plan_the_cone(&options, &code, &intended, &wiring).await? {
                Some(saved) => saved,
                None if self.summary.version == 0 => code,
                None => {
                    self.summary.locks = lock_set(
                        &Plan::default(),
                        &intended,
                        &wiring,
                        &self.session.state,
                        &self.session.graph,
                    );
                    self.summary.outputs = intended.outputs;
                    self.text = self.session.root.describe(&code, request.in_colour).await?;
                    return Ok(());
                }
            }
        };

        let planned = Intended::of(&saved.plan);
        let Session { root, state, graph, .. } = &self.session;
        let wiring = root.wiring(planned.resources.union(&intended.resources))?;
        let is_whole = is_total || is_encrypted || root.encrypts_state();
        let stores_drift =
            saved.plan.drift.keys().any(|address| is_total || intended.resources.contains(address));
        if request.full_refresh || !planned.is_empty() || stores_drift || !self.ending.outputs.is_empty() {
            self.summary.locks = match is_whole {
                true => everything(),
                false => lock_set(&saved.plan, &intended, &wiring, state, graph),
            };
        }
        let mut unplanned = wiring.outputs_fed_by(saved.plan.changes.iter());
        unplanned
            .retain(|name| !is_total && !foreseen.contains(name) && !saved.plan.outputs.contains_key(name));
        self.warn_of_outputs(&unplanned);
        self.summarise(&saved.plan, planned, has_value(&options, "refresh", "false"));
        self.text = self.session.root.describe(&saved, request.in_colour).await?;
        self.apply_options = apply_options(&options, request.in_colour);
        self.saved = Some(saved);
        Ok(())
    }

    async fn read_snapshot(&mut self) -> Result<(), OpError> {
        let text = self.run.snapshot().await?;
        let state = if text.is_empty() {
            State::default()
        } else {
            State::parse(&text).map_err(EngineError::from)?
        };
        self.session.follow_the_states_engine(&state).await?;
        self.session.knowledge.learn_state(&state);
        self.summary.resources = state.managed().count();
        self.session.graph = Graph::of(&state);
        self.session.state = state;
        Ok(())
    }

    /// Plans the changed resources again, refreshing them and what they depend on. None if there are none.
    ///
    /// A targeted apply updates an output only if all that feeds it is planned too. So that is targeted
    /// as well, and an output that nothing feeds is left for driftd to store.
    async fn plan_the_cone(
        &mut self,
        options: &[String],
        code: &DeployPlan,
        intended: &Intended,
        wiring: &Wiring,
    ) -> Result<Option<DeployPlan>, OpError> {
        let state = &self.session.state;
        let mut cone = instances_of(wiring.inputs_of(&intended.outputs), state);
        let blocks: BTreeSet<Address> = cone.iter().map(Address::block).collect();
        let has_no_instance = |input: &Address| !blocks.contains(&input.block());
        let absent: Vec<Address> = wiring
            .inputs_of(&intended.outputs)
            .map(|input| input.resource.clone())
            .filter(has_no_instance)
            .collect();
        cone.extend(absent.into_iter().chain(intended.resources.iter().cloned()));
        // The engine plans a dependency in every instance of its module, unless some instances are named.
        cone.extend(instances_of(wiring.resources.iter(), state).into_iter().filter(Address::is_managed));
        cone.extend(self.session.graph.with_dependencies(&cone).into_iter().filter(Address::is_managed));
        let targets = match cone.len() {
            ..=MOST_EXACT_TARGETS => cone.iter().map(Address::to_string).collect(),
            _ => targets(&cone, state),
        };
        self.session.progress("refreshing what changes, and what that depends on");
        let saved = if cone.is_empty() { None } else { Some(self.plan_targets(options, targets).await?) };

        let is_planned =
            |name: &&String| saved.as_ref().is_some_and(|saved| saved.plan.outputs.contains_key(*name));
        let entry = |name: &String| {
            let is_gone = code.plan.outputs.get(name).is_some_and(|movement| movement.after.is_null());
            let is_unfed = wiring.inputs_of([name]).next().is_none();
            let known = code.known_outputs.get(name).filter(|_| is_unfed).cloned();
            (is_gone || known.is_some()).then(|| (name.clone(), known.filter(|_| !is_gone)))
        };
        let left: Option<BTreeMap<_, _>> =
            intended.outputs.iter().filter(|name| !is_planned(name)).map(entry).collect();
        match left {
            // The server cannot put an output into a state that it cannot read.
            Some(left) if left.is_empty() || !self.session.root.encrypts_state() => {
                self.ending.outputs = left
            }
            _ => {
                tracing::info!("refreshing everything, since only a whole plan updates the outputs");
                return self.plan_with(options, &[]).await.map(Some);
            }
        }
        Ok(saved)
    }

    /// No plan lists a data source that moves, though the engine wants it targeted. It names those itself.
    async fn plan_targets(
        &mut self,
        options: &[String],
        targets: Vec<String>,
    ) -> Result<DeployPlan, OpError> {
        let mut targets = BTreeSet::from_iter(targets);
        loop {
            let (words, known) =
                (Vec::from_iter(targets.iter().map(|target| format!("-target={target}"))), targets.len());
            let outcome = self.plan_with(options, &words).await;
            if let Err(OpError::Engine(EngineError::Failed(failure))) = &outcome {
                targets.extend(failure.missing_move_targets());
            }
            if targets.len() == known {
                return outcome;
            }
        }
    }

    async fn plan_with(&mut self, options: &[String], more: &[String]) -> Result<DeployPlan, OpError> {
        let saved = self.session.root.plan_deploy(&self.run, &[options, more].concat()).await?;
        self.session.knowledge.learn_plan(&saved.plan);
        Ok(saved)
    }

    fn warn_of_outputs(&mut self, unplanned: &BTreeSet<String>) {
        if !unplanned.is_empty() {
            self.summary.warnings.push(format!(
                "this plan changes what feeds the outputs {}, and does not cover them; they may be out of date \
                 until `driftd apply` runs without a target",
                listed(unplanned.iter())
            ));
        }
    }

    fn summarise(&mut self, plan: &Plan, planned: Intended, skipped_refresh: bool) {
        let (state, summary) = (&self.session.state, &mut self.summary);
        let verb = |address: &Address| match plan.changes.get(address) {
            Some(change) if change.movement.action != PlannedAction::NoOp => {
                Some(change.movement.action.verb())
            }
            _ if plan.deposed.contains(address) => Some("destroy deposed"),
            Some(change) if change.importing => Some("import"),
            change => change.map(|_| "move"),
        };
        summary.changes = planned
            .resources
            .iter()
            .filter_map(|address| Some((address.clone(), verb(address)?.to_owned())))
            .collect();
        summary.outputs = planned.outputs.into_iter().chain(self.ending.outputs.keys().cloned()).collect();
        let was_refreshed = |address: &&Address| {
            !skipped_refresh
                && address.is_managed()
                && (plan.objects.contains_key(address) || state.instances.contains_key(address))
        };
        summary.resources =
            summary.resources.max(plan.objects.keys().filter(|address| address.is_managed()).count());
        summary.refreshed =
            BTreeSet::from_iter(plan.changes.keys().chain(plan.drift.keys()).filter(was_refreshed)).len();
    }
}

/// An apply leaves files where it runs: the code's own, and the state if it cannot store that.
fn check_the_folder(root: &Root) -> Result<(), OpError> {
    let (folder, engine) = (root.path().display(), root.binary.command());
    if root.working_folder() != root.path() {
        return Err(OpError::Refused(format!(
            "{folder} has no complete lock file; run `{engine} init` there first"
        )));
    }
    tempfile::tempfile_in(root.path()).map(drop).map_err(|cause| {
        OpError::Refused(format!(
            "cannot write to {folder}, where the engine saves a state that it cannot upload: {cause}"
        ))
    })
}

/// Each option's name, with its value if it is given after `=`.
fn named(options: &[String]) -> impl Iterator<Item = (&str, Option<&str>)> {
    let options =
        options.iter().filter(|word| word.starts_with('-')).map(|word| word.trim_start_matches('-'));
    options.map(|option| option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value))))
}

fn has_option(options: &[String], wanted: &str) -> bool {
    named(options).any(|(name, _)| name == wanted)
}

fn has_value(options: &[String], wanted: &str, value: &str) -> bool {
    named(options).any(|option| option == (wanted, Some(value)))
}

/// Of the options for a plan, those that also mean something to its apply.
fn apply_options(options: &[String], in_colour: bool) -> Vec<String> {
    let mut kept = if in_colour { Vec::new() } else { vec!["-no-color".to_owned()] };
    for (position, word) in options.iter().enumerate() {
        match named(&options[position..=position]).next() {
            Some(("parallelism", None)) => kept.extend(options[position..].iter().take(2).cloned()),
            Some(("parallelism" | "compact-warnings" | "no-color", _)) => kept.push(word.clone()),
            _ => {}
        }
    }
    kept
}
