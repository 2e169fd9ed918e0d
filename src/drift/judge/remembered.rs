//! One resource's earlier verdicts, by what each is about.

use super::real::Verdict;
use crate::drift::compare::{BySubject, Comparer, Delta};

#[derive(Default)]
pub(super) struct Remembered {
    all: Vec<Verdict>,
    by_subject: BySubject,
}

impl Remembered {
    pub fn add(&mut self, comparer: &Comparer<'_>, verdict: Verdict) {
        self.by_subject.add(comparer, &verdict.1.delta, self.all.len());
        self.all.push(verdict);
    }

    pub fn iter(&self) -> impl Iterator<Item = &Verdict> {
        self.all.iter()
    }

    /// Those with the delta's subject.
    pub fn about<'s>(
        &'s self,
        comparer: &Comparer<'_>,
        delta: &Delta,
    ) -> impl Iterator<Item = &'s Verdict> + use<'s> {
        self.by_subject.like(comparer, delta).iter().map(|position| &self.all[*position])
    }

    /// Those that leave it as the delta does.
    pub fn ending_like(&self, comparer: &Comparer<'_>, delta: &Delta) -> impl Iterator<Item = &Verdict> {
        self.about(comparer, delta).filter(move |(_, known)| comparer.same_outcome(&known.delta, delta))
    }
}
