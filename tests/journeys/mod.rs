//! The built program, used as people use it, with real engines and servers.

pub mod aws;

mod answers;
mod aws_demo_estate;
mod aws_false_alarms;
mod aws_reverts;
mod bad_input;
mod casebook;
mod closing_findings;
mod crashes;
mod deploys;
mod folders;
mod gate;
mod graph;
mod misleading_plans;
mod released;
mod revert_limits;
mod reverts;
mod scanning;
mod secrets;
mod storage;
mod tuning;
