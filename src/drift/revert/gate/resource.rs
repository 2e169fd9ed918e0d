//! What a plan would undo on one resource.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use serde_json::Value;

use super::{Undoing, severity_of};
use crate::drift::compare::{BySubject, Comparer, Delta, Indexed, with_whole};
use crate::drift::estate::selectors::Selectors;
use crate::drift::judge::object_identity;
use crate::drift::model::evidence::{Evidence, RevertRisk, TrackedFinding};
use crate::drift::model::finding::{Kind, Severity, UNKNOWN};
use crate::drift::model::path::AttributePath;
use crate::drift::model::places::Places;
use crate::drift::plan::{Diff, Plan, PlannedAction, ResourceChange};
use crate::drift::rules::rating::{Edits, rate_among, rate_selected};
use crate::drift::rules::{LocalRule, TimerRule};
use crate::drift::secrets::Unsealer;
use crate::drift::view::{Knowledge, ResourceView};
use crate::graph::address::Address;

pub(super) const FROM_ELSEWHERE: &str = "this value reached the state from somewhere other than this code";

pub(super) const UNSEEN: &str =
    "the last scan saw this and the plan did not; plan with a refresh, or scan again";

pub(super) struct Undone {
    pub undoing: Undoing,
    /// No finding has this value: only the plan has seen it.
    pub is_new: bool,
}

pub(super) fn undoings(
    address: &Address,
    change: &ResourceChange,
    plan: &Plan,
    known: &[&TrackedFinding],
    baseline: Value,
    selectors: &Selectors<'_>,
    knowledge: &Knowledge<'_>,
) -> Vec<Undone> {
    let planned = &change.movement;
    let drift = plan.drift.get(address).map(|drift| &drift.movement);
    let stored = drift.map_or(&planned.before, |drift| &drift.before);
    let mut marked = planned.sensitive.clone();
    if let Some(drift) = drift {
        marked.include(&drift.sensitive);
    }
    let sides = [stored, &planned.before, &planned.after];
    let view = knowledge.view(address, &marked, &sides);

    let ownership = knowledge.rules.ownership(address);
    if planned.action == PlannedAction::Create {
        // A fresh checkout lacks every generated file, and a deploy is what a due timer waits for.
        let has_run_out =
            |timer: &&TimerRule| timer.end(stored).zip(plan.made_at).is_some_and(|(end, now)| end <= now);
        let is_generated =
            |rule: &&LocalRule| stored[&rule.path].as_str().is_some_and(|file| !file.starts_with('/'));
        let is_routine = ownership.timers.iter().any(has_run_out) || ownership.local.iter().any(is_generated);
        if is_routine && known.iter().all(|tracked| tracked.finding.kind != Kind::Deleted) {
            return Vec::new();
        }
        return Vec::from_iter(recreation(address, drift, known, &baseline, &view));
    }
    if planned.after.is_null() {
        return Vec::new();
    }

    let resource = PlannedResource {
        address,
        view: &view,
        selectors,
        comparer: Comparer::new(&view),
        is_replaced: planned.action.is_replace(),
        real: view.fold(&planned.before, None).into(),
        after: view.fold(&planned.after, Some(&planned.before)).into(),
        written: OnceCell::new(),
        selected: known.iter().flat_map(|tracked| selected_in(tracked)).collect(),
    };
    let mut undone = Vec::new();
    let suspects = resource.suspects(stored, known, &baseline, &Unsealer::new(knowledge.key, sides));
    let (comparer, mut edits, mut by_subject) = (&resource.comparer, Vec::new(), BySubject::default());
    for Suspect { delta, .. } in suspects.iter().filter(|suspect| suspect.is_drift) {
        if !by_subject.like(comparer, delta).iter().any(|at| comparer.same_outcome(edits[*at], delta)) {
            by_subject.add(comparer, delta, edits.len());
            edits.push(delta);
        }
    }
    let (edits, mut told) = (Edits::of(edits), BySubject::default());
    for suspect in &suspects {
        let is_controllers = suspect.tracked.is_none()
            && with_whole(&resource.after, &suspect.delta, Value::is_null)
            && ownership
                .owners_of(&suspect.delta.place(), &resource.real)
                .any(|owner| owner.sibling.is_none());
        let found = if resource.undoes(suspect) && !is_controllers && !told.has(comparer, &suspect.delta) {
            resource.describe(suspect, &edits).map(|undoing| Undone { undoing, is_new: suspect.is_new })
        } else if drift.is_none() && resource.is_blind_to(suspect, plan) {
            resource.describe_unseen(suspect, &edits).map(|undoing| Undone { undoing, is_new: false })
        } else {
            None
        };
        if let Some(found) = found {
            told.add(comparer, &suspect.delta, undone.len());
            undone.push(found);
        }
    }
    undone
}

/// What creating the resource would undo, if it has existed before.
fn recreation(
    address: &Address,
    drift: Option<&Diff>,
    known: &[&TrackedFinding],
    baseline: &Value,
    view: &ResourceView<'_>,
) -> Option<Undone> {
    let finding = known.iter().find(|tracked| tracked.finding.kind == Kind::Deleted);
    let was_deleted = finding.is_some() || drift.is_some_and(|drift| drift.action == PlannedAction::Delete);
    let has_left_state = !baseline.is_null() || known.iter().any(|tracked| tracked.grounds.state_moved);
    let rating = view.rules.rate_deletion();
    let (severity, note) = match rating.severity {
        Some(severity) if was_deleted => {
            (Some(severity), "it was deleted by hand, and the plan creates it again")
        }
        _ if !was_deleted && has_left_state => (None, "it left the state by some other way than this code"),
        _ => return None,
    };
    // It may have been made anew since the scan, and deleted again.
    let deleted = drift.and_then(|drift| object_identity(view.key, address, &drift.before));
    let is_new = finding.is_none_or(|tracked| deleted.is_some() && deleted != tracked.grounds.object);
    let undoing = Undoing {
        finding: finding.map(|tracked| tracked.finding.id.clone()),
        severity,
        exposes: was_deleted && rating.exposes,
        note: Some(note.into()),
        ..Undoing::of(address)
    };
    Some(Undone { undoing, is_new })
}

/// A change that the plan may undo.
struct Suspect<'a> {
    delta: Delta,
    /// The finding that tells of it, if one does.
    tracked: Option<&'a TrackedFinding>,
    /// False for one that reached the state from somewhere else.
    is_drift: bool,
    /// No finding has this value.
    is_new: bool,
}

struct PlannedResource<'a> {
    address: &'a Address,
    view: &'a ResourceView<'a>,
    selectors: &'a Selectors<'a>,
    comparer: Comparer<'a>,
    is_replaced: bool,
    real: Indexed,
    after: Indexed,
    /// The paths that the plan changes.
    written: OnceCell<Places>,
    /// The paths on which a scan found something to select, each after the ID of its finding.
    selected: BTreeSet<(&'a str, &'a AttributePath)>,
}

fn selected_in(tracked: &TrackedFinding) -> impl Iterator<Item = (&str, &AttributePath)> {
    let selected = tracked.grounds.evidence.iter().filter(|known| known.risk == RevertRisk::Selected);
    selected.map(|known| (tracked.finding.id.as_str(), &known.delta.path))
}

impl PlannedResource<'_> {
    /// What is remembered, then the plan's own drift, then what the state took in since the last scan.
    fn suspects<'t>(
        &self,
        stored: &Value,
        known: &[&'t TrackedFinding],
        baseline: &Value,
        unsealer: &Unsealer,
    ) -> Vec<Suspect<'t>> {
        let mut remembered: Vec<(&TrackedFinding, Delta)> = Vec::new();
        for &tracked in known {
            // No plan takes a child away that no state has.
            let planned = tracked.grounds.evidence.iter().filter(|evidence| evidence.added.is_none());
            remembered.extend(planned.map(|evidence| (tracked, evidence.opened(unsealer).delta)));
        }
        let mut suspects = Vec::new();
        for (tracked, delta) in &remembered {
            let is_drift = tracked.finding.kind.is_drift();
            if is_drift || tracked.grounds.state_moved {
                let delta = if is_drift { delta.clone() } else { delta.inverse() };
                suspects.push(Suspect { delta, tracked: Some(*tracked), is_drift, is_new: false });
            }
        }
        let drift = || remembered.iter().filter(|(tracked, _)| tracked.finding.kind.is_drift());
        let by_subject = BySubject::of(&self.comparer, remembered.iter().map(|(_, delta)| delta));
        let seen_by_the_plan = |delta: Delta, is_drift: bool| {
            let mut alike = by_subject.like(&self.comparer, &delta).iter().map(|at| &remembered[*at]);
            let about_it = alike.clone().find(|(tracked, _)| is_drift && tracked.finding.kind.is_drift());
            let is_new = !alike.any(|(_, known)| self.comparer.same_outcome(known, &delta));
            Suspect { tracked: about_it.map(|(tracked, _)| *tracked), delta, is_drift, is_new }
        };
        let state = self.view.fold(stored, None);
        let fresh = self.comparer.compare(&state, &self.real).deltas;
        suspects.extend(fresh.into_iter().map(|delta| seen_by_the_plan(delta, true)));
        // Drift that has moved on, to a value which the state has absorbed since the last scan.
        for (_, known) in drift().filter(|(_, known)| !known.element) {
            if self.comparer.shows(&self.after, &known.inverse()) {
                let after = self.comparer.value_at(&self.real, known);
                suspects.push(seen_by_the_plan(Delta { after, ..known.clone() }, true));
            }
        }
        if !baseline.is_null() {
            let since_scan =
                self.comparer.compare(&self.view.fold(&unsealer.open(baseline), None), &state).deltas;
            let taken_back =
                since_scan.into_iter().filter(|delta| self.comparer.shows(&self.after, &delta.inverse()));
            suspects.extend(taken_back.map(|delta| seen_by_the_plan(delta, false)));
        }
        suspects
    }

    fn undoes(&self, suspect: &Suspect<'_>) -> bool {
        let delta = &suspect.delta;
        let is_known_drift = suspect.tracked.is_some() && suspect.is_drift;
        let is_recomputed =
            self.view.schema.is_read_only(&delta.path) || self.view.rules.may_be_unknown(&delta.path);
        // A replacement makes every echo unknown, and the siblings put back only theirs.
        let is_rebuilt_echo =
            self.is_replaced && !is_known_drift && self.view.rules.is_echo(delta.path.attribute());
        let is_side_effect =
            (is_recomputed || is_rebuilt_echo) && self.comparer.value_at(&self.after, delta) == UNKNOWN;
        self.comparer.shows(&self.real, delta)
            && !self.comparer.will_show(&self.after, delta)
            && !is_side_effect
    }

    /// The plan has the state's value for open drift. Real went back, or the plan is old or did not refresh.
    fn is_blind_to(&self, Suspect { delta, tracked, is_drift, .. }: &Suspect<'_>, plan: &Plan) -> bool {
        let Some(TrackedFinding { finding, .. }) = tracked.filter(|_| *is_drift) else { return false };
        let has_refreshed = plan.drift.values().any(|drift| drift.movement.action != PlannedAction::NoOp);
        let is_newer = plan.made_at.is_some_and(|at| at >= finding.last_seen);
        let is_as_stored = !finding.absorbed && self.comparer.shows(&self.real, &delta.inverse());
        is_as_stored && !self.comparer.will_show(&self.after, delta) && !(has_refreshed && is_newer)
    }

    /// An update of another argument is only a warning, since most providers send just what changes.
    fn describe_unseen(&self, suspect: &Suspect<'_>, edits: &Edits<'_>) -> Option<Undoing> {
        let paths = || {
            self.comparer.compare(&self.real, &self.after).deltas.into_iter().map(|own| own.path).collect()
        };
        let is_written = self.is_replaced || self.written.get_or_init(paths).overlap(&suspect.delta.path);
        let undoing = self.describe(suspect, edits)?;
        Some(Undoing {
            severity: undoing.severity.filter(|_| is_written),
            note: Some(UNSEEN.to_owned()),
            ..undoing
        })
    }

    /// `edits` are all the drift of the resource, in whose light each is rated.
    fn describe(&self, suspect: &Suspect<'_>, edits: &Edits<'_>) -> Option<Undoing> {
        let Suspect { ref delta, tracked, is_drift, is_new } = *suspect;
        let evidence = Evidence::new(delta.clone(), self.comparer.value_at(&self.after, delta));
        // Only a scan knows what other stacks select on.
        let is_selected = tracked
            .is_some_and(|known| self.selected.contains(&(known.finding.id.as_str(), &delta.path)))
            || rate_selected(self.view, self.address, delta, self.selectors).is_some();
        let rating = rate_among(self.view, delta, edits, &self.real);
        let rated = severity_of(&rating, is_selected)?;
        let exposes = rating.exposes || tracked.is_some_and(|known| known.finding.exposes && !is_new);
        let is_conflict = evidence.other != UNKNOWN
            && !self.is_replaced
            && !self.comparer.shows(&self.after, &delta.inverse());
        Some(Undoing {
            finding: tracked.map(|tracked| tracked.finding.id.clone()),
            severity: is_drift.then_some(if is_conflict { Severity::High } else { rated }),
            change: Some(evidence.sealed(self.view).to_change(Kind::OutOfBand)),
            exposes: is_drift && exposes,
            note: (!is_drift).then(|| FROM_ELSEWHERE.to_owned()),
            ..Undoing::of(self.address)
        })
    }
}
