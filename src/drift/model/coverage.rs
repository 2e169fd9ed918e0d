//! The share of objects that are under code, by account and by type.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::unmanaged::Coverage;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AccountCoverage {
    pub provider: String,
    pub account: String,
    #[serde(flatten)]
    pub counts: Share,
    /// Each type that a list was tried for, in all its regions together.
    pub types: Vec<TypeCoverage>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TypeCoverage {
    #[serde(rename = "type")]
    pub resource_type: String,
    #[serde(flatten)]
    pub counts: Share,
    /// The lists that failed or were cut short. There may be more objects than are counted.
    pub unchecked: Vec<UncheckedList>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UncheckedList {
    pub region: Option<String>,
    pub because: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Share {
    pub managed: u64,
    pub unmanaged: u64,
    pub hidden: u64,
    /// From 0 to 1: the managed among the objects that are not hidden. Null if there are none.
    pub share: Option<f64>,
}

impl AccountCoverage {
    pub fn of(lists: &[Coverage]) -> Vec<AccountCoverage> {
        let mut accounts = BTreeMap::<(&str, &str), BTreeMap<&str, Vec<&Coverage>>>::new();
        for list in lists {
            let types = accounts.entry((&list.place.provider, &list.place.account)).or_default();
            types.entry(&list.resource_type).or_default().push(list);
        }
        let mut all = Vec::new();
        for ((provider, account), types) in accounts {
            all.push(AccountCoverage {
                provider: provider.to_owned(),
                account: account.to_owned(),
                counts: Share::of(types.values().flatten().copied()),
                types: types.iter().map(|(name, lists)| TypeCoverage::of(name, lists)).collect(),
            });
        }
        all
    }

    pub fn unchecked_lists(&self) -> usize {
        self.types.iter().map(|of_type| of_type.unchecked.len()).sum()
    }
}

impl TypeCoverage {
    fn of(resource_type: &str, lists: &[&Coverage]) -> TypeCoverage {
        let unchecked = |list: &&Coverage| {
            Some(UncheckedList { region: list.place.region.clone(), because: list.unchecked.clone()? })
        };
        TypeCoverage {
            resource_type: resource_type.to_owned(),
            counts: Share::of(lists.iter().copied()),
            unchecked: lists.iter().filter_map(unchecked).collect(),
        }
    }
}

impl Share {
    fn of<'a>(lists: impl Iterator<Item = &'a Coverage>) -> Share {
        let mut sum = Share::default();
        for list in lists {
            sum.managed += list.managed;
            sum.unmanaged += list.unmanaged;
            sum.hidden += list.hidden;
        }
        let shown = sum.managed + sum.unmanaged;
        Share { share: (shown > 0).then(|| sum.managed as f64 / shown as f64), ..sum }
    }

    /// Rounded down, so that it is 100 only when nothing is unmanaged.
    pub fn percent(&self) -> Option<u64> {
        (100 * self.managed).checked_div(self.managed + self.unmanaged)
    }

    pub fn is_empty(&self) -> bool {
        self.managed + self.unmanaged + self.hidden == 0
    }
}

#[cfg(test)]
mod tests {
    use chrono::DateTime;

    use super::*;
    use crate::drift::model::unmanaged::Place;

    fn list(account: &str, region: &str, resource_type: &str, counts: [u64; 3]) -> Coverage {
        Coverage {
            place: Place { provider: "aws".into(), account: account.into(), region: Some(region.into()) },
            resource_type: resource_type.into(),
            managed: counts[0],
            unmanaged: counts[1],
            hidden: counts[2],
            unchecked: None,
            listed_at: DateTime::UNIX_EPOCH,
        }
    }

    #[test]
    fn regions_add_up_hidden_objects_do_not_count_and_one_unmanaged_object_is_never_rounded_away() {
        let accounts = AccountCoverage::of(&[
            list("1", "eu", "aws_vpc", [1, 0, 50]),
            list("1", "eu", "aws_instance", [996, 0, 0]),
            Coverage { unchecked: Some("denied".into()), ..list("1", "us", "aws_vpc", [2, 1, 0]) },
            list("2", "eu", "aws_vpc", [0, 0, 1]),
        ]);
        assert_eq!(Vec::from_iter(accounts.iter().map(|it| it.counts.percent())), [Some(99), None]);
        let networks = &accounts[0].types[1];
        assert_eq!(networks.counts, Share { managed: 3, unmanaged: 1, hidden: 50, share: Some(0.75) });
        assert_eq!(
            networks.unchecked,
            [UncheckedList { region: Some("us".into()), because: "denied".into() }]
        );
    }
}
