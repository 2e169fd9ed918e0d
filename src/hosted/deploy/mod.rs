//! `driftd plan` and `driftd apply`: find what the code changes, refresh that cone, lock it, apply, merge.

mod options;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::Serialize;

use self::options::{Extent, apply_options, destroys, reserved_among, skips_refresh};
use super::client::{Claimed, HostedRun};
use super::model::lock_set::{Intended, References, dependents_of_moves, instances_of, lock_set};
use super::model::merge::{Rows, everything};
use super::model::protocol::Ending;
use crate::config::stack::Stack;
use crate::drift::plan::{Plan, PlannedAction};
use crate::engine::EngineError;
use crate::engine::deploy::DeployPlan;
use crate::engine::root::Root;
use crate::engine::terragrunt::{UnitUse, is_unit};
use crate::graph::address::Address;
use crate::graph::dependencies::Graph;
use crate::graph::locks::Purpose;
use crate::graph::state::State;
use crate::graph::targets::targets;
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::ops::error::Unscrubbed;
use crate::ops::stack::OpenStack;
use crate::text::listed;

/// More than this many targets are merged into whole resources and modules, since each costs the engine time.
const MOST_EXACT_TARGETS: usize = 200;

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
    stack: OpenStack<'a>,
    /// Empty where the server cannot read it.
    state: State,
    graph: Graph,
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

/// The plan to apply, with what a plan without a refresh showed before it, if one was made.
struct Draft {
    saved: DeployPlan,
    intended: Intended,
    /// The outputs that the code's changes feed.
    foreseen: BTreeSet<String>,
}

impl<'a> Deployment<'a> {
    pub async fn plan(
        context: &'a Context,
        config: &'a Stack,
        request: &DeployRequest,
    ) -> Result<Self, OpError> {
        if let Some(name) = reserved_among(&request.options) {
            return Err(OpError::BadInput(format!(
                "driftd does not pass -{name} to the engine; leave it out"
            )));
        }
        let mut stack = OpenStack::open(context, config).await?;
        let deploy = if destroys(&request.options) { UnitUse::Destroy } else { UnitUse::Deploy };
        let purpose = if request.is_to_be_applied { deploy } else { UnitUse::Plan };
        stack.prepare_to_write(purpose).await.map_err(|error| stack.scrub(error))?;
        let server = stack.root.backend.hosted().await?.ok_or_else(|| {
            OpError::BadConfig(format!(
                "this root's state is not hosted by driftd (its backend is {}); point an http backend at \
                 /state/NAME, or use the engine's own plan and apply",
                stack.root.backend.kind()
            ))
        })?;
        let status = server.status(None).await?;
        let mut summary =
            Summary { state: server.name.clone(), version: status.version, ..Summary::default() };
        summary.warnings.extend(status.kept_uploads.iter().map(|id| {
            format!("the state may lack what upload {id} changed; see `driftd state recover {}`", server.name)
        }));
        let mut deployment = Deployment {
            summary,
            text: String::new(),
            stack,
            state: State::default(),
            graph: Graph::default(),
            run: server.run_at(status.version),
            saved: None,
            apply_options: Vec::new(),
            ending: Ending::default(),
        };
        let outcome = deployment.prepare(request, status.is_encrypted).await;
        outcome.map_err(|error| deployment.stack.scrub(error))?;
        // Only now, since planning may have had to initialise the root.
        if request.is_to_be_applied && !deployment.summary.locks.is_empty() {
            check_the_folder(config, &deployment.stack.root)?;
        }
        Ok(deployment)
    }

    /// None if the engine has nothing to do.
    pub fn engines_plan(&self) -> Option<&DeployPlan> {
        self.saved.as_ref()
    }

    /// Fails with [`OpError::Busy`], having changed nothing, if the plan is stale or its locks cannot be had.
    pub async fn apply(self, patience: Duration) -> Result<(), OpError> {
        let Deployment { stack, state, run, saved, summary, apply_options, ending, .. } = self;
        let claimed =
            Claimed::take(stack.context, &stack.root, &run, Purpose::Deploy, summary.locks, patience).await;
        let claimed = claimed.map_err(|error| stack.scrub(error))?;
        let applied = match &saved {
            Some(saved) => stack.root.apply_deploy(saved, &apply_options).await,
            None => Ok(()),
        };
        let was_rescued = claimed.end(stack.context, stack.config, state.serial, ending, &applied).await?;
        applied.map_err(|error| match error {
            _ if was_rescued => OpError::Failed(
                "the engine could not store the state; driftd has stored it and released the locks, so do not \
                 push or unlock as the engine advises. Plan again to see if anything is left"
                    .into(),
            ),
            // Its own words are on the screen already.
            EngineError::Failed(_) | EngineError::Stopped => {
                OpError::Failed("the apply did not complete; plan again to see what is left".into())
            }
            other => OpError::Failed(stack.safe_text(&other)),
        })
    }

    async fn prepare(&mut self, request: &DeployRequest, is_encrypted: bool) -> Result<(), Unscrubbed> {
        if !is_encrypted {
            self.read_snapshot().await?;
        }
        let options = [self.stack.root.inherited_for_a_deploy(), request.options.clone()].concat();
        let options = self.stack.root.take_variables(&options);
        let extent = Extent::of(&options, request.full_refresh);
        let draft = if extent == Extent::Changes {
            self.plan_the_changes(&options, request.in_colour).await?
        } else {
            self.stack.progress("planning");
            let saved = self.plan_with(&options, &[]).await?;
            Some(Draft { saved, intended: Intended::default(), foreseen: BTreeSet::new() })
        };
        let Some(draft) = draft else { return Ok(()) };

        let (plan, is_total) = (&draft.saved.plan, extent == Extent::Total);
        let planned = Intended::of(plan);
        let (root, state, graph) = (&self.stack.root, &self.state, &self.graph);
        let references = root.references(planned.resources.union(&draft.intended.resources))?;
        let stores_drift =
            plan.drift.keys().any(|address| is_total || draft.intended.resources.contains(address));
        if request.full_refresh || !planned.is_empty() || stores_drift || !self.ending.outputs.is_empty() {
            self.summary.locks = match is_total || is_encrypted || root.encrypts_state() {
                true => everything(),
                false => lock_set(plan, &draft.intended, &references, state, graph),
            };
        }
        if !is_total {
            self.warn_of_unplanned_outputs(&draft, &references);
        }
        self.summarise(plan, planned, skips_refresh(&options));
        self.text = self.stack.root.describe(&draft.saved, request.in_colour).await?;
        self.apply_options = apply_options(&options, request.in_colour);
        self.saved = Some(draft.saved);
        Ok(())
    }

    /// Finds what the code changes without a refresh, and then plans just that. None if the engine has
    /// nothing to apply; the summary then has the outputs that driftd stores by itself, if there are any.
    async fn plan_the_changes(
        &mut self,
        options: &[String],
        in_colour: bool,
    ) -> Result<Option<Draft>, Unscrubbed> {
        self.stack.progress("finding what the code changes");
        let code = self.plan_with(options, &["-refresh=false".to_owned()]).await?;
        let mut intended = Intended::of(&code.plan);
        intended.resources.extend(dependents_of_moves(&code.plan, &self.state));
        if intended.is_empty() {
            return Ok(None);
        }
        let references = self.stack.root.references(intended.resources.iter())?;
        let foreseen = references.outputs_fed_by(code.plan.changes.iter());
        let saved = match self.plan_the_cone(options, &code, &intended, &references).await? {
            Some(saved) => saved,
            // There is no state yet to store an output in, and only the engine can make one.
            None if self.summary.version == 0 => code,
            None => {
                let (state, graph) = (&self.state, &self.graph);
                self.summary.locks = lock_set(&Plan::default(), &intended, &references, state, graph);
                self.summary.outputs = intended.outputs;
                self.text = self.stack.root.describe(&code, in_colour).await?;
                return Ok(None);
            }
        };
        Ok(Some(Draft { saved, intended, foreseen }))
    }

    async fn read_snapshot(&mut self) -> Result<(), Unscrubbed> {
        let text = self.run.snapshot().await?;
        let state = if text.is_empty() {
            State::default()
        } else {
            State::parse(&text).map_err(EngineError::from)?
        };
        self.stack.follow_the_states_engine(&state).await?;
        self.stack.knowledge.learn_state(&state);
        self.summary.resources = state.managed().count();
        self.graph = Graph::of(&state);
        self.state = state;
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
        references: &References,
    ) -> Result<Option<DeployPlan>, Unscrubbed> {
        let state = &self.state;
        let mut cone = instances_of(references.inputs_of(&intended.outputs), state);
        let blocks: BTreeSet<Address> = cone.iter().map(Address::block).collect();
        let has_no_instance = |input: &Address| !blocks.contains(&input.block());
        let absent: Vec<Address> = references
            .inputs_of(&intended.outputs)
            .map(|input| input.resource.clone())
            .filter(has_no_instance)
            .collect();
        cone.extend(absent.into_iter().chain(intended.resources.iter().cloned()));
        // The engine plans a dependency in every instance of its module, unless some instances are named.
        cone.extend(instances_of(references.resources.iter(), state).into_iter().filter(Address::is_managed));
        cone.extend(self.graph.with_dependencies(&cone).into_iter().filter(Address::is_managed));
        let targets = match cone.len() {
            ..=MOST_EXACT_TARGETS => cone.iter().map(Address::to_string).collect(),
            _ => targets(&cone, state),
        };
        self.stack.progress("refreshing what changes, and what that depends on");
        let saved = if cone.is_empty() { None } else { Some(self.plan_targets(options, targets).await?) };

        let is_planned =
            |name: &&String| saved.as_ref().is_some_and(|saved| saved.plan.outputs.contains_key(*name));
        let entry = |name: &String| {
            let is_gone = code.plan.outputs.get(name).is_some_and(|movement| movement.after.is_null());
            let is_unfed = references.inputs_of([name]).next().is_none();
            let known = code.known_outputs.get(name).filter(|_| is_unfed).cloned();
            (is_gone || known.is_some()).then(|| (name.clone(), known.filter(|_| !is_gone)))
        };
        let left: Option<BTreeMap<_, _>> =
            intended.outputs.iter().filter(|name| !is_planned(name)).map(entry).collect();
        match left {
            // The server cannot put an output into a state that it cannot read.
            Some(left) if left.is_empty() || !self.stack.root.encrypts_state() => self.ending.outputs = left,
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
    ) -> Result<DeployPlan, Unscrubbed> {
        let mut targets = BTreeSet::from_iter(targets);
        loop {
            let (words, known) =
                (Vec::from_iter(targets.iter().map(|target| format!("-target={target}"))), targets.len());
            let outcome = self.plan_with(options, &words).await;
            if let Err(Unscrubbed::Engine(EngineError::Failed(failure))) = &outcome {
                targets.extend(failure.missing_move_targets());
            }
            if targets.len() == known {
                return outcome;
            }
        }
    }

    async fn plan_with(&mut self, options: &[String], more: &[String]) -> Result<DeployPlan, Unscrubbed> {
        let saved = self.stack.root.plan_deploy(self.run.address(), &[options, more].concat()).await?;
        self.stack.learn_plan(&saved.plan).await;
        Ok(saved)
    }

    fn warn_of_unplanned_outputs(&mut self, draft: &Draft, references: &References) {
        let plan = &draft.saved.plan;
        let mut unplanned = references.outputs_fed_by(plan.changes.iter());
        unplanned.retain(|name| !draft.foreseen.contains(name) && !plan.outputs.contains_key(name));
        if !unplanned.is_empty() {
            self.summary.warnings.push(format!(
                "this plan changes what feeds the outputs {}, and does not cover them; they may be out of date \
                 until `driftd apply` runs without a target",
                listed(unplanned.iter())
            ));
        }
    }

    fn summarise(&mut self, plan: &Plan, planned: Intended, skipped_refresh: bool) {
        let (state, summary) = (&self.state, &mut self.summary);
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
fn check_the_folder(stack: &Stack, root: &Root) -> Result<(), OpError> {
    let (folder, own) = (root.path().display(), stack.path.display());
    if root.working_folder() != root.path() {
        // The root's folder is driftd's own for a unit and for a commit.
        let fix = match &stack.git {
            Some(_) => "commit one".to_owned(),
            None if is_unit(&stack.path) => "run `terragrunt init` there first".to_owned(),
            None => format!("run `{} init` there first", root.binary.command()),
        };
        return Err(OpError::Refused(format!("{own} has no complete lock file; {fix}")));
    }
    tempfile::tempfile_in(root.path()).map(drop).map_err(|cause| {
        OpError::Refused(format!(
            "cannot write to {folder}, where the engine saves a state that it cannot upload: {cause}"
        ))
    })
}
