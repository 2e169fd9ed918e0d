//! driftd left running: its schedules, its signals, its database and its replicas.

mod estate;
mod receiver;

mod faults;
mod notices;
mod outages;
mod replicas;
mod scarcity;
mod scheduling;
mod signals;
mod sizes;
mod store;
mod stuck;
