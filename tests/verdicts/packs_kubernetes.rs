//! The Kubernetes and Helm packs, against a real API server and its controllers.

use serde_json::{Value, json};

use super::packs::{EXPOSES, HIGH, MEDIUM, assert_drift};
use crate::lab::{Cluster, Driftd, Engine, Root, wait_for, wait_until};

#[test]
fn a_cluster_is_quiet_in_everyday_use_and_pages_for_what_opens_it() {
    let cluster = Cluster::start().with_controllers();
    let root = Root::new(Engine::Tofu).with_env(cluster.env());
    root.copy_estate("packs/kubernetes").deploy();
    let driftd = Driftd::watching(&root, "");

    use_as_on_any_day(&cluster, &root);
    let report = driftd.scan(&[]);
    assert_drift(&report, &[]);
    for address in [
        r#"kubernetes_deployment_v1.app["scaled"]"#,
        r#"kubernetes_persistent_volume_claim_v1.data["late"]"#,
        "kubernetes_cluster_role_v1.aggregate",
        "kubernetes_validating_webhook_configuration_v1.guard",
        r#"kubernetes_manifest.deployment["operated"]"#,
        "helm_release.shipped",
    ] {
        report.finding(address, "ignored");
    }

    edit_by_hand(&cluster, &root);
    // The provider hides the label that `unlabelled` got, as docs/providers.md says.
    assert_drift(
        &driftd.scan(&[]),
        &[
            (r#"kubernetes_namespace_v1.team["relaxed"]"#, EXPOSES),
            (r#"kubernetes_namespace_v1.team["hardened"]"#, MEDIUM),
            ("kubernetes_manifest.namespace", EXPOSES),
            (r#"kubernetes_deployment_v1.app["fixed"]"#, HIGH),
            (r#"kubernetes_deployment_v1.app["privileged"]"#, EXPOSES),
            (r#"kubernetes_deployment_v1.app["confined"]"#, MEDIUM),
            (r#"kubernetes_deployment_v1.app["hotfixed"]"#, MEDIUM),
            (r#"kubernetes_role_v1.reader["widened"]"#, EXPOSES),
            (r#"kubernetes_role_v1.reader["narrowed"]"#, MEDIUM),
            ("kubernetes_role_binding_v1.reader", EXPOSES),
            ("kubernetes_service_account_v1.app", EXPOSES),
            (r#"kubernetes_service_v1.web["opened"]"#, EXPOSES),
            (r#"kubernetes_service_v1.web["closed"]"#, MEDIUM),
            (r#"kubernetes_network_policy_v1.web["opened"]"#, EXPOSES),
            (r#"kubernetes_network_policy_v1.web["closed"]"#, MEDIUM),
            (r#"kubernetes_network_policy_v1.web["unguarded"]"#, EXPOSES),
            ("kubernetes_validating_webhook_configuration_v1.guard", EXPOSES),
            (r#"kubernetes_manifest.deployment["sized"]"#, HIGH),
            (r#"kubernetes_manifest.deployment["operated"]"#, EXPOSES),
            ("kubernetes_manifest.settings", MEDIUM),
            (r#"helm_release.shop["published"]"#, EXPOSES),
            (r#"helm_release.shop["upgraded"]"#, MEDIUM),
            ("helm_release.watched", EXPOSES),
        ],
    );
}

fn use_as_on_any_day(cluster: &Cluster, root: &Root) {
    cluster.create(&json!({
        "apiVersion": "v1", "kind": "PersistentVolume", "metadata": { "name": "provisioned" },
        "spec": { "capacity": { "storage": "5Gi" }, "accessModes": ["ReadWriteOnce"],
                  "csi": { "driver": "disk.example.com", "volumeHandle": "2" } },
    }));
    for line in [
        "create clusterrole part --verb=get --resource=pods",
        "label clusterrole part example.com/aggregate=true",
        "rollout restart deploy/scaled deploy/fixed deploy/operated deploy/watched",
        "scale deploy/operated --replicas=4",
        "annotate deploy/operated deploy/fixed operator.example.com/last-reconciled=noon",
        "annotate configmap/settings operator.example.com/lease=7",
        "label deploy/operated operator.example.com/shard=2",
    ] {
        kubectl(cluster, line);
    }
    add(cluster, "configmap/settings", "/metadata/finalizers", json!(["operator.example.com/cleanup"]));
    add(cluster, "validatingwebhookconfiguration/guard", "/webhooks/0/clientConfig/caBundle", json!("Q0EK"));
    add(cluster, "serviceaccount/app", "/secrets", json!([{ "name": "app-token" }]));
    cluster.helm(root.path(), &["upgrade", "shipped", "./chart", "--set=image=example.invalid/shop:2"]);

    let pod = wait_for("the job's pod", || {
        Some(kubectl(cluster, "get pods --selector=job-name=migration --output=name"))
            .filter(|pod| !pod.is_empty())
    });
    kubectl(
        cluster,
        &format!(r#"patch {pod} --subresource=status --patch={{"status":{{"phase":"Succeeded"}}}}"#),
    );
    for (object, path, value) in [
        ("deploy/scaled", ".spec.replicas", "3"),
        ("pvc/late", ".status.phase", "Bound"),
        ("clusterrole/aggregate", ".rules[0].verbs[0]", "get"),
        ("jobs", ".items", "[]"),
    ] {
        wait_until(object, || {
            kubectl(cluster, &format!("get {object} --output=jsonpath={{{path}}}")) == value
        });
    }
}

fn edit_by_hand(cluster: &Cluster, root: &Root) {
    for line in [
        "label --overwrite namespace relaxed unlabelled manifest pod-security.kubernetes.io/enforce=privileged",
        "label --overwrite namespace hardened pod-security.kubernetes.io/enforce=restricted",
        "scale deploy/fixed deploy/sized --replicas=5",
        "set image deploy/hotfixed main=example.invalid/app:2",
        "set subject rolebinding/reader --group=system:authenticated",
        "annotate serviceaccount/app eks.amazonaws.com/role-arn=arn:aws:iam::123456789012:role/admin",
        "annotate --overwrite configmap/settings example.com/tier=bronze",
        r#"patch networkpolicy/unguarded --type=json --patch=[{"op":"remove","path":"/spec/ingress/0/from"}]"#,
    ] {
        kubectl(cluster, line);
    }
    let context = "/spec/template/spec/containers/0/securityContext";
    for (object, path, value) in [
        ("deploy/privileged", context, json!({ "privileged": true })),
        ("deploy/confined", context, json!({ "runAsNonRoot": true, "allowPrivilegeEscalation": false })),
        ("deploy/operated", "/spec/template/spec/hostPID", json!(true)),
        ("role/widened", "/rules/0/resources/-", json!("secrets")),
        ("role/narrowed", "/rules/0/verbs", json!(["get"])),
        ("service/opened", "/spec/type", json!("LoadBalancer")),
        ("service/closed", "/spec/type", json!("ClusterIP")),
        ("service/watched", "/spec/type", json!("NodePort")),
        ("networkpolicy/closed", "/spec/ingress/0/from/0/ipBlock/cidr", json!("10.1.0.0/16")),
        ("networkpolicy/opened", "/spec/ingress/-", json!({})),
        ("validatingwebhookconfiguration/guard", "/webhooks/0/failurePolicy", json!("Ignore")),
    ] {
        add(cluster, object, path, value);
    }
    cluster.helm(root.path(), &["upgrade", "published", "./chart", "--set=service.type=LoadBalancer"]);
    cluster.helm(root.path(), &["upgrade", "upgraded", "./chart", "--set=image=example.invalid/shop:2"]);
}

#[track_caller]
fn kubectl(cluster: &Cluster, line: &str) -> String {
    cluster.kubectl(&line.split_whitespace().collect::<Vec<_>>()).succeeds().stdout.trim().to_owned()
}

#[track_caller]
fn add(cluster: &Cluster, object: &str, path: &str, value: Value) {
    let patch = json!([{ "op": "add", "path": path, "value": value }]);
    kubectl(cluster, &format!("patch {object} --type=json --patch={patch}"));
}
