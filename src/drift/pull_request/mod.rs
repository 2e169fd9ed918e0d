//! What driftd remembers of a pull request, and what it does about one as the findings and the forge move on.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::model::addition::Addition;
use super::model::answers::PullRequestLink;
use super::model::closing::ClosedBecause;
use super::model::evidence::{Evidence, TrackedFinding};
use super::model::finding::{Action, Finding, Kind};
use super::model::hold::Hold;
use super::revert::policy::is_eligible;

/// driftd pushes to no branch whose name starts otherwise.
pub const BRANCH_PREFIX: &str = "driftd/adopt-";
const DIGEST_LENGTH: usize = 12;

/// The IDs of findings, each with a digest of its values, and of unmanaged objects, with an empty one.
pub type Members = BTreeMap<String, String>;

/// It holds no secret.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PullRequest {
    /// The branch that it would have by choice, which follows from what it was opened for.
    pub name: String,
    pub stage: Stage,
    pub link: PullRequestLink,
    /// The address of the repository's page.
    pub repository: String,
    pub base: String,
    pub branch: String,
    /// As the branch has them.
    pub members: Members,
    pub wish: Wish,
    pub proof: Proof,
    /// A digest of the title and the description that the forge has.
    pub described: String,
    /// The values of which a comment has said that the branch lacks them.
    pub lacking: Option<Members>,
    /// A digest of the findings that were opened again for a scan of the base branch's code to judge.
    #[serde(default)]
    pub rechecked: Option<String>,
}

/// Who wanted a pull request, and how.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Wish {
    /// None for one that was opened automatically.
    pub by: Option<String>,
    pub reason: Option<String>,
    /// The types or import IDs of the additions that it is limited to.
    pub only: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Proof {
    /// That the branch starts from.
    pub commit: String,
    /// From the top of the repository.
    pub files: Vec<String>,
    pub imports: Vec<String>,
    pub sentences: Vec<String>,
    pub warnings: Vec<String>,
    /// Digests of where the findings had changes.
    #[serde(default)]
    pub places: BTreeSet<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// Stored before the push, so that a crash leaves nothing on the forge that driftd does not know of.
    Opening,
    Open,
    /// `in_code_since` is when the stack's code was first known to have the merge.
    Merged {
        in_code_since: Option<DateTime<Utc>>,
    },
    /// By a person, as driftd learnt `at` that time. `wanted_at` is when its drift was last seen.
    Closed {
        at: DateTime<Utc>,
        wanted_at: DateTime<Utc>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum OnForge {
    Open,
    Merged,
    Closed,
}

/// A stack as its last scan left it.
pub struct Situation<'a> {
    pub findings: &'a [TrackedFinding],
    /// Those that are still unmanaged, among the objects that pull requests name.
    pub objects: &'a [String],
    pub scan_began: Option<DateTime<Utc>>,
    /// What is over and older than this is forgotten.
    pub horizon: DateTime<Utc>,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    Leave,
    /// Prove and push these anew.
    Update(Members),
    /// The drift is now more than was asked for, so only a person may have these pushed.
    Outgrown(Members),
    /// The branch is right. The description may lack an author who has become known since.
    Describe,
    /// Its drift has gone.
    Withdraw,
    /// See whether the stack's code has the merge.
    AwaitCode,
    Forget,
}

impl PullRequest {
    /// Those that people closed are remembered side by side.
    pub fn key(&self) -> String {
        match self.stage {
            Stage::Closed { .. } => format!("{} {}", self.name, self.link.number),
            _ => self.name.clone(),
        }
    }

    /// A merged one goes on keeping its findings: until the new code is scanned, they still look like drift.
    pub fn keeps(&self, id: &str) -> bool {
        !matches!(self.stage, Stage::Closed { .. }) && self.members.contains_key(id)
    }

    /// Whether it stops reverts of the finding, and deploys that would undo it. Not of an exposure that it lacks.
    fn protects(&self, tracked: &TrackedFinding) -> bool {
        self.keeps(&tracked.finding.id) && !self.lacks_an_exposure(tracked)
    }

    fn lacks_an_exposure(&self, tracked: &TrackedFinding) -> bool {
        tracked.finding.exposes
            && values_of(tracked, &self.wish.only).as_ref() != self.members.get(&tracked.finding.id)
    }

    /// A finding is all the drift of a resource, so a later change by anybody joins it.
    fn is_outgrown_by(&self, tracked: &TrackedFinding) -> bool {
        let values = values_of(tracked, &self.wish.only);
        let has_moved =
            self.members.get(&tracked.finding.id).zip(values).is_some_and(|(old, new)| *old != new);
        has_moved
            && (tracked.finding.exposes || !places_of(tracked, &self.wish.only).is_subset(&self.proof.places))
    }

    /// Whether a person has closed it on this drift: while the finding stays open, or when the same values come back.
    fn was_declined_for(&self, tracked: &TrackedFinding) -> bool {
        let (Stage::Closed { at, .. }, Some(values)) = (self.stage, self.members.get(&tracked.finding.id))
        else {
            return false;
        };
        tracked.finding.first_seen <= at || values_of(tracked, &self.wish.only).as_ref() == Some(values)
    }

    /// Its members that are left, with the values that they have now.
    pub fn remaining(&self, situation: &Situation<'_>) -> Members {
        let findings = situation.findings.iter().filter(|own| self.members.contains_key(&own.finding.id));
        let findings =
            findings.filter_map(|own| Some((own.finding.id.clone(), values_of(own, &self.wish.only)?)));
        let objects = situation.objects.iter().filter(|id| self.members.contains_key(*id));
        findings.chain(objects.map(|id| (id.clone(), String::new()))).collect()
    }

    /// A person may open a closed one again, which matters while its drift stands and no other has taken it.
    pub fn is_worth_asking_after(&self, situation: &Situation<'_>, all: &[PullRequest]) -> bool {
        let is_replaced =
            |other: &PullRequest| other.key() == self.name || self.members.keys().any(|id| other.keeps(id));
        match self.stage {
            Stage::Opening | Stage::Open => true,
            Stage::Merged { .. } => false,
            Stage::Closed { .. } => !self.remaining(situation).is_empty() && !all.iter().any(is_replaced),
        }
    }

    pub fn seen(&mut self, on_forge: OnForge, now: DateTime<Utc>) {
        self.stage = match on_forge {
            OnForge::Open => Stage::Open,
            OnForge::Merged => Stage::Merged { in_code_since: None },
            OnForge::Closed => match self.stage {
                Stage::Closed { at, .. } => Stage::Closed { at, wanted_at: now },
                _ => Stage::Closed { at: now, wanted_at: now },
            },
        };
    }

    pub fn next_step(&self, situation: &Situation<'_>) -> Step {
        let remaining = self.remaining(situation);
        match self.stage {
            Stage::Opening | Stage::Open if remaining.is_empty() => Step::Withdraw,
            Stage::Open if remaining == self.members => Step::Describe,
            Stage::Opening | Stage::Open if situation.findings.iter().any(|own| self.is_outgrown_by(own)) => {
                Step::Outgrown(remaining)
            }
            Stage::Opening | Stage::Open => Step::Update(remaining),
            Stage::Merged { .. } if remaining.is_empty() => Step::Forget,
            Stage::Merged { in_code_since: None } => Step::AwaitCode,
            Stage::Merged { in_code_since: Some(since) } => {
                let began = situation.scan_began.filter(|began| *began > since);
                let mut own = situation.findings.iter().filter(|own| remaining.contains_key(&own.finding.id));
                let is_judged_anew = own.all(|own| began.is_some_and(|began| own.finding.last_seen >= began));
                if is_judged_anew { Step::Forget } else { Step::Leave }
            }
            Stage::Closed { wanted_at, .. } if remaining.is_empty() && wanted_at < situation.horizon => {
                Step::Forget
            }
            Stage::Closed { .. } => Step::Leave,
        }
    }
}

impl Wish {
    /// Whether it takes in a change, which is this addition or none.
    pub fn takes(&self, addition: Option<&Addition>) -> bool {
        takes(&self.only, addition)
    }

    /// Without the names that no addition has any more.
    pub fn narrowed_to(&self, findings: &[TrackedFinding]) -> Wish {
        let is_left = |name: &&String| {
            findings.iter().any(|tracked| values_of(tracked, std::slice::from_ref(*name)).is_some())
        };
        Wish { only: self.only.iter().filter(is_left).cloned().collect(), ..self.clone() }
    }
}

impl Finding {
    /// Why nothing may revert it, if a pull request is the reason.
    pub fn why_kept_for_pull_request(&self) -> Option<String> {
        let PullRequestLink { url, .. } = self.pull_request.as_ref()?;
        Some(format!("the pull request {url} adopts it; to revert it after all, close that and scan again"))
    }
}

/// The same in every process that is asked for the same. One finding's is named by its ID.
pub fn name_for(stack: &str, members: &Members, only: &[String]) -> String {
    let mut only = only.to_vec();
    only.sort();
    match members.first_key_value() {
        Some((id, values)) if members.len() == 1 && only.is_empty() && !values.is_empty() => {
            format!("{BRANCH_PREFIX}{id}")
        }
        _ => format!("{BRANCH_PREFIX}{}", digest(json!([stack, Vec::from_iter(members.keys()), only]))),
    }
}

/// The pull request that a person's wish for `members` updates, if there is one. The error says which is in the way.
pub fn taking<'a>(
    all: &'a [PullRequest],
    members: &Members,
    wish: &Wish,
) -> Result<Option<&'a PullRequest>, String> {
    let mut overlaps = all.iter().filter_map(|own| Some((own, members.keys().find(|id| own.keeps(id))?)));
    let Some((own, id)) = overlaps.next() else { return Ok(None) };
    let url = &own.link.url;
    if matches!(own.stage, Stage::Merged { .. }) {
        return Err(format!("{url} has adopted {id}, and is merged; scan the new code first"));
    }
    if !own.members.keys().eq(members.keys()) || own.wish.only != wish.only {
        return Err(format!("{url} adopts {id} already, in another selection; merge or close that first"));
    }
    Ok(Some(own))
}

/// None if it is no drift, or has none of the additions that `only` names.
pub fn values_of(tracked: &TrackedFinding, only: &[String]) -> Option<String> {
    let is_taken = |own: &&Evidence| takes(only, own.added.as_ref().map(|added| &added.addition));
    // What was deployed is left out, but for an element that went: the state may absorb the drift.
    let value = |Evidence { delta, added, .. }: &Evidence| {
        let gone = delta.element.then_some(&delta.before);
        json!([delta.path, delta.inside, gone, delta.after, added.as_ref().map(|added| &added.key)])
    };
    let values: Vec<_> = tracked.grounds.evidence.iter().filter(is_taken).map(value).collect();
    (tracked.finding.is_open_drift() && (only.is_empty() || !values.is_empty()))
        .then(|| digest(json!(values)))
}

/// A value may move on at its place. Each element and each addition is a place of its own.
pub fn places_of(tracked: &TrackedFinding, only: &[String]) -> BTreeSet<String> {
    let is_taken = |own: &&Evidence| takes(only, own.added.as_ref().map(|added| &added.addition));
    let place = |Evidence { delta, added, .. }: &Evidence| {
        let (element, child) =
            (delta.element.then(|| delta.subject()), added.as_ref().map(|added| &added.key));
        digest(json!([tracked.finding.id, delta.path, delta.inside, element, child]))
    };
    tracked.grounds.evidence.iter().filter(is_taken).map(place).collect()
}

/// Whether a finding that closed `because` of something would stay closed if the code went back. The state has then
/// absorbed the drift, and no finding that is `open` remembers it.
pub fn is_lost_to_the_code(closed: &TrackedFinding, because: &str, open: &[TrackedFinding]) -> bool {
    use ClosedBecause::{CodeChanged, LeftCodeAndState, NoLongerExpected};
    let remembers = |other: &TrackedFinding| {
        let overlaps = |own: &Evidence| {
            other.grounds.evidence.iter().any(|evidence| evidence.delta.overlaps(&own.delta))
        };
        other.grounds.state_address == closed.grounds.state_address
            && !other.finding.kind.is_undeployed()
            && (closed.finding.kind == Kind::Deleted || closed.grounds.evidence.iter().any(overlaps))
    };
    [CodeChanged, LeftCodeAndState, NoLongerExpected].iter().any(|reason| reason.to_string() == because)
        && !open.iter().any(remembers)
}

/// Gives each finding the link that these pull requests call for, or none.
pub fn link(findings: &mut [TrackedFinding], pull_requests: &[PullRequest]) {
    for tracked in findings {
        let link = pull_requests.iter().find(|own| own.protects(tracked)).map(|own| own.link.clone());
        let finding = &mut tracked.finding;
        if finding.pull_request == link {
            continue;
        }
        let is_outdated =
            |why: String| finding.action.reason.as_ref().is_some_and(|given| given.contains(&why));
        if finding.why_kept_for_pull_request().is_some_and(is_outdated) {
            finding.action = Action::default();
        }
        finding.pull_request = link;
    }
}

/// The findings that may get a pull request with nobody asking, the worst first, each with its values.
///
/// A pull request stops reverts and makes the gate protect the drift, so none is opened for what exposes or was
/// deleted, nor, where driftd `reverts`, for what it may yet put back.
pub fn unanswered(
    findings: &[TrackedFinding],
    holds: &[Hold],
    all: &[PullRequest],
    reverts: bool,
) -> Vec<(String, String)> {
    let mut findings: Vec<&TrackedFinding> = findings.iter().collect();
    findings.sort_by_cached_key(|tracked| tracked.finding.rank());
    let wanted = |tracked: &TrackedFinding| {
        let Finding { id, kind, exposes, rejection, .. } = &tracked.finding;
        let is_answered = rejection.is_some()
            || (reverts && is_eligible(&tracked.finding))
            || holds.iter().any(|hold| hold.covers(tracked))
            || all.iter().any(|other| other.keeps(id) || other.was_declined_for(tracked));
        let is_for_a_person = *exposes || *kind == Kind::Deleted;
        Some((id.clone(), values_of(tracked, &[]).filter(|_| !is_for_a_person && !is_answered)?))
    };
    findings.into_iter().filter_map(wanted).collect()
}

pub fn digest(of: serde_json::Value) -> String {
    hex::encode(Sha256::digest(of.to_string()))[..DIGEST_LENGTH].to_owned()
}

fn takes(only: &[String], addition: Option<&Addition>) -> bool {
    only.is_empty()
        || addition
            .is_some_and(|added| only.contains(&added.resource_type) || only.contains(&added.import_id))
}
