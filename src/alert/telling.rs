//! Keeping a channel's record in step with what it is told: at once, in its digest, or by an edit.

use chrono::{DateTime, Utc};

use super::record::{Record, Told};
use super::{Event, Item, Route};
use crate::drift::model::finding::Severity;

pub(super) struct Telling<'a> {
    route: &'a Route,
    pub record: &'a mut Record,
    pub immediate: Vec<Item>,
    pub message_edits: Vec<Item>,
    pub digest_edits: Vec<Item>,
}

impl<'a> Telling<'a> {
    pub fn new(route: &'a Route, record: &'a mut Record) -> Telling<'a> {
        Telling { route, record, immediate: Vec::new(), message_edits: Vec::new(), digest_edits: Vec::new() }
    }

    pub fn announce(&mut self, mut item: Item, mut told: Told) {
        let earlier = self.record.told.get(&item.incident);
        told.was_immediate = earlier.is_some_and(|earlier| earlier.was_immediate);
        if earlier.is_some_and(Told::never_arrived) {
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

    /// Notes who made an incident that the channel was told of, and has its message edited if it can be.
    pub fn attribute(&mut self, item: Item) {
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

    /// Forgets an incident that still waits for its first digest.
    pub fn take_back(&mut self, incident: &str) {
        if self.withdraw(incident) == Some(Event::New) {
            self.record.told.remove(incident);
        }
    }

    /// Ends an incident. `last_word` is given its all-clear, if the channel has heard of it.
    pub fn close(&mut self, incident: &str, last_word: impl FnOnce(Option<Item>) -> Option<Item>) {
        let never_sent = self.withdraw(incident) == Some(Event::New);
        let told = self.record.told.remove(incident).filter(|told| !never_sent && !told.never_arrived());
        let is_immediate =
            self.route.digest.is_none() || told.as_ref().is_some_and(|told| told.was_immediate);
        if let Some(item) = last_word(told.map(|told| told.all_clear)) {
            self.send(item, is_immediate);
        }
    }

    pub fn schedule_digests(&mut self, now: DateTime<Utc>, list_command: &str) {
        self.record.digest.schedule(self.route.digest.as_ref(), now, list_command);
        self.record.undeployed.schedule(self.route.undeployed_digest.as_ref(), now, list_command);
    }

    /// What goes at once, by message. A pager gets one for each incident.
    pub fn messages(&mut self) -> Vec<Vec<Item>> {
        let items = std::mem::take(&mut self.immediate);
        match items.len() {
            0 => Vec::new(),
            _ if self.route.is_pager => items.into_iter().map(|item| vec![item]).collect(),
            _ => vec![items],
        }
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
}
