//! Child processes that cannot outlive a test, and waiting without fixed sleeps.

use std::fmt;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::NamedTempFile;

/// Only a hang reaches this, even on a busy machine.
const PATIENCE: Duration = Duration::from_secs(900);

/// Polls until `look` finds something.
#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    let mut pause = Duration::from_millis(5);
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(100));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// A port that no other test gets, nor the one after it, which Vault takes too. It is below those that the system
/// gives to outgoing connections, one of which could take it before its server has started.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let next = || {
        let pair = std::process::id().wrapping_mul(997).wrapping_add(TAKEN.fetch_add(1, Ordering::Relaxed));
        u16::try_from(12_000 + pair % 10_000 * 2).unwrap()
    };
    let is_free =
        |port: &u16| [*port, port + 1].iter().all(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok());
    std::iter::repeat_with(next).find(is_free).unwrap()
}

/// Runs a command to its end.
#[track_caller]
pub fn run(command: &mut Command) -> Output {
    Process::spawn(command).wait()
}

/// A child in a process group of its own, which is killed on drop.
pub struct Process {
    child: Child,
    command: String,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    #[track_caller]
    pub fn spawn(command: &mut Command) -> Process {
        let words = std::iter::once(command.get_program()).chain(command.get_args());
        let shown = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap()).process_group(0);
        let child = command.spawn().unwrap_or_else(|error| panic!("cannot start {shown}: {error}"));
        Process { child, command: shown, stdout, stderr }
    }

    pub fn stdout(&self) -> String {
        text_of(&self.stdout)
    }

    pub fn stderr(&self) -> String {
        text_of(&self.stderr)
    }

    pub fn is_running(&mut self) -> bool {
        self.status().is_none()
    }

    /// Signals the process alone, not its children.
    pub fn signal(&self, signal: Signal) {
        kill(self.pid(), signal).unwrap();
    }

    /// Like [`wait_until`], but fails at once, with the process's output, if it ends first.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut holds: impl FnMut() -> bool) {
        wait_until(what, || {
            let ended = self.status();
            let held = holds();
            if let (false, Some(status)) = (held, ended) {
                panic!("ended while waiting for {what}: {}", self.output(status));
            }
            held
        });
    }

    #[track_caller]
    pub fn wait(mut self) -> Output {
        let status = wait_for(&format!("the end of {}", self.command), || self.status());
        self.output(status)
    }

    /// `kill -9` of the process alone, as the kernel's out-of-memory killer does it.
    pub fn crash(self) -> Output {
        self.signal(Signal::SIGKILL);
        self.wait()
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().try_into().unwrap())
    }

    fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    fn output(&self, status: ExitStatus) -> Output {
        Output {
            command: self.command.clone(),
            code: status.code(),
            stdout: self.stdout(),
            stderr: self.stderr(),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.is_running() {
            if std::thread::panicking() {
                let log = self.stderr();
                let last: Vec<_> = log.lines().rev().take(30).collect();
                eprintln!("--- last words of {}", self.command);
                last.iter().rev().for_each(|line| eprintln!("{line}"));
            }
            let _ = killpg(self.pid(), Signal::SIGKILL);
            let _ = self.child.wait();
        }
    }
}

/// What a finished process left.
#[derive(Debug, Clone)]
pub struct Output {
    pub command: String,
    /// `None` after a signal.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn exits(self, code: i32) -> Output {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    #[track_caller]
    pub fn succeeds(self) -> Output {
        self.exits(0)
    }

    /// Asserts that stdout or stderr has these words, in any letter case.
    #[track_caller]
    pub fn says(self, words: &str) -> Output {
        assert!(self.text().to_lowercase().contains(&words.to_lowercase()), "no {words:?} in {self}");
        self
    }

    #[track_caller]
    pub fn never_says(self, words: &str) -> Output {
        assert!(!self.text().contains(words), "{words:?} in {self}");
        self
    }

    pub fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("not JSON ({error}): {self}"))
    }
}

impl fmt::Display for Output {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Output { command, code, stdout, stderr } = self;
        write!(out, "`{command}` (exit {code:?})\n--- stdout\n{stdout}\n--- stderr\n{stderr}")
    }
}

fn text_of(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&std::fs::read(file.path()).unwrap()).into_owned()
}
