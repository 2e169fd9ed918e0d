//! Verdicts on real providers and servers.

mod false_alarms;
