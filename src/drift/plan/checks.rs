//! What a plan says of the code's `check` blocks.

use std::collections::BTreeMap;

use serde::Deserialize;

/// By each block's address, such as `module.api.check.health`.
pub type Checks = BTreeMap<String, CheckResult>;

#[derive(Clone, PartialEq)]
pub enum CheckResult {
    /// As in every plan of only a part of the stack.
    NotEvaluated,
    Passed,
    /// With the code's own messages, which can quote secrets.
    Failed(Vec<String>),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    address: Place,
    status: String,
    instances: Vec<Entry>,
    problems: Vec<Problem>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Place {
    kind: String,
    to_display: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Problem {
    message: String,
}

/// The engines call this part's layout experimental, so one that cannot be read fails no plan. The other
/// conditions that it lists are errors when they fail, and are told as such.
pub(super) fn read(json: &str) -> Checks {
    let entries: Vec<Entry> = serde_json::from_str(json).unwrap_or_default();
    let result = |entry: Entry| {
        let problems = entry.instances.into_iter().flat_map(|instance| instance.problems);
        let result = match entry.status.as_str() {
            "pass" => CheckResult::Passed,
            "fail" | "error" => CheckResult::Failed(problems.map(|problem| problem.message).collect()),
            _ => CheckResult::NotEvaluated,
        };
        (entry.address.to_display, result)
    };
    entries.into_iter().filter(|entry| entry.address.kind == "check").map(result).collect()
}
