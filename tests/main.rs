//! Every test that needs an engine or a server, in one program: it links once, and keeps all cores busy to the end.

// A broken fixture should panic, in a helper as in a test.
#![allow(clippy::unwrap_used)]

mod lab;

mod additions;
mod alerts;
mod answers;
mod audit;
mod backends;
mod deployment;
mod fastpath;
mod hcl;
mod hosted;
mod journeys;
mod operations;
mod rules;
mod safety;
mod sources;
mod unmanaged;
mod verdicts;
mod web;
