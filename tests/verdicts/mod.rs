//! Verdicts on real providers and servers.

mod false_alarms;
mod packs;
mod packs_kubernetes;
