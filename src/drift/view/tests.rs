use std::collections::BTreeMap;

use serde_json::json;

use super::*;
use crate::drift::judge::tests::{KEY, RULES};
use crate::drift::plan::{Object, Plan};
use crate::drift::secrets::resealing::Resealer;
use crate::drift::secrets::upstream::Upstream;
use crate::drift::secrets::{Unsealer, shown};
use crate::graph::state::{Output, State};

/// Each resource is `TYPE.NAME`, its attributes, and the one that the engine marks, if any.
fn state(resources: &[(&str, Value, &str)]) -> State {
    let entries = resources.iter().map(|(address, attributes, marked)| {
        let address: Address = address.parse().unwrap();
        let marks =
            Vec::from_iter((!marked.is_empty()).then(|| json!([{ "type": "get_attr", "value": marked }])));
        json!({ "mode": if address.is_managed() { "managed" } else { "data" },
                "type": address.resource_type, "name": address.name,
                "instances": [{ "attributes": attributes, "sensitive_attributes": marks }] })
    });
    State::parse(&json!({ "version": 4, "resources": Vec::from_iter(entries) }).to_string()).unwrap()
}

fn knowing(resources: &[(&str, Value, &str)]) -> Knowledge<'static> {
    let mut knowledge = Knowledge::new(&RULES, &KEY);
    knowledge.learn_state(&state(resources));
    knowledge
}

fn sealed(knowledge: &Knowledge<'_>, address: &str, object: &Value) -> Value {
    knowledge
        .view(&address.parse().unwrap(), &KeyPaths::default(), &[object])
        .seal(&AttributePath::default(), object)
}

fn seen(knowledge: &Knowledge<'_>, address: &str, object: Value) -> String {
    shown(&sealed(knowledge, address, &object)).to_string().replace("(sensitive)", "#")
}

#[test]
fn a_text_that_is_secret_in_part_shows_the_rest_differs_by_its_secret_and_opens_whole() {
    let [old, new] =
        ["CANARY-1", "CANARY-2"].map(|secret| json!({ "a": format!("password: {secret}\npool: 5\n") }));
    let knowledge = knowing(&[("x_y.z", old.clone(), "")]);
    let [sealed_old, sealed_new] = [&old, &new].map(|side| sealed(&knowledge, "x_y.z", side));
    assert_ne!(sealed_old, sealed_new);
    assert_eq!(shown(&sealed_new), json!({ "a": "password: (sensitive)\npool: 5\n" }));
    assert_eq!(sealed(&knowledge, "x_y.z", &sealed_old), sealed_old);
    let unsealer = Unsealer::new(&KEY, [&old]);
    assert_eq!([unsealer.open(&sealed_old), unsealer.open(&sealed_new)], [old, sealed_new]);
    assert_eq!(seen(&knowledge, "x_y.other", json!({ "note": "it is CANARY-1" })), r##"{"note":"#"}"##);
}

#[test]
fn a_plain_name_beside_a_secret_is_masked_there_and_nowhere_else() {
    let login = json!({ "word": "swordfish", "token_policies": ["auditor"], "username": "v-7Hq2" });
    let object = json!({ "data": { "namespace": "default" }, "text": login.to_string() });
    let knowledge = knowing(&[("x_y.a", object.clone(), "data"), ("x_y.b", object.clone(), "text")]);
    assert!(!seen(&knowledge, "x_y.a", object.clone()).contains("default"));
    assert!(!seen(&knowledge, "x_y.b", object).contains("auditor"));
    let elsewhere = json!({ "a": ["default", "auditor", "swordfish", "v-7Hq2"] });
    assert_eq!(seen(&knowledge, "x_y.other", elsewhere), r##"{"a":["default","auditor","#","#"]}"##);
}

#[test]
fn only_the_argument_after_a_secret_flag_is_masked() {
    let object = json!({ "args": ["--password", "CANARY-1", "--token=CANARY-2", "--pool", "5"] });
    let knowledge = knowing(&[("x_y.z", object.clone(), "")]);
    assert_eq!(
        seen(&knowledge, "x_y.z", object),
        r##"{"args":["--password","#","--token=#","--pool","5"]}"##
    );
}

#[test]
fn a_path_that_held_a_secret_stays_secret_in_a_later_scan_and_at_a_new_address() {
    let object = |secret: &str| {
        json!({ "id": "1", "copy": secret, "marked": secret, "size": 5,
                "file": format!("licence: {secret}\npool: 5\n"), "json": json!({ "a": secret, "b": 1 }).to_string() })
    };
    let first = knowing(&[("x_y.old", object("CANARY-1"), "marked")]);
    let stored = serde_json::to_string(&first.record).unwrap();
    let mut later =
        Knowledge { record: serde_json::from_str(&stored).unwrap(), ..Knowledge::new(&RULES, &KEY) };
    later.learn_state(&state(&[("x_y.new", object("CANARY-2"), "")]));
    assert_eq!(seen(&later, "x_y.new", object("CANARY-3")), object("#").to_string());
    assert!(!stored.contains("CANARY"));
}

#[test]
fn a_document_that_repeats_a_sensitive_text_is_masked_by_its_names() {
    let release = json!({ "values": ["auth:\n  licence: CANARY-1\n"],
                          "metadata": { "values": r#"{"auth":{"licence":"CANARY-2"},"pool":5}"# } });
    let knowledge = knowing(&[("helm_release.r", release.clone(), "values")]);
    let shown = seen(&knowledge, "helm_release.r", release);
    assert!(!shown.contains("CANARY") && shown.contains("pool"), "{shown}");
}

#[test]
fn an_output_of_another_state_is_secret_unless_that_state_says_otherwise() {
    let source = "data.terraform_remote_state.up";
    let outputs = json!({ "outputs": { "value": { "login": "CANARY-1", "vpc": "vpc-123456" },
                                       "type": ["object", { "login": "string", "vpc": "string" }] } });
    let uses = json!({ "a": "CANARY-1", "b": "vpc-123456" });
    for (open, expected) in
        [(None, r##"{"a":"#","b":"#"}"##), (Some("vpc"), r##"{"a":"#","b":"vpc-123456"}"##)]
    {
        let mut knowledge = knowing(&[(source, outputs.clone(), "")]);
        knowledge
            .record
            .upstreams
            .entry(source.parse().unwrap())
            .or_default()
            .open
            .extend(open.map(String::from));
        knowledge.learn_plan(&Plan::default());
        assert_eq!(seen(&knowledge, "x_y.z", uses.clone()), expected);
    }
}

#[test]
fn what_is_no_secret_is_shown() {
    let typed = json!({ "object": { "value": { "secret": { "secretName": "web-tls" } },
                                    "type": ["object", { "secret": ["object", { "a": ["list", "number"] }] }] } });
    let task = json!({ "container_definitions": json!([{
        "image": "postgres:16", "secrets": [{ "name": "DB_PASSWORD", "valueFrom": "arn:aws:ssm:a" }],
        "environment": [{ "name": "TOKEN", "value": "CANARY-1" }, { "name": "STAGE", "value": "production" }],
    }]).to_string() });
    let role = json!({ "token_policies": ["administrators"], "token_bound_cidrs": ["10.0.0.0/8"], "token_period": 3600 });
    let weak = json!({ "env": "POSTGRES_PASSWORD=postgres\n" });
    let knowledge = knowing(&[
        ("kubernetes_manifest.a", typed, ""),
        ("aws_ecs_task_definition.a", task.clone(), ""),
        ("vault_role.a", role.clone(), ""),
        ("x_y.weak", weak, ""),
    ]);
    let plain = json!({ "a": ["list", "phone_number", "object", "web-tls", "production", "postgres:16", "DB_PASSWORD"] });
    assert_eq!(seen(&knowledge, "x_y.z", plain.clone()), plain.to_string());
    assert_eq!(seen(&knowledge, "vault_role.a", role.clone()), role.to_string());
    assert_eq!(
        seen(&knowledge, "aws_ecs_task_definition.a", task.clone()),
        task.to_string().replace("CANARY-1", "#").replace("production", "#")
    );
}

const SOURCE: &str = "data.terraform_remote_state.up";

fn upstream(open: &[&str], sensitive: &[&str]) -> Upstream {
    let names = |names: &[&str]| names.iter().map(|name| name.to_string()).collect();
    Upstream { open: names(open), sensitive: names(sensitive), is_read: true, ..Upstream::default() }
}

#[test]
fn a_command_in_a_list_and_a_secret_in_json_are_masked() {
    let object = |a: &str, b: &str, c: &str| {
        json!({ "run": ["mysql", "-h", "db", a, "shop"], "container": { "command": ["curl"], "args": ["-u", b, "host"] },
                "manifest": json!({ "kind": "Secret", "stringData": { "licence": c } }).to_string() })
    };
    let clear = object("-pCANARY-1", "app:CANARY-2", "CANARY-3");
    let knowledge = knowing(&[("x_y.z", clear.clone(), "")]);
    assert_eq!(seen(&knowledge, "x_y.z", clear), object("#", "#", "#").to_string());
    assert_eq!(
        seen(&knowledge, "x_y.other", json!(["CANARY-1", "CANARY-2", "CANARY-3"])),
        r##"["#","#","#"]"##
    );
}

#[test]
fn the_name_of_a_secret_or_of_a_service_hides_no_image() {
    let values = json!({ "yaml": "secretProviderClass: shop-frontend\ntls:\n  secret: shop-backend\n",
                         "tls": { "secret": "shop-worker" }, "dbSecret": "shop-db" });
    let plain = json!({ "images": ["reg/shop-frontend:2.1", "reg/shop-backend:3", "shop-worker", "reg/shop-db:1"],
                        "token-service": { "port": 80 }, "token-minter": { "image": "reg/a:1", "replicas": 2 } });
    let knowledge = knowing(&[("x_y.a", values, ""), ("x_y.z", plain.clone(), "")]);
    assert_eq!(seen(&knowledge, "x_y.z", plain.clone()), plain.to_string());
}

#[test]
fn a_word_in_a_sensitive_object_is_a_secret_only_by_its_key() {
    let outputs =
        json!({ "outputs": { "db": { "env": "production", "password": "swordfish", "login": "CANARY-1" } } });
    let mut knowledge = knowing(&[(SOURCE, outputs, "")]);
    knowledge.record.note_upstream(&SOURCE.parse().unwrap(), upstream(&[], &["db"]));
    knowledge.learn_plan(&Plan::default());
    let uses = json!(["production", "swordfish", "CANARY-1"]);
    assert_eq!(seen(&knowledge, "x_y.z", uses), r##"["production","#","#"]"##);
}

#[test]
fn an_output_that_is_passed_on_is_as_secret_as_in_the_first_state() {
    let mut middle =
        state(&[(SOURCE, json!({ "outputs": { "login": "CANARY-1", "vpc": "vpc-123456" } }), "")]);
    for (name, value) in [("url", "db?as=CANARY-1"), ("vpc", "vpc-123456"), ("own", "subnet-1")] {
        middle.outputs.insert(name.into(), Output { value: value.into(), sensitive: false });
    }
    let first = BTreeMap::from([(SOURCE.parse().unwrap(), upstream(&["vpc"], &["login"]))]);
    for (further, expected) in
        [(first, upstream(&["own", "vpc"], &["url"])), (BTreeMap::new(), upstream(&["own"], &[]))]
    {
        let mut learnt = upstream(&["url"], &[]);
        learnt.learn(&Value::Null, &middle, &further, &RULES);
        assert_eq!((learnt.open, learnt.sensitive), (expected.open, expected.sensitive));
    }
}

#[test]
fn the_paths_of_an_unread_states_outputs_are_masked_only_until_it_is_read() {
    let source = json!({ "outputs": { "login": "CANARY-1", "vpc": "vpc-123456" } });
    let mut plan = Plan::default();
    for (address, values) in [(SOURCE, source), ("x_y.z", json!({ "a": "CANARY-1", "b": "vpc-123456" }))] {
        let object = Object { values, ..Object::default() };
        plan.objects.insert(address.parse().unwrap(), object);
    }
    let later = json!({ "a": "CANARY-2", "b": "vpc-654321" });
    let mut unread = knowing(&[]);
    (0..2).for_each(|_| unread.learn_plan(&plan));
    assert_eq!(seen(&unread, "x_y.z", later.clone()), r##"{"a":"#","b":"#"}"##);

    let mut read = Knowledge { record: unread.record, ..knowing(&[]) };
    read.record.note_upstream(&SOURCE.parse().unwrap(), upstream(&["vpc"], &["login"]));
    read.learn_plan(&plan);
    assert_eq!(seen(&read, "x_y.z", later), r##"{"a":"#","b":"vpc-654321"}"##);
}

#[test]
fn a_mark_that_comes_later_calls_for_resealing_earlier_values() {
    let [before, after] = ["", "a"].map(|marked| knowing(&[("x_y.z", json!({ "a": "CANARY-2" }), marked)]));
    assert!(after.record.has_paths_beyond(&before.record) && !after.record.has_paths_beyond(&after.record));
    let (certain, baselines) = (after.certain(), BTreeMap::new());
    let resealed = Resealer::new("s", &certain, &baselines)
        .baseline(&"x_y.z".parse().unwrap(), &json!({ "a": "CANARY-1" }));
    assert!(is_sealed(&resealed["a"]));
    let mut kept =
        json!({ "pending": { "x_y.z": { "change": { "movement": { "before": { "a": "CANARY-1" } } } } } });
    Resealer::new("s", &certain, &baselines).record(&mut kept);
    assert_eq!(kept["pending"]["x_y.z"]["change"]["movement"]["before"], resealed);
}

#[test]
fn thousands_of_odd_texts_are_masked_in_time_that_grows_with_them() {
    let many = |form: &str| Vec::from_iter((0..6000).map(|at| form.replace('%', &format!("CANARY-{at}"))));
    for value in [
        json!(format!("password: CANARY{}", " token:".repeat(6000))),
        json!(many("name: TOKEN\nvalue: [%").join("\n")),
        json!(many("token-service: { password: %,").join(" ")),
        json!(many("--token %").iter().flat_map(|pair| pair.split(' ')).collect::<Vec<_>>()),
    ] {
        let (started, object) = (std::time::Instant::now(), json!({ "a": value }));
        let shown = seen(&knowing(&[("x_y.z", object.clone(), "")]), "x_y.z", object);
        assert!(!shown.contains("CANARY"));
        assert!(started.elapsed().as_secs() < 60, "{:?}", started.elapsed());
    }
}

#[test]
fn the_key_in_a_webhooks_address_is_masked_and_other_addresses_are_shown() {
    let knowledge = knowing(&[]);
    for (name, address, expected) in [
        (
            "endpoint",
            "https://pager.test/integration/0123456789abcdef0123/enqueue",
            "https://pager.test/integration/#",
        ),
        ("endpoint", "https://me:hunter2@pager.test/in?k=abc", "https://me:#@pager.test/in?#"),
        (
            "url",
            "https://hooks.chat.test/services/T0/B0/0123456789abcdef0123",
            "https://hooks.chat.test/services/T0/B0/#",
        ),
        (
            "endpoint",
            "https://0123456789abcdef0123.cluster.test/v1",
            "https://0123456789abcdef0123.cluster.test/v1",
        ),
        (
            "issuer",
            "https://login.test/0123456789abcdef0123/v2",
            "https://login.test/0123456789abcdef0123/v2",
        ),
    ] {
        assert_eq!(seen(&knowledge, "t.a", json!({ name: address })), json!({ name: expected }).to_string());
    }
}
