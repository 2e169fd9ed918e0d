//! What is news to a channel: an incident once, again if it changes or worsens, reminders if asked
//! for, and one all-clear if the channel was told. Deciding twice on the same events gives nothing new.
//! Who made an incident is never news: it only goes into what was said, or is still to be said.

mod mass;

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};

use super::record::Told;
use super::route::routed_severity;
use super::telling::Telling;
use super::wording::{self, Wording};
use super::{Alert, Event, Item, Notice, Record, Route, ScanEvents, Topic};
use crate::drift::model::finding::{ActionStatus, Finding, Kind, ProviderUpgrade, Severity};

/// Fewer deletions than this are never a mass event, however small the stack.
const FEWEST_IN_MASS_DELETION: usize = 5;

/// The alerts that a channel gets at once. What waits for a digest goes into its record.
pub fn after_scan(route: &Route, events: &ScanEvents<'_>, record: &mut Record) -> Vec<Alert> {
    let mut scan = ChannelPass {
        route,
        events,
        wording: Wording { route, events },
        covers_stack: route.covers_stack(events.stack, events.labels),
        telling: Telling::new(route, record),
        still_open: BTreeSet::new(),
    };
    let is_mass_deletion = scan.mass_deletion();
    let in_masses = scan.follow_masses();
    let mut apart = Vec::new();
    for finding in events.open.iter().filter(|finding| finding.kind.is_drift()) {
        scan.still_open.insert(finding.id.clone());
        scan.attribute_finding(finding);
        let is_spoken_for =
            (is_mass_deletion && finding.kind == Kind::Deleted) || in_masses.contains(&finding.id);
        if !is_spoken_for && !events.awaiting_revert.contains(&finding.id) && scan.covers(finding) {
            apart.push(finding);
        }
    }
    for finding in scan.gather_masses(apart) {
        scan.drift(finding);
    }
    let provider_changes = scan.provider_changes();
    scan.closures();
    scan.schedule_digests();

    let messages = scan.telling.messages();
    let mut alerts: Vec<_> = messages.into_iter().map(|items| scan.alert(Topic::Drift, items)).collect();
    alerts.sort_by_key(|alert| std::cmp::Reverse(alert.severity()));
    alerts.extend(provider_changes.into_iter().map(|item| scan.alert(Topic::ProviderChange, vec![item])));
    for (stack, items) in [
        (Some(events.stack.to_owned()), std::mem::take(&mut scan.telling.message_edits)),
        (None, std::mem::take(&mut scan.telling.digest_edits)),
    ] {
        if !items.is_empty() {
            alerts.push(Alert { stack, ..scan.alert(Topic::Attribution, items) });
        }
    }
    alerts
}

/// A notice never waits for a digest: until it is dealt with, silence does not mean clean.
pub fn after_notice(
    route: &Route,
    notice: &Notice,
    now: DateTime<Utc>,
    record: &mut Record,
) -> Option<Alert> {
    if !route.takes_notice(notice) {
        return None;
    }
    let mut item = wording::notice(route, notice);
    if let Some(told) = record.told.get(&item.incident) {
        item.event = told.second_try(now).or_else(|| reminder(route, told, now))?;
    }
    record.told.insert(item.incident.clone(), Told::of(&item, notice.severity, now));
    Some(notice_alert(item, now))
}

pub fn after_resolution(now: DateTime<Utc>, record: &mut Record) -> Option<Alert> {
    let (_, told) = record.told.pop_first()?;
    (!told.never_arrived()).then(|| notice_alert(told.all_clear, now))
}

/// One channel's pass over one scan.
struct ChannelPass<'a> {
    route: &'a Route,
    events: &'a ScanEvents<'a>,
    wording: Wording<'a>,
    covers_stack: bool,
    telling: Telling<'a>,
    still_open: BTreeSet<String>,
}

impl<'a> ChannelPass<'a> {
    fn covers(&self, finding: &Finding) -> bool {
        self.covers_stack && self.route.covers_finding(finding)
    }

    fn open_of_kind(&self, kind: Kind) -> impl Iterator<Item = &'a Finding> + use<'a> {
        self.events.open.iter().filter(move |finding| finding.kind == kind)
    }

    fn drift(&mut self, finding: &Finding) {
        let now = self.events.now;
        let fingerprint = wording::fingerprint(finding);
        let earlier = self.telling.record.told.get(&finding.id);
        // A later scan may forget the failure, but the drift is still one that a revert did not mend.
        let revert_failed = finding.action.status == ActionStatus::Failed
            || earlier.is_some_and(|told| told.revert_failed && told.fingerprint == fingerprint);
        let severity = routed_severity(finding, revert_failed);
        let is_held = self.events.silenced.contains(&finding.id);

        if severity < self.route.min_severity {
            if earlier.is_some() {
                let why =
                    format!("What is left of it is {severity} severity, which this channel does not follow.");
                self.close(&finding.id, None, &why);
            }
            return;
        }
        let event = match earlier {
            None => Some(Event::New),
            Some(told) if told.never_arrived() && told.fingerprint != fingerprint => Some(Event::New),
            Some(told) if is_held => told.second_try(now),
            Some(told) if severity > told.severity || (revert_failed && !told.revert_failed) => {
                Some(Event::Worsened)
            }
            Some(told) if told.fingerprint != fingerprint => Some(Event::Changed),
            Some(told) => told.second_try(now).or_else(|| reminder(self.route, told, now)),
        };
        if let Some(event) = event {
            let item = Item { event, severity: Some(severity), ..self.wording.open_finding(finding) };
            let told = Told { fingerprint, revert_failed, ..Told::of(&item, severity, now) };
            self.telling.announce(item, told);
        }
    }

    fn attribute_finding(&mut self, finding: &Finding) {
        // Whoever made a change that the channel has not heard of did not make the one that it has.
        let told = self.telling.record.told.get(&finding.id);
        if told.is_none_or(|told| told.fingerprint != wording::fingerprint(finding)) {
            return;
        }
        if self.route.excludes_actor(&finding.changed_by, finding.attribution.as_ref()) {
            self.telling.take_back(&finding.id);
        }
        self.telling.attribute(self.wording.attributed(finding));
    }

    /// Whether so much reads as deleted that one alert speaks for all of it.
    fn mass_deletion(&mut self) -> bool {
        let deleted: Vec<_> = self.open_of_kind(Kind::Deleted).collect();
        if deleted.len() < FEWEST_IN_MASS_DELETION || deleted.len() * 2 <= self.events.managed_resources {
            return false;
        }
        let now = self.events.now;
        let covered: Vec<_> = deleted.iter().copied().filter(|finding| self.covers(finding)).collect();
        let item = self.wording.mass_deletion(&deleted, &covered);
        self.still_open.insert(item.incident.clone());
        let is_held = covered.iter().all(|finding| self.events.silenced.contains(&finding.id));
        let event = match self.telling.record.told.get(&item.incident) {
            _ if covered.is_empty() => None,
            None => Some(Event::New),
            Some(told) if is_held => told.second_try(now),
            Some(told) => told.second_try(now).or_else(|| reminder(self.route, told, now)),
        };
        match event {
            Some(event) => {
                let told = Told::of(&item, Severity::High, now);
                self.telling.announce(Item { event, ..item }, told);
            }
            None if covered.is_empty() => {}
            None => self.telling.attribute(item),
        }
        true
    }

    /// One item for each upgrade that the channel has not heard of. It is routed as medium.
    fn provider_changes(&mut self) -> Vec<Item> {
        if self.route.is_pager || self.route.min_severity > Severity::Medium {
            return Vec::new();
        }
        let mut upgrades = BTreeMap::<&ProviderUpgrade, Vec<&Finding>>::new();
        for finding in self.open_of_kind(Kind::ProviderChange).filter(|finding| self.covers(finding)) {
            if let Some(upgrade) = &finding.upgrade {
                upgrades.entry(upgrade).or_default().push(finding);
            }
        }
        let now = self.events.now;
        let mut news = Vec::new();
        for (upgrade, findings) in upgrades {
            let item = self.wording.provider_change(upgrade, &findings);
            self.still_open.insert(item.incident.clone());
            if self.telling.record.told.get(&item.incident).is_none_or(|told| told.second_try(now).is_some())
            {
                self.telling
                    .record
                    .told
                    .insert(item.incident.clone(), Told::of(&item, Severity::Medium, now));
                news.push(item);
            }
        }
        news
    }

    fn closures(&mut self) {
        for (finding, why) in self.events.closed {
            if finding.kind.is_drift() && !self.still_open.contains(&finding.id) {
                if !finding.changed_by.is_empty() {
                    self.attribute_finding(finding);
                }
                let reverted = (finding.action.status == ActionStatus::Reverted).then_some(finding);
                self.close(&finding.id, reverted, &why.to_string());
            }
        }
        // What a person closed between scans, and mass events that are over.
        let told = self.telling.record.told.keys();
        for incident in told.filter(|it| !self.still_open.contains(*it)).cloned().collect::<Vec<_>>() {
            self.close(&incident, None, "This is no longer open.");
        }
    }

    fn close(&mut self, incident: &str, reverted: Option<&Finding>, why: &str) {
        let takes_revert = self.route.reverts && reverted.is_some_and(|finding| self.covers(finding));
        self.telling.close(incident, |all_clear| match (reverted, all_clear) {
            (Some(finding), all_clear) if all_clear.is_some() || takes_revert => {
                Some(self.wording.reverted(finding))
            }
            // An upgrade was never an alarm, so it needs no all-clear.
            (None, Some(all_clear)) if all_clear.kind != Some(Kind::ProviderChange) => {
                Some(Item { notes: vec![wording::line(why)], ..all_clear })
            }
            _ => None,
        });
    }

    fn schedule_digests(&mut self) {
        let is_listed = |finding: &&Finding| {
            self.route.undeployed_digest.is_some() && finding.kind.is_undeployed() && self.covers(finding)
        };
        let undeployed = self.events.open.iter().filter(is_listed);
        self.telling.record.undeployed.items =
            undeployed.map(|finding| self.wording.open_finding(finding)).collect();
        self.telling.schedule_digests(self.events.now, &self.wording.list_command());
    }

    fn alert(&self, topic: Topic, items: Vec<Item>) -> Alert {
        let is_in_doubt = topic == Topic::Drift && items.iter().any(|item| item.event.is_open());
        let mut alert = Alert {
            topic,
            stack: Some(self.events.stack.to_owned()),
            at: self.events.now,
            caveat: if is_in_doubt { self.events.caveat.map(wording::line) } else { None },
            items,
            list_command: self.wording.list_command(),
        };
        alert.sort();
        alert
    }
}

fn reminder(route: &Route, told: &Told, now: DateTime<Utc>) -> Option<Event> {
    let is_due = route.remind_every.is_some_and(|interval| told.at + interval <= now);
    (is_due && told.refusal.is_none()).then_some(Event::Reminder)
}

fn notice_alert(item: Item, at: DateTime<Utc>) -> Alert {
    let stack = item.stack.clone();
    let list_command = "driftd status".to_owned();
    Alert { topic: Topic::Notice, stack, at, caveat: None, items: vec![item], list_command }
}
