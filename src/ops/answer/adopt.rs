//! Adopting drift: writing the real value into the code, and proving that with a plan.

mod sharing;

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use self::sharing::refuse_shared;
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
use crate::ops::deploy_watch::DeployWatch;
use crate::ops::error::Unscrubbed;
use crate::ops::ledger::Ledger;
use crate::ops::observe::{Judged, Observation, explain, observe};
use crate::ops::snapshot::{Snapshot, take_snapshot};
use crate::ops::stack::OpenStack;
use crate::ops::stack::opening::HOMES;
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
            return Err(OpError::BadInput(format!(
                "finding {id} is {kind}, not drift, so there is nothing to adopt"
            )));
        }
    }
    let stack = context.stack_named(stack).await?;
    let mut stack = OpenStack::open(context, &stack).await?;
    if let Some(why) = why_not_editable(&stack, only_a_patch) {
        return Err(OpError::Refused(why.into()));
    }
    let outcome = async {
        let stack = &mut stack;
        let mut watch = DeployWatch::check_backend_lock(stack).await?;
        let snapshot = take_snapshot(stack).await?;
        let files = edits_for(stack, &snapshot, &goal).await?;
        refuse_shared(stack, &snapshot, &files).await?;
        let (secrets, rules) = (&stack.knowledge.secrets, stack.knowledge.rules.for_resource(address));
        let secret_lines = |code: &str| secrets.lines_in(code, |name| rules.names_a_secret(name));
        let patch = hcl::patch(&files, repository_of(stack.root.path()), secret_lines);
        if only_a_patch && let Some((file, line)) = patch.masked {
            return Err(OpError::Refused(format!(
                "{}:{line}: this line also holds a secret, which a patch would show; change it by hand",
                file.display()
            ))
            .into());
        }
        if !confirm(patch.text).await {
            return Ok(None);
        }
        write_and_prove(stack, &snapshot, &mut watch, &goal, &files, reason).await?;
        Ok::<_, Unscrubbed>(Some(files.into_iter().map(|edit| edit.file).collect()))
    }
    .await;
    outcome.map_err(|error| stack.scrub(error))
}

/// Why the code that the engine reads is not the user's own, if it is not.
fn why_not_editable(stack: &OpenStack<'_>, only_a_patch: bool) -> Option<&'static str> {
    if stack.root.path().starts_with(stack.context.data_dir.join(HOMES)) {
        Some("a Terragrunt unit runs in a copy of its module; change its inputs or its module by hand")
    } else if stack.config.git.is_some() && !only_a_patch {
        Some("this stack's code is driftd's own clone; use --patch, and `git apply` that in your checkout")
    } else {
        None
    }
}

async fn edits_for(
    stack: &mut OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    goal: &TrackedFinding,
) -> Result<Vec<FileEdit>, Unscrubbed> {
    let (address, stored_at) = (&goal.finding.address, &goal.grounds.state_address);
    let (observation, judged) = observe(stack, snapshot, [stored_at].into_iter()).await?;
    let current = judged.judgement.open.iter().find(|now| now.is_same_drift(goal));
    let (Some(current), Some(seen)) = (current, observation.probed.seen.get(stored_at)) else {
        return Err(OpError::Refused(format!(
            "{address} has changed since it was last scanned; scan it again first"
        ))
        .into());
    };

    let view = stack.knowledge.view(address, &seen.sensitive, &[seen.state(), &seen.real]);
    let edits = edits_of(&current.grounds.evidence, address, &seen.real, &view)?;
    match hcl::adopt(stack.root.path(), stack.root.data_dir(), stack.root.binary.dialect, address, &edits) {
        Ok(files) if files.is_empty() => Err(OpError::Refused(format!(
            "the code of {address} has nothing that could be changed to match; use `driftd accept`"
        ))
        .into()),
        Ok(files) => Ok(files),
        Err(obstacle) => Err(OpError::Refused(stack.safe_text(&obstacle)).into()),
    }
}

async fn write_and_prove(
    stack: &mut OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    watch: &mut DeployWatch,
    goal: &TrackedFinding,
    files: &[FileEdit],
    reason: Option<String>,
) -> Result<(), Unscrubbed> {
    if let Some(edit) =
        files.iter().find(|edit| fs::read(&edit.file).ok().as_deref() != Some(edit.before.as_bytes()))
    {
        return Err(OpError::Busy(format!("{} has changed meanwhile; try again", edit.file.display())).into());
    }
    let written = files.iter().try_for_each(|edit| replace(&edit.file, &edit.after));
    let proof = match written {
        Ok(()) => prove(stack, snapshot, watch, goal).await,
        Err(error) => Err(error.into()),
    };
    let observation = match proof.map_err(|error| stack.scrub(error)) {
        Ok(observation) => observation,
        Err(error) => {
            files.iter().try_for_each(|edit| replace(&edit.file, &edit.before))?;
            return Err(OpError::Refused(format!(
                "a plan did not prove the edit, so the code is as it was: {error}"
            ))
            .into());
        }
    };
    let mut pending = Ledger::of(stack, snapshot, watch).begin(&observation, None).await?;
    let paths: Vec<_> = files.iter().map(|edit| edit.file.display().to_string()).collect();
    let detail = json!({ "address": goal.finding.address, "files": paths, "reason": reason });
    pending
        .log(&Entry {
            kind: EntryKind::Adopt,
            actor: &stack.context.actor,
            subject: &goal.finding.id,
            detail,
        })
        .await?;
    pending.commit().await?;
    Ok(())
}

/// The edit is right if a whole normal plan of the resource works, and the finding no longer holds.
async fn prove(
    stack: &mut OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    watch: &mut DeployWatch,
    goal: &TrackedFinding,
) -> Result<Observation, Unscrubbed> {
    stack.progress("proving the edit with a plan");
    let began = stack.context.store.revision(&snapshot.primary.name).await?;
    let plan = stack
        .plan_targets(PlanMode::Normal, &[goal.finding.address.to_string()], Partial::Refuse)
        .await?
        .into_plan();
    let (mut probed, scope) = (ProbeResult::default(), BTreeSet::from([goal.grounds.state_address.clone()]));
    probed.add(plan.clone(), &scope);
    let (observation, Judged { judgement, .. }) =
        explain(stack, snapshot, probed, scope, Some(plan), began).await?;
    watch.confirm_undisturbed(stack, snapshot).await?;
    let still_holds = |open: &&TrackedFinding| {
        let overlaps = |own: &Evidence| {
            goal.grounds.evidence.iter().any(|adopted| adopted.delta.path.overlaps(&own.delta.path))
        };
        let is_harmless = matches!(open.finding.kind, Kind::StateStale | Kind::Ignored);
        open.finding.address == goal.finding.address
            && !is_harmless
            && open.grounds.evidence.iter().any(overlaps)
    };
    match (judgement.open.iter().find(still_holds), &observation.code.problem) {
        (_, Some(problem)) => Err(OpError::Failed(problem.to_string()).into()),
        (Some(open), _) => {
            Err(OpError::Refused(format!("it would leave a finding of the kind {}", open.finding.kind))
                .into())
        }
        (None, None) => Ok(observation),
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
