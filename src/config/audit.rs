//! `[audit]`: whether driftd asks the clouds' audit logs who made new drift.

use serde::Deserialize;

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Audit {
    pub enabled: bool,
}

impl Default for Audit {
    fn default() -> Audit {
        Audit { enabled: true }
    }
}
