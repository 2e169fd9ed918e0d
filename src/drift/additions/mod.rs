//! The children of managed objects: reading them from what a list gave, and telling who manages or made each.

mod claims;
mod external_dns;
mod reading;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

pub use self::claims::Claims;
pub use self::reading::{child_of, children_of, items_in, region_of};
use super::rules::Rules;

pub fn has_children(parent_type: &str, rules: &Rules) -> bool {
    !rules.children(parent_type).is_empty()
}

/// Every type that can manage one of its children.
pub fn claiming_types<'r>(parent_type: &str, rules: &'r Rules) -> BTreeSet<&'r str> {
    let claims = rules.children(parent_type).into_iter().flat_map(|rule| &rule.claim);
    claims.flat_map(|claim| claim.resource_types.iter()).map(String::as_str).collect()
}

/// Whether a claim on such a child holds only within the parent's account. Any other goes by an ID that is
/// unique in the world, and holds from any account, as a subscriber's does on another account's topic.
pub fn is_claimed_by_name(parent_type: &str, kind: &str, rules: &Rules) -> bool {
    rules.children(parent_type).iter().any(|rule| rule.kind == kind && rule.by_name)
}
