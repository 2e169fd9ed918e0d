//! Drafting `import` blocks and their resources, until a plan in a private copy imports them and changes nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::goals::Goals;
use super::objects;
use super::other_states::OtherStates;
use super::refusals::Refusals;
use super::sharing::User;
use crate::drift::model::finding::UNKNOWN;
use crate::drift::plan::{Diff, Plan, PlannedAction, ResourceChange};
use crate::engine::EngineError;
use crate::engine::diagnostics::Failure;
use crate::engine::hcl::import::{Complaint, Draft, NotImportable, RootCode};
use crate::engine::hcl::{CopyEdits, FileEdit};
use crate::engine::plan::{Partial, PlanMode};
use crate::graph::address::Address;
use crate::graph::state::State;
use crate::ops::OpError;
use crate::ops::error::Unscrubbed;
use crate::ops::snapshot::Snapshot;
use crate::ops::stack::OpenStack;
use crate::text::{listed, shorten};

/// Most objects need two to five. Each plan shows one more level of nested blocks.
const MOST_PLANS: usize = 16;
const LONGEST_WARNING: usize = 400;

#[derive(Default)]
pub(super) struct Imports {
    pub file: Option<FileEdit>,
    /// The new resources, each after the finding that it is an addition on, if any.
    pub addresses: Vec<(Option<String>, Address)>,
    pub warnings: Vec<String>,
}

impl Imports {
    /// No file of the user's is touched. What cannot be imported is left out, and ends in `refusals`.
    pub async fn proved(
        stack: &mut OpenStack<'_>,
        snapshot: &Snapshot<'_>,
        (top, users): (&Path, &[User]),
        goals: &Goals,
        refusals: &mut Refusals,
    ) -> Result<Imports, Unscrubbed> {
        let (state, mut imports) = (&snapshot.state, Imports::default());
        let mut wanted = objects::wanted(goals, snapshot, stack.knowledge.rules, refusals);
        if wanted.is_empty() {
            return Ok(imports);
        }
        let code = RootCode::read(stack.root.path(), stack.root.data_dir(), stack.root.binary.dialect)
            .map_err(EngineError::from)?;
        if let Some(why) = why_no_import(stack, &code, top, users) {
            wanted.iter().for_each(|one| refusals.add(&one.asked_as, &why));
            return Ok(imports);
        }

        for object in goals.objects.iter().filter(|object| object.hidden) {
            let why = object.reason.as_deref().unwrap_or_default();
            imports.warn(format!("{} is hidden, so see that nothing else manages it: {why}", object.name));
        }
        let others = OtherStates::read(stack, snapshot, &wanted).await?;
        for name in &others.unread {
            imports.warn(format!(
                "the stack {name} cannot be read, so see that it does not manage these objects"
            ));
        }
        let (mut drafts, mut owners) = (Vec::new(), Vec::new());
        for (object, one) in objects::read(stack, state, &mut wanted, refusals).await?.into_iter().zip(wanted)
        {
            if refusals.has(&one.asked_as) {
                continue;
            } else if let Some(address) = objects::manager(&object, state) {
                imports.warn(format!("{address} already manages {one}"));
            } else if let Some(manager) = others.manager(&object) {
                refusals.add(&one.asked_as, format!("{manager} already manages {one}"));
            } else if let Some(address) = code.importer(&object, &drafts) {
                imports.warn(format!("the code already imports {one}, as {address}"));
            } else {
                match code.draft(object, state, &drafts) {
                    Ok(draft) => {
                        drafts.push(draft);
                        owners.push(one);
                    }
                    Err(why) => refusals.add(&one.asked_as, format!("cannot adopt {one}: {why}")),
                }
            }
        }
        while !drafts.is_empty() {
            match settle(stack, state, &code, &mut drafts).await? {
                Ok(file) => {
                    imports.file = Some(file);
                    break;
                }
                // The rest is tried again, since one draft's errors can hide another's.
                Err(obstacles) => {
                    for (position, obstacle) in obstacles.into_iter().rev() {
                        refusals.add_error(&owners.remove(position).asked_as, unproved(&obstacle));
                        drafts.remove(position);
                    }
                }
            }
        }
        imports.addresses =
            owners.into_iter().zip(drafts).map(|(one, draft)| (one.finding, draft.address)).collect();
        Ok(imports)
    }

    pub fn is_for(&self, finding: &str) -> bool {
        self.addresses.iter().any(|(own, _)| own.as_deref() == Some(finding))
    }

    /// On one line, since a cloud's text must not pass for a part of the patch.
    fn warn(&mut self, warning: String) {
        self.warnings.push(shorten(&warning, LONGEST_WARNING));
    }
}

fn why_no_import(stack: &OpenStack<'_>, code: &RootCode, top: &Path, users: &[User]) -> Option<String> {
    if stack.root.unit_folder().is_some_and(|unit| unit != stack.root.path()) {
        return Some("a Terragrunt unit runs in a copy of its module; import the object by hand".to_owned());
    }
    let file = match code.with(&[]) {
        Ok((file, _)) => file,
        Err(why) => return Some(why.to_string()),
    };
    let names: Vec<_> =
        users.iter().filter(|user| user.share(&file, top).is_some()).map(|user| &user.name).collect();
    (!names.is_empty()).then(|| {
        format!(
            "an edit to {} would also change {}; each would import the object, so add it by hand",
            code.file_name(),
            listed(names)
        )
    })
}

/// By the position of a draft. There is at least one.
type Obstacles = BTreeMap<usize, String>;

/// Only the drafts and what they refer to are planned. Nothing else can depend on a resource that is new.
async fn settle(
    stack: &mut OpenStack<'_>,
    state: &State,
    code: &RootCode,
    drafts: &mut [Draft],
) -> Result<Result<FileEdit, Obstacles>, Unscrubbed> {
    let targets: Vec<String> = drafts.iter().map(|draft| draft.address.to_string()).collect();
    let mut obstacles = Obstacles::new();
    for _ in 0..MOST_PLANS {
        stack.progress("proving the import with a plan");
        let (file, starts) = code.with(drafts).map_err(refused)?;
        obstacles.clear();
        let has_changed = match plan_with(stack, state, code, &file.after, &targets).await {
            Err(EngineError::Failed(failure)) => {
                let (has_changed, blamed) = heed(drafts, &failure, code.file_name(), &starts);
                obstacles.extend(blamed.into_iter().map(|position| (position, stack.safe_text(&failure))));
                has_changed
            }
            Err(other) => return Err(other.into()),
            Ok(mut plan) => {
                let mut has_changed = false;
                for (position, draft) in drafts.iter_mut().enumerate() {
                    let effect = match plan.changes.remove(&draft.address).filter(|change| change.importing) {
                        Some(change) if change.movement.action == PlannedAction::NoOp => continue,
                        Some(change) => {
                            has_changed |= draft.approach(&change.movement) || draft.drop_references();
                            describe(&draft.address, &change.movement)
                        }
                        None => format!("not import {}", draft.address),
                    };
                    obstacles.insert(position, format!("a deploy would {effect}"));
                }
                if obstacles.is_empty() {
                    confirm_the_rest(stack, state, code, &file.before, plan).await?;
                    return Ok(Ok(file));
                }
                has_changed
            }
        };
        if !has_changed {
            break;
        }
    }
    Ok(Err(obstacles))
}

/// Whether any draft can do something about the errors, and the positions of those that they may be about.
fn heed(drafts: &mut [Draft], failure: &Failure, file_name: &str, starts: &[usize]) -> (bool, Vec<usize>) {
    let mut complaints: BTreeMap<Option<usize>, Vec<Complaint>> = BTreeMap::new();
    for error in &failure.errors {
        let line = error.place().filter(|(file, _)| *file == file_name).map(|(_, line)| line as usize);
        let by_line = line.and_then(|line| starts.iter().rposition(|start| *start <= line));
        let owner = by_line
            .or_else(|| drafts.iter().position(|draft| Some(&draft.address) == error.resource().as_ref()));
        let line = line.zip(by_line).map(|(line, owner)| line - starts[owner]);
        complaints.entry(owner).or_default().push(Complaint { text: error.text(), line });
    }
    let mut has_changed = false;
    for (position, draft) in drafts.iter_mut().enumerate() {
        let own = complaints.get(&Some(position));
        has_changed |= own.is_some_and(|own| draft.heed(own) || draft.drop_references());
    }
    // The error is then in undeployed code that a reference has drawn into the plan.
    if !has_changed && complaints.contains_key(&None) {
        drafts.iter_mut().for_each(|draft| has_changed |= draft.drop_references());
    }
    let blamed: Vec<usize> = complaints.into_keys().flatten().collect();
    (has_changed, if blamed.is_empty() { (0..drafts.len()).collect() } else { blamed })
}

/// Whatever else `plan` would do, the code must ask for without the drafts too.
async fn confirm_the_rest(
    stack: &mut OpenStack<'_>,
    state: &State,
    code: &RootCode,
    text_before: &str,
    mut plan: Plan,
) -> Result<(), Unscrubbed> {
    plan.changes.retain(|address, change| address.is_managed() && !change.does_nothing());
    if plan.changes.is_empty() {
        return Ok(());
    }
    let targets: Vec<String> = plan.changes.keys().map(Address::to_string).collect();
    let without = plan_with(stack, state, code, text_before, &targets).await?;
    // Each copy has a folder of its own, which values can repeat. So only their names are compared.
    let outline = |change: &ResourceChange| {
        (change.importing, change.movement.action.clone(), changed_attributes(&change.movement))
    };
    let differs = |(address, change): &(&Address, &ResourceChange)| {
        without.changes.get(address).map(outline) != Some(outline(change))
    };
    match plan.changes.iter().find(differs) {
        Some((address, _)) => Err(unproved(&format!("{address} would plan differently")).into()),
        None => Ok(()),
    }
}

/// Plans a private copy in which the file for the imports has this text.
async fn plan_with(
    stack: &mut OpenStack<'_>,
    state: &State,
    code: &RootCode,
    text: &str,
    targets: &[String],
) -> Result<Plan, EngineError> {
    let files = [(code.file_name().into(), text.to_owned())].into();
    let edits = CopyEdits { files, ..CopyEdits::default() };
    let copy = stack.root.private_copy(&edits)?;
    let types = state.instances.keys().map(|address| address.resource_type.clone()).collect();
    let original = copy.as_ref().map(|copy| stack.root.enter(copy));
    let outcome = stack.root.preview(&types, PlanMode::Normal, targets, Partial::Refuse).await;
    original.into_iter().for_each(|original| stack.root.leave(original));
    let plan = outcome?.into_plan();
    stack.learn_plan(&plan).await;
    Ok(plan)
}

/// No value is named, since any may be a secret.
fn describe(address: &Address, diff: &Diff) -> String {
    let names = match diff.replace_paths.as_slice() {
        [] => changed_attributes(diff),
        paths => paths.iter().map(|path| path.attribute().to_owned()).collect(),
    };
    format!("{} {address}, for its {}", diff.action.verb(), listed(names))
}

fn changed_attributes(diff: &Diff) -> BTreeSet<String> {
    let after = diff.after.as_object().into_iter().flatten();
    after
        .filter(|(name, value)| diff.before[*name] != **value && **value != UNKNOWN)
        .map(|(name, _)| name.clone())
        .collect()
}

fn unproved(why: &str) -> OpError {
    OpError::Refused(format!(
        "no plan proved an import that changes nothing, so the code is as it was: {why}"
    ))
}

fn refused(why: NotImportable) -> OpError {
    OpError::Refused(why.to_string())
}
