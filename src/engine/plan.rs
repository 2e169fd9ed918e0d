//! Making, reading and applying saved plans. A plan never takes the backend's lock; an apply does.
//!
//! A [`SavedPlan`] comes from the plain engine. Whatever may have come through the fast path is a
//! [`Preview`], which cannot be applied.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;
use serde_json::value::RawValue;
use tempfile::TempPath;

use super::EngineError;
use super::diagnostics::Failure;
use super::fastpath::Attachment;
use super::fastpath::tape::Tape;
use super::hcl::Sources;
use super::names::ERRORED_STATE;
use super::process::Invocation;
use super::process::options::{arguments, path_option};
use super::root::{PrivateCopy, Root};
use crate::drift::audit::OWN_AGENT;
use crate::drift::plan::Plan;
use crate::drift::plan::lifecycle::Declarations;
use crate::drift::plan::schema::{Schema, Schemas};
use crate::drift::revert::approval::Approved;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum PlanMode {
    /// State against real.
    RefreshOnly,
    /// Real against code.
    Normal,
    /// The same, with its values [packed](Plan::parse_packed): for a scan, in which everything may have drifted.
    Corrections,
    /// State against code.
    NoRefresh,
    /// The code alone, as it would create each target anew.
    Evaluate,
}

/// A plan file with what it says. Only [`Root::plan`] makes one, so the two always belong together.
pub struct SavedPlan {
    file: TempPath,
    plan: Plan,
    /// Why the plan is partial, if it is.
    pub failure: Option<Failure>,
    /// The copy of the code that it was made in, whose files an apply may read.
    copy: Option<PrivateCopy>,
}

/// A plan that is only for reading.
pub struct Preview(SavedPlan, Option<Tape>);

/// What to do about a plan that the engine could not finish.
#[derive(Clone, Copy, PartialEq)]
pub enum Partial {
    Refuse,
    /// Read as much of it as the engine saved.
    Keep,
}

impl AsRef<Plan> for SavedPlan {
    fn as_ref(&self) -> &Plan {
        &self.plan
    }
}

impl SavedPlan {
    pub fn made_in(self, copy: PrivateCopy) -> SavedPlan {
        SavedPlan { copy: Some(copy), ..self }
    }

    /// Removes the file.
    pub fn into_plan(self) -> Plan {
        self.plan
    }
}

impl AsRef<Plan> for Preview {
    fn as_ref(&self) -> &Plan {
        &self.0.plan
    }
}

impl Preview {
    pub fn made_in(self, copy: PrivateCopy) -> Preview {
        Preview(self.0.made_in(copy), self.1)
    }

    /// The reads that it was made from, if it is a probe that was taped.
    pub fn tape(&self) -> Option<&Tape> {
        self.1.as_ref()
    }

    pub fn plan_mut(&mut self) -> &mut Plan {
        &mut self.0.plan
    }

    /// Why the plan is partial, if it is.
    pub fn failure(&self) -> Option<&Failure> {
        self.0.failure.as_ref()
    }

    /// Removes the file.
    pub fn into_plan(self) -> Plan {
        self.0.plan
    }
}

impl Root {
    /// Plans with the plain engine. With no `targets`, plans everything.
    pub async fn plan(
        &mut self,
        mode: PlanMode,
        targets: &[String],
        partial: Partial,
    ) -> Result<SavedPlan, EngineError> {
        self.plan_through(None, mode, targets, partial).await
    }

    /// As [`Root::plan`], by the fast path where that works. `state_types` are all types in the state.
    pub async fn preview(
        &mut self,
        state_types: &BTreeSet<String>,
        mode: PlanMode,
        targets: &[String],
        partial: Partial,
    ) -> Result<Preview, EngineError> {
        if let Some(mut relays) = self.attach(state_types).await {
            relays.start_providers();
            relays.replay(self.fast_path.answers());
            if mode == PlanMode::RefreshOnly && self.fast_path.is_taping {
                relays.record();
            }
            let outcome = self.plan_through(Some(&relays), mode, targets, partial).await;
            let cut_short =
                outcome.as_ref().ok().and_then(|saved| saved.failure.clone()).map(EngineError::Failed);
            if self.fast_path.trusts(&relays, outcome.as_ref().err().or(cut_short.as_ref())) {
                if mode == PlanMode::RefreshOnly {
                    self.fast_path.captures().push(relays.captures());
                }
                return outcome.map(|saved| Preview(saved, relays.tape()));
            }
        }
        let outcome = self.plan(mode, targets, partial).await;
        self.fast_path.note_repeat(outcome.as_ref().is_ok_and(|saved| saved.failure.is_none()));
        outcome.map(|saved| Preview(saved, None))
    }

    async fn plan_through(
        &mut self,
        relays: Option<&Attachment>,
        mode: PlanMode,
        targets: &[String],
        partial: Partial,
    ) -> Result<SavedPlan, EngineError> {
        let replaced = if mode == PlanMode::Evaluate { targets } else { &[] };
        let mut targets: BTreeSet<String> = targets.iter().cloned().collect();
        loop {
            let file = self.runner.scratch.plan_file()?;
            let mut words = self.plan_arguments(mode, &targets, &file);
            words.extend(replaced.iter().map(|address| format!("-replace={address}").into()));
            let failure = match self.read_through(relays, words, &[0, 2]).await {
                Ok(_) => None,
                Err(EngineError::Failed(failure)) => Some(failure),
                Err(other) => return Err(other),
            };
            if let Some(failure) = &failure {
                let known = targets.len();
                targets.extend(failure.missing_move_targets());
                if targets.len() > known {
                    continue;
                }
                if partial == Partial::Refuse || file.metadata().is_ok_and(|saved| saved.len() == 0) {
                    return Err(failure.clone().into());
                }
            }
            let words = [arguments(["show", "-json"]), vec![file.as_os_str().into()]].concat();
            let shown = self.read_through(relays, words, &[0]).await;
            let mut plan = match (shown, &failure) {
                (Err(EngineError::Failed(_)), Some(failure)) => return Err(failure.clone().into()),
                (shown, _) if mode == PlanMode::NoRefresh => Plan::parse_pending(&shown?.stdout)?,
                (shown, _) if mode == PlanMode::Corrections => Plan::parse_packed(&shown?.stdout)?,
                (shown, _) => Plan::parse(&shown?.stdout)?,
            };
            plan.errored |= failure.is_some();
            if plan.errored && failure.is_none() {
                return Err(EngineError::Output {
                    command: "show",
                    cause: "the plan is marked as errored".into(),
                });
            }
            return Ok(SavedPlan { file, plan, failure, copy: None });
        }
    }

    /// Refreshes `targets` only for what the relays see of it.
    pub(super) async fn refresh_through(
        &mut self,
        relays: &Attachment,
        mut targets: BTreeSet<String>,
    ) -> Result<(), EngineError> {
        loop {
            let file = self.runner.scratch.plan_file()?;
            let words = self.plan_arguments(PlanMode::RefreshOnly, &targets, &file);
            let outcome = self.read_through(Some(relays), words, &[0, 2]).await;
            let known = targets.len();
            if let Err(EngineError::Failed(failure)) = &outcome {
                targets.extend(failure.missing_move_targets());
            }
            if targets.len() == known {
                return outcome.map(drop);
            }
        }
    }

    fn plan_arguments(&self, mode: PlanMode, targets: &BTreeSet<String>, file: &TempPath) -> Vec<OsString> {
        let mut words = arguments(["plan"]);
        match mode {
            PlanMode::RefreshOnly => words.push("-refresh-only".into()),
            PlanMode::NoRefresh | PlanMode::Evaluate => words.push("-refresh=false".into()),
            PlanMode::Normal | PlanMode::Corrections => {}
        }
        words.extend(arguments(["-detailed-exitcode", "-lock=false", "-input=false", "-json"]));
        words.extend(targets.iter().map(|target| format!("-target={target}").into()));
        words.push(path_option("out", file));
        words
    }

    /// Applies the very file that was checked. The engine refuses it if the state has moved since.
    ///
    /// The stack's `timeout` limits only an apply that nobody is watching. A person's can create a database,
    /// which takes longer than any scan, and is left tainted if it is interrupted.
    pub async fn apply(&self, approved: &Approved<SavedPlan>, is_automatic: bool) -> Result<(), EngineError> {
        self.apply_file(approved.plan(), is_automatic).await
    }

    /// Only for a plan that has passed one of the two checks.
    pub(super) async fn apply_file(&self, saved: &SavedPlan, is_automatic: bool) -> Result<(), EngineError> {
        self.fast_path.forget_answers();
        let options = arguments(["apply", "-input=false", "-json", "-lock=true", "-lock-timeout=0s"]);
        let words = [options, vec![saved.file.as_os_str().into()]].concat();
        // By this, an audit log tells driftd's writes from a deploy's.
        let mut environment = self.environment.clone();
        let agent = environment.entry("TF_APPEND_USER_AGENT".into()).or_default();
        agent.push(format!("{}{OWN_AGENT}", if agent.is_empty() { "" } else { " " }));
        let mut invocation = Invocation { environment: &environment, ..self.invocation(words, true) };
        if !is_automatic {
            invocation.timeout = Duration::MAX;
        }
        self.runner.run_expecting(&invocation, &[0]).await.map(drop)
    }

    pub fn errored_state(&self) -> PathBuf {
        self.working_folder().join(ERRORED_STATE)
    }

    /// Reads the sources that the plan was made from, or else the ones on disk. A copy's are edited, and will not do.
    pub fn declarations(&self, saved: Option<&Preview>) -> Result<Declarations, EngineError> {
        let saved = saved.filter(|saved| saved.0.copy.is_none());
        let sources = match saved.map(|saved| Sources::from_plan(&saved.0.file)).transpose()?.flatten() {
            Some(sources) => sources,
            None => Sources::from_disk(self.path(), self.data_dir(), self.binary.dialect)?,
        };
        Ok(sources.declarations())
    }

    /// The providers' schemas of these resource types. A type that no provider has gets [`Schema::Any`].
    pub async fn schemas(&mut self, resource_types: &BTreeSet<String>) -> Result<Schemas, EngineError> {
        let read = |block: &Value| if block.is_null() { Schema::Any } else { Schema::of_block(block) };
        self.schemas_as(resource_types, read).await
    }

    /// What `read` makes of each type's `block` in `providers schema -json`, which is null if no provider has it.
    pub async fn schemas_as<T>(
        &mut self,
        resource_types: &BTreeSet<String>,
        read: fn(&Value) -> T,
    ) -> Result<BTreeMap<String, T>, EngineError> {
        let printed =
            self.read_by_fast_path(arguments(["providers", "schema", "-json"]), resource_types).await?;
        read_schemas(&printed.stdout, resource_types, read)
            .map_err(|error| EngineError::Output { command: "providers schema", cause: error.to_string() })
    }
}

fn read_schemas<T>(
    text: &str,
    resource_types: &BTreeSet<String>,
    read: fn(&Value) -> T,
) -> Result<BTreeMap<String, T>, serde_json::Error> {
    #[derive(serde::Deserialize)]
    struct Printed<'a> {
        #[serde(default, borrow)]
        provider_schemas: BTreeMap<String, Provider<'a>>,
    }
    #[derive(serde::Deserialize)]
    struct Provider<'a> {
        #[serde(default, borrow)]
        resource_schemas: BTreeMap<String, &'a RawValue>,
    }
    let schemas: Printed<'_> = serde_json::from_str(text)?;
    let schema = |name: &String| {
        let raw = schemas.provider_schemas.values().find_map(|provider| provider.resource_schemas.get(name));
        let schema: Option<Value> = raw.map(|raw| serde_json::from_str(raw.get())).transpose()?;
        Ok((name.clone(), read(&schema.unwrap_or_default()["block"])))
    };
    resource_types.iter().map(schema).collect()
}
