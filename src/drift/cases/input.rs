//! What an engine would have told the judge of a case.
//!
//! Its plans set what the code sets, but for what `ignore_changes` covers, and leave all else as it is.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use super::format::{Attributes, RecordedCase};
use super::schema;
use crate::drift::estate::cloud::Providers;
use crate::drift::estate::survey::{Neighbours, Survey};
use crate::drift::judge::{
    CodePlan, EvaluatedCode, JudgeInput, Memory, ProbeResult, ProviderVersions, judge,
};
use crate::drift::model::finding::Finding;
use crate::drift::model::path::{AttributePath, Step};
use crate::drift::plan::lifecycle::Declaration;
use crate::drift::plan::schema::Schema;
use crate::drift::plan::{Diff, Object, Plan, PlannedAction, ResourceChange};
use crate::drift::rules::Rules;
use crate::drift::secrets::DigestKey;
use crate::drift::view::Knowledge;
use crate::graph::address::Address;
use crate::graph::dependencies::Graph;
use crate::graph::partition::partition;
use crate::graph::state::{Instance, State};

/// The findings of a first scan, on the case's own resource.
pub fn findings(case: &RecordedCase, rules: &Rules, now: DateTime<Utc>) -> Vec<Finding> {
    let (address, schema, state) = (&case.resource, schema::of(case), state_of(case));
    let stored = &state.instances[address].attributes;
    let mut real = stored.clone();
    case.real.iter().for_each(|(name, value)| real[name] = value.clone());
    let real = if case.deleted { Value::Null } else { real };
    let code = match &case.code {
        Some(code) => Value::Object(code.clone()),
        None => settable(&case.state.clone().into(), &schema),
    };
    let declaration = Declaration {
        ignore_changes: case.ignore_changes.0.iter().map(ignored_path).collect(),
        arguments: code.as_object().into_iter().flatten().map(|(name, _)| name.clone()).collect(),
        ..Declaration::default()
    };
    let plan_from = |prior: &Value| {
        let after = planned(&AttributePath::default(), prior, &code, &schema, &declaration);
        Plan { changes: [(address.clone(), change(prior, &after))].into(), ..objects(&state, address, prior) }
    };
    let (no_refresh_plan, normal_plan) = (plan_from(stored), plan_from(&real));
    let replacing = Plan { changes: [(address.clone(), change(stored, &code))].into(), ..Plan::default() };
    let drift = (*stored != real).then(|| (address.clone(), change(stored, &real)));
    let probe = Plan { drift: drift.into_iter().collect(), ..objects(&state, address, &real) };

    let key = DigestKey::new("");
    let mut knowledge = Knowledge::new(rules, &key).in_stack(case.stack.as_deref());
    knowledge.schemas.insert(address.resource_type.clone(), schema);
    knowledge.learn_state(&state);
    [&probe, &no_refresh_plan, &normal_plan, &replacing]
        .into_iter()
        .for_each(|plan| knowledge.learn_plan(plan));
    let scope: BTreeSet<Address> = state.instances.keys().cloned().collect();
    let mut probed = ProbeResult::default();
    probed.add(probe, &scope);
    let mut evaluated = EvaluatedCode::default();
    evaluated.add(&replacing, &scope, &knowledge);
    let declarations = [(address.block(), declaration)].into();
    let input = JudgeInput {
        stack: case.stack.as_deref().unwrap_or_default(),
        state: &state,
        partition: &partition(&state, &Graph::of(&state), &[], &BTreeMap::new()),
        declared: &[],
        scope: &scope,
        probed: &probed,
        code: &CodePlan::new(&no_refresh_plan, declarations, &state, None, &knowledge),
        normal_plan: Some(&normal_plan),
        evaluated: &evaluated,
        survey: &Survey::of(&state, &Providers::default(), &Default::default(), &knowledge),
        neighbours: &Neighbours::new(),
        versions: &ProviderVersions::default(),
        knowledge: &knowledge,
        now,
    };
    let open = judge(&input, &Memory::default()).open.into_iter().map(|tracked| tracked.finding);
    open.filter(|finding| finding.address == *address).collect()
}

fn state_of(case: &RecordedCase) -> State {
    let mut state = State::default();
    let mut add = |address: &Address, attributes: &Attributes| {
        let mut attributes = attributes.clone();
        attributes.entry("id").or_insert_with(|| json!(address));
        let provider = address.resource_type.split('_').next().unwrap_or_default();
        let instance = Instance {
            provider: format!("provider[\"{provider}\"]"),
            schema_version: 0,
            attributes: attributes.into(),
            identity: Value::Null,
            sensitive_paths: Vec::new(),
        };
        state.instances.insert(address.clone(), instance);
    };
    add(&case.resource, &case.state);
    case.sibling.iter().for_each(|sibling| add(&sibling.resource, &sibling.state));
    state
}

/// A plan that saw the state as it is, but for `own` at `address`.
fn objects(state: &State, address: &Address, own: &Value) -> Plan {
    let object = |(at, instance): (&Address, &Instance)| {
        let values = if at == address { own } else { &instance.attributes }.clone();
        let provider = instance.provider_source().to_owned();
        let object = Object {
            provider,
            schema_version: 0,
            values,
            sensitive: Default::default(),
            depends_on: Vec::new(),
        };
        (!object.values.is_null()).then(|| (at.clone(), object))
    };
    Plan { objects: state.instances.iter().filter_map(object).collect(), ..Plan::default() }
}

fn change(before: &Value, after: &Value) -> ResourceChange {
    let action = match (before, after) {
        (Value::Null, _) => PlannedAction::Create,
        (_, Value::Null) => PlannedAction::Delete,
        _ if before == after => PlannedAction::NoOp,
        _ => PlannedAction::Update,
    };
    let movement = Diff { action, before: before.clone(), after: after.clone(), ..Diff::default() };
    ResourceChange { movement, ..ResourceChange::default() }
}

fn ignored_path(written: &AttributePath) -> AttributePath {
    if *written == AttributePath::of("all") { AttributePath::default() } else { written.clone() }
}

/// A value without what is read-only in it.
fn settable(value: &Value, schema: &Schema) -> Value {
    match (value, schema) {
        (Value::Object(values), Schema::Object(fields)) => {
            let kept = fields.iter().filter(|(_, field)| !field.read_only);
            kept.filter_map(|(name, field)| Some((name.clone(), settable(values.get(name)?, &field.schema))))
                .collect()
        }
        (Value::Array(items), Schema::List(inner)) => {
            items.iter().map(|item| settable(item, inner)).collect()
        }
        _ => value.clone(),
    }
}

/// What a deploy makes of the value `prior` at `path`.
fn planned(path: &AttributePath, prior: &Value, code: &Value, schema: &Schema, block: &Declaration) -> Value {
    let inner = |step: Step| {
        let [prior, code] = [prior, code].map(|side| step.find(side).unwrap_or(&Value::Null));
        planned(&path.join(std::slice::from_ref(&step)), prior, code, schema.child(&step), block)
    };
    let is_created = path.is_empty() && prior.is_null();
    match (prior, code) {
        _ if is_created => code.clone(),
        _ if block.ignoring(path, schema).is_some() => prior.clone(),
        (Value::Object(had), Value::Object(set)) => {
            // A block keeps what the code leaves out, and a map has only the code's keys.
            let is_kept = |key: &&String| {
                matches!(schema, Schema::Object(_)) || block.ignoring(&path.key(key), schema).is_some()
            };
            let keys = had.keys().filter(is_kept).chain(set.keys());
            let fields = keys.map(|key| (key.clone(), inner(Step::Key(key.clone()))));
            fields.filter(|(_, value)| !value.is_null()).collect()
        }
        (Value::Array(had), Value::Array(set))
            if had.len() == set.len() && matches!(schema, Schema::List(_)) =>
        {
            (0..had.len()).map(|index| inner(Step::Index(index))).collect()
        }
        (_, Value::Null) => prior.clone(),
        _ => code.clone(),
    }
}
