//! The last check before a tag or a description is reverted unattended. No list of the ways to select is
//! complete, so what stands anywhere else in a state or in the code is left to a person.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use wildmatch::WildMatch;

use super::mentions::{decoded, is_code_about_tags, speaks_of_tags, without_escapes};
use super::{CodeSelectors, snake_case};
use crate::drift::compare::Delta;
use crate::drift::model::path::{AttributePath, Step};
use crate::drift::model::values::{document, is_empty};
use crate::drift::rules::rating::tag_key;
use crate::drift::rules::{AttributePattern, Rules};
use crate::graph::state::State;

/// What a search names in the place of one field.
const EVERY_FIELD: [&str; 2] = ["all", "any"];
/// Any value begins with something shorter.
const SHORTEST_SOUGHT: usize = 2;

/// Words that any estate is full of, in small letters and without separators.
const EVERYDAY_KEYS: [&str; 24] = [
    "name",
    "owner",
    "team",
    "env",
    "environment",
    "stage",
    "project",
    "app",
    "application",
    "service",
    "component",
    "version",
    "description",
    "purpose",
    "contact",
    "department",
    "costcenter",
    "costcentre",
    "managedby",
    "createdby",
    "terraform",
    "repository",
    "region",
    "type",
];

/// `ec2:CreateTags` is a permission, and selects nothing.
#[expect(clippy::expect_used, reason = "the pattern is a literal, and the tests use it")]
static ACTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^[a-z0-9-]+:[A-Z*][A-Za-z0-9*]*$").expect("a valid pattern"));

/// `tags.value`, `TagValue` and `Tags[?Value=='dev']` find a value under any key.
#[expect(clippy::expect_used, reason = "the pattern is a literal, and the tests use it")]
static TALK_OF_VALUES: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)(?:tag|label)s?[\W_]{0,4}value").expect("a valid pattern"));

/// `describe-tags` and `DescribeTags` list them all, and whatever follows can look for a value.
#[expect(clippy::expect_used, reason = "the pattern is a literal, and the tests use it")]
static ALL_TAGS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?:\b|_)tags\b|Tags\b").expect("a valid pattern"));

/// What the built-in rules call low, since it is taken only to label its object.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Label {
    /// With its values before and after the edit.
    Tag {
        key: String,
        values: Vec<String>,
    },
    Description,
}

impl Label {
    pub fn of(delta: &Delta) -> Label {
        let Some(key) = tag_key(delta) else { return Label::Description };
        let mut values = Vec::new();
        for side in [&delta.before, &delta.after] {
            let value = if delta.element { &side["value"] } else { side };
            values.extend(value.as_str().filter(|value| !value.is_empty()).map(str::to_owned));
        }
        Label::Tag { key: key.to_owned(), values }
    }
}

/// For each of `labels` that something in a stack may select by, the place of one thing that does.
pub fn occurrences(
    labels: &BTreeSet<Label>,
    state: &State,
    code: &CodeSelectors,
    rules: &Rules,
) -> BTreeMap<Label, String> {
    let mut found = BTreeMap::new();
    for (address, instance) in &state.instances {
        if found.len() == labels.len() {
            break;
        }
        let mut wording = Wording { own_tags: rules.own_tags(address), ..Wording::default() };
        wording.gather(&mut AttributePath::default(), &instance.attributes, false);
        for label in labels {
            if !found.contains_key(label) && wording.may_select_by(label) {
                found.insert(label.clone(), address.to_string());
            }
        }
    }
    for script in &code.scripts {
        let mut wording = Wording::default();
        script.texts.iter().for_each(|text| wording.add_text(text));
        // Source code is full of the word "description", so only reading one counts, and that is a selector.
        for label in labels.iter().filter(|label| **label != Label::Description) {
            if !found.contains_key(label) && wording.may_select_by(label) {
                found.insert(label.clone(), script.place.clone());
            }
        }
    }
    for label in labels {
        if let Some((place, _)) = code.expressions.iter().find(|(_, text)| uses_key(text, label)) {
            found.entry(label.clone()).or_insert_with(|| place.clone());
        }
    }
    if let Some(file) = code.unreadable.as_ref().filter(|_| !code.scripts.is_empty()) {
        for label in labels {
            found.entry(label.clone()).or_insert_with(|| format!("{file}, for all that can be read of it"));
        }
    }
    found
}

/// All that one script or resource says, other than its own tags, name and descriptions.
#[derive(Default)]
struct Wording<'a> {
    own_tags: Vec<&'a AttributePattern>,
    /// Of fields and keys, without those that may be the provider's own attributes.
    names: Vec<String>,
    texts: Vec<String>,
    /// Those of `texts` that it searches for, in small letters.
    sought: Vec<String>,
}

impl Wording<'_> {
    /// `path` is spelt as the patterns of own tags are, and goes on into JSON documents.
    fn gather(&mut self, path: &mut AttributePath, value: &Value, is_in_document: bool) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.gather(path, item, is_in_document)),
            Value::Object(fields) => {
                for (name, field) in fields.iter().filter(|(_, field)| !is_empty(field)) {
                    let spelt = snake_case(name);
                    let is_chosen = is_in_document || *name != spelt;
                    let is_prose = spelt == "description" && field.is_string();
                    path.0.push(Step::Key(spelt));
                    if !is_prose && !is_own_name(path) && !self.own_tags.iter().any(|own| own.covers(path)) {
                        self.names.extend(is_chosen.then(|| name.clone()));
                        self.gather(path, field, is_in_document);
                    }
                    path.0.pop();
                }
            }
            Value::String(text) => match document(value) {
                Some(document) => self.gather(path, &document, true),
                None => {
                    self.sought.extend(is_sought(path).then(|| text.to_lowercase()));
                    decoded(text).iter().chain([text]).for_each(|text| self.add_text(text));
                }
            },
            Value::Bool(_) | Value::Number(_) if is_in_document => self.texts.push(value.to_string()),
            _ => {}
        }
    }

    fn add_text(&mut self, text: &str) {
        self.texts.extend(without_escapes(text));
        self.texts.push(text.to_owned());
    }

    fn may_select_by(&self, label: &Label) -> bool {
        let all = || self.names.iter().chain(&self.texts);
        let Label::Tag { key, values } = label else {
            return all().any(|text| text.to_lowercase().contains("description"));
        };
        let has = |word: &String| all().any(|text| has_word(text, word));
        let has_value = || values.iter().any(has);
        let has_talk_of_tags =
            || self.texts.iter().any(|text| speaks_of_tags(text) && !ACTION.is_match(text));
        if has(key) && (!is_everyday(key) || has_value() || has_talk_of_tags()) {
            return true;
        }
        let searches_every_field =
            self.texts.iter().any(|text| EVERY_FIELD.iter().any(|word| text.eq_ignore_ascii_case(word)));
        let searches_all_tags = |text: &String| {
            let is_code = text.contains(char::is_whitespace) && ALL_TAGS.is_match(text);
            is_code && values.iter().any(|value| has_word(text, value))
        };
        (has_value() && all().any(|text| TALK_OF_VALUES.is_match(text)))
            || (searches_every_field
                && self.sought.iter().any(|sought| values.iter().any(|value| finds(sought, value))))
            || self.texts.iter().any(searches_all_tags)
            || self.texts.iter().any(|text| has_respelt(text, key, values))
    }
}

/// Monitoring services, and many scripts, put keys in small letters: `CostCenter` is `costcenter` or `cost_center`.
/// Such a word counts with its value attached, as in `team:web`, or if it is no everyday one, in talk of tags.
fn has_respelt(text: &str, key: &str, values: &[String]) -> bool {
    let has_pair = |spelt: &str| {
        after_word(text, spelt).filter_map(|rest| rest.strip_prefix([':', '='])).any(|rest| {
            let given = rest.trim_start_matches(['=', '~', '"', '\'', '\\']);
            values.iter().any(|value| {
                let Some((start, after)) = given.split_at_checked(value.len()) else { return false };
                start.eq_ignore_ascii_case(value) && !after.starts_with(goes_on)
            })
        })
    };
    let spellings = [key.to_lowercase(), snake_case(key)];
    spellings.iter().any(|spelt| {
        has_pair(spelt) || (!is_everyday(key) && has_word(text, spelt) && is_code_about_tags(text))
    })
}

/// Whether an expression takes a value by the tag's key, or tests for that key. A mere list of keys does neither.
fn uses_key(text: &str, label: &Label) -> bool {
    let Label::Tag { key, values } = label else { return false };
    let tests = || ["==", "!=", "lookup(", "contains("].iter().any(|test| text.contains(test));
    let is_used = |rest: &str| {
        let before = &text[..text.len() - rest.len() - key.len()];
        let around_string = before.strip_suffix('"').zip(rest.trim_start_matches('\\').strip_prefix('"'));
        let Some((before, after)) = around_string else {
            return before.ends_with('.') && key.contains(char::is_uppercase);
        };
        let indexed = before.trim_end_matches('\\').strip_suffix('[');
        let is_index =
            indexed.is_some_and(|value| value.ends_with(|last| goes_on(last) || "])".contains(last)));
        let is_given = after.trim_start().starts_with(['=', ':']) && !after.trim_start().starts_with("==");
        is_index || (!is_given && tests())
    };
    let has_value = || values.iter().any(|value| text.contains(&format!("\"{value}\"")));
    after_word(text, key).any(is_used) && (!is_everyday(key) || has_value())
}

fn is_everyday(key: &str) -> bool {
    EVERYDAY_KEYS.contains(&key.to_lowercase().replace(['-', '_', ' '], "").as_str())
}

/// What a filter or a search looks for, as opposed to the field that it looks in.
fn is_sought(path: &AttributePath) -> bool {
    let mut keys = path.0.iter().rev().filter_map(|step| match step {
        Step::Key(key) => Some(key.as_str()),
        Step::Index(_) => None,
    });
    keys.clone().next().is_some_and(|last| !["name", "key", "field"].contains(&last))
        && keys.any(|key| ["filter", "search", "query"].iter().any(|word| key.contains(word)))
}

/// A search may match by the beginning or with wildcards.
fn finds(sought: &str, value: &str) -> bool {
    let sought = sought.trim_start_matches('!');
    let spelled = sought.trim_matches('*');
    spelled.len() >= SHORTEST_SOUGHT && WildMatch::new(&format!("{sought}*")).matches(&value.to_lowercase())
}

/// What an object is called selects nothing.
fn is_own_name(path: &AttributePath) -> bool {
    match path.0.as_slice() {
        [Step::Key(name)] => ["id", "arn", "name", "bucket"].contains(&name.as_str()),
        [Step::Key(block), Step::Key(name)] => block == "metadata" && name == "name",
        _ => false,
    }
}

fn has_word(text: &str, word: &str) -> bool {
    after_word(text, word).next().is_some()
}

/// What follows each place where `word` stands as a word.
fn after_word<'t>(text: &'t str, word: &str) -> impl Iterator<Item = &'t str> {
    text.match_indices(word).filter_map(move |(start, found)| {
        let rest = &text[start + found.len()..];
        (!text[..start].ends_with(goes_on) && !rest.starts_with(goes_on)).then_some(rest)
    })
}

fn goes_on(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_' || letter == '-'
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::drift::estate::selectors::Script;
    use crate::drift::judge::tests::RULES;
    use crate::drift::judge::tests::model::Estate;

    fn tag(key: &str) -> Label {
        Label::Tag { key: key.to_owned(), values: vec!["deployed".to_owned(), "hand".to_owned()] }
    }

    fn occurs_in(values: &Value, label: Label) -> bool {
        let state = Estate::default().with("any_thing.a", values.clone(), json!({})).pass().state;
        !occurrences(&[label].into(), &state, &CodeSelectors::default(), &RULES).is_empty()
    }

    #[test]
    fn a_key_occurs_in_small_letters_and_after_an_escape() {
        for (key, text, occurs) in [
            ("Team", "avg:aws.sqs.age{team:deployed} > 5", true),
            ("CostCenter", r#"sum(spend{cost_center="Hand"})"#, true),
            ("Team", "avg:aws.sqs.age{team:deployed-2} > 5", false),
            ("Environment", "export ENVIRONMENT=deployed", false),
            ("Name", "docker run --name deployed", false),
            ("Nightly", "if 'nightly' in lowered(tags): stop()", true),
            ("Nightly", "run the nightly job", false),
            ("Nightly", "https://example.com/stop?filter=key%3ANightly", true),
            ("Nightly", r"keys:\tNightly", true),
            ("Owner", "aws ec2 describe-tags --output text | grep -q deployed", true),
            ("Owner", "aws ec2 describe-tags --output text | grep -q other", false),
        ] {
            assert_eq!(occurs_in(&json!({ "query": text }), tag(key)), occurs, "{key} in {text}");
        }
    }

    #[test]
    fn a_script_is_searched_as_a_resource_is() {
        let state = Estate::default().pass().state;
        let place = |text: &str, unreadable: Option<&str>, key| {
            let script = Script { place: "t.a".to_owned(), texts: vec![text.into()], about_tags: Vec::new() };
            let unreadable = unreadable.map(str::to_owned);
            let code = CodeSelectors { scripts: vec![script], unreadable, ..CodeSelectors::default() };
            occurrences(&[tag(key)].into(), &state, &code, &RULES).into_values().next()
        };
        assert_eq!(place("reaper --spare Nightly", None, "Nightly").unwrap(), "t.a");
        assert_eq!(place("reaper --spare Owner deployed", None, "Owner").unwrap(), "t.a");
        assert_eq!(place("echo Owner", None, "Owner"), None);
        assert!(place("echo", Some("gone.tfvars"), "Owner").unwrap().starts_with("gone.tfvars"));
    }

    #[test]
    fn a_key_occurs_wherever_it_is_a_word_but_not_as_a_tag_or_an_objects_name() {
        for (key, values, occurs) in [
            ("Nightly", json!({ "input": r#"{"match":{"Nightly":"true"}}"# }), true),
            ("Nightly", json!({ "anything": [{ "at_all": "stop unless Nightly" }] }), true),
            ("Nightly", json!({ "settings": { "Nightly": "true" } }), true),
            ("Nightly", json!({ "user_data": "c3RvcCBOaWdodGx5" }), true),
            ("lane", json!({ "data": { "router.yaml": "backends:\n  lane: live\n" } }), true),
            ("lane", json!({ "policy": r#"{"lane":"live"}"# }), true),
            ("lane", json!({ "lane": "live" }), false),
            ("lane", json!({ "note": "fast-lane planes" }), false),
            ("Nightly", json!({ "tags": { "Nightly": "Nightly" }, "tags_all": { "Nightly": "a" } }), false),
            ("Nightly", json!({ "name": "Nightly", "description": "the Nightly job" }), false),
            ("Nightly", json!({ "body": r#"{"metadata":{"labels":{"Nightly":"a"}}}"# }), false),
        ] {
            assert_eq!(occurs_in(&values, tag(key)), occurs, "{values}");
        }
    }

    #[test]
    fn an_everyday_key_occurs_only_beside_its_value_or_talk_of_tags() {
        let cel = json!({ "manifest": { "spec": {
            "variables": [{ "name": "current", "expression": "oldObject.metadata.labels" }],
            "validations": [{ "expression": "variables.current.team in request.userInfo.groups" }],
        } } });
        let filter = json!({ "criterion": [{ "field": "resource.tags.key", "equals": ["Environment"] }] });
        let policy = json!({ "Version": "2012-10-17", "Statement": [{ "Action": ["ec2:CreateTags"] }] });
        for (key, values, occurs) in [
            ("team", cel, true),
            ("Environment", filter.clone(), true),
            ("Owner", filter, false),
            ("Environment", json!({ "payload": r#"{"match":{"Environment":"deployed"}}"# }), true),
            ("Environment", json!({ "payload": r#"{"match":{"Environment":"hand"}}"# }), true),
            ("Environment", json!({ "payload": r#"{"Environment":{"Size":"large"}}"# }), false),
            ("Version", json!({ "policy": policy.to_string() }), false),
            ("Name", json!({ "tags": { "Name": "deployed" }, "name": "deployed" }), false),
        ] {
            assert_eq!(occurs_in(&values, tag(key)), occurs, "{key} in {values}");
        }
    }

    #[test]
    fn a_value_occurs_where_the_values_of_tags_are_spoken_of() {
        for (values, occurs) in [
            (json!({ "field": "resource.tags.value", "equals": ["deployed"] }), true),
            (json!({ "query": "Volumes[?Tags[?Value=='hand']]" }), true),
            (json!({ "filter": [{ "name": "all", "values": ["Deploy"] }] }), true),
            (json!({ "filter": [{ "name": "all", "values": ["other", "*"] }] }), false),
            (json!({ "filter": [{ "name": "vpc-id", "values": ["deployed"] }] }), false),
            (json!({ "field": "resource.tags.value", "equals": ["other"] }), false),
            (json!({ "field": "resource.region", "equals": ["deployed"] }), false),
        ] {
            assert_eq!(occurs_in(&values, tag("Owner")), occurs, "{values}");
        }
    }

    #[test]
    fn descriptions_occur_where_they_are_matched_or_read_but_not_where_one_is_given() {
        for (values, occurs) in [
            (json!({ "filter_policy": r#"{"AlarmDescription":[{"prefix":"SEV1"}]}"# }), true),
            (json!({ "event_pattern": r#"{"detail":{"description":["live"]}}"# }), true),
            (json!({ "input_paths": { "why": "$.detail.description" } }), true),
            (json!({ "description": "a description", "ingress": [{ "description": "web" }] }), false),
            (json!({ "policy": r#"{"rules":[{"description":"expire old images"}]}"# }), false),
        ] {
            assert_eq!(occurs_in(&values, Label::Description), occurs, "{values}");
        }
    }

    #[test]
    fn a_key_occurs_in_an_expression_that_uses_it_and_not_in_one_that_gives_it_a_value() {
        for (key, text, occurs) in [
            ("Ring", r#"module.meta.info["Ring"]"#, true),
            ("Ring", r#""${module.meta.info[\"Ring\"]}""#, true),
            ("Ring", "m.info.Ring", true),
            ("Ring", r#"t.key == "Ring""#, true),
            ("Ring", r#"contains(keys(var.peer), "Ring")"#, true),
            ("Ring", r#"toset(["Ring", "Other"])"#, false),
            ("Ring", r#"merge(var.tags, { "Ring" = "a" }, { Ring = "b" })"#, false),
            ("Ring", r#""The Ring of ${var.name}""#, false),
            ("size", "var.size", false),
            ("Owner", r#"m.info["Owner"] == "deployed""#, true),
            ("Owner", r#"lookup(var.tags, "Owner", "nobody")"#, false),
        ] {
            assert_eq!(uses_key(text, &tag(key)), occurs, "{key} in {text}");
        }
    }

    #[test]
    fn everyday_keys_are_known_in_any_spelling() {
        assert_eq!(
            ["Owner", "cost-center", "Managed By", "Nightly"].map(is_everyday),
            [true, true, true, false]
        );
    }
}
