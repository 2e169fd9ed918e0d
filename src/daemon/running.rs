//! The scans that this process is running, and the stacks that rest because their last scan left no record.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use tokio::task::{Id, JoinSet};
use tokio::time::Instant;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum ScanEnd {
    Recorded,
    /// The database still has the stack as due, and knows of no failure to back off from.
    Unrecorded,
}

#[derive(Default)]
pub(super) struct RunningScans {
    tasks: JoinSet<ScanEnd>,
    stacks: HashMap<Id, String>,
    resting_until: BTreeMap<String, Instant>,
}

impl RunningScans {
    pub fn count(&self) -> usize {
        self.tasks.len()
    }

    pub fn may_start(&self, stack: &str) -> bool {
        let is_resting = self.resting_until.get(stack).is_some_and(|until| Instant::now() < *until);
        !is_resting && self.stacks.values().all(|running| running != stack)
    }

    pub fn start(&mut self, stack: &str, scan: impl Future<Output = ScanEnd> + Send + 'static) {
        self.resting_until.remove(stack);
        self.stacks.insert(self.tasks.spawn(scan).id(), stack.to_owned());
    }

    /// Waits for a scan to end, and names its stack. None at once if none is running. Cancelling it loses nothing.
    pub async fn next_ended(&mut self, rest: Duration) -> Option<String> {
        let ended = self.tasks.join_next_with_id().await?;
        let (id, end) = ended.unwrap_or_else(|panic| (panic.id(), ScanEnd::Unrecorded));
        let stack = self.stacks.remove(&id)?;
        if end == ScanEnd::Unrecorded {
            self.resting_until.insert(stack.clone(), Instant::now() + rest);
        }
        Some(stack)
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{advance, sleep};

    use super::*;

    const REST: Duration = Duration::from_secs(60);

    #[tokio::test(start_paused = true)]
    async fn a_stack_is_not_scanned_twice_at_once_and_rests_only_after_a_scan_that_left_no_record() {
        // None stands for a scan that panics.
        for (end, rests) in
            [(Some(ScanEnd::Recorded), false), (Some(ScanEnd::Unrecorded), true), (None, true)]
        {
            let mut running = RunningScans::default();
            running.start("prod", async move {
                sleep(Duration::from_secs(600)).await;
                end.unwrap()
            });
            assert!(!running.may_start("prod") && running.may_start("other"));
            assert_eq!(running.next_ended(REST).await.as_deref(), Some("prod"));
            advance(REST - Duration::from_secs(1)).await;
            assert_eq!((running.count(), running.may_start("prod")), (0, !rests), "{end:?}");
            advance(Duration::from_secs(1)).await;
            assert!(running.may_start("prod"));
        }
    }
}
