//! Reading a state without its lock, and bringing its graph in the database up to date.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use super::Snapshot;
use super::identity::Naming;
use super::survey::survey;
use crate::config::stack::Stack;
use crate::drift::estate::survey::{Survey, key_digests};
use crate::drift::model::hold::following;
use crate::engine::root::TextDigest;
use crate::graph::address::Address;
use crate::graph::dependencies::Graph;
use crate::graph::partition::{Partition, partition};
use crate::graph::state::State;
use crate::ops::OpError;
use crate::ops::blocking::compute;
use crate::ops::context::Context;
use crate::ops::error::Unscrubbed;
use crate::ops::intent::Intent;
use crate::ops::stack::OpenStack;
use crate::store::graph::AnswerWrite;

/// Opens the stack for that alone. It makes no call to the cloud's API.
pub async fn snapshot_of<'a>(context: &'a Context, config: &'a Stack) -> Result<Snapshot<'a>, OpError> {
    let mut stack = OpenStack::open(context, config).await?;
    take_snapshot(&mut stack).await.map_err(|error| stack.scrub(error))
}

pub(in crate::ops) async fn take_snapshot<'a>(stack: &mut OpenStack<'a>) -> Result<Snapshot<'a>, Unscrubbed> {
    let Context { store, key, config, .. } = stack.context;
    let earlier_name = store.primary_name(&stack.config.name).await?;
    let mut revision = store.revision(&earlier_name).await?;
    let read_at = store.now().await?;
    let (state, text_digest) = read_state(stack).await?;

    let mut digests = BTreeMap::new();
    for (address, instance) in &state.instances {
        digests.insert(address.clone(), key.digest(&instance.attributes.to_string()));
    }
    let mut all_digests = format!("{} {}", state.lineage, state.serial);
    all_digests.extend(digests.values().map(String::as_str));

    let (primary, has_new_names) = Naming::of(stack).identify(&state, &digests).await?;
    if has_new_names || primary.name != earlier_name {
        revision = store.revision(&primary.name).await?;
    }
    stack.knowledge.stack = Some(primary.name.clone());
    stack.learn_secrets_of(&primary.other_names).await?;
    stack.knowledge.learn_state(&state);
    let modules_digest = stack.root.modules_digest();
    let survey = survey(stack.config, &stack.root, &state, &stack.knowledge)?;
    let graph = Graph::of(&state);
    let partition = store_graph(stack, &state, &graph, &digests, &survey).await?;
    let state_digest = key.digest(&all_digests);
    store_keys(stack, &state, &state_digest).await?;
    Ok(Snapshot {
        state,
        graph,
        partition,
        survey,
        modules_digest,
        primary,
        has_new_names,
        state_digest,
        text_digest,
        revision,
        read_at,
        rules: &config.rules,
        siblings: OnceLock::new(),
    })
}

/// With the digest of its text.
async fn read_state(stack: &mut OpenStack<'_>) -> Result<(State, TextDigest), Unscrubbed> {
    let context = stack.context;
    stack.coordination.begin_snapshot().await?;
    let read = stack.root.read_state_with(|text| Ok((State::parse(text)?, TextDigest::of(text)))).await;
    let (state, text_digest) = context.doubting_the_engine(stack.config, read).await?;
    if state.managed().next().is_none() {
        return Err(OpError::BadConfig(format!(
            "the state of the workspace {} has no resources; check the backend's settings and the workspace",
            stack.root.workspace
        ))
        .into());
    }
    stack.follow_the_states_engine(&state).await?;
    stack.refresh_code(&state).await?;
    Ok((state, text_digest))
}

/// Subgraphs keep their names, and holds follow the resources that have moved.
async fn store_graph(
    stack: &OpenStack<'_>,
    state: &State,
    graph: &Graph,
    digests: &BTreeMap<Address, String>,
    survey: &Survey,
) -> Result<Partition, OpError> {
    let answers = &answer_writes(stack, state).await?;
    let mut transaction = stack.context.store.begin(&stack.config.name).await?;
    let partition = partition(state, graph, &stack.config.subgraphs, &transaction.subgraph_of().await?);
    let rows = crate::store::graph::Snapshot { state, graph, partition: &partition, digests, answers };
    transaction.store_snapshot(&rows, &stack.context.actor).await?;
    let moves = transaction.store_survey(survey).await?;
    for hold in following(&transaction.holds().await?, &moves) {
        transaction.place_hold(&hold).await?;
    }
    transaction.commit().await?;
    Ok(partition)
}

/// Of an interrupted apply, only the very next state can be told from a deploy's.
async fn answer_writes(stack: &OpenStack<'_>, state: &State) -> Result<Vec<AnswerWrite>, OpError> {
    let store = &stack.context.store;
    let name = &store.primary_name(&stack.config.name).await?;
    let mut intents: Vec<Intent> = store.running_intents(name).await?;
    let abandoned = store.abandoned_intents::<Intent>(name).await?.into_iter().map(|(_, intent)| intent);
    intents.extend(abandoned.filter(|intent| intent.serial + 1 == state.serial));
    intents.retain(|intent| !intent.is_only_removal && intent.serial < state.serial);
    let write = |intent: &Intent| {
        let data = state.instances.keys().filter(|address| !address.is_managed());
        let addresses = intent.resources().chain(&intent.refreshed).chain(data).map(ToString::to_string);
        AnswerWrite { answer: intent.verb(), actor: intent.actor.clone(), addresses: addresses.collect() }
    };
    Ok(intents.iter().map(write).collect())
}

/// The keys follow from the state, the release and the rules, so they are derived only when one of those moves.
async fn store_keys(stack: &OpenStack<'_>, state: &State, state_digest: &str) -> Result<(), OpError> {
    let Context { store, key, .. } = stack.context;
    let (release, rules) = (env!("CARGO_PKG_VERSION"), stack.knowledge.rules.audit_fingerprint());
    let made_for = key.digest(&format!("{release} {state_digest} {rules}"));
    if store.has_keys_made_for(&stack.config.name, &made_for).await? {
        return Ok(());
    }
    let digests = compute(|| key_digests(state, &stack.knowledge));
    let mut transaction = store.begin(&stack.config.name).await?;
    transaction.store_keys(&digests, &made_for).await?;
    Ok(transaction.commit().await?)
}
