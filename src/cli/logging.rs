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

use super::arguments::LogFormat;

/// The target of the events that say which step a command has reached.
const PROGRESS: &str = "progress";

/// `DRIFTD_LOG` sets the level. Other crates never log: their lines can hold URLs and credentials.
pub fn start(is_daemon: bool, format: LogFormat) -> ProgressBar {
    let level = std::env::var("DRIFTD_LOG")
        .ok()
        .and_then(|level| level.trim().parse().ok())
        .unwrap_or(LevelFilter::INFO);
    let is_terminal = std::io::stderr().is_terminal();
    let has_spinner = is_terminal && !is_daemon && format == LogFormat::Text && level == LevelFilter::INFO;
    let spinner = if has_spinner { ProgressBar::new_spinner() } else { ProgressBar::hidden() };
    let shows_steps = !has_spinner && (!is_daemon || level > LevelFilter::INFO);
    let targets = Targets::new()
        .with_target("driftd", level)
        .with_target(PROGRESS, if shows_steps { level } else { LevelFilter::OFF });

    let writer = spinner.clone();
    let lines = fmt::layer()
        .with_writer(move || AboveSpinner(writer.clone()))
        .with_target(false)
        .with_ansi(format == LogFormat::Text && console::colors_enabled_stderr());
    let lines = match format {
        LogFormat::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
        LogFormat::Text if is_daemon => lines.boxed(),
        LogFormat::Text => lines.without_time().boxed(),
    };
    let steps =
        has_spinner.then(|| Steps(spinner.clone()).with_filter(Targets::new().with_target(PROGRESS, level)));
    tracing_subscriber::registry().with(lines.with_filter(targets)).with(steps).init();
    spinner
}

/// The error that ends a command. It is told whatever the level.
pub fn last_words(error: &anyhow::Error, format: LogFormat) {
    let line = match format {
        LogFormat::Text => format!("{} {error:#}", console::style("error:").for_stderr().red().bold()),
        LogFormat::Json => {
            let (now, message) = (chrono::Utc::now(), format!("{error:#}"));
            serde_json::json!({ "timestamp": now, "level": "ERROR", "message": message }).to_string()
        }
    };
    // `eprintln!` would panic where the reader has gone, and so change the exit code.
    _ = writeln!(std::io::stderr(), "{line}");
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
