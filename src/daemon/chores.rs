//! What goes on between scans: delivery, reading events and clicks, the heartbeat, the self-check, retention, watching
//! the disks, and keeping the list of stacks current. A reload stops them all and starts them anew.

use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::clock::Clock;
use super::events::read_queues;
use super::slack::Clicks;
use crate::config::stack::Stack;
use crate::engine::files::space::Full;
use crate::monitor::Monitor;
use crate::notify::{Channel, Heartbeat};
use crate::ops::context::Context;
use crate::ops::self_check::{self, Lateness};
use crate::ops::{OpError, deliver, retention};
use crate::store::within;

/// How soon due digests, and alerts that other processes queued, are sent.
const DELIVER_EVERY: Duration = Duration::from_secs(5);
const REVIEW_EVERY: Duration = Duration::from_secs(60);
const CHECK_DISKS_EVERY: Duration = Duration::from_secs(15);
const PRUNE_EVERY: Duration = Duration::from_secs(3600);
const LONGEST_CHORE: Duration = Duration::from_secs(10 * 60);
/// After downtime everything is overdue, and most of it for only as long as the catch-up takes.
const TIME_TO_CATCH_UP: Duration = Duration::from_secs(5 * 60);

/// Where a configuration sends things. Making it proves that its secrets can be read.
pub(super) struct Outlets {
    channels: Vec<Channel>,
    heartbeat: Option<Heartbeat>,
}

pub(super) struct Chores {
    channels: Vec<Channel>,
    tasks: JoinSet<()>,
    stop: CancellationToken,
}

impl Outlets {
    pub fn of(context: &Context) -> Result<Outlets, OpError> {
        Ok(Outlets { channels: context.channels()?, heartbeat: self_check::heartbeat(context)? })
    }
}

impl Chores {
    /// `up_since` is when the daemon started.
    pub fn start(
        monitor: &Monitor,
        clock: &Clock,
        clicks: &Clicks,
        outlets: Outlets,
        up_since: Instant,
    ) -> Chores {
        let context = monitor.context();
        let Outlets { channels, heartbeat } = outlets;
        let mut chores =
            Chores { channels: channels.clone(), tasks: JoinSet::new(), stop: CancellationToken::new() };
        let queued = context.alerts_queued.clone();
        chores.tasks.spawn(clicks.clone().listen(channels.clone(), chores.stop.clone()));
        chores.tasks.spawn(deliver::run(context.store.clone(), channels, queued, chores.stop.clone()));
        chores.until_stopped(wake_the_senders(context.clone(), clock.clone()));
        chores.until_stopped(check_on_itself(monitor.clone(), clock.clone(), up_since));
        chores.until_stopped(read_queues(monitor.clone()));
        chores.until_stopped(watch_the_disks(context.clone(), clock.clone()));
        chores.until_stopped(prune(context, clock.clone()));
        chores.until_stopped(relist(monitor.clone(), clock.clone()));
        if let Some(heartbeat) = heartbeat {
            chores.until_stopped(beat(monitor.clone(), clock.clone(), heartbeat));
        }
        chores
    }

    /// Gives the channels back, for any last words.
    pub async fn stop(self) -> Vec<Channel> {
        self.stop.cancel();
        self.tasks.join_all().await;
        self.channels
    }

    fn until_stopped(&mut self, chore: impl Future<Output = ()> + Send + 'static) {
        let stop = self.stop.clone();
        self.tasks.spawn(async move { _ = stop.run_until_cancelled(chore).await });
    }
}

async fn wake_the_senders(context: Context, clock: Clock) {
    loop {
        clock.wait(DELIVER_EVERY).await;
        context.alerts_queued.notify_one();
    }
}

/// Silent while the daemon cannot do its work, so that the service's alarm covers that too.
async fn beat(monitor: Monitor, clock: Clock, heartbeat: Heartbeat) {
    let every = monitor.context().config.daemon.heartbeat_every;
    loop {
        if monitor.health.readiness().is_ok() {
            heartbeat.beat().await;
        }
        clock.wait(every).await;
    }
}

async fn check_on_itself(monitor: Monitor, clock: Clock, mut able_since: Instant) {
    let context = monitor.context();
    let allowed = context.config.daemon.overdue_after;
    loop {
        clock.wait(REVIEW_EVERY.min(allowed)).await;
        if monitor.health.readiness().is_err() {
            able_since = Instant::now();
            continue;
        }
        let has_had_time = able_since.elapsed() >= TIME_TO_CATCH_UP.min(allowed);
        let lateness = if has_had_time { Lateness::Counts } else { Lateness::Excused };
        let check = async {
            context.send_rescued_states().await?;
            let stacks = monitor.stacks();
            if has_had_time && context.config.only.is_none() {
                self_check::forget_the_unwatched(&context, &stacks).await?;
            }
            self_check::review(&context, &stacks, lateness).await
        };
        if let Err(error) = within(LONGEST_CHORE, check).await {
            tracing::warn!("cannot check for overdue scans: {error}");
        }
    }
}

/// Only the log can say it: with SQLite, a full data directory leaves no room for a notice.
async fn watch_the_disks(context: Context, clock: Clock) {
    let mut known: Vec<Full> = Vec::new();
    loop {
        let folders = context.runner.scratch.folders.clone();
        let full = tokio::task::spawn_blocking(move || folders.full()).await.unwrap_or_default();
        for new in full.iter().filter(|folder| !known.contains(*folder)) {
            tracing::error!("{new}");
        }
        for freed in known.iter().filter(|folder| !full.contains(*folder)) {
            tracing::info!("{} has room again", freed.path().display());
        }
        known = full;
        clock.wait(CHECK_DISKS_EVERY).await;
    }
}

async fn prune(context: Context, clock: Clock) {
    loop {
        if let Err(error) = within(LONGEST_CHORE, retention::prune(&context)).await {
            tracing::warn!("cannot remove old history: {error}");
        }
        clock.wait(PRUNE_EVERY.min(context.config.daemon.retention)).await;
    }
}

/// Folders and workspaces come and go while the configuration stays the same.
async fn relist(monitor: Monitor, clock: Clock) {
    let context = monitor.context();
    if !context.config.stacks.iter().any(Stack::expands) {
        return;
    }
    loop {
        let stacks = context.current_stacks().await;
        if context.runner.stop.is_cancelled() {
            return;
        }
        let before = monitor.stacks();
        log_the_others(&stacks, &before, "now watched");
        log_the_others(&before, &stacks, "no longer watched");
        monitor.replace(context.clone(), stacks);
        clock.wait(context.config.daemon.relist_every).await;
    }
}

fn log_the_others(stacks: &[Stack], except: &[Stack], news: &str) {
    for stack in stacks {
        if except.iter().all(|other| other.name != stack.name) {
            tracing::info!(stack = stack.name, "{news}");
        }
    }
}
