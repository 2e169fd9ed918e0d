//! Kubernetes: audit events, which name the person, and `managedFields`, which name the tool and its fields.

use std::collections::BTreeSet;

use serde_json::Value;

use super::AuditEvent;
use super::caller::{Caller, line, means_of, time};
use super::keys::{Attributes, digest, digests, gone, items, text};
use super::words::{singular, words};
use crate::drift::model::attribution::{Effect, Means, Write};
use crate::drift::model::path::{AttributePath, Step};

pub const PROVIDER: &str = "kubernetes";

const MANAGED: &str = "managedFields/";
const MOST_FIELDS: usize = 500;
const DEEPEST: usize = 16;

pub fn event(item: &Value) -> Option<AuditEvent> {
    let object = &item["objectRef"];
    let code = item["responseStatus"]["code"].as_u64()?;
    let query = text(item, "/requestURI").and_then(|uri| uri.split_once('?')).map_or("", |(_, query)| query);
    let is_dry_run = query.split('&').any(|parameter| parameter.starts_with("dryRun="))
        || !items(&item["requestObject"]["dryRun"]).is_empty();
    let is_complete = text(item, "/stage").is_none_or(|stage| stage == "ResponseComplete");
    if !(200..300).contains(&code) || is_dry_run || !is_complete {
        return None;
    }
    let (verb, resource) = (text(item, "/verb")?, text(object, "/resource")?);
    let subresource = text(object, "/subresource");
    let effect = match (verb, subresource) {
        ("create", None) => Effect::Created,
        ("patch" | "update", None) if code == 201 => Effect::Created,
        ("patch" | "update", None | Some("resize")) => Effect::Changed,
        ("patch" | "update", Some("scale")) => {
            Effect::Fields(vec![AttributePath::of("spec").key("replicas")])
        }
        ("delete", None) | ("create", Some("eviction")) => Effect::Deleted,
        _ => return None,
    };
    let name = text(object, "/name").or(text(item, "/responseObject/metadata/name"))?;
    let key = key(text(object, "/apiGroup").unwrap_or_default(), resource, text(object, "/namespace"), name);
    let keys = (effect == Effect::Deleted).then(|| gone(&key)).into_iter().chain([key]);

    let at = time(text(item, "/stageTimestamp").or(text(item, "/requestReceivedTimestamp"))?)?;
    let who = text(item, "/user/username");
    let role = text(item, "/impersonatedUser/username");
    let how = match means_of(text(item, "/userAgent").unwrap_or_default()) {
        Means::Sdk | Means::Unknown if who.is_some_and(is_controller) => Means::Service,
        means => means,
    };
    let action =
        format!("{verb} {resource}{}", subresource.map(|name| format!("/{name}")).unwrap_or_default());
    let id = text(item, "/auditID").unwrap_or_default();
    // The caller may choose the audit ID, and so could hide a write behind an earlier one.
    let id = digest(&format!("{id} {at} {action} {name}"));
    Some(of_cluster(keys, Caller { who, role, how }.wrote(&id, &action, at, effect)))
}

fn is_controller(user: &str) -> bool {
    user.starts_with("system:") && !matches!(user, "system:admin" | "system:anonymous")
}

/// What a Kubernetes object's `managedFields` tell, with the object's keys.
pub fn of_managed_fields(object: &Value) -> Vec<AuditEvent> {
    let (Some(kind), Some(name)) = (text(object, "/kind"), text(object, "/metadata/name")) else {
        return Vec::new();
    };
    let group = group_of(text(object, "/apiVersion").unwrap_or_default());
    let key = key(group, kind, text(object, "/metadata/namespace"), name);
    let of_entry = |entry: &Value| {
        let (manager, at) = (text(entry, "/manager")?, time(text(entry, "/time")?)?);
        let mut fields = BTreeSet::new();
        collect_fields(&entry["fieldsV1"], &AttributePath::default(), &mut fields);
        fields.retain(|field| field.attribute() != "status");
        if fields.is_empty() {
            return None;
        }
        let how = match manager {
            "HashiCorp" | "Terraform" | "OpenTofu" => Means::Terraform,
            "helm" => Means::Cli,
            "Mozilla" => Means::Console,
            _ if ["controller", "operator", "kubelet"].iter().any(|word| manager.contains(word)) => {
                Means::Service
            }
            _ if manager.starts_with("kube-") => Means::Service,
            _ => means_of(manager),
        };
        let action = text(entry, "/operation").unwrap_or("Update");
        let id = format!("{MANAGED}{}", digest(&format!("{key} {manager} {action} {at} {fields:?}")));
        let effect = Effect::Fields(fields.into_iter().collect());
        Some(of_cluster(
            [key.clone()],
            Caller { who: Some(manager), role: None, how }.wrote(&id, action, at, effect),
        ))
    };
    items(&object["metadata"]["managedFields"]).iter().filter_map(of_entry).collect()
}

pub fn is_from_managed_fields(write: &Write) -> bool {
    write.id.starts_with(MANAGED)
}

/// Every item of a list is item 0, since the entry knows it by values and a state by position.
fn collect_fields(tree: &Value, at: &AttributePath, fields: &mut BTreeSet<AttributePath>) {
    for (name, inner) in tree.as_object().into_iter().flatten().filter(|(name, _)| *name != ".") {
        let path = name.strip_prefix("f:").map_or_else(|| at.index(0), |name| at.key(&line(name)));
        let has_fields = inner.as_object().is_some_and(|inner| inner.keys().any(|name| name != "."));
        if has_fields && path.0.len() < DEEPEST {
            collect_fields(inner, &path, fields);
        } else if fields.len() < MOST_FIELDS {
            fields.insert(path);
        }
    }
}

/// How closely a field is the path of a resource: `None` if they part ways, or else the steps that they share.
pub fn shared_steps(field: &AttributePath, path: &AttributePath) -> Option<usize> {
    let (field, mut path) = (names_in(field), names_in(path));
    match path.first().map(String::as_str) {
        Some("object" | "manifest") => drop(path.remove(0)),
        Some("label" | "annotation") => path.insert(0, "metadata".to_owned()),
        _ => {}
    }
    field.iter().zip(&path).all(|(one, other)| one == other).then_some(field.len().min(path.len()))
}

/// The provider has `image_pull_secret` for `imagePullSecrets`, and leaves the keys of maps as they are.
fn names_in(path: &AttributePath) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for step in &path.0 {
        let Step::Key(key) = step else { continue };
        let is_in_map = names.last().is_some_and(|map| matches!(&**map, "data" | "label" | "annotation"));
        names.push(if is_in_map { key.clone() } else { singular(&key.replace('_', "").to_lowercase()) });
    }
    names
}

pub fn keys_of(resource_type: &str, attributes: &Attributes<'_>) -> Vec<String> {
    let prefix = if resource_type == "kubernetes_manifest" { "manifest." } else { "" };
    let get = |path: &str| attributes.get(&format!("{prefix}{path}"));
    let Some(name) = get("metadata.name") else { return Vec::new() };
    let version = get("apiVersion").or_else(|| get("api_version")).unwrap_or_default();
    let kind = attributes.listed_keys().into_iter().next().or_else(|| get("kind")).unwrap_or_else(|| {
        let is_version =
            |word: &String| word.strip_prefix('v').is_some_and(|rest| rest.starts_with(char::is_numeric));
        words(resource_type).into_iter().skip(1).take_while(|word| !is_version(word)).collect()
    });
    let namespace = get("metadata.namespace");
    let mut keys = vec![key(group_of(&version), &kind, namespace.as_deref(), &name)];
    keys.extend(namespace.map(|namespace| gone(&key("", "namespace", None, &namespace))));
    keys
}

/// `kind` may be the kind or its resource. A typed resource does not say its group, so the built-in ones are one.
fn key(group: &str, kind: &str, namespace: Option<&str>, name: &str) -> String {
    let group = if group.contains('.') && !group.ends_with(".k8s.io") { group } else { "" };
    let kind = singular(&kind.to_lowercase());
    // A namespace's own events give it as their namespace.
    let namespace = namespace.filter(|_| kind != "namespace").unwrap_or_default();
    format!("{group}/{kind}/{namespace}/{name}")
}

fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

fn of_cluster(keys: impl IntoIterator<Item = String>, write: Write) -> AuditEvent {
    AuditEvent { provider: PROVIDER.to_owned(), account: None, region: None, keys: digests(keys), write }
}
