//! Finding, among many differences, those that are about the same value or element as another.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Comparer, Delta};
use crate::drift::model::path::AttributePath;

/// Equal for two deltas of which [`Comparer::same_subject`] holds.
#[derive(PartialEq, Eq, Hash)]
pub struct Subject {
    pub(super) site: [AttributePath; 2],
    pub(super) element: Option<Arc<String>>,
}

/// The positions of some deltas, by their subjects.
#[derive(Default)]
pub struct BySubject(HashMap<Subject, Vec<usize>>);

impl BySubject {
    pub fn of<'d>(comparer: &Comparer<'_>, deltas: impl IntoIterator<Item = &'d Delta>) -> BySubject {
        let mut all = BySubject::default();
        deltas.into_iter().enumerate().for_each(|(position, delta)| all.add(comparer, delta, position));
        all
    }

    pub fn add(&mut self, comparer: &Comparer<'_>, delta: &Delta, position: usize) {
        self.0.entry(comparer.subject(delta)).or_default().push(position);
    }

    /// In the order in which they were added.
    pub fn like(&self, comparer: &Comparer<'_>, delta: &Delta) -> &[usize] {
        let found = (!self.0.is_empty()).then(|| self.0.get(&comparer.subject(delta)));
        found.flatten().map_or(&[], Vec::as_slice)
    }

    pub fn has(&self, comparer: &Comparer<'_>, delta: &Delta) -> bool {
        !self.like(comparer, delta).is_empty()
    }
}
