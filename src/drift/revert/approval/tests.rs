use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::drift::judge::tests::model::{Estate, LOGS};
use crate::drift::judge::tests::{Pass, RULES};

const REVERT: Answer =
    Answer::Revert(Permissions { recreate: false, replace: false, overwrite_secrets: false, remove: false });
const OTHER: &str = "aws_vpc.main";

/// Log groups' tag `A` was edited by hand; `Env` comes from the provider's default tags.
struct Trial {
    estate: Estate,
    plan: Value,
    outputs: Value,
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
        Trial { plan: estate.plan_json(&estate.real), estate, outputs: json!({}) }
    }

    fn own_change(&mut self) -> &mut Value {
        &mut self.plan["resource_changes"][0]["change"]
    }

    fn output(&mut self, before: Value, change: Value) {
        self.outputs = json!({ "out": { "value": before } });
        self.plan["output_changes"] = json!({ "out": change });
    }

    fn objections(&self, answer: Answer) -> String {
        let mut pass = self.estate.pass();
        pass.state.outputs = serde_json::from_value(self.outputs.clone()).unwrap();
        let open = &self.estate.memory.findings;
        let goals: Vec<TrackedFinding> = open
            .iter()
            .filter(|open| open.finding.kind.is_drift() && open.finding.address.name == "app")
            .cloned()
            .collect();
        let request =
            Request { answer, goals: &goals, open, state: &pass.state, knowledge: &pass.knowledge(&RULES) };
        let objections =
            approve(Plan::parse(&self.plan.to_string()).unwrap(), &request).err().unwrap_or_default();
        objections.into_iter().map(|objection| objection.reason + "\n").collect()
    }
}

type Tamper = fn(&mut Trial, &str);

/// Each does one thing beyond the approved path, with a word of its objection. They get a random word.
const TAMPERS: [(&str, Tamper); 22] = [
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

#[test]
fn a_plan_that_only_puts_the_tag_back_passes() {
    assert_eq!(Trial::new().objections(REVERT), "");
}

#[test]
fn each_objection_says_what_is_in_the_way() {
    for (cause, tamper) in TAMPERS {
        let mut trial = Trial::new();
        tamper(&mut trial, "w");
        let objections = trial.objections(REVERT);
        assert!(objections.contains(cause), "{cause}: {objections}");
    }
}

#[test]
fn a_document_that_the_code_respells_does_not_ship_with_a_tag() {
    for respelt in [r#"{ "a": 1 }"#, r#"{"a":1,"b":{}}"#] {
        let mut estate = Estate::of_logs();
        estate.in_code(LOGS, json!({ "body": r#"{"a":1}"# })).deploy();
        estate.by_hand(LOGS, json!({ "tags": { "A": "hand" } })).in_code(LOGS, json!({ "body": respelt }));
        assert!(Trial::of(estate).objections(REVERT).contains("also change body"), "{respelt}");
    }
}

#[test]
fn a_part_of_a_tags_json_value_is_put_back_unless_the_mirror_keeps_it() {
    let deployed = r#"{"size":1,"users":["a","b"]}"#;
    for edited in [
        r#"{"size":1,"users":["a"]}"#,
        r#"{"size":1,"users":["a","b","c"]}"#,
        r#"{"size":1,"users":["a","c"]}"#,
        r#"{"size":2,"users":["a","b"]}"#,
        r#"{"more":1,"size":1,"users":["a","b"]}"#,
    ] {
        let mut estate = Estate::of_logs();
        estate.in_code(LOGS, tagged(deployed)).deploy().by_hand(LOGS, tagged(edited));
        let mut trial = Trial::of(estate);
        assert_eq!(trial.objections(REVERT), "", "{edited}");
        trial.own_change()["after"]["tags_all"]["A"] = json!(edited);
        assert!(trial.objections(REVERT).contains("no plan can undo this"), "{edited}");
    }
}

#[test]
fn a_default_tag_is_put_back_by_dropping_the_key_that_shadows_it() {
    let mut estate = Estate::of_logs();
    estate.in_code(LOGS, tagged("a")).deploy();
    estate.by_hand(
        LOGS,
        json!({ "tags": { "A": "a", "Env": "hand" }, "tags_all": { "A": "a", "Env": "hand" } }),
    );
    assert_eq!(Trial::of(estate).objections(REVERT), "");
}

#[test]
fn drift_on_a_dependency_that_the_plan_would_undo_blocks() {
    let mut estate = Trial::new().estate;
    estate.by_hand(OTHER, json!({ "cidr_block": "10.9.0.0/16" }));
    assert_eq!(
        Trial::of(estate).objections(REVERT),
        format!("the plan would also update {OTHER}; answer its drift first\n")
    );
}

#[test]
fn an_output_may_follow_the_approved_value_and_nothing_else() {
    for (change, passes) in [
        (json!({ "actions": ["update"], "after": "owner is a" }), true),
        (json!({ "actions": ["update"], "after": "Owner: a" }), false),
        (json!({ "actions": ["update"], "after": "owner is a", "before_sensitive": true }), false),
        (json!({ "actions": ["update"], "after_unknown": true }), false),
        (json!({ "actions": ["delete"] }), false),
    ] {
        let mut trial = Trial::new();
        trial.output(json!("owner is hand"), change.clone());
        assert_eq!(trial.objections(REVERT).is_empty(), passes, "{change}");
    }
}

#[test]
fn replacing_and_recreating_each_need_their_own_permission() {
    let allowing = |recreate, replace| {
        Answer::Revert(Permissions { recreate, replace, overwrite_secrets: true, remove: false })
    };
    let mut replaced = Trial::new();
    replaced.own_change()["actions"] = json!(["delete", "create"]);
    replaced.own_change()["replace_paths"] = json!([["tags", "A"]]);
    assert!(replaced.objections(allowing(true, false)).contains("--replace"));
    assert_eq!(replaced.objections(allowing(false, true)), "");
    replaced.own_change()["replace_paths"] = json!([["tags", "A"], ["name"]]);
    assert!(replaced.objections(allowing(true, true)).contains("another reason"));

    let mut estate = Estate::of_logs();
    estate.real.clear();
    let deleted = Trial::of(estate);
    assert!(deleted.objections(allowing(false, true)).contains("--recreate"));
    assert_eq!(deleted.objections(allowing(true, false)), "");
}

#[test]
fn an_update_that_may_resend_a_secret_needs_a_voucher_or_its_own_permission() {
    const OVERWRITE: Answer = Answer::Revert(Permissions {
        recreate: false,
        replace: false,
        overwrite_secrets: true,
        remove: false,
    });
    let edited = |address: &str, edit: Value| {
        let code = json!({ "description": "a", "tags": { "A": "a" }, "bindpass": "CANARY-old" });
        let mut estate = Estate::default().with(address, code, json!({}));
        estate.by_hand(address, edit);
        let mut trial = Trial { plan: estate.plan_json(&estate.real), estate, outputs: json!({}) };
        trial.own_change()["before_sensitive"] = json!({ "bindpass": true });
        trial.own_change()["after_sensitive"] = json!({ "bindpass": true });
        let pass = trial.estate.pass();
        let marked = Pass { code: Plan::parse(&trial.plan.to_string()).unwrap(), ..pass };
        marked.judge(&RULES, &Default::default(), &mut trial.estate.memory);
        trial
    };
    let unvouched = edited("vault_ldap_auth_backend.app", json!({ "description": "hand" }));
    let objection = unvouched.objections(REVERT);
    assert!(objection.contains("bindpass") && objection.contains("--overwrite-secrets"), "{objection}");
    assert_eq!(unvouched.objections(OVERWRITE), "");
    assert_eq!(edited("aws_db_instance.app", json!({ "tags": { "A": "hand" } })).objections(REVERT), "");
    assert_ne!(edited("aws_db_instance.app", json!({ "description": "hand" })).objections(REVERT), "");
    assert_eq!(
        edited("vault_ldap_auth_backend.app", json!({ "bindpass": "CANARY-new" })).objections(REVERT),
        ""
    );
}

#[test]
fn accepting_takes_only_a_plan_that_changes_nothing() {
    let mut trial = Trial::new();
    assert!(trial.objections(Answer::Accept).contains("would also update"));
    trial.plan["resource_changes"].take();
    assert_eq!(trial.objections(Answer::Accept), "");
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn no_plan_with_anything_beyond_the_approved_path_passes(
        tampers in proptest::collection::vec((0..TAMPERS.len(), "[a-z]{1,6}"), 1..4),
        recreate: bool,
        replace: bool,
    ) {
        let mut trial = Trial::new();
        tampers.iter().for_each(|(which, word)| TAMPERS[*which].1(&mut trial, word));
        let answer = Answer::Revert(Permissions { recreate, replace, overwrite_secrets: true, remove: false });
        prop_assert_ne!(trial.objections(answer), "");
    }
}
