//! Sends what the outbox holds: on each channel what is urgent first and the rest in order, and on all channels side by side.
//!
//! Delivery is at least once. An alert is marked as delivered only after its service took it, so a
//! crash or a lost answer between the two sends it again.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::notify::{Channel, LONGEST_SEND, SendError, Sent};
use crate::store::outbox::{ClaimedAlert, ClaimedEdit, DeliveryOutcome, NextAlert, NextEdit};
use crate::store::{Store, StoreError, within};

/// A claim outlasts any attempt, so only a dead or frozen sender loses one.
const LEASE: Duration = LONGEST_SEND.saturating_add(Duration::from_secs(10));
const FIRST_BACKOFF: Duration = Duration::from_secs(1);
const LONGEST_BACKOFF: Duration = Duration::from_secs(10 * 60);
/// About a day of failures. After that, one alert must not hold up the ones behind it.
const MOST_ATTEMPTS: i64 = 150;
/// How often the daemon looks for due digests and for alerts that other processes queued.
const POLL: Duration = Duration::from_secs(5);
/// Another sender's claim usually ends long before it runs out.
const POLL_WHILE_BUSY: Duration = Duration::from_millis(500);
/// How long an attempt may go on once the daemon is stopping.
const GRACE: Duration = Duration::from_secs(5);
const PATIENCE_FOR_THE_DATABASE: Duration = Duration::from_secs(90);
/// The services tolerate so many messages in a row before their rate applies.
const BURST: usize = 10;
/// Slack takes about 50 edits a minute.
const PACE_OF_EDITS: Duration = Duration::from_millis(1_500);
/// About eight minutes of failures. After that its all-clears are posted, where a failure shows in the status.
const MOST_ATTEMPTS_AT_AN_EDIT: i64 = 10;

/// Delivers for a one-off command. A channel that takes its alerts gets them all; one that does not is
/// retried while `patience` lasts, and the rest stays queued. `Store::outbox_status` tells which.
pub async fn flush(store: &Store, channels: &[Channel], patience: Duration) -> Result<(), StoreError> {
    let (started, never) = (Instant::now(), &CancellationToken::new());
    let senders = channels.iter().map(|channel| async move {
        let mut sender = Sender { store, channel, stop: never, is_fresh: true };
        while let Some(wait) = sender.drain().await? {
            if started.elapsed() + wait > patience {
                break;
            }
            sleep(wait).await;
        }
        Ok(())
    });
    join_all(senders).await.into_iter().collect()
}

/// Delivers until `stop`, waiting out any failure of the database. `wake` says that something was queued.
pub async fn run(store: Store, channels: Vec<Channel>, wake: Arc<Notify>, stop: CancellationToken) {
    let (wake_all, woken) = watch::channel(());
    let relay = stop.run_until_cancelled(async {
        loop {
            wake.notified().await;
            wake_all.send_replace(());
        }
    });
    let senders = channels
        .iter()
        .map(|channel| Sender { store: &store, channel, stop: &stop, is_fresh: true }.serve(woken.clone()));
    tokio::join!(relay, join_all(senders));
}

/// Works through one channel's queue.
struct Sender<'a> {
    store: &'a Store,
    channel: &'a Channel,
    stop: &'a CancellationToken,
    /// It has yet to try the channel, so an earlier process's backoff does not bind it.
    is_fresh: bool,
}

impl Sender<'_> {
    async fn serve(mut self, mut woken: watch::Receiver<()>) {
        while !self.stop.is_cancelled() {
            let wait = self.drain().await.unwrap_or_else(|error| {
                tracing::warn!(channel = self.channel.name(), "alerts wait for the database: {error}");
                None
            });
            tokio::select! {
                () = sleep(wait.map_or(POLL, |wait| wait.min(POLL))) => {}
                _ = woken.changed() => {}
                () = self.stop.cancelled() => {}
            }
        }
    }

    /// Does all that can be done now. Gives how long the next alert or edit must wait, if one is left.
    async fn drain(&mut self) -> Result<Option<Duration>, StoreError> {
        loop {
            // Alerts go first, and again after each edit.
            let wait = self.send_alerts().await?;
            if self.stop.is_cancelled() {
                return Ok(wait);
            }
            let next = self.store.claim_edit(self.channel.name(), LEASE);
            match within(PATIENCE_FOR_THE_DATABASE, next).await? {
                NextEdit::Make(claim) => self.edit(&claim).await?,
                NextEdit::Wait(pause) => return Ok(Some(wait.map_or(pause, |wait| wait.min(pause)))),
                NextEdit::Idle => return Ok(wait),
            }
        }
    }

    async fn edit(&self, claim: &ClaimedEdit) -> Result<(), StoreError> {
        let (channel, attempt) = (self.channel.name(), claim.attempt);
        let was_made = match self.within_grace(self.channel.edit(&claim.edit)).await {
            Ok(()) => true,
            Err(SendError::Transient { cause, retry_after }) if attempt < MOST_ATTEMPTS_AT_AN_EDIT => {
                tracing::warn!(channel, attempt, "message not edited yet: {cause}");
                let wait = backoff(attempt).max(retry_after);
                return within(PATIENCE_FOR_THE_DATABASE, self.store.postpone_edit(claim, wait)).await;
            }
            Err(error) => {
                tracing::warn!(
                    channel,
                    attempt,
                    "message not edited, so any all-clear in it is posted: {error}"
                );
                false
            }
        };
        within(PATIENCE_FOR_THE_DATABASE, self.store.finish_edit(claim, was_made, PACE_OF_EDITS)).await
    }

    async fn within_grace<T>(
        &self,
        attempt: impl Future<Output = Result<T, SendError>>,
    ) -> Result<T, SendError> {
        let out_of_grace = async {
            self.stop.cancelled().await;
            sleep(GRACE).await;
        };
        tokio::select! {
            outcome = attempt => outcome,
            () = out_of_grace => Err(SendError::transient("driftd stopped before the answer came")),
        }
    }

    /// Gives how long the next alert must wait, if one is left.
    async fn send_alerts(&mut self) -> Result<Option<Duration>, StoreError> {
        let name = self.channel.name();
        let digests = async { self.store.queue_digests(name, self.store.now().await?).await };
        within(PATIENCE_FOR_THE_DATABASE, digests).await?;
        let mut attempts = 0;
        while !self.stop.is_cancelled() {
            let next = self.store.claim_alert(name, LEASE, self.is_fresh);
            let claim = match within(PATIENCE_FOR_THE_DATABASE, next).await? {
                NextAlert::Send(claim) => claim,
                NextAlert::Busy => return Ok(Some(POLL_WHILE_BUSY)),
                NextAlert::Wait(wait) => return Ok(Some(wait)),
                NextAlert::Idle => break,
            };
            self.is_fresh = false;
            let outcome = self.attempt(&claim).await;
            within(PATIENCE_FOR_THE_DATABASE, self.store.record_delivery(&claim, &outcome)).await?;
            attempts += 1;
            if attempts >= BURST {
                self.stop.run_until_cancelled(sleep(self.channel.pace())).await;
            }
        }
        Ok(None)
    }

    async fn attempt(&self, claim: &ClaimedAlert) -> DeliveryOutcome {
        let mut posts = claim.posts.clone();
        let sent = self.within_grace(self.channel.send(&claim.delivery, &claim.alert, &mut posts)).await;
        let (channel, attempt) = (self.channel.name(), claim.attempt);
        match sent {
            Ok(Sent { warning, edits }) => {
                match &warning {
                    Some(warning) => tracing::warn!(channel, "alert delivered, but {warning}"),
                    None => tracing::info!(channel, "alert delivered"),
                }
                DeliveryOutcome::Delivered { posts, edits, warning }
            }
            Err(SendError::Transient { cause, retry_after }) if attempt < MOST_ATTEMPTS => {
                tracing::warn!(channel, attempt, "alert not delivered, and still queued: {cause}");
                DeliveryOutcome::Postponed { error: cause, backoff: backoff(attempt), retry_after }
            }
            Err(error) => {
                tracing::error!(channel, attempt, "alert not delivered, and given up: {error}");
                DeliveryOutcome::Failed { error: error.to_string() }
            }
        }
    }
}

fn backoff(attempt: i64) -> Duration {
    (FIRST_BACKOFF * (1 << (attempt - 1).clamp(0, 16))).min(LONGEST_BACKOFF)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backoff_doubles_up_to_its_cap_and_lasts_about_a_day() {
        let waits: Vec<u64> = (1..MOST_ATTEMPTS).map(|attempt| backoff(attempt).as_secs()).collect();
        assert_eq!(waits[..4], [1, 2, 4, 8]);
        assert_eq!(waits.last(), Some(&600));
        assert_eq!(waits.iter().sum::<u64>() / 3600, 23);
    }
}
