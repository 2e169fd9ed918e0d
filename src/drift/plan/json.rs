//! Reading the JSON of `show -json`. Unknown fields and actions are kept apart, never guessed at.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::configuration::Configuration;
use super::{Diff, Object, Plan, PlannedAction, ResourceChange};
use crate::drift::model::finding::UNKNOWN;
use crate::drift::model::path::AttributePath;
use crate::drift::model::values::{KeyPaths, is_unset};
use crate::graph::address::{Address, Mode};

/// Parts of a plan that are known to do nothing when it is applied.
const INERT_PARTS: [&str; 6] =
    ["terraform_version", "planned_values", "relevant_attributes", "checks", "applyable", "complete"];
const INERT_CHANGE_FIELDS: [&str; 3] = ["before_identity", "after_identity", "generated_config"];

#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    // The parser's own message can quote a value, and values can be secrets.
    #[error("the plan JSON is cut off, or is not JSON (line {line}, column {column})")]
    Malformed { line: usize, column: usize },
    #[error("the plan JSON's {0} is not laid out as the engine writes it")]
    Part(&'static str),
    #[error("the plan JSON has format version {0}, and only versions 0 and 1 can be read; upgrade driftd")]
    Version(String),
    #[error("this JSON is not a plan; make one with `plan -out=FILE`, then `show -json FILE`")]
    NotAPlan,
}

impl Plan {
    pub fn parse(text: &str) -> Result<Plan, PlanError> {
        Plan::read(text, Values::All)
    }

    /// Leaves the values of changes that do nothing null. They are most of a large stack's plan.
    pub fn parse_pending(text: &str) -> Result<Plan, PlanError> {
        Plan::read(text, Values::OfPending)
    }

    /// Leaves the values of managed resources null. [`Plan::change`] and [`Plan::sides`] have them.
    pub fn parse_packed(text: &str) -> Result<Plan, PlanError> {
        Plan::read(text, Values::Packed)
    }

    fn read(text: &str, values: Values) -> Result<Plan, PlanError> {
        let mut parts = Parts::of(text)?;
        let mut plan = Plan {
            errored: parts.take("errored")?,
            made_at: parts.take("timestamp")?,
            configuration: Configuration::new(parts.take("configuration")?),
            checks: parts.0.get("checks").map(|part| super::checks::read(part.get())).unwrap_or_default(),
            ..Plan::default()
        };
        let variables: BTreeMap<String, Value> = parts.take("variables")?;
        plan.variables = variables.into_iter().map(|(name, entry)| (name, entry["value"].clone())).collect();
        for entry in parts.take_changes("resource_changes")? {
            let entry = entry?;
            if entry.deposed.is_some() {
                plan.deposed.push(entry.address);
                continue;
            }
            // OpenTofu 1.11 lists these. Every plan and apply opens them, and no state has them.
            if entry.address.mode == Mode::Ephemeral && entry.change.actions == ["open"] {
                continue;
            }
            let (address, mut change) = entry.read(&mut plan.unrecognised);
            if values == Values::OfPending && change.does_nothing() {
                (change.movement.before, change.movement.after) = Default::default();
            }
            if values.packs(&address) {
                plan.add_packed_change(address, change);
            } else {
                plan.changes.insert(address, change);
            }
        }
        for entry in parts.take_changes("resource_drift")? {
            let entry = entry?;
            if entry.deposed.is_some() {
                continue;
            }
            let (address, mut change) = entry.read(&mut Vec::new());
            if values.packs(&address) {
                let Diff { before, after, sensitive, .. } = &mut change.movement;
                [before, after]
                    .into_iter()
                    .for_each(|side| plan.add_packed_side(&address, sensitive, side.take()));
            }
            plan.drift.insert(address, change);
        }
        plan.add_objects(parts.take::<PriorState<'_>>("prior_state")?.values.root_module, values)?;
        for (name, entry) in parts.take::<BTreeMap<String, MovementEntry>>("output_changes")? {
            plan.outputs.insert(name, entry.read(&mut plan.unrecognised));
        }
        let may_act = |(name, raw): &(String, &RawValue)| {
            !INERT_PARTS.contains(&name.as_str())
                && !serde_json::from_str(raw.get()).is_ok_and(|part| is_unset(&part))
        };
        plan.unrecognised.extend(parts.0.into_iter().filter(may_act).map(|(name, _)| name));
        Ok(plan)
    }

    fn add_objects(&mut self, module: ModuleEntry<'_>, wanted: Values) -> Result<(), PlanError> {
        for entry in module.resources {
            let entry: ObjectEntry =
                serde_json::from_str(entry.get()).map_err(|_| PlanError::Part("prior_state"))?;
            if entry.deposed_key.is_some() {
                continue;
            }
            let ObjectEntry {
                address,
                provider_name: provider,
                schema_version,
                mut values,
                sensitive,
                depends_on,
                ..
            } = entry;
            if wanted.packs(&address) {
                self.add_packed_side(&address, &sensitive, values.take());
            }
            self.objects.insert(address, Object { provider, schema_version, values, sensitive, depends_on });
        }
        module.child_modules.into_iter().try_for_each(|child| self.add_objects(child, wanted))
    }
}

/// Which of a plan's values are kept, and how.
#[derive(Clone, Copy, PartialEq)]
enum Values {
    All,
    OfPending,
    Packed,
}

impl Values {
    fn packs(self, address: &Address) -> bool {
        self == Values::Packed && address.is_managed()
    }
}

impl PlannedAction {
    fn read(actions: &[String]) -> PlannedAction {
        match actions.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["no-op"] => PlannedAction::NoOp,
            ["create"] => PlannedAction::Create,
            ["read"] => PlannedAction::Read,
            ["update"] => PlannedAction::Update,
            ["delete"] => PlannedAction::Delete,
            ["forget"] => PlannedAction::Forget,
            ["delete", "create"] => PlannedAction::Replace { create_first: false },
            ["create", "delete"] => PlannedAction::Replace { create_first: true },
            ["forget", "create"] | ["create", "forget"] => PlannedAction::ForgetAndCreate,
            _ => PlannedAction::Other(actions.join(" and ")),
        }
    }
}

/// A plan's top-level fields that have not been taken yet.
struct Parts<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Parts<'a> {
    /// Refuses what is no plan, or is in a format that driftd does not know.
    fn of(text: &'a str) -> Result<Parts<'a>, PlanError> {
        let mut parts = Parts(serde_json::from_str(text).map_err(|error| match error.is_data() {
            true => PlanError::NotAPlan,
            false => PlanError::Malformed { line: error.line(), column: error.column() },
        })?);
        let version: String = parts.take("format_version")?;
        let plan_parts = ["planned_values", "resource_changes", "resource_drift", "errored"];
        if version.is_empty() || !plan_parts.iter().any(|part| parts.0.contains_key(*part)) {
            return Err(PlanError::NotAPlan);
        }
        if !matches!(version.split('.').next(), Some("0" | "1")) {
            return Err(PlanError::Version(version));
        }
        Ok(parts)
    }

    /// One at a time, since an entry takes several times the memory of what is kept of it.
    fn take_changes(
        &mut self,
        name: &'static str,
    ) -> Result<impl Iterator<Item = Result<ChangeEntry, PlanError>> + use<'a>, PlanError> {
        let entries = self.take::<Vec<&'a RawValue>>(name)?.into_iter();
        Ok(entries.map(move |entry| serde_json::from_str(entry.get()).map_err(|_| PlanError::Part(name))))
    }

    fn take<T: Deserialize<'a> + Default>(&mut self, name: &'static str) -> Result<T, PlanError> {
        let text = self.0.remove(name).map_or("null", RawValue::get);
        let part: Option<T> = serde_json::from_str(text).map_err(|_| PlanError::Part(name))?;
        Ok(part.unwrap_or_default())
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PriorState<'a> {
    #[serde(borrow)]
    values: StateValues<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StateValues<'a> {
    #[serde(borrow)]
    root_module: ModuleEntry<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ModuleEntry<'a> {
    #[serde(borrow)]
    resources: Vec<&'a RawValue>,
    #[serde(borrow)]
    child_modules: Vec<ModuleEntry<'a>>,
}

#[derive(Deserialize)]
struct ObjectEntry {
    address: Address,
    deposed_key: Option<String>,
    #[serde(default)]
    provider_name: String,
    #[serde(default)]
    schema_version: u64,
    #[serde(default)]
    values: Value,
    #[serde(default, rename = "sensitive_values", deserialize_with = "marked_paths")]
    sensitive: KeyPaths,
    #[serde(default)]
    depends_on: Vec<String>,
}

fn marked_paths<'de, D: Deserializer<'de>>(mask: D) -> Result<KeyPaths, D::Error> {
    Value::deserialize(mask).map(|mask| KeyPaths::marked_in(&mask))
}

#[derive(Deserialize)]
struct ChangeEntry {
    address: Address,
    previous_address: Option<Address>,
    deposed: Option<String>,
    action_reason: Option<String>,
    change: MovementEntry,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct MovementEntry {
    actions: Vec<String>,
    before: Value,
    after: Value,
    after_unknown: Value,
    before_sensitive: Value,
    after_sensitive: Value,
    replace_paths: Option<Vec<Vec<Value>>>,
    importing: Option<Value>,
    #[serde(flatten)]
    others: BTreeMap<String, Value>,
}

impl ChangeEntry {
    fn read(self, unrecognised: &mut Vec<String>) -> (Address, ResourceChange) {
        let change = ResourceChange {
            previous_address: self.previous_address.filter(|previous| *previous != self.address),
            importing: self.change.importing.is_some(),
            reason: self.action_reason,
            movement: self.change.read(unrecognised),
        };
        (self.address, change)
    }
}

impl MovementEntry {
    fn read(mut self, unrecognised: &mut Vec<String>) -> Diff {
        self.others.retain(|name, value| !INERT_CHANGE_FIELDS.contains(&name.as_str()) && !is_unset(value));
        unrecognised.extend(self.others.into_keys());
        fill_unknown(&mut self.after, &self.after_unknown);
        let mut sensitive = KeyPaths::marked_in(&self.before_sensitive);
        let sensitive_after = KeyPaths::marked_in(&self.after_sensitive);
        let sensitivity_changes = sensitive != sensitive_after;
        sensitive.include(&sensitive_after);
        // A step into a set is the element itself, which ends the path.
        let read_path = |steps: Vec<Value>| {
            AttributePath(steps.into_iter().map_while(|step| serde_json::from_value(step).ok()).collect())
        };
        Diff {
            action: PlannedAction::read(&self.actions),
            before: self.before,
            after: self.after,
            sensitive,
            sensitivity_changes,
            replace_paths: self.replace_paths.into_iter().flatten().map(read_path).collect(),
        }
    }
}

fn fill_unknown(value: &mut Value, mask: &Value) {
    match (value, mask) {
        (value, Value::Bool(true)) => *value = UNKNOWN.into(),
        (Value::Object(fields), Value::Object(masks)) => {
            for (key, mask) in masks {
                if *mask == true || fields.contains_key(key) {
                    fill_unknown(fields.entry(key).or_insert(Value::Null), mask);
                }
            }
        }
        (Value::Array(items), Value::Array(masks)) => {
            items.resize(items.len().max(masks.len()), Value::Null);
            items.iter_mut().zip(masks).for_each(|(item, mask)| fill_unknown(item, mask));
        }
        // A mask that does not fit the value must not make an unknown look settled.
        (value, mask) if !KeyPaths::marked_in(mask).is_empty() => *value = UNKNOWN.into(),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn unknown_fields_and_actions_are_read_and_noted() {
        let text = json!({
            "format_version": "1.9", "from_the_future": [1], "empty_novelty": [],
            "resource_changes": [{ "address": "t.a", "novel": 1, "change": {
                "actions": ["teleport"], "after": { "a": [1] }, "after_unknown": { "a": [false, true], "b": true } } }],
        });
        let plan = Plan::parse(&text.to_string()).unwrap();
        let movement = &plan.changes[&"t.a".parse().unwrap()].movement;
        assert_eq!(movement.action, PlannedAction::Other("teleport".into()));
        assert_eq!(movement.after, json!({ "a": [1, UNKNOWN], "b": UNKNOWN }));
        assert_eq!(plan.unrecognised, ["from_the_future"]);
    }

    #[test]
    fn what_is_not_a_whole_plan_is_an_error() {
        for (text, cause) in [
            ("", "cut off"),
            (r#"{"format_version": "1.2", "resource_drift": [{"addr"#, "cut off"),
            (r#"{"format_version": "2.0", "planned_values": {}}"#, "format version 2.0"),
            (r#"{"format_version": "1.0", "values": {}}"#, "not a plan"),
            (r#"["hunter2"]"#, "not a plan"),
            (r#"{"format_version": "1.2", "resource_drift": "hunter2"}"#, "resource_drift"),
        ] {
            let message = Plan::parse(text).err().unwrap().to_string();
            assert!(message.contains(cause) && !message.contains("hunter2"), "{message}");
        }
    }
}
