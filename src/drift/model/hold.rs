//! A person's word that a resource is to be left as it is for a while.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::evidence::TrackedFinding;
use crate::graph::address::Address;
use crate::graph::pattern::AddressPattern;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Hold {
    pub stack: String,
    pub address: AddressPattern,
    pub reason: String,
    pub actor: String,
    pub expires_at: DateTime<Utc>,
}

impl Hold {
    /// A hold goes by either address of a resource that is about to move.
    pub fn covers(&self, tracked: &TrackedFinding) -> bool {
        self.address.matches(&tracked.finding.address) || self.address.matches(&tracked.grounds.state_address)
    }

    /// As a second click does.
    pub fn repeats(&self, first: &Hold) -> bool {
        (&self.address, &self.actor, &self.reason) == (&first.address, &first.actor, &first.reason)
            && (0..60).contains(&(self.expires_at - first.expires_at).num_seconds())
    }
}

/// The holds that objects need at their new addresses, so that a move takes none of them out of a hold.
pub fn following(holds: &[Hold], moves: &[(Address, Address)]) -> Vec<Hold> {
    let longest = |at: &Address| {
        holds.iter().filter(|hold| hold.address.matches(at)).max_by_key(|hold| hold.expires_at)
    };
    let follow = |(from, to): &(Address, Address)| {
        let left =
            longest(from).filter(|left| longest(to).is_none_or(|own| own.expires_at < left.expires_at))?;
        Some(Hold { address: AddressPattern::exactly(to), ..left.clone() })
    };
    moves.iter().filter_map(follow).collect()
}

impl std::fmt::Display for Hold {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            out,
            "held by {} until {}: {}",
            self.actor,
            self.expires_at.format("%Y-%m-%d %H:%M UTC"),
            self.reason
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hold_that_follows_a_move_to_a_key_with_a_star_holds_that_instance_alone() {
        let address = |key: &str| format!("t.record[{key:?}]").parse::<Address>().unwrap();
        let (old, star, other) = (address("old"), address("*.example.com"), address("www.example.com"));
        let hold = Hold {
            stack: "prod".into(),
            address: AddressPattern::exactly(&old),
            reason: "a fix".into(),
            actor: "oncall".into(),
            expires_at: DateTime::UNIX_EPOCH,
        };
        let [followed] = following(&[hold], &[(old, star.clone())]).try_into().unwrap();
        let stored: AddressPattern = followed.address.to_string().parse().unwrap();
        assert_eq!(stored, followed.address);
        assert!(stored.matches(&star) && !stored.matches(&other));
    }
}
