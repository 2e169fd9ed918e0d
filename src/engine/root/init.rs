//! Initialising a root without touching its folder, and only when something that `init` reads has changed.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::inputs::digest_of;
use super::link_tree::{LinkTree, make_module_paths_relative};
use super::{Root, locked_providers, providers, users_data_dir};
use crate::engine::backend::{Backend, BackendError, declared_with};
use crate::engine::files::lock::exclusively;
use crate::engine::files::modes::undo_umask;
use crate::engine::files::scratch::create_private_folder;
use crate::engine::names::{
    BACKEND_RECORD, LOCK_FILE, MODULE_RECORD, MODULES_FOLDER, TF_DATA_DIR, TF_PLUGIN_CACHE_DIR,
};
use crate::engine::process::Invocation;
use crate::engine::process::options::{arguments, path_option};
use crate::engine::{EngineError, hcl};

/// In the stack's home: a digest of what the last `init` read.
const STAMP: &str = "initialised";
/// The engine's provider cache during one `init`.
const DOWNLOADS: &str = "downloads";

impl Root {
    pub(super) async fn prepare(&mut self) -> Result<(), EngineError> {
        let declared =
            hcl::root_facts(self.path(), self.binary.dialect)?.backend.unwrap_or_else(|| "local".to_owned());
        if matches!(declared.as_str(), "cloud" | "remote") {
            return Err(BackendError::RemoteExecution { kind: declared }.into());
        }
        let is_initialised = self.data_dir.is_dir() && declared == self.backend.kind();
        if is_initialised
            && self.settings.inputs.backend.is_empty()
            && !self.settings.home.join(STAMP).exists()
        {
            return Ok(());
        }
        self.use_own_data_dir(false).await
    }

    /// Makes sure that the modules on the disk are those that the code calls now, where no plan will.
    pub async fn install_modules(&mut self) -> Result<(), EngineError> {
        if !self.has_run_init && hcl::root_facts(self.path(), self.binary.dialect)?.calls_modules {
            // The cheapest command that loads every module, and so asks for `init` if one is out of date.
            self.read(arguments(["providers", "-no-color"]), &[0]).await?;
        }
        Ok(())
    }

    /// Changes whenever `init` installs another module, or another version of one.
    pub fn modules_digest(&self) -> String {
        hex::encode(Sha256::digest(fs::read(self.data_dir.join(MODULE_RECORD)).unwrap_or_default()))
    }

    /// With `must_init`, the engine has said that what is there will not do.
    pub(super) async fn use_own_data_dir(&mut self, must_init: bool) -> Result<(), EngineError> {
        let home = self.settings.home.clone();
        let failed = || EngineError::io("prepare", &home);
        create_private_folder(&home.join("engine")).map_err(failed())?;
        let _one_at_a_time = exclusively(&home.join("init.lock"), &self.runner.stop).await?;
        let users_dir = users_data_dir(self.path(), &self.settings.inherited);
        self.data_dir = home.join("engine").canonicalize().map_err(failed())?;
        self.environment.insert(TF_DATA_DIR.into(), self.data_dir.clone().into());

        let (users_lock, own_lock) = (self.path().join(LOCK_FILE), home.join(LOCK_FILE));
        let stamp = self.stamp(&users_lock, &users_dir);
        if must_init || fs::read_to_string(home.join(STAMP)).ok().as_ref() != Some(&stamp) {
            remove_if_present(&home.join(STAMP)).map_err(failed())?;
            self.link_tree =
                Some(LinkTree::mirroring(self.path(), &users_lock, &self.runner.scratch).map_err(failed())?);
            self.init(&users_dir).await?;
            make_module_paths_relative(self.path(), &self.data_dir).map_err(failed())?;
            undo_umask(&self.data_dir.join(MODULES_FOLDER)).map_err(failed())?;
            fs::write(&own_lock, fs::read(self.working_folder().join(LOCK_FILE)).unwrap_or_default())
                .map_err(failed())?;
            fs::write(home.join(STAMP), stamp).map_err(failed())?;
        }
        // A data source may have written a file in the folder that is now left.
        self.fast_path.forget_answers();
        // The real folder is the more faithful place to plan in, wherever its own lock file will do.
        self.link_tree = None;
        if fs::read(&own_lock).unwrap_or_default() != fs::read(&users_lock).unwrap_or_default() {
            self.link_tree =
                Some(LinkTree::mirroring(self.path(), &own_lock, &self.runner.scratch).map_err(failed())?);
        }
        self.backend = Backend::read(self.path(), &self.data_dir, &self.workspace, &self.environment)?;
        Ok(())
    }

    async fn init(&mut self, users_dir: &Path) -> Result<(), EngineError> {
        tracing::info!(target: "progress", "initialising {}", self.path().display());
        self.has_run_init = true;
        let (users_record, own_record) = (users_dir.join(BACKEND_RECORD), self.data_dir.join(BACKEND_RECORD));
        let failed = || EngineError::io("write", &own_record);
        remove_if_present(&own_record).map_err(failed())?;
        // What the user's own `init` left has backend settings and providers that may be had nowhere else.
        if users_record.exists() && self.backend_options().is_empty() {
            let recorded = Backend::read(self.path(), users_dir, &self.workspace, &self.environment)?;
            fs::copy(&users_record, &own_record).map_err(failed())?;
            match self.init_without_creating(Some(recorded), users_dir, Vec::new()).await {
                Err(EngineError::Failed(_)) => remove_if_present(&own_record).map_err(failed())?,
                outcome => {
                    // The record can hold credentials, so no copy stays.
                    remove_if_present(&own_record).map_err(failed())?;
                    outcome?;
                    return std::os::unix::fs::symlink(&users_record, &own_record).map_err(failed());
                }
            }
        }
        let options = [arguments(["-reconfigure"]), self.backend_options()].concat();
        self.init_without_creating(self.backend_before_init()?, users_dir, options).await
    }

    /// Downloads providers only if those on this machine will not do.
    pub(super) async fn init_with_nearest_providers(
        &self,
        users_dir: &Path,
        options: Vec<OsString>,
    ) -> Result<(), EngineError> {
        let users_own = users_dir.join("providers");
        let locked = locked_providers(self.path());
        let cache = self.environment.get(OsStr::new(TF_PLUGIN_CACHE_DIR)).map(PathBuf::from);
        let mut nearby = vec![users_own.clone(), self.settings.provider_store.clone()];
        nearby.extend(cache.filter(|cache| cache.is_absolute()));
        // Only a lock file says which version is right, and vouches for what another stack downloaded.
        if !providers::have_all(&nearby, &locked) {
            nearby = vec![users_own];
        }
        nearby.retain(|folder| folder.is_dir());
        if !nearby.is_empty() {
            let sources = nearby.iter().map(|folder| path_option("plugin-dir", folder));
            let from_nearby = sources.chain(options.clone()).collect();
            match self.run_init(from_nearby).await {
                Err(EngineError::Failed(_)) => {}
                outcome => return outcome,
            }
        }
        self.run_init(options).await
    }

    async fn run_init(&self, options: Vec<OsString>) -> Result<(), EngineError> {
        let downloads = self.data_dir.join(DOWNLOADS);
        let store = &self.settings.provider_store;
        let failed = || EngineError::io("prepare", &self.data_dir);
        // The engine would unpack a download through a link that is there, into what other stacks are running.
        providers::unlink(&self.data_dir).map_err(failed())?;
        _ = fs::remove_dir_all(&downloads);
        create_private_folder(&downloads).map_err(failed())?;
        let mut environment = self.environment.clone();
        environment.insert(TF_PLUGIN_CACHE_DIR.into(), downloads.clone().into());
        let words = [arguments(["init", "-input=false", "-no-color", "-lock=false"]), options].concat();
        let invocation = Invocation { environment: &environment, ..self.invocation(words, false) };
        self.runner.run_expecting(&invocation, &[0]).await?;
        providers::share(&self.data_dir, store).and_then(|()| fs::remove_dir_all(downloads)).map_err(failed())
    }

    /// The engine itself notices changed modules and providers. This covers the rest. The folder is no
    /// part of it, since each commit has another.
    fn stamp(&self, users_lock: &Path, users_dir: &Path) -> String {
        let mut digest = Sha256::new();
        for file in [users_lock, &users_dir.join(BACKEND_RECORD)] {
            digest.update(Sha256::digest(fs::read(file).unwrap_or_default()));
        }
        let kind = hcl::root_facts(self.path(), self.binary.dialect).ok().map(|facts| facts.backend);
        let options = [self.backend_options(), self.variable_options()].concat();
        let declared = declared_with(self.path(), self.binary.dialect, &options, &self.environment);
        let variables = declared.is_none().then(|| self.variables_digest());
        let settings = digest_of(&self.settings.backend_settings(), self.path());
        let users_dir = Some(users_dir).filter(|folder| folder.is_dir());
        digest.update(format!("{:?}", (users_dir, &self.binary, kind, declared, variables, settings)));
        hex::encode(digest.finalize())
    }
}

fn remove_if_present(path: &Path) -> io::Result<()> {
    fs::remove_file(path)
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
