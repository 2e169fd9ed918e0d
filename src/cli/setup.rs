//! From the common options to a configuration, a context, and a way to print.

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context as _, bail};
use indicatif::ProgressBar;
use serde::Serialize;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::arguments::{Common, Format};
use super::remote::Remote;
use crate::config::stack::engine_in;
use crate::config::{Config, Source};
use crate::drift::model::answers::server_flag;
use crate::engine::fastpath::ProviderPool;
use crate::engine::files::space::Folders;
use crate::engine::read_text;
use crate::notify::Channel;
use crate::ops::context::Context;
use crate::ops::deliver;
use crate::store::Store;
use crate::text::count;

/// What `init` writes. It is read only when named, since a configuration can revert and alert.
pub const USUAL_FILE: &str = "driftd.toml";
/// How long a one-off command retries a channel before it leaves the alert queued.
const DELIVERY_PATIENCE: Duration = Duration::from_secs(10);
const CLOSING_PATIENCE: Duration = Duration::from_secs(2);

pub struct Setup {
    pub options: Common,
    progress: ProgressBar,
    stop: CancellationToken,
    providers: OnceLock<ProviderPool>,
    store: OnceLock<Store>,
}

impl Setup {
    /// From here on, SIGINT and SIGTERM ask driftd to stop. No number of them ends an apply half-way.
    pub fn new(options: Common, progress: ProgressBar) -> anyhow::Result<Setup> {
        let stop = CancellationToken::new();
        for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
            let (mut signals, stop) = (signal(kind)?, stop.clone());
            tokio::spawn(async move {
                while signals.recv().await.is_some() {
                    tracing::warn!("stopping; an apply that is under way will finish first");
                    stop.cancel();
                }
            });
        }
        Ok(Setup { options, progress, stop, providers: OnceLock::new(), store: OnceLock::new() })
    }

    /// Ends the providers that were kept running, and leaves SQLite as one file that can be copied.
    pub async fn finish(&self) {
        if let Some(providers) = self.providers.get() {
            providers.shut_down().await;
        }
        if let Some(store) = self.store.get() {
            _ = tokio::time::timeout(CLOSING_PATIENCE, store.close()).await;
        }
    }

    /// After a failure. A full disk shows in many ways, and most of them do not name it.
    pub fn name_full_folders(&self) {
        for full in self.data_dir().iter().flat_map(|data_dir| Folders::with(data_dir).full()) {
            tracing::error!("{full}");
        }
    }

    pub fn config(&self) -> anyhow::Result<Config> {
        if self.options.config.is_none() && Path::new(USUAL_FILE).is_file() {
            tracing::warn!(
                "the {USUAL_FILE} in this folder is not read; to use it, pass --config {USUAL_FILE}"
            );
        }
        self.options.config.as_deref().map_or_else(|| Ok(Config::empty()?), read_config)
    }

    pub fn data_dir(&self) -> anyhow::Result<PathBuf> {
        let variable =
            |name: &str| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let state_home =
            || variable("XDG_STATE_HOME").or_else(|| Some(std::env::home_dir()?.join(".local/state")));
        let chosen = self.options.data_dir.clone().or_else(|| Some(state_home()?.join("driftd")));
        chosen.context("there is no home folder to keep the database in; pass --data-dir")
    }

    /// The daemon that `--server` names.
    pub fn remote(&self) -> anyhow::Result<Option<Remote>> {
        let connect = |address| Remote::new(address, &self.options, self.stop.clone());
        self.options.server.as_deref().map(connect).transpose()
    }

    pub async fn context(&self) -> anyhow::Result<Context> {
        self.context_with(self.config()?).await
    }

    pub async fn context_with(&self, config: Config) -> anyhow::Result<Context> {
        self.context_in(config, &self.data_dir()?).await
    }

    pub async fn context_in(&self, config: Config, data_dir: &Path) -> anyhow::Result<Context> {
        let mut context = Context::open(config, data_dir, self.stop.clone()).await?;
        context.providers = self.providers.get_or_init(|| context.providers.clone()).clone();
        self.store.get_or_init(|| context.store.clone());
        context.no_fast_path = self.options.no_fast_path;
        context.engine = self.options.engine.as_ref().map(|engine| engine_in(engine.trim(), Path::new("")));
        Ok(context)
    }

    /// What a command that is printed in this shell needs, to reach the same findings from any folder.
    pub fn command_flags(&self) -> String {
        if let Some(server) = &self.options.server {
            return server_flag(Some(server.trim()));
        }
        // JSON and Markdown are read elsewhere, where this machine's paths mean nothing.
        if self.options.format != Format::Text {
            return String::new();
        }
        let flag = |(flag, path): (&str, &Option<PathBuf>)| {
            let path = std::path::absolute(path.as_ref()?).ok()?;
            Some(format!("{flag} {}", shlex::try_quote(path.to_str()?).ok()?))
        };
        let given = [("--config", &self.options.config), ("--data-dir", &self.options.data_dir)];
        given.into_iter().filter_map(flag).collect::<Vec<_>>().join(" ")
    }

    /// `--stack`, for a list that is otherwise of all stacks. A mistyped name must not read as an empty list.
    pub async fn known_stack(&self, context: &Context) -> anyhow::Result<Option<&str>> {
        let name = self.options.stack.as_deref();
        if name.is_some() {
            context.only_stack(name).await?;
        }
        Ok(name)
    }

    /// Prints `value` as JSON, or else what `text` gives, which is Markdown if that was asked for.
    pub fn print(&self, value: &impl Serialize, text: impl FnOnce() -> String) -> anyhow::Result<()> {
        match self.options.format {
            Format::Json => self.print_text(&(serde_json::to_string_pretty(value)? + "\n")),
            Format::Text | Format::Markdown => self.print_text(&text()),
        }
    }

    /// A reader that has gone, as `head` does, is no error.
    pub fn print_text(&self, text: &str) -> anyhow::Result<()> {
        self.progress.finish_and_clear();
        match std::io::stdout().lock().write_all(text.as_bytes()) {
            Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
                Err(error).context("cannot write the result")
            }
            _ => Ok(()),
        }
    }

    /// Fails before any work is done if there would be nobody to ask.
    pub fn require_consent(&self, yes: bool) -> anyhow::Result<()> {
        if !yes && !std::io::stdin().is_terminal() {
            bail!("there is no terminal to ask on; pass --yes to go ahead without being asked");
        }
        Ok(())
    }

    /// Shows what is about to happen, and asks unless told `yes`.
    pub async fn confirm(&self, yes: bool, preview: String) -> bool {
        self.progress.set_draw_target(indicatif::ProgressDrawTarget::hidden());
        let shown = write!(std::io::stderr(), "{preview}{}", if yes { "" } else { "Go ahead? [y/N] " });
        if yes || shown.is_err() {
            return yes;
        }
        // A thread of its own: the runtime would wait at exit for a read that never ends.
        let (answer, answered) = tokio::sync::oneshot::channel();
        std::thread::spawn(move || answer.send(std::io::stdin().lines().next().and_then(Result::ok)));
        let line = self.stop.run_until_cancelled(answered).await.and_then(Result::ok).flatten();
        line.is_some_and(|line| matches!(line.trim().to_lowercase().as_str(), "y" | "yes"))
    }
}

pub fn read_config(file: &Path) -> anyhow::Result<Config> {
    parse_config(read_text(file)?, file)
}

/// `text` as if it were in `file`.
pub fn parse_config(text: String, file: &Path) -> anyhow::Result<Config> {
    let source = Source { text, path: std::path::absolute(file)? };
    Ok(Config::parse(&source, |path| read_text(path).map_err(|error| error.to_string()))?)
}

/// Sends what a one-off command has queued, and says what could not be sent.
pub async fn deliver_alerts(context: &Context, channels: &[Channel]) -> anyhow::Result<()> {
    deliver::flush(&context.store, channels, DELIVERY_PATIENCE).await?;
    let is_configured = |name: &str| channels.iter().any(|channel| channel.name() == name);
    for status in context.store.outbox_status().await? {
        if status.queued > 0 && is_configured(&status.channel) {
            let alerts = count(usize::try_from(status.queued).unwrap_or_default(), "alert");
            tracing::warn!("{alerts} for {} will stay queued for the next run", status.channel);
        }
    }
    Ok(())
}

/// For a command whose work is done. A person's shell may lack the channels' secrets, which is no
/// reason to say that it failed.
pub async fn announce(context: &Context) {
    let delivered = async { deliver_alerts(context, &context.channels()?).await };
    if let Err(error) = delivered.await {
        tracing::warn!("alerts stay queued for the next scan: {error}");
    }
}
