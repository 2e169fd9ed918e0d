//! Which subgraphs share a plan. It only decides.
//!
//! Starting an engine costs far more than refreshing a resource, so all begin in one batch. A batch
//! that fails is split, so that one broken subgraph does not blind the rest.

use std::collections::BTreeSet;

use crate::engine::diagnostics::{Diagnostic, Failure};
use crate::engine::throttling::is_throttling;
use crate::ops::snapshot::Snapshot;

/// After so many batches, those that still fail are reported whole.
const MOST_BATCHES: usize = 16;

pub struct Batches {
    /// The subgraphs that are given up.
    pub failed: Vec<(Vec<String>, Failure)>,
    waiting: Vec<Vec<String>>,
    tried: usize,
}

#[derive(PartialEq)]
pub enum Blame {
    SomeSubgraphs,
    /// The first plan failed and names no culprit, so splitting it may be in vain.
    PerhapsEveryPlan,
}

impl Batches {
    pub fn of(subgraphs: Vec<String>) -> Batches {
        Batches { failed: Vec::new(), waiting: vec![subgraphs], tried: 0 }
    }

    pub fn next_batch(&mut self) -> Option<Vec<String>> {
        self.tried += 1;
        self.waiting.pop()
    }

    /// Gives up the subgraphs that `failure` is about, and queues the others again.
    pub fn fail(&mut self, batch: Vec<String>, failure: Failure, snapshot: &Snapshot<'_>) -> Blame {
        if is_throttling(&failure.to_string()) {
            // Smaller batches would only be more requests.
            let all = batch.into_iter().chain(self.waiting.drain(..).flatten());
            self.failed.push((all.collect(), failure));
            return Blame::SomeSubgraphs;
        }
        let size = batch.len();
        let mut unblamed = Vec::new();
        for name in batch {
            let read = snapshot.read_by([&name]);
            match failure.narrowed(|error| error.resource().is_some_and(|resource| read.contains(&resource)))
            {
                Some(own) => self.failed.push((vec![name], own)),
                None => unblamed.push(name),
            }
        }
        if unblamed.len() < size {
            self.retry(unblamed, &failure);
            return Blame::SomeSubgraphs;
        }
        let second = split_off(&mut unblamed, &failure, snapshot);
        if second.is_empty() {
            self.failed.push((unblamed, failure));
        } else {
            self.retry(unblamed, &failure);
            self.retry(second, &failure);
        }
        if self.tried == 1 && size > 1 { Blame::PerhapsEveryPlan } else { Blame::SomeSubgraphs }
    }

    fn retry(&mut self, batch: Vec<String>, failure: &Failure) {
        if self.tried + self.waiting.len() >= MOST_BATCHES {
            self.failed.push((batch, failure.clone()));
        } else if !batch.is_empty() {
            self.waiting.push(batch);
        }
    }
}

/// Takes off half of a batch whose errors name none of its resources, or nothing if all of it must fail alike.
fn split_off(batch: &mut Vec<String>, failure: &Failure, snapshot: &Snapshot<'_>) -> Vec<String> {
    let providers = |name: &String| -> BTreeSet<String> {
        let members = snapshot.members_of([name]);
        let instances = members.iter().filter_map(|member| snapshot.state.instances.get(member));
        instances.map(|instance| instance.provider.clone()).collect()
    };
    batch.sort_by_cached_key(providers);
    let cut = if failure.errors.iter().all(Diagnostic::is_about_a_provider) {
        let first = batch.first().map(providers);
        batch.partition_point(|name| Some(providers(name)) == first)
    } else {
        batch.len().div_ceil(2)
    };
    batch.split_off(cut)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::address::Address;

    /// Probes all, where each plan that reads `broken` fails with an error about `named`.
    /// Gives how many plans that took, and the resources that were given up.
    fn probe(lines: &[&str], broken: &str, named: &str, detail: &str) -> (usize, Vec<String>) {
        let snapshot = Snapshot::of_lines(lines);
        let (broken, named): (Address, Address) = (broken.parse().unwrap(), named.parse().unwrap());
        let mut batches = Batches::of(snapshot.partition.members.keys().cloned().collect());
        let mut plans = 0;
        while let Some(batch) = batches.next_batch() {
            plans += 1;
            if snapshot.read_by(&batch).contains(&broken) {
                let failure = Failure::to_read("plan".into(), vec![(&named, detail.to_owned())]);
                batches.fail(batch, failure, &snapshot);
            }
        }
        let failed = snapshot.members_of(batches.failed.iter().flat_map(|(names, _)| names));
        (plans, failed.iter().map(Address::to_string).collect())
    }

    #[test]
    fn a_failed_batch_is_narrowed_to_what_is_broken() {
        let four = ["t.a", "t.b", "t.c", "t.d"];
        for (broken, named, detail, plans, failed) in [
            ("t.none", "t.none", "denied", 1, &[][..]),
            ("t.b", "t.b", "denied", 2, &["t.b"]),
            ("t.b", "t.other", "denied", 5, &["t.b"]),
            ("t.b", "t.b", "Throttling: Rate exceeded", 1, &four),
        ] {
            let found = probe(&four, broken, named, detail);
            assert_eq!(
                found,
                (plans, failed.iter().map(|name| name.to_string()).collect()),
                "{named} {detail}"
            );
        }
    }

    #[test]
    fn splitting_stops_at_the_limit_and_loses_no_broken_subgraph() {
        let names: Vec<String> = (0..1000).map(|number| format!("t.r{number}")).collect();
        let lines: Vec<&str> = names.iter().map(String::as_str).collect();
        let (plans, failed) = probe(&lines, "t.r7", "t.other", "denied");
        assert_eq!(plans, MOST_BATCHES);
        assert!(failed.contains(&"t.r7".to_owned()) && failed.len() < 10, "{failed:?}");
    }
}
