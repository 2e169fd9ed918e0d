//! Rotations and renewals that have come due. Nobody changed anything, and the next deploy has work to do.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};

use super::JudgeInput;
use super::case::Case;
use super::record::FindingDraft;
use crate::drift::compare::Delta;
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::finding::{Kind, UNKNOWN};
use crate::drift::rules::TimerRule;
use crate::graph::address::Address;

/// The timers of one stack that have run out.
#[derive(Default)]
pub(super) struct Timers<'a> {
    /// By the address in the state, with the time at which an object that reads as gone ran out.
    due: BTreeMap<&'a Address, Option<DateTime<Utc>>>,
    /// For the block of each, the resources that depend on it.
    dependents: BTreeMap<Address, Vec<&'a Address>>,
}

impl<'a> Timers<'a> {
    pub fn of(input: &JudgeInput<'a>) -> Timers<'a> {
        let mut timers = Timers::default();
        for (stored_at, seen) in &input.probed.seen {
            if !seen.differs() && !input.code.pending.contains_key(&seen.address) {
                continue;
            }
            for timer in input.knowledge.rules.timers(&seen.address) {
                let state = seen.state();
                let lifetime = timer.lifetime_of(&state);
                let earliest_end = || seen.made_after?.checked_add_signed(lifetime?);
                let end = timer.end(&state).or_else(earliest_end);
                let is_up = end.map_or(lifetime.is_some(), |end| end <= input.now);
                let has_run_out = seen.real.is_null() && (is_up || timer.has_limit(&state));
                let end = end.filter(|_| seen.real.is_null() && is_up);
                if has_run_out || timer.flag.as_ref().is_some_and(|flag| seen.real[flag] == true) {
                    timers.due.insert(stored_at, end);
                    timers.dependents.entry(stored_at.block()).or_default();
                }
            }
        }
        if timers.due.is_empty() {
            return timers;
        }
        for (address, _) in input.state.managed() {
            for block in input.state.dependencies.get(&address.resource()).into_iter().flatten() {
                timers.dependents.get_mut(block).into_iter().for_each(|all| all.push(address));
            }
        }
        timers
    }

    /// The timers and all that depends on them. Only a normal plan tells what a deploy would replace.
    pub fn affected(&self) -> impl Iterator<Item = &'a Address> {
        self.due.keys().chain(self.dependents.values().flatten()).copied()
    }
}

impl Case<'_> {
    /// An object that was found deleted before its time stays deleted.
    pub fn is_due(&self, earlier: &[&TrackedFinding]) -> bool {
        let deleted = earlier.iter().find(|tracked| tracked.finding.kind == Kind::Deleted);
        let was_cut_short = |end| deleted.is_some_and(|tracked| tracked.finding.first_seen < end);
        self.stack.timers.due.get(self.stored_at).is_some_and(|end| !end.is_some_and(was_cut_short))
    }

    pub fn is_timers_flag(&self, delta: &Delta) -> bool {
        self.ownership.timers.iter().any(|timer| timer.flag.as_deref() == Some(delta.path.attribute()))
    }

    /// Says that the timer is due, and takes out of the undeployed code what only follows from that.
    pub fn blame_timer(&self, drafts: &mut Vec<FindingDraft>, earlier: &[&TrackedFinding]) {
        let is_due = self.is_due(earlier);
        let upstream = self.stack.input.state.dependencies.get(&self.stored_at.resource());
        let is_limited =
            |timer: &&TimerRule| timer.has_limit(&self.state) || timer.lifetime_of(&self.state).is_some();
        let reason = match upstream
            .into_iter()
            .flatten()
            .find(|block| self.stack.timers.dependents.contains_key(block))
        {
            _ if is_due && self.ownership.timers.iter().any(is_limited) => {
                "it has run out, as its code lets it".to_owned()
            }
            _ if is_due => "its rotation or renewal is due".to_owned(),
            Some(timer) => format!("the rotation or renewal of {timer} is due"),
            None => return,
        };
        let mut input = drafts.extract_if(.., |draft| draft.kind == Kind::InputChange).next();
        let mut caused = Vec::new();
        for code in drafts.iter_mut().filter(|draft| draft.kind == Kind::CodeChange) {
            caused.extend(
                code.evidence
                    .extract_if(.., |own| own.delta.after == UNKNOWN || self.is_timers_flag(&own.delta)),
            );
        }
        drafts.retain(|draft| {
            draft.kind != Kind::CodeChange || draft.reason.is_some() || !draft.evidence.is_empty()
        });
        if is_due || !caused.is_empty() {
            let input = input.get_or_insert_with(|| FindingDraft::new(Kind::InputChange));
            input.evidence.extend(caused);
            input.reason =
                Some(input.reason.take().map_or(reason.clone(), |other| format!("{reason}; {other}")));
        }
        drafts.extend(input);
    }

    /// The resources that the next deploy replaces because this timer ran out.
    pub fn replaced_for_timer(&self) -> Vec<&Address> {
        let (input, timers, own) = (self.stack.input, &self.stack.timers, self.stored_at);
        let is_replaced = |address: &Address| {
            let pending = input.code.pending.get(address).map(|pending| &pending.change);
            let change = input.normal_plan.and_then(|plan| plan.changes.get(address)).or(pending);
            change.is_some_and(|change| change.movement.action.is_replace())
        };
        let dependents = timers.dependents.get(&own.block()).filter(|_| timers.due.contains_key(own));
        dependents
            .into_iter()
            .flatten()
            .copied()
            .filter(|address| are_paired(own, address) && is_replaced(address))
            .collect()
    }
}

/// The state records dependencies between blocks, so instances are paired by their keys.
pub(super) fn are_paired(one: &Address, other: &Address) -> bool {
    let is_other_key = one.key.is_some() && other.key.is_some() && one.key != other.key;
    let mut modules = one.module.0.iter().zip(&other.module.0);
    !is_other_key && modules.all(|(one, other)| one.name != other.name || one == other)
}
