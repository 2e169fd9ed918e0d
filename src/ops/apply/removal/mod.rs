//! Planning the deletion of what was added by hand, and checking that plan. Nothing is changed or recorded.
//!
//! The stack's own provider imports each addition, and the engine plans its deletion in a [`ScratchRoot`].

mod watched;

use std::collections::BTreeMap;

use serde_json::Value;

use self::watched::WatchedStacks;
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::finding::Kind;
use crate::drift::plan::Plan;
use crate::drift::revert::approval::Objection;
use crate::drift::revert::obstacles::{Blocked, reasons};
use crate::drift::revert::removal::{ApprovedRemoval, Removal, Sight, Target, approve_removal, removals};
use crate::drift::view::Knowledge;
use crate::engine::EngineError;
use crate::engine::listing::{ImportBy, ListError, Session};
use crate::engine::plan::SavedPlan;
use crate::engine::root::ScratchRoot;
use crate::engine::terragrunt::UnitUse;
use crate::graph::address::Address;
use crate::ops::OpError;
use crate::ops::children::children_of_object;
use crate::ops::error::Unscrubbed;
use crate::ops::observe::{Observation, observe};
use crate::ops::snapshot::Snapshot;
use crate::ops::stack::OpenStack;
use crate::text::count;

/// The deletions for some findings, with what a fresh look saw of their resources.
pub struct RemovalProposal<'a> {
    pub checked: Result<Removals<'a>, Blocked>,
    pub observation: Observation,
}

/// Deletions that have passed the check. They must pass it again before they are applied.
pub struct Removals<'a> {
    batches: Vec<Batch<'a>>,
    stacks: WatchedStacks,
}

/// The targets of one provider configuration.
struct Batch<'a> {
    session: Session,
    root: ScratchRoot,
    targets: Vec<Target<'a>>,
    /// Each target as it was imported.
    objects: Vec<(Address, Value)>,
    /// The plan that a person is shown.
    shown: Plan,
}

/// None if nothing was added to any of the goals.
pub async fn propose_removals<'a>(
    stack: &mut OpenStack<'a>,
    snapshot: &Snapshot<'_>,
    goals: &[TrackedFinding],
) -> Result<Option<RemovalProposal<'a>>, Unscrubbed> {
    let rules = stack.knowledge.rules;
    let mut wanted = Vec::from_iter(goals.iter().map(|goal| (goal, removals(goal, rules))));
    wanted.retain(|(_, own)| !own.is_empty());
    if wanted.is_empty() {
        return Ok(None);
    }
    stack.prepare_to_write(UnitUse::Revert).await?;
    stack.progress(&format!(
        "planning to delete {}",
        count(wanted.iter().flat_map(|(_, own)| own).count(), "addition")
    ));
    let parents = Vec::from_iter(wanted.iter().map(|(goal, _)| goal.grounds.state_address.clone()));
    let (observation, judged) = observe(stack, snapshot, parents.iter()).await?;

    let (mut by_provider, mut objections) = (BTreeMap::<String, Vec<Target<'a>>>::new(), Vec::new());
    let is_answered = |open: &TrackedFinding| goals.iter().any(|goal| goal.finding.id == open.finding.id);
    let unanswered = Vec::from_iter(judged.judgement.open.iter().filter(|open| !is_answered(open)));
    let deleted = goals.iter().filter(|goal| goal.finding.kind == Kind::Deleted);
    let recreated = Vec::from_iter(deleted.map(|goal| &goal.grounds.state_address));
    let goals = Vec::from_iter(wanted.iter().map(|(goal, _)| *goal));
    for (goal, own) in wanted {
        let object = |reason| Objection { resource: Some(goal.finding.address.clone()), reason };
        match look_at(goal, snapshot, &observation, &judged.judgement.open, &unanswered) {
            Ok((provider, sight)) => {
                let targets = by_provider.entry(provider.to_owned()).or_default();
                for removal in own {
                    match Target::find(goal, removal, targets.len(), sight, &stack.knowledge) {
                        Ok(target) => targets.push(target),
                        Err(reason) => objections.push(object(reason)),
                    }
                }
            }
            Err(reason) => objections.push(object(reason)),
        }
    }
    let mut removals = Removals { batches: Vec::new(), stacks: WatchedStacks::default() };
    for (provider, targets) in by_provider.into_iter().filter(|(_, targets)| !targets.is_empty()) {
        removals
            .batches
            .extend(Box::pin(Batch::plan(stack, snapshot, &provider, targets, &mut objections)).await?);
    }
    for batch in &mut removals.batches {
        batch.list_dependants(stack).await;
    }
    if !removals.batches.is_empty() {
        let mut watched = Box::pin(removals.stacks.read(stack, snapshot, &removals.batches)).await?;
        // This answer creates those anew first, and the last check sees them as they then are.
        watched.objects.retain(|object| object.stack.is_some() || !recreated.contains(&&object.address));
        for Batch { targets, shown, .. } in &removals.batches {
            objections.extend(watched.doubts(targets, rules));
            objections.extend(
                approve_removal(shown, targets, &watched.objects, None, rules).err().unwrap_or_default(),
            );
        }
    }
    let blame = |goal: &TrackedFinding| {
        let is_about_it =
            |it: &&Objection| it.resource.as_ref().is_none_or(|own| *own == goal.finding.address);
        let own = Vec::from_iter(objections.iter().filter(is_about_it));
        (!own.is_empty()).then(|| (goal.clone(), reasons(own)))
    };
    let checked =
        if objections.is_empty() { Ok(removals) } else { Err(goals.into_iter().filter_map(blame).collect()) };
    Ok(Some(RemovalProposal { checked, observation }))
}

/// The goal's provider configuration and its resource, if the goal still is as the last scan left it.
fn look_at<'s>(
    goal: &TrackedFinding,
    snapshot: &'s Snapshot<'_>,
    observation: &'s Observation,
    current: &[TrackedFinding],
    unanswered: &'s [&'s TrackedFinding],
) -> Result<(&'s str, Sight<'s>), String> {
    let (address, probed) = (&goal.grounds.state_address, &observation.probed);
    let now = current.iter().find(|now| now.is_same_drift(goal));
    let (Some(now), Some(stored), Some(seen)) =
        (now, snapshot.state.instances.get(address), probed.seen.get(address))
    else {
        let address = &goal.finding.address;
        return Err(format!(
            "{address} has changed since it was last scanned; look at `driftd findings` again"
        ));
    };
    if let Some(reason) = now.why_contended() {
        return Err(reason);
    }
    let sight = Sight {
        stored: &stored.attributes,
        real: &seen.real,
        children: probed.children.get(address).map_or(&[], Vec::as_slice),
        location: snapshot.survey.locations.get(address),
        unanswered,
    };
    Ok((&stored.provider, sight))
}

impl<'a> Batch<'a> {
    /// A target that cannot be imported or planned becomes an objection. None if no target is left.
    async fn plan(
        stack: &mut OpenStack<'_>,
        snapshot: &Snapshot<'_>,
        provider: &str,
        wanted: Vec<Target<'a>>,
        objections: &mut Vec<Objection>,
    ) -> Result<Option<Batch<'a>>, Unscrubbed> {
        let session = match stack.session(&snapshot.state, provider).await {
            Ok(session) => session,
            Err(error) => {
                let why = format!("its provider cannot be asked: {}", cause_of(stack, error)?);
                objections.extend(wanted.iter().map(|target| target.obstacle(&why)));
                return Ok(None);
            }
        };
        let (mut targets, mut objects) = (Vec::new(), Vec::new());
        for mut target in wanted {
            target.reach_from(session.aws().ok().and_then(|aws| aws.region()));
            let name = &target.removal.name;
            match session.import(&target.address.resource_type, ImportBy::Id(&target.import_id)).await {
                Ok(Some(object)) => {
                    objects.push((target.address.clone(), object));
                    targets.push(target);
                }
                Ok(None) => objections.push(target.obstacle(&format!("its provider does not find {name}"))),
                Err(error) => {
                    objections.push(
                        target.obstacle(&format!("{name} cannot be imported: {}", cause_of(stack, error)?)),
                    );
                }
            }
        }
        if targets.is_empty() {
            return Ok(None);
        }
        // No finding has all their values, and an error may quote any.
        let mut knowledge = Knowledge::new(stack.knowledge.rules, stack.knowledge.key);
        knowledge.learn_baselines(&objects.iter().cloned().collect());
        stack.knowledge.secrets.include(&knowledge.secrets);

        let mut root = stack.root.scratch_root(&session, &objects)?;
        match root.plan().await {
            Ok(saved) => Ok(Some(Batch { session, root, targets, objects, shown: saved.into_plan() })),
            Err(EngineError::Failed(failure)) => {
                let why = format!("the deletion cannot be planned: {}", stack.safe_text(&failure));
                let named = Vec::from_iter(failure.errors.iter().filter_map(|error| error.resource()));
                targets.retain(|target| named.is_empty() || named.contains(&target.address));
                objections.extend(targets.iter().map(|target| target.obstacle(&why)));
                if targets.is_empty() { Err(EngineError::Failed(failure).into()) } else { Ok(None) }
            }
            Err(other) => Err(other.into()),
        }
    }

    async fn list_dependants(&mut self, stack: &OpenStack<'_>) {
        for (target, (address, object)) in self.targets.iter_mut().zip(&self.objects) {
            target.dependants = children_of_object(stack, &self.session, address, object).await;
        }
    }
}

fn cause_of(stack: &OpenStack<'_>, error: ListError) -> Result<String, EngineError> {
    if error == ListError::Stopped { Err(EngineError::Stopped) } else { Ok(stack.safe_text(&error)) }
}

impl<'a> Removals<'a> {
    fn targets(&self) -> impl Iterator<Item = &Target<'a>> {
        self.batches.iter().flat_map(|batch| &batch.targets)
    }

    fn of<'s>(&'s self, goal: &'s TrackedFinding) -> impl Iterator<Item = &'s Removal<'a>> {
        self.targets().filter(|target| target.finding == goal.finding.id).map(|target| &target.removal)
    }

    /// For a preview: each deletion, and then all that it takes away.
    pub fn effects(&self, goal: &TrackedFinding) -> Vec<String> {
        let mut effects = Vec::new();
        for removal in self.of(goal) {
            effects.push(format!("delete {}, which was added to {}", removal.name, goal.finding.address));
            let changes = removal.evidence.iter().filter_map(|at| goal.finding.changes.get(*at));
            effects.extend(changes.map(|change| change.undone().describe(Kind::OutOfBand)));
        }
        effects
    }

    /// For a preview: what each deletion costs.
    pub fn warnings(&self) -> Vec<String> {
        let removals = self.targets().map(|target| &target.removal);
        let costs =
            removals.filter_map(|removal| Some(format!("without {}, {}", removal.name, removal.lost()?)));
        costs.chain(self.stacks.passed_over.iter().cloned()).collect()
    }

    /// By the ID of each finding.
    pub(super) fn names(&self) -> BTreeMap<String, Vec<String>> {
        let mut names = BTreeMap::<_, Vec<_>>::new();
        for target in self.targets() {
            names.entry(target.finding.clone()).or_default().push(target.removal.name.clone());
        }
        names
    }

    /// Reads the watched states again, and then real. Gives plans that delete just what was shown.
    pub(super) async fn check_again(
        &mut self,
        stack: &mut OpenStack<'_>,
        snapshot: &Snapshot<'_>,
    ) -> Result<Vec<(&ScratchRoot, ApprovedRemoval<SavedPlan>)>, Unscrubbed> {
        let rules = stack.knowledge.rules;
        let watched = Box::pin(self.stacks.read(stack, snapshot, &self.batches)).await?;
        let mut plans = Vec::new();
        for batch in &mut self.batches {
            let saved = batch.root.plan().await?;
            batch.list_dependants(stack).await;
            let mut objections = watched.doubts(&batch.targets, rules);
            match approve_removal(saved, &batch.targets, &watched.objects, Some(&batch.shown), rules) {
                Ok(approved) => plans.push((&batch.root, approved)),
                Err(more) => objections.extend(more),
            }
            if !objections.is_empty() {
                return Err(OpError::Refused(reasons(&objections)).into());
            }
        }
        Ok(plans)
    }
}
