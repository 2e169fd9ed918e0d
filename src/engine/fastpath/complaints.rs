//! The errors that a provider logs while it lists. Many lists skip an object that they cannot read, and say
//! so nowhere else. The rest of the log is thrown away.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::Value;
use tokio::io::Interest;

const LONGEST_LINE: usize = 64 << 10;
/// For each type. One reason is all that is shown.
const MOST_KEPT: usize = 100;

pub struct Complaints {
    log: UnixStream,
    heard: Mutex<Heard>,
}

#[derive(Default)]
struct Heard {
    line: Vec<u8>,
    /// By the type that was being listed: how many so far, and the latest ones.
    by_type: BTreeMap<String, (usize, Vec<String>)>,
}

impl Complaints {
    /// Also gives the provider's standard error. It listens until that is closed.
    pub fn listen() -> io::Result<(Arc<Complaints>, OwnedFd)> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        let watch = tokio::net::UnixStream::from_std(ours.try_clone()?)?;
        let complaints = Arc::new(Complaints { log: ours, heard: Mutex::default() });
        let listener = complaints.clone();
        let until_closed =
            move || if listener.catch_up() { Err(io::ErrorKind::WouldBlock.into()) } else { Ok(()) };
        tokio::spawn(async move { watch.async_io(Interest::READABLE, until_closed).await });
        Ok((complaints, theirs.into()))
    }

    /// How many there have been about lists of this type.
    pub fn count(&self, resource_type: &str) -> usize {
        self.catch_up();
        self.heard().by_type.get(resource_type).map_or(0, |(count, _)| *count)
    }

    /// The latest of those that came after the first `earlier`.
    pub fn since(&self, resource_type: &str, earlier: usize) -> Vec<String> {
        self.catch_up();
        let heard = self.heard();
        let Some((count, latest)) = heard.by_type.get(resource_type) else { return Vec::new() };
        latest.iter().rev().take(count.saturating_sub(earlier)).cloned().collect()
    }

    /// Reads all that has been written. False once there can be no more.
    fn catch_up(&self) -> bool {
        let (mut heard, mut buffer) = (self.heard(), [0; 8192]);
        loop {
            match (&self.log).read(&mut buffer) {
                Ok(0) => return false,
                Ok(length) => heard.add(&buffer[..length]),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return error.kind() == io::ErrorKind::WouldBlock,
            }
        }
    }

    fn heard(&self) -> MutexGuard<'_, Heard> {
        self.heard.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Heard {
    fn add(&mut self, text: &[u8]) {
        for part in text.split_inclusive(|byte| *byte == b'\n') {
            if self.line.len() < LONGEST_LINE {
                self.line.extend(part);
            }
            if part.ends_with(b"\n")
                && let Some((resource_type, words)) = complaint_in(&std::mem::take(&mut self.line))
            {
                let (count, latest) = self.by_type.entry(resource_type).or_default();
                *count += 1;
                latest.push(words);
                latest.drain(..latest.len().saturating_sub(MOST_KEPT));
            }
        }
    }
}

fn complaint_in(line: &[u8]) -> Option<(String, String)> {
    let entry: Value = serde_json::from_slice(line).ok()?;
    let resource_type =
        entry["tf_list_resource_type"].as_str().filter(|_| entry["tf_rpc"] == "ListResource")?;
    let words = match entry["@level"].as_str()? {
        "error" => {
            let words = ["@message", "error", "err", "diags"].map(|key| entry[key].as_str());
            words.into_iter().flatten().collect::<Vec<_>>().join(": ")
        }
        // This list takes a bucket that it cannot find the region of for one that has just been deleted.
        "warn" if resource_type == "aws_s3_bucket" => {
            format!(
                "not authorized to see the bucket {}, or it was just deleted",
                entry["tf_aws.resource_attribute.bucket"].as_str()?
            )
        }
        _ => return None,
    };
    Some((resource_type.to_owned(), words))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[tokio::test]
    async fn only_the_errors_of_a_list_are_kept_and_none_comes_late() {
        let (complaints, log) = Complaints::listen().unwrap();
        let mut log = UnixStream::from(log);
        let mut say = |level: &str, call: &str, error: &str| {
            let entry = serde_json::json!({
                "@level": level, "@message": "Reading", "tf_rpc": call, "tf_list_resource_type": "t", "error": error,
            });
            write!(log, "plain text\n{entry}\n").unwrap();
        };
        say("error", "ListResource", "earlier");
        let earlier = complaints.count("t");
        say("warn", "ListResource", "gone");
        say("error", "ReadResource", "no list");
        say("error", "ListResource", "denied");
        assert_eq!(complaints.since("t", earlier), ["Reading: denied"]);
        assert!(complaints.since("other", 0).is_empty());
    }
}
