//! Google Cloud's audit logs. An entry names its object by a path, which each service spells in its own way.

use serde_json::Value;

use super::AuditEvent;
use super::caller::{Caller, means_of, time};
use super::keys::{Attributes, digest, digests, gone, items, text};
use super::words::{singular, words};
use crate::drift::model::attribution::{Effect, Means};

pub const PROVIDER: &str = "google";

/// Verbs that leave an object as it is.
const USING: &[&str] = &[
    "get",
    "list",
    "aggregated",
    "search",
    "lookup",
    "test",
    "access",
    "generate",
    "sign",
    "encrypt",
    "decrypt",
    "publish",
    "pull",
    "query",
    "connect",
    "login",
    "export",
    "run",
    "call",
    "act",
];

/// Collections that several services have, so that a path alone does not tell the object.
const SHARED: &[&str] = &["instances", "clusters", "jobs", "services", "repositories"];

/// What resource types call a service, where its host is called otherwise.
const SERVICES: &[(&str, &str)] = &[
    ("cloudsql", "sql"),
    ("sqladmin", "sql"),
    ("file", "filestore"),
    ("bigtableadmin", "bigtable"),
    ("run", "cloudrun"),
    ("artifactregistry", "artifact"),
];

/// A method's name, as `v1.compute.firewalls.patch` or `google.pubsub.v1.Publisher.UpdateTopic`.
pub struct Method {
    pub verb: String,
    /// What follows the verb.
    pub noun: Vec<String>,
    /// In the dotted form, what precedes it.
    collection: Option<String>,
}

impl Method {
    pub fn new(name: &str) -> Method {
        let mut steps = name.rsplit('.');
        let last = steps.next().unwrap_or_default();
        let mut noun = words(last).into_iter();
        let collection =
            steps.next().filter(|_| last.starts_with(char::is_lowercase)).map(|name| words(name).concat());
        Method { verb: noun.next().unwrap_or_default(), noun: noun.collect(), collection }
    }

    /// Whether it is a method of the objects in this collection, and not of something inside them.
    fn is_of(&self, collection: &str) -> bool {
        let own = self.collection.clone().unwrap_or_else(|| self.noun.concat());
        let collection = singular(collection);
        own.ends_with(&collection) || (!own.is_empty() && collection.ends_with(&own))
    }
}

pub fn event(entry: &Value) -> Option<AuditEvent> {
    let payload = &entry["protoPayload"];
    let action = text(payload, "/methodName")?;
    let method = Method::new(action);
    let has_failed = payload.pointer("/status/code").is_some_and(|code| *code != 0 && !code.is_null());
    // A long operation logs twice, and only its last entry tells whether it worked.
    let is_unfinished = entry["operation"]["first"] == true && entry["operation"]["last"] != true;
    let is_dry_run = payload["request"]["validateOnly"] == true;
    let host = text(payload, "/serviceName").unwrap_or_default();
    if has_failed || is_unfinished || is_dry_run || USING.contains(&&*method.verb) || host == "k8s.io" {
        return None;
    }
    let at = time(text(entry, "/timestamp")?)?;
    let name = text(payload, "/resourceName")?;
    let service = host.split('.').next().filter(|service| !service.is_empty());
    let service = service.or_else(|| action.rsplit('.').nth(2)).unwrap_or_default();
    let service = SERVICES.iter().find(|(host, _)| *host == service).map_or(service, |(_, service)| service);
    let labels = &entry["resource"]["labels"];
    let mut paths = vec![Path::new(service, name, text(labels, "/location"))];
    if paths[0].collection() == "serviceaccounts" {
        paths.extend(
            text(labels, "/email_id")
                .map(|email| Path::new(service, &format!("serviceAccounts/{email}"), None)),
        );
    }
    let effect = effect_of(&method, &payload["request"], &paths[0]);
    let keys = paths.iter().flat_map(|path| keys_in(payload, &method, path, &effect));

    let in_log = text(entry, "/logName").and_then(|log| log.strip_prefix("projects/")?.split('/').next());
    let project =
        text(labels, "/project_id").or(in_log).map(str::to_owned).or_else(|| paths[0].project.clone());
    let id = digest(&format!("{} {at} {action} {name}", text(entry, "/insertId").unwrap_or_default()));
    Some(AuditEvent {
        provider: PROVIDER.to_owned(),
        account: project,
        region: None,
        keys: digests(keys),
        write: caller(payload).wrote(&id, action, at, effect),
    })
}

fn effect_of(method: &Method, request: &Value, path: &Path) -> Effect {
    let mask = text(request, "/updateMask").or(text(request, "/update_mask")).unwrap_or_default();
    let is_labels =
        |field: &str| field.split('.').any(|step| words(step).last().is_some_and(|word| word == "label"));
    match &*method.verb {
        _ if method.noun.last().is_some_and(|word| word == "label") || mask.split(',').all(is_labels) => {
            Effect::Tagged
        }
        "create" | "insert" if method.is_of(path.collection()) => Effect::Created,
        "delete" if method.is_of(path.collection()) => Effect::Deleted,
        _ => Effect::Changed,
    }
}

fn keys_in(payload: &Value, method: &Method, path: &Path, effect: &Effect) -> Vec<String> {
    let key = path.key();
    if method.noun.first().is_some_and(|word| word == "iam") {
        let deltas = ["/serviceData/policyDelta/bindingDeltas", "/metadata/policyDelta/bindingDeltas"];
        let deltas =
            deltas.iter().find_map(|pointer| payload.pointer(pointer)).map(items).unwrap_or_default();
        let mut keys = vec![grant(&key, "", "")];
        keys.extend(deltas.is_empty().then(|| grant(&key, "?", "")));
        for delta in deltas {
            let (role, member) = (text(delta, "/role").unwrap_or_default(), text(delta, "/member"));
            keys.extend([grant(&key, role, ""), grant(&key, role, member.unwrap_or_default())]);
        }
        return keys;
    }
    if method.collection.as_deref() == Some("change") {
        let change = &payload["request"]["change"];
        let records = items(&change["additions"]).iter().chain(items(&change["deletions"]));
        let key_of =
            |record| Some(format!("{key}/rrsets/{}/{}", text(record, "/name")?, text(record, "/type")?));
        return records.filter_map(key_of).map(|key| key.to_lowercase()).collect();
    }
    // Some services name only the parent of what they change, as Cloud SQL does for a user.
    let needs_own_kind = method.collection.is_some() || matches!(&*method.verb, "create" | "delete");
    match effect {
        _ if needs_own_kind && !method.is_of(path.collection()) => Vec::new(),
        Effect::Deleted => vec![gone(&key), key],
        _ => vec![key],
    }
}

fn caller(payload: &Value) -> Caller<'_> {
    let identity = &payload["authenticationInfo"];
    let principal = text(identity, "/principalEmail").or(text(identity, "/principalSubject"));
    let delegator = &identity["serviceAccountDelegationInfo"][0];
    let person =
        text(delegator, "/firstPartyPrincipal/principalEmail").or(text(delegator, "/principalSubject"));
    let is_googles = |email: &str| {
        let is_agent = email.starts_with("service-") || email.contains("@cloudservices.");
        email == "system@google.com" || (is_agent && email.ends_with(".gserviceaccount.com"))
    };
    let how = match means_of(text(payload, "/requestMetadata/callerSuppliedUserAgent").unwrap_or_default()) {
        Means::Sdk | Means::Unknown if principal.is_some_and(is_googles) => Means::Service,
        means => means,
    };
    // A service's agent stands behind every workload's account, and is not who acted.
    Caller { who: person.filter(|person| !is_googles(person)), role: principal, how }
}

pub fn keys_of(resource_type: &str, attributes: &Attributes<'_>) -> Vec<String> {
    let mut words = resource_type.split('_').skip(1);
    let service = match words.next().unwrap_or_default() {
        "cloud" => format!("cloud{}", words.next().unwrap_or_default()),
        service => service.to_owned(),
    };
    let id = attributes.get("id");
    if let Some((_, scope)) = resource_type.rsplit_once("_iam_")
        && matches!(scope, "member" | "binding" | "policy" | "audit_config")
    {
        let (role, member) = (attributes.get("role").unwrap_or_default(), attributes.get("member"));
        let id = id.unwrap_or_default();
        let name = id.split(&format!("/{}", if role.is_empty() { "audit_config" } else { &role })).next();
        let name = name.unwrap_or_default();
        let name = match (name.contains('/'), &*service) {
            (false, "project" | "folder" | "organization") => format!("{service}s/{name}"),
            _ => name.to_owned(),
        };
        let key = Path::new(&service, &name, None).key();
        return vec![grant(&key, &role, &member.unwrap_or_default()), grant(&key, "?", ""), gone(&key)];
    }
    let names = id.into_iter().chain(attributes.get("self_link")).chain(attributes.listed_keys());
    let mut keys = Vec::new();
    for name in names.filter(|name| name.contains('/')) {
        let mut path = Path::new(&service, &name, None);
        keys.push(path.key());
        while path.steps.len() > 3 {
            path.steps.truncate(path.steps.len() - 2);
            keys.extend((path.collection() != "locations").then(|| gone(&path.key())));
        }
    }
    keys
}

/// A role and a member in an object's policy. `?` stands for a change that the entry does not spell out.
fn grant(key: &str, role: &str, member: &str) -> String {
    format!("{key}\niam {role} {member}").to_lowercase()
}

/// An object's path below its project, which entries give by ID, by number or not at all.
struct Path {
    service: String,
    project: Option<String>,
    steps: Vec<String>,
}

impl Path {
    fn new(service: &str, name: &str, location: Option<&str>) -> Path {
        let name = name.to_lowercase();
        let mut steps: Vec<&str> = name.split('/').filter(|step| !step.is_empty()).collect();
        if name.contains("//") {
            let start = steps.iter().position(|step| matches!(*step, "projects" | "b"));
            steps.drain(..start.unwrap_or_default());
        }
        let location = location.unwrap_or_default();
        let (project, mut steps) = match steps[..] {
            ["projects", project] => (Some(project), steps.clone()),
            ["projects", project, ref rest @ ..] => (Some(project), rest.to_vec()),
            // Cloud Run's first API.
            ["namespaces", project, ref rest @ ..] => {
                (Some(project), [&["locations", location][..], rest].concat())
            }
            ["locations", at, "namespaces", project, ref rest @ ..] => {
                (Some(project), [&["locations", at][..], rest].concat())
            }
            _ => (None, steps.clone()),
        };
        match steps.first().copied() {
            Some("zones" | "regions") => steps[0] = "locations",
            Some("b") => steps[0] = "buckets",
            _ => {}
        }
        Path {
            service: service.to_owned(),
            project: project.filter(|project| !matches!(*project, "_" | "-")).map(str::to_owned),
            steps: steps.into_iter().map(str::to_owned).collect(),
        }
    }

    fn collection(&self) -> &str {
        self.steps.iter().rev().nth(1).map_or("", String::as_str)
    }

    fn key(&self) -> String {
        let service = if SHARED.contains(&self.collection()) { &*self.service } else { "" };
        format!("{service}:{}", self.steps.join("/"))
    }
}
