//! What an object's own arguments say of who may move it, and of whether it may end.

use serde_json::Value;

use super::ownership::{OwnerRule, TimerRule, values_at};
use crate::drift::model::path::AttributePath;

impl OwnerRule {
    /// Whether the code sets `path` by way of `stated_in`, although no plan shows that.
    pub(super) fn is_stated(&self, path: &AttributePath, object: &Value) -> bool {
        let (Some(argument), [_, inside @ ..]) = (&self.stated_in, path.0.as_slice()) else { return false };
        AttributePath::of(argument).join(inside).find(object).is_some_and(|value| !value.is_null())
    }
}

impl TimerRule {
    /// Whether the object was made to end by itself, at a moment that nothing in it tells. A provider that
    /// keeps a number as text does so to tell `"0"` from unset.
    pub fn has_limit(&self, object: &Value) -> bool {
        self.limit
            .as_deref()
            .unwrap_or_default()
            .iter()
            .any(|limit| values_at(object, limit).next().is_some())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::drift::rules::Rules;

    #[test]
    fn a_manifests_prefixed_key_is_a_controllers_unless_it_is_stated_or_configures_something() {
        let rules = Rules::new(Vec::new()).unwrap();
        let ownership = rules.ownership(&"kubernetes_manifest.a".parse().unwrap());
        let object = json!({ "manifest": { "metadata": { "annotations": { "example.com/tier": "gold" } } } });
        for (key, expected) in [
            ("example.com/state", true),
            ("example.com/tier", false),
            ("note", false),
            ("nginx.ingress.kubernetes.io/auth-url", false),
        ] {
            let path = format!("object.metadata.annotations[{key:?}]").parse().unwrap();
            assert_eq!(ownership.owners_of(&path, &object).next().is_some(), expected, "{key}");
        }
    }

    #[test]
    fn only_a_secret_id_with_a_limit_may_run_out() {
        let rules = Rules::new(Vec::new()).unwrap();
        let ownership = rules.ownership(&"vault_approle_auth_backend_role_secret_id.a".parse().unwrap());
        for (object, expected) in [
            (json!({ "ttl": 60, "num_uses": 0 }), true),
            (json!({ "ttl": 0, "num_uses": 1 }), true),
            (json!({ "ttl": 0, "num_uses": 0, "wrapping_ttl": null }), false),
        ] {
            let mut timers = ownership.timers.iter();
            let may_end =
                timers.any(|timer| timer.has_limit(&object) || timer.lifetime_of(&object).is_some());
            assert_eq!(may_end, expected, "{object}");
        }
    }
}
