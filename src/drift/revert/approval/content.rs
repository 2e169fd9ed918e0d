//! Whether an update could upload a file that is not deployed yet.
//!
//! A plan shows a new file only by a sign, such as its hash. Passing the sign by does not keep the file back.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::drift::model::evidence::{Evidence, TrackedFinding};
use crate::drift::model::finding::UNKNOWN;
use crate::drift::model::path::Step;
use crate::drift::secrets::holds_seal;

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
    evidence.iter().any(is_named_for_content) || (has_a_sign && names_a_file(planned))
}

fn is_named_for_content(evidence: &Evidence) -> bool {
    let (place, attribute) = (evidence.delta.place(), evidence.delta.path.attribute());
    let is_digest = |step: &Step| matches!(step, Step::Key(name) if name.to_lowercase().split(['_', '-']).any(|word| DIGESTS.contains(&word)));
    attribute == "version" || attribute.ends_with("_wo_version") || place.0.iter().any(is_digest)
}

fn may_hold_a_digest(Evidence { delta, other, .. }: &Evidence) -> bool {
    [&delta.after, other]
        .into_iter()
        .any(|it| *it == UNKNOWN || holds_seal(it) || DIGEST.is_match(&it.to_string()))
}

fn names_a_file(planned: &Value) -> bool {
    planned.as_object().into_iter().flatten().any(|(name, value)| {
        name.rsplit('_').next().is_some_and(|word| FILES.contains(&word))
            && value.as_str().is_some_and(|text| !text.is_empty())
    })
}
