//! Reading the clouds' audit events, and telling which of them may have made a drift.

use std::collections::BTreeSet;

use super::model::attribution::Write;

/// A successful write, as any cloud's log tells it. It is never stored, since its keys come from the request.
#[derive(Debug, Clone, PartialEq)]
pub struct AuditEvent {
    /// As in a finding's `cloud`.
    pub provider: String,
    pub account: Option<String>,
    pub region: Option<String>,
    /// It changed each object that has one of these among its own keys.
    pub keys: BTreeSet<String>,
    pub write: Write,
}
