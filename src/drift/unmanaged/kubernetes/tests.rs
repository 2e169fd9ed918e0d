//! The Kubernetes pack on objects that the test cluster cannot make, such as a managed cluster's.

use std::collections::BTreeMap;

use serde_json::json;

use super::*;
use crate::drift::judge::tests::{KEY, RULES};
use crate::drift::model::unmanaged::Place;
use crate::drift::unmanaged::{Managed, Seen, Standing, how_to_list, standing};
use crate::drift::view::Knowledge;
use crate::graph::state::State;

/// `id` is `Kind name` or `Kind namespace/name`. Labels, annotations and owners go into the metadata.
fn object(id: &str, manager: &str, mut fields: Value) -> Listed {
    let (kind, id) = id.split_once(' ').unwrap();
    let (namespace, name) = id.split_once('/').unwrap_or(("", id));
    let mut metadata =
        json!({ "name": name, "namespace": namespace, "managedFields": [{ "manager": manager }] });
    for part in ["labels", "annotations", "ownerReferences"] {
        metadata[part] = fields[part].take();
    }
    fields["metadata"] = metadata;
    KINDS.iter().find(|known| known.kind == kind).unwrap().listed(fields).unwrap()
}

fn binding(id: &str, manager: &str, role: &str, subject: &str) -> Listed {
    let fields =
        json!({ "roleRef": { "kind": "ClusterRole", "name": role }, "subjects": [{ "name": subject }] });
    object(id, manager, fields)
}

/// Each case is what the object is to come to: `managed`, `hidden`, a severity, or `exposes`.
#[track_caller]
fn assert_standings(resources: &[(&str, Value)], cases: Vec<(&str, Listed)>) {
    let resources = resources.iter().enumerate().map(|(number, (resource_type, attributes))| {
        json!({ "mode": "managed", "type": resource_type, "name": format!("r{number}"), "provider": "p",
                "instances": [{ "attributes": attributes }] })
    });
    let state = json!({ "version": 4, "lineage": "l", "serial": 1, "resources": Vec::from_iter(resources) });
    let (mut managed, mut seen) = (Managed::default(), Seen::default());
    managed.add_state(&State::parse(&state.to_string()).unwrap(), &BTreeMap::new(), &RULES);
    let place = Place { provider: "kubernetes".into(), account: "uid".into(), region: None };
    let knowledge = Knowledge::new(&RULES, &KEY);
    let mut wrong = Vec::new();
    for (expected, listed) in cases {
        let found = match standing(&listed, &place, &managed, &mut seen, &knowledge) {
            Standing::Managed => "managed".to_owned(),
            Standing::Unmanaged(sighting) if sighting.exposes => "exposes".to_owned(),
            Standing::Unmanaged(sighting) => {
                sighting.severity.map_or("hidden".to_owned(), |it| it.to_string())
            }
        };
        wrong.extend((found != expected).then(|| format!("{} is {found}, not {expected}", listed.name)));
    }
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn a_manifest_or_a_release_manages_only_its_own_objects() {
    let by_kubectl = |name: &str, namespace: Value| {
        let attributes =
            json!({ "api_version": "apps/v1", "kind": "Deployment", "name": name, "namespace": namespace });
        ("kubectl_manifest", attributes)
    };
    let release = |name: &str, namespace: &str| json!({ "annotations": { "meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": namespace } });
    let hook = |labels: Value| json!({ "annotations": { "helm.sh/hook": "pre-install" }, "labels": labels });
    let resources = [
        by_kubectl("web", json!("shop")),
        ("kubernetes_default_service_account_v1", json!({ "id": "shop/default" })),
        by_kubectl("bare", Value::Null),
        ("helm_release", json!({ "name": "cart", "namespace": "shop", "create_namespace": false })),
    ];
    assert_standings(
        &resources,
        vec![
            ("managed", object("ServiceAccount shop/default", "", json!({}))),
            ("managed", object("Deployment shop/web", "HashiCorp", json!({}))),
            ("medium", object("Deployment other/web", "kubectl-create", json!({}))),
            ("medium", object("StatefulSet shop/web", "kubectl-create", json!({}))),
            ("managed", object("Deployment default/bare", "HashiCorp", json!({}))),
            ("medium", object("Deployment shop/bare", "kubectl-create", json!({}))),
            ("managed", object("ClusterRole cart", "helm", release("cart", "shop"))),
            ("medium", object("Deployment other/cart", "helm", release("cart", "other"))),
            ("medium", object("Namespace shop", "kubectl-create", json!({}))),
            ("managed", object("Job jobs/a", "helm", hook(json!({ "app.kubernetes.io/instance": "cart" })))),
            ("hidden", object("Job shop/b", "helm", hook(json!({})))),
            ("medium", object("Job other/c", "helm", hook(json!({})))),
        ],
    );
}

#[test]
fn what_a_platform_installs_is_hidden_and_what_only_looks_like_it_is_not() {
    let labelled = |key: &str, value: &str| json!({ "labels": { key: value } });
    let annotated = |key: &str| json!({ "annotations": { key: "x" } });
    let bootstrap = || labelled("kubernetes.io/bootstrapping", "rbac-defaults");
    let (apply, create) = ("kubectl-client-side-apply", "kubectl-create");
    assert_standings(
        &[],
        vec![
            (
                "hidden",
                object("DaemonSet kube-system/aws-node", apply, json!({ "spec": { "hostNetwork": true } })),
            ),
            ("medium", object("DaemonSet default/aws-node", apply, json!({}))),
            ("hidden", object("Deployment kube-system/ebs-csi-controller", "eks", json!({}))),
            (
                "hidden",
                binding(
                    "ClusterRoleBinding eks:addon-cluster-admin",
                    apply,
                    "cluster-admin",
                    "eks:addon-manager",
                ),
            ),
            (
                "hidden",
                binding("ClusterRoleBinding eks:kube-proxy", apply, "system:node-proxier", "kube-proxy"),
            ),
            ("exposes", binding("ClusterRoleBinding eks:support", apply, "cluster-admin", "someone")),
            ("exposes", binding("ClusterRoleBinding system:controller:kube", apply, "cluster-admin", "kube")),
            ("hidden", object("ClusterRoleBinding system:basic-user", "kube-apiserver", bootstrap())),
            ("high", object("ClusterRoleBinding system:copied", apply, bootstrap())),
            ("medium", object("ServiceAccount kube-system/kube-controller", "", json!({}))),
            ("medium", object("Deployment kube-system/coredns", create, json!({}))),
            (
                "hidden",
                object("DaemonSet kube-system/pdcsi-node", "kubectl", annotated("components.gke.io/layer")),
            ),
            ("hidden", object("Namespace gke-managed-system", "kubectl", json!({}))),
            (
                "hidden",
                object("Role kube-system/a", apply, labelled("addonmanager.kubernetes.io/mode", "Reconcile")),
            ),
            (
                "hidden",
                object("Deployment kube-system/b", "aks", labelled("kubernetes.azure.com/managedby", "aks")),
            ),
            ("hidden", object("Deployment shop/c", "argocd-controller", json!({}))),
            ("hidden", object("Deployment shop/d", apply, annotated("argocd.argoproj.io/tracking-id"))),
            ("medium", object("Deployment shop/e", apply, labelled("app.kubernetes.io/instance", "e"))),
            (
                "hidden",
                object("Deployment shop/f", "helm-controller", labelled("helm.toolkit.fluxcd.io/name", "f")),
            ),
        ],
    );
}

#[test]
fn what_reaches_a_node_or_grants_much_exposes() {
    let cron_job = |name: &str, pod: Value| {
        let spec = json!({ "spec": { "jobTemplate": { "spec": { "template": { "spec": pod } } } } });
        object(&format!("CronJob shop/{name}"), "kubectl", spec)
    };
    let secured =
        |context: Value| json!({ "initContainers": [{ "name": "a" }, { "securityContext": context }] });
    let role = |name: &str, resource: &str, verb: &str| {
        let rules = json!({ "rules": [{ "resources": [resource], "verbs": [verb] }] });
        object(&format!("ClusterRole {name}"), "kubectl", rules)
    };
    assert_standings(
        &[],
        vec![
            ("exposes", cron_job("privileged", secured(json!({ "privileged": true })))),
            ("medium", cron_job("confined", secured(json!({ "privileged": false })))),
            (
                "exposes",
                cron_job("capable", secured(json!({ "capabilities": { "add": ["CAP_SYS_ADMIN"] } }))),
            ),
            ("medium", cron_job("dropping", secured(json!({ "capabilities": { "drop": ["ALL"] } })))),
            ("exposes", cron_job("mounted", json!({ "volumes": [{ "hostPath": { "path": "/" } }] }))),
            ("exposes", cron_job("processes", json!({ "hostPID": true }))),
            ("medium", role("reader", "pods", "get")),
            ("exposes", role("any-verb", "pods", "*")),
            ("exposes", role("any-resource", "*", "get")),
            ("exposes", role("secrets", "secrets", "list")),
            ("medium", binding("RoleBinding shop/reader", "kubectl", "reader", "someone")),
            ("exposes", binding("RoleBinding shop/wide", "kubectl", "any-verb", "someone")),
            ("exposes", binding("RoleBinding shop/open", "kubectl", "reader", "system:anonymous")),
            ("high", binding("ClusterRoleBinding reader", "kubectl", "reader", "someone")),
        ],
    );
}

#[test]
fn roles_are_listed_before_their_bindings_and_those_before_service_accounts() {
    let order = |name: &str| how_to_list(&format!("kubernetes_{name}_v1"), &RULES).order;
    assert!(order("cluster_role").max(order("role")) < order("role_binding"));
    assert!(order("cluster_role_binding").max(order("role_binding")) < order("service_account"));
}

#[test]
fn the_maker_is_the_first_tool_and_no_controller() {
    let wrote = |manager: &str, second: u8| json!({ "manager": manager, "time": format!("2026-03-02T10:00:0{second}Z"), "fieldsV1": { "f:spec": {} } });
    let writers = [wrote("kube-controller-manager", 1), wrote("kubectl-edit", 9), wrote("kubectl-create", 1)];
    let listed = KINDS[0].listed(json!({ "metadata": { "name": "a", "managedFields": writers } })).unwrap();
    assert_eq!(maker(&listed).map(|by| (by.who, by.how)), Some(("kubectl-create".to_owned(), Means::Cli)));
    assert!(KINDS[0].listed(json!("junk")).is_none());
}
