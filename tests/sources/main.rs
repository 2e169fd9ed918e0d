//! Where stacks come from and what they are given, with real engines, git and Terragrunt.

// A broken fixture should panic, in a helper as in a test.
#![allow(clippy::unwrap_used)]

#[path = "../lab/mod.rs"]
mod lab;

mod estate;

mod discovery;
mod first_contact;
mod git;
mod initialising;
mod inputs;
mod odd_input;
mod terragrunt;
