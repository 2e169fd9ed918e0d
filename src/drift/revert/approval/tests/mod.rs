//! A plan to put before the check, and the ways to tamper with it.

mod cases;
mod properties;

use serde_json::json;

use super::bypass::{Bypass, Ignoring};
use super::*;
use crate::drift::judge::tests::model::{Estate, LOGS};
use crate::drift::judge::tests::{Pass, RULES};
use crate::drift::model::path::Step;

const REVERT: Answer =
    Answer::Revert(Permissions { recreate: false, replace: false, overwrite_secrets: false, remove: false });
const OTHER: &str = "aws_vpc.main";
/// A second goal, which a plan lists last.
const SECOND: &str = "thing.app";

/// Log groups' tag `A` was edited by hand; `Env` comes from the provider's default tags.
struct Trial {
    estate: Estate,
    plan: Value,
    outputs: Value,
    passed_by: Dependencies,
}

fn tagged(own: &str) -> Value {
    json!({ "tags": { "A": own }, "tags_all": { "A": own, "Env": "lab" } })
}

impl Trial {
    fn new() -> Trial {
        let mut estate = Estate::of_logs().with(OTHER, json!({ "cidr_block": "10.0.0.0/16" }), json!({}));
        estate.in_code(LOGS, tagged("a")).deploy().by_hand(LOGS, tagged("hand"));
        Trial::of(estate)
    }

    fn of(mut estate: Estate) -> Trial {
        estate.scan();
        Trial {
            plan: estate.plan_json(&estate.real),
            estate,
            outputs: json!({}),
            passed_by: Dependencies::new(),
        }
    }

    fn own_change(&mut self) -> &mut Value {
        &mut self.plan["resource_changes"][0]["change"]
    }

    fn output(&mut self, before: Value, change: Value) {
        self.outputs = json!({ "out": { "value": before } });
        self.plan["output_changes"] = json!({ "out": change });
    }

    /// The goals are the drift on every resource that is called `app`.
    fn ask<T>(&self, answer: Answer, ask: impl FnOnce(Plan, &Request<'_>) -> T) -> T {
        let mut pass = self.estate.pass();
        pass.state.outputs = serde_json::from_value(self.outputs.clone()).unwrap();
        let open = &self.estate.memory.findings;
        let goals: Vec<TrackedFinding> = open
            .iter()
            .filter(|open| open.finding.kind.is_drift() && open.finding.address.name == "app")
            .cloned()
            .collect();
        let request = Request {
            answer,
            goals: &goals,
            open,
            state: &pass.state,
            passed_by: &self.passed_by,
            declarations: &Declarations::from_iter(
                self.estate.declarations.iter().map(|(address, own)| (address.parse().unwrap(), own.clone())),
            ),
            knowledge: &pass.knowledge(&RULES),
        };
        ask(Plan::parse(&self.plan.to_string()).unwrap(), &request)
    }

    fn objections(&self, answer: Answer) -> String {
        let objections = self.ask(answer, |plan, request| approve(plan, request).err()).unwrap_or_default();
        objections.into_iter().map(|objection| objection.reason + "\n").collect()
    }

    /// Plans again as an engine would under the overrides, until they no longer grow.
    fn pass_by(&mut self) -> &mut Trial {
        let mut bypass = Bypass::default();
        while let Some(wider) = self.ask(REVERT, |plan, request| bypass.widened(&plan, request)) {
            bypass = wider;
            for entry in self.plan["resource_changes"].as_array_mut().unwrap() {
                let address: Address = entry["address"].as_str().unwrap().parse().unwrap();
                let (Some(block), change) = (bypass.blocks.get(&address), &mut entry["change"]) else {
                    continue;
                };
                block.pinned().for_each(|(name, value)| change["after"][name] = value.clone());
                let ignored = match block.ignoring() {
                    Ignoring::All => vec![AttributePath::default()],
                    Ignoring::These(entries) => entries.iter().map(|entry| entry.parse().unwrap()).collect(),
                };
                for path in ignored {
                    let real = path.find(&change["before"]).cloned().unwrap_or_default();
                    *path.0.iter().fold(&mut change["after"], |value, step| match step {
                        Step::Key(key) => &mut value[key],
                        Step::Index(index) => &mut value[*index],
                    }) = real;
                }
                change["actions"] =
                    json!([if change["before"] == change["after"] { "no-op" } else { "update" }]);
            }
        }
        self
    }

    /// The real object that the plan would leave.
    fn after(&self, address: &str) -> &Value {
        let mut entries = self.plan["resource_changes"].as_array().unwrap().iter();
        &entries.find(|entry| entry["address"] == address).unwrap()["change"]["after"]
    }

    fn open_an_ephemeral_resource(&mut self) {
        let opened = json!({ "address": "ephemeral.t.token", "change": { "actions": ["open"] } });
        self.plan["resource_changes"].as_array_mut().unwrap().push(opened);
    }
}

type Tamper = fn(&mut Trial, &str);

/// Each does one thing beyond the approved path, with a word of its objection. They get a random word.
const TAMPERS: [(&str, Tamper); 25] = [
    ("retention_in_days", |trial, _| trial.own_change()["after"]["retention_in_days"] = json!(30)),
    ("also change", |trial, word| trial.own_change()["after"][format!("x_{word}")] = json!(word)),
    ("skip_destroy", |trial, _| trial.own_change()["after"]["skip_destroy"] = json!(false)),
    ("tags.k", |trial, word| trial.own_change()["after"]["tags"][format!("k{word}")] = json!("")),
    ("tags_all.Env", |trial, word| {
        trial.own_change()["after"]["tags_all"]["Env"] = json!(format!("x{word}"))
    }),
    ("not back", |trial, word| trial.own_change()["after"]["tags"]["A"] = json!(format!("x{word}"))),
    ("by hand", |trial, _| trial.own_change()["after"]["tags_all"]["A"] = json!("hand")),
    ("unknown", |trial, _| trial.own_change()["after_unknown"] = json!({ "kms_key_id": true })),
    ("replace", |trial, _| trial.own_change()["actions"] = json!(["create", "delete"])),
    ("destroy", |trial, _| trial.own_change()["actions"] = json!(["delete"])),
    ("replace", |trial, _| trial.own_change()["actions"] = json!(["forget", "create"])),
    ("open", |trial, _| trial.plan["resource_changes"][1]["change"]["actions"] = json!(["open"])),
    ("ephemeral", |trial, word| {
        let acts = json!({ "address": "ephemeral.t.x", "change": { "actions": [format!("x{word}")] } });
        trial.plan["resource_changes"].as_array_mut().unwrap().push(acts);
    }),
    ("import", |trial, word| trial.own_change()["importing"] = json!({ "id": word })),
    ("may act", |trial, word| trial.own_change()[format!("x_{word}")] = json!([1])),
    ("move", |trial, word| {
        trial.plan["resource_changes"][1]["previous_address"] = json!(format!("aws_vpc.x{word}"))
    }),
    ("forget", |trial, _| trial.plan["resource_changes"][1]["change"]["actions"] = json!(["forget"])),
    ("deploy that first", |trial, word| {
        trial.plan["resource_changes"][1]["change"]["actions"] = json!([format!("x{word}")])
    }),
    ("deposed", |trial, word| trial.plan["resource_changes"][1]["deposed"] = json!(word)),
    ("read", |trial, _| {
        let read = json!({ "address": "data.t.x", "change": { "actions": ["read"] } });
        trial.plan["resource_changes"].as_array_mut().unwrap().push(read);
    }),
    ("action_invocations", |trial, word| trial.plan["action_invocations"] = json!([{ "address": word }])),
    ("could not finish", |trial, _| trial.plan["errored"] = json!(true)),
    ("output", |trial, word| {
        trial.output(json!("old"), json!({ "actions": ["update"], "after": format!("x{word}") }))
    }),
    ("provider", |trial, word| {
        trial.plan["prior_state"]["values"]["root_module"]["resources"][1]["provider_name"] = json!(word)
    }),
    ("schema version", |trial, _| {
        trial.plan["prior_state"]["values"]["root_module"]["resources"][1]["schema_version"] = json!(1)
    }),
];
