//! Which findings may be reverted with nobody watching. The plan itself is checked in `approval`.

use std::collections::BTreeMap;

use chrono::{DateTime, Datelike, NaiveDateTime, NaiveTime, TimeDelta, Utc, Weekday};
use chrono_tz::Tz;

use crate::drift::estate::selectors::occurrences::Label;
use crate::drift::model::evidence::{Evidence, RevertRisk, TrackedFinding};
use crate::drift::model::finding::{Finding, Kind, Severity};
use crate::drift::model::hold::Hold;
use crate::drift::model::path::{AttributePath, Step};
use crate::drift::rules::Rules;
use crate::drift::rules::rating::{tag_key, whole};
use crate::graph::address::InstanceKey;
use crate::text::{count, listed};

#[derive(Debug, Clone, PartialEq)]
pub struct RevertPolicy {
    pub auto: bool,
    /// Plan and check, and apply nothing.
    pub dry_run: bool,
    pub max_per_scan: usize,
    pub min_age: TimeDelta,
    pub remove_added_keys: bool,
    /// After this many reverts within `give_up_within`, another system is taken to own the value.
    pub give_up_after: usize,
    pub give_up_within: TimeDelta,
    pub timezone: Tz,
    /// Empty for any time.
    pub windows: Vec<Window>,
    pub freezes: Vec<Freeze>,
}

impl Default for RevertPolicy {
    fn default() -> Self {
        RevertPolicy {
            auto: false,
            dry_run: false,
            max_per_scan: 20,
            min_age: TimeDelta::zero(),
            remove_added_keys: false,
            give_up_after: 3,
            give_up_within: TimeDelta::days(7),
            timezone: Tz::UTC,
            windows: Vec::new(),
            freezes: Vec::new(),
        }
    }
}

/// Hours on some days of the week. One that ends at or before its start runs into the next day.
#[derive(Debug, Clone, PartialEq)]
pub struct Window {
    pub days: Vec<Weekday>,
    pub from: NaiveTime,
    pub until: NaiveTime,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Freeze {
    pub from: NaiveDateTime,
    pub until: NaiveDateTime,
    pub reason: Option<String>,
}

#[derive(Debug, PartialEq)]
pub enum Decision {
    Revert,
    Blocked(String),
    /// Nothing speaks against it, but others came first.
    Postponed(String),
    /// It keeps coming back. The text says what to do about that.
    Contested(String),
}

/// What bears on every finding of one stack in one scan.
pub struct Circumstances<'a> {
    pub now: DateTime<Utc>,
    pub holds: &'a [Hold],
    /// Something about the whole stack that rules out any revert.
    pub obstacle: Option<&'a str>,
}

pub fn is_eligible(finding: &Finding) -> bool {
    finding.kind == Kind::OutOfBand && finding.severity == Some(Severity::Low)
}

/// The tags and descriptions of a finding that only a person may revert if a watched state may select by them.
pub fn labels_in_doubt(tracked: &TrackedFinding, rules: &Rules) -> Vec<Label> {
    let rules = rules.for_resource(&tracked.finding.address);
    let deltas = tracked.grounds.evidence.iter().map(|evidence| &evidence.delta);
    deltas.filter(|delta| !rules.is_rated_by_user(&delta.path, whole(delta))).map(Label::of).collect()
}

/// `occurrences` has a place for each label that stands elsewhere.
pub fn objection_to_labels(
    tracked: &TrackedFinding,
    rules: &Rules,
    occurrences: &BTreeMap<Label, String>,
) -> Option<String> {
    let (label, place) =
        labels_in_doubt(tracked, rules).iter().find_map(|label| occurrences.get_key_value(label))?;
    let doubt = match label {
        Label::Tag { key, .. } => format!("{key} or its value also stands in {place}"),
        Label::Description => format!("descriptions are spoken of in {place}"),
    };
    Some(format!(
        "{doubt}, which may select on it, so only a person may revert it: driftd revert {}",
        tracked.finding.id
    ))
}

/// Why a revert that was decided on must not go ahead after all. `current` is the finding as its plan and a
/// fresh look at the other stacks have it, and `unknown_stacks` are those that cannot be read.
pub fn second_thoughts(current: &TrackedFinding, rules: &Rules, unknown_stacks: &[String]) -> Option<String> {
    if !is_eligible(&current.finding) {
        let why = current.finding.reason.iter().map(|reason| format!(": {reason}")).collect::<String>();
        return Some(format!("it has turned out not to be of low severity{why}"));
    }
    if let Some(reason) =
        objection_to_author(current).or_else(|| lacking_voucher(current)).or_else(|| awaited_author(current))
    {
        return Some(reason);
    }
    if unknown_stacks.is_empty() {
        return None;
    }
    let key = current.grounds.evidence.iter().find_map(|evidence| tag_key(&evidence.delta));
    let key = key.or_else(|| {
        labels_in_doubt(current, rules).contains(&Label::Description).then_some("descriptions")
    })?;
    Some(format!(
        "something in {} may select on {key}, and that stack cannot be read",
        listed(unknown_stacks)
    ))
}

fn objection_to_author(tracked: &TrackedFinding) -> Option<String> {
    let claim = tracked.other_claim()?;
    Some(format!("{claim}; only a person may revert it: driftd revert {}", tracked.finding.id))
}

fn awaited_author(tracked: &TrackedFinding) -> Option<String> {
    let until = tracked.awaits_its_author_until()?;
    Some(format!(
        "the audit log does not show yet who made it, which may be another Terraform run; a scan reverts it once the log does, or after {}",
        until.format("%Y-%m-%d %H:%M:%S UTC")
    ))
}

impl RevertPolicy {
    /// `recent_reverts` counts this finding's reverts within `give_up_within`; `chosen` counts the
    /// findings that this scan has already decided to revert.
    pub fn decide(
        &self,
        tracked: &TrackedFinding,
        around: &Circumstances<'_>,
        recent_reverts: usize,
        chosen: usize,
    ) -> Decision {
        let finding = &tracked.finding;
        if !is_eligible(finding) {
            return Decision::Blocked("only low-severity drift is reverted automatically".to_owned());
        }
        if let Some(reason) = around.holds.iter().find(|hold| hold.covers(tracked)).map(Hold::to_string) {
            return Decision::Blocked(reason);
        }
        if let Some(reason) = finding.why_kept_for_pull_request() {
            return Decision::Blocked(reason);
        }
        if recent_reverts >= self.give_up_after {
            let paths: Vec<String> =
                finding.changes.iter().map(|change| ignore_entry(&change.path)).collect();
            return Decision::Contested(format!(
                "it came back after {}, so another system owns it; if that is \
                 intended, add lifecycle {{ ignore_changes = [{}] }}",
                count(recent_reverts, "revert"),
                paths.join(", ")
            ));
        }
        let edited_at = tracked.grounds.edited_at.unwrap_or(around.now);
        let reason = (tracked.why_contended())
            .or_else(|| tracked.why_only_by_hand())
            .or_else(|| objection_to_author(tracked))
            .or_else(|| self.objection_to_finding(tracked))
            .or_else(|| lacking_voucher(tracked))
            .or(around.obstacle.map(str::to_owned))
            .or_else(|| self.objection_to_time(edited_at, around.now));
        match reason {
            Some(reason) => Decision::Blocked(reason),
            None if chosen >= self.max_per_scan => Decision::Postponed(format!(
                "this scan has reached its cap of {} (max_per_scan)",
                count(self.max_per_scan, "revert")
            )),
            None => Decision::Revert,
        }
    }

    fn objection_to_finding(&self, tracked: &TrackedFinding) -> Option<String> {
        let id = &tracked.finding.id;
        if tracked.finding.absorbed {
            return Some(format!(
                "the state has absorbed this drift, so only a person may revert it: driftd revert {id}"
            ));
        }
        // In a set of tags, a new value is one element that went and one that came.
        let is_set_by_code = |added: &Evidence| {
            let key = tag_key(&added.delta);
            let is_its_old_value =
                |old: &Evidence| old.delta.path == added.delta.path && tag_key(&old.delta) == key;
            key.is_some()
                && tracked.grounds.evidence.iter().any(|old| is_its_old_value(old) && !old.other.is_null())
        };
        tracked.grounds.evidence.iter().zip(&tracked.finding.changes).find_map(|(evidence, change)| {
            let path = change.place();
            if !evidence.code_decides {
                Some(format!(
                    "the code does not set {path}, or no longer has this resource, so no plan would put it back"
                ))
            } else if evidence.other.is_null() && !self.remove_added_keys && !is_set_by_code(evidence) {
                Some(format!(
                    "{path} was added and the code does not set it; a controller may need it, so removing it \
                     takes remove_added_keys, or: driftd revert {id}"
                ))
            } else {
                None
            }
        })
    }

    fn objection_to_time(&self, edited_at: DateTime<Utc>, now: DateTime<Utc>) -> Option<String> {
        let local = now.with_timezone(&self.timezone).naive_local();
        if let Some(freeze) = self.freezes.iter().find(|freeze| (freeze.from..freeze.until).contains(&local))
        {
            let reason = freeze.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
            return Some(format!(
                "a freeze lasts until {} {}{reason}",
                freeze.until.format("%Y-%m-%d %H:%M"),
                self.timezone
            ));
        }
        if !self.windows.is_empty() && !self.windows.iter().any(|window| window.contains(local)) {
            return Some(format!(
                "it is {} in {}, outside the allowed windows",
                local.format("%a %H:%M"),
                self.timezone
            ));
        }
        let old_enough_at = edited_at + self.min_age;
        (self.min_age > TimeDelta::zero() && now < old_enough_at).then(|| {
            format!("it is younger than min_age until {}", old_enough_at.format("%Y-%m-%d %H:%M:%S UTC"))
        })
    }
}

impl Window {
    fn contains(&self, local: NaiveDateTime) -> bool {
        let (day, time) = (local.weekday(), local.time());
        if self.from < self.until {
            return self.days.contains(&day) && (self.from..self.until).contains(&time);
        }
        (self.days.contains(&day) && time >= self.from)
            || (self.days.contains(&day.pred()) && time < self.until)
    }
}

/// A plan shows what a provider says will change, not what it sends. So each path needs a voucher, or
/// the user's own word that it is low.
fn lacking_voucher(TrackedFinding { finding, grounds }: &TrackedFinding) -> Option<String> {
    let (_, change) = grounds
        .evidence
        .iter()
        .zip(&finding.changes)
        .find(|(evidence, _)| evidence.risk != RevertRisk::Vouched)?;
    Some(format!(
        "no rule vouches that updating {} of {} writes nothing else, so only a person may revert it: driftd revert {}",
        change.place(),
        finding.address.resource_type,
        finding.id
    ))
}

/// A tag's key in brackets, as people usually write it in `ignore_changes`.
fn ignore_entry(path: &AttributePath) -> String {
    match &path.0[..] {
        [_, Step::Key(key)] => format!("{}{}", path.attribute(), InstanceKey::Name(key.clone())),
        _ => path.to_string(),
    }
}

#[cfg(test)]
mod tests;
