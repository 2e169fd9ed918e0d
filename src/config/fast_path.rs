//! `[fast_path]`: which providers driftd keeps running between plans, and for how long.

use std::time::Duration;

use serde::Deserialize;

use super::spelling::{Size, Span};

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FastPath {
    pub enabled: bool,
    /// For all providers together. Only idle ones are ended to meet it.
    pub memory_budget: Size,
    pub idle_timeout: Span,
    /// Those whose configured processes may serve scan after scan, in the versions that were checked.
    pub keep_warm: Vec<ProviderName>,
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
        }
    }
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
