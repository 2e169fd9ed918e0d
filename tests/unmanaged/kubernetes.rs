//! Unmanaged objects on a real API server, with its controllers.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::deployment::readers::{assert_valid, yaml_documents};
use crate::lab::cluster::TOKEN;
use crate::lab::site::{assert_mentions, slack_channel};
use crate::lab::slack::text_of;
use crate::lab::{Cluster, Driftd, Engine, Root, Slack, project_path, wait_until};

const SECRET: &str = "a-password-in-a-pod";
const IMAGE: &str = "--image=example.invalid/app:1";

fn kubectl(cluster: &Cluster, line: &str) -> String {
    cluster.kubectl(&Vec::from_iter(line.split_whitespace())).succeeds().stdout
}

fn uid_of(cluster: &Cluster) -> String {
    kubectl(cluster, "get namespace kube-system --output=jsonpath={.metadata.uid}")
}

#[track_caller]
fn search(driftd: &Driftd, code: i32) -> Value {
    let output = driftd.run(&["unmanaged", "--show-hidden", "--format", "json"]).exits(code);
    let output = output.never_says(SECRET).never_says(TOKEN);
    assert_valid("unmanaged", &output.stdout);
    output.json()
}

/// By type and name, as in `pod default/debug`.
fn objects<'a>(report: &'a Value, list: &str) -> BTreeMap<String, &'a Value> {
    let label = |object: &Value| {
        let kind = object["type"].as_str().unwrap().trim_start_matches("kubernetes_").trim_end_matches("_v1");
        format!("{kind} {}", object["name"].as_str().unwrap())
    };
    report[list].as_array().unwrap().iter().map(|object| (label(object), object)).collect()
}

#[track_caller]
fn assert_unmanaged(report: &Value, expected: &[(&str, &str)]) {
    let rating = |object: &Value| match object["exposes"] == true {
        true => "exposes".to_owned(),
        false => object["severity"].as_str().unwrap().to_owned(),
    };
    let found: BTreeMap<_, _> =
        objects(report, "unmanaged").into_iter().map(|(label, object)| (label, rating(object))).collect();
    let expected = expected.iter().map(|(label, rating)| (label.to_string(), rating.to_string()));
    assert_eq!(found, expected.collect());
}

fn workload(kind: &str, namespace: &str, mut pod: Value) -> Value {
    pod["containers"] = json!([{ "name": "main", "image": "example.invalid/app:1" }]);
    let labels = json!({ "app": kind.to_lowercase() });
    json!({
        "apiVersion": "apps/v1", "kind": kind, "metadata": { "name": "manual", "namespace": namespace },
        "spec": { "selector": { "matchLabels": labels }, "template": { "metadata": { "labels": labels }, "spec": pod } },
    })
}

fn make_one_of_each_kind(cluster: &Cluster, root: &Root) {
    for line in [
        "create namespace scratch",
        &format!("create deployment web {IMAGE} --namespace=kube-system"),
        &format!("run debug {IMAGE} --privileged --env=PASSWORD={SECRET} --save-config"),
        &format!("create job manual {IMAGE}"),
        "create serviceaccount kube-controller --namespace=kube-system",
        "create role manual --verb=get --resource=pods",
        "create rolebinding manual --role=manual --user=someone",
        "create rolebinding public --clusterrole=reader --user=system:anonymous",
        "create clusterrole everything --verb=* --resource=pods",
        "create clusterrolebinding everything --clusterrole=everything --user=someone",
        "create clusterrolebinding system:controller:kube --clusterrole=cluster-admin --user=someone",
    ] {
        kubectl(cluster, line);
    }
    cluster.kubectl(&["create", "cronjob", "manual", IMAGE, "--schedule=0 0 1 1 *"]).succeeds();
    cluster.create(&workload("StatefulSet", "team", json!({})));
    cluster.create(&workload("ReplicaSet", "default", json!({})));
    let mounted = json!({ "volumes": [{ "name": "node", "hostPath": { "path": "/" } }] });
    cluster.create(&workload("DaemonSet", "kube-system", mounted));
    cluster.helm(root.path(), &["install", "copy", "./chart", "--namespace=team"]);
}

fn finds_each_kind_and_nothing_else(engine: Engine) {
    let (cluster, slack) = (Cluster::start().with_controllers(), Slack::start());
    let root = Root::new(engine).with_env(cluster.env());
    root.copy_estate("cluster").deploy();
    wait_until("the pods", || {
        kubectl(&cluster, "get pods --all-namespaces --output=name").lines().count() == 5
    });
    let driftd = Driftd::watching(&root, &slack_channel(&slack));

    let untouched = search(&driftd, 0);
    assert_unmanaged(&untouched, &[]);
    assert_eq!(untouched["unchecked"], json!([]));
    let [account] = untouched["coverage"].as_array().unwrap().as_slice() else { panic!("{untouched}") };
    assert_eq!(account["account"], uid_of(&cluster));
    assert_eq!((&account["managed"], &account["share"]), (&json!(18), &json!(1.0)));
    let hidden = objects(&untouched, "hidden");
    for (label, reason) in [
        ("namespace kube-public", "Every cluster"),
        ("service_account team/default", "Every namespace"),
        ("cluster_role_binding cluster-admin", "The API server"),
        ("pod team/store-0", "owner reference"),
    ] {
        assert_mentions(hidden[label]["reason"].as_str().unwrap(), reason);
    }

    make_one_of_each_kind(&cluster, &root);
    let report = search(&driftd, 2);
    assert_unmanaged(
        &report,
        &[
            ("namespace scratch", "medium"),
            ("deployment kube-system/web", "medium"),
            ("stateful_set team/manual", "medium"),
            ("daemon_set kube-system/manual", "exposes"),
            ("manifest ReplicaSet default/manual", "medium"),
            ("job default/manual", "medium"),
            ("cron_job default/manual", "medium"),
            ("pod default/debug", "exposes"),
            ("service_account kube-system/kube-controller", "medium"),
            ("role default/manual", "medium"),
            ("role_binding default/manual", "medium"),
            ("role_binding default/public", "exposes"),
            ("cluster_role everything", "exposes"),
            ("cluster_role_binding everything", "exposes"),
            ("cluster_role_binding system:controller:kube", "exposes"),
            ("deployment team/copy", "medium"),
            ("cluster_role copy", "medium"),
            ("service_account team/copy-hook", "medium"),
        ],
    );
    let found = objects(&report, "unmanaged");
    assert!(found.values().all(|object| object["new"] == true));
    assert_mentions(found["deployment team/copy"]["reason"].as_str().unwrap(), "Helm release");
    let pod = found["pod default/debug"];
    assert_eq!(
        (&pod["changed_by"][0]["who"], &pod["import"]["id"]),
        (&json!("kubectl-run"), &json!("default/debug"))
    );
    let [message] = slack.messages().try_into().unwrap();
    assert_mentions(&text_of(&message), "18 unmanaged objects (6 high, 12 medium)");
    assert_mentions(&text_of(&message), &format!("driftd adopt {}", pod["id"].as_str().unwrap()));
    assert_eq!(driftd.files_holding(SECRET), Vec::<std::path::PathBuf>::new());
}

#[test]
fn a_deployed_cluster_lists_nothing_and_each_hand_made_kind_is_found_with_tofu() {
    finds_each_kind_and_nothing_else(Engine::Tofu);
}

#[test]
fn a_deployed_cluster_lists_nothing_and_each_hand_made_kind_is_found_with_terraform() {
    finds_each_kind_and_nothing_else(Engine::Terraform);
}

#[test]
fn a_cluster_is_one_by_any_address_and_a_name_is_managed_only_in_its_own() {
    let (one, other) = (Cluster::start(), Cluster::start());
    let root = Root::new(Engine::Tofu).with_env(one.env());
    let provider = |alias: &str, host: &str| {
        format!(
            "provider \"kubernetes\" {{\n alias = {alias:?}\n config_path = \"none\"\n host = {host:?}\n token = {TOKEN:?}\n insecure = true\n}}\n\
             resource \"kubernetes_namespace_v1\" {alias:?} {{\n provider = kubernetes.{alias}\n metadata {{ name = {alias:?} }}\n}}\n"
        )
    };
    let code = [
        provider("first", &one.url()),
        provider("second", &one.url().replace("127.0.0.1", "localhost")),
        format!(
            "provider \"helm\" {{\n kubernetes = {{ config_path = \"none\", host = {:?}, token = {TOKEN:?}, insecure = true }}\n}}\n\
             resource \"helm_release\" \"shop\" {{\n name = \"shop\"\n chart = \"./chart\"\n wait = false\n}}\n",
            other.url()
        ),
    ];
    root.copy_estate("cluster").write("none", "{}").write("main.tf", &code.concat()).deploy();
    kubectl(&other, "create namespace first");

    let report = search(&Driftd::watching(&root, ""), 2);
    assert_unmanaged(&report, &[("namespace first", "medium")]);
    assert_eq!(report["unmanaged"][0]["cloud"]["account"], uid_of(&other));
    let accounts = report["coverage"].as_array().unwrap().iter();
    let managed: BTreeMap<_, _> =
        accounts.map(|it| (it["account"].as_str().unwrap().to_owned(), it["managed"].clone())).collect();
    assert_eq!(managed, [(uid_of(&one), json!(2)), (uid_of(&other), json!(3))].into());
}

#[test]
fn the_manuals_role_lists_every_page_and_a_kind_that_it_lacks_is_unchecked() {
    let cluster = Cluster::start();
    let root = Root::new(Engine::Tofu).with_env(cluster.env());
    root.write("main.tf", "resource \"kubernetes_namespace_v1\" \"a\" {\n metadata { name = \"a\" }\n}\n")
        .deploy();
    let account = |number| json!({ "apiVersion": "v1", "kind": "ServiceAccount", "metadata": { "name": format!("n{number}") } });
    cluster.create(
        &json!({ "apiVersion": "v1", "kind": "List", "items": Vec::from_iter((0..205).map(account)) }),
    );
    let driftd = Driftd::watching(&root, "").with_env(cluster.reader_env());
    assert_mentions(&search(&driftd, 1)["problems"].to_string(), "lacks `get` on the namespace kube-system");

    let manual = std::fs::read_to_string(project_path("docs/clusters.md")).unwrap();
    cluster.create(&yaml_documents(manual.split("```yaml").nth(1).unwrap().split("```").next().unwrap())[0]);
    kubectl(&cluster, "create clusterrolebinding lister --clusterrole=driftd-lister --user=reader");
    let report = search(&driftd, 2);
    assert_eq!((objects(&report, "unmanaged").len(), &report["unchecked"]), (207, &json!([])));

    kubectl(
        &cluster,
        r#"patch clusterrole driftd-lister --type=json --patch=[{"op":"remove","path":"/rules/3"}]"#,
    );
    let unchecked = search(&driftd, 2)["unchecked"].take();
    let types = Vec::from_iter(unchecked.as_array().unwrap().iter().map(|list| list["type"].clone()));
    assert_eq!(types, ["kubernetes_cron_job_v1", "kubernetes_job_v1"]);
    assert_mentions(unchecked[1]["because"].as_str().unwrap(), "lacks `list` on jobs");
}
