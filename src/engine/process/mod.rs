//! Running an engine, Terragrunt or git.
//!
//! The engine takes a first signal as "stop and save", and a second as "cancel now", which can lose
//! state. So it runs in a process group of its own, out of a terminal's reach, and is sent at most one.
//! Its output goes to unnamed files: a pipe would kill it, perhaps in mid-apply, if driftd died.

pub mod environment;
pub mod options;
pub mod profile;
pub mod progress;
mod tee;
mod vitals;

use std::ffi::OsString;
use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use tokio::process::{Child, Command};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use self::environment::Environment;
use self::progress::Progress;
use self::tee::Tee;
use self::vitals::Vitals;
use super::diagnostics::Failure;
use super::files::scratch::Scratch;
use super::{EngineError, SIZE_LIMIT};

/// How long an apply may go on after driftd is asked to stop, before it is interrupted.
const APPLY_DRAIN: Duration = Duration::from_secs(5 * 60);
/// From the interrupt to the kill.
const TIME_TO_SAVE: Duration = Duration::from_secs(4 * 60);
const TIME_TO_QUIT: Duration = Duration::from_secs(3);
const HURRIED_AT_ONCE: usize = 8;

/// What all engine runs of one driftd process share.
#[derive(Clone)]
pub struct Runner {
    pub scratch: Arc<Scratch>,
    /// Ends whatever only reads. An apply is given time to finish.
    pub stop: CancellationToken,
    pub progress: Progress,
    /// Those that its own runs wait for: one of the two below, or its own.
    slots: Arc<Semaphore>,
    shared_slots: Arc<Semaphore>,
    hurried_slots: Arc<Semaphore>,
    is_attended: bool,
}

pub struct Invocation<'a> {
    pub program: &'a Path,
    pub arguments: Vec<OsString>,
    pub folder: &'a Path,
    pub environment: &'a Environment,
    pub timeout: Duration,
    /// It changes infrastructure or state.
    pub writes: bool,
}

pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Runner {
    pub fn new(scratch: Scratch, most_at_once: usize, stop: CancellationToken) -> Runner {
        let shared_slots = Arc::new(Semaphore::new(most_at_once));
        Runner {
            scratch: Arc::new(scratch),
            stop,
            progress: Progress::default(),
            slots: shared_slots.clone(),
            shared_slots,
            hurried_slots: Arc::new(Semaphore::new(HURRIED_AT_ONCE)),
            is_attended: false,
        }
    }

    /// For a run that a person is watching: its output is copied to stderr, and a stop interrupts it at once.
    pub fn attended(&self) -> Runner {
        Runner { is_attended: true, ..self.clone() }
    }

    /// For a small program, which need not wait until an engine has ended.
    pub fn beside_the_engines(&self) -> Runner {
        Runner { slots: Arc::new(Semaphore::new(1)), is_attended: false, ..self.clone() }
    }

    /// For a scan that the daemon has found room for. It runs one engine at a time, waits for no other work and
    /// holds up none, and can be stopped alone.
    pub fn for_one_scan(&self, progress: Progress) -> Runner {
        Runner { stop: self.stop.child_token(), progress, ..self.beside_the_engines() }
    }

    /// For many runs side by side, which take their turns with all work but the daemon's scans.
    pub fn shared(&self) -> Runner {
        Runner { slots: self.shared_slots.clone(), ..self.clone() }
    }

    /// For runs that the caller gives up after a few seconds, and which so cannot wait for a plan to end.
    pub fn hurried(&self) -> Runner {
        Runner { slots: self.hurried_slots.clone(), ..self.clone() }
    }

    /// As [`Runner::run`], but an exit code that is not among `success` is the engine's [`Failure`].
    pub async fn run_expecting(
        &self,
        invocation: &Invocation<'_>,
        success: &[i32],
    ) -> Result<Finished, EngineError> {
        let finished = self.run(invocation).await?;
        if finished.status.code().is_some_and(|code| success.contains(&code)) {
            return Ok(finished);
        }
        Err(Failure::of(invocation, &finished).into())
    }

    pub async fn run(&self, invocation: &Invocation<'_>) -> Result<Finished, EngineError> {
        // An apply does not queue: its plan and its lease were checked a moment ago.
        let wait_for_slot = async { if invocation.writes { None } else { self.slots.acquire().await.ok() } };
        let _slot = self.stop.run_until_cancelled(wait_for_slot).await.ok_or(EngineError::Stopped)?;
        self.scratch.folders.confirm_room(invocation)?;
        let failed = || EngineError::io("run", invocation.program);
        let (mut child, stdout, stderr) = self.spawn(invocation).map_err(failed())?;
        let pid = child.id().map(|id| Pid::from_raw(id.cast_signed()));
        let mut group = ProcessGroup(if invocation.writes { None } else { pid });

        let _tee = self.is_attended.then(|| Tee::to_stderr([&stdout, &stderr]));

        let running = self.progress.begin(invocation);
        let stopped = async {
            self.stop.cancelled().await;
            sleep(if invocation.writes && !self.is_attended { APPLY_DRAIN } else { Duration::ZERO }).await;
        };
        let cut_short = tokio::select! {
            status = child.wait() => {
                let status = status.map_err(failed())?;
                // An engine that was killed leaves its providers behind; one that exited has ended them.
                group.0 = if status.code().is_none() { pid } else { None };
                let finished = Finished { status, stdout: read_back(&stdout, invocation)?, stderr: read_back(&stderr, invocation)? };
                return self.scratch.folders.vouch_for(invocation, finished);
            }
            () = sleep(invocation.timeout) => EngineError::TimedOut { command: invocation.describe(), after: invocation.timeout },
            () = stopped => EngineError::Stopped,
            never = running.watch(Vitals::of(pid, [&stdout, &stderr])) => never,
        };
        // It may have ended just now, and then there is nothing to signal.
        if let Some(pid) = pid {
            _ = kill(pid, Signal::SIGINT);
        }
        _ = timeout(if invocation.writes { TIME_TO_SAVE } else { TIME_TO_QUIT }, child.wait()).await;
        group.0 = pid;
        drop(group);
        _ = child.wait().await;
        Err(cut_short)
    }

    fn spawn(&self, invocation: &Invocation<'_>) -> std::io::Result<(Child, File, File)> {
        let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        tracing::debug!("running {} in {}", invocation.describe(), invocation.folder.display());
        let child = Command::new(invocation.program)
            .args(&invocation.arguments)
            .current_dir(invocation.folder)
            .env_clear()
            .envs(invocation.environment)
            .env("PWD", invocation.folder)
            .stdin(Stdio::null())
            .stdout(stdout.try_clone()?)
            .stderr(stderr.try_clone()?)
            .process_group(0)
            .spawn()?;
        Ok((child, stdout, stderr))
    }
}

impl Invocation<'_> {
    /// The program and its subcommand. Other arguments can hold secrets.
    pub fn describe(&self) -> String {
        let name = self.program.file_name().map_or_else(|| self.program.to_owned(), PathBuf::from);
        let words = self
            .arguments
            .iter()
            .map(|word| word.to_string_lossy())
            .take_while(|word| !word.starts_with('-'));
        words.fold(name.display().to_string(), |text, word| format!("{text} {word}"))
    }
}

/// Kills a process group when dropped, so that no abandoned run leaves an engine or a provider behind.
struct ProcessGroup(Option<Pid>);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            _ = killpg(leader, Signal::SIGKILL);
        }
    }
}

fn read_back(mut file: &File, invocation: &Invocation<'_>) -> Result<String, EngineError> {
    let failed = || EngineError::io("read the output of", invocation.program);
    if file.metadata().map_err(failed())?.len() > SIZE_LIMIT {
        return Err(EngineError::TooLarge { what: format!("the output of `{}`", invocation.describe()) });
    }
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map_err(failed())?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
