//! Where an object is. Names repeat from account to account, so a name alone identifies nothing.

mod shown;

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::shown::is_plain_url;
use crate::drift::model::path::AttributePath;
use crate::drift::rules::{CloudRule, Readings};
use crate::drift::view::{Knowledge, marks_in_state};
use crate::graph::address::Address;
use crate::graph::state::{Instance, State};

/// An object's identity in its cloud. What cannot be told is null.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cloud {
    pub provider: String,
    /// An AWS account, an Azure subscription or a Google project.
    pub account: Option<String>,
    pub region: Option<String>,
    pub id: Option<String>,
    /// Left out where the object has none, or it holds a secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arn: Option<String>,
    /// The object's page in the cloud's console, or the nearest that is known. Left out where there is none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Location {
    /// Its ID is sealed if that is a secret. Only findings get an ARN and a link.
    pub cloud: Cloud,
    /// A keyed digest, equal for provider configurations that are known to reach the same account.
    pub configuration: String,
}

/// A provider block's arguments by dotted path. One that only the engine can evaluate is `None`.
pub type Arguments = BTreeMap<String, Option<Value>>;

/// What a stack's code and settings say about its provider configurations.
#[derive(Default)]
pub struct Providers {
    /// The root's provider blocks, by `name` or `name.alias`.
    pub blocks: BTreeMap<String, Arguments>,
    pub stack: String,
    /// What the stack adds to the environment that all configured stacks share. `None` where it gets
    /// credentials in some other way. It may hold secrets.
    pub environment: Option<String>,
}

/// The provider that a resource type belongs to, as the type's name has it.
pub fn provider_of(address: &Address) -> &str {
    address.resource_type.split('_').next().unwrap_or_default()
}

impl Location {
    /// Whether a name means the same object in both places. `None` where nothing tells.
    pub fn is_same_place(&self, other: &Location) -> Option<bool> {
        let (own, theirs) = (&self.cloud, &other.cloud);
        match (
            own.account.as_ref().zip(theirs.account.as_ref()),
            own.region.as_ref().zip(theirs.region.as_ref()),
        ) {
            (_, Some((own, theirs))) if own != theirs => Some(false),
            (Some((own, theirs)), _) => Some(own == theirs),
            (None, _) => (self.configuration == other.configuration).then_some(true),
        }
    }
}

/// The location of each managed resource.
pub fn locate(
    state: &State,
    providers: &Providers,
    knowledge: &Knowledge<'_>,
) -> BTreeMap<Address, Location> {
    let mut by_configuration: BTreeMap<(&str, &str), Vec<(&Address, &Instance)>> = BTreeMap::new();
    for (address, instance) in &state.instances {
        by_configuration
            .entry((provider_of(address), &instance.provider))
            .or_default()
            .push((address, instance));
    }
    let in_use: BTreeSet<&str> = state.instances.values().map(local_name).collect();
    let mut locations = BTreeMap::new();
    for ((provider, name), members) in by_configuration {
        let rule = knowledge.rules.cloud(provider);
        let arguments = providers.arguments_of(members[0].1, rule, &in_use);
        let configuration =
            knowledge.key.digest(&providers.describe(provider, name, arguments.as_ref(), rule));
        let shared =
            rule.map(|rule| of_configuration(rule, arguments.as_ref(), &members)).unwrap_or_default();
        for (address, instance) in members.into_iter().filter(|(address, _)| address.is_managed()) {
            let own = rule.map(|rule| rule.read_attributes(&instance.attributes)).unwrap_or_default();
            let is_global = rule.is_some_and(|rule| rule.is_global(&address.resource_type));
            let cloud = Cloud {
                provider: provider.to_owned(),
                account: own.account.or_else(|| shared.account.clone()),
                region: if is_global { None } else { own.region.or_else(|| shared.region.clone()) },
                id: knowledge.sealed_id(address, instance),
                ..Cloud::default()
            };
            locations.insert(address.clone(), Location { cloud, configuration: configuration.clone() });
        }
    }
    locations
}

/// The account and region of a provider configuration, from the best evidence that agrees with itself.
fn of_configuration(
    rule: &CloudRule,
    arguments: Option<&Arguments>,
    members: &[(&Address, &Instance)],
) -> Readings {
    let agreed = |read: &dyn Fn(&Address, &Instance) -> Option<Readings>| {
        let all = members.iter().filter_map(|(address, instance)| read(address, instance)?.account);
        let mut accounts: BTreeSet<String> = all.collect();
        if accounts.len() == 1 { accounts.pop_first() } else { None }
    };
    let of_witness = |address: &Address, instance: &Instance| {
        let is_witness = !address.is_managed() && rule.witnesses.contains(&address.resource_type);
        is_witness.then(|| rule.read_attributes(&instance.attributes))
    };
    let given = arguments.map(|arguments| rule.read_arguments(arguments)).unwrap_or_default();
    let account = (given.account)
        .or_else(|| agreed(&|_, instance| Some(rule.read_identity(&instance.identity))))
        .or_else(|| agreed(&of_witness))
        .or_else(|| {
            agreed(&|address, instance| {
                address.is_managed().then(|| rule.read_attributes(&instance.attributes))
            })
        });
    Readings { account, region: given.region }
}

/// What a root usually calls the provider: the last part of its source.
fn local_name(instance: &Instance) -> &str {
    instance.provider_source().rsplit('/').next().unwrap_or_default()
}

impl Providers {
    /// `None` for a configuration inside a module, and for one that cannot be found.
    fn arguments_of(
        &self,
        instance: &Instance,
        rule: Option<&CloudRule>,
        in_use: &BTreeSet<&str>,
    ) -> Option<Arguments> {
        let (_, alias) = instance.provider.strip_prefix("provider[")?.split_once(']')?;
        // Without a block, a cloud's provider is set up by the environment; the others manage local things.
        let may_lack_block = || {
            let is_renamed = |name: &String| !in_use.contains(name.split('.').next().unwrap_or_default());
            rule.is_some() && alias.is_empty() && !self.blocks.keys().any(is_renamed)
        };
        let block = self.blocks.get(&format!("{}{alias}", local_name(instance)));
        block.cloned().or_else(|| may_lack_block().then(Arguments::new))
    }

    /// All that decides which account a configuration reaches; or if some of it is not known, its own name.
    fn describe(
        &self,
        provider: &str,
        name: &str,
        arguments: Option<&Arguments>,
        rule: Option<&CloudRule>,
    ) -> String {
        let decides = |path: &str| {
            let argument = path.split('.').next().unwrap_or_default();
            rule.is_none_or(|rule| !rule.unrelated.iter().any(|unrelated| unrelated == argument))
        };
        let deciding = arguments.and_then(|arguments| {
            let deciding = arguments.iter().filter(|(path, _)| decides(path));
            deciding
                .map(|(path, value)| Some(format!("{path}={}", value.as_ref()?)))
                .collect::<Option<Vec<_>>>()
        });
        match (deciding, &self.environment) {
            (Some(deciding), Some(environment)) => format!("shared {provider} {deciding:?} {environment}"),
            (Some(deciding), None) => format!("own {:?} {provider} {deciding:?}", self.stack),
            (None, _) => format!("unknown {:?} {name}", self.stack),
        }
    }
}

impl Knowledge<'_> {
    fn sealed_id(&self, address: &Address, instance: &Instance) -> Option<String> {
        let id = instance.attributes.get("id").filter(|id| id.as_str().is_some_and(|id| !id.is_empty()))?;
        let view = self.view(address, &marks_in_state(instance), &[]);
        view.seal(&AttributePath::of("id"), id).as_str().map(str::to_owned)
    }
}

#[cfg(test)]
mod tests;
