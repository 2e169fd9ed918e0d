//! A model of an engine and its cloud, just good enough to write plans as the real ones do.

use serde_json::json;

use super::*;
use crate::drift::estate::survey::{Neighbour, Wanted};
use crate::drift::model::answers::Rejection;
use crate::drift::plan::lifecycle::Declaration;
use crate::drift::rules::RuleFile;

pub const LOGS: &str = "aws_cloudwatch_log_group.app";

#[derive(Default)]
pub struct Estate {
    pub state: BTreeMap<String, Value>,
    pub real: BTreeMap<String, Value>,
    /// The attributes that each block sets. A null one is an expression that comes out as null.
    pub code: BTreeMap<String, Value>,
    pub declarations: BTreeMap<String, Declaration>,
    /// The one resource that each of these depends on.
    pub depends_on: BTreeMap<String, String>,
    /// Attributes whose value the provider takes for the code's, whatever it is.
    pub suppressed: Vec<&'static str>,
    pub children: BTreeMap<Address, Vec<Children>>,
    pub neighbours: Neighbours,
    pub now: DateTime<Utc>,
    pub rules: Option<Rules>,
    pub memory: Memory,
}

impl Estate {
    /// One resource whose block sets `code`, and for which the provider fills in `computed`.
    pub fn with(mut self, address: &str, code: Value, computed: Value) -> Estate {
        let object = overlaid(&overlaid(&json!({ "id": format!("id of {address}") }), &computed), &code);
        self.code.insert(address.into(), code);
        self.state.insert(address.into(), object.clone());
        self.real.insert(address.into(), object);
        self
    }

    pub fn of_logs() -> Estate {
        Estate::default().with(LOGS, json!({ "retention_in_days": 7, "tags": { "A": "a" } }), json!({}))
    }

    pub fn depending(mut self, address: &str, on: &str) -> Estate {
        self.depends_on.insert(address.into(), on.into());
        self
    }

    pub fn ignoring(mut self, address: &str, path: &str) -> Estate {
        let declaration =
            Declaration { ignore_changes: vec![path.parse().unwrap()], ..Declaration::default() };
        self.declarations.insert(address.into(), declaration);
        self
    }

    pub fn ruled_by(mut self, toml: &str) -> Estate {
        self.rules =
            Some(Rules::new(vec![("own.toml".into(), toml::from_str::<RuleFile>(toml).unwrap())]).unwrap());
        self
    }

    /// Makes `other` a watched stack called `other`.
    pub fn beside(&mut self, other: &Estate) -> &mut Estate {
        let pass = other.pass();
        let providers = Providers { stack: "other".into(), ..Providers::default() };
        let survey = Survey::of(&pass.state, &providers, &Default::default(), &pass.knowledge(&RULES));
        let own = self.pass();
        let own_survey =
            Survey::of(&own.state, &Providers::default(), &Default::default(), &own.knowledge(&RULES));
        let wanted = Wanted::by(&own.state.instances.keys().cloned().collect(), &own_survey, &RULES);
        self.neighbours.insert("other".into(), Neighbour::of(pass.state, survey, &wanted));
        self
    }

    pub fn by_hand(&mut self, address: &str, attributes: Value) -> &mut Estate {
        self.real.insert(address.into(), overlaid(&self.real[address], &attributes));
        self
    }

    pub fn in_code(&mut self, address: &str, attributes: Value) -> &mut Estate {
        self.code.insert(address.into(), overlaid(&self.code[address], &attributes));
        self
    }

    /// `apply -refresh-only`.
    pub fn absorb(&mut self) -> &mut Estate {
        self.state = self.real.clone();
        self
    }

    pub fn deploy(&mut self) -> &mut Estate {
        let fresh = |address: &str| json!({ "id": format!("new id of {address}") });
        let object = |address: &String| self.real.get(address).cloned().unwrap_or_else(|| fresh(address));
        self.real = self
            .code
            .iter()
            .map(|(address, code)| (address.clone(), overlaid(&object(address), code)))
            .collect();
        self.absorb()
    }

    pub fn judge(&mut self) -> Judgement {
        self.pass().judge(self.rules.as_ref().unwrap_or(&RULES), &self.neighbours, &mut self.memory)
    }

    /// Scans, and rejects all that is then open.
    pub fn reject(&mut self) -> &mut Estate {
        self.judge();
        for tracked in &mut self.memory.findings {
            tracked.finding.rejection = Some(Rejection { by: "ann".into(), at: self.now, reason: None });
        }
        self
    }

    pub fn scan(&mut self) -> Vec<String> {
        lines(&self.judge())
    }

    pub fn pass(&self) -> Pass {
        let resource = |(address, attributes): (&String, &Value)| {
            let (resource_type, name) = address.split_once('.').unwrap();
            json!({ "mode": "managed", "type": resource_type, "name": name, "instances": [{ "attributes": attributes, "dependencies": Vec::from_iter(self.depends_on.get(address)) }] })
        };
        let state = json!({ "version": 4, "resources": self.state.iter().map(resource).collect::<Vec<_>>() });
        let parse = |plan: Value| Plan::parse(&plan.to_string()).unwrap();
        let mut probe = self.plan_json(&self.real);
        probe["resource_changes"].take();
        Pass {
            state: State::parse(&state.to_string()).unwrap(),
            probe: parse(probe),
            code: parse(self.plan_json(&self.state)),
            normal: parse(self.plan_json(&self.real)),
            evaluated: parse(self.replacing_plan_json()),
            now: self.now,
            births: Births::default(),
            children: self.children.clone(),
            declarations: self
                .declarations
                .iter()
                .map(|(block, declared)| (block.parse().unwrap(), declared.clone()))
                .collect(),
        }
    }

    /// All that the code does not set is unknown.
    fn replacing_plan_json(&self) -> Value {
        let entry = |(address, code): (&String, &Value)| {
            let stored = self.state.get(address)?;
            let unknown: Value =
                stored.as_object()?.keys().map(|name| (name.clone(), code[name].is_null())).collect();
            Some(json!({ "address": address, "change": {
                "actions": ["delete", "create"], "before": stored, "after": code, "after_unknown": unknown } }))
        };
        json!({ "format_version": "1.2", "resource_changes": self.code.iter().filter_map(entry).collect::<Value>() })
    }

    /// The plan of the code from `prior`, which is real, or with `-refresh=false` the state.
    pub fn plan_json(&self, prior: &BTreeMap<String, Value>) -> Value {
        let entry = |address: &String, before: Option<&Value>, after: Option<&Value>| {
            let action = match (before, after) {
                (None, _) => "create",
                (_, None) => "delete",
                _ if before == after => "no-op",
                _ => "update",
            };
            json!({ "address": address, "change": { "actions": [action], "before": before, "after": after } })
        };
        let drifted = self.state.iter().filter(|(address, stored)| prior.get(*address) != Some(stored));
        let planned = |address: &String| {
            let mut code = self.code.get(address)?.clone();
            self.suppressed.iter().for_each(|name| code[name] = Value::Null);
            Some(overlaid(prior.get(address).unwrap_or(&json!({})), &code))
        };
        let all: BTreeSet<&String> = prior.keys().chain(self.code.keys()).collect();
        let block = |(address, code): (&String, &Value)| {
            let expressions = code
                .as_object()
                .unwrap()
                .keys()
                .map(|name| (name.clone(), json!({ "references": ["var.x"] })));
            json!({ "address": address, "expressions": expressions.collect::<Value>() })
        };
        let objects = prior.iter().map(|(address, values)| json!({ "address": address, "values": values }));
        json!({
            "format_version": "1.2",
            "resource_drift": drifted.map(|(address, stored)| entry(address, Some(stored), prior.get(address))).collect::<Value>(),
            "resource_changes": all.into_iter().map(|address| entry(address, prior.get(address), planned(address).as_ref())).collect::<Value>(),
            "prior_state": { "values": { "root_module": { "resources": objects.collect::<Value>() } } },
            "configuration": { "root_module": { "resources": self.code.iter().map(block).collect::<Value>() } },
        })
    }
}

fn overlaid(object: &Value, attributes: &Value) -> Value {
    let set = attributes.as_object().unwrap().iter().filter(|(_, value)| !value.is_null());
    object.as_object().unwrap().iter().chain(set).map(|(name, value)| (name.clone(), value.clone())).collect()
}

pub fn ingress(port: u16, cidrs: &[&str]) -> Value {
    json!({ "from_port": port, "to_port": port, "protocol": "tcp", "cidr_blocks": cidrs })
}
