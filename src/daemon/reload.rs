//! SIGHUP: the configuration is read again, and used only if all of it is good.

use secrecy::ExposeSecret;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::chores::Outlets;
use crate::alert::Notice;
use crate::config::Config;
use crate::config::secret::Secret;
use crate::drift::model::finding::Severity;
use crate::hosted;
use crate::ops::context::Context;
use crate::server::access::Access;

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
            match prepare(running, self.read).await {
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

/// Once the new keys are in use, and no sooner: the old ones may not open what this stores.
pub(super) async fn reseal_hosted_states(context: &Context) {
    if context.config.server.is_some()
        && let Err(error) = hosted::service::reencrypt(context).await
    {
        tracing::error!(
            "cannot store the hosted states under their new keys; keep `previous_encryption_keys`, and reload again: {error}"
        );
    }
}

async fn prepare(
    running: &Context,
    read: &dyn Fn() -> Result<Config, String>,
) -> Result<(Context, Outlets), String> {
    let (mut config, old) = (read()?, &running.config);
    let value =
        |secret: &Option<Secret>| Some(secret.as_ref()?.read(&old.base).ok()?.expose_secret().to_owned());
    let fixed_at_start = [
        ("database.url", value(&config.database.url) != value(&old.database.url)),
        ("database.digest_key", value(&config.database.digest_key) != value(&old.database.digest_key)),
        ("daemon.max_engines", config.daemon.max_engines != old.daemon.max_engines),
        ("daemon.lease", config.daemon.lease != old.daemon.lease),
        ("[server]", config.server != old.server),
    ];
    for (key, _) in fixed_at_start.into_iter().filter(|(_, has_changed)| *has_changed) {
        tracing::warn!("{key} has changed, which takes a restart; the old value stays in use");
    }
    // Their variables must stay hidden from the engines, too.
    (config.database.url, config.database.digest_key) =
        (old.database.url.clone(), old.database.digest_key.clone());
    (config.daemon.max_engines, config.daemon.lease) = (old.daemon.max_engines, old.daemon.lease);
    config.server = old.server.clone();
    let context = Context { config: config.into(), ..running.clone() };
    if context.config.server.is_some() {
        // Otherwise a token that was meant to be revoked would go on working, unremarked.
        Access::read(&context.config).map_err(|error| error.to_string())?;
        hosted::service::check_keys(&context).await.map_err(|error| error.to_string())?;
    }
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
    if let Err(error) = running.announce(&notice).await {
        tracing::warn!("cannot tell the channels of it: {error}");
    }
}
