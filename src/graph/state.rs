//! A state file (format 4), read into one row for each resource instance.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

use super::address::{Address, InstanceKey, Mode, ModulePath};

/// Planning a part of the state costs the square of this.
const DEEPEST_MODULE: usize = 100;

/// Holds secrets in the clear, so it does not implement `Debug`.
#[derive(Clone, Default, PartialEq)]
pub struct State {
    pub lineage: String,
    pub serial: u64,
    pub outputs: BTreeMap<String, Output>,
    /// Current objects of managed resources and data sources. Deposed objects are never refreshed.
    pub instances: BTreeMap<Address, Instance>,
    /// Objects that have been replaced, and are still to be destroyed.
    pub deposed: Vec<(Address, Instance)>,
    /// For each resource, the blocks that it depends on, directly or not.
    pub dependencies: BTreeMap<Address, BTreeSet<Address>>,
    /// The blocks that have `create_before_destroy`, be it their own or that of something which depends on them.
    pub created_first: BTreeSet<Address>,
}

#[derive(Clone, PartialEq, Deserialize)]
pub struct Output {
    #[serde(default)]
    pub value: Value,
    #[serde(default)]
    pub sensitive: bool,
}

#[derive(Clone, PartialEq)]
pub struct Instance {
    /// The provider configuration, as in `module.a.provider["host/hashicorp/aws"].alias`.
    pub provider: String,
    pub schema_version: u64,
    pub attributes: Value,
    /// What the provider says identifies the object. Null from an engine or a provider that has no such thing.
    pub identity: Value,
    /// The values that the state marks as sensitive, each with the keys and indexes that lead to it.
    pub sensitive_paths: Vec<Vec<InstanceKey>>,
}

#[derive(Debug, thiserror::Error)]
pub enum StateError {
    // The parser's own message can quote a value, and values can be secrets.
    #[error("the state is cut off or is not a state file (line {line}, column {column})")]
    Malformed { line: usize, column: usize },
    #[error("the state nests a value deeper than the limit of 128 levels (line {line}, column {column})")]
    TooDeep { line: usize, column: usize },
    #[error(
        "entry {0} of the state's `resources` has no valid address, or is over {DEEPEST_MODULE} modules deep"
    )]
    Address(usize),
    #[error("the state has format version {0}, and only version 4 (Terraform 0.12 and later) can be read")]
    Version(u64),
    #[error("the state is encrypted")]
    Encrypted,
}

impl State {
    pub fn parse(text: &str) -> Result<State, StateError> {
        let file: StateFile = serde_json::from_str(text).map_err(|error| {
            let (line, column) = (error.line(), error.column());
            if error.to_string().starts_with("recursion limit") {
                StateError::TooDeep { line, column }
            } else {
                StateError::Malformed { line, column }
            }
        })?;
        if file.encryption_version.is_some() {
            return Err(StateError::Encrypted);
        }
        if file.version != 4 {
            return Err(StateError::Version(file.version));
        }
        let mut state =
            State { lineage: file.lineage, serial: file.serial, outputs: file.outputs, ..State::default() };
        for (position, resource) in file.resources.into_iter().enumerate() {
            state.add(resource).ok_or(StateError::Address(position))?;
        }
        Ok(state)
    }

    pub fn managed(&self) -> impl Iterator<Item = (&Address, &Instance)> {
        self.instances.iter().filter(|(address, _)| address.is_managed())
    }

    /// None for an address that could be neither read back from the database nor given to the engine.
    fn add(&mut self, resource: ResourceEntry) -> Option<()> {
        let ResourceEntry { module, mode, resource_type, name, provider, instances } = resource;
        let address = Address { module, mode, resource_type, name, key: None };
        if address.module.0.len() > DEEPEST_MODULE || !address.reads_back() {
            return None;
        }
        for entry in instances {
            let instance = Instance {
                provider: entry.provider.unwrap_or_else(|| provider.clone()),
                schema_version: entry.schema_version,
                attributes: entry.attributes,
                identity: entry.identity,
                sensitive_paths: entry.sensitive_attributes.iter().flatten().map(read_path).collect(),
            };
            let keyed = Address { key: entry.index_key, ..address.clone() };
            if entry.deposed.is_some() {
                self.deposed.push((keyed, instance));
                continue;
            }
            let recorded = entry.dependencies.iter().filter_map(|text| text.parse::<Address>().ok());
            self.dependencies.entry(address.clone()).or_default().extend(recorded.map(|found| found.block()));
            self.created_first.extend(entry.create_before_destroy.then(|| address.block()));
            self.instances.insert(keyed, instance);
        }
        Some(())
    }
}

impl Instance {
    /// The provider's source address, such as `registry.terraform.io/hashicorp/aws`.
    pub fn provider_source(&self) -> &str {
        let quoted = self.provider.rsplit_once("provider[\"").and_then(|(_, rest)| rest.split_once('"'));
        quoted.map_or(&self.provider, |(source, _)| source)
    }
}

/// A step that cannot be read ends the path, which then marks more rather than less.
fn read_path(steps: &Value) -> Vec<InstanceKey> {
    let read_step = |step: &Value| {
        let key = &step["value"];
        InstanceKey::deserialize(key.get("value").unwrap_or(key)).ok()
    };
    steps.as_array().into_iter().flatten().map_while(read_step).collect()
}

#[derive(Deserialize)]
struct StateFile {
    #[serde(default)]
    version: u64,
    #[serde(default)]
    lineage: String,
    #[serde(default)]
    serial: u64,
    #[serde(default)]
    outputs: BTreeMap<String, Output>,
    #[serde(default)]
    resources: Vec<ResourceEntry>,
    encryption_version: Option<Value>,
}

#[derive(Deserialize)]
struct ResourceEntry {
    #[serde(default)]
    module: ModulePath,
    mode: Mode,
    #[serde(rename = "type")]
    resource_type: String,
    name: String,
    #[serde(default)]
    provider: String,
    #[serde(default)]
    instances: Vec<InstanceEntry>,
}

#[derive(Deserialize)]
struct InstanceEntry {
    index_key: Option<InstanceKey>,
    deposed: Option<String>,
    provider: Option<String>,
    #[serde(default)]
    schema_version: u64,
    #[serde(default)]
    attributes: Value,
    #[serde(default)]
    identity: Value,
    sensitive_attributes: Option<Vec<Value>>,
    #[serde(default)]
    dependencies: Vec<String>,
    #[serde(default)]
    create_before_destroy: bool,
}

#[cfg(test)]
pub(crate) mod tests {
    use serde_json::json;

    use super::*;

    /// A state from lines of `address: dependency dependency`.
    pub fn state_of(lines: &[&str]) -> State {
        let mut state = State::default();
        for line in lines {
            let (address, dependencies) = line.split_once(':').unwrap_or((line, ""));
            let address: Address = address.parse().unwrap();
            let dependencies = dependencies.split_whitespace().map(|text| text.parse().unwrap());
            state.dependencies.entry(address.resource()).or_default().extend(dependencies);
            let attributes = json!({ "id": address.to_string() });
            let instance = Instance {
                provider: String::new(),
                schema_version: 0,
                attributes,
                identity: Value::Null,
                sensitive_paths: vec![],
            };
            state.instances.insert(address, instance);
        }
        state
    }

    #[test]
    fn instances_are_read_with_their_provider_and_marks() {
        let file = json!({ "version": 4, "serial": 7, "lineage": "l", "new_field": 1, "resources": [{
            "module": "module.a[\"x.y\"]", "mode": "managed", "type": "t", "name": "n",
            "instances": [
                { "index_key": 0, "provider": "provider[\"host/ns/p\"].eu[\"k\"]", "attributes": { "id": "new" },
                  "dependencies": ["module.a.t.m"],
                  "sensitive_attributes": [[{ "type": "get_attr", "value": "tags" },
                                            { "type": "index", "value": { "value": "K", "type": "string" } }]] },
                { "index_key": 0, "deposed": "00000001", "attributes": { "id": "old" } }] }] });
        let state = State::parse(&file.to_string()).unwrap();
        let instance = &state.instances[&r#"module.a["x.y"].t.n[0]"#.parse().unwrap()];
        assert_eq!((state.serial, instance.provider_source()), (7, "host/ns/p"));
        assert_eq!(instance.attributes["id"], "new");
        assert_eq!(instance.sensitive_paths, [["tags", "K"].map(|key| InstanceKey::Name(key.into()))]);
    }

    #[test]
    fn addresses_and_nesting_that_no_engine_writes_are_refused() {
        let refusal = |module: &str, name: &str, attributes: &str| {
            let address =
                format!(r#""module": "{module}", "mode": "managed", "type": "t", "name": "{name}""#);
            let resource = format!(r#"{{ {address}, "instances": [{{ "attributes": {attributes} }}] }}"#);
            let parsed = State::parse(&format!(r#"{{ "version": 4, "resources": [{resource}] }}"#));
            parsed.err().map(|error| error.to_string()).unwrap_or_default()
        };
        assert_eq!(refusal(&"module.a.".repeat(DEEPEST_MODULE), "n", "1"), "");
        assert!(refusal(&"module.a.".repeat(50_000), "n", "1").contains("100 modules deep"));
        assert!(refusal("", "n", &"[".repeat(50_000)).contains("128 levels"));
        for name in ["", "a b", "a[0]", "9"] {
            assert!(refusal("", name, "1").contains("entry 0"), "{name}");
        }
    }

    #[test]
    fn unreadable_states_are_refused_without_quoting_them() {
        for (text, cause) in [
            (r#"{"version": 4, "serial": "hunter2"}"#, "not a state file"),
            (r#"{"version": 4, "resources": ["#, "cut off"),
            (r#"{"version": 3}"#, "format version 3"),
            (r#"{"serial": 1, "encryption_version": "v0"}"#, "encrypted"),
        ] {
            let message = State::parse(text).err().unwrap().to_string();
            assert!(message.contains(cause) && !message.contains("hunter2"), "{message}");
        }
    }
}
