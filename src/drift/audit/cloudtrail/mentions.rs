//! The objects that a record mentions: the values of parameters that are called names, IDs, ARNs or URLs.

use std::collections::BTreeSet;

use serde_json::Value;

use super::call::kind_of;
use crate::drift::audit::keys::{items, text};

const DEEPEST: usize = 4;
const MOST: usize = 5000;

/// How the parameters end that identify something, and whether the value may be an ID that AWS chose.
const ENDINGS: &[(&str, bool)] =
    &[("identifier", true), ("name", false), ("arn", false), ("id", true), ("url", false), ("uuid", true)];

/// Parameters that identify something and have no such ending.
const BARE: &[&str] = &["resource", "bucket", "cluster", "service", "rule", "workgroup", "taskdefinition"];

/// The first words of parameters that identify nothing which a call changes.
const INCIDENTAL: &[&str] =
    &["request", "version", "revision", "owner", "attribute", "new", "registry", "catalog"];

/// The first words of structures whose keys or values the caller chooses freely.
const FREE_FORM: &[&str] = &["tag", "tagging", "environment", "variable", "attribute", "filter", "metadata"];

/// The first words of the fields in which a call that succeeded lists what it could not do.
const FAILURES: &[&str] = &["unsuccessful", "failed", "failure", "invalid", "error", "unprocessed"];

#[derive(Debug, Clone)]
pub struct Mention {
    /// Of `logGroupName`, log and group. Empty for a plain `name`, `id` or `arn`.
    pub kind: Vec<String>,
    pub value: String,
    pub is_id: bool,
    pub depth: usize,
}

pub struct Mentions<'r> {
    pub parameters: &'r Value,
    pub answer: &'r Value,
    pub asked: Vec<Mention>,
    pub answered: Vec<Mention>,
    /// The record's own `resources`.
    pub listed: Vec<Mention>,
}

impl<'r> Mentions<'r> {
    pub fn of(service: &str, record: &'r Value) -> Mentions<'r> {
        let parameters = unwrapped(&record["requestParameters"], "Request");
        let answer = unwrapped(&record["responseElements"], "Response");
        let (mut asked, mut answered) = (Vec::new(), Vec::new());
        collect(parameters, &[], 0, &mut asked);
        collect(answer, &[], 0, &mut answered);
        // Auto Scaling names the group in each of its tags.
        for group in items(&parameters["tags"]).iter().filter(|_| service == "autoscaling") {
            let kind = kind_of("autoScalingGroup");
            asked.extend(text(group, "/resourceId").map(|name| Mention::new(kind, name, false, 0)));
        }
        // In EKS a plain name is the cluster's, even in a call about its node group.
        for mention in asked.iter_mut().filter(|mention| service == "eks" && mention.kind.is_empty()) {
            mention.kind = kind_of("cluster");
        }
        if let Some(kind) = text(parameters, "/resourceType") {
            for mention in asked.iter_mut().filter(|mention| mention.kind == ["resource"]) {
                mention.kind = kind_of(kind);
            }
        }
        let mut failed = BTreeSet::new();
        for (name, value) in answer.as_object().into_iter().flatten() {
            if begins_with(name, FAILURES) {
                texts_in(value, &mut failed);
            }
        }
        let arns = items(&record["resources"]).iter().filter_map(|resource| text(resource, "/ARN"));
        let mut listed: Vec<_> = arns.map(|arn| Mention::new(Vec::new(), arn, false, 0)).collect();
        for mentions in [&mut asked, &mut answered, &mut listed] {
            mentions.retain(|mention| !failed.contains(&*mention.value));
        }
        Mentions { parameters, answer, asked, answered, listed }
    }
}

impl Mention {
    pub fn new(kind: Vec<String>, value: &str, is_id: bool, depth: usize) -> Mention {
        Mention { kind, value: value.to_owned(), is_id, depth }
    }

    /// Whether it is one object for certain. A name may be that of something inside another.
    pub fn is_unique(&self) -> bool {
        self.value.starts_with("arn:") || (self.is_id && self.kind != ["statement"])
    }

    /// A call changes only objects of its own service.
    pub fn is_foreign_to(&self, service: &str) -> bool {
        let owner = match self.value.strip_prefix("arn:") {
            Some(arn) => arn.split(':').nth(1),
            None if self.is_id && is_ec2_id(&self.value) => Some("ec2"),
            None => {
                self.kind.first().map(String::as_str).filter(|word| matches!(*word, "iam" | "kms" | "s3"))
            }
        };
        owner.is_some_and(|owner| owner != service)
    }
}

fn is_ec2_id(value: &str) -> bool {
    const PREFIXES: &[&str] = &["i", "sg", "subnet", "vpc", "vpce", "vol", "ami", "eni", "snap", "lt"];
    value.split_once('-').is_some_and(|(prefix, number)| {
        PREFIXES.contains(&prefix) && number.bytes().all(|byte| byte.is_ascii_hexdigit())
    })
}

/// EC2's newer calls wrap everything in one field, such as `DeleteFlowLogsRequest`.
fn unwrapped<'v>(value: &'v Value, ending: &str) -> &'v Value {
    let only = value.as_object().filter(|fields| fields.len() == 1).and_then(|fields| fields.iter().next());
    only.filter(|(name, _)| name.ends_with(ending)).map_or(value, |(_, inner)| inner)
}

/// `within` is the kind of the structure, which a plain `name` or `id` in it belongs to.
fn collect(structure: &Value, within: &[String], depth: usize, found: &mut Vec<Mention>) {
    for (name, value) in structure.as_object().into_iter().flatten() {
        if begins_with(name, INCIDENTAL) {
            continue;
        }
        let identified = identified_by(name);
        for item in items(value.get("item").unwrap_or(value)) {
            if found.len() >= MOST {
                return;
            }
            let Some(value) = item.as_str().or_else(|| text(item, "/content")) else {
                if depth < DEEPEST && !begins_with(name, FREE_FORM) {
                    let mut kind = kind_of(name);
                    kind.retain(|word| !matches!(&**word, "input" | "description" | "set" | "item"));
                    collect(item, if kind.is_empty() { within } else { &kind }, depth + 1, found);
                }
                continue;
            };
            if let Some((kind, is_id)) = &identified
                && !value.is_empty()
                && value.len() <= 2048
            {
                let kind = if kind.is_empty() { within } else { kind };
                found.push(Mention::new(kind.to_vec(), value, *is_id, depth));
            }
        }
    }
}

/// The kind of object that a parameter of this name identifies, and whether by an ID.
fn identified_by(parameter: &str) -> Option<(Vec<String>, bool)> {
    let mut kind = kind_of(&parameter.replace("ARN", "Arn").replace("IDs", "Ids"));
    if BARE.contains(&&*kind.concat()) {
        return Some((kind, false));
    }
    kind.pop_if(|word| word == "list" || word == "set");
    let ending = kind.pop()?;
    ENDINGS.iter().find(|(known, _)| *known == ending).map(|(_, is_id)| (kind, *is_id))
}

fn begins_with(name: &str, first_words: &[&str]) -> bool {
    kind_of(name).first().is_some_and(|word| first_words.contains(&&**word))
}

fn texts_in<'v>(value: &'v Value, found: &mut BTreeSet<&'v str>) {
    match value {
        Value::String(text) => found.extend([text.as_str()]),
        Value::Array(items) => items.iter().for_each(|item| texts_in(item, found)),
        Value::Object(fields) => {
            found.extend(fields.keys().map(String::as_str));
            fields.values().for_each(|inner| texts_in(inner, found));
        }
        _ => {}
    }
}
