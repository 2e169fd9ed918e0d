//! Keeping long computations off the runtime's threads, which renew leases and answer requests.

use tokio::runtime::{Handle, RuntimeFlavor};

/// Computes in place, after handing this thread's other tasks to another.
pub(super) fn compute<T>(work: impl FnOnce() -> T) -> T {
    match Handle::current().runtime_flavor() {
        RuntimeFlavor::CurrentThread => work(),
        _ => tokio::task::block_in_place(work),
    }
}

/// Runs `work` to its end on a thread of its own, where whatever it computes holds up nothing else.
/// None if the runtime shuts down first.
pub(super) async fn on_own_thread<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> Option<T> {
    let (runtime, work) = (Handle::current(), Box::pin(work));
    match tokio::task::spawn_blocking(move || runtime.block_on(work)).await {
        Ok(outcome) => Some(outcome),
        Err(error) => error.try_into_panic().ok().map(|panic| std::panic::resume_unwind(panic)),
    }
}
