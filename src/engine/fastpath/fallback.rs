//! When a run of the engine goes through the provider fast path, and when it is repeated without it.
//!
//! The plain engine is the authority. A run is repeated if the fast path may have spoiled it, and the rest
//! of that pass is then plain. What the cloud itself refused, and a run that timed out, are not repeated.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::capture::Capture;
use super::replay::Answers;
use super::{Attachment, ProviderPool, RootView, Unavailable};
use crate::engine::EngineError;
use crate::engine::diagnostics::Failure;
use crate::engine::process::environment::Environment;
use crate::engine::process::{Finished, Invocation};
use crate::engine::root::Root;

/// One pass's use of the fast path.
#[derive(Default)]
pub(in crate::engine) struct FastPathUse {
    /// None when the fast path is off, or was given up.
    pool: Option<ProviderPool>,
    stack: String,
    /// Why the last run is being repeated, if that is only a suspicion.
    suspicion: Option<String>,
    notes: Vec<String>,
    answers: Answers,
    pub(in crate::engine) is_taping: bool,
    /// How each probe configured the providers, oldest first.
    captures: Mutex<Vec<Vec<Capture>>>,
}

impl Root {
    /// Until this is called, every run is plain.
    pub fn use_fast_path(&mut self, pool: &ProviderPool, stack: &str) {
        self.fast_path =
            FastPathUse { pool: Some(pool.clone()), stack: stack.to_owned(), ..FastPathUse::default() };
    }

    /// Whether a probe through the relays notes its reads, so that they can be sent again.
    pub fn tape_probes(&mut self, is_taping: bool) {
        self.fast_path.is_taping = is_taping;
    }

    /// What a person should know of the runs since the last call. It can quote the engine, so scrub it.
    pub fn take_fast_path_notes(&mut self) -> Vec<String> {
        std::mem::take(&mut self.fast_path.notes)
    }

    /// As `read`, by the fast path where that works. Even `state pull` checksums every provider otherwise.
    pub(in crate::engine) async fn read_by_fast_path(
        &mut self,
        arguments: Vec<OsString>,
        types: &BTreeSet<String>,
    ) -> Result<Finished, EngineError> {
        if let Some(relays) = self.attach(types).await {
            let outcome = self.read_through(Some(&relays), arguments.clone(), &[0]).await;
            if self.fast_path.trusts(&relays, outcome.as_ref().err()) {
                return outcome;
            }
        }
        let outcome = self.read(arguments, &[0]).await;
        self.fast_path.note_repeat(outcome.is_ok());
        outcome
    }

    /// `types` are those that the engine needs besides the ones in the code.
    pub(in crate::engine) async fn attach(&mut self, types: &BTreeSet<String>) -> Option<Attachment> {
        let pool = self.fast_path.pool.as_ref()?;
        match self.attach_to(pool, &self.fast_path.stack, types).await {
            Ok(attachment) => return Some(attachment),
            // There is no provider to start, or else the plain engine will ask for `init`.
            Err(Unavailable::NothingLocked) => {}
            Err(cause) => self.fast_path.give_up(&cause.to_string()),
        }
        None
    }

    pub(in crate::engine) async fn attach_to(
        &self,
        pool: &ProviderPool,
        stack: &str,
        types: &BTreeSet<String>,
    ) -> Result<Attachment, Unavailable> {
        pool.attach(&self.view(stack, &self.provider_environment()?, types)).await
    }

    /// Also sees that a provider can be started.
    pub(super) fn provider_environment(&self) -> Result<Environment, Unavailable> {
        // The pool's sockets go in that folder.
        let scratch = &self.runner.scratch;
        let restored = scratch.restore().map_err(|cause| std::io::Error::other(cause.to_string()));
        restored.map_err(Unavailable::io("restore", scratch.path()))?;
        let mut environment = self.environment.clone();
        environment.insert("PWD".into(), self.working_folder().into());
        Ok(environment)
    }

    pub(super) fn view<'a>(
        &'a self,
        stack: &'a str,
        environment: &'a Environment,
        types: &'a BTreeSet<String>,
    ) -> RootView<'a> {
        RootView {
            stack,
            dialect: self.binary.dialect,
            working_dir: self.working_folder(),
            data_dir: self.data_dir(),
            environment,
            state_types: types,
        }
    }

    /// Runs a command that only reads, through the relays if there are any.
    pub(in crate::engine) async fn read_through(
        &mut self,
        relays: Option<&Attachment>,
        arguments: Vec<OsString>,
        success: &[i32],
    ) -> Result<Finished, EngineError> {
        let Some(relays) = relays else { return self.read(arguments, success).await };
        let plain = self.invocation(arguments, false);
        let mut environment = plain.environment.clone();
        environment.extend([relays.environment()]);
        self.runner.run_expecting(&Invocation { environment: &environment, ..plain }, success).await
    }
}

impl FastPathUse {
    pub(in crate::engine) fn answers(&self) -> &Answers {
        &self.answers
    }

    /// With the stack's name.
    pub(super) fn pool(&self) -> Option<(&ProviderPool, &str)> {
        Some((self.pool.as_ref()?, &self.stack))
    }

    pub(in crate::engine) fn is_on(&self) -> bool {
        self.pool.is_some()
    }

    pub(in crate::engine) fn captures(&self) -> MutexGuard<'_, Vec<Vec<Capture>>> {
        self.captures.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// From now on, data sources are read again, and so are the configurations that they may feed.
    pub(in crate::engine) fn forget_answers(&self) {
        self.answers.forget();
        self.captures().clear();
    }

    /// Whether the outcome of an attached run is to be believed. If not, repeat it and call `note_repeat`.
    pub(in crate::engine) fn trusts(&mut self, attachment: &Attachment, error: Option<&EngineError>) -> bool {
        let failure = match error {
            Some(EngineError::Stopped) => return true,
            Some(EngineError::TimedOut { .. }) => {
                attachment.retire_providers();
                self.notes
                    .push("the run that timed out used the fast path; --no-fast-path rules it out".into());
                return true;
            }
            Some(EngineError::Failed(failure)) => Some(failure),
            _ => None,
        };
        if let Some(trouble) = attachment.trouble() {
            self.give_up(&trouble);
        } else if let Some(failure) = failure.filter(|failure| is_suspect(failure, attachment)) {
            // `init` is routine, and the next run can be attached again.
            self.suspicion = (!failure.needs_init()).then(|| failure.to_string());
        } else {
            return true;
        }
        attachment.retire_providers();
        false
    }

    /// Where the plain engine fails too, its own error is all that there is to say.
    pub(in crate::engine) fn note_repeat(&mut self, has_succeeded: bool) {
        let Some(suspicion) = self.suspicion.take() else { return };
        self.pool = None;
        if has_succeeded {
            self.give_up(&suspicion);
        }
    }

    fn give_up(&mut self, cause: &str) {
        self.pool = None;
        self.notes.push(format!("the plain engine was used, not the fast path: {cause}"));
    }
}

/// A provider that has served earlier runs may hold something stale, so even its own errors are doubted.
/// So are those of a run with replayed answers: a credential may have been good for one use.
fn is_suspect(failure: &Failure, attachment: &Attachment) -> bool {
    let may_be_stale = attachment.reused_a_provider() || attachment.replayed_an_answer();
    !failure.is_only_prevent_destroy() && (may_be_stale || failure.may_be_about_plugins())
}
