//! The parts of an object that have no name, and are known by what they hold: rules, routes and records.
//! The pack's `by` spells the same terms from a resource's attributes.

use serde_json::Value;

use super::call::{Call, kind_of};
use super::mentions::Mentions;
use super::terms::term;
use crate::drift::audit::keys::{items, text};

const MOST: usize = 1000;

/// The terms that name parts when they are paired with the parent's, and those that name one alone.
pub fn parts_named(service: &str, call: &Call, mentions: &Mentions<'_>) -> (Vec<String>, Vec<String>) {
    let parameters = mentions.parameters;
    let mut parts: Vec<(&str, String)> = Vec::new();
    let mut alone = Vec::new();

    // Which attributes `SetQueueAttributes` and `SetTopicAttributes` set.
    let attributes = parameters["attributes"].as_object().into_iter().flat_map(|fields| fields.keys());
    let attributes = attributes.map(String::as_str).chain(text(parameters, "/attributeName"));
    parts.extend(attributes.map(|name| ("about", kind_of(name).concat())));

    match service {
        "ec2" if call.name.contains("SecurityGroup") && !call.creates() => {
            parts.extend(rules_in(call, mentions));
            let all = mentions.asked.iter().chain(&mentions.answered);
            let rules = all.filter(|one| one.kind == ["security", "group", "rule"]);
            alone.extend(rules.map(|rule| term(service, "id", &rule.value)));
        }
        "ec2" if call.is_tagging => {
            let keys = list(&parameters["tagSet"]).iter().filter_map(|tag| scalar(&tag["key"]));
            parts.extend(keys.map(|key| ("tag", key)));
        }
        "ec2" => {
            let destinations =
                ["destinationCidrBlock", "destinationIpv6CidrBlock", "destinationPrefixListId"];
            parts.extend(destinations.iter().filter_map(|name| Some(("route", scalar(&parameters[name])?))));
            for shared in [&parameters["launchPermission"], &parameters["createVolumePermission"]] {
                let grantees = list(&shared["add"]).iter().chain(list(&shared["remove"]));
                let grantees =
                    grantees.filter_map(|one| scalar(&one["userId"]).or_else(|| scalar(&one["group"])));
                parts.extend(grantees.map(|grantee| ("grantee", grantee)));
            }
            let direction = if parameters["egress"] == true { "" } else { "in" };
            parts.extend(
                scalar(&parameters["ruleNumber"]).map(|number| ("entry", format!("{number} {direction}"))),
            );
        }
        "route53" => parts.extend(records_in(parameters).map(|record| ("record", record.join(" ")))),
        "events" | "elasticloadbalancing" => {
            let targets = items(&parameters["targets"]).iter().map(|target| &target["id"]);
            parts.extend(
                targets.chain(items(&parameters["ids"])).filter_map(|id| Some(("target", scalar(id)?))),
            );
        }
        _ => {}
    }
    (parts.iter().take(MOST).map(|(kind, value)| term(service, kind, value)).collect(), alone)
}

/// The name, type and set identifier of each DNS record that a call changes.
pub fn records_in(parameters: &Value) -> impl Iterator<Item = [String; 3]> {
    items(&parameters["changeBatch"]["changes"]).iter().take(MOST).map(|change| {
        let field = |name: &str| scalar(&change["resourceRecordSet"][name]).unwrap_or_default();
        let name = field("name").replace("\\052", "*");
        [name.trim_end_matches('.').to_owned(), field("type"), field("setIdentifier")]
    })
}

/// A security group's rules, each as its direction, its first port and one source.
fn rules_in(call: &Call, mentions: &Mentions<'_>) -> Vec<(&'static str, String)> {
    const SOURCES: &[(&str, &str)] = &[
        ("ipRanges", "cidrIp"),
        ("ipv6Ranges", "cidrIpv6"),
        ("groups", "groupId"),
        ("prefixListIds", "prefixListId"),
    ];
    const LONE_SOURCES: &[&str] = &["cidrIp", "cidrIpv4", "cidrIpv6", "prefixListId", "referencedGroupId"];
    let direction = if call.name.ends_with("Egress") { "egress" } else { "ingress" };
    let asked = list(&mentions.parameters["ipPermissions"]).iter().chain([mentions.parameters]);
    // A rule that was revoked by its ID is spelled out only in the answer.
    let revoked = list(&mentions.answer["revokedSecurityGroupRuleSet"]);
    let mut rules = Vec::new();
    for rule in asked.chain(revoked) {
        let port = scalar(&rule["fromPort"]).unwrap_or_else(|| "0".to_owned());
        let listed =
            SOURCES.iter().flat_map(|(name, field)| list(&rule[name]).iter().map(move |one| &one[field]));
        for source in listed.chain(LONE_SOURCES.iter().map(|name| &rule[name])).filter_map(scalar) {
            rules.push((direction, format!("{port} {source}")));
        }
    }
    rules
}

/// EC2 writes a list as `{"items": […]}`.
fn list(value: &Value) -> &[Value] {
    items(value.get("items").unwrap_or(value))
}

fn scalar(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned).or_else(|| Some(value.as_number()?.to_string()))
}
