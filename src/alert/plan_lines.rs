//! A plan's effects and warnings for a channel that carries no values.

use std::sync::LazyLock;

use regex::Regex;

use super::wording::without_values;
use crate::drift::model::finding::{Finding, Kind};

/// The key in an address or a path, which such a channel gets in any alert.
static KEY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(\w)(\["([^"\\]|\\.)*"\])+"#).expect("the pattern is valid"));

/// The line with paths in place of values. None if it may quote a value that cannot be taken out.
pub fn line_without_values(line: &str, findings: &[Finding]) -> Option<String> {
    let changes = || findings.iter().flat_map(|finding| &finding.changes);
    if let Some(change) = changes().find(|change| change.undone().describe(Kind::OutOfBand) == line) {
        return Some(format!("undo {}", without_values(change)));
    }
    let mut line = line.to_owned();
    for addition in changes().filter_map(|change| change.addition.as_ref()) {
        let named = format!("{} {}", addition.resource_type, addition.import_id);
        line = line.replace(&named, &format!("the added {}", addition.resource_type));
    }
    let prose =
        changes().fold(line.clone(), |prose, change| prose.replace(&format!(" {} ", change.place()), " "));
    let prose = KEY.replace_all(&prose, "$1");
    let describes_a_change =
        changes().any(|change| line.contains(&format!("{}: ", change.place())) && !change.path.is_empty());
    (!describes_a_change && !prose.contains(['"', '→', '{'])).then_some(line)
}
