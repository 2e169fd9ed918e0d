//! Adopting drift: writing the real value into the code, and proving that with a plan.

mod sharing;

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::drift::compare::Delta;
use crate::drift::judge::ProbeResult;
use crate::drift::model::evidence::{Evidence, TrackedFinding};
use crate::drift::model::finding::{Finding, Kind};
use crate::drift::secrets::holds_seal;
use crate::drift::view::ResourceView;
use crate::engine::EngineError;
use crate::engine::hcl::{self, Edit, FileEdit};
use crate::engine::plan::{Partial, PlanMode};
use crate::graph::address::Address;
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::ops::scan::look::Look;
use crate::ops::session::Session;
use crate::store::log::{Entry, EntryKind};

/// The diff that would adopt a finding, for `git apply` at the top of the repository. Nothing is written.
pub async fn patch(context: &Context, id: &str) -> Result<String, OpError> {
    let mut text = String::new();
    let keep = |patch| {
        text = patch;
        std::future::ready(false)
    };
    edit(context, id, None, true, keep).await?;
    Ok(text)
}

/// Writes the change if `confirm` agrees to its diff, and gives the files; None if it declined.
pub async fn adopt<Confirming: Future<Output = bool>>(
    context: &Context,
    id: &str,
    reason: Option<String>,
    confirm: impl FnOnce(String) -> Confirming,
) -> Result<Option<Vec<PathBuf>>, OpError> {
    edit(context, id, reason, false, confirm).await
}

async fn edit<Confirming: Future<Output = bool>>(
    context: &Context,
    id: &str,
    reason: Option<String>,
    only_a_patch: bool,
    confirm: impl FnOnce(String) -> Confirming,
) -> Result<Option<Vec<PathBuf>>, OpError> {
    let goal = context.open_finding(id).await?;
    let Finding { id, kind, address, stack, .. } = &goal.finding;
    match kind {
        Kind::OutOfBand | Kind::Conflict => {}
        Kind::Deleted => {
            return Err(OpError::Refused(format!(
                "{address} is gone; to adopt that, remove its block from the code"
            )));
        }
        _ => {
            return Err(OpError::Refused(format!(
                "finding {id} is {kind}, not drift, so there is nothing to adopt"
            )));
        }
    }
    let stack = context.stack_named(stack).await?;
    let mut session = Session::open(context, &stack).await?;
    if let Some(why) = session.why_not_editable(only_a_patch) {
        return Err(OpError::Refused(why.into()));
    }
    let outcome = async {
        let files = session.edits_for(&goal).await?;
        session.refuse_shared(&files).await?;
        let (secrets, rules) = (&session.knowledge.secrets, session.knowledge.rules.for_resource(address));
        let secret_lines = |code: &str| secrets.lines_in(code, |name| rules.names_a_secret(name));
        let patch = hcl::patch(&files, repository_of(session.root.path()), secret_lines);
        if let Some((file, line)) = patch.masked.filter(|_| only_a_patch) {
            return Err(OpError::Refused(format!(
                "{}:{line}: this line also holds a secret, which a patch would show; change it by hand",
                file.display()
            )));
        }
        if !confirm(patch.text).await {
            return Ok(None);
        }
        session.write_and_prove(&goal, &files, reason).await?;
        Ok(Some(files.into_iter().map(|edit| edit.file).collect()))
    };
    let outcome = outcome.await;
    session.safely(outcome)
}

impl Session<'_> {
    async fn edits_for(&mut self, goal: &TrackedFinding) -> Result<Vec<FileEdit>, OpError> {
        let (address, stored_at) = (&goal.finding.address, &goal.grounds.state_address);
        self.clearance().await?;
        self.take_snapshot().await?;
        let (look, judgement) = self.look_at([stored_at].into_iter()).await?;
        let current = judgement.open.iter().find(|now| now.is_same_drift(goal));
        let (Some(current), Some(seen)) = (current, look.probed.seen.get(stored_at)) else {
            return Err(OpError::Refused(format!(
                "{address} has changed since it was last scanned; scan it again first"
            )));
        };

        let view = self.knowledge.view(address, &seen.sensitive, &[seen.state(), &seen.real]);
        let edits = edits_of(&current.grounds.evidence, address, &seen.real, &view)?;
        match hcl::adopt(self.root.path(), self.root.data_dir(), self.root.binary.dialect, address, &edits) {
            Ok(files) if files.is_empty() => Err(OpError::Refused(format!(
                "the code of {address} has nothing that could be changed to match; use `driftd accept`"
            ))),
            Ok(files) => Ok(files),
            Err(obstacle) => Err(OpError::Refused(self.safe_text(&obstacle))),
        }
    }

    async fn write_and_prove(
        &mut self,
        goal: &TrackedFinding,
        files: &[FileEdit],
        reason: Option<String>,
    ) -> Result<(), OpError> {
        if let Some(edit) =
            files.iter().find(|edit| fs::read(&edit.file).ok().as_deref() != Some(edit.before.as_bytes()))
        {
            return Err(OpError::Busy(format!("{} has changed meanwhile; try again", edit.file.display())));
        }
        let written = files.iter().try_for_each(|edit| replace(&edit.file, &edit.after));
        let proof = match written {
            Ok(()) => self.prove(goal).await,
            Err(error) => Err(error.into()),
        };
        let look = match self.safely(proof) {
            Ok(look) => look,
            Err(error) => {
                files.iter().try_for_each(|edit| replace(&edit.file, &edit.before))?;
                return Err(OpError::Refused(format!(
                    "a plan did not prove the edit, so the code is as it was: {error}"
                )));
            }
        };
        let mut verdict = self.verdict(&look).await?;
        let paths: Vec<_> = files.iter().map(|edit| edit.file.display().to_string()).collect();
        let detail = json!({ "address": goal.finding.address, "files": paths, "reason": reason });
        verdict
            .transaction
            .log(&Entry {
                kind: EntryKind::Adopt,
                actor: &self.context.actor,
                subject: &goal.finding.id,
                detail,
            })
            .await?;
        self.commit(verdict).await.map(drop)
    }

    /// The edit is right if a whole normal plan of the resource works, and the finding no longer holds.
    async fn prove(&mut self, goal: &TrackedFinding) -> Result<Look, OpError> {
        self.progress("proving the edit with a plan");
        let began = self.revision().await?;
        let plan = self
            .plan_targets(PlanMode::Normal, &[goal.finding.address.to_string()], Partial::Refuse)
            .await?
            .into_plan();
        let (mut probed, scope) =
            (ProbeResult::default(), BTreeSet::from([goal.grounds.state_address.clone()]));
        probed.add(plan.clone(), &scope);
        let (look, judgement) = self.explain(probed, scope, Some(plan), began).await?;
        self.confirm_undisturbed().await?;
        let is_unsettled = |open: &&TrackedFinding| {
            let overlaps = |own: &Evidence| {
                goal.grounds.evidence.iter().any(|adopted| adopted.delta.path.overlaps(&own.delta.path))
            };
            let is_settled = matches!(open.finding.kind, Kind::StateStale | Kind::Ignored);
            open.finding.address == goal.finding.address
                && !is_settled
                && open.grounds.evidence.iter().any(overlaps)
        };
        match (judgement.open.iter().find(is_unsettled), &look.problem) {
            (_, Some(problem)) => Err(OpError::Refused(problem.clone())),
            (Some(open), _) => {
                Err(OpError::Refused(format!("it would leave a finding of the kind {}", open.finding.kind)))
            }
            (None, None) => Ok(look),
        }
    }
}

/// The edits that would make the code say what is `real`, wherever the evidence shows that it moved.
fn edits_of(
    evidence: &[Evidence],
    address: &Address,
    real: &Value,
    view: &ResourceView<'_>,
) -> Result<Vec<Edit>, OpError> {
    let is_all_mentioned = evidence.iter().all(|evidence| evidence.mentioned);
    let mut edits = Vec::new();
    for Delta { path, inside, element, before, after } in
        evidence.iter().map(|evidence| evidence.delta.clone())
    {
        let whole = path.find(real).filter(|_| !inside.is_empty()).map(|document| view.seal(&path, document));
        if view.is_companion(&path) {
            continue;
        } else if [&before, &after, &json!(path)].into_iter().chain(&whole).any(holds_seal) {
            return Err(OpError::Refused(format!(
                "the change to {address} holds a secret, which driftd never writes; change the code by hand"
            )));
        } else if view.schema.is_read_only(&path) {
            return Err(OpError::Refused(format!(
                "no code can set {path} of {address}; use `driftd accept` instead"
            )));
        }
        let edit = match (element && inside.is_empty(), after.is_null()) {
            (true, true) => Edit::RemoveElement { path, element: before },
            (true, false) if !is_all_mentioned && view.rules.is_echo(path.attribute()) => {
                return Err(OpError::Refused(format!(
                    "the code leaves {path} of {address} to separate resources, which an inline value would \
                     fight with; add one and import it"
                )));
            }
            (true, false) => Edit::AddElement { path, element: after },
            // A document is written whole.
            (false, _) => Edit::Set { path, value: whole.or(Some(after)).filter(|value| !value.is_null()) },
        };
        if !edits.contains(&edit) {
            edits.push(edit);
        }
    }
    Ok(edits)
}

/// All of the new text or none of it, with the file's permissions kept.
fn replace(path: &Path, text: &str) -> Result<(), EngineError> {
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(text.as_bytes())?;
        file.as_file().set_permissions(fs::metadata(path)?.permissions())?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(EngineError::io("write", path))
}

fn repository_of(folder: &Path) -> &Path {
    folder.ancestors().find(|ancestor| ancestor.join(".git").exists()).unwrap_or(folder)
}
