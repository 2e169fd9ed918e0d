use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::*;
use crate::drift::model::attribution::{Effect, Means};

const GROUP: &str = "/subscriptions/0a/resourceGroups/shop";
const AT: &str = "2026-03-02T10:00:00.5Z";

pub fn activity(operation: &str, id: &str) -> Value {
    json!({
        "caller": "oncall@example.com", "claims": {"appid": "c44b4083-3bb0-49c1-b47d-974e53cbdf3c"},
        "correlationId": "c-1", "eventTimestamp": AT, "resourceId": format!("{GROUP}{id}").to_uppercase(),
        "operationName": {"value": operation}, "status": {"value": "Succeeded"},
    })
}

pub fn entry(method: &str, name: &str) -> Value {
    json!({
        "insertId": "1", "timestamp": AT, "resource": {"labels": {"project_id": "shop"}},
        "protoPayload": {
            "methodName": method, "resourceName": name, "status": {},
            "authenticationInfo": {"principalEmail": "oncall@example.com"},
            "requestMetadata": {"callerSuppliedUserAgent": "google-cloud-sdk gcloud/500.0.0"},
        },
    })
}

pub fn audited(verb: &str) -> Value {
    json!({
        "auditID": "a-1", "stage": "ResponseComplete", "verb": verb, "requestURI": "/x", "stageTimestamp": AT,
        "user": {"username": "oncall"}, "userAgent": "kubectl/v1.34.0", "responseStatus": {"code": 200},
        "objectRef": {"apiGroup": "apps", "resource": "deployments", "namespace": "shop", "name": "web"},
    })
}

fn with_payload(mut entry: Value, changes: Value) -> Value {
    entry["protoPayload"] = with(entry["protoPayload"].take(), changes);
    entry
}

#[test]
fn azure_names_an_object_in_any_case_and_the_parent_that_shows_it() {
    let (nsg, storage) = ("/providers/N/networkSecurityGroups/a", "/providers/S/storageAccounts/a");
    let at = |id: &str| json!({"id": format!("{GROUP}{id}")});
    let estate = Estate::of(json!({
        "azurerm_resource_group.group": at(""),
        "azurerm_network_security_group.nsg": at(nsg),
        "azurerm_network_security_group.longer": at(&format!("{nsg}b")),
        "azurerm_network_security_rule.rule": at(&format!("{nsg}/securityRules/ssh")),
        "azurerm_storage_account.storage": at(storage),
        "azurerm_storage_container.container": at(&format!("{storage}/blobServices/default/containers/c")),
    }));
    for (operation, id, expected) in [
        ("N/g/securityRules/delete", format!("{nsg}/securityRules/ssh"), "nsg rule"),
        ("N/g/securityRules/write", format!("{nsg}/securityRules/new"), "nsg"),
        ("N/g/write", nsg.to_owned(), "nsg rule"),
        (
            "Microsoft.Resources/tags/write",
            format!("{nsg}/providers/Microsoft.Resources/tags/default"),
            "nsg",
        ),
        ("A/roleAssignments/write", format!("{nsg}/providers/A/roleAssignments/default"), ""),
        ("S/a/blobServices/write", format!("{storage}/blobServices/default"), "storage"),
        ("S/a/containers/write", format!("{storage}/blobServices/default/containers/c"), "container"),
        ("S/a/listKeys/action", storage.to_owned(), ""),
        ("S/a/delete", storage.to_owned(), "container storage"),
        ("R/resourceGroups/write", String::new(), "group"),
        ("R/resourceGroups/delete", String::new(), "container group longer nsg rule storage"),
    ] {
        assert_eq!(estate.named_by(&events_in(&activity(operation, &id))), expected, "{operation}");
    }
    let events = events_in(&activity("N/g/securityRules/delete", &format!("{nsg}/securityRules/ssh")));
    assert!(matches!(
        [&events[0].write.effect, &events[1].write.effect],
        [Effect::Deleted, Effect::Fields(_)]
    ));
}

#[test]
fn azure_gives_one_write_for_a_call_whichever_way_it_comes() {
    let logged = activity("N/g/write", "/providers/N/g/a");
    let write = only_write(&json!({"value": [logged]}));
    assert_eq!((&*write.by.who, write.by.how), ("oncall@example.com", Means::Console));
    let data = json!({
        "operationName": "N/g/write", "resourceUri": format!("{GROUP}/providers/N/g/a"), "correlationId": "c-1",
        "claims": {"appid": logged["claims"]["appid"], "http://schemas.xmlsoap.org/ws/2005/05/identity/claims/upn": "oncall@example.com"},
    });
    let grid =
        json!({"eventType": "Microsoft.Resources.ResourceWriteSuccess", "eventTime": AT, "data": data});
    assert_eq!(only_write(&json!([grid])), write);
    assert_eq!(
        only_write(&json!({"type": "Microsoft.Resources.ResourceWriteSuccess", "time": AT, "data": data})),
        write
    );
    assert_eq!(events_in(&with(grid, json!({"eventType": "Microsoft.Resources.ResourceWriteFailure"}))), []);
    for status in ["Started", "Accepted", "Failed"] {
        assert_eq!(events_in(&with(logged.clone(), json!({"status": {"value": status}}))), []);
    }
}

#[test]
fn google_names_an_object_however_its_service_spells_the_path() {
    let member =
        |who: &str| json!({"id": format!("b/app/roles/viewer/{who}"), "role": "roles/viewer", "member": who});
    let estate = Estate::of(json!({
        "google_compute_firewall.firewall": {"self_link": "https://www.googleapis.com/compute/v1/projects/shop/global/firewalls/app"},
        "google_storage_bucket.bucket": {"id": "app", "name": "app"},
        "google_storage_bucket_iam_member.one": member("user:one@example.com"),
        "google_storage_bucket_iam_member.two": member("user:two@example.com"),
        "google_project_iam_member.viewer": {"id": "shop/roles/viewer/user:a", "role": "roles/viewer", "member": "user:a"},
        "google_secret_manager_secret.secret": {"id": "projects/shop/secrets/app"},
        "google_sql_database_instance.sql": {"id": "app", "name": "app"},
        "google_spanner_instance.spanner": {"id": "projects/shop/instances/app"},
        "google_container_cluster.cluster": {"id": "projects/shop/locations/z/clusters/app"},
    }));
    let delta = json!({"serviceData": {"policyDelta": {"bindingDeltas": [{"role": "roles/viewer", "member": "user:one@example.com"}]}}});
    for (method, name, payload, expected) in [
        ("v1.compute.firewalls.patch", "projects/shop/global/firewalls/app", json!({}), "firewall"),
        ("v1.compute.firewalls.patch", "projects/shop/global/firewalls/app2", json!({}), ""),
        (
            "v1.compute.firewalls.patch",
            "projects/shop/global/firewalls/app",
            json!({"status": {"code": 7}}),
            "",
        ),
        ("v1.compute.firewalls.get", "projects/shop/global/firewalls/app", json!({}), ""),
        ("storage.buckets.update", "projects/_/buckets/app", json!({}), "bucket"),
        ("storage.setIamPermissions", "projects/_/buckets/app", delta, "one"),
        ("storage.buckets.delete", "projects/_/buckets/app", json!({}), "bucket one two"),
        ("SetIamPolicy", "projects/shop", json!({}), "viewer"),
        ("google.cloud.secretmanager.v1.Service.UpdateSecret", "projects/7/secrets/app", json!({}), "secret"),
        ("cloudsql.instances.update", "projects/shop/instances/app", json!({}), "sql"),
        ("cloudsql.users.delete", "projects/shop/instances/app", json!({}), ""),
        (
            "google.container.v1.ClusterManager.UpdateCluster",
            "projects/shop/zones/z/clusters/app",
            json!({"serviceName": "container.googleapis.com"}),
            "cluster",
        ),
    ] {
        assert_eq!(
            estate.named_by(&events_in(&with_payload(entry(method, name), payload))),
            expected,
            "{method} {name}"
        );
    }
}

#[test]
fn google_names_who_impersonated_and_waits_for_an_operations_end() {
    let identity = json!({
        "principalEmail": "deploy@shop.iam.gserviceaccount.com",
        "serviceAccountDelegationInfo": [{"firstPartyPrincipal": {"principalEmail": "oncall@example.com"}}],
    });
    let logged = entry("v1.compute.disks.setLabels", "projects/shop/zones/z/disks/a");
    let logged = with_payload(logged, json!({"authenticationInfo": identity}));
    let write = only_write(&json!({"message": {"data": STANDARD.encode(logged.to_string())}}));
    assert_eq!(
        (&*write.by.who, write.by.how, write.effect),
        ("oncall@example.com", Means::Cli, Effect::Tagged)
    );
    assert_eq!(write.by.role.as_deref(), Some("deploy@shop.iam.gserviceaccount.com"));
    assert_eq!(events_in(&with(logged, json!({"operation": {"first": true}}))), []);
}

#[test]
fn kubernetes_tells_kinds_groups_and_namespaces_apart() {
    let named = |namespace: &str| json!({"metadata": [{"name": "web", "namespace": namespace}]});
    let manifest = json!({"apiVersion": "serving.knative.dev/v1", "kind": "Service", "metadata": {"name": "web", "namespace": "shop"}});
    let estate = Estate::of(json!({
        "kubernetes_deployment_v1.deployment": named("shop"),
        "kubernetes_deployment.elsewhere": named("other"),
        "kubernetes_service_v1.service": named("shop"),
        "kubernetes_ingress_v1.ingress": named("shop"),
        "kubernetes_config_map_v1_data.data": named("shop"),
        "kubernetes_manifest.knative": {"manifest": {"value": manifest, "type": []}},
        "kubernetes_namespace_v1.namespace": {"metadata": [{"name": "other"}]},
    }));
    for (verb, object, expected) in [
        ("patch", json!({}), "deployment"),
        ("get", json!({}), ""),
        ("update", json!({"subresource": "scale"}), "deployment"),
        ("update", json!({"subresource": "status"}), ""),
        ("patch", json!({"apiGroup": null, "resource": "services"}), "service"),
        ("patch", json!({"apiGroup": null, "resource": "configmaps"}), "data"),
        ("patch", json!({"apiGroup": "networking.k8s.io", "resource": "ingresses"}), "ingress"),
        ("patch", json!({"apiGroup": "serving.knative.dev", "resource": "services"}), "knative"),
        (
            "delete",
            json!({"apiGroup": "", "resource": "namespaces", "namespace": "other", "name": "other"}),
            "elsewhere namespace",
        ),
    ] {
        let mut item = audited(verb);
        item["objectRef"] = with(item["objectRef"].take(), object.clone());
        assert_eq!(
            estate.named_by(&events_in(&json!({"kind": "EventList", "items": [item]}))),
            expected,
            "{object}"
        );
    }
    for change in [
        json!({"responseStatus": {"code": 403}}),
        json!({"requestURI": "/x?fieldManager=a&dryRun=All"}),
        json!({"stage": "RequestReceived"}),
    ] {
        assert_eq!(events_in(&with(audited("patch"), change)), []);
    }
    let by = only_write(&with(audited("patch"), json!({"impersonatedUser": {"username": "admin"}}))).by;
    assert_eq!((&*by.who, by.role.as_deref(), by.how), ("oncall", Some("admin"), Means::Cli));
    let entry = json!({"manager": "kubectl-edit", "time": AT, "fieldsV1": {"f:spec": {"f:replicas": {}}}});
    let object = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "namespace": "shop", "managedFields": [entry]}});
    assert_eq!(estate.named_by(&of_managed_fields(&object)), "deployment");
}
