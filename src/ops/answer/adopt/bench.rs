//! One stack's private copy of the code, with its plan from before any value was edited.

use std::path::Path;

use crate::drift::plan::Plan;
use crate::engine::EngineError;
use crate::engine::hcl::{self, Code, FileEdit};
use crate::engine::plan::{Partial, PlanMode};
use crate::engine::root::Trial;
use crate::graph::state::State;
use crate::ops::stack::OpenStack;

pub(super) struct Bench {
    pub trial: Trial,
    pub before: Plan,
}

impl Bench {
    /// `files` are there from the start.
    pub async fn of(
        stack: &mut OpenStack<'_>,
        state: &State,
        files: &[FileEdit],
    ) -> Result<Bench, EngineError> {
        stack.progress("planning the code as it is");
        loop {
            let mut trial = stack.root.trial()?;
            stack.root.try_edits(&mut trial, files).await?;
            let outcome = plan(stack, state, &trial, PlanMode::Normal, &[]).await;
            let needs_init = matches!(&outcome, Err(EngineError::Failed(failure)) if failure.needs_init());
            if !(needs_init && stack.root.init_for_trial().await?) {
                return Ok(Bench { trial, before: outcome? });
            }
        }
    }
}

/// With no `targets`, the whole stack. A plan that stops part-way proves nothing, and is an error.
pub(super) async fn plan(
    stack: &mut OpenStack<'_>,
    state: &State,
    trial: &Trial,
    mode: PlanMode,
    targets: &[String],
) -> Result<Plan, EngineError> {
    let original = stack.root.enter_trial(trial);
    let outcome = Box::pin(stack.preview_targets(state, mode, targets, Partial::Keep)).await;
    stack.root.leave_trial(original);
    let preview = outcome?;
    match preview.failure() {
        Some(failure) => Err(failure.clone().into()),
        None => Ok(preview.into_plan()),
    }
}

/// The stack's code with these edits, for what can be told without a plan.
pub(super) fn with_code<T>(
    stack: &OpenStack<'_>,
    edited: &[FileEdit],
    work: impl FnOnce(&Code<'_>) -> T,
) -> T {
    let (root, variables) = (&stack.root, stack.root.variable_sources());
    let unit_file =
        |folder: &Path| hcl::UNIT_FILES.iter().map(|name| folder.join(name)).find(|file| file.is_file());
    let unit = root.unit_folder().and_then(unit_file);
    let code = Code {
        root: root.path(),
        data_dir: root.data_dir(),
        dialect: root.binary.dialect,
        workspace: &root.workspace,
        var_files: &variables.files,
        fixed_variables: &variables.fixed,
        environment_variables: &variables.exported,
        unit: unit.as_deref(),
        edited,
    };
    work(&code)
}
