//! A root module that the engine can be run in. Nothing here writes to the root's own folder.
//!
//! A folder that is initialised is used as it is. Any other gets an engine data directory of
//! driftd's own; see `init`.

mod fingerprint;
mod glance;
mod init;
mod inputs;
mod link_tree;
mod modules;
mod presence;
mod private_copy;
mod providers;
mod scratch_root;
mod secrets;
mod state;
mod trial;
mod workspaces;

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use sha2::Digest;

pub use self::inputs::{Given, Inputs};
use self::link_tree::LinkTree;
pub use self::private_copy::PrivateCopy;
pub use self::scratch_root::ScratchRoot;
pub use self::state::TextDigest;
pub use self::trial::{Reach, Trial};
use super::EngineError;
use super::backend::{Backend, check_profile};
use super::binary::{Binary, dialect_of};
use super::fastpath::fallback::FastPathUse;
use super::hcl::{self, Dialect, LockedProvider};
use super::names::{DATA_FOLDER, DEFAULT_WORKSPACE, LOCK_FILE, TF_DATA_DIR, TF_WORKSPACE};
use super::process::environment::{Environment, for_engine};
use super::process::{Finished, Invocation, Runner};
use super::terragrunt::UnitUse;

#[derive(Clone)]
pub struct RootSettings {
    pub path: PathBuf,
    /// A command or a path. None for the engine that wrote the state.
    pub engine: Option<String>,
    /// The engine that wrote the state, where that is known already.
    pub preferred: Option<Dialect>,
    /// None for the one that is selected in the folder.
    pub workspace: Option<String>,
    /// For each run of the engine.
    pub timeout: Duration,
    /// The stack's environment, without driftd's secrets or any other stack's.
    pub inherited: Environment,
    pub inputs: Inputs,
    /// driftd's data directory, which is no part of the code even where it lies in the root.
    pub own_data: PathBuf,
    /// driftd's own folder for this stack.
    pub home: PathBuf,
    /// The providers that all stacks share.
    pub provider_store: PathBuf,
    /// The real paths of the checkout, and of Terragrunt's copy of the source, where those are driftd's.
    pub own_folders: Vec<PathBuf>,
    /// Locks that keep `path` in place, where it is a checkout or a copy of driftd's.
    pub holds: Vec<Arc<File>>,
}

impl RootSettings {
    /// Fails if this AWS profile would leave the choice of an identity to the machine.
    pub fn check_profile(&self, profile: &str) -> Result<(), EngineError> {
        check_profile(profile, &self.path, &self.inherited).map_err(EngineError::Profile)
    }
}

pub struct Root {
    pub binary: Binary,
    pub backend: Backend,
    pub workspace: String,
    /// What Terragrunt evaluated it for, where it is what a unit came to.
    pub unit_use: Option<UnitUse>,
    pub(super) runner: Runner,
    pub(super) settings: RootSettings,
    pub(super) environment: Environment,
    pub(super) fast_path: FastPathUse,
    /// The engine's data directory.
    data_dir: PathBuf,
    /// Set while the root's own folder lacks a lock file that will do.
    link_tree: Option<LinkTree>,
    has_run_init: bool,
}

impl Root {
    pub async fn open(runner: &Runner, mut settings: RootSettings) -> Result<Root, EngineError> {
        settings.path =
            settings.path.canonicalize().map_err(EngineError::io("open the folder", &settings.path))?;
        if !hcl::has_configuration(&settings.path) {
            return Err(EngineError::NoConfiguration(settings.path));
        }
        let mut environment = for_engine(&settings.inherited);
        let workspace =
            settings.workspace.clone().unwrap_or_else(|| selected_workspace(&settings.path, &environment));
        environment.insert(TF_WORKSPACE.into(), workspace.clone().into());
        let data_dir = users_data_dir(&settings.path, &environment);
        let backend = Backend::read(&settings.path, &data_dir, &workspace, &environment)?;

        let guess = || state::dialect_of_local_state(&backend).or_else(|| dialect_of_folder(&settings.path));
        let preferred = settings.preferred.or_else(guess).unwrap_or(Dialect::OpenTofu);
        let program = Binary::locate(settings.engine.as_deref(), preferred, &environment)?;
        let binary =
            Binary::identify(runner, program, &settings.path, &environment, settings.timeout).await?;
        let runner = runner.clone();
        let mut root = Root {
            binary,
            backend,
            workspace,
            unit_use: None,
            runner,
            settings,
            environment,
            data_dir,
            link_tree: None,
            has_run_init: false,
            fast_path: FastPathUse::default(),
        };
        root.prepare().await?;
        Ok(root)
    }

    /// The same root with the other engine, unless one was named.
    pub async fn reopened_for(&self, dialect: Dialect) -> Result<Option<Root>, EngineError> {
        if self.settings.engine.is_some() || dialect == self.binary.dialect {
            return Ok(None);
        }
        let settings = RootSettings { preferred: Some(dialect), ..self.settings.clone() };
        Ok(Some(Root { unit_use: self.unit_use, ..Root::open(&self.runner, settings).await? }))
    }

    /// From now on, runs go ahead even if driftd is asked to stop.
    pub fn ignore_stop(&mut self) {
        self.runner.stop = Default::default();
    }

    /// The root's own folder.
    pub fn path(&self) -> &Path {
        &self.settings.path
    }

    /// Whether it is a Terragrunt unit that was opened for something else than `purpose`.
    pub fn must_reopen_for(&self, purpose: UnitUse) -> bool {
        self.unit_use.is_some_and(|opened_for| opened_for != purpose)
    }

    /// Where the engine runs.
    pub fn working_folder(&self) -> &Path {
        self.link_tree.as_ref().map_or(self.path(), |tree| &tree.folder)
    }

    pub fn data_dir(&self) -> &Path {
        &self.data_dir
    }

    fn has_own_data_dir(&self) -> bool {
        self.settings.home.canonicalize().is_ok_and(|home| self.data_dir.starts_with(home))
    }

    pub fn providers(&self) -> Vec<LockedProvider> {
        locked_providers(self.working_folder())
    }

    /// Changes with the code, the variables and the engine. It is not keyed, so it must not be stored as it is.
    pub fn fingerprint(&self) -> String {
        let folders = hcl::module_folders(self.path(), &self.data_dir);
        let mut digest = fingerprint::of_files(&folders, &self.settings.own_data);
        digest.update(format!(
            "{:?}",
            (self.variables_digest(), self.providers(), &self.binary, &self.workspace)
        ));
        hex::encode(digest.finalize())
    }

    /// As [`Root::fingerprint`], and with the files that providers and data sources are given from anywhere else.
    /// None if those cannot be told.
    pub(super) fn refresh_fingerprint(&self, sources: &hcl::Sources) -> Option<String> {
        let files = Vec::from_iter(sources.files_of_a_refresh(&self.as_run())?);
        let digest = fingerprint::of_files(&files, &self.settings.own_data).chain_update(self.fingerprint());
        Some(hex::encode(digest.finalize()))
    }

    pub(super) fn invocation(&self, arguments: Vec<OsString>, writes: bool) -> Invocation<'_> {
        Invocation {
            program: &self.binary.path,
            arguments: self.with_inputs(arguments),
            folder: self.working_folder(),
            environment: &self.environment,
            timeout: self.settings.timeout,
            writes,
        }
    }

    /// Runs a command that only reads. If the engine asks for `init`, it gets it, once.
    pub(super) async fn read(
        &mut self,
        arguments: Vec<OsString>,
        success: &[i32],
    ) -> Result<Finished, EngineError> {
        loop {
            let invocation = self.invocation(arguments.clone(), false);
            match self.runner.run_expecting(&invocation, success).await {
                Err(EngineError::Failed(failure)) if failure.needs_init() && !self.has_run_init => {}
                outcome => return outcome,
            }
            self.use_own_data_dir(true).await?;
        }
    }
}

/// The workspace that the engine would use in `folder`.
pub fn selected_workspace(folder: &Path, environment: &Environment) -> String {
    let from_environment =
        environment.get(OsStr::new(TF_WORKSPACE)).map(|name| name.to_string_lossy().into_owned());
    let from_file = || std::fs::read_to_string(users_data_dir(folder, environment).join("environment")).ok();
    let selected = from_environment.filter(|name| !name.is_empty()).or_else(from_file).unwrap_or_default();
    if selected.trim().is_empty() { DEFAULT_WORKSPACE.to_owned() } else { selected.trim().to_owned() }
}

fn users_data_dir(folder: &Path, environment: &Environment) -> PathBuf {
    let chosen = environment.get(OsStr::new(TF_DATA_DIR)).filter(|name| !name.is_empty());
    folder.join(chosen.map_or(OsStr::new(DATA_FOLDER), OsString::as_os_str))
}

fn locked_providers(folder: &Path) -> Vec<LockedProvider> {
    hcl::locked_providers(&std::fs::read_to_string(folder.join(LOCK_FILE)).unwrap_or_default())
}

pub(super) fn dialect_of_folder(folder: &Path) -> Option<Dialect> {
    dialect_of(locked_providers(folder).iter().map(|provider| provider.source.as_str()))
}
