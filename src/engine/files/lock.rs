//! Locks that keep tasks, and the driftd processes that share a data directory, out of each other's folders.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::engine::EngineError;

const POLL: Duration = Duration::from_millis(50);

/// Held until the file is dropped.
pub async fn exclusively(path: &Path, stop: &CancellationToken) -> Result<File, EngineError> {
    loop {
        if let Some(file) = if_free(path).map_err(EngineError::io("lock", path))? {
            return Ok(file);
        }
        stop.run_until_cancelled(tokio::time::sleep(POLL)).await.ok_or(EngineError::Stopped)?;
    }
}

pub fn if_free(path: &Path) -> io::Result<Option<File>> {
    let file = File::create(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}
