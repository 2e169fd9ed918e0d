//! What is news to a channel among the objects that no code manages: a new one once, again if it
//! worsens, and one all-clear. A burst is one incident, so that it pages once and takes little room.

mod wording;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use chrono::{DateTime, Utc};

use self::wording::Wording;
use super::record::Told;
use super::telling::Telling;
use super::{Alert, Event, Item, Record, Route, Topic};
use crate::drift::model::finding::Severity;
use crate::drift::model::unmanaged::Unmanaged;

/// Of the objects that come in one run, so many are incidents of their own.
const MOST_TOLD_APART: usize = 200;

/// Where the unmanaged objects stand after a run.
#[derive(Debug, Clone, Copy)]
pub struct UnmanagedEvents<'a> {
    pub now: DateTime<Utc>,
    /// All that came after the baseline, in any account. One that is missing here counts as over.
    pub open: &'a [Unmanaged],
    /// By stack.
    pub labels: &'a BTreeMap<String, BTreeMap<String, String>>,
    /// Objects link to `{base_url}/unmanaged?q={id}`, and commands name it as their `--server`.
    pub base_url: Option<&'a str>,
}

/// The alerts that a channel gets at once. Deciding twice on the same objects gives nothing new.
pub fn after_listing(route: &Route, events: &UnmanagedEvents<'_>, record: &mut Record) -> Vec<Alert> {
    let open = events.open.iter().filter(|object| object.new && !object.hidden);
    let mut pass = ChannelPass {
        route,
        events,
        wording: Wording { route, events },
        telling: Telling::new(route, record),
        open: open.map(|object| (object.id.as_str(), object)).collect(),
    };
    pass.follow_bursts();
    pass.follow_objects();
    pass.announce_news();
    pass.telling.schedule_digests(events.now, &pass.wording.list_command());

    let messages = pass.telling.messages();
    let mut alerts: Vec<_> = messages.into_iter().map(|items| pass.alert(Topic::Unmanaged, items)).collect();
    alerts.sort_by_key(|alert| Reverse(alert.severity()));
    // The edits of digests are those without a stack.
    let edits = std::mem::take(&mut pass.telling.message_edits);
    if let Some(first) = edits.first() {
        alerts.push(Alert { stack: first.stack.clone(), ..pass.alert(Topic::Attribution, edits) });
    }
    let edits = std::mem::take(&mut pass.telling.digest_edits);
    if !edits.is_empty() {
        alerts.push(pass.alert(Topic::Attribution, edits));
    }
    alerts
}

struct ChannelPass<'a> {
    route: &'a Route,
    events: &'a UnmanagedEvents<'a>,
    wording: Wording<'a>,
    telling: Telling<'a>,
    open: BTreeMap<&'a str, &'a Unmanaged>,
}

impl ChannelPass<'_> {
    fn covers(&self, object: &Unmanaged) -> bool {
        let no_labels = BTreeMap::new();
        let labels = self.events.labels.get(&object.stack).unwrap_or(&no_labels);
        severity(object) >= self.route.min_severity
            && self.route.covers_stack(&object.stack, labels)
            && self.route.covers_object(object)
    }

    /// An object that has worsened leaves its burst, and all do if the burst's alert was refused. They are news again.
    fn follow_bursts(&mut self) {
        for (incident, mut members) in std::mem::take(&mut self.telling.record.bursts) {
            members.retain(|id, told| self.open.get(id.as_str()).is_some_and(|now| severity(now) <= *told));
            let told = self.telling.record.told.get(&incident);
            if members.is_empty() || told.is_none_or(|told| told.second_try(self.events.now).is_some()) {
                self.close(&incident, "Each of them is gone, in code or hidden, or has an alert of its own.");
            } else {
                self.telling.record.bursts.insert(incident, members);
            }
        }
    }

    fn follow_objects(&mut self) {
        let record = &self.telling.record;
        let told = record.told.iter().filter(|(incident, _)| !record.bursts.contains_key(*incident));
        let told: Vec<_> =
            told.map(|(id, told)| (id.clone(), told.severity, told.second_try(self.events.now))).collect();
        for (id, told_severity, second_try) in told {
            let Some(&object) = self.open.get(id.as_str()) else {
                self.close(&id, "It is gone, or a watched stack manages it, or a rule hides it.");
                continue;
            };
            let now = severity(object);
            if now < self.route.min_severity {
                self.close(&id, &format!("It is {now} severity now, which this channel does not follow."));
                continue;
            }
            if self.route.excludes_actor(&object.changed_by, object.attribution.as_ref()) {
                self.telling.take_back(&id);
            }
            let event = if now > told_severity { Some(Event::Worsened) } else { second_try };
            match event {
                Some(event) if self.covers(object) => {
                    self.announce(Item { event, ..self.wording.object(object) }, now);
                }
                _ => self.telling.attribute(self.wording.object(object)),
            }
        }
    }

    fn announce_news(&mut self) {
        let record = &self.telling.record;
        let is_told = |id: &String| {
            record.told.contains_key(id) || record.bursts.values().any(|members| members.contains_key(id))
        };
        let mut news: Vec<&Unmanaged> = self
            .open
            .values()
            .copied()
            .filter(|object| !is_told(&object.id) && self.covers(object))
            .collect();
        news.sort_by_key(|object| (Reverse(severity(object)), !object.exposes));
        let most_apart = if self.route.is_pager { 0 } else { MOST_TOLD_APART };
        let (apart, burst) = news.split_at(if news.len() > most_apart + 1 { most_apart } else { news.len() });
        for object in apart {
            self.announce(self.wording.object(object), severity(object));
        }
        if let Some(worst) = burst.first() {
            let item = self.wording.burst(burst, !apart.is_empty());
            let members = burst.iter().map(|object| (object.id.clone(), severity(object)));
            self.telling.record.bursts.insert(item.incident.clone(), members.collect());
            self.announce(item, severity(worst));
        }
    }

    fn announce(&mut self, item: Item, severity: Severity) {
        let told =
            Told { all_clear: wording::all_clear(&item), ..Told::of(&item, severity, self.events.now) };
        self.telling.announce(item, told);
    }

    fn close(&mut self, incident: &str, why: &str) {
        self.telling.close(incident, |all_clear| Some(Item { notes: vec![why.to_owned()], ..all_clear? }));
    }

    fn alert(&self, topic: Topic, items: Vec<Item>) -> Alert {
        let list_command = self.wording.list_command();
        let mut alert = Alert { topic, stack: None, at: self.events.now, caveat: None, items, list_command };
        alert.sort();
        alert
    }
}

fn severity(object: &Unmanaged) -> Severity {
    object.severity.unwrap_or(Severity::Medium)
}
