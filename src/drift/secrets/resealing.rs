//! Taking out of stored records what was not known for a secret when they were written.
//!
//! Records are read as plain JSON, so that every field that is not a value stays as it is.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::settings::is_flag;
use super::{Scrubber, Unsealer, is_sealed, shown};
use crate::drift::model::finding::{MASK, UNKNOWN};
use crate::drift::model::path::AttributePath;
use crate::drift::model::values::{KeyPaths, is_empty, leaves, without_types};
use crate::drift::view::{Knowledge, ResourceView};
use crate::graph::address::Address;
use crate::graph::state::State;

/// Fields that hold free text, which may quote the engine or a value.
const FREE_TEXT: [&str; 10] = [
    "reason",
    "notes",
    "error",
    "detail",
    "commands",
    "cloud_commands",
    "removes",
    "effects",
    "warnings",
    "patch",
];
/// In evidence, and in a change.
const SIDES: [[&str; 3]; 2] = [["/delta/before", "/delta/after", "/other"], ["/state", "/real", "/code"]];
/// In the cached normal plan, and in that of the code.
const KEPT_SIDES: [&str; 4] =
    ["/movement/before", "/movement/after", "/change/movement/before", "/change/movement/after"];

/// For one stack.
pub struct Resealer<'a> {
    stack: &'a str,
    knowledge: &'a Knowledge<'a>,
    /// They show which elements of a list follow a flag.
    baselines: &'a BTreeMap<Address, Value>,
    scrubber: Scrubber,
}

/// Where a stored difference is.
#[derive(Deserialize)]
struct Place {
    path: AttributePath,
    #[serde(default)]
    inside: AttributePath,
    #[serde(default)]
    element: bool,
}

impl Knowledge<'_> {
    /// Notes each path at which a finding's grounds show a sealed value turning into one in the clear.
    pub fn inherit_paths(&mut self, grounds: &Value) {
        let Ok(address) = Address::deserialize(&grounds["state_address"]) else { return };
        for delta in grounds["evidence"].as_array().into_iter().flatten().map(|evidence| &evidence["delta"]) {
            let Ok(place) = Place::deserialize(delta) else { continue };
            for (path, before) in leaves(&AttributePath::default(), &delta["before"]) {
                let is_exposed = path.find(&delta["after"]).is_some_and(is_clear);
                if is_exposed
                    && is_sealed(before)
                    && let Some(seal) = before.as_str()
                {
                    let path = place.value_path().join(&path.0);
                    self.record.add(&address, &KeyPaths::from_iter([path.clone()]), &Value::Null, self.key);
                    self.record.inherited.push((address.clone(), path, seal.to_owned()));
                }
            }
        }
    }

    /// Drops the inherited paths whose sealed value the state still has, and which is no secret.
    pub fn review_inherited_paths(&mut self, state: &State) {
        for (address, path, seal) in std::mem::take(&mut self.record.inherited) {
            let Some(instance) = state.instances.get(&address) else { continue };
            let value = Unsealer::new(self.key, [&without_types(&instance.attributes)]).open(&seal.into());
            if !is_sealed(&value) && !self.secrets.is_copy(&value) && instance.sensitive_paths.is_empty() {
                self.record.remove(&address, &path);
            }
        }
    }
}

impl<'a> Resealer<'a> {
    pub fn new(
        stack: &'a str,
        knowledge: &'a Knowledge<'a>,
        baselines: &'a BTreeMap<Address, Value>,
    ) -> Self {
        Resealer { stack, knowledge, baselines, scrubber: knowledge.secrets.scrubber() }
    }

    pub fn baseline(&self, address: &Address, object: &Value) -> Value {
        let sides = Vec::from_iter(self.baselines.get(address).into_iter().chain([object]));
        self.knowledge.view(address, &KeyPaths::default(), &sides).seal(&AttributePath::default(), object)
    }

    pub fn text(&self, text: &str) -> String {
        self.scrubber.scrub(text)
    }

    /// Any record with findings, grounds, changes or alerts in it. Those of other stacks are left alone.
    pub fn record(&self, record: &mut Value) {
        let Value::Object(fields) = record else {
            return record.as_array_mut().into_iter().flatten().for_each(|item| self.record(item));
        };
        if fields.get("stack").and_then(Value::as_str).is_some_and(|stack| stack != self.stack) {
            return;
        }
        let address =
            ["address", "state_address"].iter().find_map(|name| fields.get(*name)?.as_str()?.parse().ok());
        for (name, field) in fields {
            match (name.as_str(), field) {
                ("changes" | "evidence", Value::Array(items)) => {
                    let view = self.view(address.as_ref().unwrap_or(&Address::of_no_type()));
                    for item in items {
                        difference(item, &view);
                        item.pointer_mut("/addition/import_id").into_iter().for_each(|id| self.free_text(id));
                    }
                }
                ("cloud", Value::Object(cloud)) => self.cloud(cloud),
                (name, field @ (Value::String(_) | Value::Array(_))) if FREE_TEXT.contains(&name) => {
                    self.free_text(field)
                }
                // A plan that is kept for later scans has its changes by address.
                (name, field) if KEPT_SIDES.iter().any(|side| field.pointer(side).is_some()) => {
                    let address = name.parse().unwrap_or_else(|_| Address::of_no_type());
                    for side in KEPT_SIDES {
                        if let Some(object) = field.pointer_mut(side) {
                            *object = self.baseline(&address, object);
                        }
                    }
                }
                (_, field) => self.record(field),
            }
        }
    }

    /// A link may hold any part of the identity, and encoded.
    fn cloud(&self, cloud: &mut Map<String, Value>) {
        let mut has_secret = false;
        for (name, part) in cloud.iter_mut().filter(|(name, _)| *name != "provider") {
            let Value::String(text) = part else { continue };
            if name == "url" {
                let decoded = percent_decode_str(text).decode_utf8_lossy();
                has_secret |= self.text(&decoded) != decoded;
            } else if self.text(text) != *text {
                *text = MASK.to_owned();
                has_secret = true;
            }
        }
        if has_secret {
            cloud.remove("url");
        }
    }

    fn free_text(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.free_text(item)),
            _ => {}
        }
    }

    fn view(&self, address: &Address) -> ResourceView<'_> {
        self.knowledge.view(address, &KeyPaths::default(), self.baselines.get(address).as_slice())
    }
}

impl Place {
    fn value_path(&self) -> AttributePath {
        let place = self.path.join(&self.inside.0);
        if self.element { place.index(0) } else { place }
    }
}

/// A piece of evidence, a change, or an alert's line about one.
fn difference(item: &mut Value, view: &ResourceView<'_>) {
    let [of_evidence, of_change] = SIDES;
    if let Ok(place) = Place::deserialize(&item["delta"]) {
        return reseal(item, of_evidence, &place, view, Value::clone);
    }
    let Some(text) = item["text"].as_str().map(str::to_owned) else {
        return Place::deserialize(&*item)
            .iter()
            .for_each(|place| reseal(item, of_change, place, view, shown));
    };
    // An alert's text is cut short, so it cannot be masked. It stays only if its values hold no secret.
    let name = item["path"].as_str().unwrap_or_default().to_owned();
    let (path, inside) = name.split_once(" › ").unwrap_or((&name, ""));
    let element = [": + ", ": - "].iter().any(|sign| text.starts_with(&format!("{name}{sign}")));
    let stored = item["values"].clone();
    match (path.parse(), inside.parse()) {
        (Ok(path), Ok(inside)) => {
            reseal(&mut item["values"], of_change, &Place { path, inside, element }, view, shown)
        }
        _ => item["values"] = Value::Null,
    }
    let quotes_values = element || text.contains(" → ") || item["lines"].is_array();
    if quotes_values && (stored.is_null() || stored != item["values"]) {
        item["text"] = format!("{name}: changed").into();
        item.as_object_mut().map(|fields| fields.remove("lines"));
    }
}

fn reseal(
    holder: &mut Value,
    sides: [&str; 3],
    place: &Place,
    view: &ResourceView<'_>,
    finish: fn(&Value) -> Value,
) {
    // An element that came or went has lost its position, so any of them may have followed the flag.
    let may_be_argument = place.element && view.has_secret_argument(&place.path.join(&place.inside.0));
    for side in sides {
        if let Some(value) = holder.pointer_mut(side) {
            let is_argument = may_be_argument && value.as_str().is_some_and(|text| !is_flag(text));
            let sealed =
                if is_argument { view.seal_whole(value) } else { view.seal(&place.value_path(), value) };
            *value = finish(&sealed);
        }
    }
}

fn is_clear(value: &Value) -> bool {
    !(is_empty(value) || is_sealed(value) || *value == UNKNOWN || *value == MASK)
}
