//! Kubernetes gives a field to whoever last changed it, and refuses a server-side apply that would change it again.
//! No plan shows that.

use serde_json::Value;

use crate::drift::compare::Delta;
use crate::drift::model::values::is_empty;

/// The types that write by server-side apply and have the argument `force`.
const WITH_FORCE: [&str; 6] = [
    "kubernetes_annotations",
    "kubernetes_config_map_v1_data",
    "kubernetes_env",
    "kubernetes_labels",
    "kubernetes_node_taint",
    "kubernetes_secret_v1_data",
];

/// If the server would refuse to undo `drift`, the setting that overrules it. `planned` is the resource's object.
pub(super) fn lacking_force(resource_type: &str, planned: &Value, drift: &[Delta]) -> Option<&'static str> {
    let (is_forced, setting) = match resource_type {
        "kubernetes_manifest" => (
            planned["field_manager"][0]["force_conflicts"] == true,
            "field_manager { force_conflicts = true }",
        ),
        _ if WITH_FORCE.contains(&resource_type) => (planned["force"] == true, "force = true"),
        _ => return None,
    };
    // A field that was taken away is nobody's. A list may be one field, though, whatever is left in it.
    let is_taken = |delta: &Delta| delta.element || !is_empty(&delta.after);
    (!is_forced && drift.iter().any(is_taken)).then_some(setting)
}
