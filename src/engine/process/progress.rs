//! Whether a scan is getting anywhere.
//!
//! While it runs a program, that program must show life. At other times it is enough that something wakes the
//! scan, such as an answer from a provider or from the database.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::Invocation;
use super::vitals::Vitals;

/// Clones share it. The default one is read by nobody, and looks at no program.
#[derive(Clone, Default)]
pub struct Progress {
    signs: Arc<Mutex<Signs>>,
    look_every: Option<Duration>,
}

/// What a scan has been waiting for, and for how long.
#[derive(Debug, Clone, PartialEq)]
pub struct Silence {
    pub lasted: Duration,
    /// None if it waits for no program.
    pub command: Option<String>,
    /// An apply says little, however well it goes.
    pub is_applying: bool,
}

#[derive(Default)]
struct Signs {
    /// It lies ahead during a wait that is meant.
    last: Option<Instant>,
    runs: Vec<Run>,
    /// Without that, nothing is known of the time between runs.
    is_followed: bool,
    is_computing: bool,
    has_written: bool,
}

#[derive(Clone, PartialEq)]
struct Run {
    command: String,
    writes: bool,
}

/// Counts a program as running until it is dropped.
pub(super) struct Running<'a> {
    progress: &'a Progress,
    run: Run,
}

impl Progress {
    pub fn looking_every(interval: Duration) -> Progress {
        Progress { signs: Arc::default(), look_every: Some(interval) }
    }

    /// Takes each step of `work` for a sign of life.
    pub async fn follow<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        poll_fn(|task| {
            self.signs().is_computing = true;
            let step = work.as_mut().poll(task);
            let mut signs = self.signs();
            (signs.is_computing, signs.is_followed) = (false, step.is_pending());
            if signs.runs.is_empty() {
                signs.note(Instant::now());
            }
            step
        })
        .await
    }

    /// The scan means to do nothing for so long.
    pub fn excuse(&self, wait: Duration) {
        if let Some(end) = Instant::now().checked_add(wait) {
            self.signs().note(end);
        }
    }

    /// None unless it has been silent for at least so long.
    pub fn silent_for(&self, least: Duration) -> Option<Silence> {
        let signs = self.signs();
        let is_waiting = !signs.is_computing && (signs.is_followed || !signs.runs.is_empty());
        let lasted = signs.last?.elapsed();
        (is_waiting && lasted >= least).then(|| Silence {
            lasted,
            command: signs.runs.first().map(|run| run.command.clone()),
            is_applying: signs.runs.iter().any(|run| run.writes),
        })
    }

    /// It has begun an apply, and must be left to verify that.
    pub fn has_written(&self) -> bool {
        self.signs().has_written
    }

    pub(super) fn begin(&self, invocation: &Invocation<'_>) -> Running<'_> {
        let run = Run { command: invocation.describe(), writes: invocation.writes };
        let mut signs = self.signs();
        signs.has_written |= run.writes;
        signs.runs.push(run.clone());
        signs.note(Instant::now());
        Running { progress: self, run }
    }

    fn signs(&self) -> MutexGuard<'_, Signs> {
        self.signs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Signs {
    fn note(&mut self, at: Instant) {
        self.last = self.last.max(Some(at));
    }
}

impl Running<'_> {
    /// Never ends.
    pub async fn watch<T>(&self, mut vitals: Vitals<'_>) -> T {
        let Some(interval) = self.progress.look_every else { return std::future::pending().await };
        loop {
            sleep(interval).await;
            if vitals.show_life(interval) {
                self.progress.signs().note(Instant::now());
            }
        }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let mut signs = self.progress.signs();
        if let Some(place) = signs.runs.iter().position(|run| *run == self.run) {
            signs.runs.remove(place);
        }
        signs.note(Instant::now());
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::super::environment::Environment;
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    /// The longest silence, in seconds, that is seen from outside while `work` runs.
    async fn longest_silence(progress: &Progress, work: impl Future<Output = ()> + Send + 'static) -> u64 {
        let followed = progress.clone();
        let scan = tokio::spawn(async move { followed.follow(work).await });
        let mut longest = 0;
        sleep(SECOND / 2).await;
        while !scan.is_finished() {
            longest = longest.max(progress.silent_for(SECOND).map_or(0, |silence| silence.lasted.as_secs()));
            sleep(SECOND).await;
        }
        longest
    }

    /// Stands for an engine that prints `line` every ten seconds for a minute.
    async fn run(progress: Progress, line: &'static str, writes: bool) {
        let (file, environment) = (tempfile::tempfile().unwrap(), Environment::new());
        let running = progress.begin(&Invocation {
            program: "/bin/tofu".as_ref(),
            arguments: vec!["plan".into(), "-var=secret".into()],
            folder: "/".as_ref(),
            environment: &environment,
            timeout: Duration::MAX,
            writes,
        });
        let silence =
            progress.silent_for(Duration::ZERO).map(|silence| (silence.command, silence.is_applying));
        assert!(silence.is_none_or(|silence| silence == (Some("tofu plan".into()), writes)));
        let print = async {
            for _ in 0..6 {
                sleep(10 * SECOND).await;
                (&file).write_all(line.as_bytes()).unwrap();
            }
        };
        tokio::select! {
            () = print => {}
            () = running.watch(Vitals::of(None, [&file, &file])) => {}
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_long_run_is_silent_only_if_it_says_nothing_new() {
        for (line, is_silent) in [
            ("{\"type\":\"refresh_complete\"}\n", false),
            ("{\"type\":\"apply_progress\"}\n", true),
            ("", true),
        ] {
            let progress = Progress::looking_every(SECOND);
            let longest = longest_silence(&progress, run(progress.clone(), line, false)).await;
            assert!(if is_silent { longest == 59 } else { longest <= 11 }, "{line}: {longest}");
            assert!(!progress.has_written());
        }
        let progress = Progress::default();
        run(progress.clone(), "", true).await;
        assert!(progress.has_written());
    }

    #[tokio::test(start_paused = true)]
    async fn between_runs_every_answer_is_life_and_a_wait_that_is_meant_is_no_silence() {
        let progress = Progress::default();
        let answers = async {
            for _ in 0..100 {
                sleep(3 * SECOND).await;
            }
        };
        assert_eq!(longest_silence(&progress, answers).await, 2);
        assert_eq!(longest_silence(&progress, sleep(100 * SECOND)).await, 99);
        progress.excuse(100 * SECOND);
        assert_eq!(longest_silence(&progress, sleep(100 * SECOND)).await, 0);
        sleep(100 * SECOND).await;
        assert_eq!(progress.silent_for(SECOND), None, "it is over");
    }
}
