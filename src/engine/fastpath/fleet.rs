//! Which process serves which call, and when a process ends.
//!
//! Calls that need no configuration (validation, functions) share an unconfigured process. `ConfigureProvider`
//! takes a process for one connection alone: an idle one that has had the very same request, else one that has
//! had none. Nothing is shared between scopes.

use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError, Weak};
use std::time::{Duration, Instant};

use bytes::Bytes;
use tokio::sync::OnceCell;

use super::Unavailable;
use super::cache::Digest;
use super::process::{Launch, Process};
use super::wire::Reply;

pub struct Fleet {
    limits: Limits,
    /// `None` once shut down.
    slots: Mutex<Option<Vec<Slot>>>,
    sweeper: Once,
}

pub struct Limits {
    pub memory_budget: u64,
    pub idle_timeout: Duration,
    pub max_age: Duration,
}

/// A provider process, as the metrics and the tests see it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RunningProvider {
    pub pid: u32,
    pub configured: bool,
    pub in_use: bool,
    /// It ends when its present run does.
    pub retired: bool,
    /// In bytes, as counted against the budget.
    pub memory: u64,
}

/// The use of a process, which starts when first needed.
pub struct ProcessLease {
    fleet: Arc<Fleet>,
    launch: Arc<Launch>,
    process: Arc<OnceCell<Process>>,
}

struct Slot {
    process: Arc<OnceCell<Process>>,
    scope: Digest,
    configuration: Option<Digest>,
    folder: PathBuf,
    leases: usize,
    /// Calls that began and were not answered. Any left after the last lease may still be running.
    unanswered: usize,
    /// It serves nobody new.
    retired: bool,
    /// Alive while the attachment that last used the process is.
    last_user: Weak<Launch>,
    born: Instant,
    last_used: Instant,
}

impl Fleet {
    pub fn new(limits: Limits) -> Arc<Fleet> {
        Arc::new(Fleet { limits, slots: Mutex::new(Some(Vec::new())), sweeper: Once::new() })
    }

    pub fn unconfigured(self: &Arc<Self>, launch: &Arc<Launch>) -> Result<ProcessLease, Unavailable> {
        self.lease(launch, None)
    }

    /// The caller sends the `ConfigureProvider` request with this digest, even to a process that has had it:
    /// that is when a provider reads its credentials.
    pub fn configured(
        self: &Arc<Self>,
        launch: &Arc<Launch>,
        request: Digest,
    ) -> Result<ProcessLease, Unavailable> {
        self.lease(launch, Some(request))
    }

    pub fn running(&self) -> Vec<RunningProvider> {
        let describe = |slot: &Slot| {
            let process = slot.process.get().filter(|process| !process.has_ended())?;
            Some(RunningProvider {
                pid: process.pid,
                configured: slot.configuration.is_some(),
                in_use: slot.leases > 0,
                retired: slot.retired,
                memory: process.memory(),
            })
        };
        self.slots().iter().flatten().filter_map(describe).collect()
    }

    /// No process of this scope serves anybody new.
    pub fn retire(&self, launch: &Launch) {
        for slot in self.slots().iter_mut().flatten().filter(|slot| slot.scope == launch.scope) {
            slot.retired = true;
        }
        self.sweep();
    }

    pub async fn shut_down(&self) {
        let slots = self.slots().take().unwrap_or_default();
        let processes = slots.iter().filter_map(|slot| slot.process.get());
        futures_util::future::join_all(processes.map(Process::end)).await;
    }

    fn lease(
        self: &Arc<Self>,
        launch: &Arc<Launch>,
        wanted: Option<Digest>,
    ) -> Result<ProcessLease, Unavailable> {
        self.sweeper.call_once(|| self.start_sweeper());
        let mut slots = self.slots();
        let slots = slots.as_mut().ok_or(Unavailable::ShuttingDown)?;
        let find = |configuration: Option<Digest>| {
            slots.iter().position(|slot| {
                (slot.scope, slot.configuration) == (launch.scope, configuration)
                    && (wanted.is_none() || slot.leases == 0)
                    && !slot.is_spent(&self.limits)
            })
        };
        let index = find(wanted).or_else(|| find(None)).unwrap_or_else(|| {
            slots.push(Slot::new(launch));
            slots.len() - 1
        });
        let slot = &mut slots[index];
        if slot.configuration.is_some() && slot.last_user.as_ptr() != Arc::as_ptr(launch) {
            launch.reused.store(true, Ordering::Relaxed);
        }
        slot.configuration = wanted;
        slot.retired = wanted.is_some() && !launch.keep_warm;
        slot.leases += 1;
        slot.last_user = Arc::downgrade(launch);
        Ok(ProcessLease { fleet: self.clone(), launch: launch.clone(), process: slot.process.clone() })
    }

    fn start_sweeper(self: &Arc<Self>) {
        let fleet = Arc::downgrade(self);
        let pause = (self.limits.idle_timeout / 4).clamp(Duration::from_millis(50), Duration::from_secs(2));
        tokio::spawn(async move {
            loop {
                match fleet.upgrade() {
                    Some(fleet) => fleet.sweep(),
                    None => return,
                }
                tokio::time::sleep(pause).await;
            }
        });
    }

    fn sweep(&self) {
        let mut slots = self.slots();
        let Some(slots) = slots.as_mut() else { return };
        slots.retain(|slot| {
            // A root that was planned in a temporary folder never comes back to it.
            let is_forsaken = slot.last_used.elapsed() >= self.limits.idle_timeout || !slot.folder.exists();
            slot.leases > 0 || !((slot.is_idle() && is_forsaken) || slot.is_spent(&self.limits))
        });
        slots.sort_by_key(|slot| slot.last_used);
        let mut total: u64 = slots.iter().map(Slot::memory).sum();
        slots.retain(|slot| {
            let evicted = total > self.limits.memory_budget && slot.is_idle();
            if evicted {
                total = total.saturating_sub(slot.memory());
            }
            !evicted
        });
    }

    fn slots(&self) -> MutexGuard<'_, Option<Vec<Slot>>> {
        self.slots.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ProcessLease {
    pub async fn process(&self) -> Result<&Process, Unavailable> {
        self.process.get_or_try_init(|| self.launch.start()).await
    }

    pub async fn call(&self, path: &str, body: Bytes) -> Result<Reply, Unavailable> {
        let process = self.process().await?;
        self.update(|slot| slot.unanswered += 1);
        let reply = process.call(path, body).await.map_err(|why| self.launch.problem(why))?;
        self.update(|slot| slot.unanswered -= 1);
        Ok(reply)
    }

    /// The process ends with this lease.
    pub fn retire(&self) {
        self.update(|slot| slot.retired = true);
    }

    fn update(&self, change: impl FnOnce(&mut Slot)) {
        let mut slots = self.fleet.slots();
        let ours = slots.iter_mut().flatten().find(|slot| Arc::ptr_eq(&slot.process, &self.process));
        if let Some(slot) = ours {
            change(slot);
        }
    }
}

impl Drop for ProcessLease {
    fn drop(&mut self) {
        let mut was_configured = false;
        self.update(|slot| {
            slot.leases -= 1;
            slot.last_used = Instant::now();
            slot.retired |= slot.leases == 0 && slot.unanswered > 0;
            was_configured = slot.configuration.is_some();
        });
        // An unconfigured process is leased call by call, which is too often to measure memory.
        if was_configured {
            self.fleet.sweep();
        }
    }
}

impl Slot {
    fn new(launch: &Launch) -> Slot {
        Slot {
            process: Arc::default(),
            scope: launch.scope,
            configuration: None,
            folder: launch.working_dir.clone(),
            leases: 0,
            unanswered: 0,
            retired: false,
            last_user: Weak::new(),
            born: Instant::now(),
            last_used: Instant::now(),
        }
    }

    fn is_idle(&self) -> bool {
        self.leases == 0 && !self.is_between_calls()
    }

    /// Ending such a process would have the engine's next call start another.
    fn is_between_calls(&self) -> bool {
        self.configuration.is_none() && self.last_user.strong_count() > 0
    }

    fn is_spent(&self, limits: &Limits) -> bool {
        let too_old = self.born.elapsed() >= limits.max_age && !self.is_between_calls();
        self.retired || too_old || self.process.get().is_some_and(Process::has_ended)
    }

    fn memory(&self) -> u64 {
        self.process.get().map_or(0, Process::memory)
    }
}
