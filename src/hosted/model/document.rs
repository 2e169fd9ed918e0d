//! A whole state file as rows of JSON text, and back. What goes in comes out equal.
//!
//! A resource instance is one row, named by its address: a resource entry with only that instance's
//! objects, current and deposed. Each output is a row, and the remaining fields are one more.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::json::{self, Fields};
use crate::graph::address::{Address, InstanceKey, Mode, ModulePath};
use crate::graph::dependencies::Graph;
use crate::graph::state::State;

pub(super) const HEADER: &str = ":header";
/// The instances' order, kept only where it is not the engine's own.
pub(super) const ORDER: &str = ":order";
/// The only row of a state that the client encrypted.
const ENCRYPTED: &str = ":encrypted";
const OUTPUT: &str = "output:";

/// Holds secrets in the clear, so it does not implement `Debug`. The default is "no state yet".
#[derive(Clone, Default, PartialEq)]
pub struct Document {
    pub lineage: String,
    pub serial: u64,
    pub rows: BTreeMap<String, String>,
}

/// No variant quotes a value, which could be a secret.
#[derive(Debug, thiserror::Error)]
pub enum DocumentError {
    #[error("the state is cut off or is not a JSON object (line {line}, column {column})")]
    Malformed { line: usize, column: usize },
    #[error("the state's `{0}` is missing, or is not as the engine writes it")]
    Field(&'static str),
    #[error("entry {0} of the state's `resources` is not as the engine writes it")]
    Resource(usize),
    #[error("the state lists {0} twice")]
    Repeated(String),
    #[error("the state has format version {0}, and only version 4 (Terraform 0.12 and later) can be hosted")]
    Version(u64),
}

/// None for a row that is no resource instance.
pub fn address_of(row: &str) -> Option<Address> {
    row.parse().ok()
}

pub fn output_row(name: &str) -> String {
    format!("{OUTPUT}{name}")
}

pub(super) fn output_of(row: &str) -> Option<&str> {
    row.strip_prefix(OUTPUT)
}

/// Whether `text` can stand in a state's `outputs`.
pub fn is_output_entry(text: &str) -> bool {
    serde_json::from_str::<Fields<'_>>(text).is_ok_and(|entry| entry.get("value").is_some())
}

impl Document {
    pub fn parse(text: &str) -> Result<Document, DocumentError> {
        let document = Document::parse_errored(text)?;
        if document.lineage.is_empty() { Err(DocumentError::Field("lineage")) } else { Ok(document) }
    }

    /// For an `errored.tfstate`, which has no lineage if the engine never stored a state.
    pub fn parse_errored(text: &str) -> Result<Document, DocumentError> {
        let text = text.trim_start_matches('\u{feff}');
        let malformed = |error: serde_json::Error| DocumentError::Malformed {
            line: error.line(),
            column: error.column(),
        };
        // Checked as it came: dropping the blanks could make valid what is not.
        serde_json::from_str::<IgnoredAny>(text).map_err(malformed)?;
        let text = json::compact(text);
        let top: Fields<'_> = serde_json::from_str(&text).map_err(malformed)?;
        let is_encrypted = top.get("encryption_version").is_some();
        match if is_encrypted { 4 } else { field(&top, "version")? } {
            4 => {}
            other => return Err(DocumentError::Version(other)),
        }
        let mut document = Document {
            lineage: field(&top, "lineage")?,
            serial: field(&top, "serial")?,
            rows: BTreeMap::new(),
        };
        if document.lineage.contains(char::is_control) {
            return Err(DocumentError::Field("lineage"));
        }
        if is_encrypted {
            field::<String>(&top, "encrypted_data")?;
            document.rows.insert(ENCRYPTED.to_owned(), text.clone());
            return Ok(document);
        }
        for (name, entry) in field::<Option<Fields<'_>>>(&top, "outputs")?.unwrap_or_default().0 {
            if name.contains(char::is_control) || !is_output_entry(entry.get()) {
                return Err(DocumentError::Field("outputs"));
            }
            document.rows.insert(output_row(&name), entry.get().to_owned());
        }
        document.add_resources(field::<Option<_>>(&top, "resources")?.unwrap_or_default())?;
        let mut blanks = vec![("serial", "0"), ("lineage", "\"\"")];
        let is_filled = |(name, _): &(&str, &str)| top.get(name).is_some_and(|value| value != "null");
        blanks.extend([("outputs", "{}"), ("resources", "[]")].into_iter().filter(is_filled));
        document.rows.insert(HEADER.to_owned(), top.with(&blanks));
        Ok(document)
    }

    /// The state file. It fails only on a row that `parse` did not make.
    pub fn render(&self) -> Result<String, serde_json::Error> {
        if let Some(whole) = self.rows.get(ENCRYPTED) {
            return Ok(whole.clone());
        }
        let header: Fields<'_> = serde_json::from_str(self.rows.get(HEADER).map_or("{}", String::as_str))?;
        let (serial, lineage) = (self.serial.to_string(), json::string(&self.lineage));
        let outputs =
            json::object(self.rows.iter().filter_map(|(row, entry)| Some((output_of(row)?, entry.as_str()))));
        let resources = self.render_resources()?;
        let parts =
            [("serial", &*serial), ("lineage", &lineage), ("outputs", &outputs), ("resources", &resources)];
        let parts: Vec<_> = parts.into_iter().filter(|(_, value)| !matches!(*value, "{}" | "[]")).collect();
        Ok(header.with(&parts))
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn is_encrypted(&self) -> bool {
        self.rows.contains_key(ENCRYPTED)
    }

    pub fn instances(&self) -> impl Iterator<Item = (Address, &String)> {
        self.rows.iter().filter_map(|(row, body)| Some((address_of(row)?, body)))
    }

    /// Which resource depends on which, deposed objects included. It knows no instances.
    pub fn graph(&self) -> Graph {
        #[derive(Deserialize)]
        struct Row {
            instances: Vec<Object>,
        }
        let mut state = State::default();
        for (address, body) in self.instances() {
            let objects = serde_json::from_str(body).map_or(Vec::new(), |row: Row| row.instances);
            let recorded = objects.into_iter().flat_map(|object| object.dependencies).flatten();
            let blocks = recorded.filter_map(|text| Some(address_of(&text)?.block()));
            state.dependencies.entry(address.resource()).or_default().extend(blocks);
        }
        Graph::of(&state)
    }

    /// The rows that the two do not have alike.
    pub fn differences<'a>(&'a self, other: &'a Document) -> BTreeSet<&'a String> {
        let changed = self.rows.iter().filter(|(row, body)| other.rows.get(*row) != Some(body));
        changed
            .map(|(row, _)| row)
            .chain(other.rows.keys().filter(|row| !self.rows.contains_key(*row)))
            .collect()
    }

    fn add_resources(&mut self, entries: Vec<&RawValue>) -> Result<(), DocumentError> {
        let (mut order, mut resources) = (Vec::new(), BTreeSet::new());
        for (position, entry) in entries.into_iter().enumerate() {
            let (resource, rows) = split_resource(entry.get()).ok_or(DocumentError::Resource(position))?;
            if let Some(repeated) = resources.replace(resource) {
                return Err(DocumentError::Repeated(repeated.to_string()));
            }
            for (address, body) in rows {
                let row = address.to_string();
                self.rows.insert(row.clone(), body);
                order.push((engines_order(address), row));
            }
        }
        if !order.is_sorted() {
            self.rows.insert(ORDER.to_owned(), json::array(order.iter().map(|(_, row)| json::string(row))));
        }
        Ok(())
    }

    fn render_resources(&self) -> Result<String, serde_json::Error> {
        let listed: Vec<String> = serde_json::from_str(self.rows.get(ORDER).map_or("[]", String::as_str))?;
        let places: HashMap<&String, usize> = listed.iter().zip(0..).collect();
        let mut instances = Vec::with_capacity(self.rows.len());
        for (row, body) in &self.rows {
            let place = places.get(row).copied().unwrap_or(usize::MAX);
            instances.extend(address_of(row).map(|address| (place, engines_order(address), body)));
        }
        instances.sort_unstable();

        let (mut resources, mut found) = (Vec::new(), HashMap::new());
        for (_, (resource, _), body) in &instances {
            let row: Fields<'_> = serde_json::from_str(body)?;
            let objects: Vec<&RawValue> = serde_json::from_str(row.get("instances").unwrap_or("[]"))?;
            let place = *found.entry(resource).or_insert(resources.len());
            if place == resources.len() {
                resources.push((row, Vec::new()));
            }
            resources[place].1.extend(objects.into_iter().map(RawValue::get));
        }
        let entries =
            resources.iter().map(|(row, objects)| row.with(&[("instances", &json::array(objects))]));
        Ok(json::array(entries))
    }
}

/// A resource's address, with its parts in the order by which the engine sorts a state.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Rank {
    module: String,
    is_managed: bool,
    resource_type: String,
    name: String,
    mode: Mode,
}

#[derive(Deserialize)]
struct Resource<'a> {
    #[serde(default)]
    module: ModulePath,
    mode: Mode,
    #[serde(rename = "type")]
    resource_type: String,
    name: String,
    #[serde(borrow)]
    instances: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
struct Object {
    index_key: Option<InstanceKey>,
    deposed: Option<String>,
    dependencies: Option<Vec<String>>,
}

fn field<'a, T: Deserialize<'a>>(fields: &Fields<'a>, name: &'static str) -> Result<T, DocumentError> {
    serde_json::from_str(fields.get(name).unwrap_or("null")).map_err(|_| DocumentError::Field(name))
}

/// A resource and its rows, in their order. One without instances still has a row.
fn split_resource(entry: &str) -> Option<(Address, Vec<(Address, String)>)> {
    let fields: Fields<'_> = serde_json::from_str(entry).ok()?;
    let Resource { module, mode, resource_type, name, instances } = serde_json::from_str(entry).ok()?;
    let resource = Address { module, mode, resource_type, name, key: None };
    if !resource.reads_back() {
        return None;
    }

    let mut groups: Vec<(Option<InstanceKey>, Vec<&str>)> = Vec::new();
    let (mut places, mut seen) = (BTreeMap::new(), BTreeSet::new());
    for text in instances.into_iter().map(RawValue::get) {
        let object: Object = serde_json::from_str(text).ok()?;
        if !text.starts_with('{') || !seen.insert((object.index_key.clone(), object.deposed)) {
            return None;
        }
        let place = *places.entry(object.index_key.clone()).or_insert(groups.len());
        if place == groups.len() {
            groups.push((object.index_key, Vec::new()));
        }
        groups[place].1.push(text);
    }
    if groups.is_empty() {
        groups.push((None, Vec::new()));
    }
    let row = |(key, objects): (_, Vec<&str>)| {
        (Address { key, ..resource.clone() }, fields.with(&[("instances", &json::array(objects))]))
    };
    let rows = groups.into_iter().map(row).collect();
    Some((resource, rows))
}

fn engines_order(address: Address) -> (Rank, Option<InstanceKey>) {
    let is_managed = address.is_managed();
    let Address { module, mode, resource_type, name, key } = address;
    (Rank { module: module.to_string(), is_managed, resource_type, name, mode }, key)
}
