//! The narrowest rules that silence a finding: its stack, its resource instance, and just what differs.

use serde_json::Value;

use super::Rules;
use super::narrowing::without_padding;
use super::rating::rate;
use crate::drift::compare::Delta;
use crate::drift::model::finding::{Change, Finding, Kind, MASK, UNKNOWN};
use crate::drift::model::values::KeyPaths;
use crate::drift::secrets::DigestKey;
use crate::drift::view::Knowledge;
use crate::text::wildcards::escaped;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum MuteError {
    #[error("this finding is ignored already")]
    Ignored,
    #[error("this finding is not drift, so it raises no alert, and no rule silences it; a deploy closes it")]
    NotDrift,
    #[error(
        "only a rule that quotes a secret could name just this change at {0}; answer the finding, or write a \
         wider rule by hand"
    )]
    Secret(String),
    #[error("no rule can name just this change at {0}; answer the finding, or write a wider rule by hand")]
    Unnameable(String),
}

/// As TOML. It is made of a finding, whose values are masked, so it can hold no secret.
pub fn rules_for(finding: &Finding, reason: Option<&str>) -> Result<String, MuteError> {
    let rule = |narrowing: String| {
        let [stack, resource] = [&finding.stack, &finding.address.to_string()].map(|name| exactly(name));
        let reason = reason.map(|text| format!("reason = {}\n", toml::Value::from(text))).unwrap_or_default();
        format!(
            "[[rule]]\nstack = {stack}\nresource = {resource}\n{narrowing}\nseverity = \"ignore\"\n{reason}"
        )
    };
    match finding.kind {
        Kind::Deleted => return Ok(rule("deletion = true".to_owned())),
        Kind::OutOfBand | Kind::Conflict => {}
        Kind::Ignored => return Err(MuteError::Ignored),
        _ => return Err(MuteError::NotDrift),
    }
    let (mut paths, mut rules) = (Vec::new(), Vec::new());
    for change in &finding.changes {
        let path = delta_of(change).place().to_string();
        if path.contains(MASK) {
            return Err(MuteError::Secret(change.place()));
        }
        if change.element {
            // A rule for the whole set would also hide the next port that is opened.
            let moves = if change.state.is_null() { "added" } else { "removed" };
            let (path, element) = (exactly(&path), element_of(change)?);
            rules.push(rule(format!("attribute = {path}\nelement = {element}\nmoves = \"{moves}\"")));
        } else {
            paths.push(exactly(&path));
        }
    }
    match paths.as_slice() {
        [] => {}
        [only] => rules.insert(0, rule(format!("attribute = {only}"))),
        _ => rules.insert(0, rule(format!("attribute = {}", toml::Value::Array(paths)))),
    }
    Ok(rules.join("\n"))
}

/// The rule by which some of the finding is still drift, if there is one.
pub fn still_rated_by(rules: &Rules, finding: &Finding) -> Option<String> {
    let key = DigestKey::new("");
    let knowledge = Knowledge::new(rules, &key).in_stack(Some(&finding.stack));
    let view = knowledge.view(&finding.address, &KeyPaths::default(), &[]);
    let ratings = match finding.kind {
        Kind::Deleted => vec![view.rules.rate_deletion()],
        _ => finding.changes.iter().map(|change| rate(&view, &delta_of(change))).collect(),
    };
    ratings.into_iter().find(|rating| rating.severity.is_some()).map(|rating| rating.rule)
}

fn exactly(name: &str) -> toml::Value {
    escaped(name).into()
}

fn element_of(change: &Change) -> Result<toml::Value, MuteError> {
    let element = without_padding(delta_of(change).subject()).unwrap_or(Value::Null);
    let text = element.to_string();
    if text.contains(MASK) {
        return Err(MuteError::Secret(change.place()));
    }
    let element = toml::Value::try_from(element).ok().filter(|_| !text.contains(UNKNOWN));
    element.ok_or_else(|| MuteError::Unnameable(change.place()))
}

fn delta_of(change: &Change) -> Delta {
    let Change { path, inside, element, state, real, .. } = change.clone();
    Delta { path, inside, element, before: state, after: real }
}

#[cfg(test)]
mod tests {
    use chrono::DateTime;
    use serde_json::json;

    use super::*;

    fn finding(address: &str, kind: &str, changes: &[Value]) -> Finding {
        let finding = json!({
            "id": "3fa2c1", "stack": "prod", "address": address, "subgraph": "a", "kind": kind,
            "absorbed": false, "action": { "status": "none" }, "changes": changes,
            "first_seen": DateTime::UNIX_EPOCH, "last_seen": DateTime::UNIX_EPOCH,
        });
        serde_json::from_value(finding).unwrap()
    }

    fn edit(address: &str, path: &str, inside: &str) -> Finding {
        let change = json!({ "path": path, "inside": inside, "state": "a", "real": "b", "code": null });
        finding(address, "out_of_band", &[change])
    }

    fn element(state: Value, real: Value) -> Finding {
        let change =
            json!({ "path": "ingress", "element": true, "state": state, "real": real, "code": null });
        finding("aws_security_group.a", "out_of_band", &[change])
    }

    fn port(number: u16, cidr: &str) -> Value {
        json!({ "from_port": number, "cidr_blocks": [cidr], "self": false, "description": "", "groups": null })
    }

    #[track_caller]
    fn assert_silences_only(muted: &Finding, others: &[Finding]) {
        let text = rules_for(muted, Some("a \"reason\"\n[[rule]]")).unwrap();
        let rules = Rules::new(vec![("own.toml".into(), toml::from_str(&text).unwrap())]).unwrap();
        assert_eq!(still_rated_by(&rules, muted), None, "{text}");
        let elsewhere = Finding { stack: "staging".into(), ..muted.clone() };
        for other in others.iter().chain([&elsewhere]) {
            assert!(still_rated_by(&rules, other).is_some(), "{text} silences {other:?}");
        }
    }

    #[test]
    fn a_path_is_muted_in_one_instance_of_one_stack() {
        let muted = edit("t.a[1]", "tags.Owner", "");
        assert_eq!(
            rules_for(&muted, None).unwrap(),
            "[[rule]]\nstack = \"prod\"\nresource = \"t.a[1]\"\nattribute = \"tags.Owner\"\nseverity = \"ignore\"\n"
        );
        let others = [
            edit("t.a[10]", "tags.Owner", ""),
            edit("module.m.t.a[1]", "tags.Owner", ""),
            edit("t.a[1]", "tags.Team", ""),
            finding("t.a[1]", "deleted", &[]),
        ];
        assert_silences_only(&muted, &others);
        assert_silences_only(&edit("t.a", "body", "[0].image"), &[edit("t.a", "body", "[1].image")]);
    }

    #[test]
    fn wildcards_and_quotes_in_names_stand_for_themselves() {
        let (address, path) = (r#"t.a["*.example.com \\*'\""]"#, r#"tags["a?*"]"#);
        let others = [
            edit(r#"t.a["www.example.com \\*'\""]"#, path, ""),
            edit(&format!("module.m.{address}"), path, ""),
            edit(address, "tags.abc", ""),
        ];
        assert_silences_only(&edit(address, path, ""), &others);
    }

    #[test]
    fn an_element_is_muted_alone_and_only_the_way_that_it_went() {
        let others = [
            element(Value::Null, port(22, "0.0.0.0/0")),
            element(Value::Null, port(23, "10.0.0.0/8")),
            element(port(22, "10.0.0.0/8"), Value::Null),
        ];
        assert_silences_only(&element(Value::Null, port(22, "10.0.0.0/8")), &others);
        assert_silences_only(&element(json!("*"), Value::Null), &[element(json!("admin"), Value::Null)]);
    }

    #[test]
    fn a_muted_deletion_leaves_edits_drift() {
        let others = [edit("t.a", "size", ""), finding("t.b", "deleted", &[])];
        assert_silences_only(&finding("t.a", "deleted", &[]), &others);
    }

    #[test]
    fn what_cannot_be_named_narrowly_is_refused() {
        let refusal = |finding: Finding| rules_for(&finding, None).unwrap_err();
        let secret = element(Value::Null, json!({ "name": "a", "password": MASK }));
        assert_eq!(refusal(secret), MuteError::Secret("ingress".into()));
        assert!(matches!(refusal(edit("t.a", r#"tags["(sensitive)"]"#, "")), MuteError::Secret(_)));
        assert_eq!(refusal(element(Value::Null, json!({}))), MuteError::Unnameable("ingress".into()));
        assert_eq!(refusal(finding("t.a", "code_change", &[])), MuteError::NotDrift);
    }
}
