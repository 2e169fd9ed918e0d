//! How the scan of each subgraph that was asked for has ended. It only decides, and the first outcome stays.

use std::collections::{BTreeMap, BTreeSet};

use super::Selection;
use crate::drift::model::report::Status;
use crate::graph::address::Address;
use crate::graph::locks::{HeldLock, LockSet, WHOLE_GRAPH};
use crate::graph::partition::Partition;
use crate::ops::OpError;
use crate::ops::snapshot::Snapshot;

#[derive(Default)]
pub struct Outcomes {
    /// With the cause, unless it is clean. None while it is undecided.
    pub by_subgraph: BTreeMap<String, Option<(Status, Option<String>)>>,
    /// Some subgraphs were not asked for.
    pub is_partial: bool,
}

impl Outcomes {
    pub fn of(names: impl IntoIterator<Item = String>, known: usize) -> Outcomes {
        let by_subgraph: BTreeMap<_, _> = names.into_iter().map(|name| (name, None)).collect();
        Outcomes { is_partial: by_subgraph.len() < known, by_subgraph }
    }

    /// Those of `selection`, and those that hold one of the resources in `also`.
    pub fn select<'a>(
        selection: &Selection,
        snapshot: &Snapshot<'_>,
        also: impl Iterator<Item = &'a Address>,
    ) -> Result<Outcomes, OpError> {
        let Partition { members, subgraph_of } = &snapshot.partition;
        let mut names = selection.among(members.keys())?;
        names.extend(also.filter_map(|address| subgraph_of.get(address)).cloned());
        let mut outcomes = Outcomes::of(names, members.len());
        let cause = "it matches no resource in the state; correct its `match`";
        outcomes.end_where(Status::Error, cause, |name| members.get(name).is_some_and(Vec::is_empty));
        Ok(outcomes)
    }

    pub fn undecided(&self) -> Vec<String> {
        self.by_subgraph
            .iter()
            .filter(|(_, outcome)| outcome.is_none())
            .map(|(name, _)| name.clone())
            .collect()
    }

    /// Defers the subgraphs that read a row which another run is writing.
    pub fn defer_locked(&mut self, snapshot: &Snapshot<'_>, held: &[HeldLock]) {
        if held.is_empty() {
            return;
        }
        for name in self.undecided() {
            if let Some(lock) = LockSet::reading(snapshot.read_by([&name])).clashes(held).first() {
                let row = lock.row.replace(WHOLE_GRAPH, "the state");
                self.end(
                    &name,
                    Status::Deferred,
                    format!("{row} is write-locked for a {} by {}", lock.purpose, lock.holder),
                );
            }
        }
    }

    pub fn defer_disturbed(&mut self, snapshot: &Snapshot<'_>, touched: &BTreeSet<Address>, writer: &str) {
        let cause = &format!("{writer} changed these resources during the scan");
        self.end_where(Status::Deferred, cause, |name| snapshot.is_disturbed(name, touched));
    }

    pub fn defer_those_of(&mut self, snapshot: &Snapshot<'_>, resources: &BTreeSet<Address>, cause: &str) {
        for name in resources.iter().filter_map(|address| snapshot.partition.subgraph_of.get(address)) {
            self.end(name, Status::Deferred, cause.to_owned());
        }
    }

    pub fn end(&mut self, name: &str, status: Status, cause: String) {
        if let Some(outcome) = self.by_subgraph.get_mut(name) {
            outcome.get_or_insert((status, Some(cause)));
        }
    }

    pub fn end_the_rest(&mut self, status: Status, cause: Option<&str>) {
        for outcome in self.by_subgraph.values_mut() {
            outcome.get_or_insert_with(|| (status, cause.map(str::to_owned)));
        }
    }

    fn end_where(&mut self, status: Status, cause: &str, applies: impl Fn(&str) -> bool) {
        for name in self.undecided() {
            if applies(&name) {
                self.end(&name, status, cause.to_owned());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::locks::{Access, Purpose};
    use crate::text::listed;

    /// The resources that are left to scan, of two that hang together and one that stands alone.
    fn left_after(defer: impl FnOnce(&mut Outcomes, &Snapshot<'_>)) -> String {
        let snapshot = Snapshot::of_lines(&["t.base", "t.user: t.base", "aws_security_group.alone"]);
        let mut outcomes = Outcomes::select(&Selection::All, &snapshot, [].iter()).unwrap();
        defer(&mut outcomes, &snapshot);
        listed(snapshot.members_of(outcomes.undecided()))
    }

    #[test]
    fn a_write_lock_defers_only_the_subgraphs_that_read_its_row() {
        for (row, left) in [
            ("t.base", "aws_security_group.alone"),
            ("aws_security_group.alone", "t.base, t.user"),
            ("t.new", "aws_security_group.alone, t.base, t.user"),
            (WHOLE_GRAPH, ""),
        ] {
            let lock = HeldLock {
                token: 1,
                holder: "ci".into(),
                purpose: Purpose::Deploy,
                row: row.into(),
                access: Access::Write,
            };
            assert_eq!(
                left_after(|outcomes, snapshot| outcomes.defer_locked(snapshot, &[lock])),
                left,
                "{row}"
            );
        }
    }

    #[test]
    fn a_deploy_defers_what_it_touched_and_the_parents_of_what_it_added() {
        for (touched, left) in [
            ("t.base", "aws_security_group.alone"),
            ("aws_security_group_rule.new", "t.base, t.user"),
            ("t.new", "aws_security_group.alone, t.base, t.user"),
        ] {
            let all = BTreeSet::from([touched.parse().unwrap()]);
            assert_eq!(
                left_after(|outcomes, snapshot| outcomes.defer_disturbed(snapshot, &all, "a deploy")),
                left,
                "{touched}"
            );
        }
    }

    #[test]
    fn a_subgraph_that_failed_is_never_called_clean() {
        let mut outcomes = Outcomes::of(["a".to_owned(), "b".to_owned()], 2);
        outcomes.end("a", Status::Error, "denied".into());
        outcomes.end_the_rest(Status::Clean, None);
        assert_eq!(outcomes.by_subgraph["a"], Some((Status::Error, Some("denied".into()))));
        assert_eq!(outcomes.by_subgraph["b"], Some((Status::Clean, None)));
    }
}
