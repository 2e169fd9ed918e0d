//! Bringing what a finding says of who made it up to date, as writes and the logs' answers come in.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};

use super::audit::{Drift, candidates, shows_runs_late};
use super::judge::Judgement;
use super::model::attribution::{Attribution, AttributionStatus, ChangedBy, Effect, Means, Write};
use super::model::evidence::TrackedFinding;
use super::model::path::AttributePath;
use super::model::window::{Deploy, Window};
use crate::graph::address::Address;

/// Of one finding. The latest are kept.
const MOST_WRITES: usize = 100;
const MOST_CANDIDATES: usize = 10;

const CLAIMED: &str = "another Terraform run made this change, so two configurations claim the object";
const MAY_BE_CLAIMED: &str = "a Terraform run wrote to it, and unless that was this stack's deploy, two configurations claim the object";

/// How one look at a log ended.
#[derive(Debug, Clone, PartialEq)]
pub struct LookOutcome {
    pub began_at: DateTime<Utc>,
    pub answer: LogAnswer,
}

#[derive(Debug, Clone, PartialEq)]
pub enum LogAnswer {
    Whole,
    /// A limit ended the search.
    CutShort,
    Denied(String),
    Failed(String),
}

/// The writes in `window` that may have moved these paths, or without any, deleted the object.
pub(super) fn candidates_in<'w>(
    window: &Window,
    address: &Address,
    paths: Vec<&AttributePath>,
    writes: &'w [Write],
) -> Vec<&'w Write> {
    let as_meant = |write: &Write| {
        let how = if is_a_run(window, write) { Means::Terraform } else { write.by.how };
        Write { by: ChangedBy { how, ..write.by.clone() }, ..write.clone() }
    };
    let within: Vec<Write> =
        writes.iter().filter(|write| window.contains(write.by.at)).map(as_meant).collect();
    let may_be_deployed = window.deploy == Deploy::OfResource;
    let drift = Drift { address, is_deletion: paths.is_empty(), paths, may_be_deployed };
    let chosen = candidates(&drift, &within).into_iter();
    chosen.filter_map(|chosen| writes.iter().find(|write| write.id == chosen.id)).collect()
}

/// Whether an engine made it for some configuration. Another stack's revert is such a run too.
fn is_a_run(window: &Window, write: &Write) -> bool {
    write.by.how == Means::Terraform || (write.by.how == Means::Driftd && !window.has_revert(write.by.at))
}

/// The latest first. However busy one author is, each other keeps a call, since rules and routes go by them all.
fn keep_latest<T>(calls: &mut Vec<T>, most: usize, by: impl Fn(&T) -> &ChangedBy) {
    calls.sort_by_key(|call| Reverse(by(call).at));
    let mut seen = BTreeSet::new();
    let is_a_repeat = |call: &mut T| {
        let ChangedBy { who, role, how, action, .. } = by(call).clone();
        !seen.insert((who, role, how, action))
    };
    let repeats: Vec<T> = calls.extract_if(.., is_a_repeat).collect();
    calls.extend(repeats);
    calls.truncate(most);
    calls.sort_by_key(|call| Reverse(by(call).at));
}

impl Judgement {
    /// `writes` goes by the address in the state.
    pub fn attribute(&mut self, writes: &BTreeMap<Address, Vec<Write>>) {
        for tracked in &mut self.open {
            if let Some(writes) = writes.get(&tracked.grounds.state_address) {
                tracked.attribute(writes);
            }
        }
    }

    /// Notes that a log is being asked about these resources, or how that ended.
    pub fn note_look(&mut self, resources: &BTreeSet<Address>, outcome: Option<&LookOutcome>) {
        let asked = self.open.iter_mut().filter(|tracked| resources.contains(&tracked.grounds.state_address));
        asked.for_each(|tracked| tracked.note_look(outcome));
    }

    /// Where the earliest window of any open finding opens.
    pub fn earliest_window(&self) -> Option<DateTime<Utc>> {
        self.open.iter().flat_map(TrackedFinding::windows).map(|(window, _)| window.since).min()
    }

    /// The findings that name other candidates than they do in `earlier`.
    pub fn newly_attributed<'a>(&'a self, earlier: &[TrackedFinding]) -> Vec<&'a TrackedFinding> {
        let known: BTreeMap<_, _> =
            earlier.iter().map(|one| (&one.finding.id, &one.finding.changed_by)).collect();
        let differs = |now: &&TrackedFinding| {
            known.get(&now.finding.id).is_some_and(|then| **then != now.finding.changed_by)
        };
        self.open.iter().filter(differs).collect()
    }
}

impl TrackedFinding {
    /// Takes in those of its resource's writes that fall in its windows.
    pub fn attribute(&mut self, writes: &[Write]) {
        let mut all = std::mem::take(&mut self.grounds.writes);
        all.extend(writes.iter().cloned());
        all.retain(|write| self.windows().any(|(window, _)| window.contains(write.by.at)));
        // A controller may add records all day, and those calls did not make this one.
        let added: BTreeSet<&String> = self.additions().map(|(_, added)| &added.key).collect();
        all.retain(|write| match &write.effect {
            Effect::Added { children, .. } => {
                children.is_empty() || children.iter().any(|child| added.contains(child))
            }
            _ => true,
        });
        all.sort_by(|one, other| one.id.cmp(&other.id));
        all.dedup_by(|one, other| one.id == other.id);
        keep_latest(&mut all, MOST_WRITES, |write| &write.by);
        self.grounds.writes = all;

        let mut chosen: Vec<&Write> = self.candidates().into_iter().map(|(_, write)| write).collect();
        chosen.sort_by_key(|write| (Reverse(write.by.at), &write.id));
        let mut changed_by: Vec<_> = chosen.into_iter().map(|write| write.by.clone()).collect();
        changed_by.dedup();
        keep_latest(&mut changed_by, MOST_CANDIDATES, |by| by);
        self.finding.changed_by = changed_by;
        let status = self.status();
        let has_settled = matches!(status, Some(AttributionStatus::Found | AttributionStatus::NotFound));
        if !self.finding.changed_by.is_empty() && self.window_without_author(has_settled).is_none() {
            self.set_status(AttributionStatus::Found, None);
        } else if status == Some(AttributionStatus::Found) {
            self.finding.attribution = None;
        }
        let others = self.finding.reason.iter().flat_map(|reason| reason.split("; "));
        let reasons: Vec<&str> = others
            .filter(|part| ![CLAIMED, MAY_BE_CLAIMED].contains(part))
            .chain(self.other_claim())
            .collect();
        self.finding.reason = (!reasons.is_empty()).then(|| reasons.join("; "));
    }

    fn note_look(&mut self, outcome: Option<&LookOutcome>) {
        let is_last = |window: Window| outcome.is_some_and(|outcome| outcome.began_at >= window.settles_at());
        // A rule or a route may be trusting the authors known so far, and a look that failed does not bear them out.
        let was_read =
            outcome.is_some_and(|outcome| matches!(outcome.answer, LogAnswer::Whole | LogAnswer::CutShort));
        if was_read || self.finding.changed_by.is_empty() {
            self.grounds.is_settled |= self.unsettled_window().is_some_and(is_last);
        }
        let Some(window) = self.unexplained_window() else { return };
        let read = if is_last(window) { AttributionStatus::NotFound } else { AttributionStatus::NotFoundYet };
        let (status, detail) = match outcome.map(|outcome| &outcome.answer) {
            None if self.finding.attribution.is_some() => return,
            None | Some(LogAnswer::Whole) => (read, None),
            Some(LogAnswer::CutShort) => {
                (read, Some("the log has more events than one look reads".to_owned()))
            }
            Some(LogAnswer::Denied(why)) => (AttributionStatus::NoPermission, Some(why.clone())),
            Some(LogAnswer::Failed(why)) => (AttributionStatus::Unavailable, Some(why.clone())),
        };
        self.set_status(status, detail);
        self.attribute(&[]);
    }

    /// What a look should cover, if one could still tell something. One author is enough, unless
    /// `every_author` counts: a later one can end what a rule or a route grants the first.
    pub fn window_to_search(&self, every_author: bool) -> Option<Window> {
        let unsettled =
            self.unsettled_window().filter(|_| self.status() != Some(AttributionStatus::NoPermission))?;
        if every_author { Some(unsettled) } else { self.unexplained_window() }
    }

    /// Whether the last look failed.
    pub fn lacks_a_log(&self) -> bool {
        self.status() == Some(AttributionStatus::Unavailable)
    }

    /// Spans all the differences.
    pub fn window(&self) -> Option<Window> {
        self.windows().map(|(window, _)| window).reduce(Window::spanning)
    }

    /// For drift, and for what a rule may be ignoring by its author.
    pub(super) fn unsettled_window(&self) -> Option<Window> {
        let is_of_interest = self.finding.kind.is_drift() || !self.finding.changed_by.is_empty();
        self.window().filter(|_| is_of_interest && !self.grounds.is_settled)
    }

    /// Spans the differences of a drift that no write accounts for.
    fn unexplained_window(&self) -> Option<Window> {
        self.window_without_author(false)
    }

    /// Until the log has settled, what may be the stack's own deploy accounts for nothing.
    fn window_without_author(&self, has_settled: bool) -> Option<Window> {
        let is_explained = |window: &Window, path: Option<&AttributePath>| {
            let found =
                candidates_in(window, &self.finding.address, Vec::from_iter(path), &self.grounds.writes);
            found
                .iter()
                .any(|write| has_settled || window.deploy == Deploy::None || write.by.how != Means::Terraform)
        };
        let open = self
            .windows()
            .filter(|(window, path)| self.finding.kind.is_drift() && !is_explained(window, *path));
        open.map(|(window, _)| window).reduce(Window::spanning)
    }

    /// Why a revert may start a fight with another configuration, if it may.
    pub fn other_claim(&self) -> Option<&'static str> {
        // Whoever adds a child claims that, and not its parent.
        if !self.grounds.evidence.is_empty() && self.additions().count() == self.grounds.evidence.len() {
            return None;
        }
        let runs = self.candidates().into_iter().filter(|(window, write)| is_a_run(window, write));
        let is_in_doubt = runs.map(|(window, _)| window.deploy).min()? != Deploy::None;
        self.finding.kind.is_drift().then_some(if is_in_doubt { MAY_BE_CLAIMED } else { CLAIMED })
    }

    /// Set while a log that answers, and that can show another Terraform run, may still be lagging.
    pub fn awaits_its_author_until(&self) -> Option<DateTime<Utc>> {
        let until = self.window()?.settles_at();
        let is_awaited =
            self.status() == Some(AttributionStatus::NotFoundYet) && self.finding.last_seen < until;
        (is_awaited && shows_runs_late(&self.finding.address)).then_some(until)
    }

    fn status(&self) -> Option<AttributionStatus> {
        self.finding.attribution.as_ref().map(|attribution| attribution.status)
    }

    fn set_status(&mut self, status: AttributionStatus, detail: Option<String>) {
        self.finding.attribution = Some(Attribution { status, detail });
    }

    /// Of each difference, with its path; or of the deletion.
    fn windows(&self) -> impl Iterator<Item = (Window, Option<&AttributePath>)> {
        let edits = self.grounds.evidence.iter().filter_map(|own| Some((own.window?, Some(&own.delta.path))));
        edits.chain(self.grounds.deleted_in.map(|window| (window, None)))
    }

    /// Differences that came about together are held against the writes together.
    fn candidates(&self) -> Vec<(Window, &Write)> {
        if self.grounds.writes.is_empty() {
            return Vec::new();
        }
        let mut groups: Vec<(Window, Vec<&AttributePath>)> = Vec::new();
        for (window, path) in self.windows() {
            match groups.iter_mut().find(|(own, _)| *own == window) {
                Some((_, paths)) => paths.extend(path),
                None => groups.push((window, Vec::from_iter(path))),
            }
        }
        let of_group = |(window, paths)| {
            let found = candidates_in(&window, &self.finding.address, paths, &self.grounds.writes);
            found.into_iter().map(move |write| (window, write))
        };
        groups.into_iter().flat_map(of_group).collect()
    }
}
