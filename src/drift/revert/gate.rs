//! Would this deploy undo a fix that somebody made by hand?

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::drift::compare::{Comparer, Delta};
use crate::drift::estate::selectors::{Selectors, selectors_in};
use crate::drift::judge::{Baseline, Memory};
use crate::drift::model::evidence::{Evidence, RevertRisk, TrackedFinding};
use crate::drift::model::finding::{Change, Kind, Severity, UNKNOWN};
use crate::drift::model::hold::Hold;
use crate::drift::plan::{Diff, Plan, PlannedAction, ResourceChange};
use crate::drift::rules::rating::{rate, rate_selected};
use crate::drift::rules::{LocalRule, TimerRule};
use crate::drift::secrets::Unsealer;
use crate::drift::view::{Knowledge, ResourceView};
use crate::graph::address::Address;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Gate {
    /// Drift of medium severity or above that the plan would undo.
    pub blocking: Vec<Undoing>,
    /// Lesser drift that it would undo, and changes that reached the state from somewhere else.
    pub warnings: Vec<Undoing>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Undoing {
    pub address: Address,
    pub finding: Option<String>,
    pub severity: Option<Severity>,
    /// `code` is what the plan would leave. None where the plan re-creates a deleted object.
    pub change: Option<Change>,
    pub note: Option<String>,
}

const FROM_ELSEWHERE: &str = "this value reached the state from somewhere other than this code";

/// `plan` is a normal plan. `memory` and `holds` are empty where there is no database.
pub fn gate(plan: &Plan, memory: &Memory, holds: &[Hold], knowledge: &Knowledge<'_>) -> Gate {
    let mut remembered: BTreeMap<&Address, Vec<&TrackedFinding>> = BTreeMap::new();
    for tracked in &memory.findings {
        remembered.entry(&tracked.grounds.state_address).or_default().push(tracked);
    }
    let in_plan =
        selectors_in(plan.objects.iter().map(|(address, object)| (address, &object.values)), knowledge);
    let selectors = Selectors::new(knowledge.key, in_plan.iter().map(|selector| (None, selector)));
    let mut gate = Gate::default();
    for (address, change) in
        plan.changes.iter().filter(|(address, change)| address.is_managed() && !change.does_nothing())
    {
        let stored_at = change.previous_address.as_ref().unwrap_or(address);
        let known = remembered.get(stored_at).or(remembered.get(address)).map_or(&[][..], Vec::as_slice);
        let baseline = memory.baselines.get(stored_at).and_then(Baseline::object);
        let hold = holds.iter().find(|hold| hold.address.matches(address) || hold.address.matches(stored_at));
        for mut undoing in
            undoings(address, change, plan, known, baseline.unwrap_or_default(), &selectors, knowledge)
        {
            undoing.note = hold.map(Hold::to_string).or(undoing.note);
            if undoing.severity >= Some(Severity::Medium) {
                gate.blocking.push(undoing);
            } else {
                gate.warnings.push(undoing);
            }
        }
    }
    gate
}

fn undoings(
    address: &Address,
    change: &ResourceChange,
    plan: &Plan,
    known: &[&TrackedFinding],
    baseline: Value,
    selectors: &Selectors<'_>,
    knowledge: &Knowledge<'_>,
) -> Vec<Undoing> {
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
        real: view.fold(&planned.before, None),
        after: view.fold(&planned.after, Some(&planned.before)),
    };
    let mut undone: Vec<(Delta, Undoing)> = Vec::new();
    for suspect in resource.suspects(stored, known, &baseline, &Unsealer::new(knowledge.key, sides)) {
        let is_controllers = suspect.tracked.is_none()
            && resource
                .comparer
                .value_at(&resource.after, &Delta { element: false, ..suspect.delta.clone() })
                .is_null()
            && ownership
                .owners_of(&suspect.delta.place(), &resource.real)
                .any(|owner| owner.sibling.is_none());
        if resource.undoes(&suspect)
            && !is_controllers
            && !undone.iter().any(|(other, _)| resource.comparer.same_subject(other, &suspect.delta))
        {
            undone.extend(resource.describe(&suspect).map(|undoing| (suspect.delta, undoing)));
        }
    }
    undone.into_iter().map(|(_, undoing)| undoing).collect()
}

/// What creating the resource would undo, if it has existed before.
fn recreation(
    address: &Address,
    drift: Option<&Diff>,
    known: &[&TrackedFinding],
    baseline: &Value,
    view: &ResourceView<'_>,
) -> Option<Undoing> {
    let finding = known.iter().find(|tracked| tracked.finding.kind == Kind::Deleted);
    let was_deleted = finding.is_some() || drift.is_some_and(|drift| drift.action == PlannedAction::Delete);
    let has_left_state = !baseline.is_null() || known.iter().any(|tracked| tracked.grounds.state_moved);
    let (severity, note) = match view.rules.rate_deletion().severity {
        Some(severity) if was_deleted => {
            (Some(severity), "it was deleted by hand, and the plan creates it again")
        }
        _ if !was_deleted && has_left_state => (None, "it left the state by some other way than this code"),
        _ => return None,
    };
    let finding = finding.map(|tracked| tracked.finding.id.clone());
    Some(Undoing { address: address.clone(), finding, severity, change: None, note: Some(note.into()) })
}

/// A change that the plan may undo.
struct Suspect<'a> {
    delta: Delta,
    /// The finding that tells of it, if one does.
    tracked: Option<&'a TrackedFinding>,
    /// False for one that reached the state from somewhere else.
    is_drift: bool,
}

struct PlannedResource<'a> {
    address: &'a Address,
    view: &'a ResourceView<'a>,
    selectors: &'a Selectors<'a>,
    comparer: Comparer<'a>,
    is_replaced: bool,
    real: Value,
    after: Value,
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
        let suspect = |delta, tracked, is_drift| Suspect { delta, tracked, is_drift };
        let mut suspects = Vec::new();
        for &tracked in known {
            // No plan takes a child away that no state has.
            let planned = tracked.grounds.evidence.iter().filter(|evidence| evidence.added.is_none());
            let deltas = planned.map(|evidence| evidence.opened(unsealer).delta);
            if tracked.finding.kind.is_drift() {
                suspects.extend(deltas.map(|delta| suspect(delta, Some(tracked), true)));
            } else if tracked.grounds.state_moved {
                suspects.extend(deltas.map(|delta| suspect(delta.inverse(), Some(tracked), false)));
            }
        }
        let state = self.view.fold(stored, None);
        let fresh = self.comparer.compare(&state, &self.real).deltas;
        suspects.extend(fresh.into_iter().map(|delta| suspect(delta, None, true)));
        if !baseline.is_null() {
            let since_scan =
                self.comparer.compare(&self.view.fold(&unsealer.open(baseline), None), &state).deltas;
            let taken_back =
                since_scan.into_iter().filter(|delta| self.comparer.shows(&self.after, &delta.inverse()));
            suspects.extend(taken_back.map(|delta| suspect(delta, None, false)));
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
        self.comparer.shows(&self.real, delta) && !self.comparer.shows(&self.after, delta) && !is_side_effect
    }

    fn describe(&self, suspect: &Suspect<'_>) -> Option<Undoing> {
        let Suspect { ref delta, tracked, is_drift } = *suspect;
        let evidence = Evidence::new(delta.clone(), self.comparer.value_at(&self.after, delta));
        // Only a scan knows what other stacks select on.
        let mut known = tracked.iter().flat_map(|tracked| &tracked.grounds.evidence);
        let is_selected = known
            .any(|known| known.risk == RevertRisk::Selected && known.delta.path == delta.path)
            || rate_selected(self.view, self.address, delta, self.selectors).is_some();
        let rated =
            rate(self.view, delta).severity?.max(if is_selected { Severity::Medium } else { Severity::Low });
        let is_conflict = evidence.other != UNKNOWN
            && !self.is_replaced
            && !self.comparer.shows(&self.after, &delta.inverse());
        Some(Undoing {
            address: self.address.clone(),
            finding: tracked.map(|tracked| tracked.finding.id.clone()),
            severity: is_drift.then_some(if is_conflict { Severity::High } else { rated }),
            change: Some(evidence.sealed(self.view).to_change(Kind::OutOfBand)),
            note: (!is_drift).then(|| FROM_ELSEWHERE.to_owned()),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::drift::judge::tests::model::{Estate, LOGS, ingress};
    use crate::drift::judge::tests::{KEY, RULES, recorded};

    fn of_plan(plan: &Plan, memory: &Memory) -> Gate {
        let mut knowledge = Knowledge::new(&RULES, &KEY);
        knowledge.learn_plan(plan);
        gate(plan, memory, &[], &knowledge)
    }

    #[test]
    fn the_plan_alone_shows_what_the_casebooks_deploy_would_undo() {
        for engine in ["tofu", "terraform"] {
            let gate = of_plan(&Plan::parse(&recorded(engine, "explain")).unwrap(), &Memory::default());
            let mut names: Vec<&str> =
                gate.blocking.iter().map(|undoing| undoing.address.name.as_str()).collect();
            names.dedup();
            assert_eq!(
                names,
                ["ign_all", "pend_same_key", "plain", "secret_tag", "secret_env", "inline", "secret"]
            );
            assert!(!serde_json::to_string(&gate).unwrap().contains("CANARY"));
        }
    }

    #[test]
    fn a_due_timer_a_generated_file_and_a_controllers_mark_stop_no_deploy() {
        let rules = "[[local]]\nresource = 'acme_file.*'\npath = 'name'\n[[owner]]\nattribute = 'marks.restarted'\nby = 'x'";
        let rules = Estate::default().ruled_by(rules).rules.unwrap();
        let is_stopped = |address: &str, stored: Value, real: Value, planned: Value| {
            let actions = |from: &Value, to: &Value| match (from, to) {
                (Value::Null, _) => ["create"],
                (_, Value::Null) => ["delete"],
                _ => ["update"],
            };
            let entry = |from, to| json!([{ "address": address, "change": { "actions": actions(from, to), "before": from, "after": to } }]);
            let plan = json!({ "format_version": "1.2", "timestamp": "2026-01-01T00:00:00Z",
                "resource_drift": entry(&stored, &real), "resource_changes": entry(&real, &planned) });
            let plan = Plan::parse(&plan.to_string()).unwrap();
            !gate(&plan, &Memory::default(), &[], &Knowledge::new(&rules, &KEY)).blocking.is_empty()
        };
        let is_missed = |address, object: Value| is_stopped(address, object.clone(), Value::Null, object);
        assert!(!is_missed("acme_key.a", json!({ "rotation_rfc3339": "2025-01-01T00:00:00Z" })));
        assert!(is_missed("acme_key.a", json!({ "rotation_rfc3339": "2027-01-01T00:00:00Z" })));
        assert!(!is_missed("acme_file.a", json!({ "name": "./app.conf" })));
        assert!(is_missed("acme_file.a", json!({ "name": "/etc/app.conf" })));
        let marks = |value: Value| json!({ "marks": { "restarted": value } });
        assert!(!is_stopped("acme_app.a", marks(Value::Null), marks(json!("b")), marks(Value::Null)));
        assert!(is_stopped("acme_app.a", marks(json!("a")), marks(json!("b")), marks(json!("a"))));
    }

    #[test]
    fn a_replacement_that_drops_a_rule_added_by_hand_is_stopped() {
        let group = "aws_security_group.web";
        let mut estate = Estate::default().with(group, json!({}), json!({ "ingress": [] }));
        estate.by_hand(group, json!({ "ingress": [ingress(22, &["10.0.0.0/8"])] })).scan();
        let mut plan = estate.plan_json(&estate.real);
        plan["resource_changes"][0]["change"]["actions"] = json!(["delete", "create"]);
        plan["resource_changes"][0]["change"]["after_unknown"] = json!({ "ingress": true });
        assert_eq!(of_plan(&Plan::parse(&plan.to_string()).unwrap(), &estate.memory).blocking.len(), 1);
    }

    #[test]
    fn a_change_that_reached_the_state_from_elsewhere_is_a_warning_scanned_since_or_not() {
        let mut estate = Estate::of_logs();
        estate.scan();
        estate.by_hand(LOGS, json!({ "retention_in_days": 1 })).absorb();
        for _ in 0..2 {
            let gate = of_plan(&estate.pass().normal, &estate.memory);
            assert_eq!((gate.blocking.len(), gate.warnings[0].note.as_deref()), (0, Some(FROM_ELSEWHERE)));
            estate.scan();
        }
    }
}
