//! Adopting: writing real values into the code, and importing what was made by hand. Plans of a private copy prove
//! all of it before any file of the user's is written.

mod bench;
mod goals;
mod imports;
mod objects;
mod other_states;
mod others;
mod reading;
mod refusals;
mod search;
mod sharing;
mod values;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::json;

use self::goals::{Goals, moved};
use self::imports::Imports;
use self::reading::Reading;
use self::refusals::Refusals;
use self::search::{Edits, proved_edits};
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::finding::{Finding, Kind};
use crate::engine::EngineError;
use crate::engine::files::atomic::{Readers, replace};
use crate::engine::hcl::{self, FileEdit};
use crate::engine::names::DATA_FOLDER;
use crate::graph::address::Address;
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::ops::deploy_watch::DeployWatch;
use crate::ops::error::Unscrubbed;
use crate::ops::snapshot::{Snapshot, take_snapshot};
use crate::ops::stack::OpenStack;
use crate::store::log::{Entry, EntryKind};
use crate::text::listed;

#[derive(Default)]
pub struct Request {
    /// Of findings and of unmanaged objects, or the starts of them.
    pub ids: Vec<String>,
    /// Where unmanaged objects go, in place of the stack that listed them.
    pub stack: Option<String>,
    /// The types or import IDs of the additions to take. If there are any, all else in the findings stays open.
    pub only: Vec<String>,
    pub reason: Option<String>,
}

#[derive(Serialize)]
pub struct Adopted {
    pub files: Vec<PathBuf>,
    pub imports: Vec<Address>,
    /// Sentences on what was planned, and what it showed.
    pub proof: Vec<String>,
    /// What was left as it is, and why.
    pub warnings: Vec<String>,
}

/// All that one request would write.
struct Adoption<'a> {
    /// The top of the repository, or where there is none, the stack's folder.
    top: PathBuf,
    /// With the file of the imports.
    edits: Edits<'a>,
    imports: Imports,
    warnings: Vec<String>,
}

/// An adoption that is ready to be written by someone else.
pub struct Proved {
    pub stack: String,
    /// The top of the user's checkout, or of driftd's clone.
    pub repository: PathBuf,
    /// The clone's.
    pub commit: Option<String>,
    /// All lie in the repository.
    pub files: Vec<FileEdit>,
    /// The files of code, and then of variables, that the plans read. Terragrunt makes some of a unit's, so it has none.
    pub read: (Vec<PathBuf>, Vec<PathBuf>),
    /// For `git apply` at the top of the repository.
    pub patch: String,
    pub findings: Vec<TrackedFinding>,
    pub imports: Vec<Address>,
    /// Sentences on what was planned, and what it showed.
    pub proof: Vec<String>,
    pub warnings: Vec<String>,
}

/// Nothing is written.
pub async fn proved(context: &Context, request: &Request) -> Result<Proved, OpError> {
    let goals = Goals::of(context, request).await?;
    let config = context.stack_named(&goals.stack).await?;
    let mut stack = OpenStack::open(context, &config).await?;
    let outcome = async {
        let (_, adoption) = Box::pin(Adoption::of(&mut stack, &goals)).await?;
        let mut files = adoption.edits.files.iter();
        if let Some(edit) = files.find(|edit| !edit.file.starts_with(&adoption.top)) {
            return Err(OpError::Refused(format!(
                "{} lies outside {}, so no patch can hold the edit; leave out --patch and --pr, or change it by hand",
                edit.file.display(),
                adoption.top.display()
            ))
            .into());
        }
        Ok::<_, Unscrubbed>(Proved {
            stack: goals.stack.clone(),
            commit: config.pin().map(|pin| pin.commit.clone()),
            patch: adoption.diff(&stack, true)?,
            proof: adoption.proof(&stack),
            read: files_read(&stack),
            repository: adoption.top,
            files: adoption.edits.files,
            findings: goals.findings.clone(),
            imports: adoption.imports.addresses.into_iter().map(|(_, address)| address).collect(),
            warnings: adoption.warnings,
        })
    }
    .await;
    outcome.map_err(|error| stack.scrub(error))
}

/// The diff that would adopt these, for `git apply` at the top of the repository. Only the log is written.
pub async fn patch(context: &Context, request: &Request) -> Result<String, OpError> {
    let Proved { stack, patch, findings, imports, .. } = proved(context, request).await?;
    let findings = findings.iter().map(|goal| (goal.finding.id.as_str(), &goal.finding.address));
    let mut subjects = Vec::from_iter(findings);
    if subjects.is_empty() {
        subjects.extend(imports.iter().map(|address| ("", address)));
    }
    let mut transaction = context.store.begin(&context.store.primary_name(&stack).await?).await?;
    for (subject, address) in subjects {
        let detail = json!({ "address": address, "reason": request.reason });
        transaction
            .log(&Entry { kind: EntryKind::AdoptPatch, actor: &context.actor, subject, detail })
            .await?;
    }
    transaction.commit().await?;
    Ok(patch)
}

/// Writes the change if `confirm` agrees to its diff. None if it declined.
pub async fn adopt<Confirming: Future<Output = bool>>(
    context: &Context,
    request: &Request,
    confirm: impl FnOnce(String) -> Confirming,
) -> Result<Option<Adopted>, OpError> {
    let goals = Goals::of(context, request).await?;
    let stack = context.stack_named(&goals.stack).await?;
    if stack.git.is_some() {
        return Err(OpError::Refused(
            "this stack's code is driftd's own clone; use --pr, or use --patch and `git apply` that in your checkout"
                .into(),
        ));
    }
    let mut stack = OpenStack::open(context, &stack).await?;
    let outcome = async {
        let (snapshot, adoption) = Box::pin(Adoption::of(&mut stack, &goals)).await?;
        if !confirm(adoption.diff(&stack, false)?).await {
            return Ok(None);
        }
        write_all(&adoption.edits.files)?;
        adoption.record(context, &snapshot, request.reason.as_deref()).await?;
        Ok::<_, Unscrubbed>(Some(Adopted {
            proof: adoption.proof(&stack),
            files: adoption.edits.files.into_iter().map(|edit| edit.file).collect(),
            imports: adoption.imports.addresses.into_iter().map(|(_, address)| address).collect(),
            warnings: adoption.warnings,
        }))
    }
    .await;
    outcome.map_err(|error| stack.scrub(error))
}

impl<'a> Adoption<'a> {
    /// Fails unless every goal is proved.
    async fn of<'c>(
        stack: &mut OpenStack<'c>,
        goals: &'a Goals,
    ) -> Result<(Snapshot<'c>, Adoption<'a>), Unscrubbed> {
        let mut watch = DeployWatch::check_backend_lock(stack).await?;
        let snapshot = take_snapshot(stack).await?;
        let top = match stack.context.checkout(stack.config).await? {
            Some(checkout) => checkout.folder.canonicalize().unwrap_or(checkout.folder),
            None => repository_of(stack.root.unit_folder().unwrap_or(stack.root.path())).to_owned(),
        };
        let users = sharing::users(stack, &snapshot, &top).await?;

        let (mut refusals, mut edited) = (Refusals::default(), Vec::new());
        for goal in &goals.findings {
            let Finding { id, kind, .. } = &goal.finding;
            if !kind.is_drift() {
                let why = format!("finding {id} is {kind}, not drift, so there is nothing to adopt");
                refusals.add_error(id, OpError::BadInput(why));
            } else if *kind == Kind::Deleted || !moved(goal, stack.knowledge.rules).is_empty() {
                edited.push(goal);
            }
        }
        let mut imports = Imports::proved(stack, &snapshot, (&top, &users), goals, &mut refusals).await?;
        edited.retain(|goal| !refusals.has(&goal.finding.id));
        let files = Vec::from_iter(imports.file.clone());
        let edits =
            proved_edits(stack, &snapshot, (&top, &users), edited.clone(), files, &mut refusals).await;
        // Plans from either side of a deploy prove nothing.
        watch.confirm_undisturbed(stack, &snapshot).await?;
        let mut edits = edits?;

        let mut warnings = std::mem::take(&mut imports.warnings);
        // Otherwise a value that cannot be adopted would keep an addition out of the code for good.
        for Finding { id, address, .. } in edited.iter().map(|goal| &goal.finding) {
            if imports.is_for(id)
                && let Some(why) = refusals.take(id)
            {
                warnings.push(format!("the other changes to {address} stay open: {why}"));
            }
        }
        refusals.into_result(goals)?;
        edits.files.retain(|edit| edit.before != edit.after);
        if edits.files.is_empty() {
            return Err(OpError::Refused(format!("nothing was changed: {}", warnings.join("; "))).into());
        }
        Ok((snapshot, Adoption { top, edits, imports, warnings }))
    }

    fn proof(&self, stack: &OpenStack<'_>) -> Vec<String> {
        let imported = listed(self.imports.addresses.iter().map(|(_, address)| address));
        let imports = (!imported.is_empty())
            .then(|| format!("A plan imports {imported}, and changes nothing that is imported."));
        let scrubber = stack.knowledge.secrets.scrubber();
        imports.iter().chain(&self.edits.proof).map(|sentence| scrubber.scrub(sentence)).collect()
    }

    /// Git passes over the warnings, which stand before the first file.
    fn diff(&self, stack: &OpenStack<'_>, only_a_patch: bool) -> Result<String, OpError> {
        let (secrets, all_rules) = (&stack.knowledge.secrets, stack.knowledge.rules);
        let rules: Vec<_> =
            self.edits.findings.iter().map(|goal| all_rules.for_resource(&goal.finding.address)).collect();
        let names_a_secret = |name: &str| match rules.as_slice() {
            [] => all_rules.names_a_secret(name),
            rules => rules.iter().any(|rules| rules.names_a_secret(name)),
        };
        // The new blocks were written from sealed values. A line of theirs can only be like a secret by chance.
        let added = self.imports.file.as_ref().and_then(|edit| edit.after.strip_prefix(&edit.before));
        let secret_lines = |code: &str| -> BTreeSet<usize> {
            secrets.lines_in(added.and_then(|added| code.strip_suffix(added)).unwrap_or(code), names_a_secret)
        };
        let patch = hcl::patch(&self.edits.files, &self.top, secret_lines);
        if only_a_patch && let Some((file, line)) = patch.masked {
            return Err(OpError::Refused(format!(
                "{}:{line}: this line also holds a secret, which a patch would show; change it by hand",
                file.display()
            )));
        }
        Ok(self.warnings.iter().map(|warning| format!("# {warning}\n")).chain([patch.text]).collect())
    }

    /// Logs the adoption, and asks for the scan that will close the findings.
    async fn record(
        &self,
        context: &Context,
        snapshot: &Snapshot<'_>,
        reason: Option<&str>,
    ) -> Result<(), OpError> {
        let paths: Vec<_> = self.edits.files.iter().map(|edit| edit.file.display().to_string()).collect();
        let findings = || self.edits.findings.iter().map(|goal| &goal.finding);
        let edited = findings().map(|finding| (finding.id.as_str(), &finding.address));
        let imported =
            self.imports.addresses.iter().map(|(id, address)| (id.as_deref().unwrap_or_default(), address));
        let subjects: Vec<_> = edited.chain(imported).collect();
        let subgraphs: BTreeSet<_> = findings().map(|finding| finding.subgraph.clone()).collect();
        let mut transaction = context.store.begin(&snapshot.primary.name).await?;
        for (subject, address) in subjects {
            let detail = json!({ "address": address, "files": paths, "reason": reason });
            transaction
                .log(&Entry { kind: EntryKind::Adopt, actor: &context.actor, subject, detail })
                .await?;
        }
        transaction.request_scan(&Vec::from_iter(subgraphs)).await?;
        Ok(transaction.commit().await?)
    }
}

/// All or none, and none if one is no longer the text that was proved.
fn write_all(files: &[FileEdit]) -> Result<(), Unscrubbed> {
    let is_as_it_was = |edit: &FileEdit| match edit.is_new {
        true => edit.file.symlink_metadata().is_err(),
        false => fs::read(&edit.file).is_ok_and(|bytes| bytes == edit.before.as_bytes()),
    };
    if let Some(edit) = files.iter().find(|edit| !is_as_it_was(edit)) {
        return Err(OpError::Busy(format!("{} has changed meanwhile; try again", edit.file.display())).into());
    }
    for (position, edit) in files.iter().enumerate() {
        if let Err(error) = write(edit) {
            files[..position].iter().try_for_each(restore)?;
            return Err(error.into());
        }
    }
    Ok(())
}

fn write(edit: &FileEdit) -> Result<(), EngineError> {
    let readers = if edit.is_new { Readers::ByUmask } else { Readers::AsBefore };
    replace(&edit.file, edit.after.as_bytes(), readers).map_err(EngineError::io("write", &edit.file))
}

fn restore(edit: &FileEdit) -> Result<(), EngineError> {
    let restored = match edit.is_new {
        true => fs::remove_file(&edit.file),
        false => replace(&edit.file, edit.before.as_bytes(), Readers::AsBefore),
    };
    restored.map_err(EngineError::io("restore", &edit.file))
}

/// See [`Proved::read`]. Downloaded modules are left out.
fn files_read(stack: &OpenStack<'_>) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let root = &stack.root;
    if root.unit_folder().is_some() {
        return Default::default();
    }
    let downloads = root.path().join(DATA_FOLDER);
    let mut own = Reading::of(root.path()).files;
    own.retain(|file| file.is_file() && !file.starts_with(&downloads));
    let (mut values, code): (Vec<_>, Vec<_>) = own
        .into_iter()
        .partition(|file| file.file_name().is_some_and(|it| it.to_string_lossy().contains(".tfvars")));
    values.extend(root.variable_sources().files.iter().filter_map(|file| file.canonicalize().ok()));
    (code, values)
}

fn repository_of(folder: &Path) -> &Path {
    folder.ancestors().find(|ancestor| ancestor.join(".git").exists()).unwrap_or(folder)
}
