//! The pages, the API and `--server`, against a running daemon with a real engine.

pub mod chromium;
pub mod served;

mod access;
mod answering;
mod api;
mod browser;
mod lists;
mod reach;
mod remote;
mod routes;
mod sso;
mod states;
