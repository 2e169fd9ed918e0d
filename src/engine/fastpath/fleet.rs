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
    members: Mutex<Option<Vec<Member>>>,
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
pub struct Lease {
    fleet: Arc<Fleet>,
    launch: Arc<Launch>,
    process: Arc<OnceCell<Process>>,
}

struct Member {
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
        Arc::new(Fleet { limits, members: Mutex::new(Some(Vec::new())), sweeper: Once::new() })
    }

    pub fn unconfigured(self: &Arc<Self>, launch: &Arc<Launch>) -> Result<Lease, Unavailable> {
        self.lease(launch, None)
    }

    /// The caller sends the `ConfigureProvider` request with this digest, even to a process that has had it:
    /// that is when a provider reads its credentials.
    pub fn configured(self: &Arc<Self>, launch: &Arc<Launch>, request: Digest) -> Result<Lease, Unavailable> {
        self.lease(launch, Some(request))
    }

    pub fn running(&self) -> Vec<RunningProvider> {
        let describe = |member: &Member| {
            let process = member.process.get().filter(|process| !process.has_ended())?;
            Some(RunningProvider {
                pid: process.pid,
                configured: member.configuration.is_some(),
                in_use: member.leases > 0,
                retired: member.retired,
                memory: process.memory(),
            })
        };
        self.members().iter().flatten().filter_map(describe).collect()
    }

    /// No process of this scope serves anybody new.
    pub fn retire(&self, launch: &Launch) {
        for member in self.members().iter_mut().flatten().filter(|member| member.scope == launch.scope) {
            member.retired = true;
        }
        self.sweep();
    }

    pub async fn shut_down(&self) {
        let members = self.members().take().unwrap_or_default();
        let processes = members.iter().filter_map(|member| member.process.get());
        futures_util::future::join_all(processes.map(Process::end)).await;
    }

    fn lease(self: &Arc<Self>, launch: &Arc<Launch>, wanted: Option<Digest>) -> Result<Lease, Unavailable> {
        self.sweeper.call_once(|| self.start_sweeper());
        let mut members = self.members();
        let members = members.as_mut().ok_or(Unavailable::ShuttingDown)?;
        let find = |configuration: Option<Digest>| {
            members.iter().position(|member| {
                (member.scope, member.configuration) == (launch.scope, configuration)
                    && (wanted.is_none() || member.leases == 0)
                    && !member.is_spent(&self.limits)
            })
        };
        let index = find(wanted).or_else(|| find(None)).unwrap_or_else(|| {
            members.push(Member::new(launch));
            members.len() - 1
        });
        let member = &mut members[index];
        if member.configuration.is_some() && member.last_user.as_ptr() != Arc::as_ptr(launch) {
            launch.reused.store(true, Ordering::Relaxed);
        }
        member.configuration = wanted;
        member.retired = wanted.is_some() && !launch.keep_warm;
        member.leases += 1;
        member.last_user = Arc::downgrade(launch);
        Ok(Lease { fleet: self.clone(), launch: launch.clone(), process: member.process.clone() })
    }

    fn start_sweeper(self: &Arc<Self>) {
        let fleet = Arc::downgrade(self);
        let pause = (self.limits.idle_timeout / 4).clamp(Duration::from_millis(50), Duration::from_secs(2));
        tokio::spawn(async move {
            while fleet.upgrade().map(|fleet| fleet.sweep()).is_some() {
                tokio::time::sleep(pause).await;
            }
        });
    }

    fn sweep(&self) {
        let mut members = self.members();
        let Some(members) = members.as_mut() else { return };
        members.retain(|member| {
            // A root that was planned in a temporary folder never comes back to it.
            let is_forsaken =
                member.last_used.elapsed() >= self.limits.idle_timeout || !member.folder.exists();
            member.leases > 0 || !((member.is_idle() && is_forsaken) || member.is_spent(&self.limits))
        });
        members.sort_by_key(|member| member.last_used);
        let mut total: u64 = members.iter().map(Member::memory).sum();
        members.retain(|member| {
            let evicted = total > self.limits.memory_budget && member.is_idle();
            if evicted {
                total = total.saturating_sub(member.memory());
            }
            !evicted
        });
    }

    fn members(&self) -> MutexGuard<'_, Option<Vec<Member>>> {
        self.members.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Lease {
    pub async fn process(&self) -> Result<&Process, Unavailable> {
        self.process.get_or_try_init(|| self.launch.start()).await
    }

    pub async fn call(&self, path: &str, body: Bytes) -> Result<Reply, Unavailable> {
        let process = self.process().await?;
        self.update(|member| member.unanswered += 1);
        let reply = process.call(path, body).await.map_err(|why| self.launch.problem(why))?;
        self.update(|member| member.unanswered -= 1);
        Ok(reply)
    }

    /// The process ends with this lease.
    pub fn retire(&self) {
        self.update(|member| member.retired = true);
    }

    fn update(&self, change: impl FnOnce(&mut Member)) {
        let mut members = self.fleet.members();
        let ours = members.iter_mut().flatten().find(|member| Arc::ptr_eq(&member.process, &self.process));
        ours.map(change);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut was_configured = false;
        self.update(|member| {
            member.leases -= 1;
            member.last_used = Instant::now();
            member.retired |= member.leases == 0 && member.unanswered > 0;
            was_configured = member.configuration.is_some();
        });
        // An unconfigured process is leased call by call, which is too often to measure memory.
        if was_configured {
            self.fleet.sweep();
        }
    }
}

impl Member {
    fn new(launch: &Launch) -> Member {
        Member {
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
