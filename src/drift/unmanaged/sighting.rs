//! An object that no state manages, as it may be shown and stored.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::kind::{Kind, text_of};
use super::verdict::{Case, Verdict};
use crate::drift::audit::keys_of;
use crate::drift::estate::cloud::Cloud;
use crate::drift::model::finding::{MASK, Severity};
use crate::drift::model::listed::Listed;
use crate::drift::model::path::AttributePath;
use crate::drift::model::values::KeyPaths;
use crate::drift::secrets::shown;
use crate::drift::view::Knowledge;
use crate::graph::state::{Instance, State};
use crate::text::shorten;

const LONGEST_TEXT: usize = 300;

/// Every value in here is already masked.
#[derive(Debug, Clone, PartialEq)]
pub struct Sighting {
    pub cloud: Cloud,
    pub name: String,
    /// None for a hidden object.
    pub severity: Option<Severity>,
    pub exposes: bool,
    /// Why it is hidden, or has that severity.
    pub reason: Option<String>,
    /// None where it cannot be derived, or holds a secret.
    pub import_id: Option<String>,
    /// As the list gave it. Empty where it holds a secret.
    pub identity: Map<String, Value>,
    /// By which audit events name it. A hidden object has none.
    pub audit_keys: BTreeSet<String>,
}

impl Sighting {
    pub(super) fn new(
        listed: &Listed,
        case: &Case<'_>,
        kind: &Kind<'_>,
        verdict: Verdict,
        knowledge: &Knowledge<'_>,
    ) -> Sighting {
        let view = knowledge.view(case.address, &KeyPaths::default(), &[]);
        let seal = |name: &str, value: &Value| view.seal(&AttributePath::of(name), value);
        let is_public = |name: &str, value: &Value| seal(name, value) == *value;
        // Whoever made the object chose its name.
        let line = |text: &str| {
            let masked = shown(&seal("name", &text.into()));
            shorten(&masked.as_str().unwrap_or(MASK).replace(char::is_control, " "), LONGEST_TEXT)
        };

        let import_id = kind.import_id(&listed.identity, &case.object);
        let id = text_of(&case.object.attributes["id"]).or_else(|| import_id.clone());
        // A queue is listed under its URL.
        let given = Some(&listed.name).filter(|name| !name.is_empty() && !name.contains("://"));
        let own = text_of(&case.object.attributes["name"]);
        let name = given.or(own.as_ref()).or(id.as_ref());
        let name = line(name.unwrap_or(&listed.resource_type));
        let mut attributes = case.object.attributes.clone();
        attributes["id"] = id.into();
        let audit_keys = verdict.severity.map(|_| keys_of(case.address, &attributes, knowledge.rules));

        let cloud = Cloud {
            provider: case.place.provider.clone(),
            account: Some(case.place.account.clone()),
            region: case.place.region.clone(),
            id: seal("id", &attributes["id"]).as_str().map(str::to_owned),
            ..Cloud::default()
        };
        let instance = Instance {
            provider: String::new(),
            schema_version: 0,
            attributes,
            identity: Value::Null,
            sensitive_paths: Vec::new(),
        };
        let alone = State { instances: [(case.address.clone(), instance)].into(), ..State::default() };
        let has_public_identity = listed.identity.iter().all(|(name, value)| is_public(name, value));
        Sighting {
            cloud: cloud.shown(case.address, &alone, kind.cloud, &view),
            name,
            severity: verdict.severity,
            exposes: verdict.exposes,
            reason: verdict.reason.as_deref().map(line),
            import_id: import_id.filter(|id| has_public_identity && is_public("id", &id.as_str().into())),
            identity: if has_public_identity { listed.identity.clone() } else { Map::new() },
            audit_keys: audit_keys.unwrap_or_default(),
        }
    }
}
