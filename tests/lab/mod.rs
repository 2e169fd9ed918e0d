//! Real engines and servers for tests, all on loopback and all stopped when their handle drops.
//! A missing tool fails the test that needs it.

pub mod activity_log;
pub mod cloudtrail;
pub mod cluster;
pub mod fence;
pub mod forge;
pub mod google_logging;
pub mod issuer;
pub mod mail;
pub mod oauth_mail;
pub mod site;
pub mod slack;
pub mod teams;

mod azurite;
mod driftd;
mod gate;
mod gitea;
mod http_state;
mod mirror;
mod moto;
mod postgres;
mod process;
mod proxy;
mod report;
mod rest;
mod root;
mod stand_in;
mod tools;
mod vault;
mod wrapper;

pub use azurite::Azurite;
pub use cloudtrail::CloudTrail;
pub use cluster::Cluster;
pub use driftd::{Daemon, Driftd};
pub use gate::Gate;
pub use gitea::Gitea;
pub use http_state::HttpState;
pub use mail::Mail;
pub use mirror::{cli_configuration, provider_mirror};
pub use moto::Moto;
pub use postgres::Postgres;
pub use process::{Output, Process, free_port, run, wait_for, wait_until};
pub use proxy::Proxy;
pub use report::Report;
pub use rest::{Fault, RestCloud};
pub use root::{Root, files_under};
pub use slack::Slack;
pub use stand_in::{Server, Trouble, make_certificate};
pub use tools::{Engine, clean_command, project_path, tool, tool_from, write_script};
pub use vault::Vault;
pub use wrapper::{Moment, Wrapper};
