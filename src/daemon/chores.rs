//! What goes on between scans: delivery, the heartbeat, the self-check, retention, and keeping the
//! list of stacks current. A reload stops them all and starts them anew.

use std::time::{Duration, Instant};

use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::Handle;
use super::handle::Watched;
use crate::config::stack::Stack;
use crate::notify::{Channel, Heartbeat};
use crate::ops::context::Context;
use crate::ops::self_check::{self, Lateness};
use crate::ops::{OpError, deliver, retention};
use crate::store::within;

const REVIEW_EVERY: Duration = Duration::from_secs(60);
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
    pub fn start(daemon: &Handle, outlets: Outlets, up_since: Instant) -> Chores {
        let (context, Outlets { channels, heartbeat }) = (daemon.context(), outlets);
        let mut chores =
            Chores { channels: channels.clone(), tasks: JoinSet::new(), stop: CancellationToken::new() };
        let (store, queued) = (context.store.clone(), context.alerts_queued.clone());
        chores.tasks.spawn(deliver::run(store, channels, queued, chores.stop.clone()));
        chores.until_stopped(check_on_itself(daemon.clone(), up_since));
        chores.until_stopped(prune(context));
        chores.until_stopped(relist(daemon.clone()));
        if let Some(heartbeat) = heartbeat {
            chores.until_stopped(beat(daemon.clone(), heartbeat));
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

/// Silent while the daemon cannot do its work, so that the service's alarm covers that too.
async fn beat(daemon: Handle, heartbeat: Heartbeat) {
    let every = daemon.context().config.daemon.heartbeat_every;
    loop {
        if daemon.readiness().is_ok() {
            heartbeat.beat().await;
        }
        tokio::time::sleep(every).await;
    }
}

async fn check_on_itself(daemon: Handle, mut able_since: Instant) {
    let context = daemon.context();
    let allowed = context.config.daemon.overdue_after;
    loop {
        tokio::time::sleep(REVIEW_EVERY.min(allowed)).await;
        if daemon.readiness().is_err() {
            able_since = Instant::now();
            continue;
        }
        let has_had_time = able_since.elapsed() >= TIME_TO_CATCH_UP.min(allowed);
        let lateness = if has_had_time { Lateness::Counts } else { Lateness::Excused };
        let check = async {
            context.send_rescued_states().await?;
            let stacks = daemon.stacks();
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

async fn prune(context: Context) {
    loop {
        if let Err(error) = within(LONGEST_CHORE, retention::prune(&context)).await {
            tracing::warn!("cannot remove old history: {error}");
        }
        tokio::time::sleep(PRUNE_EVERY.min(context.config.daemon.retention)).await;
    }
}

/// Folders and workspaces come and go while the configuration stays the same.
async fn relist(daemon: Handle) {
    let context = daemon.context();
    while context.config.stacks.iter().any(Stack::expands) {
        let (stacks, before) = (context.current_stacks().await, daemon.stacks());
        if context.runner.stop.is_cancelled() {
            return;
        }
        for (these, those, news) in
            [(&stacks[..], &before[..], "now watched"), (&before, &stacks, "no longer watched")]
        {
            let changed = these.iter().filter(|stack| those.iter().all(|other| other.name != stack.name));
            changed.for_each(|stack| tracing::info!(stack = stack.name, "{news}"));
        }
        daemon.replace(Watched { context: context.clone(), stacks: stacks.into() });
        tokio::time::sleep(context.config.daemon.relist_every).await;
    }
}
