//! How much of each account and type is under code, and what could not be checked.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use askama::Template;
use askama::filters::HtmlSafe;

use super::links::link;
use super::words::{counted, grouped, line};
use crate::drift::model::coverage::{AccountCoverage, Share};
use crate::ops::views::unmanaged::EstateCoverage;
use crate::text::listed;

const CAUSES_SHOWN: usize = 50;

#[derive(Template)]
#[template(path = "coverage.html")]
pub struct CoverageTables {
    accounts: Vec<Account>,
    /// Which lists failed, and their common cause.
    unchecked: Vec<(String, String)>,
    more_unchecked: usize,
    unseen: Vec<String>,
}

struct Account {
    total: Figures,
    /// The types that have objects, those with the most unmanaged first.
    types: Vec<Figures>,
    /// How many other types were listed to their end, and their names.
    empty_types: Option<(String, String)>,
}

struct Figures {
    name: String,
    link: String,
    percent: Option<u64>,
    /// Each with its label, and a link where its objects are listed.
    counts: [(&'static str, String, Option<String>); 3],
    is_partial: bool,
}

impl HtmlSafe for CoverageTables {}

impl CoverageTables {
    pub fn of(coverage: &EstateCoverage) -> CoverageTables {
        let mut unchecked: Vec<_> = coverage.accounts.iter().flat_map(unchecked).collect();
        let more_unchecked = unchecked.len().saturating_sub(CAUSES_SHOWN);
        unchecked.truncate(CAUSES_SHOWN);
        CoverageTables {
            accounts: coverage.accounts.iter().map(Account::of).collect(),
            unchecked,
            more_unchecked,
            unseen: coverage.last_run.iter().flat_map(|run| &run.unseen).map(line).collect(),
        }
    }
}

impl Account {
    fn of(account: &AccountCoverage) -> Account {
        let (empty, mut types): (Vec<_>, Vec<_>) = account.types.iter().partition(|it| it.counts.is_empty());
        types.sort_by_key(|it| Reverse(it.counts.unmanaged));
        let empty: Vec<&str> =
            empty.iter().filter(|it| it.unchecked.is_empty()).map(|it| it.resource_type.as_str()).collect();
        let objects = |resource_type: Option<&str>, show: Option<&str>| {
            let filters =
                [("account", Some(account.account.as_str())), ("type", resource_type), ("show", show)];
            link("/unmanaged", &filters) + "#objects"
        };
        let figures = |name: &str, resource_type: Option<&str>, counts: &Share, is_partial| Figures {
            name: line(&name),
            link: objects(resource_type, None),
            percent: counts.percent(),
            counts: [
                ("Managed", counts.managed, None),
                ("Unmanaged", counts.unmanaged, Some(objects(resource_type, None))),
                ("Hidden", counts.hidden, Some(objects(resource_type, Some("hidden")))),
            ]
            .map(|(label, count, link)| (label, grouped(count), link.filter(|_| count > 0))),
            is_partial,
        };
        let name = format!("{} {}", account.provider, account.account);
        Account {
            total: figures(&name, None, &account.counts, account.unchecked_lists() > 0),
            types: (types.iter())
                .map(|it| {
                    figures(&it.resource_type, Some(&it.resource_type), &it.counts, !it.unchecked.is_empty())
                })
                .collect(),
            empty_types: (!empty.is_empty()).then(|| (counted(empty.len() as u64, "type"), empty.join(", "))),
        }
    }
}

/// One missing permission or unreadable stack fails many lists alike.
fn unchecked(account: &AccountCoverage) -> Vec<(String, String)> {
    let mut causes = BTreeMap::<&str, (BTreeSet<&str>, BTreeSet<&str>)>::new();
    for of_type in &account.types {
        for list in &of_type.unchecked {
            let (types, regions) = causes.entry(&list.because).or_default();
            types.insert(&of_type.resource_type);
            regions.extend(list.region.as_deref());
        }
    }
    let mut lines = Vec::new();
    for (cause, (types, regions)) in causes {
        let place = listed([account.account.as_str()].into_iter().chain(regions));
        lines.push((line(&format!("{} ({place})", listed(types))), line(&cause)));
    }
    lines
}
