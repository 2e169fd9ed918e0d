//! An alert, before any channel has given it a shape. Its texts are plain: each channel escapes them.

use std::cmp::Reverse;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Button;
use crate::drift::estate::cloud::Cloud;
use crate::drift::model::attribution::{Attribution, ChangedBy};
use crate::drift::model::finding::{Kind, Severity};
use crate::drift::model::provenance;
use crate::text::{count, shorten};

/// One message. It has at least one item, and the worst comes first.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Alert {
    pub topic: Topic,
    /// None for a digest, which spans stacks, for unmanaged objects, and for trouble that concerns them all.
    pub stack: Option<String>,
    pub at: DateTime<Utc>,
    pub caveat: Option<String>,
    pub items: Vec<Item>,
    /// The command that lists what a channel had no room for.
    pub list_command: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Drift,
    ProviderChange,
    Digest,
    Undeployed,
    Notice,
    Unmanaged,
    /// Not a message, but who made what earlier messages told of. Without a stack, those were digests.
    Attribution,
}

/// The news about one incident: a finding, an unmanaged object, a mass event, or a notice. Webhooks publish it as it is.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Item {
    /// The same from an incident's first alert to its all-clear. For a finding, its ID.
    pub incident: String,
    pub event: Event,
    pub stack: Option<String>,
    pub severity: Option<Severity>,
    pub kind: Option<Kind>,
    /// The change opens, widens, unencrypts or stops recording.
    #[serde(default)]
    pub exposes: bool,
    /// None where the incident is not about one resource.
    pub address: Option<String>,
    pub cloud: Option<Cloud>,
    /// The calls that may have made it, the latest first.
    #[serde(default)]
    pub changed_by: Vec<ChangedBy>,
    pub attribution: Option<Attribution>,
    /// What it opened to the whole internet, such as `SSH`.
    pub opened: Option<String>,
    pub summary: String,
    pub changes: Vec<ChangeLine>,
    pub notes: Vec<String>,
    pub commands: Vec<String>,
    pub link: Option<String>,
    /// The address of the open pull request that would adopt it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unmanaged: Option<Objects>,
    /// Only for a channel that takes answers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub buttons: Vec<Button>,
}

/// One unmanaged object, or a burst of them, which has no type and no name.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Objects {
    pub count: usize,
    #[serde(rename = "type")]
    pub resource_type: Option<String>,
    pub name: Option<String>,
}

/// In the order that items of one severity are listed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    New,
    Worsened,
    Changed,
    Reminder,
    Reverted,
    Cleared,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ChangeLine {
    pub path: String,
    pub text: String,
    /// The same on several lines, for a long value: a headline, and the lines that changed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<String>,
    /// `state`, `real` and `code`, unless the channel carries no values or they are large.
    pub values: Option<Value>,
}

impl ChangeLine {
    /// For a channel that has room for more than one line.
    pub fn in_full(&self) -> &[String] {
        if self.lines.is_empty() { std::slice::from_ref(&self.text) } else { &self.lines }
    }
}

impl Event {
    pub fn is_open(self) -> bool {
        !matches!(self, Event::Reverted | Event::Cleared)
    }
}

impl Alert {
    /// The worst of what is still open.
    pub fn severity(&self) -> Option<Severity> {
        self.items.iter().filter(|item| item.event.is_open()).filter_map(|item| item.severity).max()
    }

    /// One line, for a subject or a notification.
    pub fn title(&self) -> String {
        let about = match (self.topic, self.items.as_slice()) {
            (Topic::Undeployed, items) => format!("Undeployed code: {}", count(items.len(), "resource")),
            (Topic::Digest, _) => format!("Drift digest: {}", self.tally()),
            (_, [only]) => only.heading(self.at),
            _ => self.tally(),
        };
        match &self.stack {
            Some(stack) => shorten(&format!("{stack}: {about}"), 300),
            None => shorten(&about, 300),
        }
    }

    /// An item's first line, with its stack where the title has none.
    pub fn heading_of(&self, item: &Item) -> String {
        match (&self.stack, &item.stack) {
            (None, Some(stack)) => format!("{}: {}", shorten(stack, 100), item.heading(self.at)),
            _ => item.heading(self.at),
        }
    }

    /// The first items, as many as fit in about so many bytes of JSON, and never none.
    pub fn items_within(&self, bytes: usize) -> &[Item] {
        let mut used = 0;
        let fitting = self.items.iter().take_while(|item| {
            used += serde_json::to_string(item).map_or(0, |json| json.len());
            used <= bytes
        });
        &self.items[..fitting.count().max(1).min(self.items.len())]
    }

    /// What to say in place of the items after the first `shown`.
    pub fn overflow(&self, shown: usize) -> Option<String> {
        let left_out: usize = self.items.iter().skip(shown).map(Item::weight).sum();
        (left_out > 0)
            .then(|| format!("… and {left_out} more. To list all that are open: {}", self.list_command))
    }

    /// Puts the worst first. Among equals, an event of the whole stack precedes single resources,
    /// and a burst follows the objects that are told apart.
    pub fn sort(&mut self) {
        self.items.sort_by_cached_key(|item| {
            let severity = if item.event.is_open() { item.severity } else { None };
            let place = (item.stack.clone(), item.address.clone());
            let among_objects = item.unmanaged.as_ref().map(|objects| (objects.count, !item.exposes));
            (
                !item.event.is_open(),
                Reverse(severity),
                among_objects,
                item.address.is_some(),
                item.event,
                item.kind,
                place,
            )
        });
    }

    fn tally(&self) -> String {
        let mut parts = Vec::new();
        let mut add = |word: &str, is_counted: &dyn Fn(&Item) -> bool| {
            let number: usize = self.items.iter().filter(|item| is_counted(item)).map(Item::weight).sum();
            if number > 0 {
                parts.push(format!("{number} {word}"));
            }
        };
        for severity in [Severity::High, Severity::Medium, Severity::Low] {
            add(&severity.to_string(), &|item| item.event.is_open() && item.severity == Some(severity));
        }
        add("reverted", &|item| item.event == Event::Reverted);
        add("cleared", &|item| item.event == Event::Cleared);
        let parts = parts.join(", ");
        let all = self.items.iter().map(Item::weight).sum();
        match self.topic {
            Topic::Digest => parts,
            Topic::Unmanaged => format!("{} ({parts})", count(all, "unmanaged object")),
            _ => format!("{} ({parts})", count(all, "finding")),
        }
    }
}

impl Item {
    /// `now` is the time of its alert.
    pub fn heading(&self, now: DateTime<Utc>) -> String {
        let severity = self.severity.map(|severity| severity.to_string());
        let (severity, event) = match self.event {
            Event::New => (severity, None),
            Event::Worsened => (severity, Some("worse")),
            Event::Changed => (severity, Some("changed again")),
            Event::Reminder => (severity, Some("still open")),
            Event::Reverted => (None, Some("reverted")),
            Event::Cleared => (None, Some("cleared")),
        };
        let label: Vec<&str> = severity.as_deref().into_iter().chain(event).collect();
        let sentence = self.sentence(now);
        if label.is_empty() { sentence } else { format!("[{}] {sentence}", label.join(", ")) }
    }

    /// Where the object is, and who changed it.
    pub fn provenance(&self) -> Vec<String> {
        let place = self.cloud.as_ref().and_then(provenance::place).map(|place| format!("Where: {place}"));
        // Nobody looks any further for the maker of what is over.
        let attribution = self.attribution.as_ref().filter(|_| self.event.is_open());
        place.into_iter().chain(provenance::changed_by(&self.changed_by, attribution)).collect()
    }

    /// Each address with its label.
    pub fn links(&self) -> Vec<(&str, &'static str)> {
        let own = self.link.as_deref().map(|url| (url, "Open in driftd"));
        let console = self.cloud.as_ref().and_then(Cloud::link).map(|url| (url, "Open in the console"));
        let pull_request = self.pull_request.as_deref().map(|url| (url, "Open the pull request"));
        own.into_iter().chain(pull_request).chain(console).collect()
    }

    /// Takes who made it from a later item of the same incident.
    pub fn attribute_as(&mut self, later: &Item) {
        self.changed_by.clone_from(&later.changed_by);
        self.attribution.clone_from(&later.attribution);
    }

    /// How many things it counts as.
    fn weight(&self) -> usize {
        self.unmanaged.as_ref().map_or(1, |objects| objects.count)
    }

    /// What happened, where, and by whom. An all-clear names nobody, who would seem to have cleared it.
    fn sentence(&self, now: DateTime<Utc>) -> String {
        if !self.event.is_open() {
            return self.summary.clone();
        }
        let place = self.cloud.as_ref().filter(|cloud| cloud.is_placed()).and_then(provenance::short_place);
        let (mut sentence, before_place) = match (&self.address, &self.opened) {
            (Some(address), Some(opened)) => (format!("{address}: {opened} was opened to the world"), " on "),
            _ => (self.summary.clone(), ": "),
        };
        sentence.extend(place.map(|place| format!("{before_place}{place}")));
        let pause = if self.opened.is_some() { "" } else { "," };
        sentence.extend(provenance::byline(&self.changed_by, now).map(|byline| format!("{pause} {byline}")));
        sentence
    }

    /// What changed, then what else there is to know.
    pub fn details(&self) -> impl Iterator<Item = &str> {
        self.changes.iter().flat_map(ChangeLine::in_full).chain(&self.notes).map(String::as_str)
    }
}
