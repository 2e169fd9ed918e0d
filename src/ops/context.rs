//! What every operation needs: the settings, the database, and the means to run engines.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::OpError;
use super::intent::Intent;
use crate::alert::{Notice, Trouble};
use crate::config::Config;
use crate::config::channel::ChannelFile;
use crate::config::secret::Secret;
use crate::config::stack::Stack;
use crate::drift::model::finding::Severity;
use crate::drift::secrets::DigestKey;
use crate::engine::EngineError;
use crate::engine::fastpath::recordings::Recordings;
use crate::engine::fastpath::{self, ProviderPool};
use crate::engine::files::leftovers::Leftovers;
use crate::engine::files::scratch::{Scratch, create_private_folder};
use crate::engine::process::Runner;
use crate::graph::locks::Purpose;
use crate::notify::Channel;
use crate::store::Store;
use crate::store::leases::Claimant;
use crate::store::reach::Reach;

pub const DATABASE_FILE: &str = "driftd.db";
const KEY_FILE: &str = "digest.key";
/// Of the keys that a configuration gives, in bytes.
pub(crate) const SHORTEST_KEY: usize = 16;

/// Cheap to clone.
#[derive(Clone)]
pub struct Context {
    pub config: Arc<Config>,
    pub store: Store,
    pub key: DigestKey,
    pub runner: Runner,
    /// Its limits are those of the configuration that the process started with.
    pub providers: ProviderPool,
    /// For direct reads. Only a daemon scans again, so only it has them.
    pub recordings: Option<Recordings>,
    /// `--no-fast-path`, which overrides the configuration.
    pub no_fast_path: bool,
    pub data_dir: PathBuf,
    /// Who the log says did it.
    pub actor: String,
    /// The stacks of the actor. To the actor, no other exists.
    pub reach: Reach,
    /// `--engine`, which overrides every stack's own.
    pub engine: Option<String>,
    /// Notified when an alert has been queued.
    pub alerts_queued: Arc<Notify>,
    /// Notified when a scan has been queued.
    pub scans_queued: Arc<Notify>,
}

impl Context {
    pub async fn open(config: Config, data_dir: &Path, stop: CancellationToken) -> Result<Context, OpError> {
        let data_dir = open_data_dir(data_dir).map_err(OpError::of_files)?;
        let (store, key) = open_database(&config, &data_dir, &stop).await?;
        let scratch = Scratch::create(&data_dir).map_err(OpError::of_files)?;
        let providers = ProviderPool::new(fastpath::Settings {
            memory_budget: config.fast_path.memory_budget.0,
            idle_timeout: config.fast_path.idle_timeout.0,
            keep_warm: config.fast_path.keep_warm.iter().map(|name| name.0.clone()).collect(),
            ..fastpath::Settings::new(data_dir.join("providers"), scratch.path())
        });
        let context = Context {
            providers,
            recordings: None,
            no_fast_path: false,
            runner: Runner::new(scratch, config.daemon.max_engines.get().into(), stop),
            config: Arc::new(config),
            store,
            key,
            data_dir,
            actor: local_user(),
            reach: Reach::All,
            engine: None,
            alerts_queued: Arc::default(),
            scans_queued: Arc::default(),
        };
        context.reseal_database().await?;
        context.clear_up_after_crashes().await?;
        Ok(context)
    }

    /// Removes the plan files of this machine's dead driftd processes, and ends their leases.
    pub(super) async fn clear_up_after_crashes(&self) -> Result<(), OpError> {
        for process in self.runner.scratch.sweep(&self.leftovers().await?) {
            self.store.end_leases_of(&process).await?;
        }
        Ok(())
    }

    /// What a clean-up of checkouts and temporary folders must mind.
    pub(super) async fn leftovers(&self) -> Result<Leftovers, OpError> {
        let intents: Vec<Intent> = self.store.open_intents().await?;
        let unfinished = intents.into_iter().filter(|intent| !intent.is_applied);
        let in_use = unfinished.flat_map(|intent| [intent.errored_state, intent.code]).collect();
        Ok(Leftovers { in_use, data_dir: self.data_dir.clone() })
    }

    pub fn channels(&self) -> Result<Vec<Channel>, OpError> {
        self.config.channels.iter().map(|file| self.channel(file)).collect()
    }

    pub(super) fn channel(&self, file: &ChannelFile) -> Result<Channel, OpError> {
        let settings = file.connect(&self.config.base).map_err(OpError::BadConfig)?;
        Channel::new(settings).map_err(|error| OpError::BadConfig(error.to_string()))
    }

    pub(super) fn claimant(&self, purpose: Purpose) -> Claimant<'_> {
        Claimant { holder: &self.actor, process: &self.runner.scratch.process, purpose }
    }

    /// Tells the channels of trouble with a stack, once for each `trouble` until it is resolved.
    pub async fn raise(
        &self,
        stack: &Stack,
        trouble: Trouble<'_>,
        severity: Severity,
        title: String,
        detail: String,
    ) -> Result<(), OpError> {
        let key = trouble.key(&stack.name);
        let notice = Notice {
            key,
            stack: Some(stack.name.clone()),
            labels: stack.labels.clone(),
            severity,
            title,
            detail,
        };
        self.announce(&notice).await
    }

    /// Queues a notice, and wakes the senders.
    pub async fn announce(&self, notice: &Notice) -> Result<(), OpError> {
        self.store.raise(&self.config.routes, notice).await?;
        self.alerts_queued.notify_one();
        Ok(())
    }

    /// For a stack that will not be scanned again.
    pub(super) async fn resolve_scan_troubles(&self, stack: &str) -> Result<(), OpError> {
        self.resolve(stack, Trouble::Failing).await?;
        self.resolve(stack, Trouble::Overdue).await
    }

    pub async fn resolve(&self, stack: &str, trouble: Trouble<'_>) -> Result<(), OpError> {
        Ok(self.store.resolve(&self.config.routes, &trouble.key(stack)).await?)
    }
}

fn open_data_dir(path: &Path) -> Result<PathBuf, EngineError> {
    create_private_folder(path).map_err(EngineError::io("create the data directory", path))?;
    path.canonicalize().map_err(EngineError::io("open", path))
}

async fn open_database(
    config: &Config,
    data_dir: &Path,
    stop: &CancellationToken,
) -> Result<(Store, DigestKey), OpError> {
    let read = |secret: &Option<Secret>, name: &str| {
        let value = secret.as_ref().map(|secret| secret.read(&config.base)).transpose();
        value.map_err(|error| OpError::BadConfig(format!("database.{name}: {error}")))
    };
    let (url, key) = (read(&config.database.url, "url")?, read(&config.database.digest_key, "digest_key")?);
    if key.as_ref().is_some_and(|key| key.expose_secret().len() < SHORTEST_KEY) {
        return Err(OpError::BadConfig(format!(
            "database.digest_key is shorter than {SHORTEST_KEY} characters; make one with `openssl rand -hex 32`"
        )));
    }
    let (store, key) = match (&url, url.as_ref().and_then(|url| url.expose_secret().split_once(':'))) {
        (Some(url), Some(("postgres" | "postgresql", _))) => {
            let missing = "PostgreSQL needs database.digest_key, the same on every replica; make one with `openssl rand -hex 32`";
            let key = key.ok_or_else(|| OpError::BadConfig(missing.into()))?;
            (Store::postgres_until(url, stop.clone()).await?, key)
        }
        (None, _) | (_, Some(("sqlite", _))) => {
            let named = url.as_ref().map(|url| url.expose_secret().trim_start_matches("sqlite:"));
            let file = named.map_or(data_dir.join(DATABASE_FILE), |path| {
                config.base.join(path.strip_prefix("//").unwrap_or(path))
            });
            (
                Store::sqlite(&file).await?,
                key.map_or_else(|| own_key(data_dir), Ok).map_err(OpError::of_files)?,
            )
        }
        _ => return Err(OpError::BadConfig("database.url must start with postgres:// or sqlite:".into())),
    };
    let key = DigestKey::new(key.expose_secret());
    store.check_key(&key.fingerprint()).await?;
    Ok((store.with_lease_time(config.daemon.lease), key))
}

/// Made on first use. Of two first runs at once, the first to rename its key into place wins.
fn own_key(data_dir: &Path) -> Result<SecretString, EngineError> {
    let path = data_dir.join(KEY_FILE);
    let make = || {
        let mut random = [0; 32];
        getrandom::fill(&mut random).map_err(std::io::Error::other)?;
        let mut file = tempfile::NamedTempFile::new_in(data_dir)?;
        file.write_all(hex::encode(random).as_bytes())?;
        file.as_file().sync_all()?;
        file.persist_noclobber(&path)
            .map(drop)
            .or_else(|failure| if path.exists() { Ok(()) } else { Err(failure.error) })
    };
    if !path.exists() {
        make().map_err(EngineError::io("write", &path))?;
    }
    Ok(std::fs::read_to_string(&path).map_err(EngineError::io("read", &path))?.trim().into())
}

fn local_user() -> String {
    let account = nix::unistd::User::from_uid(nix::unistd::getuid()).ok().flatten().map(|user| user.name);
    let user =
        std::env::var("SUDO_USER").ok().or(account).unwrap_or_else(|| nix::unistd::getuid().to_string());
    format!("{user}@{}", this_host())
}

pub(super) fn this_host() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned()
}
