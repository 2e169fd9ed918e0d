//! A scan's state and plans show most objects several times. What is learnt from one is learnt once.

use std::collections::HashSet;
use std::hash::{Hash, Hasher};

use sha2::{Digest as _, Sha256};

use super::marks::Marks;
use crate::text::Memo;

/// Of all that some work depends on. It never leaves the process.
pub(super) type Digest = [u8; 32];

#[derive(Clone, Default)]
pub(in crate::drift) struct Repeats {
    /// The objects whose secrets have been taken in.
    pub(super) learnt: HashSet<Digest>,
    /// The objects in which no path had to be noted.
    pub(super) without_paths: HashSet<Digest>,
    pub(super) marks_of_large_texts: Memo<Digest, Marks>,
}

pub(super) fn digest(premises: &impl Hash) -> Digest {
    let mut hasher = Digester(Sha256::new());
    premises.hash(&mut hasher);
    hasher.0.finalize().into()
}

/// No two objects may pass for one, as they can with a hash of 64 bits.
struct Digester(Sha256);

impl Hasher for Digester {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        self.0.clone().finalize().iter().fold(0, |hash, byte| hash << 8 | u64::from(*byte))
    }
}
