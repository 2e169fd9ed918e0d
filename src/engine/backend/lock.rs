//! What a look at a backend's lock can find.

use std::fmt;

use chrono::{DateTime, Utc};
use serde_json::Value;

/// Lock records are written by other people's machines and end up in one-line messages.
const LONGEST_FIELD: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LockStatus {
    Free,
    Held(Holder),
    /// The backend locks, but driftd cannot look: a deploy may be running.
    Unseen {
        why: String,
    },
    /// The backend, as it is set up, has no lock at all.
    Unsupported,
}

/// Whoever holds a lock, as far as the backend records it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Holder {
    /// What `force-unlock` takes.
    pub id: Option<String>,
    pub who: Option<String>,
    /// As the engine wrote it, such as `OperationTypeApply` or `state-mv`.
    pub operation: Option<String>,
    pub since: Option<DateTime<Utc>>,
    /// For a lock that ends with its process: the engine's, or that of its database session.
    pub process: Option<i32>,
}

impl Holder {
    /// True only if the lock says that it is held for a plan, which changes nothing.
    pub fn is_only_planning(&self) -> bool {
        self.operation.as_deref() == Some("OperationTypePlan")
    }

    /// Reads the engine's lock JSON. A record that cannot be read is a holder of whom nothing is known.
    pub(super) fn from_record(json: &[u8]) -> Holder {
        let record: Value = serde_json::from_slice(json).unwrap_or_default();
        let field = |name: &str| {
            let printable = record[name].as_str()?.chars().filter(|c| !c.is_control());
            Some(printable.take(LONGEST_FIELD).collect::<String>()).filter(|text| !text.is_empty())
        };
        Holder {
            id: field("ID"),
            who: field("Who"),
            operation: field("Operation"),
            // Go writes an unset time as the year 1.
            since: field("Created").and_then(|at| at.parse().ok()).filter(|at| *at > DateTime::UNIX_EPOCH),
            process: None,
        }
    }
}

/// Completes "the state is locked by …": `ana@ci (apply) since 2026-03-01 09:30:00 UTC`.
impl fmt::Display for Holder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.who.as_deref().unwrap_or("another run"))?;
        if let Some(operation) = &self.operation {
            let name = operation.strip_prefix("OperationType").unwrap_or(operation);
            write!(formatter, " ({})", name.to_lowercase())?;
        }
        if let Some(since) = self.since {
            write!(formatter, " since {}", since.format("%Y-%m-%d %H:%M:%S UTC"))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_holder_is_named_with_its_operation_and_time() {
        let holder = Holder::from_record(
            br#"{"ID":"7","Operation":"OperationTypeApply","Who":"ana@ci","Created":"2026-03-01T10:30:00.5+01:00"}"#,
        );
        assert_eq!(holder.to_string(), "ana@ci (apply) since 2026-03-01 09:30:00 UTC");
        assert_eq!(holder.id.as_deref(), Some("7"));
    }

    #[test]
    fn only_a_lock_that_says_plan_is_only_planning() {
        assert!(Holder::from_record(br#"{"Operation":"OperationTypePlan"}"#).is_only_planning());
        for record in [r#"{"Operation":"OperationTypeRefresh"}"#, r#"{"Operation":"state-mv"}"#, "{}"] {
            assert!(!Holder::from_record(record.as_bytes()).is_only_planning(), "{record}");
        }
    }

    #[test]
    fn an_unreadable_record_is_an_unknown_holder() {
        for record in ["", "[1]", "{\"ID", r#"{"ID":7,"Who":"","Created":"0001-01-01T00:00:00Z"}"#] {
            assert_eq!(Holder::from_record(record.as_bytes()), Holder::default(), "{record}");
        }
        assert_eq!(Holder::default().to_string(), "another run");
    }

    #[test]
    fn a_holder_stays_one_short_line() {
        let record = format!(r#"{{"Who":"a\nb{}"}}"#, "é".repeat(500));
        assert_eq!(Holder::from_record(record.as_bytes()).to_string(), format!("ab{}", "é".repeat(198)));
    }
}
