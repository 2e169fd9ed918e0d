//! Adopting: writing real values into the code, importing what was made by hand, and proving both with a plan.

mod goals;
mod imports;
mod objects;
mod other_states;
mod sharing;
mod values;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::json;

use self::goals::Goals;
use self::imports::Imports;
use self::sharing::refuse_shared;
use crate::drift::model::evidence::TrackedFinding;
use crate::engine::EngineError;
use crate::engine::files::atomic::{Readers, replace};
use crate::engine::hcl::{self, FileEdit};
use crate::graph::address::Address;
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::ops::deploy_watch::DeployWatch;
use crate::ops::error::Unscrubbed;
use crate::ops::ledger::Ledger;
use crate::ops::snapshot::{Snapshot, take_snapshot};
use crate::ops::stack::OpenStack;
use crate::ops::stack::opening::HOMES;
use crate::store::log::{Entry, EntryKind};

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
    /// What was left as it is, and why.
    pub warnings: Vec<String>,
}

/// All that one request would write.
#[derive(Default)]
struct Adoption<'a> {
    files: Vec<FileEdit>,
    /// The findings whose values the files take in.
    edited: Vec<&'a TrackedFinding>,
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
    pub files: Vec<FileEdit>,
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
    if let Some(why) = why_not_editable(&stack, true) {
        return Err(OpError::Refused(why.into()));
    }
    let outcome = async {
        let snapshot = take_snapshot(&mut stack).await?;
        let adoption = Adoption::of(&mut stack, &snapshot, &goals).await?;
        Ok::<_, Unscrubbed>(Proved {
            stack: goals.stack.clone(),
            repository: repository_of(stack.root.path()).to_owned(),
            commit: config.pin().map(|pin| pin.commit.clone()),
            patch: adoption.diff(&stack, true)?,
            files: adoption.files,
            findings: goals.findings.clone(),
            imports: adoption.imports.addresses.into_iter().map(|(_, address)| address).collect(),
            proof: Vec::new(),
            warnings: adoption.warnings,
        })
    }
    .await;
    outcome.map_err(|error| stack.scrub(error))
}

/// The diff that would adopt these, for `git apply` at the top of the repository. Nothing is written.
pub async fn patch(context: &Context, request: &Request) -> Result<String, OpError> {
    Ok(proved(context, request).await?.patch)
}

/// Writes the change if `confirm` agrees to its diff. None if it declined.
pub async fn adopt<Confirming: Future<Output = bool>>(
    context: &Context,
    request: &Request,
    confirm: impl FnOnce(String) -> Confirming,
) -> Result<Option<Adopted>, OpError> {
    let goals = Goals::of(context, request).await?;
    let stack = context.stack_named(&goals.stack).await?;
    let mut stack = OpenStack::open(context, &stack).await?;
    if let Some(why) = why_not_editable(&stack, false) {
        return Err(OpError::Refused(why.into()));
    }
    let outcome = async {
        let stack = &mut stack;
        let mut watch = DeployWatch::check_backend_lock(stack).await?;
        let snapshot = take_snapshot(stack).await?;
        let adoption = Adoption::of(stack, &snapshot, &goals).await?;
        if !confirm(adoption.diff(stack, false)?).await {
            return Ok(None);
        }
        adoption.write_and_prove(stack, &snapshot, &mut watch, request.reason.as_deref()).await?;
        let Adoption { files, imports, warnings, .. } = adoption;
        Ok::<_, Unscrubbed>(Some(Adopted {
            files: files.into_iter().map(|edit| edit.file).collect(),
            imports: imports.addresses.into_iter().map(|(_, address)| address).collect(),
            warnings,
        }))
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

impl<'a> Adoption<'a> {
    async fn of(
        stack: &mut OpenStack<'_>,
        snapshot: &Snapshot<'_>,
        goals: &'a Goals,
    ) -> Result<Adoption<'a>, Unscrubbed> {
        let mut imports = Imports::proved(stack, snapshot, goals).await?;
        let mut adoption =
            Adoption { warnings: std::mem::take(&mut imports.warnings), ..Adoption::default() };
        for goal in goals.findings.iter().filter(|goal| values::moved(goal).next().is_some()) {
            match adoption.take_values(stack, snapshot, goal).await {
                // Otherwise a value that comes from a variable would keep an addition out of the code for good.
                Err(Unscrubbed::Safe(OpError::Refused(why))) if imports.is_for(&goal.finding.id) => {
                    adoption
                        .warnings
                        .push(format!("the other changes to {} stay open: {why}", goal.finding.address));
                }
                outcome => outcome?,
            }
        }
        if let Some(added) = &imports.file {
            match adoption.files.iter_mut().find(|edit| edit.file == added.file) {
                Some(edit) => edit.after += added.after.strip_prefix(&added.before).unwrap_or_default(),
                None => adoption.files.push(added.clone()),
            }
        }
        if adoption.files.is_empty() {
            return Err(
                OpError::Refused(format!("nothing was changed: {}", adoption.warnings.join("; "))).into()
            );
        }
        Ok(Adoption { imports, ..adoption })
    }

    async fn take_values(
        &mut self,
        stack: &mut OpenStack<'_>,
        snapshot: &Snapshot<'_>,
        goal: &'a TrackedFinding,
    ) -> Result<(), Unscrubbed> {
        let files = values::edits_for(stack, snapshot, goal).await?;
        if let Some(edit) = files.iter().find(|edit| self.files.iter().any(|other| other.file == edit.file)) {
            let file = edit.file.display();
            return Err(OpError::Refused(format!(
                "two findings would edit {file}; adopt one after the other"
            ))
            .into());
        }
        refuse_shared(stack, snapshot, &files, "make the value a variable, and set it for this stack alone")
            .await?;
        self.files.extend(files);
        self.edited.push(goal);
        Ok(())
    }

    /// Git passes over the warnings, which stand before the first file.
    fn diff(&self, stack: &OpenStack<'_>, only_a_patch: bool) -> Result<String, OpError> {
        let (secrets, all_rules) = (&stack.knowledge.secrets, stack.knowledge.rules);
        let rules: Vec<_> =
            self.edited.iter().map(|goal| all_rules.for_resource(&goal.finding.address)).collect();
        let names_a_secret = |name: &str| match rules.as_slice() {
            [] => all_rules.names_a_secret(name),
            rules => rules.iter().any(|rules| rules.names_a_secret(name)),
        };
        // The new blocks were written from sealed values. A line of theirs can only be like a secret by chance.
        let added = self.imports.file.as_ref().and_then(|edit| edit.after.strip_prefix(&edit.before));
        let secret_lines = |code: &str| -> BTreeSet<usize> {
            secrets.lines_in(added.and_then(|added| code.strip_suffix(added)).unwrap_or(code), names_a_secret)
        };
        let patch = hcl::patch(&self.files, repository_of(stack.root.path()), secret_lines);
        if only_a_patch && let Some((file, line)) = patch.masked {
            return Err(OpError::Refused(format!(
                "{}:{line}: this line also holds a secret, which a patch would show; change it by hand",
                file.display()
            )));
        }
        Ok(self.warnings.iter().map(|warning| format!("# {warning}\n")).chain([patch.text]).collect())
    }

    /// The imports are proved already. Edited values are proved where they stand.
    async fn write_and_prove(
        &self,
        stack: &mut OpenStack<'_>,
        snapshot: &Snapshot<'_>,
        watch: &mut DeployWatch,
        reason: Option<&str>,
    ) -> Result<(), Unscrubbed> {
        let is_as_it_was = |edit: &FileEdit| match edit.is_new {
            true => edit.file.symlink_metadata().is_err(),
            false => fs::read(&edit.file).is_ok_and(|bytes| bytes == edit.before.as_bytes()),
        };
        if let Some(edit) = self.files.iter().find(|edit| !is_as_it_was(edit)) {
            return Err(
                OpError::Busy(format!("{} has changed meanwhile; try again", edit.file.display())).into()
            );
        }
        let mut observations = Vec::new();
        let proof = async {
            self.files.iter().try_for_each(write)?;
            for goal in &self.edited {
                observations.push(values::prove(stack, snapshot, watch, goal).await?);
            }
            Ok::<_, Unscrubbed>(())
        };
        if let Err(error) = proof.await {
            self.files.iter().filter(|edit| !is_as_it_was(edit)).try_for_each(restore)?;
            return Err(OpError::Refused(format!(
                "a plan did not prove the edit, so the code is as it was: {}",
                stack.scrub(error)
            ))
            .into());
        }

        let context = stack.context;
        let paths: Vec<_> = self.files.iter().map(|edit| edit.file.display().to_string()).collect();
        let entry = |subject, address: &Address| Entry {
            kind: EntryKind::Adopt,
            actor: &context.actor,
            subject,
            detail: json!({ "address": address, "files": paths, "reason": reason }),
        };
        for (goal, observation) in self.edited.iter().zip(&observations) {
            let mut pending = Ledger::of(stack, snapshot, watch).begin(observation, None).await?;
            pending.log(&entry(&goal.finding.id, &goal.finding.address)).await?;
            pending.commit().await?;
        }
        if !self.imports.addresses.is_empty() {
            let mut transaction = context.store.begin(&snapshot.primary.name).await?;
            for (finding, address) in &self.imports.addresses {
                transaction.log(&entry(finding.as_deref().unwrap_or_default(), address)).await?;
            }
            transaction.commit().await?;
        }
        Ok(())
    }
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

fn repository_of(folder: &Path) -> &Path {
    folder.ancestors().find(|ancestor| ancestor.join(".git").exists()).unwrap_or(folder)
}
