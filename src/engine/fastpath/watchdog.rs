//! A process group that cannot outlive driftd.
//!
//! Its leader is a shell that waits on a pipe, whose other end only driftd holds. The pipe closes however
//! driftd ends, even by `kill -9`, and the shell then kills its group: a provider and all that it started.

use std::io;
use std::path::Path;
use std::process::Stdio;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::process::{Child, Command};

use super::Unavailable;

const SHELL: &str = "/bin/sh";

/// Dropping it kills the group.
pub struct Watchdog {
    pid: Pid,
    /// Not reaped before the drop, so the group's id cannot pass to a stranger.
    _shell: Child,
}

impl Watchdog {
    pub fn start() -> Result<Watchdog, Unavailable> {
        let start = || {
            let mut command = Command::new(SHELL);
            command.args(["-c", "read -r _; kill -s KILL 0", "driftd-watchdog"]).env_clear().current_dir("/");
            command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
            let shell = command.process_group(0).spawn()?;
            let pid = shell.id().and_then(|id| id.try_into().ok()).ok_or(io::ErrorKind::NotFound)?;
            Ok(Watchdog { pid: Pid::from_raw(pid), _shell: shell })
        };
        start().map_err(Unavailable::io("start", Path::new(SHELL)))
    }

    /// Also the id of the group.
    pub fn pid(&self) -> Pid {
        self.pid
    }

    pub fn kill_group(&self) {
        // Fails only if nobody is left.
        let _ = killpg(self.pid, Signal::SIGKILL);
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.kill_group();
    }
}
