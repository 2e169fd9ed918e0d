//! From a snapshot to all that the judge needs, for scans and answers alike. Nothing here records a finding.
//!
//! `probe` holds state against real, `no_refresh_plan` state against code, and `normal_plan` real against code.
//! `evaluated` has the code alone.

pub mod batches;
mod births;
pub mod children;
pub mod deletions;
mod direct_reads;
mod evaluated;
mod local_files;
mod neighbours;
pub mod no_refresh_plan;
mod normal_plan;
pub mod probe;
mod stamp;

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};

use self::neighbours::Occasion;
use self::no_refresh_plan::{PlannedCode, plan_code};
use self::probe::{not_in_the_plan, refresh};
use super::OpError;
use super::blocking::compute;
use super::error::Unscrubbed;
use super::snapshot::Snapshot;
use super::snapshot::survey::survey;
use super::stack::OpenStack;
use crate::drift::estate::selectors::occurrences::Label;
use crate::drift::estate::survey::{Neighbours, Survey};
use crate::drift::judge::{EvaluatedCode, JudgeInput, Judgement, Memory, Needs, ProbeResult, judge, needs};
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::window::Window;
use crate::drift::plan::Plan;
use crate::graph::address::Address;
use crate::store::revisions::Revision;

/// What one run saw of some resources.
pub struct Observation {
    /// The resources to judge, by their addresses in the state.
    pub scope: BTreeSet<Address>,
    pub probed: ProbeResult,
    /// Of the findings, just before the probe.
    pub began: Revision,
    /// The resources that were asked for by name, and that the state lacks.
    pub unstored: BTreeSet<Address>,
    pub code: PlannedCode,
    /// The stacks whose state was due to be read, and could not be.
    pub unknown_stacks: Vec<String>,
    /// Before a revert: for each label that a watched state may select by, a place that does.
    pub occurrences: BTreeMap<Label, String>,
    /// In place of the snapshot's, if a plan has had modules installed since.
    newer_survey: Option<Survey>,
    normal_plan: Option<Plan>,
    evaluated: EvaluatedCode,
    /// The resources of which that was asked, whatever came of it.
    asked_to_evaluate: BTreeSet<Address>,
    neighbours: Neighbours,
}

/// A judgement, with what it was made against. It holds for as long as the findings stay at that revision.
pub struct Judged {
    pub judgement: Judgement,
    pub recorded: Vec<TrackedFinding>,
    pub revision: Revision,
}

/// Probes a few resources and explains what it sees.
pub async fn observe(
    stack: &mut OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    resources: impl Iterator<Item = &Address>,
) -> Result<(Observation, Judged), Unscrubbed> {
    let (scope, unstored): (BTreeSet<Address>, _) =
        resources.cloned().partition(|address| snapshot.has(address));
    let began = stack.context.store.revision(&snapshot.primary.name).await?;
    let mut probed = ProbeResult::default();
    if !scope.is_empty() {
        refresh(stack, snapshot, &scope, &mut probed).await?;
    }
    if let Some(unseen) = scope.iter().find(|address| !probed.seen.contains_key(address)) {
        return Err(not_in_the_plan(unseen).into());
    }
    children::note_children(stack, snapshot, &scope, &mut probed).await;
    let (observation, judged) = explain(stack, snapshot, probed, scope, None, began).await?;
    Ok((Observation { unstored, ..observation }, judged))
}

/// Fetches what the judge needs beyond `probed`, and only that, and judges. `normal_plan` is one of the drifted
/// resources, if that is at hand.
pub async fn explain(
    stack: &mut OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    probed: ProbeResult,
    scope: BTreeSet<Address>,
    normal_plan: Option<Plan>,
    began: Revision,
) -> Result<(Observation, Judged), Unscrubbed> {
    explain_and_tell(stack, snapshot, probed, scope, normal_plan, began, |_, _| {}).await
}

/// As [`explain`]. It tells of new drift with no known author before the last plans, so that the audit logs can be
/// asked while those run.
pub async fn explain_and_tell(
    stack: &mut OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    mut probed: ProbeResult,
    scope: BTreeSet<Address>,
    normal_plan: Option<Plan>,
    began: Revision,
    tell: impl FnOnce(&OpenStack<'_>, &BTreeMap<Address, Window>),
) -> Result<(Observation, Judged), Unscrubbed> {
    neighbours::note_size(stack).await?;
    local_files::note_files_of_other_machines(stack, &mut probed);
    births::note_ages(stack, snapshot, &mut probed).await?;
    let code = plan_code(stack, snapshot, &probed).await?;
    stack.store_secret_record(&snapshot.state, &snapshot.primary.other_names).await?;
    let mut newer_survey = None;
    if stack.root.modules_digest() != snapshot.modules_digest {
        newer_survey = Some(survey(stack.config, &stack.root, &snapshot.state, &stack.knowledge)?);
    }
    let mut observation = Observation {
        scope,
        probed,
        began,
        unstored: BTreeSet::new(),
        code,
        unknown_stacks: Vec::new(),
        occurrences: BTreeMap::new(),
        newer_survey,
        normal_plan,
        evaluated: EvaluatedCode::default(),
        asked_to_evaluate: BTreeSet::new(),
        neighbours: Neighbours::new(),
    };
    let (store, name) = (&stack.context.store, &snapshot.primary.name);
    let revision = store.revision(name).await?;
    let (memory, now) = (store.memory(name).await?, store.now().await?);
    let ask = |observation: &Observation, stack: &OpenStack<'_>| {
        compute(|| needs(&observation.judge_input(stack, snapshot, now), &memory))
    };
    let mut needed = ask(&observation, stack);
    if observation.add_evaluated(stack, snapshot, &needed.evaluated).await? {
        needed = ask(&observation, stack);
    }
    let drifted = &needed.drifted | &needed.with_strays;
    if !drifted.is_empty() && observation.add_neighbours(stack, snapshot, &drifted, Occasion::Rescan).await? {
        needed = ask(&observation, stack);
    }
    let occasion = match needed {
        Needs { has_new_addition: true, .. } => Occasion::NewAddition,
        Needs { has_new_echo: true, .. } => Occasion::NewEcho,
        _ => Occasion::NewDrift,
    };
    if (needed.has_new_drift || needed.has_new_stray)
        && observation.add_neighbours(stack, snapshot, &drifted, occasion).await?
    {
        needed = ask(&observation, stack);
    }
    tell(stack, &needed.unexplained);
    if observation.normal_plan.is_none() && !needed.normal_plan.is_empty() {
        observation.normal_plan =
            normal_plan::normal_plan(stack, snapshot, &needed.normal_plan, &observation.probed).await?;
    }
    let mut judgement = observation.judge_against(stack, snapshot, &memory, now);
    // What the normal plan leaves alone may turn on the evaluated code.
    if observation.add_evaluated(stack, snapshot, &judgement.to_evaluate).await? {
        drop(judgement);
        judgement = observation.judge_against(stack, snapshot, &memory, now);
    }
    Ok((observation, Judged { judgement, recorded: memory.findings, revision }))
}

impl Observation {
    /// Against the findings as they are recorded now.
    pub async fn judge(&self, stack: &OpenStack<'_>, snapshot: &Snapshot<'_>) -> Result<Judged, OpError> {
        let (store, name) = (&stack.context.store, &snapshot.primary.name);
        let revision = store.revision(name).await?;
        let memory = store.memory(name).await?;
        let judgement = self.judge_against(stack, snapshot, &memory, store.now().await?);
        Ok(Judged { judgement, recorded: memory.findings, revision })
    }

    /// A stack whose running deploy may have made what looks like an addition.
    pub fn deploying_neighbour(&self) -> Option<&str> {
        self.neighbours.iter().find(|(_, neighbour)| neighbour.is_deploying).map(|(name, _)| name.as_str())
    }

    /// Before a revert: reads every other watched state afresh, and searches all for `labels`. False if there is no other.
    pub async fn reread_neighbours(
        &mut self,
        stack: &OpenStack<'_>,
        snapshot: &Snapshot<'_>,
        labels: BTreeSet<Label>,
    ) -> Result<bool, Unscrubbed> {
        self.occurrences =
            neighbours::occurrences_in(&stack.root, &snapshot.state, &labels, stack.knowledge.rules)?;
        (self.neighbours, self.unknown_stacks) =
            neighbours::neighbours(stack, snapshot, &self.scope, Occasion::Revert, labels).await?;
        for (name, neighbour) in &self.neighbours {
            for (label, place) in &neighbour.occurrences {
                self.occurrences
                    .entry(label.clone())
                    .or_insert_with(|| format!("{place} in the stack {name}"));
            }
        }
        Ok(!self.neighbours.is_empty())
    }

    /// False if all of `wanted` was asked for before.
    async fn add_evaluated(
        &mut self,
        stack: &mut OpenStack<'_>,
        snapshot: &Snapshot<'_>,
        wanted: &BTreeSet<Address>,
    ) -> Result<bool, Unscrubbed> {
        let new = wanted - &self.asked_to_evaluate;
        if new.is_empty() {
            return Ok(false);
        }
        let all = evaluated::evaluate(stack, snapshot, &new).await?;
        self.evaluated.take_from(all, &new);
        self.asked_to_evaluate.extend(new);
        Ok(true)
    }

    /// False if there are none.
    async fn add_neighbours(
        &mut self,
        stack: &OpenStack<'_>,
        snapshot: &Snapshot<'_>,
        drifted: &BTreeSet<Address>,
        occasion: Occasion,
    ) -> Result<bool, Unscrubbed> {
        (self.neighbours, self.unknown_stacks) =
            neighbours::neighbours(stack, snapshot, drifted, occasion, BTreeSet::new()).await?;
        Ok(!self.neighbours.is_empty())
    }

    fn judge_against(
        &self,
        stack: &OpenStack<'_>,
        snapshot: &Snapshot<'_>,
        memory: &Memory,
        now: DateTime<Utc>,
    ) -> Judgement {
        let mut judgement = compute(|| judge(&self.judge_input(stack, snapshot, now), memory));
        // The judge derives IDs from the name that it is given, and those outlast a rename.
        for open in &mut judgement.open {
            open.finding.stack.clone_from(&snapshot.primary.name);
        }
        judgement
    }

    fn judge_input<'a>(
        &'a self,
        stack: &'a OpenStack<'_>,
        snapshot: &'a Snapshot<'_>,
        now: DateTime<Utc>,
    ) -> JudgeInput<'a> {
        JudgeInput {
            stack: &snapshot.primary.id_seed,
            state: &snapshot.state,
            partition: &snapshot.partition,
            declared: &stack.config.subgraphs,
            scope: &self.scope,
            probed: &self.probed,
            code: &self.code.plan,
            normal_plan: self.normal_plan.as_ref(),
            evaluated: &self.evaluated,
            survey: self.newer_survey.as_ref().unwrap_or(&snapshot.survey),
            neighbours: &self.neighbours,
            versions: &self.code.versions,
            knowledge: &stack.knowledge,
            now,
        }
    }
}
