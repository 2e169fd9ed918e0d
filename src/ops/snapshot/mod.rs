//! A stack's state at one moment, as a graph in subgraphs. It never changes; `take` makes one.

mod identity;
pub(super) mod survey;
mod take;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use chrono::{DateTime, Utc};

use self::identity::Primary;
pub use self::take::snapshot_of;
pub(super) use self::take::take_snapshot;
use crate::drift::estate::survey::Survey;
use crate::drift::judge::siblings_by_parent;
use crate::drift::rules::Rules;
use crate::engine::root::TextDigest;
use crate::graph::address::Address;
use crate::graph::dependencies::Graph;
use crate::graph::partition::Partition;
use crate::graph::state::State;
use crate::store::revisions::Revision;

pub struct Snapshot<'a> {
    pub state: State,
    pub graph: Graph,
    pub partition: Partition,
    pub(super) survey: Survey,
    /// Of the modules that were installed when the survey read the code.
    pub(super) modules_digest: String,
    pub(super) primary: Primary,
    /// Taking it changed which names lead to this state.
    pub(super) has_new_names: bool,
    /// Changes with any resource in the state.
    pub(super) state_digest: String,
    /// Of the text that the state was read from.
    pub(super) text_digest: TextDigest,
    /// Of the findings, just before the state was read.
    pub(super) revision: Revision,
    /// Just before the state was read.
    pub(super) read_at: DateTime<Utc>,
    rules: &'a Rules,
    /// By parent, once they are needed.
    siblings: OnceLock<BTreeMap<Address, Vec<Address>>>,
}

impl Snapshot<'_> {
    pub(super) fn has(&self, address: &Address) -> bool {
        self.state.instances.contains_key(address)
    }

    pub(super) fn members_of(
        &self,
        subgraphs: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> BTreeSet<Address> {
        let known = subgraphs.into_iter().filter_map(|name| self.partition.members.get(name.as_ref()));
        known.flatten().cloned().collect()
    }

    /// Whether these are all of the managed resources.
    pub(super) fn is_all(&self, resources: &BTreeSet<Address>) -> bool {
        self.partition.subgraph_of.keys().eq(resources)
    }

    pub(super) fn with_siblings(&self, members: &BTreeSet<Address>) -> BTreeSet<Address> {
        if self.is_all(members) {
            return members.clone();
        }
        let all = self.siblings.get_or_init(|| siblings_by_parent(&self.state, self.rules));
        let siblings = members.iter().filter_map(|member| all.get(member)).flatten();
        members.iter().chain(siblings).cloned().collect()
    }

    /// All that a probe of these subgraphs reads.
    pub(super) fn read_by(&self, subgraphs: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<Address> {
        self.graph.with_dependencies(&self.with_siblings(&self.members_of(subgraphs)))
    }

    /// Whether a deploy touched what this subgraph's probe read, or added a sibling that it did not know of.
    pub(super) fn is_disturbed(&self, subgraph: &str, touched: &BTreeSet<Address>) -> bool {
        let touched_types: BTreeSet<&str> =
            touched.iter().map(|address| address.resource_type.as_str()).collect();
        self.read_by([subgraph]).iter().any(|row| {
            touched.contains(row)
                || self.rules.sibling_types(&row.resource_type).any(|sibling| touched_types.contains(sibling))
        })
    }
}

#[cfg(test)]
impl Snapshot<'static> {
    /// Of the state that `state_of` makes of these lines, under the built-in rules.
    pub(super) fn of_lines(lines: &[&str]) -> Snapshot<'static> {
        let state = crate::graph::state::tests::state_of(lines);
        let graph = Graph::of(&state);
        Snapshot {
            partition: crate::graph::partition::partition(&state, &graph, &[], &BTreeMap::new()),
            state,
            graph,
            survey: Survey::default(),
            modules_digest: String::new(),
            primary: Primary::default(),
            has_new_names: false,
            state_digest: String::new(),
            text_digest: TextDigest::default(),
            revision: Revision::default(),
            read_at: DateTime::default(),
            rules: &crate::drift::judge::tests::RULES,
            siblings: OnceLock::new(),
        }
    }
}
