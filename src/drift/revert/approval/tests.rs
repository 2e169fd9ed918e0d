use proptest::prelude::*;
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
fn an_empty_object_or_list_that_the_code_adds_to_a_document_does_not_ship() {
    let data = |document: Value| json!({ "data": document.to_string() });
    for pending in [json!({ "v": 1, "podSelector": {} }), json!({ "v": 1, "allow": [] })] {
        let mut estate = Estate::default().with(SECOND, data(json!({ "v": 1 })), json!({}));
        estate.by_hand(SECOND, data(json!({ "v": 2 }))).in_code(SECOND, data(pending));
        let mut trial = Trial::of(estate);
        assert_ne!(trial.objections(REVERT), "");
        assert_eq!(trial.pass_by().objections(REVERT), "");
        assert_eq!(trial.after(SECOND)["data"], r#"{"v":1}"#);
    }
}

#[test]
fn an_empty_object_that_a_server_filled_into_a_document_blocks_nothing() {
    let mut estate = Estate::default().with(SECOND, json!({ "data": r#"{"v":1}"# }), json!({}));
    estate.by_hand(SECOND, json!({ "data": r#"{"v":2,"labels":{}}"# }));
    assert_eq!(Trial::of(estate).objections(REVERT), "");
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
        assert!(trial.objections(REVERT).contains("by hand"), "{edited}");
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
        let mut trial = Trial {
            plan: estate.plan_json(&estate.real),
            estate,
            outputs: json!({}),
            passed_by: Dependencies::new(),
        };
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
    trial.plan["resource_changes"] = json!([]);
    trial.open_an_ephemeral_resource();
    assert_eq!(trial.objections(Answer::Accept), "");
}

#[test]
fn a_digest_that_the_code_has_moved_is_passed_by_only_under_a_voucher() {
    for (edit, passes) in
        [(json!({ "tags": { "A": "hand" } }), true), (json!({ "retention_in_days": 1 }), false)]
    {
        let mut estate = Estate::of_logs();
        estate.in_code(LOGS, json!({ "source_hash": "old" })).deploy();
        estate.by_hand(LOGS, edit).in_code(LOGS, json!({ "source_hash": "new" }));
        assert_eq!(Trial::of(estate).pass_by().objections(REVERT).is_empty(), passes);
    }
    let mut estate = Estate::default().with(SECOND, json!({ "etag": "old" }), json!({}));
    estate.by_hand(SECOND, json!({ "etag": "hand" })).in_code(SECOND, json!({ "etag": "new" }));
    assert!(Trial::of(estate).pass_by().objections(REVERT).contains("not deployed yet"));
}

#[test]
fn a_digest_under_any_name_keeps_a_resource_that_names_a_file_from_being_updated() {
    let [old, new] = ["0", "f"].map(|digit| digit.repeat(40));
    for (source, before, after, passes) in [
        ("site/index.html", json!({ "built": old }), json!({ "built": new }), false),
        ("site/index.html", json!({ "team": "a" }), json!({ "team": "b" }), true),
        ("", json!({ "built": old }), json!({ "built": new }), true),
        ("", json!({ "Content-Hash": "a" }), json!({ "Content-Hash": "b" }), false),
    ] {
        let code = json!({ "source": source, "metadata": before, "size": 1 });
        let mut estate = Estate::default().with(SECOND, code, json!({}));
        estate.by_hand(SECOND, json!({ "size": 2 })).in_code(SECOND, json!({ "metadata": after }));
        let said = Trial::of(estate).pass_by().objections(REVERT);
        assert_eq!(
            (said.is_empty(), said.contains("not deployed yet")),
            (passes, !passes),
            "{source} {after}"
        );
    }
}

#[test]
fn a_deletion_that_the_state_has_absorbed_is_undone_only_by_the_code_that_was_deployed() {
    let recreate = Answer::Revert(Permissions { recreate: true, ..Permissions::default() });
    for (days, passes) in [(json!(7), true), (json!(30), false), (json!(UNKNOWN), false)] {
        let mut estate = Estate::of_logs().with(OTHER, json!({}), json!({}));
        estate.real.remove(LOGS);
        estate.scan();
        estate.absorb().in_code(LOGS, json!({ "retention_in_days": days }));
        let mut trial = Trial::of(estate);
        trial.own_change()["after_unknown"] = json!({ "id": true });
        let said = trial.objections(recreate);
        assert_eq!((said.is_empty(), said.contains("deploy it instead")), (passes, !passes), "{said}");
    }
}

#[test]
fn no_resource_that_is_passed_by_may_lose_a_dependency_that_the_state_still_has() {
    for (used, kept, passes) in
        [(SECOND, Some(SECOND), true), (SECOND, None, false), ("thing.gone", None, true)]
    {
        let mut estate = Trial::new().estate.with(SECOND, json!({}), json!({})).depending(OTHER, used);
        estate.scan();
        let mut trial = Trial::of(estate);
        trial.passed_by.insert(OTHER.parse().unwrap(), kept.iter().map(|it| it.parse().unwrap()).collect());
        let said = trial.objections(REVERT);
        assert_eq!((said.is_empty(), said.contains("would forget")), (passes, !passes), "{said}");
    }
}

#[test]
fn only_a_value_that_was_filled_in_beside_an_undone_change_goes_with_it() {
    let spec = |kind: &str, port: u16| json!([{ "type": kind, "node_port": port }]);
    let objections = |deployed: Value, edit: Value, planned: Value| {
        let mut estate = Estate::default().with(SECOND, json!({ "spec": deployed }), json!({}));
        estate.by_hand(SECOND, edit);
        let mut trial = Trial::of(estate);
        trial.own_change()["after"]["spec"] = planned;
        trial.objections(REVERT)
    };
    let (inner, opened) = (spec("inner", 0), json!({ "spec": spec("outer", 30001) }));
    assert_eq!(objections(inner.clone(), opened.clone(), spec("inner", 30001)), "");
    assert!(objections(inner.clone(), opened.clone(), spec("inner", 30002)).contains("not back"));
    assert!(objections(spec("inner", 7), opened.clone(), spec("inner", 30001)).contains("only a part"));
    assert!(objections(inner.clone(), opened, spec("outer", 30001)).contains("no plan can undo"));
    let with_a_policy =
        json!({ "spec": spec("outer", 0), "policy": r#"{"Statement":[{"Effect":"Allow"}]}"# });
    assert!(objections(inner.clone(), with_a_policy, inner).contains("only a part"));
}

#[test]
fn a_field_that_kubernetes_has_given_away_is_put_back_only_by_force() {
    const LABELS: &str = "kubernetes_labels.app";
    for (force, real, passes) in [
        (false, json!({ "a": "hand" }), false),
        (true, json!({ "a": "hand" }), true),
        (false, json!({}), true),
    ] {
        let code = json!({ "labels": { "a": "a" }, "force": force });
        let mut estate = Estate::default().with(LABELS, code, json!({}));
        estate.by_hand(LABELS, json!({ "labels": real }));
        let objections = Trial::of(estate).objections(REVERT);
        assert!(
            if passes { objections.is_empty() } else { objections.contains("force = true") },
            "{objections}"
        );
    }
}

/// What has befallen a value since it was deployed: whether it was edited by hand, and whether in the code.
type Fate = (bool, bool);

/// A batch of the log group's tag and of `SECOND`, with these fates for: the group's retention, a key of a map and
/// another key of it, an argument of `SECOND`, and a resource that both depend on. `SECOND` also has a value that
/// the server filled in. Gives the trial once all else is passed by, and what its plan must leave.
fn crowded(fates: [Fate; 5], has_ephemeral: bool) -> (Trial, BTreeMap<String, Value>) {
    let spec = |kind: &str, port: u16| json!([{ "type": kind, "node_port": port }]);
    let mut estate = Trial::new().estate.depending(LOGS, OTHER).depending(SECOND, OTHER);
    estate = estate.with(
        SECOND,
        json!({ "limits": { "a": 1, "b": 1 }, "size": 1, "spec": spec("inner", 0) }),
        json!({}),
    );
    estate.by_hand(SECOND, json!({ "spec": spec("outer", 30001) }));
    let places = [
        (LOGS, "/retention_in_days"),
        (SECOND, "/limits/a"),
        (SECOND, "/limits/b"),
        (SECOND, "/size"),
        (OTHER, "/cidr_block"),
    ];
    for ((address, place), (by_hand, in_code)) in places.into_iter().zip(fates) {
        for (side, value, befell) in [(&mut estate.real, 2, by_hand), (&mut estate.code, 3, in_code)] {
            if befell {
                *side.get_mut(address).unwrap().pointer_mut(place).unwrap() = json!(value);
            }
        }
    }
    let mut wanted = estate.state.clone();
    wanted.insert(OTHER.into(), estate.real[OTHER].clone());
    wanted.get_mut(SECOND).unwrap()["spec"] = spec("inner", 30001);

    let mut trial = Trial::of(estate);
    trial.plan["resource_changes"][2]["change"]["after"]["spec"] = spec("inner", 30001);
    if has_ephemeral {
        trial.open_an_ephemeral_resource();
    }
    trial.pass_by();
    (trial, wanted)
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_batch_that_passes_code_and_drift_by_passes_and_puts_back_just_its_own(fates: [Fate; 5], has_ephemeral: bool) {
        let (trial, wanted) = crowded(fates, has_ephemeral);
        prop_assert_eq!(trial.objections(REVERT), "");
        for (address, object) in &wanted {
            prop_assert_eq!(trial.after(address), object);
        }
    }

    #[test]
    fn no_such_batch_passes_with_anything_more(
        fates: [Fate; 5],
        has_ephemeral: bool,
        (which, word) in (0..TAMPERS.len() + 4, "[a-z]{1,6}"),
        replace: bool,
    ) {
        let (mut trial, _) = crowded(fates, has_ephemeral);
        match TAMPERS.get(which) {
            Some((_, tamper)) => tamper(&mut trial, &word),
            None => {
                let place = ["/limits/a", "/limits/b", "/size", "/spec/0/node_port"][which - TAMPERS.len()];
                *trial.plan["resource_changes"][2]["change"]["after"].pointer_mut(place).unwrap() = json!(3);
            }
        }
        let answer = Answer::Revert(Permissions { recreate: true, replace, overwrite_secrets: true, remove: true });
        prop_assert_ne!(trial.objections(answer), "");
    }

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
