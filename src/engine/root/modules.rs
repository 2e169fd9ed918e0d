//! Keeping downloaded modules as a deployer, who starts afresh, would get them.
//!
//! `init` never fetches a module twice. One at a moving ref is fetched again after each deploy, which
//! may have taken a newer one, and at a bounded rate in between.

use std::fs;
use std::io;
use std::path::Path;
use std::time::Duration;

use super::Root;
use super::link_tree::make_module_paths_relative;
use crate::engine::EngineError;
use crate::engine::files::lock::exclusively;
use crate::engine::files::modes::undo_umask;
use crate::engine::hcl::Sources;
use crate::engine::names::{MODULE_RECORD, MODULES_FOLDER, TF_DATA_DIR};
use crate::engine::process::Invocation;
use crate::engine::process::options::arguments;
use crate::engine::terragrunt::source::{expire_downloads, has_moved};
use crate::graph::state::State;

const CURRENT_FOR: Duration = Duration::from_secs(60 * 60);
const LONGEST_FETCH: Duration = Duration::from_secs(5 * 60);
/// In the stack's home: the state for which each was last found current, in a file written at that time.
const MODULES_STAMP: &str = "modules-fetched";
const SOURCE_STAMP: &str = "source-checked";

impl Root {
    /// If that fails, the modules stay as they are, and the next call tries again.
    pub async fn refresh_modules(&self, state: &State) -> Result<(), EngineError> {
        let stamp = self.settings.home.join(MODULES_STAMP);
        if !self.has_own_data_dir() || is_current(&stamp, state) {
            return Ok(());
        }
        let _one_at_a_time = exclusively(&self.settings.home.join("init.lock"), &self.runner.stop).await?;
        let are_new = self.has_run_init && !stamp.exists();
        if !are_new
            && Sources::from_disk(self.path(), &self.data_dir, self.binary.dialect)?.call_a_moving_module()
        {
            self.fetch_modules().await?;
        }
        let finish = || undo_umask(&self.data_dir.join(MODULES_FOLDER)).and_then(|()| note(&stamp, state));
        finish().map_err(EngineError::io("prepare", &self.settings.home))
    }

    /// Whether this is a unit whose source is a branch that has moved on. It is then fetched anew when next opened.
    pub async fn expire_moved_source(&self, state: &State) -> Result<bool, EngineError> {
        let (home, stamp) = (&self.settings.home, self.settings.home.join(SOURCE_STAMP));
        let is_source = |folder: &&std::path::PathBuf| self.path().starts_with(folder);
        let source = self.settings.own_folders.last().filter(is_source).filter(|_| self.unit_use.is_some());
        let Some(source) = source.filter(|_| !is_current(&stamp, state)) else { return Ok(false) };
        let timeout = self.settings.timeout.min(LONGEST_FETCH);
        let is_stale = has_moved(&self.runner, source, &self.environment, timeout).await?;
        if is_stale {
            expire_downloads(home).map_err(EngineError::io("prepare", home))?;
        }
        note(&stamp, state).map_err(EngineError::io("write", &stamp))?;
        Ok(is_stale)
    }

    /// Beside the ones in use, which another run may be reading, and which must outlast a failure.
    async fn fetch_modules(&self) -> Result<(), EngineError> {
        tracing::info!(target: "progress", "fetching the modules of {}", self.path().display());
        let staging = self.data_dir.with_file_name("fetching");
        _ = fs::remove_dir_all(&staging);
        let mut environment = self.environment.clone();
        environment.insert(TF_DATA_DIR.into(), staging.clone().into());
        let invocation = Invocation {
            folder: self.path(),
            environment: &environment,
            timeout: self.settings.timeout.min(LONGEST_FETCH),
            ..self.invocation(arguments(["get", "-no-color"]), false)
        };
        self.runner.run_expecting(&invocation, &[0]).await?;
        self.take_modules_from(&staging).map_err(EngineError::io("prepare", &self.data_dir))
    }

    fn take_modules_from(&self, staging: &Path) -> io::Result<()> {
        make_module_paths_relative(self.path(), staging)?;
        let (manifest, in_use) = (staging.join(MODULE_RECORD), self.data_dir.join(MODULES_FOLDER));
        let text = fs::read_to_string(&manifest)?;
        fs::write(manifest, text.replace(&*staging.to_string_lossy(), &self.data_dir.to_string_lossy()))?;
        if in_use.exists() {
            fs::rename(&in_use, staging.join("replaced"))?;
        }
        fs::rename(staging.join(MODULES_FOLDER), in_use)?;
        fs::remove_dir_all(staging)
    }
}

fn is_current(stamp: &Path, state: &State) -> bool {
    let age = stamp.metadata().and_then(|file| file.modified()).ok().and_then(|time| time.elapsed().ok());
    age.is_some_and(|age| age < CURRENT_FOR)
        && fs::read_to_string(stamp).is_ok_and(|text| text == mark(state))
}

fn note(stamp: &Path, state: &State) -> io::Result<()> {
    fs::write(stamp, mark(state))
}

fn mark(state: &State) -> String {
    format!("{} {}", state.lineage, state.serial)
}
