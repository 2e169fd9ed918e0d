//! A daemon that sends a probe's requests again, and starts the engine only for what differs.

mod asked;
mod aws;
mod edits;
mod inputs;
mod premises;
mod settings;
mod trouble;
