//! The answers that a finding is offered, and those that leave it open until a deploy or a merge settles it.

use std::fmt;

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::finding::Finding;
use crate::drift::estate::cloud::is_plain_url;

const LONGEST_URL: usize = 700;

/// An answer that can work for a finding, as far as that is known without a plan.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Offer {
    pub answer: Verb,
    /// What the command needs for that.
    pub flags: Vec<Flag>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verb {
    Revert,
    Reject,
    Accept,
    Adopt,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Flag {
    #[serde(rename = "--remove")]
    Remove,
    #[serde(rename = "--recreate")]
    Recreate,
    #[serde(rename = "--replace")]
    Replace,
    #[serde(rename = "--pr")]
    PullRequest,
    #[serde(rename = "--patch")]
    Patch,
}

/// A person's word that real is wrong, and that a deploy may undo it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rejection {
    pub by: String,
    pub at: DateTime<Utc>,
    pub reason: Option<String>,
}

impl Rejection {
    /// No scan sees a change that a deploy undoes and a person makes again at once, so it cannot last for ever.
    pub fn has_run_out(&self, now: DateTime<Utc>) -> bool {
        now - self.at > chrono::TimeDelta::hours(24)
    }
}

/// The pull request that would adopt a finding.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PullRequestLink {
    pub url: String,
    pub number: u64,
}

crate::display_as_serialized!(Verb, Flag);

impl Finding {
    pub fn is_offered(&self, answer: Verb) -> bool {
        self.answers.iter().any(|offer| offer.answer == answer)
    }

    /// Whether one of its answers has this flag.
    pub fn takes(&self, flag: Flag) -> bool {
        self.answers.iter().any(|offer| offer.flags.contains(&flag))
    }
}

impl Offer {
    pub fn plain(answer: Verb) -> Offer {
        Offer { answer, flags: Vec::new() }
    }

    /// What follows `driftd` in its command. `ids` is already quoted for a shell.
    pub fn arguments(&self, ids: &str) -> String {
        self.flags.iter().fold(format!("{} {ids}", self.answer), |words, flag| format!("{words} {flag}"))
    }
}

impl fmt::Display for Offer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.answer)?;
        self.flags.iter().try_for_each(|flag| write!(out, " {flag}"))
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "rejected by {} at {}", self.by, self.at.format("%Y-%m-%d %H:%M UTC"))?;
        self.reason.iter().try_for_each(|reason| write!(out, ": {reason}"))
    }
}

impl PullRequestLink {
    /// The address, if it is safe to show as a link. A forge has sent it.
    pub fn link(&self) -> Option<&str> {
        let is_web = self.url.starts_with("https://") || self.url.starts_with("http://");
        (is_web && self.url.len() <= LONGEST_URL && is_plain_url(&self.url)).then_some(self.url.as_str())
    }
}

impl fmt::Display for PullRequestLink {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a pull request would adopt it")?;
        self.link().iter().try_for_each(|url| write!(out, ": {url}"))
    }
}

/// What a command in an alert, a page or an answer of the API ends with. It is run on somebody else's machine,
/// so it has none of the daemon's paths.
pub fn server_flag(public_url: Option<&str>) -> String {
    let quoted = public_url.and_then(|url| shlex::try_quote(url.trim_end_matches('/')).ok());
    quoted.map(|url| format!("--server {url}")).unwrap_or_default()
}

/// Both are already quoted for a shell, and `flags` may be empty.
pub fn command(arguments: &str, flags: &str) -> String {
    format!("driftd {arguments} {flags}").trim_end().to_owned()
}
