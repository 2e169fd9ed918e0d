//! Whether an update could upload a file that is not deployed yet.
//!
//! A plan shows a new file only by a sign, such as its hash. Passing the sign by does not keep the file back.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use md5::{Digest, Md5};
use regex::Regex;
use serde_json::Value;

use super::resource::Check;
use super::{Answer, Request};
use crate::drift::model::evidence::{Evidence, TrackedFinding};
use crate::drift::model::finding::UNKNOWN;
use crate::drift::model::path::{AttributePath, Step};
use crate::drift::model::values::is_unset;
use crate::drift::plan::{Diff, Plan, PlannedAction};
use crate::drift::secrets::holds_seal;
use crate::graph::address::Address;

/// Words in the name of an argument or a key that stands for content.
const DIGESTS: [&str; 12] = [
    "hash", "etag", "md5", "md5hash", "sha", "sha1", "sha256", "sha512", "crc32c", "checksum", "digest",
    "triggers",
];
/// The last word in the name of an argument that names a file or a folder.
const FILES: [&str; 8] = ["source", "file", "filename", "chart", "dir", "directory", "context", "dockerfile"];

const CONTENTS: [&str; 2] = ["content", "content_base64"];
/// The arguments that name a package which is kept elsewhere.
const PACKAGES: [&str; 3] = ["s3_key", "image_uri", "source_archive_object"];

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

/// An argument that may name a file or a folder. It holds values, so it has no `Debug`.
pub struct NamedFile {
    pub resource: Address,
    pub argument: String,
    pub path: String,
    /// The object as the state has it, or last had it.
    deployed: String,
    real_md5: Option<String>,
}

impl NamedFile {
    /// By the hashes of the file as it is now. A provider or the code has stored one, if anything can tell.
    pub fn is_as_deployed(&self, digests: &[String]) -> bool {
        digests.iter().any(|digest| self.deployed.contains(digest))
            && self.real_md5.as_ref().is_none_or(|real| digests.contains(real))
    }
}

/// What applying the plan may send as it is now.
pub fn files_sent(plan: &Plan, request: &Request<'_>) -> Vec<NamedFile> {
    let of_goal = |check: &Check<'_>| {
        let planned = &check.movement.after;
        let sends_nothing = match check.movement.action {
            PlannedAction::Update => check.uploads_nothing(),
            ref other => *other == PlannedAction::NoOp,
        };
        // Beside its content, a file is where that goes.
        let has_content = has_content(planned);
        let deployed = check.goal.grounds.deleted_object.as_ref().filter(|_| check.stored.is_null());
        let named = |(argument, path): (&String, &str)| NamedFile {
            resource: check.goal.finding.address.clone(),
            argument: argument.clone(),
            path: path.to_owned(),
            deployed: deployed.unwrap_or(check.stored).to_string(),
            real_md5: check.real_md5().map(str::to_owned),
        };
        Vec::from_iter(files_of(planned).filter(|_| !(sends_nothing || has_content)).map(named))
    };
    let goals = request.goals.iter().filter(|_| request.answer != Answer::Accept);
    goals.flat_map(|goal| Check::open(goal, plan, request, of_goal)).collect()
}

impl Check<'_> {
    /// Of the content that is to stay. An object store's `etag` has it, whatever the state has absorbed. That of an
    /// upload in parts ends in their number, and matches no content.
    fn real_md5(&self) -> Option<&str> {
        let is_reverted = self.approved.iter().any(|delta| delta.path.attribute() == "etag");
        let is_md5 = |etag: &&str| {
            let hash = etag.split_once('-').map_or(*etag, |(hash, _parts)| hash);
            hash.len() == 32 && hash.bytes().all(|byte| byte.is_ascii_hexdigit())
        };
        self.movement.before["etag"].as_str().filter(is_md5).filter(|_| !is_reverted)
    }

    /// A new object fetches its package anew, and a key or a tag may lead to another build by now.
    pub(super) fn fetches_no_other_package(&self) -> Result<(), String> {
        let planned = &self.movement.after;
        let is_pinned = |name: &&str| match *name {
            "s3_key" => !is_unset(&planned["s3_object_version"]),
            _ => planned[*name].as_str().is_some_and(|text| text.contains("@sha256:")),
        };
        packages_of(planned).find(|name| !is_pinned(name)).map_or(Ok(()), |name| {
            Err(format!(
                "a new {} would fetch what its {name} names now, which may not be what was deployed; deploy it instead",
                self.goal.finding.address
            ))
        })
    }

    /// An update may send the code's content, also where a pipeline has put its own since.
    pub(super) fn keeps_others_content(&self) -> Result<(), String> {
        let Diff { before: real, after: planned, .. } = self.movement;
        let mut files = Vec::from_iter(files_of(planned).map(|(name, _)| name.as_str()));
        files.extend(packages_of(planned));
        if (files.is_empty() && !has_content(planned)) || self.uploads_nothing() {
            return Ok(());
        }
        let is_ignored = |entry: &AttributePath| {
            let name = entry.attribute();
            is_a_digest(name) || CONTENTS.contains(&name) || files.contains(&name)
        };
        let has_moved = |(name, value): (&String, &Value)| {
            is_a_digest(name)
                && self.stored[name] != *value
                && !is_unset(&self.stored[name])
                && self.approved.iter().all(|delta| delta.path.attribute() != name)
        };
        let content = (planned["content"].as_str().filter(|text| !text.is_empty()).map(Vec::from))
            .or_else(|| STANDARD.decode(planned["content_base64"].as_str()?).ok());
        let is_replaced = (content.filter(|bytes| !bytes.is_empty()).zip(self.real_md5()))
            .is_some_and(|(bytes, real)| hex::encode(Md5::digest(bytes)) != real);
        if is_replaced
            || self.ignored().iter().any(is_ignored)
            || real.as_object().into_iter().flatten().any(has_moved)
        {
            return Err(format!(
                "updating {} may also send the code's content over what another system has put there; \
                 put this back by hand",
                self.goal.finding.address
            ));
        }
        Ok(())
    }
}

fn packages_of(planned: &Value) -> impl Iterator<Item = &str> {
    PACKAGES.into_iter().filter(|name| !is_unset(&planned[name]))
}

fn has_content(planned: &Value) -> bool {
    CONTENTS.iter().any(|name| !is_unset(&planned[name]) && planned[name] != UNKNOWN)
}

pub(super) fn is_a_digest(name: &str) -> bool {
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
