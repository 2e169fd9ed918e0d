//! What a cached plan was made for, and when.

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use crate::ops::snapshot::Snapshot;
use crate::ops::stack::OpenStack;
use crate::store::StoreError;

#[derive(Serialize, Deserialize)]
pub(super) struct Stamp {
    /// A keyed digest, since variables can be secrets.
    made_for: String,
    made_at: DateTime<Utc>,
}

impl Stamp {
    /// For a plan made now. It changes with the code, the variables, the engine, the state and `premises`.
    pub async fn now(
        stack: &OpenStack<'_>,
        snapshot: &Snapshot<'_>,
        premises: &str,
    ) -> Result<Stamp, StoreError> {
        let made_for =
            stack.context.key.digest(&(stack.root.fingerprint() + &snapshot.state_digest + premises));
        Ok(Stamp { made_for, made_at: stack.context.store.now().await? })
    }

    /// Whether a plan that was stamped `earlier`, and is good for so long, saves making this one.
    pub fn is_met_by(&self, earlier: &Stamp, good_for: TimeDelta) -> bool {
        self.is_for_the_same(earlier) && self.made_at - earlier.made_at < good_for
    }

    pub fn is_for_the_same(&self, other: &Stamp) -> bool {
        self.made_for == other.made_for
    }
}
