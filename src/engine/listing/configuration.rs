//! Which `Configure` request belongs to which provider configuration of a state.
//!
//! The request that the engine read a configuration's resources with is that configuration's. A resource that
//! another configuration has too, by type and names, proves nothing unless it alone was targeted. If two
//! requests fit, neither is taken: they may be for two accounts.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use prost::Message;
use rmpv::Value as Packed;
use serde_json::Value;

use super::ListError;
use super::messages::{ConfigureRequest, DynamicValue};
use super::schema::Schema;
use crate::engine::backend::settings::Settings;
use crate::engine::fastpath::ProviderPool;
use crate::engine::fastpath::capture::{Capture, Witness};
use crate::engine::fastpath::direct::Recipe;
use crate::engine::fastpath::wire::fields;
use crate::engine::root::Root;
use crate::graph::address::Address;
use crate::graph::state::{Instance, State};

/// A data source may have given it credentials that expire.
const GOOD_FOR: Duration = Duration::from_secs(5 * 60);
/// More than one, in case the code has given one to another configuration.
const MOST_TARGETS: usize = 3;
const CONFIG: u64 = 2;

/// A provider configuration as the engine evaluated it. It holds credentials.
pub struct Configuration {
    pub(super) recipe: Recipe,
    pub(super) schema: Schema,
    pub(super) arguments: Value,
    packed: Vec<(Packed, Packed)>,
    workspace: String,
}

/// What in a state tells one configuration's calls from the others'.
struct Evidence {
    /// Of the resources that no other configuration has the like of.
    own: BTreeSet<Witness>,
    /// The cheapest to refresh.
    targets: Vec<(Address, Witness)>,
}

impl Root {
    /// `provider` is as the state names it. This runs the engine unless a recent probe has shown the answer.
    pub async fn provider_configuration(
        &mut self,
        pool: &ProviderPool,
        stack: &str,
        state: &State,
        provider: &str,
    ) -> Result<Configuration, ListError> {
        let Some(instance) = state.instances.values().find(|instance| instance.provider == provider) else {
            return Err(ListError::Unsupported(format!("nothing in the state uses {provider}")));
        };
        let evidence = Evidence::in_state(state, provider);
        let capture = match self.recent_capture(&evidence, provider)? {
            Some(capture) => capture,
            None => {
                let types = state.instances.keys().map(|address| address.resource_type.clone()).collect();
                Box::pin(self.new_capture(pool, stack, &types, &evidence, instance)).await?
            }
        };
        Configuration::read(Recipe::new(pool, capture, self.fast_path.is_on()), &self.workspace).await
    }

    fn recent_capture(&self, evidence: &Evidence, provider: &str) -> Result<Option<Capture>, ListError> {
        let mut runs = self.fast_path.captures();
        runs.retain(|run| run.iter().all(|capture| capture.taken.elapsed() < GOOD_FOR));
        runs.iter().rev().find_map(|run| the_one(run, &evidence.own, provider).transpose()).transpose()
    }

    async fn new_capture(
        &mut self,
        pool: &ProviderPool,
        stack: &str,
        types: &BTreeSet<String>,
        evidence: &Evidence,
        instance: &Instance,
    ) -> Result<Capture, ListError> {
        let provider = &instance.provider;
        let relays = self.attach_to(pool, stack, types).await?;
        let targets = evidence.targets.iter().map(|(address, _)| address.to_string()).collect();
        let outcome = self.refresh_through(&relays, targets).await;
        let mut run = relays.captures();
        if !self.fast_path.is_on() {
            relays.retire_providers();
        }
        self.fast_path.captures().push(run.clone());
        run.retain(|capture| capture.provider().eq_ignore_ascii_case(instance.provider_source()));
        // A run that failed later has still shown this much.
        if let Some(capture) = the_one(&run, &evidence.own, provider)? {
            return Ok(capture);
        }
        if let Some(trouble) = relays.trouble() {
            return Err(ListError::Failed(trouble));
        }
        outcome?;
        let targeted = evidence.targets.iter().map(|(_, witness)| *witness).collect();
        the_one(&run, &targeted, provider)?.ok_or_else(|| {
            ListError::Unsupported(format!(
                "the engine read nothing with {provider}; the code may no longer use it"
            ))
        })
    }
}

impl Evidence {
    fn in_state(state: &State, provider: &str) -> Evidence {
        let mut ours = Vec::new();
        let mut others = BTreeSet::new();
        for (address, instance) in &state.instances {
            let witness = if address.is_managed() {
                Witness::of_resource(&address.resource_type, &instance.attributes)
            } else {
                Witness::of_data_source(&address.resource_type)
            };
            if instance.provider == provider {
                ours.push((address, witness));
            } else {
                others.insert(witness);
            }
        }
        // New code can read a data source with any configuration, so none is a configuration's own.
        let is_own = |address: &Address, witness: &Witness| address.is_managed() && !others.contains(witness);
        let own: BTreeSet<Witness> = ours
            .iter()
            .filter(|(address, witness)| is_own(address, witness))
            .map(|(_, witness)| *witness)
            .collect();

        let mut cheapest = BTreeMap::new();
        for (address, witness) in
            ours.into_iter().filter(|(_, witness)| own.is_empty() || own.contains(witness))
        {
            let dependencies = state.dependencies.get(&address.resource()).map_or(0, BTreeSet::len);
            cheapest
                .entry((!address.is_managed(), dependencies, address.block()))
                .or_insert((address, witness));
        }
        let targets = cheapest.into_values().take(if own.is_empty() { 1 } else { MOST_TARGETS });
        Evidence { targets: targets.map(|(address, witness)| (address.clone(), witness)).collect(), own }
    }
}

/// The capture of a run that any of the witnesses was read with.
fn the_one(
    run: &[Capture],
    witnesses: &BTreeSet<Witness>,
    provider: &str,
) -> Result<Option<Capture>, ListError> {
    let mut fitting = run.iter().filter(|capture| !capture.witnesses.is_disjoint(witnesses));
    match (fitting.next(), fitting.next()) {
        (one, None) => Ok(one.cloned()),
        _ => Err(ListError::Unsupported(format!(
            "the engine reads the resources of {provider} with more than one configuration, and driftd does not \
             guess which is meant; if the code has moved some to another, deploy it"
        ))),
    }
}

impl Configuration {
    async fn read(recipe: Recipe, workspace: &str) -> Result<Configuration, ListError> {
        let schema = Schema::read(&recipe.schemas().await?).ok_or_else(ListError::unreadable)?;
        let request = ConfigureRequest::decode(recipe.request()).ok();
        let config = request.and_then(|request| request.config).ok_or_else(ListError::unreadable)?;
        let Packed::Map(packed) = config.unpacked()? else { return Err(ListError::unreadable()) };
        // A provider takes an unknown argument for unset, and would sign in as somebody else.
        let mut unknown =
            packed.iter().filter(|(_, value)| has_unknown(value)).filter_map(|(name, _)| name.as_str());
        if let Some(name) = unknown.find(|name| !["default_tags", "default_labels"].contains(name)) {
            return Err(ListError::Unsupported(format!(
                "the provider's `{name}` is not known until the next deploy"
            )));
        }
        let arguments = schema.configuration()?.read(&config)?;
        Ok(Configuration { recipe, schema, arguments, packed, workspace: workspace.to_owned() })
    }

    /// The values, at any depth, of the arguments that are marked or named as secrets.
    pub fn secrets(&self, is_named_secret: impl Fn(&str) -> bool) -> Vec<&Value> {
        let marked = self.schema.sensitive_arguments();
        let (mut secrets, mut unseen) = (Vec::new(), vec![&self.arguments]);
        while let Some(value) = unseen.pop() {
            unseen.extend(value.as_array().into_iter().flatten());
            for (name, member) in value.as_object().into_iter().flatten() {
                if member.is_string() && (marked.contains(name) || is_named_secret(name)) {
                    secrets.push(member);
                }
                unseen.push(member);
            }
        }
        secrets
    }

    pub(super) fn settings(&self) -> Arc<Settings> {
        let (arguments, folder) = (self.arguments.clone(), self.recipe.folder());
        Arc::new(Settings::new(
            "provider".to_owned(),
            arguments,
            folder,
            &self.workspace,
            self.recipe.environment(),
        ))
    }

    /// Sets an argument, if the provider has it, and gives the request as it now is.
    pub(super) fn request_with(&mut self, name: &str, value: Packed) -> Vec<u8> {
        if let Some((_, old)) = self.packed.iter_mut().find(|(key, _)| key.as_str() == Some(name)) {
            *old = value;
        }
        let others =
            fields(self.recipe.request()).into_iter().flatten().filter(|field| field.number != CONFIG);
        let mut request: Vec<u8> = others.flat_map(|field| field.encoded).copied().collect();
        let config = Some(DynamicValue::of(&Packed::Map(self.packed.clone())));
        request.extend(ConfigureRequest { config }.encode_to_vec());
        request
    }
}

fn has_unknown(packed: &Packed) -> bool {
    match packed {
        Packed::Ext(..) => true,
        Packed::Array(items) => items.iter().any(has_unknown),
        Packed::Map(entries) => entries.iter().any(|(_, value)| has_unknown(value)),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::graph::state::tests::state_of;

    /// From lines of provider, ID, and address with dependencies: how many prove `a`, and its targets.
    fn evidence(lines: &[(&str, &str, &str)]) -> (usize, Vec<String>) {
        let mut state = state_of(&lines.iter().map(|(_, _, line)| *line).collect::<Vec<_>>());
        for (provider, id, line) in lines {
            let address = line.split(':').next().unwrap().parse().unwrap();
            let instance = state.instances.get_mut(&address).unwrap();
            (instance.provider, instance.attributes) = (provider.to_string(), json!({ "id": id }));
        }
        let Evidence { own, targets } = Evidence::in_state(&state, "a");
        (own.len(), targets.iter().map(|(address, _)| address.to_string()).collect())
    }

    #[test]
    fn what_two_accounts_both_have_proves_nothing_and_is_targeted_alone() {
        let twins =
            [("a", "admin", "t.one"), ("a", "ci", "t.two"), ("b", "admin", "t.three"), ("b", "ci", "t.four")];
        assert_eq!(evidence(&twins), (0, vec!["t.one".into()]));
        assert_eq!(evidence(&twins[..3]), (1, vec!["t.two".into()]));
        assert_eq!(evidence(&[("a", "x", "data.t.one")]), (0, vec!["data.t.one".into()]));
    }

    #[test]
    fn the_targets_are_a_few_blocks_with_the_fewest_dependencies() {
        let lines = [
            ("a", "1", "t.a: t.b t.c"),
            ("a", "2", "t.b[0]"),
            ("a", "3", "t.b[1]"),
            ("a", "4", "t.c: t.b"),
            ("a", "5", "t.d"),
        ];
        assert_eq!(evidence(&lines), (5, ["t.b[0]", "t.d", "t.c"].map(String::from).into()));
    }
}
