//! Which account and regions each provider configuration reaches, by the state and by the provider's own word.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde_json::{Value, json};

use super::kubernetes;
use crate::config::unmanaged::{Region, Scope};
use crate::drift::estate::cloud::{Cloud, Location, provider_of};
use crate::drift::model::unmanaged::{List, Place};
use crate::drift::rules::Rules;
use crate::engine::listing::{Cluster, ListError, Session};
use crate::graph::address::Address;
use crate::graph::state::{Instance, State};

/// An AWS account, an Azure subscription, a Google project or a Kubernetes cluster.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Account {
    pub provider: String,
    pub id: String,
}

/// One provider configuration of one stack.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Reach {
    pub provider: String,
    /// As the state names it.
    pub configuration: String,
    /// As the code names it, such as `aws.audit`.
    pub name: String,
    /// Or why it is not known.
    pub account: Result<String, String>,
    /// Those of its resources.
    pub regions: BTreeSet<String>,
    pub types: BTreeSet<String>,
}

impl Account {
    pub fn has(&self, list: &List) -> bool {
        self.provider == list.place.provider && self.id == list.place.account
    }

    pub fn place(&self, region: Option<&String>) -> Place {
        Place { provider: self.provider.clone(), account: self.id.clone(), region: region.cloned() }
    }

    /// Whether its lists are made region by region.
    pub fn has_regions(&self) -> bool {
        self.provider == "aws"
    }
}

impl fmt::Display for Account {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.provider, self.id)
    }
}

impl Reach {
    pub fn reached(&self) -> Option<Account> {
        Some(Account { provider: self.provider.clone(), id: self.account.clone().ok()? })
    }
}

/// A configuration that only reads counts only on request: it often looks into another team's account.
pub(super) fn reaches_in(
    state: &State,
    locations: &BTreeMap<Address, Location>,
    scope: &Scope,
    rules: &Rules,
) -> Vec<Reach> {
    let mut members: BTreeMap<(&str, &str), (String, Vec<&Cloud>)> = BTreeMap::new();
    for (address, instance) in &state.instances {
        let provider = kubernetes::listed_through(provider_of(address));
        let is_wanted = address.is_managed() || scope.providers.contains(&name_of(instance));
        if is_wanted && rules.cloud(provider).is_some() && scope.may_take_from(provider) {
            let entry = members.entry((provider, &instance.provider));
            let (_, clouds) = entry.or_insert_with(|| (name_of(instance), Vec::new()));
            clouds.extend(locations.get(address).map(|location| &location.cloud));
        }
    }
    let reach = |((provider, configuration), (name, clouds)): ((&str, &str), (String, Vec<&Cloud>))| {
        // A few resources, such as the acceptance of a share, name another account.
        let mut counts: BTreeMap<&String, usize> = BTreeMap::new();
        for account in clouds.iter().filter_map(|cloud| cloud.account.as_ref()) {
            *counts.entry(account).or_default() += 1;
        }
        let account = counts.into_iter().max_by_key(|(_, count)| *count).map(|(account, _)| account.clone());
        let regions = clouds.iter().filter_map(|cloud| cloud.region.as_deref()).collect::<BTreeSet<_>>();
        Reach {
            provider: provider.to_owned(),
            configuration: configuration.to_owned(),
            name,
            account: account.ok_or_else(|| "the state does not say".to_owned()),
            regions: named(regions),
            types: (state.managed().filter(|(_, instance)| instance.provider == configuration))
                .map(|(address, _)| address.resource_type.clone())
                .collect(),
        }
    };
    members.into_iter().map(reach).collect()
}

fn name_of(instance: &Instance) -> String {
    let alias = instance.provider.rsplit_once("provider[\"").and_then(|(_, rest)| rest.split_once("\"]"));
    let name = instance.provider_source().rsplit('/').next().unwrap_or_default();
    format!("{name}{}", alias.map_or("", |(_, alias)| alias))
}

/// Those that are the names of regions.
fn named<'a>(texts: impl IntoIterator<Item = &'a str>) -> BTreeSet<String> {
    let name = |text: &str| match text.parse() {
        Ok(Region::Named(name)) => Some(name),
        _ => None,
    };
    texts.into_iter().filter_map(name).collect()
}

pub(super) async fn account_of(session: &Session, provider: &str) -> Result<String, ListError> {
    if provider == kubernetes::PROVIDER {
        return Cluster::new(session)?.uid().await;
    }
    session.account(provider).await
}

/// The one that the provider is configured with.
pub(super) async fn own_region(session: &Session) -> Result<BTreeSet<String>, ListError> {
    let answer = session.read_data("aws_region", &json!({})).await?;
    Ok(named(["region", "name"].iter().filter_map(|name| answer[name].as_str())))
}

pub(super) async fn enabled_regions(session: &Session) -> Result<BTreeSet<String>, ListError> {
    let answer = session.read_data("aws_regions", &json!({})).await?;
    Ok(named(answer["names"].as_array().into_iter().flatten().filter_map(Value::as_str)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::drift::judge::tests::RULES;
    use crate::graph::state::tests::state_of;

    /// From lines of address, alias, account and region.
    fn reaches(lines: &[(&str, &str, &str, &str)], asked_for: &[&str]) -> Vec<String> {
        let mut state = state_of(&Vec::from_iter(lines.iter().map(|(address, ..)| *address)));
        let mut locations = BTreeMap::new();
        for (address, alias, account, region) in lines {
            let address: Address = address.parse().unwrap();
            let provider = format!("provider[\"host/hashicorp/{}\"]{alias}", provider_of(&address));
            state.instances.get_mut(&address).unwrap().provider = provider;
            let [account, region] =
                [account, region].map(|text| (!text.is_empty()).then(|| text.to_string()));
            let cloud = Cloud { account, region, ..Cloud::default() };
            locations.insert(address, Location { cloud, ..Location::default() });
        }
        let scope =
            Scope { providers: asked_for.iter().map(|name| name.to_string()).collect(), ..Scope::default() };
        let shown = |reach: Reach| format!("{} {:?} {:?}", reach.name, reach.account.ok(), reach.regions);
        reaches_in(&state, &locations, &scope, &RULES).into_iter().map(shown).collect()
    }

    #[test]
    fn a_configuration_is_where_most_of_its_resources_are_and_one_that_only_reads_counts_on_request() {
        let lines = [
            ("aws_vpc.a", "", "1", "eu-west-1"),
            ("aws_vpc.b", "", "1", "us-east-1"),
            ("aws_ram_resource_share_accepter.c", "", "2", "global"),
            ("data.aws_region.d", ".audit", "", ""),
            ("random_id.e", "", "", ""),
        ];
        let own = r#"aws Some("1") {"eu-west-1", "us-east-1"}"#;
        assert_eq!(reaches(&lines, &[]), [own]);
        assert_eq!(reaches(&lines, &["aws.audit"]), [own, "aws.audit None {}"]);
    }
}
