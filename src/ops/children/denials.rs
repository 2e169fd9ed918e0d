//! Which kinds the credentials may not list, so that a thousand users do not mean a thousand denials.

use std::collections::BTreeMap;

use crate::engine::listing::ListError;

/// More than one, since a key's or a topic's own policy can deny what others allow.
const MOST_DENIALS: usize = 5;

pub struct Denials<Kind>(BTreeMap<Kind, Standing>);

enum Standing {
    Allowed,
    Denied { times: usize, last: ListError },
}

impl<Kind: Ord> Denials<Kind> {
    pub fn new() -> Self {
        Denials(BTreeMap::new())
    }

    /// The denial that stands for every further list of this kind.
    pub fn standing(&self, kind: &Kind) -> Option<&ListError> {
        match self.0.get(kind)? {
            Standing::Denied { times, last } if *times >= MOST_DENIALS => Some(last),
            _ => None,
        }
    }

    pub fn note(&mut self, kind: Kind, error: Option<&ListError>) {
        let standing = match (self.0.get(&kind), error) {
            (_, None) => Standing::Allowed,
            (None, Some(last @ ListError::Denied(_))) => Standing::Denied { times: 1, last: last.clone() },
            (Some(Standing::Denied { times, .. }), Some(last @ ListError::Denied(_))) => {
                Standing::Denied { times: times + 1, last: last.clone() }
            }
            _ => return,
        };
        self.0.insert(kind, standing);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kind_is_given_up_only_if_it_is_denied_again_and_again_and_never_allowed() {
        let (denied, failed) = (ListError::Denied("no".into()), ListError::Failed("oops".into()));
        let mut denials = Denials::new();
        denials.note("allowed once", None);
        for _ in 0..MOST_DENIALS {
            assert_eq!(denials.standing(&"denied"), None);
            denials.note("denied", Some(&denied));
            denials.note("allowed once", Some(&denied));
            denials.note("broken", Some(&failed));
        }
        let standing = ["denied", "allowed once", "broken"].map(|kind| denials.standing(&kind));
        assert_eq!(standing, [Some(&denied), None, None]);
    }
}
