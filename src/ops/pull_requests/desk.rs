//! The steps that opening and following a pull request share.

use std::collections::BTreeSet;

use serde_json::json;

use crate::config::stack::Stack;
use crate::drift::model::finding::Finding;
use crate::drift::model::unmanaged::Unmanaged;
use crate::drift::pull_request::{
    BRANCH_PREFIX, Members, OnForge, Proof, PullRequest, Stage, Wish, digest, name_for, places_of, values_of,
};
use crate::engine::forge::branches::{Branch, Commit, Tip};
use crate::ops::OpError;
use crate::ops::answer::adopt::{Request, proved};
use crate::ops::context::Context;
use crate::ops::forges::{Connection, Origin};
use crate::ops::ledger::links::replace_pull_request;
use crate::render::pull_request::{self as wording, Description, Subject};
use crate::store::leases::Lease;
use crate::text::listed;

/// How many names are tried for a branch, when people have pushed to the earlier ones.
const MOST_NAMES: usize = 20;

/// One stack's pull requests, in the database and on its forge.
pub(super) struct Desk<'a> {
    pub context: &'a Context,
    pub stack: &'a Stack,
    /// The primary name of the stack's state.
    pub state: String,
    pub origin: Origin,
    pub forge: Connection,
}

/// An adoption that is proved and committed, and not pushed yet.
pub(super) struct Draft {
    pub members: Members,
    pub wish: Wish,
    pub patch: String,
    base: String,
    proof: Proof,
    commit: Commit,
}

impl<'a> Desk<'a> {
    pub async fn open(context: &'a Context, stack: &'a Stack) -> Result<Desk<'a>, OpError> {
        let origin = context.origin_of(stack).await?;
        let forge = context.connect(stack, &origin.project).await?;
        Ok(Desk { context, stack, state: context.store.primary_name(&stack.name).await?, origin, forge })
    }

    pub fn repository(&self) -> String {
        self.origin.project.url()
    }

    pub async fn stored(&self) -> Result<Vec<PullRequest>, OpError> {
        Ok(self.context.store.pull_requests(&self.state).await?)
    }

    /// None while another has it.
    pub async fn lease(&self) -> Result<Option<Lease>, OpError> {
        let Context { store, actor, runner, .. } = self.context;
        Ok(store.take_pull_request_lease(&self.state, actor, &runner.scratch.process).await?)
    }

    pub async fn replace(
        &self,
        lease: &Lease,
        old: Option<&PullRequest>,
        new: Option<&PullRequest>,
    ) -> Result<(), OpError> {
        if old == new {
            return Ok(());
        }
        replace_pull_request(self.context, &self.state, lease, (old, new)).await
    }

    /// In the stage that the forge has it in.
    pub async fn as_on_forge(&self, stored: &PullRequest) -> Result<PullRequest, OpError> {
        let (mut current, pulls) = (stored.clone(), &self.forge.pulls);
        let on_forge = match stored.stage {
            Stage::Merged { .. } => return Ok(current),
            // There is no number yet, or it is another repository's.
            stage if stage == Stage::Opening || stored.repository != self.repository() => {
                match pulls.find(&stored.branch).await? {
                    Some(link) => {
                        (current.link, current.repository) = (link, self.repository());
                        OnForge::Open
                    }
                    None if stage == Stage::Opening => return Ok(current),
                    None => OnForge::Closed,
                }
            }
            _ => pulls.state_of(stored.link.number).await?,
        };
        current.seen(on_forge, self.context.store.now().await?);
        Ok(current)
    }

    /// As [`Desk::as_on_forge`], and stores that.
    pub async fn catch_up(&self, lease: &Lease, stored: &PullRequest) -> Result<PullRequest, OpError> {
        let current = self.as_on_forge(stored).await?;
        self.replace(lease, Some(stored), Some(&current)).await?;
        Ok(current)
    }

    /// Whether somebody else has pushed to its branch.
    pub async fn is_taken(&self, own: &PullRequest) -> Result<bool, OpError> {
        Ok(matches!(self.forge.branches.look_at(&own.branch).await?, Branch::Taken))
    }

    /// The commit that a pull request starts from, whose code is that of the stack.
    pub async fn base(&self) -> Result<Tip, OpError> {
        let tip = self.origin.tip(&self.forge).await?;
        if tip.branch.starts_with(BRANCH_PREFIX) {
            return Err(OpError::Refused(format!(
                "the stack's code is on {}, a branch of driftd's own; go back to the branch that is deployed",
                tip.branch
            )));
        }
        let tip = self.forge.branches.fetch(&tip).await?;
        self.origin.refuse_other_code(&self.forge, &tip).await?;
        Ok(tip)
    }

    pub async fn prove(
        &self,
        tip: &Tip,
        request: &Request,
        members: Members,
        wish: Wish,
    ) -> Result<Draft, OpError> {
        let proved = proved(self.context, request).await?;
        if proved.commit.as_ref().is_some_and(|commit| *commit != tip.commit) {
            return Err(OpError::Busy(format!(
                "the proof is not of the last commit of {}, which has moved or could not be fetched; try again",
                tip.branch
            )));
        }
        // What is pushed must be what was found fit to push.
        let mut places = BTreeSet::new();
        for tracked in self.context.store.open_among(&Vec::from_iter(members.keys().cloned())).await? {
            if values_of(&tracked, &wish.only).as_ref() != members.get(&tracked.finding.id) {
                return Err(OpError::Busy("the drift has changed while it was proved; try again".into()));
            }
            places.extend(places_of(&tracked, &wish.only));
        }
        // A person may have edited the checkout meanwhile.
        self.origin.refuse_other_code(&self.forge, tip).await?;
        let not_there = |file: &str| {
            OpError::Refused(format!(
                "{file} is not on the branch {} as the proof read it, so no pull request can change it; it may be \
                 ignored by git, or in a submodule",
                tip.branch
            ))
        };
        let top = proved.repository.canonicalize().unwrap_or_else(|_| proved.repository.clone());
        let mut edits = Vec::new();
        for edit in &proved.files {
            let path = edit.file.strip_prefix(&top).ok().and_then(|path| path.to_str());
            edits.push((path.ok_or_else(|| not_there(&edit.file.to_string_lossy()))?.to_owned(), edit));
        }
        let (branches, (code, values)) = (&self.forge.branches, &proved.read);
        let code = branches.ignored(tip, &top, code).await.map_err(OpError::of_files)?;
        let values = branches.ignored(tip, &top, values).await.map_err(OpError::of_files)?;
        if !code.is_empty() {
            return Err(OpError::Refused(format!(
                "the plans read {}, which git ignores, so the proof is not of the code that would be merged; move \
                 that away first",
                listed(code)
            )));
        }
        let caveat = (!values.is_empty())
            .then(|| format!("The plans took values from {}, which git ignores.", listed(values)));
        let proof = Proof {
            commit: tip.commit.clone(),
            files: edits.iter().map(|(path, _)| path.clone()).collect(),
            imports: proved.imports.iter().map(ToString::to_string).collect(),
            sentences: proved.proof.iter().cloned().chain(caveat).collect(),
            warnings: proved.warnings.clone(),
            places,
        };
        let (findings, objects) = self.look_up(&members).await?;
        let subject = Subject {
            stack: &self.stack.name,
            findings: &findings,
            objects: &objects,
            wish: &wish,
            proof: &proof,
        };
        let commit = self.forge.branches.commit(tip, &top, &edits, &subject.commit_message()).await;
        let commit = commit.map_err(OpError::of_files)?.map_err(|file| not_there(&file))?;
        Ok(Draft { members, wish, patch: proved.patch.clone(), base: tip.branch.clone(), proof, commit })
    }

    /// Pushes the draft to the pull request `earlier`, or else to a new one.
    pub async fn publish(
        &self,
        lease: &Lease,
        earlier: Option<&PullRequest>,
        draft: &Draft,
    ) -> Result<PullRequest, OpError> {
        match earlier {
            Some(open) if open.stage == Stage::Open => self.update(lease, open, draft).await,
            unfinished => self.create(lease, unfinished, draft).await,
        }
    }

    /// Brings the title and the description up to date, and stores `new` in the place of `old`.
    pub async fn describe(
        &self,
        lease: &Lease,
        old: &PullRequest,
        mut new: PullRequest,
    ) -> Result<PullRequest, OpError> {
        let description = self.description(&new).await?;
        let described = digest(json!([description.title, description.body]));
        if described != new.described {
            self.forge.pulls.describe(new.link.number, &description).await?;
            new.described = described;
        }
        self.replace(lease, Some(old), Some(&new)).await?;
        Ok(new)
    }

    /// Those of the members that are left.
    pub async fn look_up(&self, members: &Members) -> Result<(Vec<Finding>, Vec<Unmanaged>), OpError> {
        let store = &self.context.store;
        let mut findings = store.open_findings(Some(&self.state)).await?;
        findings.retain(|finding| members.contains_key(&finding.id));
        let mut objects = Vec::new();
        for (id, values) in members {
            if values.is_empty() {
                objects.extend(store.unmanaged_by_id(id).await?);
            }
        }
        Ok((findings, objects))
    }

    async fn description(
        &self,
        PullRequest { members, wish, proof, .. }: &PullRequest,
    ) -> Result<Description, OpError> {
        let (findings, objects) = self.look_up(members).await?;
        Ok(Subject { stack: &self.stack.name, findings: &findings, objects: &objects, wish, proof }
            .description())
    }

    async fn update(&self, lease: &Lease, open: &PullRequest, draft: &Draft) -> Result<PullRequest, OpError> {
        let (Connection { pulls, branches }, url) = (&self.forge, &open.link.url);
        if open.base != draft.base {
            return Err(OpError::Refused(format!(
                "{url} goes to the branch {}, and the stack's code is now on {}",
                open.base, draft.base
            )));
        }
        let replaced = match branches.look_at(&open.branch).await? {
            Branch::Taken => return Err(taken(url)),
            Branch::Own(commit) if pulls.state_of(open.link.number).await? == OnForge::Open => commit,
            _ => {
                return Err(OpError::Busy(format!(
                    "{url} was merged or closed just now, or has lost its branch"
                )));
            }
        };
        branches.push(&open.branch, &draft.commit, Some(&replaced)).await?;
        let (members, wish, proof) = (draft.members.clone(), draft.wish.clone(), draft.proof.clone());
        let new = self
            .describe(lease, open, PullRequest { members, wish, proof, lacking: None, ..open.clone() })
            .await?;
        if new.members != open.members {
            pulls.comment(new.link.number, wording::UPDATED).await?;
        }
        Ok(new)
    }

    async fn create(
        &self,
        lease: &Lease,
        unfinished: Option<&PullRequest>,
        draft: &Draft,
    ) -> Result<PullRequest, OpError> {
        let Connection { pulls, branches } = &self.forge;
        let (name, branch, replaced) = self.free_branch(unfinished, draft).await?;
        let opening = PullRequest {
            name,
            stage: Stage::Opening,
            link: pulls.link_to_branch(&branch),
            repository: self.repository(),
            base: draft.base.clone(),
            branch,
            members: draft.members.clone(),
            wish: draft.wish.clone(),
            proof: draft.proof.clone(),
            described: String::new(),
            lacking: None,
            rechecked: None,
        };
        let description = self.description(&opening).await?;
        self.replace(lease, unfinished, Some(&opening)).await?;
        let attempt = async {
            branches.push(&opening.branch, &draft.commit, replaced.as_ref()).await?;
            Ok::<_, OpError>(pulls.create((&opening.branch, &opening.base), &description).await?)
        };
        let (link, is_new) = match attempt.await {
            Ok(created) => created,
            // The forge may have opened it all the same.
            Err(OpError::Busy(why)) => {
                return Err(OpError::Busy(format!("{why}; the next scan finishes this")));
            }
            Err(error) => {
                self.replace(lease, Some(&opening), None).await?;
                if replaced.is_none() {
                    // Under its lease, this removes only what was pushed just now.
                    _ = branches.delete(&opening.branch, &draft.commit).await;
                }
                return Err(error);
            }
        };
        let described =
            if is_new { digest(json!([description.title, description.body])) } else { String::new() };
        self.describe(lease, &opening, PullRequest { stage: Stage::Open, link, described, ..opening.clone() })
            .await
    }

    /// The name of a new pull request, its branch, and the commit of driftd's that is there.
    async fn free_branch(
        &self,
        unfinished: Option<&PullRequest>,
        draft: &Draft,
    ) -> Result<(String, String, Option<Commit>), OpError> {
        let name = unfinished
            .map_or_else(|| name_for(&self.state, &draft.members, &draft.wish.only), |own| own.name.clone());
        let mut others = self.stored().await?;
        others.retain(|other| Some(other) != unfinished && !matches!(other.stage, Stage::Closed { .. }));
        // A batch keeps its name when some of its findings close, and those can come back.
        if let Some(other) = others.iter().find(|other| other.name == name) {
            return Err(OpError::Refused(format!(
                "{} has the branch for this; merge or close it first",
                other.link.url
            )));
        }
        for number in 1..=MOST_NAMES {
            let branch = if number == 1 { name.clone() } else { format!("{name}-{number}") };
            match self.forge.branches.look_at(&branch).await? {
                Branch::Absent => return Ok((name, branch, None)),
                Branch::Own(commit) => return Ok((name, branch, Some(commit))),
                Branch::Taken => {
                    if let Some(link) = self.forge.pulls.find(&branch).await? {
                        return Err(taken(&link.url));
                    }
                }
            }
        }
        Err(OpError::Refused(format!(
            "people have pushed to {MOST_NAMES} branches named like {name}; delete some"
        )))
    }
}

pub(super) fn taken(url: &str) -> OpError {
    OpError::Refused(format!("somebody else has pushed to the branch of {url}, so driftd leaves it alone"))
}
