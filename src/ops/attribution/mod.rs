//! Asking the audit logs who made new drift, beside a scan and never in its way.
//!
//! A `Look` is one request to one log. A scan's `Inquiry` begins them, and takes what has come by the time it
//! records. In the daemon, `Pursuits` then goes on asking.

mod inquiry;
mod look;
mod pursuit;

use std::collections::BTreeMap;

pub(super) use self::inquiry::Inquiry;
pub use self::pursuit::Pursuits;
use super::context::Context;
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::window::Window;
use crate::graph::address::Address;

/// For each resource with a finding of which a log could still tell something, the time to search.
fn to_search<'a>(
    context: &Context,
    open: impl IntoIterator<Item = &'a TrackedFinding>,
) -> BTreeMap<Address, Window> {
    let config = &context.config;
    let every_author = config.rules.name_authors() || config.routes.iter().any(|route| route.names_authors());
    let mut windows: BTreeMap<Address, Window> = BTreeMap::new();
    for tracked in open {
        if let Some(window) = tracked.window_to_search(every_author) {
            let all = windows.entry(tracked.grounds.state_address.clone()).or_insert(window);
            *all = all.spanning(window);
        }
    }
    windows
}
