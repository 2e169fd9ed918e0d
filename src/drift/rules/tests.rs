use serde_json::json;

use super::*;
use crate::drift::finding::Severity::{High, Low, Medium};
use crate::drift::path::AttributePath;

fn with(user: &str) -> Rules {
    Rules::new(vec![("mine.toml".to_owned(), toml::from_str(user).unwrap())]).unwrap()
}

fn on<'a>(rules: &'a Rules, address: &str) -> ResourceRules<'a> {
    rules.for_resource(&address.parse().unwrap())
}

fn path(text: &str) -> AttributePath {
    text.parse().unwrap()
}

fn severity(rules: &Rules, address: &str, at: &str) -> Option<Severity> {
    on(rules, address).rate(&path(at)).map_or(Some(Medium), |rating| rating.severity)
}

fn error_of(user: &str) -> String {
    match toml::from_str(user) {
        Ok(file) => Rules::new(vec![("mine.toml".to_owned(), file)]).unwrap_err().to_string(),
        Err(error) => error.to_string(),
    }
}

#[test]
fn attribute_patterns_cover_what_lies_under_them() {
    for (pattern, at, expected) in [
        ("tags", "tags.Owner", true),
        ("tags", "tags_all.Owner", false),
        ("tags.Owner", "tags", false),
        ("tags.Owner", "tags.owner", false),
        ("tags.aws:*", r#"tags["aws:stack"]"#, true),
        (r#"tags["k8s.io/*"]"#, r#"tags["k8s.io/role"]"#, true),
        ("metadata.labels", "metadata[0].labels.app", true),
        ("metadata.labels", "spec[0].template[0].metadata[0].labels.app", false),
        ("rule[1].days", "rule[1].days", true),
        ("rule[1].days", "rule[0].days", false),
        ("rule[*].days", "rule[7].days", true),
        ("*.days", "rule[7].days", true),
        ("*.days", "days", false),
        ("**.days", "days", true),
        ("spec.**.env.value", "spec[0].template[0].container[2].env[1].value", true),
        ("spec.**.env.value", "spec[0].env[1].name", false),
    ] {
        assert_eq!(
            pattern.parse::<AttributePattern>().unwrap().covers(&path(at)),
            expected,
            "{pattern} on {at}"
        );
    }
}

#[test]
fn a_users_rule_beats_a_more_specific_built_in_one() {
    let rules = with("[[rule]]\nresource = 'module.lab'\nseverity = 'IGNORE'\nreason = 'a sandbox'");
    assert_eq!(severity(&rules, "aws_security_group.a", "ingress"), Some(High));
    let expected = Rating {
        severity: None,
        rule: "module.lab (mine.toml)".to_owned(),
        reason: Some("a sandbox".to_owned()),
    };
    assert_eq!(on(&rules, "module.lab.aws_security_group.a").rate(&path("ingress")), Some(expected));
}

#[test]
fn the_attribute_decides_first_then_the_resource_then_the_order() {
    let rules = with(
        "rule = [
            { name = 'key', attribute = 'a.b', severity = 'low' },
            { name = 'type', resource = 'x_y.*', attribute = 'a', severity = 'low' },
            { name = 'earlier', attribute = 'a', severity = 'low' },
            { name = 'later', attribute = ['z', 'a'], severity = 'low' },
            { name = 'any depth', attribute = '**.b', severity = 'low' },
            { name = 'star', attribute = '*', severity = 'low' },
            { name = 'whole', resource = 'x_y.one', severity = 'low' },
            { name = 'other', resource = 'x_y.two', attribute = 'a.b', severity = 'low' },
        ]",
    );
    let ratings = on(&rules, "x_y.one").ratings(&path("a.b"));
    let names: Vec<_> = ratings.iter().map(|rating| rating.rule.trim_end_matches(" (mine.toml)")).collect();
    assert_eq!(names, ["key", "type", "later", "earlier", "any depth", "star", "whole"]);
}

#[test]
fn only_a_users_rule_without_an_attribute_rates_a_deletion() {
    let rules = with(
        "rule = [
            { attribute = ['*', '**'], severity = 'ignore' },
            { resource = 'aws_instance.spot', severity = 'Low' },
        ]",
    );
    assert_eq!(on(&rules, "aws_instance.web").rate_deletion().severity, Some(High));
    assert_eq!(on(&rules, "aws_instance.spot[3]").rate_deletion().severity, Some(Low));
}

#[test]
fn a_rule_about_a_tag_holds_in_its_mirror() {
    let rules = with("[[rule]]\nattribute = 'tags.Owner'\nseverity = 'high'");
    assert_eq!(severity(&rules, "aws_vpc.a", "tags_all.Owner"), Some(High));
    assert_eq!(severity(&rules, "aws_vpc.a", "tags_all.Team"), Some(Low));
}

#[test]
fn naming_a_noisy_path_in_a_rule_brings_it_back() {
    let count = path("attachment_count");
    let broad = with("[[rule]]\nresource = 'aws_iam_policy.*'\nattribute = '*'\nseverity = 'high'");
    assert!(on(&broad, "aws_iam_policy.a").noise(&count).is_some());
    let exact = with("[[rule]]\nattribute = 'attachment_count'\nseverity = 'high'");
    assert!(on(&exact, "aws_iam_policy.a").noise(&count).is_none());
}

#[test]
fn merged_elements_split_into_one_source_each() {
    let rules = with("");
    let element = |cidrs, own| json!({"to_port": 22, "cidr_blocks": cidrs, "self": own});
    let merged = element(json!(["10.0.0.0/8", "0.0.0.0/0"]), true);
    assert_eq!(
        on(&rules, "aws_security_group.a").atoms("ingress", &merged),
        [
            element(json!(["10.0.0.0/8"]), false),
            element(json!(["0.0.0.0/0"]), false),
            element(json!([]), true)
        ]
    );
    assert_eq!(on(&rules, "aws_network_acl.a").atoms("ingress", &merged), [merged]);
}

#[test]
fn mistakes_in_a_rule_file_are_named() {
    for (text, expected) in [
        ("[[rule]]\nseverity = 'low'\natribute = 'tags'", "line 3"),
        ("[[rules]]", "unknown field `rules`"),
        ("[[rule]]\nseverity = 'urgent'", "expected one of `ignore`, `low`, `medium`, `high`"),
        ("[[rule]]\nseverity = 'low'\nresource = 'aws_instance'", "can match no resource"),
        ("[[rule]]\nseverity = 'low'\nresource = []", "an empty list"),
        ("[[rule]]\nseverity = 'low'\nattribute = 7", "a string or a list of strings"),
        ("[[rule]]\nseverity = 'low'\nattribute = ''", "not an attribute pattern"),
        ("[[rule]]\nseverity = 'low'\nattribute = 'tags..a'", "not an attribute pattern"),
        ("[[rule]]\nseverity = 'low'\nattribute = 'rule.0.days'", "rule[0].days"),
        ("[[secret]]\nresource = '*'", "mine.toml: [[secret]] number 1 masks nothing"),
        ("[[mirror]]\nattribute = 'a.b'\nof = 'c'", "top-level"),
        ("[[echo]]\nparent = 'a.*'\nattribute = 'b'\nsibling = 'c'\nlink = { d = 'id' }", "not patterns"),
        ("[[echo]]\nparent = 'a'\nattribute = 'b'\nsibling = 'c'\nlink = {}", "empty `link`"),
    ] {
        let error = error_of(text);
        assert!(error.contains(expected), "{text}: {error}");
    }
}
