//! What Terragrunt runs in place of the engine: driftd itself, under another name.
//!
//! `plan` is only noted. `init` is put off until some other command needs it, which happens only in a
//! dependency, whose outputs the real engine must read. No `apply` ever reaches the engine.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::engine::files::scratch::Scratch;
use crate::engine::names::{DATA_FOLDER, LOCK_FILE};

const NAME: &str = "driftd-stand-in";
const ENGINE: &str = "engine";
const CALL: &str = "call.json";
/// A link to the folder whose `init` is noted in place of a plan, and never answered.
const HALT: &str = "halt";
/// How long that `init` waits for driftd to end Terragrunt. After that it fails, which ends Terragrunt too.
const LONGEST_HALT: Duration = Duration::from_secs(60);
/// Terragrunt passes null inputs in this file, and removes it when it ends.
const NULL_INPUTS: &str = ".terragrunt-null-vars.auto.tfvars.json";

/// A private folder through which driftd and its stand-in talk.
pub(super) struct Exchange(TempDir);

/// How Terragrunt would have run the engine in the unit.
#[derive(Serialize, Deserialize)]
pub(super) struct Call {
    pub folder: PathBuf,
    pub environment: BTreeMap<String, String>,
    pub arguments: Vec<String>,
    pub init_arguments: Vec<String>,
    pub null_inputs: Option<String>,
}

impl Exchange {
    pub fn create(scratch: &Scratch, engine: &Path) -> io::Result<Exchange> {
        let exchange = Exchange(scratch.workplace()?);
        // This link still works after an upgrade has replaced the file.
        let running = PathBuf::from(format!("/proc/{}/exe", std::process::id()));
        symlink(if running.exists() { running } else { std::env::current_exe()? }, exchange.program())?;
        symlink(engine, exchange.0.path().join(ENGINE))?;
        Ok(exchange)
    }

    pub fn program(&self) -> PathBuf {
        self.0.path().join(NAME)
    }

    pub fn halt_at_init(&self, folder: &Path) -> io::Result<()> {
        symlink(folder, self.0.path().join(HALT))
    }

    pub fn call(&self) -> Option<Call> {
        serde_json::from_slice(&fs::read(self.0.path().join(CALL)).ok()?).ok()
    }
}

/// Does the stand-in's work, if this process was started as one.
pub fn run_if_asked() -> Option<ExitCode> {
    let mut words = std::env::args_os();
    let program = PathBuf::from(words.next()?);
    if !program.ends_with(NAME) {
        return None;
    }
    let exchange = program.parent()?;
    let arguments = words.map(|word| word.to_string_lossy().into_owned()).collect();
    Some(match stand_in(exchange, arguments) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("cannot run the engine for Terragrunt: {error}");
            ExitCode::FAILURE
        }
    })
}

fn stand_in(exchange: &Path, arguments: Vec<String>) -> io::Result<bool> {
    let folder = std::env::current_dir()?;
    let put_off = exchange.join(hex::encode(Sha256::digest(folder.as_os_str().as_bytes())));
    let init: Option<Vec<String>> =
        fs::read(&put_off).ok().and_then(|json| serde_json::from_slice(&json).ok());
    let engine = fs::read_link(exchange.join(ENGINE))?;
    match arguments.first().map_or("", |command| command.trim_start_matches('-')) {
        "init" if fs::read_link(exchange.join(HALT)).is_ok_and(|halt| halt == folder) => {
            note_call(exchange, folder, Vec::new(), arguments)?;
            std::thread::sleep(LONGEST_HALT);
            Ok(false)
        }
        "init" => fs::write(put_off, serde_json::to_vec(&arguments)?).map(|()| true),
        "plan" => note_call(exchange, folder, arguments, init.unwrap_or_default()).map(|()| true),
        "apply" => {
            Err(io::Error::other("it came to the apply without an init in the folder that it planned in"))
        }
        "version" => Ok(Command::new(engine).args(arguments).status()?.success()),
        _ => with_own_lock_file(|| {
            if let Some(init) = init {
                fs::remove_file(&put_off)?;
                let mut command = Command::new(&engine);
                command.args(init).args(["-reconfigure", "-lock=false"]).stdout(Stdio::null());
                if !command.status()?.success() {
                    return Ok(false);
                }
            }
            Ok(Command::new(&engine).args(&arguments).status()?.success())
        }),
    }
}

fn note_call(
    exchange: &Path,
    folder: PathBuf,
    arguments: Vec<String>,
    init_arguments: Vec<String>,
) -> io::Result<()> {
    let variables = std::env::vars_os();
    let texts = variables.filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let null_inputs = fs::read_to_string(NULL_INPUTS).ok();
    let call = Call { folder, environment: texts.collect(), arguments, init_arguments, null_inputs };
    fs::write(exchange.join(CALL), serde_json::to_vec(&call)?)
}

/// Terragrunt would copy a changed lock file into the user's folder, so the engine's is kept out of its sight.
fn with_own_lock_file(run: impl FnOnce() -> io::Result<bool>) -> io::Result<bool> {
    let users = fs::read(LOCK_FILE).ok();
    let digest = hex::encode(Sha256::digest(users.as_deref().unwrap_or_default()));
    let own = Path::new(DATA_FOLDER).join(format!("{digest}.lock.hcl"));
    _ = fs::rename(&own, LOCK_FILE);
    let outcome = run();
    _ = if matches!(outcome, Ok(true)) { fs::rename(LOCK_FILE, own) } else { fs::remove_file(LOCK_FILE) };
    if let Some(text) = users {
        fs::write(LOCK_FILE, text)?;
    }
    outcome
}
