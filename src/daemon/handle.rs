//! What the server and the metrics know of the running daemon.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::metrics::Counters;
use crate::config::stack::Stack;
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::ops::scan::Selection;
use crate::ops::views::status::{WatchStatus, status};

/// The loop ticks each second, and waits only so long for the database. Longer than this, it is stuck.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

/// Cheap to clone.
#[derive(Clone)]
pub struct Handle(Arc<Shared>);

struct Shared {
    watched: watch::Sender<Watched>,
    pulse: watch::Sender<Pulse>,
    counters: Counters,
}

#[derive(Clone)]
pub(super) struct Watched {
    pub context: Context,
    pub stacks: Arc<[Stack]>,
}

#[derive(Clone, Copy)]
struct Pulse {
    at: Instant,
    has_database: bool,
}

impl Watched {
    /// With the stacks of the last listing: a new one can take minutes, so it is left to the chores.
    pub fn of(context: Context) -> Watched {
        Watched { stacks: context.last_stacks().into(), context }
    }
}

impl Handle {
    pub(super) fn new(watched: Watched) -> Handle {
        let pulse = watch::Sender::new(Pulse { at: Instant::now(), has_database: true });
        Handle(Arc::new(Shared {
            watched: watch::Sender::new(watched),
            pulse,
            counters: Counters::default(),
        }))
    }

    /// Ask anew for each request: SIGHUP replaces it.
    pub fn context(&self) -> Context {
        self.0.watched.borrow().context.clone()
    }

    /// The stacks being watched.
    pub fn stacks(&self) -> Arc<[Stack]> {
        self.0.watched.borrow().stacks.clone()
    }

    pub async fn status(&self) -> Result<WatchStatus, OpError> {
        status(&self.context(), &self.stacks()).await
    }

    pub(super) fn counters(&self) -> &Counters {
        &self.0.counters
    }

    /// The loop is turning. It stays so through a database outage and while stopping, when a restart
    /// would only do harm.
    pub fn is_alive(&self) -> bool {
        self.0.pulse.borrow().at.elapsed() < LONGEST_SILENCE
    }

    /// Says why not, if it is not.
    pub fn readiness(&self) -> Result<(), &'static str> {
        if self.0.watched.borrow().context.runner.stop.is_cancelled() {
            Err("driftd is stopping")
        } else if !self.is_alive() {
            Err("the scheduler has stalled")
        } else if !self.0.pulse.borrow().has_database {
            Err("the database does not answer")
        } else {
            Ok(())
        }
    }

    /// Queues a scan, which any replica begins within a second or so of having room. Requests merge
    /// until it begins; one that comes during a scan gets another.
    pub async fn request_scan(&self, stack: &str, selection: Selection) -> Result<(), OpError> {
        let (store, stacks) = (self.context().store, self.stacks());
        if stacks.iter().all(|watched| watched.name != stack) {
            return Err(OpError::NotFound(format!(
                "no stack called {stack} is watched; `driftd status` lists those that are"
            )));
        }
        let known: Vec<String> = store.scan_status(stack).await?.subgraphs.into_keys().collect();
        let is_whole = known.is_empty() || selection == Selection::All;
        let wanted = if is_whole { vec![String::new()] } else { selection.among(known.iter())? };
        Ok(store.request_scan(stack, &wanted).await?)
    }

    /// Scans under way finish as they began.
    pub(super) fn replace(&self, watched: Watched) {
        self.0.watched.send_replace(watched);
    }

    pub(super) fn tick(&self, has_database: bool) {
        self.0.pulse.send_replace(Pulse { at: Instant::now(), has_database });
    }
}
