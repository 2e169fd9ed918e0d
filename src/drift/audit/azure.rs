//! Azure's Activity Log, as its API, its export and Event Grid give it. Each names its object by ID, in any case.

use serde_json::Value;

use super::AuditEvent;
use super::caller::{Caller, time};
use super::keys::{Attributes, digest, digests, gone, text};
use crate::drift::model::attribution::{Effect, Means};
use crate::drift::model::path::AttributePath;

pub const PROVIDER: &str = "azurerm";

/// The log has no user agent, only the application that signed in.
const APPLICATIONS: &[(&str, Means)] = &[
    ("c44b4083-3bb0-49c1-b47d-974e53cbdf3c", Means::Console),
    ("04b07795-8ddb-461a-bbee-02f9e1bf7b46", Means::Cli),
    ("1950a258-227b-4e31-a9cf-717495945fc2", Means::Cli),
];

const PERSON_CLAIMS: &[&str] = &[
    "http://schemas.xmlsoap.org/ws/2005/05/identity/claims/upn",
    "http://schemas.xmlsoap.org/ws/2005/05/identity/claims/emailaddress",
    "http://schemas.xmlsoap.org/ws/2005/05/identity/claims/name",
];

/// Children that a write of the parent replaces.
const INLINE: &[&str] = &[
    "securityrules",
    "routes",
    "subnets",
    "accesspolicies",
    "probes",
    "loadbalancingrules",
    "inboundnatrules",
    "backendaddresspools",
];

/// Other children that are settings of the parent, as is any that is called `default` or `current`.
const SETTINGS: &[&str] = &["config", "agentpools"];

/// How the actions begin that change an object. Most others only use it, as `listKeys` does.
const CHANGING: &[&str] =
    &["regenerate", "rotate", "set", "update", "enable", "disable", "start", "stop", "slotsswap", "failover"];

/// One for the object, and one for its parent if the object shows there.
pub fn events(entry: &Value) -> Vec<AuditEvent> {
    read(entry).unwrap_or_default()
}

fn read(entry: &Value) -> Option<Vec<AuditEvent>> {
    let body = entry.get("data").unwrap_or(entry);
    let field =
        |name: &str| body[name].as_str().or(body[name]["value"].as_str()).filter(|text| !text.is_empty());
    let grid_type =
        text(entry, "/eventType").or(text(entry, "/type")).filter(|_| entry.get("data").is_some());
    let outcome = grid_type.or(field("status")).or(field("resultType"))?;
    let is_administrative = field("category").is_none_or(|category| {
        ["administrative", "write", "delete", "action"].contains(&&*category.to_lowercase())
    });
    if !(outcome.ends_with("Success") || outcome == "Succeeded") || !is_administrative {
        return None;
    }
    let action = field("operationName")?;
    let operation = action.to_lowercase();
    let effect = effect_of(&operation)?;
    let id = plain(field("resourceId").or(field("resourceUri")).or(text(entry, "/subject"))?);
    let id = id.trim_end_matches("/providers/microsoft.resources/tags/default");
    let at = ["/eventTimestamp", "/eventTime", "/time"].iter().find_map(|name| time(text(entry, name)?))?;

    // The log and Event Grid give one call different IDs, and the same correlation.
    let call = field("correlationId").map_or_else(|| at.to_string(), str::to_lowercase);
    let call = digest(&format!("{call} {operation} {id}"));
    let caller = caller(body);
    let event = |keys: Vec<String>, call: &str, effect| AuditEvent {
        provider: PROVIDER.to_owned(),
        account: id
            .strip_prefix("/subscriptions/")
            .and_then(|rest| rest.split('/').next())
            .map(str::to_owned),
        region: None,
        keys: digests(keys),
        write: caller.wrote(call, action, at, effect),
    };
    let mut keys = vec![id.to_owned()];
    match effect {
        Effect::Deleted => keys.push(gone(id)),
        Effect::Changed if operation.ends_with("/write") => keys.push(replaced(id)),
        _ => {}
    }
    let is_tagging = effect == Effect::Tagged;
    let mut events = vec![event(keys, &call, effect)];
    if let Some((parent, kind, name)) = as_child(id).filter(|_| !is_tagging) {
        let listed = INLINE.iter().chain(SETTINGS).find(|listed| **listed == kind);
        if listed.is_some() || matches!(name, "default" | "current") {
            let fields = Effect::Fields(vec![AttributePath::of(listed.unwrap_or(&"config"))]);
            events.push(event(vec![parent.to_owned()], &format!("{call}/parent"), fields));
        }
    }
    Some(events)
}

fn effect_of(operation: &str) -> Option<Effect> {
    let mut steps = operation.rsplit('/');
    match (steps.next()?, steps.next()?) {
        ("write" | "delete", "tags") => Some(Effect::Tagged),
        // A creation is a write like any other.
        ("write", _) => Some(Effect::Changed),
        ("delete", _) | ("action", "delete") => Some(Effect::Deleted),
        ("action", name) if CHANGING.iter().any(|start| name.starts_with(start)) => Some(Effect::Changed),
        _ => None,
    }
}

fn caller(body: &Value) -> Caller<'_> {
    let claims = body.get("claims").unwrap_or(&body["identity"]["claims"]);
    let claim = |name: &str| claims[name].as_str().filter(|text| !text.is_empty());
    let application = claim("appid");
    let person = PERSON_CLAIMS.iter().find_map(|name| claim(name));
    let who = text(body, "/caller").or(person).or(application);
    let how = match APPLICATIONS.iter().find(|(id, _)| Some(*id) == application) {
        Some((_, means)) => *means,
        None if who.is_some_and(|who| who.starts_with("Microsoft.") && !who.contains('@')) => Means::Service,
        None => Means::Unknown,
    };
    Caller { who, role: None, how }
}

pub fn keys_of(_resource_type: &str, attributes: &Attributes<'_>) -> Vec<String> {
    let mut keys = Vec::new();
    for id in attributes.get("id").into_iter().chain(attributes.listed_keys()) {
        // An association's ID is those of both sides, and it is a setting of the first.
        let id = plain(id.split('|').next().unwrap_or_default());
        if !id.starts_with("/subscriptions/") && !id.starts_with("/providers/") {
            continue;
        }
        if let Some((parent, _, _)) = as_child(&id).filter(|(_, kind, _)| INLINE.contains(kind)) {
            keys.push(replaced(parent));
        }
        // It goes with its resource group, and with each object that it lies under.
        let ends = id.match_indices('/').map(|(end, _)| end).step_by(2).skip(2);
        keys.extend(ends.map(|end| &id[..end]).filter(|above| !is_namespace(above)).map(gone));
        keys.push(id);
    }
    keys
}

fn plain(id: &str) -> String {
    id.split('?').next().unwrap_or_default().trim_end_matches('/').to_lowercase()
}

fn replaced(id: &str) -> String {
    format!("{id}\nreplaced")
}

/// The parent, the kind and the name. An extension, such as a role assignment, is no child.
fn as_child(id: &str) -> Option<(&str, &str, &str)> {
    let (rest, name) = id.rsplit_once('/')?;
    let (parent, kind) = rest.rsplit_once('/')?;
    (parent.contains("/providers/") && !is_namespace(parent)).then_some((parent, kind, name))
}

fn is_namespace(id: &str) -> bool {
    id.rsplit('/').nth(1) == Some("providers")
}
