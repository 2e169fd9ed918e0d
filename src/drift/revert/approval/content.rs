//! Whether an update could upload a file that is not deployed yet.
//!
//! A plan shows a new file only by a sign, such as its hash. Passing the sign by does not keep the file back.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::resource::Check;
use super::{Answer, Request};
use crate::drift::model::evidence::{Evidence, TrackedFinding};
use crate::drift::model::finding::UNKNOWN;
use crate::drift::model::path::Step;
use crate::drift::model::values::is_unset;
use crate::drift::plan::{Plan, PlannedAction};
use crate::drift::secrets::holds_seal;
use crate::graph::address::Address;

/// Words in the name of an argument or a key that stands for content.
const DIGESTS: [&str; 12] = [
    "hash", "etag", "md5", "md5hash", "sha", "sha1", "sha256", "sha512", "crc32c", "checksum", "digest",
    "triggers",
];
/// The last word in the name of an argument that names a file or a folder.
const FILES: [&str; 8] = ["source", "file", "filename", "chart", "dir", "directory", "context", "dockerfile"];

/// In hex, or in base64 with its padding.
static DIGEST: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("[0-9a-fA-F]{32}|[A-Za-z0-9+/]{22}=").expect("a valid pattern"));

/// `pending` is a finding of undeployed code on the resource that `planned` is to be.
pub(super) fn may_be_new(pending: &TrackedFinding, planned: &Value) -> bool {
    let evidence = &pending.grounds.evidence;
    // With no argument to show for it, something else triggers the change.
    let has_a_sign = evidence.is_empty() || evidence.iter().any(may_hold_a_digest);
    evidence.iter().any(is_named_for_content) || (has_a_sign && files_of(planned).next().is_some())
}

/// An argument that may name a file or a folder.
pub struct NamedFile {
    pub resource: Address,
    pub argument: String,
    pub path: String,
}

/// What the plan may send as it is now, with no hash in the code by which a plan could show that it has changed.
pub fn unhashed_files(plan: &Plan, request: &Request<'_>) -> Vec<NamedFile> {
    let of_goal = |check: &Check<'_>| {
        let (resource, planned) = (&check.goal.finding.address, &check.movement.after);
        let block = plan.configuration.block(resource);
        let mut given = planned.as_object().into_iter().flatten().filter(|(_, value)| !is_unset(value));
        // Beside its content, a file is where that goes.
        let is_told_by = |name: &str, value: &Value| {
            is_a_digest(name)
                || DIGEST.is_match(&value.to_string())
                || ["content", "content_base64"].contains(&name)
        };
        let sends_nothing = match check.movement.action {
            PlannedAction::Update => check.is_vouched(),
            ref other => *other == PlannedAction::NoOp,
        };
        if sends_nothing
            || given.any(|(name, value)| is_told_by(name, value) && block.mentions(name) == Some(true))
        {
            return Vec::new();
        }
        let named = |(argument, path): (&String, &str)| NamedFile {
            resource: resource.clone(),
            argument: argument.clone(),
            path: path.to_owned(),
        };
        files_of(planned).map(named).collect()
    };
    let goals = request.goals.iter().filter(|_| request.answer != Answer::Accept);
    goals.flat_map(|goal| Check::open(goal, plan, request, of_goal)).collect()
}

fn is_a_digest(name: &str) -> bool {
    name.to_lowercase().split(['_', '-']).any(|word| DIGESTS.contains(&word))
}

fn is_named_for_content(evidence: &Evidence) -> bool {
    let (place, attribute) = (evidence.delta.place(), evidence.delta.path.attribute());
    let is_digest = |step: &Step| matches!(step, Step::Key(name) if is_a_digest(name));
    attribute == "version" || attribute.ends_with("_wo_version") || place.0.iter().any(is_digest)
}

fn may_hold_a_digest(Evidence { delta, other, .. }: &Evidence) -> bool {
    [&delta.after, other]
        .into_iter()
        .any(|it| *it == UNKNOWN || holds_seal(it) || DIGEST.is_match(&it.to_string()))
}

/// Each after its argument's name.
fn files_of(planned: &Value) -> impl Iterator<Item = (&String, &str)> {
    let arguments = planned.as_object().into_iter().flatten();
    arguments
        .filter(|(name, _)| name.rsplit('_').next().is_some_and(|word| FILES.contains(&word)))
        .filter_map(|(name, value)| Some((name, value.as_str().filter(|text| !text.is_empty())?)))
}
