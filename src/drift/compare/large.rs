//! Comparing two versions of a large document, of which only the pieces that differ are parsed.

use std::collections::BTreeSet;

use serde_json::Value;
use serde_json::value::RawValue;

use super::place::Place;
use super::{Comparer, Difference, RESPELLED};
use crate::drift::model::path::Step;
use crate::drift::model::piece::{LARGE, Piece};
use crate::drift::rules::Comparison;

impl<'a> Comparer<'a> {
    /// False if they are no such, or if all of them must be seen to tell what differs.
    pub(super) fn descend_into_large_documents(
        &self,
        place: &Place<'a>,
        sides: [&Value; 2],
        found: &mut Difference,
    ) -> bool {
        let is_large = |side: &&Value| side.as_str().is_some_and(|text| text.len() >= LARGE);
        let is_plain =
            || !(self.strict || place.in_set || place.inside.is_some() || self.view.hides(&place.path));
        if !(sides.iter().all(is_large) && is_plain()) {
            return false;
        }
        let [Some(before), Some(after)] = sides.map(Piece::of_document) else { return false };
        let Some(inner) = self.compare_parts(&place.document(), &before, &after) else { return false };
        if inner.deltas.is_empty() && inner.noise.is_empty() {
            found.noise.push((place.full_path(), RESPELLED.to_owned()));
        }
        found.include(inner);
        true
    }

    /// None unless each part of one has its counterpart in the other, by its key or its position.
    fn compare_parts(&self, place: &Place<'a>, before: &Piece<'_>, after: &Piece<'_>) -> Option<Difference> {
        if self.blind_to.covers(&place.full_path())
            || self.noise_rule(place, Comparison::Any).is_some()
            || self.is_unordered(place)
        {
            return None;
        }
        let mut found = Difference::default();
        let mut compare = |step: Step, sides: [Option<&&RawValue>; 2]| {
            if sides[0].map(|side| side.get()) != sides[1].map(|side| side.get()) {
                let [before, after] =
                    sides.map(|side| side.map_or(Piece::Whole(Value::Null), |side| Piece::of(side)));
                let child = place.child(&step);
                match self.compare_parts(&child, &before, &after) {
                    Some(inner) => found.include(inner),
                    None => self.descend(&child, &before.into_value(), &after.into_value(), &mut found),
                }
            }
        };
        match (before, after) {
            (Piece::Fields(old), Piece::Fields(new))
                if !(may_hold_a_choice(before) || may_hold_a_choice(after)) =>
            {
                for key in BTreeSet::from_iter(old.keys().chain(new.keys())) {
                    compare(Step::Key(key.clone()), [old.get(key), new.get(key)]);
                }
            }
            (Piece::Items(old), Piece::Items(new)) if old.len() == new.len() => {
                (0..old.len())
                    .for_each(|index| compare(Step::Index(index), [old.get(index), new.get(index)]));
            }
            _ => return None,
        }
        Some(found)
    }
}

/// See [`Place::holds_a_choice`].
fn may_hold_a_choice(piece: &Piece<'_>) -> bool {
    let Piece::Fields(fields) = piece else { return false };
    let is_hollow = |field: &&RawValue| match Piece::of(field) {
        Piece::Fields(inner) => inner.values().all(|value| value.get() == "null"),
        Piece::Whole(value) => value.is_object(),
        Piece::Items(_) => false,
    };
    fields.len() <= 1 && fields.values().all(is_hollow)
}
