//! Asking a stack's own provider what exists, with no engine in between.
//!
//! The provider is the locked and checksummed one, and gets the `Configure` request that the engine sent it.
//!
//! - Only reads can be sent.
//! - A configuration is never guessed: see `configuration`.
//! - Every call is paced, has a time limit, and ends at shutdown.
//! - A list that may lack something ends with an error.

mod account;
mod aws;
mod calls;
mod configuration;
mod error;
mod kubernetes;
mod messages;
mod pace;
mod schema;
mod session;
mod shape;
mod stream;

pub use self::configuration::Configuration;
pub use self::error::ListError;
pub use self::kubernetes::{Cluster, ClusterListing};
pub use self::schema::ListType;
pub use self::session::{ImportBy, Session};
pub use self::stream::Listing;
