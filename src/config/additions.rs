//! `[additions]`: whether a scan lists the children of managed objects, such as a user's keys.

use serde::Deserialize;

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Additions {
    pub enabled: bool,
}

impl Default for Additions {
    fn default() -> Additions {
        Additions { enabled: true }
    }
}
