//! Gathers each resource's verdicts into findings, which keep their identity from pass to pass.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::case::{Case, Planned};
use super::memory::object_identity;
use super::real::Verdict;
use super::stack_context::{selected_by_hand, selectors};
use super::{JudgeInput, Judgement, Memory};
use crate::drift::additions::has_children;
use crate::drift::estate::cloud::{Cloud, Location};
use crate::drift::estate::selectors::Selectors;
use crate::drift::model::addition::parent_fingerprint;
use crate::drift::model::closing::ClosedBecause;
use crate::drift::model::evidence::{Evidence, Grounds, RevertRisk, TrackedFinding};
use crate::drift::model::finding::{Finding, Kind, ProviderUpgrade, Severity};
use crate::drift::model::path::AttributePath;
use crate::drift::model::report::NoiseItem;
use crate::drift::model::values::json;
use crate::drift::plan::PlannedAction;
use crate::drift::revert::rejection::standing_rejection;
use crate::drift::rules::Rating;
use crate::drift::rules::rating::{built_in, is_rated_by_user, rate_all, rate_selected, worst};
use crate::drift::secrets::shown_path;
use crate::graph::address::Address;
use crate::graph::partition::declared_for;
use crate::text::listed;

const ID_LENGTH: usize = 12;
const WRITTEN_ELSEWHERE: &str =
    "it is a file on the machine that deploys, and driftd looks at another copy of the code";
const NOT_COMPARED: &str = "the plan of the code stopped before this resource, so the code was not compared";

/// A finding before it has an identity. Its evidence is not sealed yet.
pub(super) struct FindingDraft {
    pub kind: Kind,
    pub evidence: Vec<Evidence>,
    pub reason: Option<String>,
    pub state_moved: bool,
}

impl FindingDraft {
    pub fn new(kind: Kind) -> FindingDraft {
        FindingDraft { kind, evidence: Vec::new(), reason: None, state_moved: false }
    }

    fn because(kind: Kind, reason: impl Into<String>) -> FindingDraft {
        FindingDraft { reason: Some(reason.into()), ..FindingDraft::new(kind) }
    }
}

pub(super) struct Recorder<'a> {
    input: &'a JudgeInput<'a>,
    selectors: Selectors<'a>,
    judgement: Judgement,
    taken_ids: BTreeSet<String>,
}

impl<'a> Recorder<'a> {
    pub fn new(input: &'a JudgeInput<'a>, memory: &Memory) -> Recorder<'a> {
        let by_hand = selected_by_hand(input, memory);
        let selectors = selectors(input, &by_hand);
        let mut judgement = Judgement { selected_by_hand: Some(by_hand), ..Judgement::default() };
        // A baseline that no resource has claimed may yet be claimed by one that this pass left out.
        if input.scope.len() == input.partition.subgraph_of.len() {
            let vacated =
                memory.baselines.keys().filter(|address| !input.state.instances.contains_key(address));
            judgement.baselines = vacated.map(|address| (address.clone(), None)).collect();
            judgement.departed_parents =
                memory.known_children.keys().map(|family| family.parent.clone()).collect();
            for (address, instance) in input.state.managed() {
                if has_children(&address.resource_type, input.knowledge.rules) {
                    judgement.departed_parents.remove(&parent_fingerprint(&instance.attributes));
                }
            }
        }
        let taken_ids = memory.findings.iter().map(|tracked| tracked.finding.id.clone()).collect();
        Recorder { input, selectors, judgement, taken_ids }
    }

    pub fn add(&mut self, case: &Case<'_>, earlier: &[&TrackedFinding]) {
        let mut drafts =
            if case.real.is_null() { missing(case, earlier) } else { self.existing(case, earlier) };
        case.blame_timer(&mut drafts, earlier);
        let (all_earlier, mut earlier) = (earlier, earlier.to_vec());
        // What cannot be looked at stays as it is.
        let is_in_code = !case.code_is_known() || case.pending.is_some();
        let is_unverifiable = |tracked: &mut &TrackedFinding| match tracked.finding.kind {
            Kind::OutOfBand | Kind::Conflict => case.real.is_null() && (is_in_code || !case.state.is_null()),
            kind if kind.is_undeployed() => !case.code_is_known(),
            _ => false,
        };
        let unverifiable: Vec<&TrackedFinding> = earlier.extract_if(.., is_unverifiable).collect();
        drafts.retain(|draft| unverifiable.iter().all(|kept| kept.finding.kind != draft.kind));
        self.leave_unjudged(case.stored_at, &unverifiable);

        for draft in drafts {
            let position = earlier.iter().position(|tracked| tracked.finding.kind == draft.kind);
            let mut tracked = self.track(case, draft, position.map(|position| earlier.remove(position)));
            tracked.finding.rejection = standing_rejection(&tracked, all_earlier);
            self.judgement.open.push(tracked);
        }
        let closed = earlier.iter().map(|tracked| (tracked.finding.clone(), why_closed(case, tracked)));
        self.judgement.closed.extend(closed);
        if let Some(baseline) = case.sealed_baseline() {
            self.judgement.baselines.insert(case.stored_at.clone(), Some(baseline));
        }
    }

    /// Carries findings over unjudged, into whichever subgraph now has their resource.
    pub fn leave_unjudged(&mut self, stored_at: &Address, findings: &[&TrackedFinding]) {
        for tracked in findings {
            let mut kept = (*tracked).clone();
            if kept.grounds.state_address != *stored_at {
                kept.finding.address = stored_at.clone();
                kept.grounds.state_address = stored_at.clone();
            }
            kept.finding.subgraph = self.subgraph(stored_at, Some(tracked));
            self.judgement.open.push(kept);
        }
    }

    pub fn finish(mut self) -> Judgement {
        self.judgement.open.sort_by_cached_key(|tracked| tracked.finding.rank());
        self.judgement
    }

    fn existing(&mut self, case: &Case<'_>, earlier: &[&TrackedFinding]) -> Vec<FindingDraft> {
        let verdicts = case.judge_real();
        self.judgement.to_evaluate.extend(verdicts.needs_evaluated_code.then(|| case.address.clone()));
        self.judgement.noise.extend(verdicts.noise.into_iter().map(|(path, reason)| NoiseItem {
            address: case.address.clone(),
            path: shown_path(&case.view.seal_path(&path)),
            reason,
        }));
        let undeployed = case.judge_undeployed(&verdicts.evidence, earlier);
        let children = case.judge_children();
        self.judgement.unmanaged.extend(children.unmanaged);
        self.judgement.unchecked.extend(children.unchecked);
        if !children.known.is_empty() {
            self.judgement.known_children.insert(case.stored_at.clone(), children.known);
        }
        let mut by_kind: BTreeMap<Kind, FindingDraft> = BTreeMap::new();
        for (kind, evidence) in verdicts.evidence.into_iter().chain(children.evidence) {
            by_kind.entry(kind).or_insert_with(|| FindingDraft::new(kind)).evidence.push(evidence);
        }
        by_kind.into_values().chain(undeployed).collect()
    }

    fn track(
        &mut self,
        case: &Case<'_>,
        mut draft: FindingDraft,
        earlier: Option<&TrackedFinding>,
    ) -> TrackedFinding {
        let JudgeInput { stack, now, knowledge, .. } = *self.input;
        sort(&mut draft.evidence);
        if draft.kind.is_drift() || draft.kind == Kind::Ignored {
            draft.evidence.iter_mut().for_each(|own| own.window = case.window(Some(&own.delta)));
        }
        let selected = mark_selected(case, &self.selectors, &mut draft);
        case.note_prospects(draft.kind, &mut draft.evidence);
        let rating = worst(rating(case, &draft).into_iter().chain(selected.clone()));
        let exposes = rating.as_ref().is_some_and(|rating| rating.exposes);
        let severity = rating.as_ref().and_then(|rating| rating.severity);
        // A caller can choose how the log names it, so an author never makes a revert safe.
        if severity == Some(Severity::Low)
            && usual_rating(case, &draft).is_some_and(|usual| usual.severity == severity)
        {
            mark_vouched(case, &mut draft);
        }
        let next_deploy = next_deploy(case, &draft);
        let is_edit = matches!(draft.kind, Kind::OutOfBand | Kind::Conflict);
        let other_owners = if is_edit { case.other_owners(&draft.evidence) } else { Vec::new() };
        let contended = (!other_owners.is_empty())
            .then(|| format!("it is also managed by {}", listed(other_owners.iter())));
        let upgrade = (draft.kind == Kind::ProviderChange).then(|| provider_upgrade(case, earlier));
        let reasons =
            [reason(case, &draft, upgrade.as_ref()), selected.and_then(|rating| rating.reason), contended];
        let reason = reasons.into_iter().flatten().reduce(|all, one| format!("{all}; {one}"));
        let rule = match rating {
            Some(rating) => Some(rating.rule),
            None if draft.kind == Kind::Ignored => reason.clone(),
            None => None,
        };
        let evidence: Vec<Evidence> =
            draft.evidence.iter().map(|evidence| evidence.sealed(case.view)).collect();
        let same_drift = earlier.filter(|earlier| earlier.grounds.has_deltas_of(&evidence));
        let finding = Finding {
            id: earlier
                .map_or_else(|| self.new_id(case.address, draft.kind), |earlier| earlier.finding.id.clone()),
            stack: stack.to_owned(),
            address: case.address.clone(),
            cloud: cloud(case, earlier),
            subgraph: self.subgraph(case.stored_at, earlier),
            kind: draft.kind,
            severity,
            rule,
            exposes,
            absorbed: evidence.iter().any(|evidence| evidence.state.is_absorbed())
                || (draft.kind == Kind::Deleted && case.state.is_null()),
            changes: evidence.iter().map(|evidence| evidence.to_change(draft.kind)).collect(),
            changed_by: Vec::new(),
            attribution: same_drift.and_then(|same| same.finding.attribution.clone()),
            reason,
            upgrade,
            next_deploy,
            rejection: None,
            pull_request: earlier.and_then(|earlier| earlier.finding.pull_request.clone()),
            action: same_drift.map(|same| same.finding.action.clone()).unwrap_or_default(),
            first_seen: earlier.map_or(now, |earlier| earlier.finding.first_seen),
            last_seen: now,
            answers: Vec::new(),
            cloud_commands: Vec::new(),
        };
        let object = object_identity(knowledge.key, case.address, &case.state);
        let is_deletion = case.real.is_null() && matches!(draft.kind, Kind::Deleted | Kind::Ignored);
        let grounds = Grounds {
            state_address: case.stored_at.clone(),
            object,
            state_moved: draft.state_moved,
            edited_at: same_drift.and_then(|same| same.grounds.edited_at).or(Some(now)),
            other_owners,
            evidence,
            deleted_in: is_deletion.then(|| case.window(None)).flatten(),
            deleted_object: (draft.kind == Kind::Deleted).then(|| deleted_object(case, earlier)).flatten(),
            unstored_when_deleted: if draft.kind == Kind::Deleted {
                unstored(case, earlier)
            } else {
                Vec::new()
            },
            writes: Vec::new(),
            is_settled: same_drift.is_some_and(|same| same.grounds.is_settled),
        };
        let mut tracked = TrackedFinding { finding, grounds };
        tracked.attribute(&case.authors.writes);
        tracked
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
pub(super) fn missing(case: &Case<'_>, earlier: &[&TrackedFinding]) -> Vec<FindingDraft> {
    let action = case.deploy.as_ref().map(|plan| &plan.action);
    let is_stored = !case.state.is_null();
    if is_stored && action == Some(&PlannedAction::Delete) {
        return vec![FindingDraft::because(
            Kind::StateStale,
            "the object is gone, and the code no longer has it",
        )];
    }
    // An apply can drop a deleted object from the state, after which the code's resource looks new.
    let was_deleted = earlier.iter().any(|tracked| tracked.finding.kind == Kind::Deleted);
    let is_absorbed = was_deleted && (!case.code_is_known() || action == Some(&PlannedAction::Create));
    let known: Vec<_> = case.remembered.iter().filter(|(kind, _)| kind.is_drift()).cloned().collect();
    let mut drafts =
        if is_absorbed && !is_stored { Vec::new() } else { case.judge_undeployed(&known, earlier) };
    if case.is_written_elsewhere() {
        drafts.push(FindingDraft::because(Kind::Ignored, WRITTEN_ELSEWHERE));
    } else if (is_stored || is_absorbed) && !case.is_due(earlier) {
        let rating = case.rate_deletion();
        drafts.push(match rating.severity {
            Some(_) => FindingDraft::new(Kind::Deleted),
            None => FindingDraft::because(Kind::Ignored, format!("the object is gone; {}", rating.rule)),
        });
    }
    drafts
}

fn deleted_object(case: &Case<'_>, earlier: Option<&TrackedFinding>) -> Option<Value> {
    if case.state.is_null() {
        return earlier?.grounds.deleted_object.clone();
    }
    Some(case.view.seal(&AttributePath::default(), &case.state))
}

/// The finding of ignored values closes with the object, so the deletion remembers their paths.
fn unstored(case: &Case<'_>, earlier: Option<&TrackedFinding>) -> Vec<AttributePath> {
    if let Some(earlier) = earlier {
        return earlier.grounds.unstored_when_deleted.clone();
    }
    let is_unstored = |(kind, evidence): &&Verdict| {
        *kind == Kind::Ignored && !case.comparer.shows(&case.state, &evidence.delta)
    };
    case.remembered.iter().filter(is_unstored).map(|(_, it)| case.view.seal_path(&it.delta.path)).collect()
}

/// A deletion that the state has absorbed is still that of the object which the state had.
fn cloud(case: &Case<'_>, earlier: Option<&TrackedFinding>) -> Option<Cloud> {
    let JudgeInput { state, knowledge, .. } = *case.stack.input;
    match case.location() {
        Some(Location { cloud, .. }) => {
            Some(cloud.shown(case.stored_at, state, knowledge.rules.cloud(&cloud.provider), case.view))
        }
        None => earlier.filter(|earlier| earlier.finding.kind.is_drift())?.finding.cloud.clone(),
    }
}

/// Into the order of a finding's changes.
pub(super) fn sort(evidence: &mut [Evidence]) {
    evidence.sort_by_cached_key(|evidence| {
        let Evidence { delta, added, .. } = evidence;
        (
            delta.place(),
            delta.before.is_null(),
            added.as_ref().map(|added| (added.addition.import_id.clone(), added.key.clone())),
            json(delta.subject()),
        )
    });
}

/// Marks the tags and labels that something selects on, and gives the rating of the first.
fn mark_selected(case: &Case<'_>, selectors: &Selectors<'_>, draft: &mut FindingDraft) -> Option<Rating> {
    let mut first = None;
    for evidence in &mut draft.evidence {
        evidence.risk = RevertRisk::Unknown;
        if draft.kind == Kind::OutOfBand
            && evidence.added.is_none()
            && let Some(rating) = rate_selected(case.view, case.address, &evidence.delta, selectors)
        {
            evidence.risk = RevertRisk::Selected;
            first.get_or_insert(rating);
        }
    }
    first
}

/// For low drift, on which nothing selects.
fn mark_vouched(case: &Case<'_>, draft: &mut FindingDraft) {
    let rules = case.stack.input.knowledge.rules;
    for Evidence { delta, risk, .. } in draft.evidence.iter_mut().filter(|own| own.added.is_none()) {
        if is_rated_by_user(case.view, delta) || rules.has_voucher(case.address, &delta.path, &case.real) {
            *risk = RevertRisk::Vouched;
        }
    }
}

fn rating(case: &Case<'_>, draft: &FindingDraft) -> Option<Rating> {
    match draft.kind {
        Kind::Deleted => Some(case.rate_deletion()),
        Kind::OutOfBand if case.view.rules.name_authors() => {
            let (mut ratings, mut others) = (Vec::new(), Vec::new());
            for delta in case.without_followers(&draft.evidence) {
                match case.rate_by_author(Some(delta)) {
                    Some(rating) => ratings.push(rating),
                    None => others.push(delta),
                }
            }
            worst(ratings.into_iter().chain(rate_all(case.view, others, &case.real)))
        }
        _ => usual_rating(case, draft),
    }
}

/// Whoever made the change.
fn usual_rating(case: &Case<'_>, draft: &FindingDraft) -> Option<Rating> {
    let of_changes = || rate_all(case.view, case.without_followers(&draft.evidence), &case.real);
    match draft.kind {
        Kind::Deleted => Some(case.view.rules.rate_deletion()),
        Kind::Conflict => Some(Rating {
            exposes: of_changes().is_some_and(|rating| rating.exposes),
            ..built_in(Severity::High, "real and code disagree")
        }),
        Kind::OutOfBand => of_changes(),
        _ => None,
    }
}

/// Once the state is written again, only the earlier finding knows which versions they were.
fn provider_upgrade(case: &Case<'_>, earlier: Option<&TrackedFinding>) -> ProviderUpgrade {
    let versions = case.stack.input.versions;
    match earlier.and_then(|earlier| earlier.finding.upgrade.as_ref()) {
        Some(known) if !versions.is_upgraded(case.provider()) => known.clone(),
        _ => versions.upgrade_of(case.provider()),
    }
}

fn reason(case: &Case<'_>, draft: &FindingDraft, upgrade: Option<&ProviderUpgrade>) -> Option<String> {
    match draft.kind {
        Kind::Ignored if draft.reason.is_none() => Some(ignored_by(case, draft)),
        Kind::ProviderChange => upgrade.map(ToString::to_string),
        Kind::OutOfBand if !case.code_is_known() => Some(NOT_COMPARED.to_owned()),
        _ => draft.reason.clone(),
    }
}

fn ignored_by(case: &Case<'_>, draft: &FindingDraft) -> String {
    let reason = |evidence: &Evidence| match evidence.added {
        Some(_) => case.ignoring_rule(&evidence.delta),
        None => case.ignored_by(&evidence.delta),
    };
    let reasons: BTreeSet<String> = draft.evidence.iter().filter_map(reason).collect();
    Vec::from_iter(reasons).join("; ")
}

/// Whether the next deploy would replace this resource, or others on its account.
fn next_deploy(case: &Case<'_>, draft: &FindingDraft) -> Option<String> {
    let plan: Option<&Planned> = case.normal_plan.as_ref().or(case.deploy.as_ref());
    let is_touched = |plan: &&Planned| {
        draft.evidence.is_empty() || draft.evidence.iter().any(|evidence| plan.touches(&evidence.delta))
    };
    let plan = plan.filter(is_touched).filter(|plan| plan.action != PlannedAction::NoOp);
    let replaced = if draft.kind == Kind::InputChange { case.replaced_for_timer() } else { Vec::new() };
    if !replaced.is_empty() {
        return Some(format!("the next deploy would replace {}", listed(replaced)));
    }
    if !(draft.kind.is_drift() || draft.kind.is_undeployed())
        || (plan.is_none() && draft.kind != Kind::Deleted)
    {
        return None;
    }
    let is_protected = case.declaration.is_some_and(|declaration| declaration.prevent_destroy);
    let mut notes = Vec::new();
    if let Some(PlannedAction::Replace { create_first }) = plan.map(|plan| &plan.action) {
        let order = if *create_first {
            "creating the new object first (create_before_destroy)"
        } else {
            "destroying the old object first"
        };
        notes.push(format!("would replace it, {order}"));
        if is_protected {
            notes.push("is stopped by prevent_destroy".to_owned());
        }
    }
    if plan.is_some_and(|plan| plan.action == PlannedAction::ForgetAndCreate) {
        notes.push("would replace it, leaving the old object unmanaged".to_owned());
    }
    let fires = |attribute: &&AttributePath| {
        let is_rebuilt = plan.is_none_or(|plan| plan.action.is_replace());
        let changes_it =
            plan.is_some_and(|plan| plan.deltas.iter().any(|delta| attribute.overlaps(&delta.path)));
        changes_it || (is_rebuilt && ["", "id"].contains(&attribute.attribute()))
    };
    for (other, attributes) in case.stack.triggers.get(&case.address.block()).into_iter().flatten() {
        if attributes.iter().any(fires) {
            notes.push(format!("would replace {other} (replace_triggered_by)"));
        }
    }
    notes.extend(case.stop_note(draft.kind));
    (!notes.is_empty()).then(|| format!("the next deploy {}", notes.join(", and ")))
}

fn why_closed(case: &Case<'_>, tracked: &TrackedFinding) -> ClosedBecause {
    let kind = tracked.finding.kind;
    let known =
        case.remembered.iter().filter(|(of, evidence)| *of == kind && !case.is_read_only(&evidence.delta));
    let known: Vec<&Evidence> = known.map(|(_, evidence)| evidence).collect();
    let is_back = |evidence: &&Evidence| case.comparer.shows(&case.real, &evidence.delta.inverse());
    match kind {
        _ if case.state.is_null() && case.pending.is_none() => ClosedBecause::LeftCodeAndState,
        Kind::Deleted if case.real.is_null() => ClosedBecause::NoLongerExpected,
        Kind::Deleted => ClosedBecause::ExistsAgain,
        _ if !kind.is_drift() => ClosedBecause::NoLongerApplies,
        Kind::OutOfBand if case.keeps_a_former_addition() => ClosedBecause::AdditionExplained,
        _ if known.is_empty()
            && tracked.additions().next().is_none()
            && (case.is_new_object || !case.rewritten().is_empty()) =>
        {
            ClosedBecause::Rewritten
        }
        _ if known.iter().all(is_back) => ClosedBecause::BackAtExpected,
        _ => ClosedBecause::CodeChanged,
    }
}
