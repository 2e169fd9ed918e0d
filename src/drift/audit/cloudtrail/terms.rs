//! One spelling for each way to name an AWS object, whether a record or a state names it.
//!
//! A term is an ARN, or `service:kind=value`. A key is one term, or a pair for what has a name only within
//! another object.

use super::call::kind_of;
use super::mentions::Mention;
use crate::drift::audit::keys::{Attributes, gone};
use crate::drift::audit::words::is_number;

/// Services that take a name in any case.
const CASELESS: &[&str] = &["iam", "rds", "route53", "elasticache", "redshift"];

/// Services whose IDs are names that people choose, and so repeat from kind to kind.
const NAMED_IDS: &[&str] = &["rds", "elasticache", "redshift"];

pub fn term(service: &str, kind: &str, value: &str) -> String {
    let after_last_slash = || value.trim_end_matches('/').rsplit('/').next().unwrap_or(value);
    let value = match (service, kind) {
        // These take a name, an ARN or a URL alike.
        ("sqs", "queue") | ("ecs", "cluster") | ("events", "eventbus") | ("route53", "id") => {
            after_last_slash()
        }
        ("lambda", "function") => {
            let qualified = value.split_once("function:").map_or(value, |(_, name)| name);
            qualified.split(':').next().unwrap_or(qualified)
        }
        // A rule for all protocols has port -1, port 0 or none.
        ("ec2", "ingress" | "egress") if value.starts_with("-1 ") => {
            return term(service, kind, &value.replacen("-1", "0", 1));
        }
        _ if value.starts_with("arn:") => return value.trim_end_matches(":*").to_owned(),
        _ => value,
    };
    let term = format!("{service}:{kind}={value}");
    if CASELESS.contains(&service) { term.to_lowercase() } else { term }
}

pub fn terms(service: &str, mention: &Mention) -> Vec<String> {
    let mut terms = vec![term(service, &mention.kind.concat(), &mention.value)];
    terms.extend(
        (mention.is_id && !NAMED_IDS.contains(&service)).then(|| term(service, "id", &mention.value)),
    );
    // A secret may be named by its ARN without the last six characters.
    if let Some((_, name)) = mention.value.split_once(":secret:") {
        terms.push(term(service, "secret", name));
    }
    terms
}

pub fn pair(one: &str, other: &str) -> String {
    format!("{}\n{}", one.min(other), one.max(other))
}

/// The account in an ARN or in a queue's URL.
pub fn account_in(value: &str) -> Option<&str> {
    let account = if value.starts_with("arn:") {
        value.split(':').nth(4)
    } else {
        value.split_once("://")?.1.split('/').nth(1)
    };
    account.filter(|account| account.len() == 12 && is_number(account))
}

pub fn keys_of(resource_type: &str, attributes: &Attributes<'_>) -> Vec<String> {
    let mut keys: Vec<String> = attributes.listed_keys().iter().filter_map(|key| spelled(key)).collect();
    let mut has_parent = false;
    for rule in &attributes.rules.entries {
        let Some(template) = rule.part_of.as_ref().or(rule.within.as_ref()) else { continue };
        has_parent = true;
        let service = template.split(':').next().unwrap_or_default();
        let own = rule.by.iter().flat_map(|by| attributes.fill(by));
        let own: Vec<String> = own.filter_map(|by| spelled(&format!("{service}:{by}"))).collect();
        for parent in attributes.fill(template).iter().filter_map(|parent| spelled(parent)) {
            keys.extend(own.iter().map(|own| pair(&parent, own)));
            keys.push(gone(&parent));
        }
    }
    if !has_parent {
        keys.extend(own_terms(resource_type, attributes));
    }
    keys
}

/// A term as a pack writes it.
fn spelled(text: &str) -> Option<String> {
    if text.starts_with("arn:") {
        return Some(term("", "", text));
    }
    let (service, rest) = text.split_once(':')?;
    let (kind, value) = rest.split_once('=')?;
    Some(term(service, kind, value))
}

/// An object's ARN, its ID, and its name under the kinds that its type and its ARN give it.
fn own_terms(resource_type: &str, attributes: &Attributes<'_>) -> Vec<String> {
    let plain_type = resource_type.trim_start_matches("aws_").trim_start_matches("default_");
    let (first_word, rest) = plain_type.split_once('_').unwrap_or((plain_type, plain_type));
    let id = attributes.get("id");
    // Some types name the attribute for themselves, as `db_snapshot_arn`.
    let own_arn = || {
        let starts = resource_type.match_indices('_').map(|(start, _)| &resource_type[start + 1..]);
        let mut arns = starts.filter_map(|kind| attributes.get(&format!("{kind}_arn")));
        arns.find(|arn| id.as_ref().is_some_and(|id| arn.ends_with(id.as_str())))
    };
    let arn =
        attributes.get("arn").or_else(own_arn).or_else(|| id.clone()).filter(|arn| arn.starts_with("arn:"));
    let in_arn = |position| arn.as_deref().and_then(|arn| arn.splitn(6, ':').nth(position));
    let last_word = plain_type.rsplit('_').next().unwrap_or_default();
    let name = attributes.get("name").or_else(|| attributes.get(&format!("{last_word}_name")));
    let id = id.filter(|id| Some(id) != name.as_ref());

    let is_ec2 = id
        .as_deref()
        .and_then(|id| id.rsplit_once('-'))
        .is_some_and(|(_, number)| number.len() >= 8 && number.bytes().all(|byte| byte.is_ascii_hexdigit()));
    let service = in_arn(2).unwrap_or(if is_ec2 { "ec2" } else { first_word });
    let mut terms = Vec::from_iter(arn.as_deref().map(|arn| term("", "", arn)));
    terms.extend(id.iter().filter(|id| !id.contains("://")).map(|id| term(service, "id", id)));

    let unnamed = in_arn(5).and_then(|resource| resource.rsplit([':', '/']).next()).or(id.as_deref());
    if let Some(name) = name.as_deref().or(unnamed.filter(|_| service != "ec2")) {
        let kind_in_arn =
            in_arn(5).and_then(|resource| resource.split_once([':', '/'])).map(|(kind, _)| kind);
        for kind in [Some(rest), kind_in_arn].into_iter().flatten().map(|kind| kind_of(kind).concat()) {
            terms.extend((!kind.is_empty()).then(|| term(service, &kind, name)));
        }
    }
    terms
}
