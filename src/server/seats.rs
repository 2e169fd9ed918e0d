//! The cap on connections, which leaves open files for the scans.
//!
//! At the cap, a new connection takes the seat of the one that has been idle longest. A request under way keeps its
//! seat, so requests may have only a share of them: there is always one for a probe.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};
use std::time::Duration;

use nix::unistd::{SysconfVar, sysconf};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

const MOST: usize = 1024;
const FEWEST: usize = 8;
/// A connection has this long to send its request before it can lose its seat.
const GRACE: Duration = Duration::from_millis(100);
/// And this long to take more of its answer.
const PATIENCE_FOR_READERS: Duration = Duration::from_secs(30);
const LOOK_AGAIN: Duration = Duration::from_millis(10);
const WARN_EVERY: Duration = Duration::from_secs(60);

pub struct Seats {
    hall: Arc<Hall>,
    warned_at: Option<Instant>,
}

/// Free again when its last clone is dropped.
#[derive(Clone)]
pub struct Seat(Arc<Ticket>);

/// A request under way, until it is dropped.
pub struct Turn(Seat);

/// A connection that tells its seat how its answers are being taken.
pub struct Watched<S> {
    stream: S,
    seat: Seat,
}

struct Hall {
    seats: Mutex<Vec<Option<Guest>>>,
}

struct Ticket {
    hall: Arc<Hall>,
    number: usize,
    evicted: CancellationToken,
}

struct Guest {
    is_asking: bool,
    /// Part of an answer waits for the client to read on.
    is_reading: bool,
    active_at: Instant,
    evicted: CancellationToken,
}

impl Seats {
    pub fn within_the_limit_on_open_files() -> Seats {
        let open_files = sysconf(SysconfVar::OPEN_MAX).ok().flatten().and_then(|most| most.try_into().ok());
        Seats::new(most_for(open_files))
    }

    fn new(most: usize) -> Seats {
        let seats = Mutex::new(std::iter::repeat_with(|| None).take(most).collect());
        Seats { hall: Arc::new(Hall { seats }), warned_at: None }
    }

    pub fn most(&self) -> usize {
        self.hall.seats().len()
    }

    pub async fn take(&mut self) -> Seat {
        loop {
            if let Some(seat) = self.take_a_free_one() {
                return seat;
            }
            if self.warned_at.is_none_or(|at| at.elapsed() >= WARN_EVERY) {
                self.warned_at = Some(Instant::now());
                tracing::warn!("{} connections are open, which is the cap; idle ones make way", self.most());
            }
            self.hall.evict_the_idlest();
            sleep(LOOK_AGAIN).await;
        }
    }

    fn take_a_free_one(&self) -> Option<Seat> {
        let mut seats = self.hall.seats();
        let number = seats.iter().position(Option::is_none)?;
        let evicted = CancellationToken::new();
        let active_at = Instant::now();
        seats[number] =
            Some(Guest { is_asking: false, is_reading: false, active_at, evicted: evicted.clone() });
        Some(Seat(Arc::new(Ticket { hall: self.hall.clone(), number, evicted })))
    }
}

/// A quarter of the open files. None stands for no limit.
fn most_for(open_files: Option<usize>) -> usize {
    open_files.map_or(MOST, |files| (files / 4).clamp(FEWEST, MOST))
}

/// How many seats may be busy for a request to this path to be let in. A deploy's state comes before a page.
fn share_for(path: &str, seats: usize) -> usize {
    match path {
        "/healthz" | "/readyz" => seats,
        _ if path.starts_with("/state/") => seats * 7 / 8,
        _ => seats / 2,
    }
}

impl Hall {
    fn seats(&self) -> MutexGuard<'_, Vec<Option<Guest>>> {
        self.seats.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Several at once, so that a long queue costs few pauses.
    fn evict_the_idlest(&self) {
        let seats = self.seats();
        let mut idle: Vec<&Guest> = seats.iter().flatten().filter(|guest| guest.can_make_way()).collect();
        idle.sort_by_key(|guest| guest.active_at);
        for guest in idle.into_iter().take(seats.len() / FEWEST) {
            guest.evicted.cancel();
        }
    }
}

impl Guest {
    fn can_make_way(&self) -> bool {
        !self.is_asking
            && self.active_at.elapsed() >= if self.is_reading { PATIENCE_FOR_READERS } else { GRACE }
    }

    fn is_busy(&self) -> bool {
        self.is_asking || (self.is_reading && !self.can_make_way())
    }
}

impl Seat {
    /// Cancelled when the connection must be closed.
    pub fn evicted(&self) -> CancellationToken {
        self.0.evicted.clone()
    }

    pub fn watch<S>(&self, stream: S) -> Watched<S> {
        Watched { stream, seat: self.clone() }
    }

    /// None if the request is to be refused.
    pub fn admit(&self, path: &str) -> Option<Turn> {
        let mut seats = self.0.hall.seats();
        let busy = seats.iter().flatten().filter(|guest| guest.is_busy()).count();
        if self.0.evicted.is_cancelled() || busy >= share_for(path, seats.len()) {
            return None;
        }
        seats[self.0.number].as_mut()?.is_asking = true;
        Some(Turn(self.clone()))
    }

    fn update(&self, change: impl FnOnce(&mut Guest)) {
        if let Some(guest) = &mut self.0.hall.seats()[self.0.number] {
            change(guest);
        }
    }

    fn note_write<T>(&self, outcome: Poll<T>) -> Poll<T> {
        self.update(|guest| {
            guest.is_reading = outcome.is_pending();
            if outcome.is_ready() {
                guest.active_at = Instant::now();
            }
        });
        outcome
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.0.update(|guest| (guest.is_asking, guest.active_at) = (false, Instant::now()));
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.hall.seats()[self.number] = None;
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Watched<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        into: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(task, into)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Watched<S> {
    fn poll_write(mut self: Pin<&mut Self>, task: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let outcome = Pin::new(&mut self.stream).poll_write(task, bytes);
        self.seat.note_write(outcome)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        pieces: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let outcome = Pin::new(&mut self.stream).poll_write_vectored(task, pieces);
        self.seat.note_write(outcome)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(task)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(task)
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use tokio::io::AsyncWriteExt;
    use tokio::time::advance;

    use super::*;

    async fn full_hall() -> (Seats, Vec<Seat>) {
        let (mut seats, mut taken) = (Seats::new(FEWEST), Vec::new());
        for _ in 0..FEWEST {
            taken.push(seats.take().await);
            advance(Duration::from_millis(1)).await;
        }
        (seats, taken)
    }

    /// After one more has asked for a seat.
    fn evicted(seats: &mut Seats, taken: &[Seat]) -> Vec<usize> {
        assert!(seats.take().now_or_never().is_none());
        (0..taken.len()).filter(|number| taken[*number].evicted().is_cancelled()).collect()
    }

    #[test]
    fn the_cap_is_a_quarter_of_the_open_files_within_bounds() {
        assert_eq!([Some(16), Some(1024), Some(524_288), None].map(most_for), [8, 256, 1024, 1024]);
    }

    #[tokio::test(start_paused = true)]
    async fn the_longest_idle_makes_way_but_no_newcomer_request_or_answer_under_way() {
        let (mut seats, mut taken) = full_hall().await;
        assert_eq!(evicted(&mut seats, &taken), [0; 0]);

        let _upload = taken[0].admit("/state/prod").unwrap();
        let (ours, _theirs) = tokio::io::duplex(4);
        let mut download = taken[1].watch(ours);
        assert!(download.write_all(b"more than the client reads").now_or_never().is_none());
        drop(taken[2].admit("/healthz"));
        advance(GRACE).await;
        assert_eq!(evicted(&mut seats, &taken), [3]);
        assert!(taken[3].admit("/healthz").is_none());

        taken.remove(3);
        taken.push(seats.take().await);
        for seat in &taken[2..] {
            drop(seat.admit("/healthz"));
        }
        advance(PATIENCE_FOR_READERS).await;
        assert_eq!(evicted(&mut seats, &taken), [1]);
    }

    #[tokio::test(start_paused = true)]
    async fn pages_leave_room_for_hosted_state_and_both_for_the_probes() {
        let (_seats, taken) = full_hall().await;
        let mut turns = Vec::new();
        for (path, most) in [("/login", 4), ("/state/prod", 7), ("/readyz", 8)] {
            let more: Vec<Turn> = taken[turns.len()..].iter().map_while(|seat| seat.admit(path)).collect();
            turns.extend(more);
            assert_eq!(turns.len(), most, "{path}");
        }
        turns.clear();
        assert!(taken[0].admit("/login").is_some());
    }
}
