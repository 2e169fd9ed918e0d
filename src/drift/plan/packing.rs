//! A normal plan shows each drifted object five times. A scan keeps them packed, and opens one at a time.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::Value;

use super::{Diff, Plan, ResourceChange};
use crate::drift::model::packed::Packed;
use crate::drift::model::values::KeyPaths;
use crate::graph::address::Address;

#[derive(Clone, Default)]
pub struct PackedValues {
    /// Before and after.
    changes: BTreeMap<Address, [Packed; 2]>,
    /// The objects and the drift, as far as no change shows them too. They are read only for their secrets.
    others: Vec<(Address, KeyPaths, Packed)>,
}

impl Plan {
    /// One of `changes`, with its values.
    pub fn change(&self, address: &Address) -> Option<Cow<'_, ResourceChange>> {
        let change = self.changes.get(address)?;
        let Some(sides) = self.packed.changes.get(address) else { return Some(Cow::Borrowed(change)) };
        let [before, after] = sides.each_ref().map(|side| side.open().into_owned());
        Some(Cow::Owned(ResourceChange {
            movement: Diff { before, after, ..change.movement.clone() },
            ..change.clone()
        }))
    }

    /// What a change leaves, as JSON.
    pub fn planned_json(&self, address: &Address) -> Option<Cow<'_, str>> {
        match self.packed.changes.get(address) {
            Some([_, after]) => Some(after.json()),
            None => serde_json::to_string(&self.changes.get(address)?.movement.after).ok().map(Cow::Owned),
        }
    }

    /// Puts a change's values back into it.
    pub(super) fn unpack(&mut self, address: &Address) {
        if let Some((change, sides)) = self.changes.get_mut(address).zip(self.packed.changes.remove(address))
        {
            [change.movement.before, change.movement.after] = sides.map(|side| side.open().into_owned());
        }
    }

    pub fn add_packed_change(&mut self, address: Address, mut change: ResourceChange) {
        let sides = [&mut change.movement.before, &mut change.movement.after];
        self.packed.changes.insert(address.clone(), sides.map(|side| Packed::of(side.take())));
        self.changes.insert(address, change);
    }

    /// For an object or a side of the drift, once the changes are in.
    pub(super) fn add_packed_side(&mut self, address: &Address, marked: &KeyPaths, values: Value) {
        let packed = Packed::of(values);
        let is_shown =
            self.changes.get(address).zip(self.packed.changes.get(address)).is_some_and(|(change, sides)| {
                !change.does_nothing() && change.movement.sensitive == *marked && sides.contains(&packed)
            });
        self.packed.others.extend((!is_shown).then(|| (address.clone(), marked.clone(), packed)));
    }

    /// Every object that the plan shows, with the engine's marks.
    pub fn sides(&self) -> impl Iterator<Item = (&Address, &KeyPaths, Cow<'_, Value>)> {
        let objects =
            self.objects.iter().map(|(address, object)| (address, &object.sensitive, &object.values));
        let acting = self.drift.iter().chain(&self.changes).filter(|(_, change)| !change.does_nothing());
        let moved = acting.flat_map(|(address, ResourceChange { movement, .. })| {
            [&movement.before, &movement.after].map(|side| (address, &movement.sensitive, side))
        });
        let at_hand = objects.chain(moved).filter(|(.., values)| !values.is_null());
        let others = self.packed.others.iter().map(|(address, marked, values)| (address, marked, values));
        let packed = self.packed.changes.iter().filter_map(|(address, sides)| {
            let marked =
                &self.changes.get(address).filter(|change| !change.does_nothing())?.movement.sensitive;
            Some(sides.each_ref().map(|side| (address, marked, side)))
        });
        (at_hand.map(|(address, marked, values)| (address, marked, Cow::Borrowed(values)))).chain(
            others.chain(packed.flatten()).map(|(address, marked, values)| (address, marked, values.open())),
        )
    }
}
