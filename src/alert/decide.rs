//! What is news to a channel: an incident once, again if it changes or worsens, reminders if asked
//! for, and one all-clear if the channel was told. Deciding twice on the same events gives nothing new.
//! Who made an incident is never news: it only goes into what was said, or is still to be said.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};

use super::record::{DigestPart, Told};
use super::wording::{self, Wording};
use super::{Alert, Cadence, Event, Item, Notice, Record, Route, ScanEvents, Topic};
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
        record,
        still_open: BTreeSet::new(),
        immediate: Vec::new(),
        message_edits: Vec::new(),
        digest_edits: Vec::new(),
    };
    let is_mass_deletion = scan.mass_deletion();
    for finding in events.open.iter().filter(|finding| finding.kind.is_drift()) {
        scan.still_open.insert(finding.id.clone());
        scan.attribute_finding(finding);
        let is_spoken_for = is_mass_deletion && finding.kind == Kind::Deleted;
        if !is_spoken_for && !events.awaiting_revert.contains(&finding.id) && scan.covers(finding) {
            scan.drift(finding);
        }
    }
    let provider_changes = scan.provider_changes();
    scan.closures();
    scan.schedule_digests();

    let drift = std::mem::take(&mut scan.immediate);
    let messages = match drift.len() {
        0 => Vec::new(),
        _ if route.is_pager => drift.into_iter().map(|item| vec![item]).collect(),
        _ => vec![drift],
    };
    let mut alerts: Vec<_> = messages.into_iter().map(|items| scan.alert(Topic::Drift, items)).collect();
    alerts.sort_by_key(|alert| std::cmp::Reverse(alert.severity()));
    alerts.extend(provider_changes.into_iter().map(|item| scan.alert(Topic::ProviderChange, vec![item])));
    for (stack, items) in [
        (Some(events.stack.to_owned()), std::mem::take(&mut scan.message_edits)),
        (None, std::mem::take(&mut scan.digest_edits)),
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
        item.event = second_try(told, now).or_else(|| reminder(route, told, now))?;
    }
    record.told.insert(item.incident.clone(), told(&item, notice.severity, now));
    Some(notice_alert(item, now))
}

pub fn after_resolution(now: DateTime<Utc>, record: &mut Record) -> Option<Alert> {
    let (_, told) = record.told.pop_first()?;
    (!never_arrived(&told)).then(|| notice_alert(told.all_clear, now))
}

/// One channel's pass over one scan.
struct ChannelPass<'a> {
    route: &'a Route,
    events: &'a ScanEvents<'a>,
    wording: Wording<'a>,
    covers_stack: bool,
    record: &'a mut Record,
    still_open: BTreeSet<String>,
    immediate: Vec<Item>,
    message_edits: Vec<Item>,
    digest_edits: Vec<Item>,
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
        let earlier = self.record.told.get(&finding.id);
        // A later scan may forget the failure, but the drift is still one that a revert did not mend.
        let revert_failed = finding.action.status == ActionStatus::Failed
            || earlier.is_some_and(|told| told.revert_failed && told.fingerprint == fingerprint);
        let floor = if revert_failed { Severity::Medium } else { Severity::Low };
        let severity = finding.severity.unwrap_or(Severity::Medium).max(floor);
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
            Some(told) if never_arrived(told) && told.fingerprint != fingerprint => Some(Event::New),
            Some(told) if is_held => second_try(told, now),
            Some(told) if severity > told.severity || (revert_failed && !told.revert_failed) => {
                Some(Event::Worsened)
            }
            Some(told) if told.fingerprint != fingerprint => Some(Event::Changed),
            Some(told) => second_try(told, now).or_else(|| reminder(self.route, told, now)),
        };
        if let Some(event) = event {
            let item = Item { event, severity: Some(severity), ..self.wording.open_finding(finding) };
            let told = Told { fingerprint, revert_failed, ..told(&item, severity, now) };
            self.announce(item, told);
        }
    }

    fn attribute_finding(&mut self, finding: &Finding) {
        // Whoever made a change that the channel has not heard of did not make the one that it has.
        let told = self.record.told.get(&finding.id);
        if told.is_none_or(|told| told.fingerprint != wording::fingerprint(finding)) {
            return;
        }
        if self.route.excludes_actor(finding) && self.withdraw(&finding.id) == Some(Event::New) {
            self.record.told.remove(&finding.id);
        }
        self.attribute(self.wording.attributed(finding));
    }

    /// Notes who made an incident that the channel was told of, and has its message edited if it can be.
    fn attribute(&mut self, item: Item) {
        let Some(told) = self.record.told.get_mut(&item.incident) else { return };
        if told.all_clear.changed_by == item.changed_by && told.all_clear.attribution == item.attribution {
            return;
        }
        told.all_clear.attribute_as(&item);
        let mut digest = self.record.digest.items.iter_mut();
        match digest.find(|waiting| waiting.incident == item.incident && waiting.event.is_open()) {
            Some(waiting) => waiting.attribute_as(&item),
            None if !self.route.can_edit || told.refusal.is_some() => {}
            None if told.was_immediate => self.message_edits.push(item),
            None => self.digest_edits.push(item),
        }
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
        let event = match self.record.told.get(&item.incident) {
            _ if covered.is_empty() => None,
            None => Some(Event::New),
            Some(told) if is_held => second_try(told, now),
            Some(told) => second_try(told, now).or_else(|| reminder(self.route, told, now)),
        };
        match event {
            Some(event) => {
                let told = told(&item, Severity::High, now);
                self.announce(Item { event, ..item }, told);
            }
            None if covered.is_empty() => {}
            None => self.attribute(item),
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
            if self.record.told.get(&item.incident).is_none_or(|told| second_try(told, now).is_some()) {
                self.record.told.insert(item.incident.clone(), told(&item, Severity::Medium, now));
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
        let told = self.record.told.keys();
        for incident in told.filter(|it| !self.still_open.contains(*it)).cloned().collect::<Vec<_>>() {
            self.close(&incident, None, "This is no longer open.");
        }
    }

    fn announce(&mut self, mut item: Item, mut told: Told) {
        let earlier = self.record.told.get(&item.incident);
        told.was_immediate = earlier.is_some_and(|earlier| earlier.was_immediate);
        if earlier.is_some_and(never_arrived) {
            item.event = Event::New;
        }
        if let Some(unsent) = self.withdraw(&item.incident) {
            item.event = item.event.min(unsent);
        }
        let is_immediate = self.route.digest.is_none() || told.severity == Severity::High;
        told.was_immediate |= is_immediate;
        self.record.told.insert(item.incident.clone(), told);
        self.send(item, is_immediate);
    }

    fn close(&mut self, incident: &str, reverted: Option<&Finding>, why: &str) {
        let never_sent = self.withdraw(incident) == Some(Event::New);
        let told = self.record.told.remove(incident).filter(|told| !never_sent && !never_arrived(told));
        let is_immediate =
            self.route.digest.is_none() || told.as_ref().is_some_and(|told| told.was_immediate);
        let item = match (reverted, told) {
            (Some(finding), Some(_)) => self.wording.reverted(finding),
            (Some(finding), None) if self.route.reverts && self.covers(finding) => {
                self.wording.reverted(finding)
            }
            // An upgrade was never an alarm, so it needs no all-clear.
            (None, Some(told)) if told.all_clear.kind != Some(Kind::ProviderChange) => {
                Item { notes: vec![wording::line(why)], ..told.all_clear }
            }
            _ => return,
        };
        self.send(item, is_immediate);
    }

    /// Takes an open incident back out of the digest, and gives what was to be said of it.
    fn withdraw(&mut self, incident: &str) -> Option<Event> {
        let waiting = &mut self.record.digest.items;
        let place = waiting.iter().position(|item| item.incident == incident && item.event.is_open())?;
        Some(waiting.remove(place).event)
    }

    fn send(&mut self, item: Item, is_immediate: bool) {
        if is_immediate {
            self.immediate.push(item);
        } else {
            self.record.digest.items.push(item);
        }
    }

    fn schedule_digests(&mut self) {
        let is_listed = |finding: &&Finding| {
            self.route.undeployed_digest.is_some() && finding.kind.is_undeployed() && self.covers(finding)
        };
        let undeployed = self.events.open.iter().filter(is_listed);
        self.record.undeployed.items = undeployed.map(|finding| self.wording.open_finding(finding)).collect();

        let now = self.events.now;
        let list_command = self.wording.list_command();
        let schedule = |pending: &mut DigestPart, cadence: &Option<Cadence>| {
            // A digest that was turned off, or brought forward, does not keep its old time.
            let due = cadence.as_ref().map_or(now, |cadence| cadence.due(now));
            pending.due = (!pending.items.is_empty()).then(|| pending.due.map_or(due, |set| set.min(due)));
            pending.list_command.clone_from(&list_command);
        };
        schedule(&mut self.record.digest, &self.route.digest);
        schedule(&mut self.record.undeployed, &self.route.undeployed_digest);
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

fn told(item: &Item, severity: Severity, at: DateTime<Utc>) -> Told {
    Told {
        at,
        fingerprint: String::new(),
        severity,
        revert_failed: false,
        was_immediate: true,
        refusal: None,
        all_clear: wording::all_clear(item),
    }
}

fn never_arrived(told: &Told) -> bool {
    told.refusal.is_some_and(|refusal| refusal.event == Event::New)
}

fn second_try(told: &Told, now: DateTime<Utc>) -> Option<Event> {
    told.refusal.filter(|refusal| refusal.try_again_at <= now).map(|refusal| refusal.event)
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
