//! Shows an engine's output as it comes, without standing between the engine and its files.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

const POLL: Duration = Duration::from_millis(100);

/// Copies to stderr until it is dropped, and then what is left.
pub struct Tee(Option<(Sender<()>, JoinHandle<()>)>);

impl Tee {
    pub fn to_stderr(files: [&File; 2]) -> Tee {
        let mut files: Vec<(File, u64)> =
            files.iter().filter_map(|file| Some((file.try_clone().ok()?, 0))).collect();
        let (stop, stopped) = channel();
        let copying = std::thread::spawn(move || {
            let mut buffer = [0; 8192];
            let mut is_last = false;
            while !is_last {
                is_last = stopped.recv_timeout(POLL) != Err(RecvTimeoutError::Timeout);
                for (file, offset) in &mut files {
                    while let Ok(length @ 1..) = file.read_at(&mut buffer, *offset) {
                        *offset += length as u64;
                        // A reader that has gone must not disturb the apply.
                        _ = std::io::stderr().write_all(&buffer[..length]);
                    }
                }
            }
        });
        Tee(Some((stop, copying)))
    }
}

impl Drop for Tee {
    fn drop(&mut self) {
        if let Some((stop, copying)) = self.0.take() {
            drop(stop);
            _ = copying.join();
        }
    }
}
