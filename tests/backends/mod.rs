//! States in real backends: their locks, the engines that write them, and what goes wrong between the two.

pub mod estate;

mod aws_sign_in;
mod beside_deploys;
mod credentials;
mod encryption;
mod engines;
mod journeys;
mod lock_status;
mod presence;
mod recovery;
mod stale_locks;
mod unseen_locks;
