//! Gathers each resource's verdicts into findings, which keep their identity from pass to pass.

use std::collections::{BTreeMap, BTreeSet};

use sha2::{Digest, Sha256};

use super::case::{Case, Planned};
use super::memory::object_identity;
use super::{JudgeInput, Judgement, Memory};
use crate::drift::model::evidence::{Evidence, Grounds, TrackedFinding};
use crate::drift::model::finding::{Finding, Kind, Severity};
use crate::drift::model::path::AttributePath;
use crate::drift::model::report::NoiseItem;
use crate::drift::plan::PlannedAction;
use crate::drift::rules::Rating;
use crate::drift::rules::rating::{built_in, is_rated_by_user, rate, rate_selected};
use crate::drift::secrets::shown_path;
use crate::graph::address::Address;
use crate::graph::partition::declared_for;
use crate::text::listed;

/// The only reasons for closing that prove a revert.
pub const EXISTS_AGAIN: &str = "the object exists again";
pub const BACK_AT_EXPECTED: &str = "real is back at the expected value";

const ID_LENGTH: usize = 12;
const NOT_COMPARED: &str = "the plan of the code stopped before this resource, so the code was not compared";

/// A finding before it has an identity. Its evidence is not sealed yet.
pub(super) struct Draft {
    pub kind: Kind,
    pub evidence: Vec<Evidence>,
    pub reason: Option<String>,
    pub state_moved: bool,
}

impl Draft {
    pub fn new(kind: Kind) -> Draft {
        Draft { kind, evidence: Vec::new(), reason: None, state_moved: false }
    }

    fn because(kind: Kind, reason: impl Into<String>) -> Draft {
        Draft { reason: Some(reason.into()), ..Draft::new(kind) }
    }
}

pub(super) struct Recorder<'a> {
    input: &'a JudgeInput<'a>,
    judgement: Judgement,
    taken_ids: BTreeSet<String>,
}

impl<'a> Recorder<'a> {
    pub fn new(input: &'a JudgeInput<'a>, memory: &Memory) -> Recorder<'a> {
        let vacated = memory.baselines.keys().filter(|address| !input.state.instances.contains_key(address));
        // A baseline that no resource has claimed may yet be claimed by one that this pass left out.
        let saw_everything = input.scope.len() == input.partition.subgraph_of.len();
        let baselines = vacated.filter(|_| saw_everything).map(|address| (address.clone(), None)).collect();
        let taken_ids = memory.findings.iter().map(|tracked| tracked.finding.id.clone()).collect();
        Recorder { input, judgement: Judgement { baselines, ..Judgement::default() }, taken_ids }
    }

    pub fn add(&mut self, case: &Case<'_>, earlier: &[&TrackedFinding]) {
        let mut drafts =
            if case.real.is_null() { missing(case, earlier) } else { self.existing(case, earlier) };
        let mut earlier = earlier.to_vec();
        // What cannot be looked at stays as it is.
        let is_in_code = !case.code_is_known() || case.pending.is_some();
        let is_unverifiable = |tracked: &mut &TrackedFinding| match tracked.finding.kind {
            Kind::OutOfBand | Kind::Conflict => case.real.is_null() && (is_in_code || !case.state.is_null()),
            kind if kind.is_undeployed() => !case.code_is_known(),
            _ => false,
        };
        let unverifiable: Vec<&TrackedFinding> = earlier.extract_if(.., is_unverifiable).collect();
        drafts.retain(|draft| unverifiable.iter().all(|kept| kept.finding.kind != draft.kind));
        self.keep(case.stored_at, &unverifiable);

        for draft in drafts {
            let position = earlier.iter().position(|tracked| tracked.finding.kind == draft.kind);
            let tracked = self.track(case, draft, position.map(|position| earlier.remove(position)));
            self.judgement.open.push(tracked);
        }
        let closed =
            earlier.iter().map(|tracked| (tracked.finding.clone(), why_closed(case, tracked).to_owned()));
        self.judgement.closed.extend(closed);
        if let Some(baseline) = &case.new_baseline {
            self.judgement.baselines.insert(case.stored_at.clone(), Some(baseline.clone()));
        }
    }

    /// Carries findings over unjudged, into whichever subgraph now has their resource.
    pub fn keep(&mut self, stored_at: &Address, findings: &[&TrackedFinding]) {
        for tracked in findings {
            let mut kept = (*tracked).clone();
            if kept.grounds.state_address != *stored_at {
                (kept.finding.address, kept.grounds.state_address) = (stored_at.clone(), stored_at.clone());
            }
            kept.finding.subgraph = self.subgraph(stored_at, Some(tracked));
            self.judgement.open.push(kept);
        }
    }

    pub fn finish(mut self) -> Judgement {
        self.judgement.open.sort_by_cached_key(|tracked| tracked.finding.rank());
        self.judgement
    }

    fn existing(&mut self, case: &Case<'_>, earlier: &[&TrackedFinding]) -> Vec<Draft> {
        let verdicts = case.judge_real();
        self.judgement.noise.extend(verdicts.noise.into_iter().map(|(path, reason)| NoiseItem {
            address: case.address.clone(),
            path: shown_path(&case.view.seal_path(&path)),
            reason,
        }));
        if verdicts.needs_correction {
            self.judgement.unexplained.insert(case.address.clone());
        }
        if verdicts.evidence.iter().any(|(kind, _)| kind.is_drift()) {
            self.judgement.drifted.insert(case.stored_at.clone());
        }
        self.judgement.has_new_echo |= verdicts.has_new_echo;
        let undeployed = case.judge_undeployed(&verdicts.evidence, earlier);
        let mut by_kind: BTreeMap<Kind, Draft> = BTreeMap::new();
        for (kind, evidence) in verdicts.evidence {
            by_kind.entry(kind).or_insert_with(|| Draft::new(kind)).evidence.push(evidence);
        }
        by_kind.into_values().chain(undeployed).collect()
    }

    fn track(
        &mut self,
        case: &Case<'_>,
        mut draft: Draft,
        earlier: Option<&TrackedFinding>,
    ) -> TrackedFinding {
        let JudgeInput { stack, now, knowledge, .. } = *self.input;
        draft.evidence.sort_by_cached_key(|evidence| {
            (evidence.delta.place(), evidence.delta.before.is_null(), evidence.delta.subject().to_string())
        });
        let selected = mark_selected(case, &mut draft);
        let rating =
            selected.iter().cloned().chain(rating(case, &draft)).max_by_key(|rating| rating.severity);
        if rating.as_ref().is_some_and(|rating| rating.severity == Some(Severity::Low)) {
            for Evidence { delta, is_vouched, .. } in &mut draft.evidence {
                *is_vouched = is_rated_by_user(case.view, delta)
                    || knowledge.rules.has_voucher(case.address, &delta.path, &case.real);
            }
        }
        let next_deploy = next_deploy(case, &draft);
        let is_edit = matches!(draft.kind, Kind::OutOfBand | Kind::Conflict);
        let other_owners = if is_edit { case.other_owners(&draft.evidence) } else { Vec::new() };
        let contended = (!other_owners.is_empty())
            .then(|| format!("it is also managed by {}", listed(other_owners.iter())));
        let reasons = [reason(case, &draft, earlier), selected.and_then(|rating| rating.reason), contended];
        let reason = reasons.into_iter().flatten().reduce(|all, one| format!("{all}; {one}"));
        let evidence: Vec<Evidence> =
            draft.evidence.iter().map(|evidence| evidence.sealed(case.view)).collect();
        let is_same_drift = |earlier: &&TrackedFinding| earlier.grounds.has_deltas_of(&evidence);
        let finding = Finding {
            id: earlier
                .map_or_else(|| self.new_id(case.address, draft.kind), |earlier| earlier.finding.id.clone()),
            stack: stack.to_owned(),
            address: case.address.clone(),
            cloud: case.location().map(|location| location.cloud.shown()),
            subgraph: self.subgraph(case.stored_at, earlier),
            kind: draft.kind,
            severity: rating.as_ref().and_then(|rating| rating.severity),
            rule: rating
                .map(|rating| rating.rule)
                .or_else(|| reason.clone().filter(|_| draft.kind == Kind::Ignored)),
            absorbed: evidence.iter().any(|evidence| evidence.absorbed)
                || (draft.kind == Kind::Deleted && case.state.is_null()),
            changes: evidence.iter().map(|evidence| evidence.to_change(draft.kind)).collect(),
            reason,
            next_deploy,
            action: earlier
                .filter(is_same_drift)
                .map(|earlier| earlier.finding.action.clone())
                .unwrap_or_default(),
            first_seen: earlier.map_or(now, |earlier| earlier.finding.first_seen),
            last_seen: now,
        };
        let object = object_identity(knowledge.key, case.address, &case.state);
        let grounds = Grounds {
            state_address: case.stored_at.clone(),
            object,
            state_moved: draft.state_moved,
            edited_at: earlier.filter(is_same_drift).and_then(|same| same.grounds.edited_at).or(Some(now)),
            other_owners,
            evidence,
        };
        TrackedFinding { finding, grounds }
    }

    /// The same for the same finding on any machine. A finding that moved away keeps its ID, so the
    /// next one at that address needs another.
    fn new_id(&mut self, address: &Address, kind: Kind) -> String {
        let mut id = String::new();
        loop {
            let digest = Sha256::digest(format!("{}\n{address}\n{kind}\n{id}", self.input.stack));
            id = hex::encode(digest)[..ID_LENGTH].to_owned();
            if self.taken_ids.insert(id.clone()) {
                return id;
            }
        }
    }

    fn subgraph(&self, stored_at: &Address, earlier: Option<&TrackedFinding>) -> String {
        let placed = &self.input.partition.subgraph_of;
        let resource = stored_at.resource();
        let of_fellow = || {
            placed
                .range(&resource..)
                .next()
                .filter(|(fellow, _)| fellow.resource() == resource)
                .map(|(_, name)| name.as_str())
        };
        (placed.get(stored_at).map(String::as_str))
            .or_else(|| declared_for(stored_at, self.input.declared))
            .or_else(of_fellow)
            .or(earlier.map(|earlier| earlier.finding.subgraph.as_str()))
            .map_or_else(|| resource.to_string(), str::to_owned)
    }
}

/// For a resource with no object: it was deleted, or is not created yet.
fn missing(case: &Case<'_>, earlier: &[&TrackedFinding]) -> Vec<Draft> {
    let action = case.deploy.as_ref().map(|plan| &plan.action);
    let is_stored = !case.state.is_null();
    if is_stored && action == Some(&PlannedAction::Delete) {
        return vec![Draft::because(Kind::StateStale, "the object is gone, and the code no longer has it")];
    }
    // An apply can drop a deleted object from the state, after which the code's resource looks new.
    let was_deleted = earlier.iter().any(|tracked| tracked.finding.kind == Kind::Deleted);
    let is_absorbed = was_deleted && (!case.code_is_known() || action == Some(&PlannedAction::Create));
    let known: Vec<_> = case.remembered.iter().filter(|(kind, _)| kind.is_drift()).cloned().collect();
    let mut drafts =
        if is_absorbed && !is_stored { Vec::new() } else { case.judge_undeployed(&known, earlier) };
    if is_stored || is_absorbed {
        let rating = case.view.rules.rate_deletion();
        drafts.push(match rating.severity {
            Some(_) => Draft::new(Kind::Deleted),
            None => Draft::because(Kind::Ignored, format!("the object is gone; {}", rating.rule)),
        });
    }
    drafts
}

/// Marks the tags and labels that something selects on, and gives the rating of the first.
fn mark_selected(case: &Case<'_>, draft: &mut Draft) -> Option<Rating> {
    let mut first = None;
    for evidence in draft.evidence.iter_mut().filter(|_| draft.kind == Kind::OutOfBand) {
        let rating = rate_selected(case.view, case.address, &evidence.delta, &case.shared.selectors);
        evidence.is_selected = rating.is_some();
        first = first.or(rating);
    }
    first
}

fn rating(case: &Case<'_>, draft: &Draft) -> Option<Rating> {
    match draft.kind {
        Kind::Deleted => Some(case.view.rules.rate_deletion()),
        Kind::Conflict => Some(built_in(Severity::High, "real and code disagree")),
        Kind::OutOfBand => {
            let ratings = draft.evidence.iter().rev().map(|evidence| rate(case.view, &evidence.delta));
            ratings.max_by_key(|rating| rating.severity)
        }
        _ => None,
    }
}

fn reason(case: &Case<'_>, draft: &Draft, earlier: Option<&TrackedFinding>) -> Option<String> {
    let versions = case.shared.input.versions;
    match draft.kind {
        Kind::Ignored if draft.reason.is_none() => Some(ignored_by(case, draft)),
        Kind::ProviderChange => match earlier {
            Some(earlier) if !versions.is_upgraded(case.provider()) => earlier.finding.reason.clone(),
            _ => Some(versions.describe(case.provider())),
        },
        Kind::OutOfBand if !case.code_is_known() => Some(NOT_COMPARED.to_owned()),
        _ => draft.reason.clone(),
    }
}

fn ignored_by(case: &Case<'_>, draft: &Draft) -> String {
    let reasons: BTreeSet<String> =
        draft.evidence.iter().filter_map(|evidence| case.ignored_by(&evidence.delta)).collect();
    Vec::from_iter(reasons).join("; ")
}

/// Whether the next deploy would replace this resource, or others on its account.
fn next_deploy(case: &Case<'_>, draft: &Draft) -> Option<String> {
    let plan: Option<&Planned> = case.correction.as_ref().or(case.deploy.as_ref());
    let is_touched = |plan: &&Planned| {
        draft.evidence.is_empty() || draft.evidence.iter().any(|evidence| plan.touches(&evidence.delta))
    };
    let plan = plan.filter(is_touched).filter(|plan| plan.action != PlannedAction::NoOp);
    if !(draft.kind.is_drift() || draft.kind.is_undeployed())
        || (plan.is_none() && draft.kind != Kind::Deleted)
    {
        return None;
    }
    let is_protected = case.declaration.is_some_and(|declaration| declaration.prevent_destroy);
    let mut notes = Vec::new();
    if let Some(PlannedAction::Replace { create_first }) = plan.map(|plan| &plan.action) {
        let order = match create_first {
            true => "creating the new object first (create_before_destroy)",
            false => "destroying the old object first",
        };
        notes.push(format!("would replace it, {order}"));
        notes.extend(is_protected.then(|| "is stopped by prevent_destroy".to_owned()));
    }
    let fires = |attribute: &&AttributePath| {
        let is_rebuilt = plan.is_none_or(|plan| plan.action.is_replace());
        let changes_it =
            plan.is_some_and(|plan| plan.deltas.iter().any(|delta| attribute.overlaps(&delta.path)));
        changes_it || (is_rebuilt && ["", "id"].contains(&attribute.attribute()))
    };
    for (other, attributes) in case.shared.triggers.get(&case.address.block()).into_iter().flatten() {
        if attributes.iter().any(fires) {
            notes.push(format!("would replace {other} (replace_triggered_by)"));
        }
    }
    (!notes.is_empty()).then(|| format!("the next deploy {}", notes.join(", and ")))
}

fn why_closed(case: &Case<'_>, tracked: &TrackedFinding) -> &'static str {
    let kind = tracked.finding.kind;
    let known =
        case.remembered.iter().filter(|(of, evidence)| *of == kind && !case.is_read_only(&evidence.delta));
    let known: Vec<&Evidence> = known.map(|(_, evidence)| evidence).collect();
    let is_back = |evidence: &&Evidence| case.comparer.shows(&case.real, &evidence.delta.inverse());
    match kind {
        _ if case.state.is_null() && case.pending.is_none() => {
            "the resource has left both the code and the state"
        }
        Kind::Deleted if case.real.is_null() => "the code no longer has it, or a rule ignores it",
        Kind::Deleted => EXISTS_AGAIN,
        _ if !kind.is_drift() => "it no longer applies",
        _ if known.is_empty() && (case.is_new_object || case.rewritten().next().is_some()) => {
            "a deploy has written the object anew"
        }
        _ if known.iter().all(is_back) => BACK_AT_EXPECTED,
        _ => "the code has changed, and now sets, ignores or disputes the real value",
    }
}
