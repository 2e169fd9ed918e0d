//! What a running driftd watches, and how it is doing. The daemon keeps this current, and the server reads it.

pub mod health;
pub mod metrics;

use std::sync::Arc;

use tokio::sync::watch;

use self::health::Health;
use self::metrics::Counters;
use crate::config::stack::Stack;
use crate::ops::attribution::Pursuits;
use crate::ops::context::Context;
use crate::ops::proposals::Proposals;

/// Cheap to clone.
#[derive(Clone)]
pub struct Monitor {
    watched: watch::Sender<(Context, Arc<[Stack]>)>,
    pub health: Health,
    pub counters: Counters,
    pub pursuits: Pursuits,
    pub proposals: Proposals,
}

impl Monitor {
    /// Begins with the stacks of the last listing, since a new one can take minutes.
    pub fn new(context: Context) -> Monitor {
        let health = Health::new(context.runner.stop.clone());
        let stacks = context.last_stacks().into();
        let (watched, current) = watch::channel((context, stacks));
        let pursuits = Pursuits::new(move || current.borrow().0.clone());
        Monitor { watched, health, counters: Counters::default(), pursuits, proposals: Proposals::default() }
    }

    /// Ask anew for each request: SIGHUP replaces it.
    pub fn context(&self) -> Context {
        self.watched.borrow().0.clone()
    }

    /// The stacks being watched.
    pub fn stacks(&self) -> Arc<[Stack]> {
        self.watched.borrow().1.clone()
    }

    /// Scans under way finish as they began.
    pub fn replace(&self, context: Context, stacks: Vec<Stack>) {
        self.watched.send_replace((context, stacks.into()));
    }
}
