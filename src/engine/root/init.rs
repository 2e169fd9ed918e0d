//! Initialising a root without touching its folder, and only when something that `init` reads has changed.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::Path;

use sha2::{Digest, Sha256};

use super::{Root, arguments, users_data_dir};
use crate::engine::EngineError;
use crate::engine::backend::{Backend, BackendError};
use crate::engine::diagnostics::Failure;
use crate::engine::environment::inherited_options;
use crate::engine::hcl;
use crate::engine::scratch::create_private_folder;
use crate::engine::shadow::{LOCK_FILE, Shadow, make_module_paths_relative};

/// The engine's record of its backend, with any settings that were given to `init`.
pub(super) const BACKEND_RECORD: &str = "terraform.tfstate";
const STAMP: &str = "initialised";

impl Root {
    pub(super) async fn prepare(&mut self) -> Result<(), EngineError> {
        let declared =
            hcl::root_facts(self.path(), self.binary.dialect)?.backend.unwrap_or_else(|| "local".to_owned());
        if matches!(declared.as_str(), "cloud" | "remote") {
            return Err(BackendError::RemoteExecution { kind: declared }.into());
        }
        let is_initialised = self.data_dir.is_dir() && declared == self.backend.kind();
        if is_initialised && !self.settings.home.join(STAMP).exists() {
            return Ok(());
        }
        self.use_own_data_dir(false).await
    }

    /// With `must_init`, the engine has said that what is there will not do.
    pub(super) async fn use_own_data_dir(&mut self, must_init: bool) -> Result<(), EngineError> {
        let home = self.settings.home.clone();
        let failed = || EngineError::io("prepare", &home);
        create_private_folder(&home.join("engine")).map_err(failed())?;
        let _one_at_a_time = exclusively(&home.join("init.lock")).await.map_err(failed())?;
        let users_dir = users_data_dir(self.path(), &self.settings.inherited);
        self.data_dir = home.join("engine").canonicalize().map_err(failed())?;
        self.environment.insert("TF_DATA_DIR".into(), self.data_dir.clone().into());

        let (users_lock, own_lock) = (self.path().join(LOCK_FILE), home.join(LOCK_FILE));
        let stamp = self.stamp(&users_lock, &users_dir);
        if must_init || fs::read_to_string(home.join(STAMP)).ok().as_ref() != Some(&stamp) {
            remove_if_present(&home.join(STAMP)).map_err(failed())?;
            self.shadow =
                Some(Shadow::of(self.path(), &users_lock, self.runner.scratch.path()).map_err(failed())?);
            self.init_without_creating(&users_dir).await?;
            make_module_paths_relative(self.path(), &self.data_dir).map_err(failed())?;
            fs::write(&own_lock, fs::read(self.working_folder().join(LOCK_FILE)).unwrap_or_default())
                .map_err(failed())?;
            fs::write(home.join(STAMP), stamp).map_err(failed())?;
        }
        // The real folder is the more faithful place to plan in, wherever its own lock file will do.
        self.shadow = match fs::read(&own_lock).unwrap_or_default()
            == fs::read(&users_lock).unwrap_or_default()
        {
            true => None,
            false => Some(Shadow::of(self.path(), &own_lock, self.runner.scratch.path()).map_err(failed())?),
        };
        self.backend = Backend::read(self.path(), &self.data_dir, &self.workspace, &self.environment)?;
        Ok(())
    }

    pub(super) async fn init(&mut self, users_dir: &Path) -> Result<(), EngineError> {
        tracing::info!(target: "progress", "initialising {}", self.path().display());
        self.has_run_init = true;
        let (users_record, own_record) = (users_dir.join(BACKEND_RECORD), self.data_dir.join(BACKEND_RECORD));
        let failed = || EngineError::io("write", &own_record);
        remove_if_present(&own_record).map_err(failed())?;
        // What the user's own `init` left has backend settings and providers that may be had nowhere else.
        if users_dir.is_dir() && self.backend_options().is_empty() {
            if users_record.exists() {
                fs::copy(&users_record, &own_record).map_err(failed())?;
            }
            let mut from_users_providers = OsString::from("-plugin-dir=");
            from_users_providers.push(users_dir.join("providers"));
            for options in [vec![from_users_providers], Vec::new()] {
                match self.run_init(options).await {
                    Err(EngineError::Failed(_)) => continue,
                    outcome => outcome?,
                }
                if users_record.exists() {
                    // The record can hold credentials, so no copy stays.
                    remove_if_present(&own_record)
                        .and_then(|()| std::os::unix::fs::symlink(&users_record, &own_record))
                        .map_err(failed())?;
                }
                return Ok(());
            }
            remove_if_present(&own_record).map_err(failed())?;
        }
        self.run_init([arguments(["-reconfigure"]), self.backend_options()].concat()).await
    }

    async fn run_init(&self, options: Vec<OsString>) -> Result<(), EngineError> {
        let invocation = self.invocation(
            [arguments(["init", "-input=false", "-no-color", "-lock=false"]), options].concat(),
            false,
        );
        let finished = self.runner.run(&invocation).await?;
        if finished.status.success() { Ok(()) } else { Err(Failure::of(&invocation, &finished).into()) }
    }

    pub(super) fn backend_options(&self) -> Vec<OsString> {
        inherited_options(&self.settings.inherited, "init", &["backend-config"])
    }

    /// The engine itself notices changed modules, providers and backend blocks. This covers the rest.
    fn stamp(&self, users_lock: &Path, users_dir: &Path) -> String {
        let mut digest = Sha256::new();
        for file in [users_lock, &users_dir.join(BACKEND_RECORD)] {
            digest.update(Sha256::digest(fs::read(file).unwrap_or_default()));
        }
        let backend = hcl::root_facts(self.path(), self.binary.dialect).ok().map(|facts| facts.backend);
        digest.update(format!("{:?}", (self.path(), &self.binary, backend, self.backend_options())));
        hex::encode(digest.finalize())
    }
}

async fn exclusively(path: &Path) -> io::Result<File> {
    let file = File::create(path)?;
    tokio::task::spawn_blocking(move || file.lock().map(|()| file)).await?
}

fn remove_if_present(path: &Path) -> io::Result<()> {
    fs::remove_file(path)
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
