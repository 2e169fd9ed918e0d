//! Child processes that cannot outlive a test, and waiting without fixed sleeps.

use std::collections::BTreeSet;
use std::fmt;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::NamedTempFile;

/// How long a wait lasts without a sign of progress, on a machine that has a core for all that runs.
const PATIENCE: Duration = Duration::from_secs(115);
/// How often a wait looks for such a sign.
const PROGRESS_EVERY: Duration = Duration::from_secs(2);

/// Polls until `look` finds something.
#[track_caller]
pub fn wait_for<T>(what: &str, look: impl FnMut() -> Option<T>) -> T {
    poll(what, look, || 0)
}

/// Each change in what `progress` returns renews the patience.
#[track_caller]
fn poll<T>(what: &str, mut look: impl FnMut() -> Option<T>, progress: impl Fn() -> usize) -> T {
    let mut checked = Instant::now();
    let mut waited = Duration::ZERO;
    let mut reached = 0;
    let mut pause = Duration::from_millis(5);
    loop {
        let began = Instant::now();
        if let Some(found) = look() {
            return found;
        }
        if checked.elapsed() > PROGRESS_EVERY {
            waited += checked.elapsed().div_f64(slowdown());
            checked = Instant::now();
            let now_at = progress();
            if now_at != reached {
                (reached, waited) = (now_at, Duration::ZERO);
            }
            assert!(waited < PATIENCE, "gave up waiting for {what}");
        }
        // A look that runs a program would otherwise keep a core busy for the whole wait.
        std::thread::sleep(began.elapsed().clamp(pause, Duration::from_secs(1)));
        pause = (pause * 2).min(Duration::from_millis(50));
    }
}

/// How many processes share a core, where the system tells.
fn slowdown() -> f64 {
    let averages = std::fs::read_to_string("/proc/loadavg").unwrap_or_default();
    let load: f64 = averages.split(' ').next().and_then(|load| load.parse().ok()).unwrap_or_default();
    (load / std::thread::available_parallelism().unwrap().get() as f64).max(1.0)
}

/// How many different things a process has said. Words with digits are left out, so that a line
/// that only comes again with another time, count or ID is no progress.
fn steps_in(log: &str) -> usize {
    let step = |line| -> Vec<&str> {
        str::split_whitespace(line).filter(|word| !word.contains(char::is_numeric)).collect()
    };
    log.lines().map(step).collect::<BTreeSet<_>>().len()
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
        text_of(self.stdout.path())
    }

    pub fn stderr(&self) -> String {
        text_of(self.stderr.path())
    }

    pub fn is_running(&mut self) -> bool {
        self.status().is_none()
    }

    /// Signals the process alone, not its children.
    pub fn signal(&self, signal: Signal) {
        kill(self.pid(), signal).unwrap();
    }

    /// Like [`wait_until`], but fails at once, with the process's output, if it ends first.
    /// The wait is renewed whenever the process says something new.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut holds: impl FnMut() -> bool) {
        let progress = self.progress();
        let look = || {
            let ended = self.status();
            let held = holds();
            if let (false, Some(status)) = (held, ended) {
                panic!("ended while waiting for {what}: {}", self.output(status));
            }
            held.then_some(())
        };
        poll(what, look, progress);
    }

    #[track_caller]
    pub fn wait(mut self) -> Output {
        let progress = self.progress();
        let status = poll(&format!("the end of {}", self.command), || self.status(), progress);
        self.output(status)
    }

    /// `kill -9` of the process alone, as the kernel's out-of-memory killer does it.
    pub fn crash(self) -> Output {
        self.signal(Signal::SIGKILL);
        self.wait()
    }

    fn progress(&self) -> impl Fn() -> usize + use<> {
        let logs = [&self.stdout, &self.stderr].map(|file| file.path().to_owned());
        move || logs.iter().map(|log| steps_in(&text_of(log))).sum()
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

fn text_of(file: &Path) -> String {
    String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned()
}

#[test]
fn a_process_that_only_repeats_itself_makes_no_progress() {
    let stalled = "a: Creating...\na: Still creating... [10s elapsed]\n";
    assert_eq!(steps_in(stalled), 2);
    assert_eq!(steps_in(&format!("{stalled}a: Still creating... [1m20s elapsed]\n")), 2);
    assert_eq!(steps_in(&format!("{stalled}a: Creation complete after 21s\n")), 3);
}
