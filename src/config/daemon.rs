//! `[daemon]`: how scheduled work is paced, watched and cleared away.

use std::num::{NonZeroU16, NonZeroU32, NonZeroU64};
use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::secret::Secret;
use super::spelling::Span;

const MINUTE: Duration = Duration::from_secs(60);
const DAY: Duration = Duration::from_secs(24 * 3600);

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DaemonSettings {
    /// Scans at work at once, in one driftd; and engines at once for all else that it does.
    pub max_engines: NonZeroU16,
    /// The longest that a stack's scans are put off, to spread them. None to go by its schedules.
    #[serde(deserialize_with = "any_span")]
    pub jitter: Option<Duration>,
    /// Shared by all replicas.
    pub resources_per_hour: Option<NonZeroU64>,
    /// How soon a deferred scan is tried again. A failed one waits four times as long, and then doubles.
    #[serde(deserialize_with = "up_to_a_day")]
    pub retry_after: Duration,
    /// How long a silent process keeps its locks and its turns.
    #[serde(deserialize_with = "up_to_a_day")]
    pub lease: Duration,
    pub alert_after_failures: NonZeroU32,
    /// How long past its time a subgraph may go unchecked.
    #[serde(deserialize_with = "at_least_a_second")]
    pub overdue_after: Duration,
    /// How long a scan may show no progress before a notice.
    #[serde(deserialize_with = "up_to_a_day")]
    pub stuck_after: Duration,
    pub heartbeat_url: Option<Secret>,
    #[serde(deserialize_with = "up_to_a_day")]
    pub heartbeat_every: Duration,
    /// How often roots are discovered and workspaces listed anew.
    #[serde(deserialize_with = "up_to_a_day")]
    pub relist_every: Duration,
    /// How long closed findings and finished alerts are kept.
    #[serde(deserialize_with = "at_least_a_second")]
    pub retention: Duration,
}

impl Default for DaemonSettings {
    fn default() -> Self {
        DaemonSettings {
            max_engines: NonZeroU16::MIN.saturating_add(3),
            jitter: None,
            resources_per_hour: None,
            retry_after: MINUTE / 2,
            lease: MINUTE / 2,
            alert_after_failures: NonZeroU32::MIN.saturating_add(2),
            overdue_after: 30 * MINUTE,
            stuck_after: MINUTE * 3 / 4,
            heartbeat_url: None,
            heartbeat_every: MINUTE,
            relist_every: MINUTE,
            retention: 90 * DAY,
        }
    }
}

impl DaemonSettings {
    /// How long a scan may show no progress before it stops counting towards `max_engines`. Being told later of a
    /// stack that is always slow must not keep the others waiting.
    pub fn yield_after(&self) -> Duration {
        (self.stuck_after / 3).min(MINUTE / 4)
    }
}

fn any_span<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    Ok(Some(Span::deserialize(deserializer)?.0))
}

fn at_least_a_second<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let Span(span) = Span::deserialize(deserializer)?;
    if span.as_secs() == 0 { Err(D::Error::custom("write 1s or more")) } else { Ok(span) }
}

fn up_to_a_day<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let span = at_least_a_second(deserializer)?;
    if span > DAY { Err(D::Error::custom("write 24h or less")) } else { Ok(span) }
}
