//! Where a daemon keeps each stack's recording from one scan to the next.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use chrono::{DateTime, Utc};

use super::tape::Call;
use crate::drift::recording::Recording;
use crate::engine::root::TextDigest;

/// Clones share them.
#[derive(Clone, Default)]
pub struct Recordings(Arc<Mutex<HashMap<String, Kept>>>);

/// A recording holds only for as long as this stays the same.
#[derive(Clone, PartialEq)]
pub struct Premise {
    pub state: TextDigest,
    pub root: [u8; 32],
}

struct Kept {
    premise: Premise,
    recording: Recording<Call>,
    bytes: usize,
    probed_at: DateTime<Utc>,
}

impl Recordings {
    /// It is the scan's own until that gives it back, so a scan that fails leaves none, and one that overlaps finds none.
    pub fn take(&self, stack: &str, premise: &Premise) -> Recording<Call> {
        let kept = self.all().remove(stack).filter(|kept| kept.premise == *premise);
        kept.map(|kept| kept.recording).unwrap_or_default()
    }

    /// False if all would then take more than `most_bytes`. Those that are kept stay: stacks take turns, so making
    /// room would only drop each recording before its use.
    pub fn keep(&self, stack: &str, premise: Premise, recording: Recording<Call>, most_bytes: usize) -> bool {
        let Some(probed_at) = recording.last_probed_at() else { return true };
        let (bytes, mut all) = (recording.bytes(), self.all());
        all.remove(stack);
        let fits = all.values().map(|kept| kept.bytes).sum::<usize>() + bytes <= most_bytes;
        if fits {
            all.insert(stack.to_owned(), Kept { premise, recording, bytes, probed_at });
        }
        fits
    }

    pub fn forget(&self, stack: &str) {
        self.all().remove(stack);
    }

    pub fn forget_those_before(&self, time: DateTime<Utc>) {
        self.all().retain(|_, kept| kept.probed_at >= time);
    }

    fn all(&self) -> MutexGuard<'_, HashMap<String, Kept>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
