//! What differs in a finding.

use askama::Template;
use askama::filters::HtmlSafe;
use serde_json::Value;

use super::words::line;
use crate::drift::model::description::Description;
use crate::drift::model::finding::{Action, Change, Finding, Kind, MASK, UNKNOWN};
use crate::text::Sign;

const CHANGES_SHOWN: usize = 200;
const LINES_SHOWN: usize = 200;

/// Code, state and real, side by side.
#[derive(Template)]
#[template(path = "changes.html")]
pub struct Changes {
    rows: Vec<Row>,
    unlisted: usize,
}

struct Row {
    place: String,
    /// Of a long value: the lines that changed, each after its class.
    diff: Vec<(&'static str, String)>,
    sides: [Side; 3],
}

struct Side {
    name: &'static str,
    class: &'static str,
    text: String,
}

impl HtmlSafe for Changes {}

impl Changes {
    pub fn of(finding: &Finding) -> Changes {
        let row = |(change, description): (&Change, Description)| {
            let side = |name, value: &Value, has_moved: bool| {
                let is_word = value.is_null() || value == MASK || value == UNKNOWN;
                Side {
                    name,
                    class: match (has_moved, is_word) {
                        (true, _) if name == "Code" => "moved code",
                        (true, _) => "moved high",
                        (false, true) => "faint",
                        (false, false) => "",
                    },
                    text: match value {
                        Value::Null if change.element => "not there".to_owned(),
                        Value::Null => "not set".to_owned(),
                        Value::String(word) if is_word => word.clone(),
                        value => spelled_out(value),
                    },
                }
            };
            let code_moved = finding.kind.is_undeployed() || finding.kind == Kind::Conflict;
            let sides = [
                side("Code", &change.code, code_moved),
                side("State", &change.state, false),
                side("Real", &change.real, finding.kind.is_drift()),
            ];
            let place = match &change.addition {
                Some(addition) => format!("{}: an unmanaged {}", change.place(), addition.resource_type),
                None => change.place(),
            };
            Row { place: line(&place), diff: diff_lines(&description), sides }
        };
        // The columns show how it stood while it was open, and so must the lines.
        let open = Finding { action: Action::default(), ..finding.clone() };
        Changes {
            rows: finding
                .changes
                .iter()
                .zip(open.descriptions(CHANGES_SHOWN, LINES_SHOWN))
                .map(row)
                .collect(),
            unlisted: finding.changes.len().saturating_sub(CHANGES_SHOWN),
        }
    }
}

fn diff_lines(description: &Description) -> Vec<(&'static str, String)> {
    let mut lines = Vec::new();
    for (title, diff) in [(None, &description.diff), (Some("While the code has:"), &description.code_diff)] {
        let Some(diff) = diff else { continue };
        lines.extend(title.map(|title| ("", title.to_owned())));
        lines.extend(diff.lines.iter().map(|line| match line.sign {
            Sign::Removed => ("moved high", line.to_string()),
            Sign::Added => ("moved clean", line.to_string()),
            Sign::Kept => ("faint", line.to_string()),
        }));
        lines.extend(diff.overflow().map(|rest| ("faint", rest)));
    }
    lines
}

fn spelled_out(value: &Value) -> String {
    let text = match value {
        Value::String(text) if text.lines().nth(1).is_some() => text.clone(),
        _ => format!("{value:#}"),
    };
    let lines = text.lines().take(LINES_SHOWN).map(|text| line(&text));
    lines.chain(text.lines().nth(LINES_SHOWN).map(|_| "…".to_owned())).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use chrono::DateTime;
    use serde_json::json;

    use super::*;

    #[test]
    fn an_addition_is_named_by_the_type_that_would_manage_it() {
        let finding = json!({
            "id": "3fa2c1", "stack": "prod", "address": "t.a", "subgraph": "a", "kind": "out_of_band",
            "absorbed": false, "action": { "status": "none" },
            "changes": [{ "path": "records", "element": true, "state": null, "real": { "name": "<b>" }, "code": null,
                          "addition": { "type": "aws_route53_record", "import_id": "z_b_A" } }],
            "first_seen": DateTime::UNIX_EPOCH, "last_seen": DateTime::UNIX_EPOCH,
        });
        let html = Changes::of(&serde_json::from_value(finding).unwrap()).render().unwrap();
        assert!(html.contains("records: an unmanaged aws_route53_record") && !html.contains("<b>"), "{html}");
    }

    #[test]
    fn a_line_added_beyond_what_the_columns_show_is_on_the_page_as_text() {
        let script = "echo fine\n".repeat(2 * LINES_SHOWN);
        let finding = json!({
            "id": "3fa2c1", "stack": "prod", "address": "t.a", "subgraph": "a", "kind": "out_of_band",
            "absorbed": false, "action": { "status": "none" },
            "changes": [{ "path": "script", "state": script, "real": format!("{script}<b>sudo"), "code": script }],
            "first_seen": DateTime::UNIX_EPOCH, "last_seen": DateTime::UNIX_EPOCH,
        });
        let html = Changes::of(&serde_json::from_value(finding).unwrap()).render().unwrap();
        assert!(html.contains(r#"<pre class="moved clean">+ 401 │ &#60;b&#62;sudo</pre>"#), "{html}");
    }
}
