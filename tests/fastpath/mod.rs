//! The provider fast path, with real engines and providers.

mod data_sources;
mod direct_reads;
mod harness;
mod processes;
mod refusals;
mod results;
mod reused_explanations;
mod scans;
mod warm;
mod watched;
