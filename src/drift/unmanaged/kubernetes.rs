//! The kinds of a cluster that are searched, and their objects as a list would give them.

use serde_json::{Map, Value};

use crate::drift::audit::of_managed_fields;
use crate::drift::model::attribution::{ChangedBy, Means};
use crate::drift::model::listed::Listed;

const RBAC: &str = "rbac.authorization.k8s.io/v1";
/// It repeats the whole object, with whatever secrets its environment has.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// No secret is among them.
pub const KINDS: [ObjectKind; 13] = [
    kind("kubernetes_namespace_v1", "v1", "Namespace"),
    kind("kubernetes_cluster_role_v1", RBAC, "ClusterRole"),
    kind("kubernetes_role_v1", RBAC, "Role"),
    kind("kubernetes_cluster_role_binding_v1", RBAC, "ClusterRoleBinding"),
    kind("kubernetes_role_binding_v1", RBAC, "RoleBinding"),
    kind("kubernetes_service_account_v1", "v1", "ServiceAccount"),
    kind("kubernetes_deployment_v1", "apps/v1", "Deployment"),
    kind("kubernetes_stateful_set_v1", "apps/v1", "StatefulSet"),
    kind("kubernetes_daemon_set_v1", "apps/v1", "DaemonSet"),
    // The provider has no type for it.
    kind("kubernetes_manifest", "apps/v1", "ReplicaSet"),
    kind("kubernetes_cron_job_v1", "batch/v1", "CronJob"),
    kind("kubernetes_job_v1", "batch/v1", "Job"),
    kind("kubernetes_pod_v1", "v1", "Pod"),
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ObjectKind {
    /// The type of the resource that would manage such an object.
    pub resource_type: &'static str,
    pub api_version: &'static str,
    pub kind: &'static str,
}

const fn kind(resource_type: &'static str, api_version: &'static str, kind: &'static str) -> ObjectKind {
    ObjectKind { resource_type, api_version, kind }
}

impl ObjectKind {
    pub fn of(resource_type: &str) -> Option<ObjectKind> {
        KINDS.into_iter().find(|kind| kind.resource_type == resource_type)
    }

    /// As paths and roles name it.
    pub fn plural(&self) -> String {
        self.kind.to_lowercase() + "s"
    }

    /// From an item of the API's list. Its attributes keep the API's names, and gain the `id` that a state would have.
    pub fn listed(&self, mut item: Value) -> Option<Listed> {
        let text =
            |field: &str| item["metadata"][field].as_str().filter(|it| !it.is_empty()).map(str::to_owned);
        let (name, namespace) = (text("name")?, text("namespace"));
        let id = namespace.as_ref().map_or_else(|| name.clone(), |namespace| format!("{namespace}/{name}"));
        let mut identity = Map::new();
        identity.insert("api_version".into(), self.api_version.into());
        identity.insert("kind".into(), self.kind.into());
        identity.insert("name".into(), name.into());
        identity.extend(namespace.map(|namespace| ("namespace".to_owned(), namespace.into())));

        if let Some(annotations) = item.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut) {
            annotations.remove(LAST_APPLIED);
        }
        let fields = item.as_object_mut()?;
        fields.remove("status");
        fields.insert("apiVersion".into(), self.api_version.into());
        fields.insert("kind".into(), self.kind.into());
        fields.insert("id".into(), id.as_str().into());
        let is_typed = self.resource_type != "kubernetes_manifest";
        let name = if is_typed { id } else { format!("{} {id}", self.kind) };
        Some(Listed { resource_type: self.resource_type.to_owned(), identity, name, attributes: item })
    }
}

/// The tool that wrote first, as far as the object still tells. Controllers write within the same second.
pub fn maker(listed: &Listed) -> Option<ChangedBy> {
    let writers = of_managed_fields(&listed.attributes).into_iter().map(|event| event.write.by);
    writers.min_by_key(|by| (by.how == Means::Service, by.at))
}

#[cfg(test)]
mod tests;
