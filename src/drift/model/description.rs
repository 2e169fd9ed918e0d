//! A change in words. A short value is shown whole, and a long one by the lines that changed.
//!
//! It reads only values that are masked already, and decodes nothing, so it can show no secret.

use std::borrow::Cow;

use serde_json::Value;

use super::finding::{ActionStatus, Change, Finding, Kind, MASK, UNKNOWN};
use crate::text::{TextDiff, listed, shorten};

/// In characters: of two values that stand whole on one line.
const ROOM_FOR_VALUES: usize = 300;
/// How many changed lines a description on one line has.
const LINES_INLINE: usize = 4;
const LONGEST_LIST_OF_PLACES: usize = 120;

pub struct Description {
    /// Such as `tags.Owner: "a" → "b"`, or `policy: 1 line added`.
    pub headline: String,
    /// From the expected value to the new one, where those are long.
    pub diff: Option<TextDiff>,
    /// In a conflict: from the expected value to the code's.
    pub code_diff: Option<TextDiff>,
}

impl Finding {
    /// Its first `most` changes, each the way that its value last went: back, after a revert. Their diffs
    /// have up to `lines_each` lines.
    pub fn descriptions(&self, most: usize, lines_each: usize) -> Vec<Description> {
        let changes = self.latest();
        let describe = |change: &Change| {
            let mut description = change.description(self.kind, lines_each);
            // An edit to an element of a set is one that went and one that came, and both may be cut before it.
            if let Some(former) = former_version(change, &changes, self.kind) {
                description.diff = diff(former, change.moved_to(self.kind), lines_each);
            } else if change.element && changes.iter().any(|other| change.may_have_become(other)) {
                description.diff = None;
            }
            description
        };
        changes.iter().take(most).map(describe).collect()
    }

    /// Its changes, or after a revert the ones that put them back.
    pub fn latest_changes(&self) -> Vec<Change> {
        self.latest().into_owned()
    }

    fn latest(&self) -> Cow<'_, [Change]> {
        match self.action.status {
            ActionStatus::Reverted => self.changes.iter().map(Change::undone).collect(),
            _ => Cow::Borrowed(&self.changes),
        }
    }

    /// Where it differs and why that is set aside, without values: all that a list says of an ignored finding.
    pub fn places_and_reason(&self) -> String {
        let mut places: Vec<String> = self.changes.iter().map(Change::place).collect();
        places.dedup();
        let places = (!places.is_empty()).then(|| shorten(&listed(places), LONGEST_LIST_OF_PLACES));
        places.into_iter().chain(self.reason.clone()).collect::<Vec<_>>().join(": ")
    }
}

impl Change {
    /// One line for people: `tags.Owner: "a" → "b"`, `ingress: + {…}`, or `script: - exit 0  + exit 1`.
    pub fn describe(&self, kind: Kind) -> String {
        match self.description(kind, LINES_INLINE) {
            Description { diff: Some(diff), .. } if !self.element => {
                let aside = if kind == Kind::Conflict { " (the code says otherwise)" } else { "" };
                format!("{}: {}{aside}", self.place(), diff.inline(ROOM_FOR_VALUES))
            }
            description => description.headline,
        }
    }

    fn description(&self, kind: Kind, most_lines: usize) -> Description {
        let (before, after) = (&self.state, self.moved_to(kind));
        let is_long = !self.path.is_empty() && is_long(before, after);
        let diff = if is_long { diff(before, after, most_lines) } else { None };
        let cut = |value| if is_long { shorten(&brief(value), ROOM_FOR_VALUES / 2) } else { brief(value) };
        let movement = match (&diff, before.as_str().zip(after.as_str())) {
            _ if self.element && before.is_null() => format!("+ {}", brief(after)),
            _ if self.element => format!("- {}", brief(before)),
            (Some(diff), _) => diff.tally(),
            (None, Some((old, new))) if is_long && old == new && old.contains(MASK) => {
                "a masked part of it changed".to_owned()
            }
            (None, Some((old, new))) if is_long && old != new && old.lines().eq(new.lines()) => {
                "only its line endings changed".to_owned()
            }
            (None, _) => format!("{} → {}", cut(before), cut(after)),
        };
        let mut headline = format!("{}: {movement}", self.place());
        let mut code_diff = None;
        if kind == Kind::Conflict {
            code_diff = diff.as_ref().and_then(|_| self::diff(before, &self.code, most_lines));
            if code_diff.is_none() {
                headline += &format!(" (the code says {})", cut(&self.code));
            }
        }
        Description { headline, diff, code_diff }
    }

    fn moved_to(&self, kind: Kind) -> &Value {
        if kind.is_undeployed() { &self.code } else { &self.real }
    }

    /// Whether this element went from the very set that the other came to.
    fn may_have_become(&self, other: &Change) -> bool {
        let is_same_set = other.element && (&self.path, &self.inside) == (&other.path, &other.inside);
        self.element && is_same_set && !self.state.is_null() && other.state.is_null()
    }
}

impl Description {
    /// The headline, and the diffs under it.
    pub fn lines(&self) -> Vec<String> {
        let indented = |diff: &TextDiff| -> Vec<String> {
            let lines = diff.lines.iter().map(ToString::to_string).chain(diff.overflow());
            lines.map(|line| format!("  {line}")).collect()
        };
        let mut lines = vec![self.headline.clone()];
        lines.extend(self.diff.iter().flat_map(indented));
        if let Some(diff) = &self.code_diff {
            lines.push("while the code has:".to_owned());
            lines.extend(indented(diff));
        }
        lines
    }
}

/// For a long element that came: the one that went which is most like it.
fn former_version<'a>(change: &Change, all: &'a [Change], kind: Kind) -> Option<&'a Value> {
    let now = change.moved_to(kind);
    if !change.element || !is_long(&change.state, now) {
        return None;
    }
    let text = spelled_out(now);
    let lines: std::collections::BTreeSet<&str> = text.lines().collect();
    let gone = all.iter().filter(|other| other.may_have_become(change)).map(|other| &other.state);
    gone.max_by_key(|former| spelled_out(former).lines().filter(|line| lines.contains(line)).count())
}

fn is_long(before: &Value, after: &Value) -> bool {
    let has_lines = |value: &Value| value.as_str().is_some_and(|text| text.lines().nth(1).is_some());
    has_lines(before)
        || has_lines(after)
        || brief(before).chars().count() + brief(after).chars().count() > ROOM_FOR_VALUES
}

/// None where a side is not known, or no line differs.
fn diff(before: &Value, after: &Value, most_lines: usize) -> Option<TextDiff> {
    if [before, after].iter().any(|side| *side == MASK || *side == UNKNOWN) {
        return None;
    }
    let diff = TextDiff::of(&spelled_out(before), &spelled_out(after), most_lines);
    let is_text = before.is_string() || after.is_string();
    (!diff.lines.is_empty()).then(|| if is_text { diff } else { diff.without_numbers() })
}

/// Text as it is, and any other value with a line for each thing in it.
fn spelled_out(value: &Value) -> String {
    fn add(name: &str, value: &Value, text: &mut String) {
        let lead = if name.is_empty() { String::new() } else { format!("{name} = ") };
        match value {
            _ if is_padding(value) => {}
            // Without indexes, which one added item would all shift.
            Value::Array(items) => items.iter().for_each(|item| add(name, item, text)),
            Value::Object(fields) => {
                let dot = if name.is_empty() { "" } else { "." };
                for (key, field) in fields {
                    add(&format!("{name}{dot}{}", key.escape_debug()), field, text);
                }
            }
            Value::String(inner) => text.extend(inner.lines().map(|line| format!("{lead}{line}\n"))),
            scalar => *text += &format!("{lead}{scalar}\n"),
        }
    }
    let mut text = String::new();
    add("", value, &mut text);
    text
}

/// A value on one line.
fn brief(value: &Value) -> String {
    match value {
        Value::Null => "(none)".to_owned(),
        Value::String(text) if text == MASK || text == UNKNOWN => text.clone(),
        Value::Array(items) => format!("[{}]", items.iter().map(brief).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            let shown = fields.iter().filter(|(_, field)| !is_padding(field));
            let shown = shown.map(|(key, field)| format!("{} = {}", key.escape_debug(), brief(field)));
            format!("{{{}}}", shown.collect::<Vec<_>>().join(", "))
        }
        scalar => scalar.to_string(),
    }
}

/// Providers pad their objects with empty fields.
fn is_padding(field: &Value) -> bool {
    field.is_null() || field == "" || field.as_array().is_some_and(Vec::is_empty)
}

#[cfg(test)]
mod tests {
    use chrono::DateTime;
    use serde_json::json;

    use super::*;

    const ADDED: &str = r#"path "*" { capabilities = ["sudo", "read", "update"] }"#;

    fn policy() -> String {
        (0..12)
            .map(|team| format!("path \"kv/team{team}/*\" {{\n  capabilities = [\"read\"]\n}}\n"))
            .collect()
    }

    fn finding(kind: &str, status: &str, changes: Value) -> Finding {
        let finding = json!({
            "id": "3fa2c1", "stack": "prod", "address": "vault_policy.p", "subgraph": "p", "kind": kind,
            "absorbed": false, "action": { "status": status }, "changes": changes,
            "first_seen": DateTime::UNIX_EPOCH, "last_seen": DateTime::UNIX_EPOCH,
        });
        serde_json::from_value(finding).unwrap()
    }

    fn edit(state: impl Into<Value>, real: impl Into<Value>, code: impl Into<Value>) -> Value {
        json!([{ "path": "policy", "state": state.into(), "real": real.into(), "code": code.into() }])
    }

    fn lines(finding: &Finding) -> Vec<String> {
        finding.descriptions(8, 10).iter().flat_map(Description::lines).collect()
    }

    #[test]
    fn a_line_added_to_the_end_of_a_long_text_is_shown_on_one_line_and_on_many() {
        let finding = finding("out_of_band", "none", edit(policy(), policy() + ADDED, policy()));
        assert_eq!(lines(&finding), ["policy: 1 line added", "     36 │ }", &format!("  +  37 │ {ADDED}")]);
        assert_eq!(finding.changes[0].describe(finding.kind), format!("policy: + {ADDED}"));
    }

    #[test]
    fn after_a_revert_values_are_shown_going_back() {
        assert_eq!(lines(&finding("out_of_band", "reverted", edit("a", "b", "a"))), [r#"policy: "b" → "a""#]);
        assert_eq!(lines(&finding("out_of_band", "failed", edit("a", "b", "a"))), [r#"policy: "a" → "b""#]);
        let long = finding("out_of_band", "reverted", edit(policy(), policy() + ADDED, policy()));
        assert_eq!(lines(&long)[2], format!("  -  37 │ {ADDED}"));
    }

    #[test]
    fn a_conflict_shows_what_each_side_changed() {
        assert_eq!(
            lines(&finding("conflict", "none", edit("a\nb", "a\nb\nreal", "code\na\nb"))),
            [
                "policy: 1 line added",
                "      2 │ b",
                "  +   3 │ real",
                "while the code has:",
                "  +   1 │ code",
                "      2 │ a"
            ]
        );
    }

    #[test]
    fn a_difference_that_no_line_shows_is_named() {
        let masked = format!("user: app\npassword: {MASK}\n");
        for (state, real, said) in [
            (masked.as_str(), masked.as_str(), "a masked part of it changed"),
            ("a\nb\n", "a\r\nb\r\n", "only its line endings changed"),
            ("a\nb", MASK, r#""a\nb" → (sensitive)"#),
        ] {
            let finding = finding("out_of_band", "none", edit(state, real, state));
            assert_eq!(lines(&finding), [format!("policy: {said}")]);
        }
    }

    #[test]
    fn an_edit_deep_in_a_long_element_is_shown_against_the_element_that_it_replaced() {
        let element = |state: Value, real: Value| json!({ "path": "inline", "element": true, "state": state, "real": real, "code": null });
        let changes = json!([
            element(json!({ "name": "a", "text": policy() }), Value::Null),
            element(json!({ "name": "b", "text": "other" }), Value::Null),
            element(Value::Null, json!({ "name": "a", "text": policy() + ADDED })),
        ]);
        let lines = lines(&finding("out_of_band", "none", changes));
        assert_eq!(lines[3..], ["    text = }".to_owned(), format!("  + text = {ADDED}")]);
    }
}
