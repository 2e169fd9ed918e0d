//! One stack, opened: its engine is ready to run, and all that the engine says teaches it the stack's secrets.

mod as_deployed;
pub mod coordination;
mod engine_choice;
mod moving_code;
pub mod opening;
pub mod schemas;
pub mod secrets;
mod sessions;

use std::collections::BTreeSet;

use self::coordination::Coordination;
use self::opening::{Access, CLONES, HOMES};
use super::OpError;
use super::context::Context;
use super::error::{Unscrubbed, safe_text};
use crate::config::stack::Stack;
use crate::drift::plan::checks::Checks;
use crate::drift::view::Knowledge;
use crate::engine::EngineError;
use crate::engine::backend::{Holder, LockStatus};
use crate::engine::binary::dialect_of;
use crate::engine::plan::{Partial, PlanMode, Preview, SavedPlan};
use crate::engine::root::Root;
use crate::engine::terragrunt::UnitUse;
use crate::graph::address::Address;
use crate::graph::state::State;
use crate::graph::targets::targets;

pub struct OpenStack<'a> {
    pub context: &'a Context,
    pub config: &'a Stack,
    pub root: Root,
    pub knowledge: Knowledge<'a>,
    pub coordination: Coordination,
    pub has_revert_env: bool,
    /// What each preview so far has said of the `check` blocks.
    pub checks: Vec<(PlanMode, Checks)>,
    /// A revert must know of all undeployed code, so it takes no plan of the code from an earlier run.
    pub is_reverting: bool,
    pub has_planned_code: bool,
    /// Why modules at a branch could not be fetched again, if so.
    pub fetch_failure: Option<String>,
    /// Until the state has been read, the engine is only a guess.
    is_engine_certain: bool,
    /// For the report: why the fast path was not used.
    fast_path_notes: Vec<String>,
}

impl<'a> OpenStack<'a> {
    pub async fn open(context: &'a Context, config: &'a Stack) -> Result<OpenStack<'a>, OpError> {
        let mut knowledge = context.knowledge_of(&config.name).await?;
        let root = context.open_root(config, Access::Read, &mut knowledge.secrets).await?;
        let mut stack = OpenStack {
            context,
            config,
            coordination: Coordination::of(&root).await,
            root,
            knowledge,
            has_revert_env: false,
            checks: Vec::new(),
            is_reverting: false,
            has_planned_code: false,
            fetch_failure: None,
            is_engine_certain: false,
            fast_path_notes: Vec::new(),
        };
        stack.allow_fast_path();
        Ok(stack)
    }

    /// A remote state can be read only with an engine, so the first guess at it may have been wrong.
    pub async fn follow_the_states_engine(&mut self, state: &State) -> Result<(), Unscrubbed> {
        let writer = dialect_of(state.instances.values().map(|instance| instance.provider_source()));
        if let Some(root) = self.root.reopened_for(writer.unwrap_or(self.root.binary.dialect)).await? {
            self.context.remember_engine(self.config, writer).await?;
            self.root = root;
            self.allow_fast_path();
        }
        self.is_engine_certain = true;
        Ok(())
    }

    /// Refuses a stack that must not be written to, and takes up its `revert_env` from now on.
    pub(crate) async fn prepare_to_write(&mut self, purpose: UnitUse) -> Result<(), OpError> {
        let (context, stack) = (self.context, self.config);
        if stack.git.is_some() && stack.pin().is_none_or(|pin| pin.failure.is_some()) {
            let cause = stack.pin().and_then(|pin| pin.failure.as_deref()).unwrap_or("it was not fetched");
            return Err(OpError::Refused(format!(
                "nothing is written while the code may be out of date: {cause}"
            )));
        }
        let state_file = self.root.backend.local_state_file().and_then(|file| file.canonicalize().ok());
        let is_in =
            |folder| state_file.as_ref().is_some_and(|file| file.starts_with(context.data_dir.join(folder)));
        if is_in(CLONES) || is_in(HOMES) {
            return Err(OpError::Refused(
                "the state is a file in driftd's own copy of the code, so a change to it would be lost; keep the \
                 state in a backend, or at an absolute path"
                    .into(),
            ));
        }
        let needs_revert_env = !stack.revert_env.is_empty() && !self.has_revert_env;
        if needs_revert_env || self.root.must_reopen_for(purpose) {
            let mut stack = stack.clone();
            if self.is_engine_certain {
                stack.engine = Some(self.root.binary.path.display().to_string());
            }
            // Without the fast path, so that no provider stays running with these credentials.
            let root = context.open_root(&stack, Access::Write(purpose), &mut self.knowledge.secrets).await?;
            self.note_fallbacks();
            (self.root, self.has_revert_env) = (root, !stack.revert_env.is_empty());
        }
        Ok(())
    }

    /// Plans `members` and what they depend on, or with none, the whole stack. The plan is only to be read.
    pub async fn preview(
        &mut self,
        state: &State,
        mode: PlanMode,
        members: &BTreeSet<Address>,
        partial: Partial,
    ) -> Result<Preview, EngineError> {
        self.preview_targets(state, mode, &targets(members, state), partial).await
    }

    pub async fn preview_targets(
        &mut self,
        state: &State,
        mode: PlanMode,
        targets: &[String],
        partial: Partial,
    ) -> Result<Preview, EngineError> {
        let outcome = self.preview_as_deployed(state, mode, targets, partial).await;
        if let Ok(preview) = &outcome {
            self.learn_plan(preview.as_ref()).await;
            let is_of_now =
                matches!(mode, PlanMode::RefreshOnly | PlanMode::NoRefresh) && !preview.as_ref().errored;
            self.checks.extend(is_of_now.then(|| (mode, preview.as_ref().checks.clone())));
        }
        self.note_fallbacks();
        outcome
    }

    /// Plans with the plain engine, so that the plan can be applied.
    pub async fn plan_targets(
        &mut self,
        mode: PlanMode,
        targets: &[String],
        partial: Partial,
    ) -> Result<SavedPlan, EngineError> {
        let saved = self.coordination.plan(&mut self.root, mode, targets, partial).await?;
        self.learn_plan(saved.as_ref()).await;
        Ok(saved)
    }

    /// Looks at the backend's lock without taking it.
    pub async fn lock_status(&self) -> Result<LockStatus, OpError> {
        self.coordination.lock_status(&self.root).await
    }

    pub fn how_to_release(&self, holder: &Holder) -> String {
        self.root.backend.how_to_release(holder, self.root.binary.command(), &self.root.workspace)
    }

    pub fn progress(&self, step: &str) {
        tracing::info!(target: "progress", "{}: {step}", self.config.name);
    }

    pub fn scrub(&self, error: impl Into<Unscrubbed>) -> OpError {
        error.into().scrubbed(&self.knowledge.secrets)
    }

    pub fn safe_text(&self, error: &dyn std::error::Error) -> String {
        safe_text(error, &self.knowledge.secrets)
    }

    pub fn take_fast_path_notes(&mut self) -> Vec<String> {
        self.note_fallbacks();
        std::mem::take(&mut self.fast_path_notes)
    }

    fn allow_fast_path(&mut self) {
        if self.context.config.fast_path.enabled && !self.context.no_fast_path {
            self.root.use_fast_path(&self.context.providers, &self.config.name);
        }
    }

    fn note_fallbacks(&mut self) {
        for note in self.root.take_fast_path_notes() {
            let note = self.safe_text(&OpError::Failed(note));
            tracing::warn!("{}: {note}", self.config.name);
            self.fast_path_notes.push(note);
        }
    }
}
