//! What an alert says of an unmanaged object, and of a burst of them.

use super::{UnmanagedEvents, severity};
use crate::alert::wording::{self, bare_item, by_type, digest, line, quoted};
use crate::alert::{Item, Objects, Route};
use crate::drift::model::unmanaged::Unmanaged;
use crate::text::{count, shorten};

const LONGEST_NAME: usize = 120;
/// How many of a burst's objects are named.
const MOST_EXAMPLES: usize = 10;

pub(super) struct Wording<'a> {
    pub route: &'a Route,
    pub events: &'a UnmanagedEvents<'a>,
}

impl Wording<'_> {
    pub fn object(&self, object: &Unmanaged) -> Item {
        // A name can be the value of a tag.
        let name = Some(&object.name).filter(|name| self.route.values && !name.is_empty());
        let objects = Objects {
            count: 1,
            resource_type: Some(line(&object.resource_type)),
            name: name.map(|name| shorten(name, LONGEST_NAME)),
        };
        let exposure = if object.exposes { " and exposed" } else { "" };
        // A daemon edits no code.
        let patch = if self.events.base_url.is_some() { " --patch" } else { "" };
        let summary = format!("{} is new{exposure}, and no code manages it", label(&objects));
        Item {
            severity: Some(severity(object)),
            exposes: object.exposes,
            cloud: wording::cloud(self.route, Some(&object.cloud)),
            changed_by: wording::candidates(&object.changed_by),
            attribution: wording::attribution(self.route, object.attribution.as_ref()),
            notes: Vec::from_iter(object.reason.as_deref().filter(|_| self.route.values).map(line)),
            commands: vec![self.command(&format!("adopt {}{patch}", quoted(&object.id)))],
            link: self.link(&format!("?q={}", object.id)),
            unmanaged: Some(objects),
            ..bare_item(object.id.clone(), Some(object.stack.clone()), &summary)
        }
    }

    /// The worst comes first in `objects`. `is_the_rest` if others of the same run are told apart.
    pub fn burst(&self, objects: &[&Unmanaged], is_the_rest: bool) -> Item {
        let examples: Vec<Item> =
            objects.iter().take(MOST_EXAMPLES).map(|object| self.object(object)).collect();
        let mut notes = vec![by_type(objects.iter().map(|object| object.resource_type.as_str()))];
        notes.extend(examples.iter().map(|item| line(&item.heading(self.events.now))));
        let mut commands = vec![self.list_command()];
        commands.extend(examples.into_iter().flat_map(|item| item.commands));
        let ids: String = objects.iter().map(|object| object.id.as_str()).collect();
        let stack = objects.first().map(|worst| worst.stack.clone());
        let more = if is_the_rest { " more" } else { "" };
        let summary = format!("{}{more} objects are new, and no code manages them", objects.len());
        Item {
            severity: objects.first().map(|worst| severity(worst)),
            exposes: objects.iter().any(|object| object.exposes),
            notes,
            commands,
            link: self.link("?show=new"),
            unmanaged: Some(Objects { count: objects.len(), resource_type: None, name: None }),
            ..bare_item(
                format!("unmanaged:{}", digest(&ids)),
                stack.filter(|stack| objects.iter().all(|object| object.stack == *stack)),
                &summary,
            )
        }
    }

    pub fn list_command(&self) -> String {
        self.command("unmanaged")
    }

    fn command(&self, arguments: &str) -> String {
        wording::command(arguments, self.events.base_url)
    }

    fn link(&self, rest: &str) -> Option<String> {
        self.events.base_url.map(|base| format!("{}/unmanaged{rest}", base.trim_end_matches('/')))
    }
}

/// The all-clear that will end an incident, but for the reason.
pub(super) fn all_clear(open: &Item) -> Item {
    let summary = open.unmanaged.as_ref().map(label).unwrap_or_default();
    Item { summary, ..wording::all_clear(open) }
}

/// Such as `aws_s3_bucket "logs"`, or `12 unmanaged objects`.
fn label(objects: &Objects) -> String {
    match (&objects.resource_type, &objects.name) {
        (Some(resource_type), Some(name)) => format!("{resource_type} \"{name}\""),
        (Some(resource_type), None) => resource_type.clone(),
        (None, _) => count(objects.count, "unmanaged object"),
    }
}
