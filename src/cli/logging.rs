//! Logs and progress, on stderr. On a terminal, progress is one line that rewrites itself.

use std::io::{IsTerminal, Write};
use std::time::Duration;

use indicatif::ProgressBar;
use tracing::field::Field;
use tracing::{Event, Subscriber};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, fmt};

/// The target of the events that say which step a command has reached.
const PROGRESS: &str = "progress";

/// `DRIFTD_LOG` sets the level. Other crates never log: their lines can hold URLs and credentials.
pub fn start(is_daemon: bool) -> ProgressBar {
    let level = std::env::var("DRIFTD_LOG")
        .ok()
        .and_then(|level| level.trim().parse().ok())
        .unwrap_or(LevelFilter::INFO);
    let is_terminal = std::io::stderr().is_terminal();
    let has_spinner = is_terminal && !is_daemon && level == LevelFilter::INFO;
    let spinner = if has_spinner { ProgressBar::new_spinner() } else { ProgressBar::hidden() };
    let shows_steps = !has_spinner && (!is_daemon || level > LevelFilter::INFO);
    let targets = Targets::new()
        .with_target("driftd", level)
        .with_target(PROGRESS, if shows_steps { level } else { LevelFilter::OFF });

    let writer = spinner.clone();
    let lines = fmt::layer()
        .with_writer(move || AboveSpinner(writer.clone()))
        .with_target(false)
        .with_ansi(console::colors_enabled_stderr());
    let lines = if is_daemon { lines.boxed() } else { lines.without_time().boxed() };
    let steps =
        has_spinner.then(|| Steps(spinner.clone()).with_filter(Targets::new().with_target(PROGRESS, level)));
    tracing_subscriber::registry().with(lines.with_filter(targets)).with(steps).init();
    spinner
}

struct AboveSpinner(ProgressBar);

impl Write for AboveSpinner {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        self.0.suspend(|| std::io::stderr().write(line))
    }

    fn flush(&mut self) -> std::io::Result<()> {
        std::io::stderr().flush()
    }
}

struct Steps(ProgressBar);

impl<S: Subscriber> Layer<S> for Steps {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        event.record(&mut |_: &Field, step: &dyn std::fmt::Debug| self.0.set_message(format!("{step:?}")));
        self.0.enable_steady_tick(Duration::from_millis(120));
    }
}
