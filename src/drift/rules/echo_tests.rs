//! Echoes, on values recorded from the AWS provider by `scripts/record-echoes`, and on made-up ones
//! for what moto cannot run.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Rules, Siblings};
use crate::drift::model::path::AttributePath;
use crate::graph::address::Address;

#[derive(serde::Deserialize)]
struct Recorded {
    address: Address,
    values: Value,
    /// The earlier values of the attributes that a refresh moved.
    before: serde_json::Map<String, Value>,
}

fn recorded() -> Vec<Recorded> {
    serde_json::from_str(include_str!("../../../tests/fixtures/echoes/recorded.json")).unwrap()
}

fn as_siblings<'a>(rules: &'a Rules, resources: impl IntoIterator<Item = &'a Recorded>) -> Siblings<'a> {
    let objects = resources.into_iter().map(|one| (one.address.resource_type.as_str(), &one.values));
    Siblings::new(rules, objects)
}

/// Each atom that a refresh added to a list, or `None` for an attribute that is no list.
fn additions<'a>(rules: &Rules, parent: &'a Recorded) -> Vec<(&'a str, Option<Value>)> {
    let rules = rules.for_resource(&parent.address);
    let mut additions = Vec::new();
    for (name, before) in
        parent.before.iter().filter(|(name, _)| rules.noise(&AttributePath::of(name)).is_none())
    {
        let atoms = |list: &Value| -> Vec<Value> {
            list.as_array().into_iter().flatten().flat_map(|element| rules.atoms(name, element)).collect()
        };
        if parent.values[name].is_array() {
            let added = atoms(&parent.values[name]).into_iter().filter(|atom| !atoms(before).contains(atom));
            additions.extend(added.map(|atom| (name.as_str(), Some(atom))));
        } else {
            additions.push((name, None));
        }
    }
    additions
}

fn explains(parent: (&str, Value), attribute: &str, added: &Value, sibling: (&str, &Value)) -> bool {
    let rules = Rules::new(Vec::new()).unwrap();
    let resource = rules.for_resource(&format!("{}.a", parent.0).parse().unwrap());
    resource.explains(attribute, &parent.1, Some(added), &Siblings::new(&rules, [sibling]), |_| true)
}

fn with(base: &Value, changes: Value) -> Value {
    let mut fields = base.as_object().unwrap().clone();
    fields.extend(changes.as_object().unwrap().clone());
    fields.into()
}

#[test]
fn siblings_explain_all_that_moved_in_the_parents_of_an_untouched_estate() {
    let (rules, estate) = (Rules::new(Vec::new()).unwrap(), recorded());
    let everything = as_siblings(&rules, &estate);
    let mut unexplained = Vec::new();
    let mut explained = BTreeSet::new();
    for parent in &estate {
        let resource = rules.for_resource(&parent.address);
        if rules.echoes_in(&parent.address.resource_type).iter().all(|echo| echo.key.is_some()) {
            continue;
        }
        let own = everything.of_parent(&parent.address.resource_type, &parent.values);
        let [linked, strangers] = [true, false].map(|is_own| {
            let positions = (0..estate.len()).filter(|position| own.contains(position) == is_own);
            as_siblings(&rules, positions.map(|position| &estate[position]))
        });
        for (attribute, added) in additions(&rules, parent) {
            assert!(!resource.explains(attribute, &parent.values, added.as_ref(), &strangers, |_| true));
            if resource.is_echo(attribute)
                && resource.explains(attribute, &parent.values, added.as_ref(), &linked, |_| true)
            {
                explained.insert((&parent.address.resource_type, attribute));
            } else {
                let shown = added.as_ref().unwrap_or(&parent.values[attribute]);
                unexplained.push(format!("{} {attribute}: {shown}", parent.address));
            }
        }
    }
    assert!(unexplained.is_empty(), "{}", unexplained.join("\n"));
    assert!(explained.len() >= 30, "the recording holds only {explained:?}");
}

#[test]
fn the_index_finds_the_siblings_that_trying_every_pair_does() {
    let (rules, estate) = (Rules::new(Vec::new()).unwrap(), recorded());
    let siblings = as_siblings(&rules, &estate);
    for parent in &estate {
        let echoes = rules.echoes_in(&parent.address.resource_type);
        let is_linked = |position: &usize| {
            let Recorded { address, values, .. } = &estate[*position];
            echoes.iter().any(|echo| echo.links(&parent.values, &address.resource_type, values))
        };
        let expected: BTreeSet<usize> = (0..estate.len()).filter(is_linked).collect();
        assert_eq!(siblings.of_parent(&parent.address.resource_type, &parent.values), expected);
    }
}

#[test]
fn a_rule_or_route_that_differs_in_one_field_is_not_explained() {
    let (rules, estate) = (Rules::new(Vec::new()).unwrap(), recorded());
    let siblings = as_siblings(&rules, &estate);
    let mut tried = 0;
    for parent in &estate {
        let resource = rules.for_resource(&parent.address);
        for (attribute, added) in additions(&rules, parent) {
            let (Some(atom), "ingress" | "egress" | "route") = (added, attribute) else { continue };
            let protocol = atom["protocol"].as_str().unwrap_or_default();
            for (field, value) in atom.as_object().unwrap() {
                let other = match (field.as_str(), value) {
                    ("description" | "instance_id", _) => continue,
                    ("from_port" | "to_port", _) if !["tcp", "udp", "6", "17"].contains(&protocol) => {
                        continue;
                    }
                    ("icmp_type" | "icmp_code", _) if protocol != "1" => continue,
                    (_, Value::Bool(true)) => continue,
                    (_, Value::Bool(false)) => json!(true),
                    (_, Value::Number(_)) => json!(22),
                    (_, Value::Array(_)) => json!(["0.0.0.0/0"]),
                    _ => json!("other"),
                };
                let similar = with(&atom, json!({ field: other }));
                assert!(
                    !resource.explains(attribute, &parent.values, Some(&similar), &siblings, |_| true),
                    "{similar}"
                );
                tried += 1;
            }
        }
    }
    assert!(tried >= 100, "only {tried} variations were tried");
}

#[test]
fn security_group_rules_match_in_any_spelling_but_only_in_their_direction() {
    let group = || ("aws_security_group", json!({"id": "sg-1"}));
    let atom = |protocol, from, to| json!({"protocol": protocol, "from_port": from, "to_port": to, "cidr_blocks": ["::"]});
    let rule = |protocol, from, to| {
        with(&atom(protocol, from, to), json!({"security_group_id": "sg-1", "type": "ingress"}))
    };
    for (shown, written, expected) in [
        (("-1", json!(0), json!(0)), ("ALL", json!(0), json!(65535)), true),
        (("50", json!(0), json!(0)), ("50", Value::Null, Value::Null), true),
        (("icmpv6", json!(-1), json!(-1)), ("58", Value::Null, Value::Null), true),
        (("icmp", json!(-1), json!(-1)), ("icmp", json!(0), json!(0)), false),
        (("-1", json!(0), json!(0)), ("tcp", json!(0), json!(0)), false),
        (("tcp", json!(22), json!(22)), ("-1", json!(0), json!(0)), false),
    ] {
        let (shown, written) = (atom(shown.0, shown.1, shown.2), rule(written.0, written.1, written.2));
        let sibling = ("aws_security_group_rule", &written);
        assert_eq!(explains(group(), "ingress", &shown, sibling), expected, "{shown} by {written}");
        assert!(!explains(group(), "egress", &shown, sibling));
    }
}

#[test]
fn an_azure_rule_is_explained_in_any_letter_case_and_only_in_its_own_group() {
    let group = |resource_group| {
        ("azurerm_network_security_group", json!({"name": "web", "resource_group_name": resource_group}))
    };
    let shown = json!({"name": "https", "priority": 100, "protocol": "Tcp", "source_address_prefixes": []});
    let link =
        json!({"network_security_group_name": "Web", "resource_group_name": "PROD", "protocol": "TCP"});
    let rule = with(&shown, link);
    let sibling = ("azurerm_network_security_rule", &rule);
    assert!(explains(group("prod"), "security_rule", &shown, sibling));
    assert!(!explains(group("test"), "security_rule", &shown, sibling));
    let wider = with(&shown, json!({"source_address_prefixes": ["0.0.0.0/0"]}));
    assert!(!explains(group("prod"), "security_rule", &wider, sibling));
}

#[test]
fn a_google_member_is_explained_only_for_its_role_and_condition() {
    let binding = json!({"project": "p", "role": "roles/viewer", "condition": []});
    let member = with(&binding, json!({"member": "user:a@example.com"}));
    let is_explained = |binding: Value, who: &str| {
        let sibling = ("google_project_iam_member", &member);
        explains(("google_project_iam_binding", binding), "members", &json!(who), sibling)
    };
    assert!(is_explained(binding.clone(), "user:a@example.com"));
    assert!(!is_explained(binding.clone(), "allUsers"));
    for change in [json!({"role": "roles/owner"}), json!({"condition": [{"expression": "true"}]})] {
        assert!(!is_explained(with(&binding, change), "user:a@example.com"));
    }
}

#[test]
fn a_dataset_shows_an_iam_member_under_a_legacy_role() {
    let dataset = json!({"project": "p", "dataset_id": "d"});
    let member =
        with(&dataset, json!({"role": "roles/bigquery.dataViewer", "member": "serviceAccount:a@p.example"}));
    for (role, expected) in [("READER", true), ("OWNER", false)] {
        let shown = json!({"role": role, "user_by_email": "a@p.example", "domain": ""});
        let sibling = ("google_bigquery_dataset_iam_member", &member);
        assert_eq!(
            explains(("google_bigquery_dataset", dataset.clone()), "access", &shown, sibling),
            expected
        );
    }
}

#[test]
fn two_unset_links_do_not_make_siblings() {
    let rules = Rules::new(Vec::new()).unwrap();
    let policy = json!({});
    let siblings = Siblings::new(&rules, [("aws_s3_bucket_policy", &policy)]);
    assert!(siblings.of_parent("aws_s3_bucket", &json!({"bucket": ""})).is_empty());
}

#[test]
fn a_setting_is_at_rest_only_at_its_default() {
    let rules = Rules::new(Vec::new()).unwrap();
    let bucket = rules.for_resource(&"aws_s3_bucket.a".parse().unwrap());
    let owner = json!({"id": "1", "type": "CanonicalUser", "permissions": ["FULL_CONTROL"]});
    assert!(bucket.is_at_rest("policy", &json!("")));
    assert!(bucket.is_at_rest("grant", &json!([owner])));
    assert!(!bucket.is_at_rest("grant", &json!([owner, {"type": "Group", "permissions": ["READ"]}])));
    assert!(bucket.is_at_rest("versioning", &json!([{"enabled": false, "mfa_delete": false}])));
    assert!(!bucket.is_at_rest("versioning", &json!([{"enabled": true, "mfa_delete": false}])));
}
