//! What data sources have answered during one pass, so that its later plans do not read them again.
//!
//! A read can have effects: Vault makes a database user for each. The answers are kept in memory only.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::cache::{Digest, digest_of};
use super::wire::Reply;

/// Credentials expire.
const GOOD_FOR: Duration = Duration::from_secs(10 * 60);

/// By the digest of the provider, its configuration and the request. Clones share them.
#[derive(Clone, Default)]
pub struct Answers(Arc<Mutex<Vec<(Digest, Instant, Reply)>>>);

/// One engine run's use of them. Each is given once, so two blocks that ask alike still get two answers.
pub struct Replay {
    answers: Answers,
    unused: Mutex<HashMap<Digest, VecDeque<Reply>>>,
    was_used: AtomicBool,
}

impl Answers {
    pub fn forget(&self) {
        locked(&self.0).clear();
    }

    pub(super) fn keep(&self, request: Digest, reply: &Reply) {
        locked(&self.0).push((request, Instant::now(), reply.clone()));
    }

    pub(super) fn replay(&self) -> Replay {
        let mut unused = HashMap::<_, VecDeque<_>>::new();
        let mut answers = locked(&self.0);
        answers.retain(|(_, given, _)| given.elapsed() < GOOD_FOR);
        for (request, _, reply) in answers.iter() {
            unused.entry(*request).or_default().push_back(reply.clone());
        }
        Replay { answers: self.clone(), unused: Mutex::new(unused), was_used: AtomicBool::new(false) }
    }
}

impl Replay {
    pub fn take(&self, request: &Digest) -> Option<Reply> {
        let reply = locked(&self.unused).get_mut(request)?.pop_front()?;
        self.was_used.store(true, Ordering::Relaxed);
        Some(reply)
    }

    pub fn keep(&self, request: Digest, reply: &Reply) {
        self.answers.keep(request, reply);
    }

    pub fn was_used(&self) -> bool {
        self.was_used.load(Ordering::Relaxed)
    }
}

pub(super) fn request_digest(provider: &str, configuration: &Digest, body: &[u8]) -> Digest {
    digest_of([provider.as_bytes(), configuration, body])
}

fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
