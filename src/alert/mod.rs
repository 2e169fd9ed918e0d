//! Who is told what, and when. A channel's [`Route`], what happened, and the [`Record`] of what the
//! channel was told before give the [`Alert`]s to send and the next record. Sending is `notify`'s job.

mod buttons;
mod cadence;
mod decide;
mod destination;
mod message;
mod opening;
mod plan_lines;
mod posts;
mod record;
mod route;
mod telling;
mod trouble;
mod unmanaged;
mod urgency;
mod wording;

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};

pub use self::buttons::{Answering, Button, SlackUser};
pub use self::cadence::Cadence;
pub use self::decide::{after_notice, after_resolution, after_scan};
pub use self::destination::{
    ChannelSettings, Destination, Login, MailServer, MailTls, OAuthClient, Proof, SlackAppSettings,
};
pub use self::message::{Alert, ChangeLine, Event, Item, Objects, Topic};
pub use self::plan_lines::line_without_values;
pub use self::posts::{Edit, Post, add_post, revise_posts};
pub use self::record::{Record, Scope, due_digests};
pub use self::route::{Actors, Route};
pub use self::trouble::Trouble;
pub use self::unmanaged::{UnmanagedEvents, after_listing};
pub use self::urgency::Precedence;
pub use self::wording::without_values;
use crate::drift::model::closing::ClosedBecause;
use crate::drift::model::finding::{Finding, Severity};

/// Where a stack stands after a scan, or after the reverts that followed one.
#[derive(Debug, Clone, Copy)]
pub struct ScanEvents<'a> {
    pub stack: &'a str,
    pub labels: &'a BTreeMap<String, String>,
    pub now: DateTime<Utc>,
    /// All open findings of the stack, of every kind, with their answers. One that is missing here counts as closed.
    pub open: &'a [Finding],
    /// The findings closed just now, each with why.
    pub closed: &'a [(Finding, ClosedBecause)],
    /// Findings under a hold: the first alert and the all-clear go out, and nothing between them.
    pub silenced: &'a BTreeSet<String>,
    /// Findings about to be reverted: nothing is said until the outcome is known.
    pub awaiting_revert: &'a BTreeSet<String>,
    pub managed_resources: usize,
    /// A doubt about the whole scan, such as that a deploy may be running.
    pub caveat: Option<&'a str>,
    /// Findings link to `{base_url}/findings/{id}`, and commands name it as their `--server`.
    pub base_url: Option<&'a str>,
}

/// Trouble of driftd's own, such as scans that keep failing.
#[derive(Debug, Clone, PartialEq)]
pub struct Notice {
    /// A notice is sent once per key, until the key is resolved.
    pub key: String,
    pub stack: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub severity: Severity,
    pub title: String,
    pub detail: String,
}

#[cfg(test)]
mod tests;
