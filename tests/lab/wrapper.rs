//! A real engine behind a script that logs each call, and can pause at a chosen one.

use std::path::PathBuf;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use super::{Engine, Process, clean_command, run, wait_until, write_script};

const SCRIPT: &str = r#"#!/bin/sh
here=$(dirname "$0")
echo "$*" >>"$here/calls"
# Claims the pause, if it is for this call. The rename lets only one call have it.
claim() {
  [ -f "$here/$1" ] && echo "$2" | grep -Eq -f "$here/$1" && mv "$here/$1" "$here/claimed"
}
pause() {
  echo $$ >"$here/paused.new" && mv "$here/paused.new" "$here/paused"
  while [ -f "$here/paused" ]; do sleep 0.05; done
}
if claim before "$*"; then pause; fi
if claim after "$*"; then
  "ENGINE" "$@"
  code=$?
  pause
  exit $code
fi
echo $$ >"$here/latest"
exec "ENGINE" "$@"
"#;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    Before,
    After,
}

pub struct Wrapper {
    folder: TempDir,
    engine: Engine,
}

impl Wrapper {
    pub fn around(engine: Engine) -> Wrapper {
        let wrapper = Wrapper { folder: TempDir::new().unwrap(), engine };
        write_script(&wrapper.path(), &SCRIPT.replace("ENGINE", engine.path().to_str().unwrap()));
        wrapper
    }

    /// The value for `--engine`.
    pub fn path(&self) -> PathBuf {
        self.file(self.engine.name())
    }

    /// The arguments of each call since the last look.
    pub fn take_calls(&self) -> Vec<String> {
        let log = std::fs::read_to_string(self.file("calls")).unwrap_or_default();
        std::fs::write(self.file("calls"), "").unwrap();
        log.lines().map(str::to_owned).collect()
    }

    /// Pauses the next call whose arguments match an extended regular expression.
    pub fn pause(&self, moment: Moment, pattern: &str) {
        let name = if moment == Moment::Before { "before" } else { "after" };
        std::fs::write(self.file(name), pattern).unwrap();
    }

    pub fn is_paused(&self) -> bool {
        self.file("paused").exists()
    }

    #[track_caller]
    pub fn wait_for_pause(&self, caller: &mut Process) {
        caller.wait_until("the engine to pause", || self.is_paused());
    }

    pub fn resume(&self) {
        std::fs::remove_file(self.file("paused")).unwrap();
    }

    /// Whether the paused call, or else the latest one, is still running.
    pub fn is_running(&self) -> bool {
        // An orphan stays a zombie where nothing reaps it, and a signal would still find it.
        let status = run(clean_command("ps").args(["-o", "stat=", "-p", &self.pid().to_string()])).stdout;
        !status.trim().is_empty() && !status.trim().starts_with('Z')
    }

    /// `kill -9` of the paused call, or else of the latest one.
    pub fn kill(&self) {
        if self.is_running() {
            let _ = kill(self.pid(), Signal::SIGKILL);
        }
        wait_until("the engine to die", || !self.is_running());
        let _ = std::fs::remove_file(self.file("paused"));
    }

    fn pid(&self) -> Pid {
        let file = self.file(if self.is_paused() { "paused" } else { "latest" });
        Pid::from_raw(std::fs::read_to_string(file).unwrap().trim().parse().unwrap())
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}

impl Drop for Wrapper {
    fn drop(&mut self) {
        if self.is_paused() && self.is_running() {
            let _ = kill(self.pid(), Signal::SIGKILL);
        }
    }
}
