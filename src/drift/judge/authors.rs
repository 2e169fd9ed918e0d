//! When each difference came about, and what the users' rules make of who made it.

use std::collections::BTreeMap;

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};

use super::case::Case;
use crate::drift::attribution::candidates_in;
use crate::drift::compare::Delta;
use crate::drift::model::attribution::Write;
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::finding::Kind;
use crate::drift::model::window::{Deploy, Window};
use crate::drift::rules::Rating;
use crate::drift::rules::rating::{rate, worst};
use crate::graph::address::Address;

/// What has happened to a stack of late.
#[derive(Default)]
pub struct Recent {
    /// For each subgraph, when the last scan that checked it began.
    pub checked_at: BTreeMap<String, DateTime<Utc>>,
    /// When the state was last found to have moved.
    pub state_moved_at: Option<DateTime<Utc>>,
    /// When its last revert ended.
    pub reverted_at: Option<DateTime<Utc>>,
    /// By the address in the state.
    pub writes: BTreeMap<Address, Vec<Write>>,
}

/// What the earlier findings of one resource know of who changed it.
#[derive(Default)]
pub(super) struct Authors {
    /// The stack's recent writes to it too.
    pub writes: Vec<Write>,
    /// When each call that is named already was made.
    named_at: Vec<DateTime<Utc>>,
    /// Spans the earlier differences to which a log may still add writes.
    unsettled: Option<Window>,
    /// Of a finding of its deletion, which has no window if it is older than they are.
    deletion: Option<Option<Window>>,
}

impl Authors {
    pub fn of(recent: &Recent, stored_at: &Address, earlier: &[&TrackedFinding]) -> Authors {
        let known = earlier.iter().flat_map(|tracked| &tracked.grounds.writes);
        let by_id: BTreeMap<&str, &Write> = (known.chain(recent.writes.get(stored_at).into_iter().flatten()))
            .map(|write| (write.id.as_str(), write))
            .collect();
        let deleted = earlier
            .iter()
            .find(|tracked| tracked.finding.kind == Kind::Deleted || tracked.grounds.deleted_in.is_some());
        Authors {
            writes: by_id.into_values().cloned().collect(),
            named_at: earlier.iter().flat_map(|one| &one.finding.changed_by).map(|by| by.at).collect(),
            unsettled: earlier.iter().filter_map(|one| one.unsettled_window()).reduce(Window::spanning),
            deletion: deleted.map(|tracked| tracked.grounds.deleted_in),
        }
    }
}

impl Case<'_> {
    /// Of a difference, or without one, of the deletion. It stays for as long as the values do.
    pub fn window(&self, delta: Option<&Delta>) -> Option<Window> {
        self.known_window(delta).unwrap_or_else(|| Some(self.new_window()))
    }

    /// What a look should cover, if the difference is new and no known write accounts for it.
    pub fn unexplained_window(&self, delta: Option<&Delta>) -> Option<Window> {
        let is_new = self.known_window(delta).is_none();
        (is_new && self.candidates(delta).is_empty())
            .then(|| self.authors.unsettled.into_iter().fold(self.new_window(), Window::spanning))
    }

    /// The worst rating that any candidate would get, if a rule names one of them.
    pub fn rate_by_author(&self, delta: Option<&Delta>) -> Option<Rating> {
        let rules = &self.view.rules;
        if !rules.name_authors() {
            return None;
        }
        let usual = delta.map_or_else(|| rules.rate_deletion(), |delta| rate(self.view, delta));
        // What a rule silences stays silent, whoever did it.
        usual.severity?;
        let named = |write: &Write| rules.rate_made_by(&write.by, delta, &usual);
        let ratings: Vec<Option<Rating>> = self.candidates(delta).into_iter().map(named).collect();
        if ratings.iter().all(Option::is_none) {
            return None;
        }
        worst(ratings.into_iter().map(|rating| rating.unwrap_or_else(|| usual.clone())))
    }

    pub fn rate_deletion(&self) -> Rating {
        self.rate_by_author(None).unwrap_or_else(|| self.view.rules.rate_deletion())
    }

    fn candidates(&self, delta: Option<&Delta>) -> Vec<&Write> {
        let paths = Vec::from_iter(delta.map(|delta| &delta.path));
        let within = |window| candidates_in(&window, self.address, paths, &self.authors.writes);
        self.window(delta).map(within).unwrap_or_default()
    }

    fn known_window(&self, delta: Option<&Delta>) -> Option<Option<Window>> {
        let Some(delta) = delta else { return self.authors.deletion };
        let lists = [&self.remembered, &self.remembered_additions];
        let mut known = lists.into_iter().flat_map(|list| list.ending_like(&self.comparer, delta));
        known.find(|(kind, _)| !kind.is_undeployed()).map(|(_, known)| known.window)
    }

    fn new_window(&self) -> Window {
        let (input, recent) = (self.stack.input, &self.stack.memory.recent);
        let subgraph = input.partition.subgraph_of.get(self.stored_at);
        let checked_at = subgraph.and_then(|name| recent.checked_at.get(name)).copied();
        // The margin must not reach a call whose effect the last scan saw.
        let accounted_for = self.authors.named_at.iter().filter(|at| Some(**at) <= checked_at);
        let after_those = accounted_for.map(|at| *at + TimeDelta::milliseconds(1));
        let mut since = after_those.fold(Window::opening(checked_at, input.now), DateTime::max);
        let deploy = match checked_at {
            Some(_) if recent.state_moved_at.is_none_or(|at| at < since) => Deploy::None,
            Some(at) if self.new_baseline.is_none() || self.state_is_unmoved => {
                // Nor must it reach a deploy that ended just before that scan.
                since = since.max(at.min(input.now).trunc_subsecs(0));
                Deploy::OfOthers
            }
            _ => Deploy::OfResource,
        };
        Window {
            since,
            seen_at: input.now,
            deploy,
            reverted_at: recent.reverted_at.filter(|at| *at >= since),
        }
    }
}
