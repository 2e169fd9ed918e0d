//! Asking the audit logs who made new drift, beside a scan and never in its way.
//!
//! A `Look` is one request to one log. A scan's `Inquiry` begins them, and takes what has come by the time it
//! records. In the daemon, `Pursuits` then goes on asking.

mod inquiry;
mod look;
mod pursuit;

pub(super) use self::inquiry::Inquiry;
pub use self::pursuit::Pursuits;
