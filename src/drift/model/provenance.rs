//! Where an object is and who changed it, in the words that every output uses. The names are the
//! cloud's, so each is cut to one short line here.

use chrono::{DateTime, Utc};

use super::attribution::{Attribution, AttributionStatus, ChangedBy, Means};
use crate::drift::estate::cloud::Cloud;
use crate::text::{count, shorten};

const LONGEST_NAME: usize = 100;
const LONGEST_ID: usize = 300;
const LONGEST_SHORT_ID: usize = 50;
const CANDIDATES_SHOWN: usize = 3;
const TIME: &str = "%Y-%m-%d %H:%M:%S UTC";

/// Such as `sg-0a1b (123456789012, us-east-1)`.
pub fn place(cloud: &Cloud) -> Option<String> {
    with_account(cloud.id.as_deref().map(|id| shorten(id, LONGEST_ID)), cloud)
}

/// For a headline. A long ID is a path or an ARN, which ends in the object's name.
pub fn short_place(cloud: &Cloud) -> Option<String> {
    let short = |id: &str| {
        let name = id.rsplit(['/', ':']).find(|part| part.len() > 1).filter(|_| id.len() > LONGEST_SHORT_ID);
        shorten(name.unwrap_or(id), LONGEST_SHORT_ID)
    };
    with_account(cloud.id.as_deref().map(short), cloud)
}

/// Such as `by oncall@example.com, from the console, 8 seconds ago`. With several people, it names no means
/// and no time, since those are of one call.
pub fn byline(candidates: &[ChangedBy], now: DateTime<Utc>) -> Option<String> {
    let latest = candidates.first()?;
    let mut byline = format!("by {}", people(candidates)?);
    if candidates.iter().all(|other| other.who == latest.who) {
        let is_one_way = candidates.iter().all(|other| other.how == latest.how);
        byline.extend(means(latest.how).filter(|_| is_one_way).map(|means| format!(", {means}")));
        byline += &format!(", {}", ago(latest.at, now));
    }
    Some(byline)
}

/// Such as `a`, `a or b`, and `a, b or 2 others`.
pub fn people(candidates: &[ChangedBy]) -> Option<String> {
    let mut people: Vec<&str> = Vec::new();
    for candidate in candidates {
        if !people.contains(&candidate.who.as_str()) {
            people.push(&candidate.who);
        }
    }
    Some(match people[..] {
        [] => return None,
        [only] => name(only),
        [one, other] => format!("{} or {}", name(one), name(other)),
        [one, other, ..] => format!("{}, {} or {}", name(one), name(other), count(people.len() - 2, "other")),
    })
}

/// A line for each of the latest candidates, or else one that says why there is none.
pub fn changed_by(candidates: &[ChangedBy], attribution: Option<&Attribution>) -> Vec<String> {
    let mut lines = Vec::new();
    for (candidate, number) in candidates.iter().take(CANDIDATES_SHOWN).zip(1..) {
        let among = match candidates.len() {
            1 => String::new(),
            all => format!(" (candidate {number} of {all})"),
        };
        lines.push(format!("Changed by{among}: {}", timed_call(candidate)));
    }
    if let Some(why) = attribution.and_then(|attribution| why_unknown(attribution.status)) {
        let label = if candidates.is_empty() { "Changed by" } else { "Anyone else" };
        lines.push(format!("{label}: {why}"));
    }
    lines
}

/// Such as `oncall@example.com as Admin, from the console, CreateTags at 2026-03-02 10:00:00 UTC`.
pub fn timed_call(candidate: &ChangedBy) -> String {
    format!("{}{} at {}", name(&candidate.who), manner(candidate), candidate.at.format(TIME))
}

/// The role, the means and the action, to follow the person's name.
pub fn manner(candidate: &ChangedBy) -> String {
    let role = candidate.role.as_deref().filter(|role| *role != candidate.who);
    let mut text = role.map(|role| format!(" as {}", name(role))).unwrap_or_default();
    text.extend(means(candidate.how).map(|means| format!(", {means}")));
    text.extend((!candidate.action.is_empty()).then(|| format!(", {}", name(&candidate.action))));
    text
}

fn means(how: Means) -> Option<&'static str> {
    match how {
        Means::Console => Some("from the console"),
        Means::Cli => Some("from the command line"),
        Means::Sdk => Some("through an SDK"),
        Means::Service => Some("through a service"),
        Means::Terraform => Some("in a Terraform run"),
        Means::Driftd => Some("in driftd's own revert"),
        Means::Unknown => None,
    }
}

pub fn why_unknown(status: AttributionStatus) -> Option<&'static str> {
    match status {
        AttributionStatus::Found => None,
        AttributionStatus::NotFoundYet => Some("not found yet"),
        AttributionStatus::NotFound => Some("not found in the audit log"),
        AttributionStatus::NoPermission => Some("no permission to read the audit log"),
        AttributionStatus::Unavailable => Some("the audit log is unavailable"),
    }
}

fn with_account(id: Option<String>, cloud: &Cloud) -> Option<String> {
    let within: Vec<String> =
        [&cloud.account, &cloud.region].into_iter().flatten().map(|it| name(it)).collect();
    match (id, within.is_empty()) {
        (id, true) => id,
        (Some(id), false) => Some(format!("{id} ({})", within.join(", "))),
        (None, false) => Some(within.join(", ")),
    }
}

fn name(text: &str) -> String {
    shorten(text, LONGEST_NAME)
}

/// The cloud's clock may be a little ahead, and a message may be edited for a call that came after it.
fn ago(at: DateTime<Utc>, now: DateTime<Utc>) -> String {
    let (number, unit) = match (now - at).num_seconds() {
        ..-5 => return format!("at {}", at.format(TIME)),
        -5..1 => return "just now".to_owned(),
        seconds @ 1..120 => (seconds, "second"),
        seconds @ 120..7200 => (seconds / 60, "minute"),
        seconds @ 7200..172_800 => (seconds / 3600, "hour"),
        seconds => (seconds / 86_400, "day"),
    };
    format!("{} ago", count(usize::try_from(number).unwrap_or(usize::MAX), unit))
}
