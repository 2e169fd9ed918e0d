//! How far a stack's scan has come: queued, running or done.

use askama::Template;
use askama::filters::HtmlSafe;

use super::parts::{Badge, Moment, Tone};
use super::words::span;
use crate::drift::model::report::Status;
use crate::store::scan_status::ScanProgress;

#[derive(Template)]
#[template(path = "progress.html")]
pub struct Progress {
    badge: Badge,
    at: Option<Moment>,
    remark: String,
    /// The page then refreshes every second.
    pub is_under_way: bool,
}

impl HtmlSafe for Progress {}

impl Progress {
    /// None before a stack's first scan.
    pub fn of(scans: ScanProgress) -> Option<Progress> {
        let (tone, words, at, remark) = match (scans.running_since, scans.is_queued) {
            (Some(since), false) => (Tone::Code, "Scan running", Some(since), String::new()),
            (Some(since), true) => {
                (Tone::Code, "Scan running", Some(since), ", and another is queued".to_owned())
            }
            (None, true) => {
                (Tone::Code, "Scan queued", None, "It starts as soon as there is room".to_owned())
            }
            (None, false) => {
                let last = scans.last?;
                let (tone, words) = match last.status {
                    Status::Error => (Tone::Blind, "Scan failed"),
                    Status::Deferred => (Tone::Muted, "Scan deferred"),
                    Status::Clean | Status::Drifted => (Tone::Muted, "Scan done"),
                };
                (
                    tone,
                    words,
                    Some(last.ended_at),
                    format!(", in {}", span(last.took.as_secs().max(1).cast_signed())),
                )
            }
        };
        let is_under_way = scans.running_since.is_some() || scans.is_queued;
        Some(Progress { badge: Badge::new(tone, words), at: at.map(Moment::past), remark, is_under_way })
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use chrono::Utc;

    use super::*;
    use crate::store::scan_status::EndedScan;

    #[test]
    fn the_page_hurries_until_the_scan_has_ended_and_a_failure_is_not_done() {
        let ended = |status| Some(EndedScan { status, ended_at: Utc::now(), took: Duration::ZERO });
        for (is_queued, running_since, last, expected) in [
            (true, None, ended(Status::Clean), ("Scan queued", true)),
            (false, Some(Utc::now()), None, ("Scan running", true)),
            (false, None, ended(Status::Drifted), ("Scan done", false)),
            (false, None, ended(Status::Error), ("Scan failed", false)),
        ] {
            let shown = Progress::of(ScanProgress { is_queued, running_since, last }).unwrap();
            assert_eq!((shown.badge.text.as_str(), shown.is_under_way), expected);
        }
    }
}
