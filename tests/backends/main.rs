//! States in real backends: their locks, the engines that write them, and what goes wrong between the two.

// A broken fixture should panic, in a helper as in a test.
#![allow(clippy::unwrap_used)]

#[path = "../lab/mod.rs"]
mod lab;
// Only a part of the journeys' fixture is needed here.
#[allow(dead_code)]
#[path = "../journeys/site.rs"]
mod site;

mod estate;

mod beside_deploys;
mod credentials;
mod encryption;
mod engines;
mod journeys;
mod peeking;
mod presence;
mod recovery;
mod stale_locks;
mod unseen_locks;
