//! The provider fast path: `plan` and `show -json` without the engine checksumming each provider,
//! starting it and loading its whole schema several times over.
//!
//! `TF_REATTACH_PROVIDERS` points the unmodified engine at one relay for each provider. A relay answers
//! schema requests from a cache, trimmed to the types in use, and passes the rest to real processes.
//!
//! - Only a package that matches the lock file runs.
//! - A process holds one configuration, of one stack, for its whole life.
//! - No call that changes infrastructure is relayed. A plan made this way must never be applied.
//! - Processes die with driftd, however it ends.
//! - The plain engine is the authority: `fallback` decides when a command is run again without the fast
//!   path. A type that was wrongly trimmed away shows only as the engine's own error.

mod cache;
pub(super) mod capture;
mod complaints;
mod constraint;
pub(super) mod direct;
mod environment;
pub(super) mod fallback;
mod fleet;
mod package;
mod process;
pub mod reader;
pub mod recordings;
mod relay;
mod replay;
pub mod schema;
pub mod tape;
mod warmth;
mod watchdog;
pub mod wire;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde_json::json;
use tempfile::TempDir;
use tokio::net::UnixListener;
use tokio::task::JoinSet;

use self::cache::{Cache, digest_of};
use self::capture::Capture;
pub use self::fleet::RunningProvider;
use self::fleet::{Fleet, Limits};
use self::package::Package;
use self::process::Launch;
use self::relay::Relay;
use self::replay::{Answers, Replay};
use self::schema::WireSchemas;
use self::tape::{Recorder, Tape};
use self::watchdog::Watchdog;
use super::files::scratch::{create_private_folder, private_folder_in};
use super::hcl::{Dialect, HclError, Sources, locked_providers};
use super::names::LOCK_FILE;
use super::process::environment::Environment;

/// In bytes. It leaves room for a folder and a socket within the shortest limit, which is 104.
const LONGEST_RUN_DIR: usize = 70;

/// The provider processes of one driftd process. Clones share them.
#[derive(Clone)]
pub struct ProviderPool(Arc<PoolState>);

#[derive(Debug, Clone)]
pub struct Settings {
    /// Checksums and schemas, kept between processes. It holds no secrets, and may be deleted.
    pub cache_dir: PathBuf,
    /// Where private folders of sockets are made.
    pub run_dir: PathBuf,
    /// In bytes. Above it, idle processes end, least recently used first. Those in use are never ended.
    pub memory_budget: u64,
    pub idle_timeout: Duration,
    /// An older process serves no further run.
    pub max_age: Duration,
    /// Providers, as `namespace/type`, whose configured processes may serve run after run, where
    /// `warmth` knows that to be safe. All others start afresh.
    pub keep_warm: Vec<String>,
}

/// An initialised root module, as the engine is about to be run in it.
pub struct RootView<'a> {
    pub stack: &'a str,
    pub dialect: Dialect,
    pub working_dir: &'a Path,
    /// `TF_DATA_DIR`, or `.terraform`. A relative path starts at `working_dir`.
    pub data_dir: &'a Path,
    /// All of the engine's environment, which providers inherit. Any change means new processes.
    pub environment: &'a Environment,
    /// The type of every resource and data source in the state. Those in the code are found here.
    pub state_types: &'a BTreeSet<String>,
}

/// Relays for one root as it was when attached. They serve any number of commands, until dropped.
pub struct Attachment {
    reattach: String,
    relays: Vec<Arc<Relay>>,
    trouble: Arc<OnceLock<String>>,
    replay: Arc<OnceLock<Replay>>,
    recorder: Arc<OnceLock<Recorder>>,
    tasks: JoinSet<()>,
    _decoy: Watchdog,
    _sockets: TempDir,
}

/// Why the plain engine must be used.
#[derive(Debug, thiserror::Error)]
pub enum Unavailable {
    #[error("TF_REATTACH_PROVIDERS is already set")]
    AlreadyReattached,
    #[error("{} has dev_overrides", .0.display())]
    DevOverrides(PathBuf),
    #[error("the root has no lock file, or the file names no provider")]
    NothingLocked,
    #[error(transparent)]
    Code(#[from] HclError),
    #[error("{provider} is not installed in {}; run init", folder.display())]
    NotInstalled { provider: String, folder: PathBuf },
    #[error("the installed {provider} matches no h1 checksum in the lock file")]
    Unverified { provider: String },
    #[error("the code asks for {provider} \"{constraint}\", but the lock file has {version}")]
    Constraint { provider: String, constraint: String, version: String },
    #[error("{provider} {problem}")]
    Provider { provider: String, problem: String },
    #[error("cannot {action} {}: {cause}", path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("driftd is shutting down")]
    ShuttingDown,
}

struct PoolState {
    settings: Settings,
    cache: Cache,
    fleet: Arc<Fleet>,
    /// Stacks that start together would otherwise each ask the same provider for the same schema.
    fetching_schemas: tokio::sync::Mutex<()>,
}

impl Settings {
    /// Sockets go into `scratch`, unless their paths would then be too long.
    pub fn new(cache_dir: PathBuf, scratch: &Path) -> Settings {
        Settings {
            cache_dir,
            run_dir: if scratch.as_os_str().len() <= LONGEST_RUN_DIR {
                scratch.to_owned()
            } else {
                "/tmp".into()
            },
            memory_budget: 1 << 30,
            idle_timeout: Duration::from_secs(10 * 60),
            max_age: Duration::from_secs(60 * 60),
            keep_warm: Vec::new(),
        }
    }
}

impl ProviderPool {
    /// Touches nothing until the first [`ProviderPool::attach`].
    pub fn new(settings: Settings) -> ProviderPool {
        let Settings { memory_budget, idle_timeout, max_age, .. } = settings;
        ProviderPool(Arc::new(PoolState {
            cache: Cache::new(settings.cache_dir.clone()),
            fleet: Fleet::new(Limits { memory_budget, idle_timeout, max_age }),
            fetching_schemas: tokio::sync::Mutex::new(()),
            settings,
        }))
    }

    /// Call after `init`, and again whenever the code, the lock file or the state may have changed.
    /// It starts a provider only if its schema is not cached yet.
    pub async fn attach(&self, root: &RootView<'_>) -> Result<Attachment, Unavailable> {
        let (launches, mut names) = self.inspect(root).await?;
        names.extend(root.state_types.iter().cloned());

        let sockets = private_folder(&self.0.settings.run_dir)?;
        // The engine polls the pid that it is given, and kills it if the socket does not answer.
        let decoy = Watchdog::start()?;
        let (trouble, replay) = (Arc::new(OnceLock::new()), Arc::new(OnceLock::new()));
        let recorder = Arc::new(OnceLock::new());
        let mut reattach = serde_json::Map::new();
        let mut relays = Vec::new();
        let mut tasks = JoinSet::new();
        for (index, launch) in launches.into_iter().enumerate() {
            let schemas = self.schemas(&launch, &names).await?;
            let socket = sockets.path().join(index.to_string());
            let listener = UnixListener::bind(&socket).map_err(Unavailable::io("listen on", &socket))?;
            // `Test` keeps the engine from ending the process.
            let entry = json!({
                "Protocol": "grpc", "ProtocolVersion": schemas.protocol.number(), "Test": true,
                "Pid": decoy.pid().as_raw(),
                "Addr": { "Network": "unix", "String": socket.to_string_lossy() },
            });
            reattach.insert(launch.package.address.clone(), entry);
            let fleet = self.0.fleet.clone();
            let (trouble, replay, recorder) = (trouble.clone(), replay.clone(), recorder.clone());
            let captures = Default::default();
            let relay = Arc::new(Relay { launch, schemas, fleet, trouble, replay, recorder, captures });
            tasks.spawn(relay.clone().serve(listener));
            relays.push(relay);
        }
        let reattach = serde_json::Value::Object(reattach).to_string();
        Ok(Attachment {
            reattach,
            relays,
            trouble,
            replay,
            recorder,
            tasks,
            _decoy: decoy,
            _sockets: sockets,
        })
    }

    pub fn running(&self) -> Vec<RunningProvider> {
        self.0.fleet.running()
    }

    /// Ends every provider and waits for that. Attachments that are still in use get into trouble.
    pub async fn shut_down(&self) {
        self.0.fleet.shut_down().await;
    }

    /// Makes the checks that the engine skips for reattached providers, and lists the words in the code.
    async fn inspect(
        &self,
        root: &RootView<'_>,
    ) -> Result<(Vec<Arc<Launch>>, BTreeSet<String>), Unavailable> {
        let shared = self.0.clone();
        let stack = root.stack.to_owned();
        let dialect = root.dialect;
        let working_dir = root.working_dir.to_owned();
        let data_dir = root.working_dir.join(root.data_dir);
        let environment = Arc::new(root.environment.clone());
        let inspection = tokio::task::spawn_blocking(move || {
            environment::check(&environment, &working_dir)?;
            let lock_file = working_dir.join(LOCK_FILE);
            let text = match std::fs::read_to_string(&lock_file) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
                read => read.map_err(Unavailable::io("read", &lock_file))?,
            };
            let locked = locked_providers(&text);
            if locked.is_empty() {
                return Err(Unavailable::NothingLocked);
            }
            let sources = Sources::from_disk(&working_dir, &data_dir, dialect)?;
            let constraints = sources.version_constraints();
            let setting = setting_digest(&stack, &working_dir, &environment)?;
            let mut launches = Vec::new();
            for provider in &locked {
                constraint::check(provider, &constraints)?;
                let package = Package::verified(provider, &data_dir, &shared.cache)?;
                launches.push(Arc::new(Launch {
                    scope: digest_of([&setting[..], package.address.as_bytes(), &package.fingerprint]),
                    keep_warm: warmth::may_stay_warm(provider, &environment, &shared.settings.keep_warm),
                    package,
                    working_dir: working_dir.clone(),
                    environment: environment.clone(),
                    run_dir: shared.settings.run_dir.clone(),
                    needs_schema_call: OnceLock::new(),
                    reused: AtomicBool::new(false),
                }));
            }
            Ok((launches, sources.words()))
        });
        inspection.await.map_err(|_| Unavailable::ShuttingDown)?
    }

    async fn schemas(
        &self,
        launch: &Arc<Launch>,
        names: &BTreeSet<String>,
    ) -> Result<WireSchemas, Unavailable> {
        let schemas = self.whole_schemas(launch).await?.trimmed(names);
        schemas.ok_or_else(|| launch.problem("sent a schema that cannot be read"))
    }

    async fn whole_schemas(&self, launch: &Arc<Launch>) -> Result<WireSchemas, Unavailable> {
        let switches = environment::switches(&launch.environment);
        let key = digest_of([launch.package.checksum.as_bytes(), &switches]);
        let cached = || WireSchemas::decode(self.0.cache.get("schema", &key)?);
        let mut turn = None;
        let mut known = cached();
        if known.is_none() {
            turn = Some(self.0.fetching_schemas.lock().await);
            known = cached();
        }
        let schemas = match known {
            Some(schemas) => schemas,
            None => {
                let lease = self.0.fleet.unconfigured(launch)?;
                let whole =
                    WireSchemas::fetch(lease.process().await?).await.map_err(|why| launch.problem(why))?;
                self.0.cache.put("schema", &key, &whole.encode())?;
                whole
            }
        };
        drop(turn);
        launch.needs_schema_call.get_or_init(|| !schemas.call_is_optional());
        Ok(schemas)
    }
}

impl Attachment {
    /// The variable to add to the engine's environment.
    pub fn environment(&self) -> (OsString, OsString) {
        (environment::REATTACH.into(), self.reattach.clone().into())
    }

    /// Starts the providers in the background, so that they are up when a `plan` needs them.
    pub fn start_providers(&mut self) {
        for relay in &self.relays {
            let Ok(lease) = relay.fleet.unconfigured(&relay.launch) else { continue };
            // A failure repeats, and is reported, when the engine first needs the provider.
            self.tasks.spawn(async move { drop(lease.process().await) });
        }
    }

    /// How the engine has configured the providers so far.
    pub(super) fn captures(&self) -> Vec<Capture> {
        self.relays.iter().flat_map(|relay| relay.captures.take()).collect()
    }

    /// From now on, a data source that has answered is not asked again.
    pub(super) fn replay(&self, answers: &Answers) {
        self.replay.get_or_init(|| answers.replay());
    }

    /// From now on, the engine's reads are noted.
    pub(super) fn record(&self) {
        self.recorder.get_or_init(Recorder::new);
    }

    pub(super) fn tape(&self) -> Option<Tape> {
        self.recorder.get().map(Recorder::finish)
    }

    fn replayed_an_answer(&self) -> bool {
        self.replay.get().is_some_and(Replay::was_used)
    }

    /// Whether a process that had served an earlier run was configured again for this one.
    pub fn reused_a_provider(&self) -> bool {
        self.relays.iter().any(|relay| relay.launch.reused.load(Ordering::Relaxed))
    }

    /// The next run gets new processes.
    pub fn retire_providers(&self) {
        self.relays.iter().for_each(|relay| relay.fleet.retire(&relay.launch));
    }

    /// The first thing that went wrong in a relay. If there is one, discard what the engine produced.
    pub fn trouble(&self) -> Option<String> {
        self.trouble.get().cloned()
    }
}

impl Unavailable {
    fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Unavailable {
        move |cause| Unavailable::Io { action, path: path.to_owned(), cause }
    }
}

/// All that surrounds a provider process. A folder that was replaced under the same name is another folder.
fn setting_digest(
    stack: &str,
    working_dir: &Path,
    environment: &Environment,
) -> Result<cache::Digest, Unavailable> {
    let folder = working_dir.metadata().map_err(Unavailable::io("read", working_dir))?;
    let place = format!("{working_dir:?} {} {}", folder.dev(), folder.ino());
    let variables = environment.iter().flat_map(|(name, value)| [name, value]);
    let variables = variables.map(|text| text.as_encoded_bytes());
    Ok(digest_of([stack.as_bytes(), place.as_bytes()].into_iter().chain(variables)))
}

fn private_folder(parent: &Path) -> Result<TempDir, Unavailable> {
    // A cleaner of old temporary files may have removed the parent.
    create_private_folder(parent)
        .and_then(|()| private_folder_in(parent))
        .map_err(Unavailable::io("make a folder in", parent))
}
