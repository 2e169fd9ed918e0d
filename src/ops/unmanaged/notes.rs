//! What a run has to say besides its objects: why it failed, and what it could not have seen.

use std::collections::{BTreeMap, BTreeSet};

use super::accounts::Account;
use super::estate::Estate;
use super::kubernetes::home_of;
use super::spool::Spool;
use super::watched::Role;
use crate::config::unmanaged::Scope;
use crate::drift::model::unmanaged::{List, Place};
use crate::text::listed;

#[derive(Default)]
pub(super) struct Notes {
    problems: BTreeSet<String>,
    /// The obstacles that a problem has named.
    told: BTreeSet<String>,
    /// No provider that reaches these has lists.
    too_old: BTreeSet<Account>,
    failed: BTreeSet<Account>,
    /// The types that a rule leaves out, each with its reason.
    left_out: BTreeMap<String, String>,
    /// Of the services that were asked which objects they made.
    pub refusals: BTreeSet<String>,
    /// The types whose verdicts go by a list that failed.
    pub underrated: BTreeSet<String>,
    /// The types of those lists.
    pub missed: BTreeSet<String>,
}

impl Notes {
    pub fn fail(&mut self, problem: String) {
        self.problems.insert(problem);
    }

    pub fn leave_out(&mut self, resource_type: &str, why: String) {
        self.left_out.insert(resource_type.to_owned(), why);
    }

    /// Without a `failure`, every provider was too old.
    pub fn could_not_list(&mut self, account: &Account, failure: Option<String>) {
        match failure {
            Some(failure) => {
                self.fail(format!("cannot list {account} {failure}"));
                self.failed.insert(account.clone());
            }
            None => _ = self.too_old.insert(account.clone()),
        }
    }

    /// Notes why not, if not.
    pub fn may_claim(&mut self, estate: &Estate<'_>, account: &Account) -> bool {
        let obstacles = Vec::from_iter(estate.obstacles(account).cloned());
        for obstacle in &obstacles {
            self.fail(format!("nothing is claimed for {account}: {obstacle}"));
        }
        self.told.extend(obstacles.iter().cloned());
        obstacles.is_empty()
    }

    /// `accounts` are those that are recorded.
    pub fn problems(
        &self,
        estate: &Estate<'_>,
        scope: &Scope,
        accounts: &[Account],
        spools: &BTreeMap<List, Spool>,
    ) -> Vec<String> {
        let mut problems = self.problems.clone();
        for watched in estate.watched.iter().filter(|watched| watched.role == Role::Covered) {
            problems.extend(watched.obstacle.clone().filter(|obstacle| !self.told.contains(obstacle)));
            for reach in &watched.reaches {
                if let Err(why) = &reach.account {
                    let (provider, stack) = (&reach.name, &watched.stack.name);
                    problems.insert(format!(
                        "cannot tell which account {provider} of the stack {stack} reaches: {why}"
                    ));
                }
            }
        }
        let reaches = estate.watched.iter().flat_map(|watched| &watched.reaches);
        let may_be_listed = |name: &&String| scope.may_take_from(name.split('.').next().unwrap_or_default());
        for name in scope.providers.iter().filter(may_be_listed) {
            if reaches.clone().all(|reach| reach.name != *name) {
                problems.insert(format!(
                    "no state uses the provider {name}; give it a data source, and deploy that"
                ));
            }
        }
        for account in accounts.iter().filter(|it| !self.failed.contains(it) && !self.too_old.contains(it)) {
            // A few managed objects' children say little of an account.
            let is_own = |list: &List| account.has(list) && list.children_of.is_none();
            let mut own = spools.iter().filter(|(list, _)| is_own(list)).map(|(_, spool)| spool);
            if !own.clone().any(Spool::is_complete)
                && let Some(why) = own.find_map(|spool| spool.unchecked.as_ref())
            {
                problems.insert(format!("every list of {account} failed: {why}"));
            }
        }
        let counts = |list: &List| list.children_of.is_none() || self.too_old.is_empty();
        if problems.is_empty() && !spools.iter().any(|(list, spool)| counts(list) && spool.is_complete()) {
            let why = spools.values().find_map(|spool| spool.unchecked.as_deref());
            let why = why.unwrap_or("no provider of these stacks lists any of the types");
            problems.insert(format!("nothing could be checked: {why}"));
        }
        Vec::from_iter(problems)
    }

    pub fn unseen(&self, estate: &Estate<'_>, scope: &Scope, spools: &BTreeMap<List, Spool>) -> Vec<String> {
        let rules = &estate.context.config.rules;
        let tried: BTreeSet<&String> = spools.keys().map(|list| &list.resource_type).collect();
        let own_lists = || spools.keys().filter(|list| list.children_of.is_none());
        let providers: BTreeSet<&str> = own_lists().map(|list| list.place.provider.as_str()).collect();
        let (mut unlisted, mut other_providers) = (BTreeSet::new(), BTreeSet::new());
        let in_states = estate.watched.iter().flat_map(|watched| &watched.types);
        for name in in_states.filter(|name| scope.takes(name) && !self.left_out.contains_key(*name)) {
            let provider = name.split('_').next().unwrap_or_default();
            match rules.cloud(provider) {
                None if providers.contains(home_of(provider)) => {}
                None => _ = other_providers.insert(provider),
                Some(cloud)
                    if providers.contains(provider)
                        && !tried.iter().any(|it| cloud.are_synonyms(it, name)) =>
                {
                    unlisted.insert(name.as_str());
                }
                Some(_) => {}
            }
        }

        let mut sentences = vec!["Objects of a type that the provider cannot list are unseen.".to_owned()];
        if !unlisted.is_empty() {
            sentences.push(format!("The states have these types, which have no list: {}.", joined(unlisted)));
        }
        if !self.underrated.is_empty() {
            sentences.push(format!(
                "Objects of {} may be rated too low, or hidden, because these could not be listed: {}.",
                listed(&self.underrated),
                listed(&self.missed)
            ));
        }
        for refusal in &self.refusals {
            sentences.push(format!(
                "A service did not say which objects it made, so they count as unmanaged ({refusal})."
            ));
        }
        let mut regions: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
        for Place { account, region, .. } in own_lists().map(|list| &list.place) {
            regions.entry(account).or_default().extend(region.as_deref());
        }
        for (account, regions) in regions.into_iter().filter(|(_, regions)| !regions.is_empty()) {
            sentences.push(format!("In {account}, only these regions were listed: {}.", joined(regions)));
        }
        for account in &self.too_old {
            sentences
                .push(format!("The provider that reaches {account} is too old to list objects; upgrade it."));
        }
        if !other_providers.is_empty() {
            sentences.push(format!("Nothing is listed for these providers: {}.", joined(other_providers)));
        }
        for (name, why) in self.left_out.iter().filter(|(name, _)| scope.takes(name) && !tried.contains(name))
        {
            sentences.push(format!("{name} is not listed: {}.", why.trim_end_matches('.')));
        }
        if !scope.types.is_empty() {
            let patterns = scope.types.iter().map(|pattern| pattern.0.as_str());
            sentences.push(format!("Only these types were asked for: {}.", joined(patterns)));
        }
        for pattern in scope.types.iter().filter(|pattern| !tried.iter().any(|name| pattern.matches(name))) {
            sentences.push(format!("No type that was listed matches {}.", pattern.0));
        }
        sentences
    }
}

fn joined<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    Vec::from_iter(names).join(", ")
}
