//! The built program, used as people use it, with real engines and servers.

mod aws;

mod answers;
mod aws_causes;
mod aws_reverts;
mod bad_input;
mod casebook;
mod causes;
mod crashes;
mod deploys;
mod folders;
mod gate;
mod graph;
mod memory;
mod released;
mod revert_limits;
mod reverts;
mod scanning;
mod secrets;
mod storage;
mod story;
