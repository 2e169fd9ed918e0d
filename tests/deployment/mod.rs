//! What driftd publishes and what `deploy/` ships, each read by the real program that it is meant for.

mod host;
pub mod readers;
mod web;

mod kubernetes;
mod logs;
mod manual;
mod monitoring;
mod reference;
mod reports;
mod systemd;
