//! Kubernetes gives a field to whoever last changed it, and refuses a server-side apply that would change it again.
//! No plan shows that.

use serde_json::Value;

use crate::drift::compare::Delta;
use crate::drift::model::values::is_empty;
use crate::graph::address::Address;

/// The types that write by server-side apply and have the argument `force`.
const WITH_FORCE: [&str; 6] = [
    "kubernetes_annotations",
    "kubernetes_config_map_v1_data",
    "kubernetes_env",
    "kubernetes_labels",
    "kubernetes_node_taint",
    "kubernetes_secret_v1_data",
];

const MANIFEST: &str = "kubernetes_manifest";

/// Whether the server would refuse to undo `delta`, for a resource whose arguments are those of `object`.
pub fn would_conflict(address: &Address, object: &Value, delta: &Delta) -> bool {
    let force = match address.resource_type.as_str() {
        MANIFEST => &object["field_manager"][0]["force_conflicts"],
        other if WITH_FORCE.contains(&other) => &object["force"],
        _ => return false,
    };
    // A field that was taken away is nobody's. A list may be one field, though, whatever is left in it.
    *force != true && (delta.element || !is_empty(&delta.after))
}

pub fn conflict_on(address: &Address) -> String {
    let setting = if address.resource_type == MANIFEST {
        "field_manager { force_conflicts = true }"
    } else {
        "force = true"
    };
    format!(
        "whoever changed {address} is now the field manager of those fields, so Kubernetes would refuse the apply \
         as a conflict; put them back with kubectl, or set `{setting}` and deploy"
    )
}
