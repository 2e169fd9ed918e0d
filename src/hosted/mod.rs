//! States that driftd hosts, on which deploys lock only the subgraphs that they change.
//!
//! `model` decides, `store` keeps the rows, and `service` answers the server's routes. `client` speaks to
//! that server for scans and reverts, and for `deploy`, which is `driftd plan` and `driftd apply`.

pub mod client;
pub mod deploy;
pub mod model;
pub mod service;
pub mod store;
