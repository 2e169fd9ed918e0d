//! What must be fetched before the judge can be trusted: other stacks' resources, and further plans.

use std::collections::{BTreeMap, BTreeSet};

use super::case::{Case, baseline_digests, echoes_of};
use super::probe_result::ProbedResource;
use super::record::{missing, sort};
use super::stack_context::{self, StackContext};
use super::{JudgeInput, Memory, memory};
use crate::drift::compare::Delta;
use crate::drift::model::evidence::{Evidence, TrackedFinding};
use crate::drift::model::finding::Kind;
use crate::drift::model::window::Window;
use crate::graph::address::Address;

/// Neighbours can explain drift away, so ask again once the input has more of them.
#[derive(Debug, Default, PartialEq)]
pub struct Needs {
    /// Resources that have drifted, by their addresses in the state. Other stacks may bear on them.
    pub drifted: BTreeSet<Address>,
    /// Some drift, a deletion included, is not as it is remembered.
    pub has_new_drift: bool,
    /// New drift that no known write accounts for, by the address in the state.
    pub unexplained: BTreeMap<Address, Window>,
    /// An echo that nothing explains is not an open finding yet.
    pub has_new_echo: bool,
    /// Resources with a child that nothing accounts for, be it an addition or older. Other stacks may manage it.
    pub with_strays: BTreeSet<Address>,
    /// An addition is not an open finding yet.
    pub has_new_addition: bool,
    /// A resource with such a child has not had it before, or has never been listed.
    pub has_new_stray: bool,
    /// Resources whose verdict needs a normal plan, by their addresses in the code.
    pub normal_plan: BTreeSet<Address>,
    /// Resources whose verdict needs the evaluated code, by their addresses in the code. It can spare the normal plan.
    pub evaluated: BTreeSet<Address>,
}

/// Compares only the resources that may have drifted, and makes no finding.
pub fn needs(input: &JudgeInput<'_>, memory: &Memory) -> Needs {
    let remembered = memory::by_resource(input, memory);
    let mut suspects = Vec::new();
    for stored_at in input.scope {
        let Some(seen) = input.probed.seen.get(stored_at) else { continue };
        let earlier = remembered.get(stored_at).map_or(&[][..], Vec::as_slice);
        let has_a_child =
            input.probed.children.get(stored_at).into_iter().flatten().any(|kind| !kind.found.is_empty());
        if seen.differs()
            || !earlier.is_empty()
            || has_a_child
            || may_hide_an_echo(input, memory, stored_at, seen)
        {
            suspects.push((stored_at, seen, earlier));
        }
    }
    let mut needs = Needs::default();
    if suspects.is_empty() {
        return needs;
    }
    let vacated = stack_context::vacated(input, memory);
    let stack = StackContext::new(input, memory, &vacated);
    for (stored_at, seen, earlier) in suspects {
        Case::open(&stack, stored_at, Some(seen), earlier, |case| needs.add(case, earlier));
    }
    needs.normal_plan.extend(stack.timers.affected().cloned());
    needs
}

/// An echo that the state absorbed between two scans shows only against the baseline.
fn may_hide_an_echo(
    input: &JudgeInput<'_>,
    memory: &Memory,
    stored_at: &Address,
    seen: &ProbedResource,
) -> bool {
    let echoes = echoes_of(&input.knowledge.rules.for_resource(&seen.address), &seen.state());
    let digest = || baseline_digests(input.knowledge.key, &seen.state(), &seen.real, &echoes).concat();
    !echoes.is_empty() && memory.baselines.get(stored_at).is_none_or(|baseline| baseline.digest != digest())
}

impl Needs {
    fn add_unexplained(&mut self, case: &Case<'_>, delta: Option<&Delta>) {
        self.unexplained
            .extend(case.unexplained_window(delta).map(|window| (case.stored_at.clone(), window)));
    }

    fn add(&mut self, case: &Case<'_>, earlier: &[&TrackedFinding]) {
        let earlier_of = |kind| earlier.iter().find(|tracked| tracked.finding.kind == kind);
        if case.real.is_null() {
            let is_deleted = missing(case, earlier).iter().any(|draft| draft.kind == Kind::Deleted);
            self.has_new_drift |= is_deleted && earlier_of(Kind::Deleted).is_none();
            if is_deleted {
                self.add_unexplained(case, None);
            }
            return;
        }
        let verdicts = case.judge_real();
        if verdicts.needs_normal_plan {
            self.normal_plan.insert(case.address.clone());
        }
        if verdicts.needs_evaluated_code {
            self.evaluated.insert(case.address.clone());
        }
        let children = case.judge_children();
        if !children.unmanaged.is_empty() || !children.evidence.is_empty() {
            self.with_strays.insert(case.stored_at.clone());
            self.has_new_stray |= !children.known.is_empty();
        }
        let open: BTreeSet<_> =
            earlier.iter().flat_map(|one| one.additions()).map(|(of, added)| (of, &added.key)).collect();
        self.has_new_addition |= children.evidence.iter().any(|(kind, Evidence { delta, added, .. })| {
            kind.is_drift()
                && added.as_ref().is_some_and(|added| !open.contains(&(delta.path.attribute(), &added.key)))
        });
        for kind in [Kind::Conflict, Kind::OutOfBand] {
            let of_kind = verdicts.evidence.iter().chain(&children.evidence).filter(|(own, _)| *own == kind);
            let mut drift: Vec<_> = of_kind.map(|(_, evidence)| evidence.clone()).collect();
            if drift.is_empty() {
                continue;
            }
            self.drifted.insert(case.stored_at.clone());
            sort(&mut drift);
            let sealed = || Vec::from_iter(drift.iter().map(|evidence| evidence.sealed(case.view)));
            self.has_new_drift = self.has_new_drift
                || earlier_of(kind).is_none_or(|known| !known.grounds.has_deltas_of(&sealed()));
            for evidence in &drift {
                self.add_unexplained(case, Some(&evidence.delta));
                self.has_new_echo |= case.view.rules.is_echo(evidence.delta.path.attribute())
                    && case.remembered.ending_like(&case.comparer, &evidence.delta).next().is_none();
            }
        }
    }
}
