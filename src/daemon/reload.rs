//! SIGHUP: the configuration is read again, and used only if all of it is good.

use secrecy::ExposeSecret;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::chores::Outlets;
use crate::config::Config;
use crate::config::secret::Secret;
use crate::drift::alert::Notice;
use crate::drift::finding::Severity;
use crate::ops::context::Context;
use crate::server::access::Tokens;

const NOTICE: &str = "reload";

pub struct Reloads<'a> {
    hangups: Signal,
    read: &'a dyn Fn() -> Result<Config, String>,
}

impl<'a> Reloads<'a> {
    /// From here on, SIGHUP no longer ends the process.
    pub fn listen(read: &'a dyn Fn() -> Result<Config, String>) -> std::io::Result<Reloads<'a>> {
        Ok(Reloads { hangups: signal(SignalKind::hangup())?, read })
    }

    /// Waits for a reload that succeeds. One that fails is told of, and changes nothing.
    pub(super) async fn next(&mut self, running: &Context) -> Option<(Context, Outlets)> {
        loop {
            self.hangups.recv().await?;
            match (self.read)().and_then(|config| prepare(running, config)) {
                Ok(reloaded) => return Some(reloaded),
                Err(cause) => refuse(running, cause).await,
            }
        }
    }
}

/// The file and the running settings agree, after a start as after a reload.
pub(super) async fn resolve_notice(context: &Context) {
    if let Err(error) = context.store.resolve(&context.config.routes, NOTICE).await {
        tracing::warn!("cannot resolve the notice of a failed reload: {error}");
    }
}

fn prepare(running: &Context, mut config: Config) -> Result<(Context, Outlets), String> {
    let old = &running.config;
    let value =
        |secret: &Option<Secret>| Some(secret.as_ref()?.read(&old.base).ok()?.expose_secret().to_owned());
    let fixed_at_start = [
        ("database.url", value(&config.database.url) != value(&old.database.url)),
        ("database.key", value(&config.database.key) != value(&old.database.key)),
        ("daemon.max_engines", config.daemon.max_engines != old.daemon.max_engines),
        ("daemon.lease", config.daemon.lease != old.daemon.lease),
        ("[server]", config.server != old.server),
    ];
    for (key, _) in fixed_at_start.into_iter().filter(|(_, has_changed)| *has_changed) {
        tracing::warn!("{key} has changed, which takes a restart; the old value stays in use");
    }
    // Their variables must stay hidden from the engines, too.
    (config.database.url, config.database.key) = (old.database.url.clone(), old.database.key.clone());
    (config.daemon.max_engines, config.daemon.lease) = (old.daemon.max_engines, old.daemon.lease);
    config.server = old.server.clone();
    // Otherwise a token that was meant to be revoked would go on working, unremarked.
    if config.server.is_some() {
        Tokens::read(&config).map_err(|error| error.to_string())?;
    }
    let context = Context { config: config.into(), ..running.clone() };
    let outlets = Outlets::of(&context).map_err(|error| error.to_string())?;
    Ok((context, outlets))
}

async fn refuse(running: &Context, cause: String) {
    tracing::error!("the configuration was not reloaded, and the old settings stay in use: {cause}");
    let notice = Notice {
        key: NOTICE.to_owned(),
        stack: None,
        labels: Default::default(),
        severity: Severity::Medium,
        title: "The configuration could not be reloaded".to_owned(),
        // The cause may quote the file, which is not for every channel to see.
        detail: format!(
            "The daemon of {} keeps its old settings, and would not start with the new ones. Its log has the cause.",
            running.actor
        ),
    };
    match running.store.raise(&running.config.routes, &notice).await {
        Ok(()) => running.alerts_queued.notify_one(),
        Err(error) => tracing::warn!("cannot tell the channels of it: {error}"),
    }
}
