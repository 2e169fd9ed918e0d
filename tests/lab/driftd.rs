//! The built program, with a data directory and a temporary folder of its own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::sys::signal::Signal;
use serde_json::Value;
use tempfile::TempDir;

use super::{Output, Process, Report, Root, clean_command, fence, files_under, run};

pub struct Driftd {
    home: TempDir,
    env: BTreeMap<String, String>,
    engine: Option<PathBuf>,
}

impl Driftd {
    pub fn new() -> Driftd {
        let home = TempDir::new().unwrap();
        std::fs::create_dir(home.path().join("tmp")).unwrap();
        Driftd { home, env: BTreeMap::new(), engine: None }
    }

    /// With the root's cloud credentials, and no configuration.
    pub fn beside(root: &Root) -> Driftd {
        Driftd::new().with_env(root.env())
    }

    /// Configured with the root as the stack `prod`. `more` continues the stack's table.
    pub fn watching(root: &Root, more: &str) -> Driftd {
        let driftd = Driftd::beside(root);
        driftd.watch(root, more);
        driftd
    }

    pub fn with_env(
        mut self,
        env: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Driftd {
        self.env.extend(env.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    /// Passes `--engine` to every command.
    pub fn with_engine(mut self, engine: impl Into<PathBuf>) -> Driftd {
        self.engine = Some(engine.into());
        self
    }

    /// Replaces the configuration, as [`Driftd::watching`] writes it.
    pub fn watch(&self, root: &Root, more: &str) {
        self.configure(&format!("[[stack]]\nname = \"prod\"\npath = {:?}\n{more}\n", root.dir()));
    }

    /// Writes the configuration, which every later command is given.
    pub fn configure(&self, toml: &str) {
        self.write("driftd.toml", toml);
    }

    /// Writes a file beside the configuration.
    pub fn write(&self, file: &str, text: &str) -> PathBuf {
        let path = self.home().join(file);
        std::fs::write(&path, text).unwrap();
        path
    }

    /// Holds the configuration, the data directory and `TMPDIR`.
    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub fn data_dir(&self) -> PathBuf {
        self.home().join("data")
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = clean_command(env!("CARGO_BIN_EXE_driftd"));
        fence::keep_in(&mut command);
        command.current_dir(self.home()).env("TMPDIR", self.home().join("tmp")).envs(&self.env);
        command.arg("--data-dir").arg(self.data_dir());
        let config = self.home().join("driftd.toml");
        if config.exists() {
            command.arg("--config").arg(config);
        }
        if let Some(engine) = &self.engine {
            command.arg("--engine").arg(engine);
        }
        command.args(arguments);
        command
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Output {
        run(&mut self.command(arguments))
    }

    #[track_caller]
    pub fn spawn(&self, arguments: &[&str]) -> Process {
        Process::spawn(&mut self.command(arguments))
    }

    /// `scan --format json`, with more arguments.
    #[track_caller]
    pub fn scan(&self, arguments: &[&str]) -> Report {
        Report::of(self.run(&[&["scan", "--format", "json"], arguments].concat()))
    }

    #[track_caller]
    pub fn findings(&self) -> Report {
        Report::of(self.run(&["findings", "--format", "json"]))
    }

    /// A stack's log entries of one kind.
    #[track_caller]
    pub fn transactions(&self, stack: &str, kind: &str) -> Vec<Value> {
        let log = self.run(&["state", "log", stack, "--format", "json"]).succeeds().json();
        log["transactions"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|entry| entry["kind"] == kind)
            .cloned()
            .collect()
    }

    /// `driftd run`.
    pub fn daemon(&self) -> Daemon {
        self.daemon_with(&[])
    }

    pub fn daemon_with(&self, flags: &[&str]) -> Daemon {
        Daemon(Some(self.spawn(&[&["run"], flags].concat())))
    }

    /// The files in the data directory and `TMPDIR` that hold this text.
    pub fn files_holding(&self, text: &str) -> Vec<PathBuf> {
        let written =
            [self.data_dir(), self.home().join("tmp")].into_iter().flat_map(|dir| files_under(&dir));
        written
            .filter(|(_, bytes)| String::from_utf8_lossy(bytes).contains(text))
            .map(|(path, _)| path)
            .collect()
    }
}

/// A running `driftd run`. Dropping it asks it to stop, so that it ends its engines too.
pub struct Daemon(Option<Process>);

impl Daemon {
    pub fn process(&mut self) -> &mut Process {
        self.0.as_mut().unwrap()
    }

    /// Fails at once if the daemon ends first.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, holds: impl FnMut() -> bool) {
        self.process().wait_until(what, holds);
    }

    /// SIGTERM, and the wait for its end.
    #[track_caller]
    pub fn stop(mut self) -> Output {
        self.process().signal(Signal::SIGTERM);
        self.wait()
    }

    #[track_caller]
    pub fn wait(mut self) -> Output {
        self.0.take().unwrap().wait()
    }

    pub fn crash(mut self) -> Output {
        self.0.take().unwrap().crash()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let Some(process) = &mut self.0 else { return };
        if process.is_running() {
            process.signal(Signal::SIGTERM);
        }
        // Not `wait_until`: a panic here, in a test that is already failing, would abort the whole binary.
        for _ in 0..100 {
            if !process.is_running() {
                break;
            }
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
        if std::thread::panicking() {
            eprintln!("--- the daemon's log\n{}", process.stderr());
        }
    }
}
