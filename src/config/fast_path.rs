//! `[fast_path]`: which providers driftd keeps running between plans, and for how long.

use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::spelling::{Size, Span};

const HOUR: Duration = Duration::from_secs(60 * 60);

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FastPath {
    pub enabled: bool,
    /// For all providers together. Only idle ones are ended to meet it.
    pub memory_budget: Size,
    pub idle_timeout: Span,
    /// Those whose configured processes may serve scan after scan, in the versions that were checked.
    pub keep_warm: Vec<ProviderName>,
    /// How long a daemon may go by a probe's answers before the engine probes again. Zero turns direct reads off.
    #[serde(deserialize_with = "at_most_an_hour")]
    pub direct_reads_for: Span,
}

/// `namespace/type`, in lower case.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct ProviderName(pub String);

impl Default for FastPath {
    fn default() -> FastPath {
        FastPath {
            enabled: true,
            memory_budget: Size(1 << 30),
            idle_timeout: Span(Duration::from_secs(10 * 60)),
            keep_warm: vec![ProviderName("hashicorp/aws".to_owned())],
            direct_reads_for: Span(HOUR),
        }
    }
}

impl FastPath {
    /// For the recordings of all stacks together, on top of the providers' budget.
    pub fn recordings_bytes(&self) -> usize {
        usize::try_from(self.memory_budget.0 / 4).unwrap_or(usize::MAX)
    }
}

fn at_most_an_hour<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Span, D::Error> {
    let span = Some(Span::deserialize(deserializer)?).filter(|span| span.0 <= HOUR);
    span.ok_or_else(|| D::Error::custom("the engine probes at least hourly, so write 1h or less"))
}

impl TryFrom<String> for ProviderName {
    type Error = String;

    fn try_from(text: String) -> Result<ProviderName, String> {
        match text.trim().to_lowercase().split('/').collect::<Vec<_>>()[..] {
            [namespace, name] | [_, namespace, name] if !namespace.is_empty() && !name.is_empty() => {
                Ok(ProviderName(format!("{namespace}/{name}")))
            }
            _ => Err(format!("{text:?} is not a provider's source; write it like hashicorp/aws")),
        }
    }
}
