//! What one channel wants to hear of.

use std::collections::BTreeMap;
use std::time::Duration;

use wildmatch::WildMatch;

use super::{Answering, Cadence, Notice};
use crate::drift::model::attribution::{Attribution, AttributionStatus, ChangedBy, Means};
use crate::drift::model::finding::{ActionStatus, Finding, Kind, Severity};
use crate::drift::model::unmanaged::Unmanaged;
use crate::graph::address::Address;
use crate::graph::pattern::AddressPattern;

/// A channel's name and routing settings. An empty list lets everything through.
#[derive(Debug, Clone, PartialEq)]
pub struct Route {
    pub name: String,
    pub min_severity: Severity,
    /// Whether it hears of completed reverts, whatever their severity.
    pub reverts: bool,
    /// Whether it hears of driftd's own trouble.
    pub notices: bool,
    /// Whether it hears of new objects that no code manages.
    pub unmanaged: bool,
    pub kinds: Vec<Kind>,
    /// Stack names, in which `*` and `?` are wildcards.
    pub stacks: Vec<String>,
    /// A stack must have all of these.
    pub labels: BTreeMap<String, String>,
    pub addresses: Vec<AddressPattern>,
    pub exclude_addresses: Vec<AddressPattern>,
    /// One of a finding's candidates must match both its lists.
    pub actors: Actors,
    /// A finding is left out if each of its candidates matches one of these lists.
    pub exclude_actors: Actors,
    /// False to carry paths without values.
    pub values: bool,
    pub remind_every: Option<Duration>,
    /// Holds back what is below high, for a digest.
    pub digest: Option<Cadence>,
    pub undeployed_digest: Option<Cadence>,
    /// The channel opens and resolves incidents. It gets an alert for each, and nothing that is
    /// only for information.
    pub is_pager: bool,
    /// The channel can change a message without notifying anyone.
    pub can_edit: bool,
    /// None unless its messages have buttons.
    pub answering: Option<Answering>,
}

/// Who made a drift, and by what means.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Actors {
    /// People or roles in any case, with `*` and `?` as wildcards.
    pub who: Vec<String>,
    pub how: Vec<Means>,
}

impl Actors {
    pub fn is_empty(&self) -> bool {
        self.who.is_empty() && self.how.is_empty()
    }

    fn names(&self, candidate: &ChangedBy) -> bool {
        self.who.iter().any(|glob| candidate.is_named_by(glob))
    }
}

/// Drift that a revert did not mend is at least medium.
pub(super) fn routed_severity(finding: &Finding, revert_failed: bool) -> Severity {
    let floor = if revert_failed { Severity::Medium } else { Severity::Low };
    finding.severity.unwrap_or(Severity::Medium).max(floor)
}

impl Route {
    /// The route of a channel that sets nothing.
    pub fn new(name: &str) -> Route {
        Route {
            name: name.to_owned(),
            min_severity: Severity::Medium,
            reverts: true,
            notices: true,
            unmanaged: true,
            kinds: Vec::new(),
            stacks: Vec::new(),
            labels: BTreeMap::new(),
            addresses: Vec::new(),
            exclude_addresses: Vec::new(),
            actors: Actors::default(),
            exclude_actors: Actors::default(),
            values: true,
            remind_every: None,
            digest: None,
            undeployed_digest: None,
            is_pager: false,
            can_edit: false,
            answering: None,
        }
    }

    pub fn names_authors(&self) -> bool {
        !self.actors.is_empty() || !self.exclude_actors.is_empty()
    }

    pub fn covers_stack(&self, stack: &str, labels: &BTreeMap<String, String>) -> bool {
        (self.stacks.is_empty() || self.stacks.iter().any(|pattern| WildMatch::new(pattern).matches(stack)))
            && self.labels.iter().all(|(key, value)| labels.get(key) == Some(value))
    }

    /// Whether it would be told of this drift, on a stack that it covers.
    pub fn shows(&self, finding: &Finding) -> bool {
        let severity = routed_severity(finding, finding.action.status == ActionStatus::Failed);
        finding.kind.is_drift() && self.covers_finding(finding) && severity >= self.min_severity
    }

    /// By kind, address and actor; severity is weighed apart.
    pub(super) fn covers_finding(&self, finding: &Finding) -> bool {
        (self.kinds.is_empty() || self.kinds.contains(&finding.kind))
            && self.covers_address(&finding.address)
            && self.covers_actor(&finding.changed_by)
            && !self.excludes_actor(&finding.changed_by, finding.attribution.as_ref())
    }

    /// It has no address, so patterns go by its type alone.
    pub(super) fn covers_object(&self, object: &Unmanaged) -> bool {
        self.unmanaged
            && self.covers_address(&Address {
                resource_type: object.resource_type.clone(),
                ..Address::of_no_type()
            })
            && self.covers_actor(&object.changed_by)
            && !self.excludes_actor(&object.changed_by, object.attribution.as_ref())
    }

    fn covers_address(&self, address: &Address) -> bool {
        let is_among = |patterns: &[AddressPattern]| patterns.iter().any(|it| it.matches(address));
        (self.addresses.is_empty() || is_among(&self.addresses)) && !is_among(&self.exclude_addresses)
    }

    fn covers_actor(&self, candidates: &[ChangedBy]) -> bool {
        let Actors { who, how } = &self.actors;
        let is_meant = |candidate: &ChangedBy| {
            (who.is_empty() || self.actors.names(candidate))
                && (how.is_empty() || how.contains(&candidate.how))
        };
        self.actors.is_empty() || candidates.iter().any(is_meant)
    }

    /// Never while somebody unknown may have had a part in it.
    pub(super) fn excludes_actor(&self, candidates: &[ChangedBy], search: Option<&Attribution>) -> bool {
        let is_excluded = |candidate: &ChangedBy| {
            self.exclude_actors.names(candidate) || self.exclude_actors.how.contains(&candidate.how)
        };
        !candidates.is_empty()
            && search.is_none_or(|search| search.status == AttributionStatus::Found)
            && candidates.iter().all(is_excluded)
    }

    /// Trouble that names no stack concerns every stack.
    pub(super) fn takes_notice(&self, notice: &Notice) -> bool {
        self.notices
            && notice.severity >= self.min_severity
            && notice.stack.as_ref().is_none_or(|stack| self.covers_stack(stack, &notice.labels))
    }
}
