//! Changes that a plan shows although no code asks for them: a value that is made from driftd's own folder,
//! and one that is unknown only because something upstream has such a change, or drift to undo.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::case::Case;
use super::code_plan::PendingChange;
use super::stack_context::StackContext;
use super::timers::are_paired;
use crate::drift::compare::{Comparer, Delta};
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::finding::{Kind, UNKNOWN};
use crate::drift::model::places::Places;
use crate::drift::model::values::is_empty;
use crate::drift::plan::PlannedAction;
use crate::graph::address::Address;

/// Why a deploy would change a resource.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    AbsorbedDrift,
    Folder,
    Code,
}

/// For each block, why its instances have changes pending. Worked out only once it is asked for.
#[derive(Default)]
pub(super) struct Causes(OnceCell<BTreeMap<Address, BTreeSet<Cause>>>);

impl Case<'_> {
    /// Whether this part of the pending change is no undeployed code.
    pub fn is_knock_on(&self, pending: &PendingChange, planned: &Delta) -> bool {
        if planned.after != UNKNOWN {
            return pending.is_made_from_folder(planned);
        }
        let Some(upstream) = self.stack.input.state.dependencies.get(&self.stored_at.resource()) else {
            return false;
        };
        let by_block = self.stack.causes.0.get_or_init(|| causes_by_block(self.stack));
        let causes: BTreeSet<&Cause> =
            upstream.iter().filter_map(|block| by_block.get(block)).flatten().collect();
        let is_explained = match causes.last() {
            Some(Cause::AbsorbedDrift) => self.is_as_read_now(planned, upstream),
            Some(Cause::Folder) => !is_empty(&planned.before),
            Some(Cause::Code) | None => false,
        };
        is_explained && !self.has_new_source(planned, upstream)
    }

    /// The engine puts off reading a data source whose dependency has a change pending. The probe plans no
    /// change, so it has read it, with the same code: the deployed value should be one that it gave.
    fn is_as_read_now(&self, planned: &Delta, upstream: &BTreeSet<Address>) -> bool {
        let input = self.stack.input;
        let sources = (input.code.deferred.iter())
            .filter(|source| upstream.contains(&source.block()) && are_paired(source, self.address));
        let readings = sources.filter_map(|source| input.probed.data.get(source)?.as_object());
        readings.flat_map(|reading| reading.values()).any(|value| {
            !is_empty(value)
                && self.comparer.shows(&self.state, &Delta { after: value.clone(), ..planned.clone() })
        })
    }

    /// The code now takes the value from a block that it was not deployed with.
    fn has_new_source(&self, planned: &Delta, upstream: &BTreeSet<Address>) -> bool {
        let code = self.stack.input.code;
        code.deferred.iter().chain(code.pending.keys()).any(|source| {
            source.module == self.address.module
                && !upstream.contains(&source.block())
                && self.block.attribute_refers_to(planned.path.attribute(), source)
        })
    }
}

fn causes_by_block(stack: &StackContext<'_>) -> BTreeMap<Address, BTreeSet<Cause>> {
    let mut drift: BTreeMap<&Address, Vec<&TrackedFinding>> = BTreeMap::new();
    for tracked in &stack.memory.findings {
        if matches!(tracked.finding.kind, Kind::OutOfBand | Kind::Deleted) {
            drift.entry(&tracked.finding.address).or_default().push(tracked);
        }
    }
    let mut by_block: BTreeMap<Address, BTreeSet<Cause>> = BTreeMap::new();
    for (address, pending) in &stack.input.code.pending {
        let drift = drift.get(address).map_or(&[][..], Vec::as_slice);
        by_block.entry(address.block()).or_default().extend(causes_of(stack, address, pending, drift));
    }
    by_block
}

/// What is unknown has its cause further upstream, and so gives none.
fn causes_of(
    stack: &StackContext<'_>,
    address: &Address,
    pending: &PendingChange,
    drift: &[&TrackedFinding],
) -> Vec<Cause> {
    let movement = &pending.change.movement;
    let is_replaced = movement.action.is_replace();
    match movement.action {
        PlannedAction::NoOp | PlannedAction::Update => {}
        PlannedAction::Replace { .. } if !movement.replace_paths.is_empty() => {}
        PlannedAction::Create if drift.iter().any(|tracked| tracked.finding.kind == Kind::Deleted) => {
            return vec![Cause::AbsorbedDrift];
        }
        _ => return vec![Cause::Code],
    }
    let sides: [&Value; 2] = [&movement.before, &movement.after];
    let view = stack.input.knowledge.view(address, &movement.sensitive, &sides);
    let (before, after) = (view.fold(sides[0], None), view.fold(sides[1], Some(sides[0])));
    let mut deltas = Comparer::new(&view).compare(&before, &after).deltas;
    // A replacement also resets what the code says nothing about.
    deltas.retain(|delta| {
        let is_forcing = movement.replace_paths.iter().any(|path| path.overlaps(&delta.path));
        delta.after != UNKNOWN && !view.schema.is_read_only(&delta.path) && (is_forcing || !is_replaced)
    });
    let evidence = drift.iter().flat_map(|tracked| &tracked.grounds.evidence);
    let drifted = Places::from_iter(evidence.map(|known| known.delta.place()));
    let cause = |delta: &Delta| {
        if pending.is_made_from_folder(delta) {
            Cause::Folder
        } else if drifted.overlap(&delta.place()) {
            Cause::AbsorbedDrift
        } else {
            Cause::Code
        }
    };
    deltas.iter().map(cause).collect()
}
