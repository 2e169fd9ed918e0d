//! Runs the vendors' credential crates in a process of their own: driftd itself, started again.
//!
//! Those crates read the process's environment and folder, and pass both on to the programs that they
//! start. So the helper gets the stack's. Arguments go in on stdin and the credential comes out on stdout,
//! where no other process can read them.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};
use std::sync::OnceLock;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::{aws, azure};
use crate::engine::backend::settings::Settings;
use crate::engine::backend::{TIME_LIMIT, Unseen};

const SUBCOMMAND: &str = "__sign-in";

static PROGRAM: OnceLock<PathBuf> = OnceLock::new();

#[derive(Serialize, Deserialize)]
pub(super) enum Job {
    Aws { region: String },
    Azure { login_endpoint: String, scope: String },
}

impl Job {
    async fn run(self, settings: &Settings) -> Result<Value, Unseen> {
        Ok(match self {
            Job::Aws { region } => json!(aws::in_helper(settings, region).await?),
            Job::Azure { login_endpoint, scope } => {
                json!(azure::in_helper(settings, login_endpoint, &scope).await?)
            }
        })
    }
}

/// Names the driftd binary. A test program is not that binary, and has no helper until it calls this.
pub fn use_program(driftd: impl Into<PathBuf>) {
    _ = PROGRAM.set(driftd.into());
}

/// Does the helper's work, if this process was started as one. If not, this program is the helper from now on.
pub fn run_if_asked() -> Option<ExitCode> {
    if std::env::args_os().nth(1).is_some_and(|word| word == SUBCOMMAND) {
        return Some(if serve().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE });
    }
    // This link still works after an upgrade has replaced the file.
    let running = Path::new("/proc/self/exe");
    use_program(if running.exists() { running.to_owned() } else { std::env::current_exe().ok()? });
    None
}

fn serve() -> io::Result<()> {
    let (job, kind, arguments): (Job, String, Value) = serde_json::from_reader(io::stdin())?;
    let settings = Settings::new(kind, arguments, Path::new("."), "", &std::env::vars_os().collect());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let answer = runtime.block_on(job.run(&settings)).map_err(|Unseen(why)| why);
    runtime.shutdown_background();
    println!("{}", json!(answer));
    Ok(())
}

/// `variables` are laid over the stack's, for settings that a crate takes in no other way.
pub(super) async fn ask<T: DeserializeOwned>(
    settings: &Settings,
    job: Job,
    variables: &[(&str, Option<&str>)],
) -> Result<T, Unseen> {
    let program =
        PROGRAM.get().ok_or_else(|| Unseen("only the driftd binary can sign in this way".into()))?;
    let mut command = command(settings, program);
    command.arg(SUBCOMMAND).envs(variables.iter().filter_map(|(name, value)| Some((name, (*value)?))));
    let order = json!([job, settings.kind, settings.arguments]).to_string();
    let printed = output("driftd's sign-in", command, order.as_bytes()).await?;
    // The parser's own message could quote the credential.
    let answer: Result<T, String> =
        serde_json::from_slice(&printed).map_err(|_| Unseen("driftd's sign-in gave no answer".into()))?;
    answer.map_err(Unseen)
}

/// A program as the engine would start it.
pub(super) fn command(settings: &Settings, program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.current_dir(settings.resolve(".")).env_clear().envs(&settings.environment);
    command
}

/// What a program says on failing may hold secrets, and is not kept.
pub(super) async fn output(name: &str, mut command: Command, input: &[u8]) -> Result<Vec<u8>, Unseen> {
    let failed = |error: io::Error| Unseen::because(format!("cannot run {name}"), &error);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).process_group(0);
    let mut child = command.spawn().map_err(failed)?;
    let mut group = Unfinished(child.id().and_then(|id| id.try_into().ok()).map(Pid::from_raw));
    let talk = async {
        if let Some(mut stdin) = child.stdin.take() {
            stdin.write_all(input).await?;
        }
        child.wait_with_output().await
    };
    let too_slow = |_| Unseen(format!("{name} did not end in {} s", TIME_LIMIT.as_secs()));
    let output = tokio::time::timeout(TIME_LIMIT, talk).await.map_err(too_slow)?.map_err(failed)?;
    group.0 = None;
    if !output.status.success() {
        return Err(Unseen(format!("{name} failed ({})", output.status)));
    }
    Ok(output.stdout)
}

/// Ends a program that is given up on, with all that it started.
struct Unfinished(Option<Pid>);

impl Drop for Unfinished {
    fn drop(&mut self) {
        if let Some(group) = self.0 {
            _ = killpg(group, Signal::SIGKILL);
        }
    }
}
