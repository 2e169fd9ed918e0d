//! What a Kubernetes object itself tells of who wrote it: the tool and the time, for each field.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use serde_json::{Value, json};

use super::pace::{CALL_LIMIT, Pace, too_slow};
use super::provider::Provider;
use super::{AuditError, Found, Subject};
use crate::drift::audit::of_managed_fields;
use crate::engine::cloud::kubernetes::{Kubernetes, Session};

const INTERVAL: Duration = Duration::from_millis(20);
const MOST_OBJECTS: usize = 500;

/// Asks for no more than the metadata, so that a Secret's data is not sent.
const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

/// The typed resources outside the core group, by their type without `kubernetes_` and a version.
const GROUPS: [(&str, &[&str]); 13] = [
    ("apps/v1", &["deployment", "daemonset", "daemon_set", "stateful_set"]),
    ("batch/v1", &["job", "cron_job"]),
    ("autoscaling/v2", &["horizontal_pod_autoscaler"]),
    ("policy/v1", &["pod_disruption_budget"]),
    ("networking.k8s.io/v1", &["ingress", "ingress_class", "network_policy"]),
    ("rbac.authorization.k8s.io/v1", &["role", "role_binding", "cluster_role", "cluster_role_binding"]),
    ("storage.k8s.io/v1", &["storage_class", "csi_driver"]),
    ("scheduling.k8s.io/v1", &["priority_class"]),
    ("node.k8s.io/v1", &["runtime_class"]),
    ("discovery.k8s.io/v1", &["endpoint_slice"]),
    ("certificates.k8s.io/v1", &["certificate_signing_request"]),
    ("apiregistration.k8s.io/v1", &["api_service"]),
    (
        "admissionregistration.k8s.io/v1",
        &[
            "validating_webhook_configuration",
            "mutating_webhook_configuration",
            "validating_admission_policy",
            "validating_admission_policy_binding",
        ],
    ),
];

pub struct ManagedFields {
    kubernetes: Kubernetes,
    pace: Arc<Pace>,
}

#[derive(Debug, PartialEq)]
struct Object<'a> {
    api_version: &'a str,
    /// In lower case.
    kind: String,
    namespace: Option<&'a str>,
    name: &'a str,
}

impl ManagedFields {
    pub fn new(provider: &Provider) -> Result<ManagedFields, AuditError> {
        provider.require(|path| !path.starts_with("ignore_") && !path.starts_with("experiments"))?;
        let kubernetes = Kubernetes::new(provider.settings.clone())?;
        Ok(ManagedFields {
            pace: Pace::of(format!("kubernetes {}", kubernetes.origin()), INTERVAL),
            kubernetes,
        })
    }

    pub async fn ask(&self, subjects: &[Subject], found: Found<'_>) -> Result<bool, AuditError> {
        let session =
            tokio::time::timeout(CALL_LIMIT, self.kubernetes.sign_in()).await.map_err(|_| too_slow())??;
        let mut served = BTreeMap::new();
        let mut outcome = Ok(subjects.len() <= MOST_OBJECTS);
        for subject in subjects.iter().take(MOST_OBJECTS) {
            match self.read(&session, subject, &mut served).await {
                Ok(Some(object)) => found(of_managed_fields(&object)),
                Ok(None) => {
                    let kind = &subject.address.resource_type;
                    outcome =
                        Err(AuditError::Unavailable(format!("cannot tell where the cluster keeps a {kind}")));
                }
                // Roles differ by kind and namespace, so the others may still be read.
                Err(denied @ AuditError::Denied(_)) => outcome = Err(denied),
                Err(error) => return Err(error),
            }
        }
        outcome
    }

    /// Null if the object is gone, and `None` if its kind is not served. `served` keeps what the server has said of each group and version.
    async fn read(
        &self,
        session: &Session,
        subject: &Subject,
        served: &mut BTreeMap<String, Value>,
    ) -> Result<Option<Value>, AuditError> {
        let Some(object) = object_of(subject) else { return Ok(None) };
        let mut path = vec![if object.api_version.contains('/') { "apis" } else { "api" }];
        path.extend(object.api_version.split('/'));
        if !served.contains_key(object.api_version) {
            let listed = self.get(session, &path, "application/json", "the API's discovery").await?;
            served.insert(object.api_version.to_owned(), listed);
        }
        let is_its_own = |resource: &&Value| {
            resource["kind"].as_str().is_some_and(|kind| kind.eq_ignore_ascii_case(&object.kind))
                && resource["name"].as_str().is_some_and(|name| !name.contains('/'))
        };
        let mut resources = served[object.api_version]["resources"].as_array().into_iter().flatten();
        let Some(resource) = resources.find(is_its_own) else { return Ok(None) };
        let plural = resource["name"].as_str().unwrap_or_default();
        if resource["namespaced"] == true {
            path.extend(["namespaces", object.namespace.unwrap_or("default")]);
        }
        path.extend([plural, object.name]);
        let answer = self.get(session, &path, METADATA, plural).await?;
        let whole = |metadata| json!({ "apiVersion": object.api_version, "kind": resource["kind"], "metadata": metadata });
        Ok(Some(answer.get("metadata").map_or(Value::Null, whole)))
    }

    async fn get(
        &self,
        session: &Session,
        path: &[&str],
        accept: &str,
        what: &str,
    ) -> Result<Value, AuditError> {
        let response = self.pace.call(|| async { Ok(session.get(path, accept).await?) }).await?;
        match response.status() {
            StatusCode::OK => serde_json::from_slice(response.body()).map_err(|_| AuditError::unreadable()),
            StatusCode::NOT_FOUND => Ok(Value::Null),
            StatusCode::FORBIDDEN => {
                Err(AuditError::Denied(format!("the provider's identity lacks `get` on {what}")))
            }
            status => Err(AuditError::answered(status, None)),
        }
    }
}

fn object_of(subject: &Subject) -> Option<Object<'_>> {
    let attributes = &subject.attributes;
    let name = subject.address.resource_type.strip_prefix("kubernetes_")?;
    let (api_version, kind, metadata) = if name == "manifest" {
        // A state keeps a value of any type together with that type.
        let values =
            ["object", "manifest"].map(|name| attributes[name].get("value").unwrap_or(&attributes[name]));
        let manifest = values.into_iter().find(|value| value["kind"].is_string())?;
        (manifest["apiVersion"].as_str()?, manifest["kind"].as_str()?.to_lowercase(), &manifest["metadata"])
    } else {
        // `kubernetes_labels` and its like name the object of which they manage a part.
        let named = subject.text("api_version").zip(subject.text("kind").map(str::to_lowercase));
        let (api_version, kind) = named.unwrap_or_else(|| kind_of_type(name));
        (api_version, kind, attributes["metadata"].get(0).unwrap_or(&attributes["metadata"]))
    };
    let text = |field: &str| metadata[field].as_str().filter(|text| !text.is_empty());
    Some(Object { api_version, kind, namespace: text("namespace"), name: text("name")? })
}

fn kind_of_type(name: &str) -> (&'static str, String) {
    let is_version =
        |word: &str| word.strip_prefix('v').is_some_and(|rest| rest.starts_with(char::is_numeric));
    let is_of_kind = |word: &&str| !is_version(word) && !["default", "data", "taint"].contains(word);
    let name = name.split('_').filter(is_of_kind).collect::<Vec<_>>().join("_");
    let group = GROUPS.iter().find(|(_, types)| types.contains(&name.as_str()));
    (group.map_or("v1", |(api_version, _)| api_version), name.replace('_', ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_typed_resource_has_the_kind_of_the_object_that_it_writes() {
        for (name, api_version, kind) in [
            ("config_map", "v1", "configmap"),
            ("secret_v1_data", "v1", "secret"),
            ("default_service_account_v1", "v1", "serviceaccount"),
            ("node_taint", "v1", "node"),
            ("persistent_volume_claim_v1", "v1", "persistentvolumeclaim"),
            ("daemon_set_v1", "apps/v1", "daemonset"),
            ("horizontal_pod_autoscaler_v2beta2", "autoscaling/v2", "horizontalpodautoscaler"),
            (
                "validating_webhook_configuration_v1",
                "admissionregistration.k8s.io/v1",
                "validatingwebhookconfiguration",
            ),
        ] {
            assert_eq!(kind_of_type(name), (api_version, kind.to_owned()));
        }
    }
}
