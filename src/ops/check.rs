//! `driftd check`: trying what a configuration names, without planning, writing or alerting.

use std::path::Path;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use serde::Serialize;

use super::OpError;
use super::context::Context;
use super::error::Unscrubbed;
use super::events::QueueReader;
use super::stack::OpenStack;
use super::unmatched::{unmatched_holds, unmatched_rules};
use crate::config::channel::ChannelFile;
use crate::config::events::EventQueue;
use crate::config::sso::Sso;
use crate::config::stack::Stack;
use crate::drift::rules::reach::Inventory;
use crate::engine::backend::LockStatus;
use crate::engine::terragrunt::UnitUse;
use crate::graph::address::Address;
use crate::graph::state::State;
use crate::hosted;
use crate::oidc::Provider;

const STACKS_AT_ONCE: usize = 4;

#[derive(Serialize)]
pub struct Trial {
    /// Such as `stack prod` or `channel oncall`.
    pub subject: String,
    pub status: Outcome,
    /// What worked, or what to fix.
    pub detail: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Ok,
    /// driftd works, within a limit.
    Warning,
    Failed,
}

impl Trial {
    pub fn new(subject: &str, status: Outcome, detail: impl ToString) -> Trial {
        Trial { subject: subject.to_owned(), status, detail: detail.to_string() }
    }
}

/// `only` is `--stack`.
pub async fn check(context: &Context, only: Option<&str>) -> Vec<Trial> {
    let config = &context.config;
    let mut checks = Vec::new();
    match context.stacks_meant(None, only).await {
        Ok(stacks) => {
            let tries: Vec<_> = stacks.iter().map(|stack| check_stack(context, stack)).collect();
            let (trials, read): (Vec<_>, Vec<_>) = stream::iter(tries).buffered(STACKS_AT_ONCE).unzip().await;
            checks.extend(trials.into_iter().flatten());
            checks.extend(check_rules(context, &Vec::from_iter(read.iter().flatten())).await);
        }
        // A server alone is a use too.
        Err(_) if config.stacks.is_empty() && config.server.is_some() => {}
        Err(error) => checks.push(Trial::new("stacks", Outcome::Failed, error)),
    }
    checks.extend(join_all(config.channels.iter().map(|file| check_channel(context, file))).await);
    if config.channels.is_empty() {
        checks.push(Trial::new(
            "channels",
            Outcome::Warning,
            "there is no [[channel]], so nobody is alerted",
        ));
    }
    checks.extend(join_all(config.event_queues.iter().map(|queue| check_queue(context, queue))).await);
    if !config.hosted_states.is_empty() {
        checks.push(match hosted::service::check_keys(context).await {
            Ok(()) => Trial::new("hosted states", Outcome::Ok, "all that is stored can be read"),
            Err(error) => Trial::new("hosted states", Outcome::Failed, error),
        });
    }
    if let Some(sso) = &config.sso {
        checks.push(match check_sso(sso, &config.base).await {
            Ok(detail) => Trial::new("single sign-on", Outcome::Ok, detail),
            Err(error) => Trial::new("single sign-on", Outcome::Failed, error),
        });
    }
    let tokens = config.tokens.iter().map(|token| (format!("token {}", token.name), &token.secret));
    let heartbeat = config.daemon.heartbeat_url.iter().map(|url| ("heartbeat_url".to_owned(), url));
    for (subject, secret) in tokens.chain(heartbeat) {
        checks.extend(
            secret.read(&config.base).err().map(|error| Trial::new(&subject, Outcome::Failed, error)),
        );
    }
    checks
}

/// Only a login shows whether the provider knows the client.
async fn check_sso(sso: &Sso, base: &Path) -> Result<String, String> {
    let provider = Provider::new(sso, base)?;
    provider.check().await.map_err(|error| error.to_string())?;
    Ok(format!("the provider answers; it must allow the redirect URI {}", provider.redirect_uri()))
}

async fn check_rules(context: &Context, read: &[&Inventory]) -> Vec<Trial> {
    match unmatched_rules(context, read).await {
        _ if read.is_empty() => Vec::new(),
        Ok(problems) => {
            problems.iter().map(|problem| Trial::new("rules", Outcome::Warning, problem)).collect()
        }
        Err(error) => vec![Trial::new("rules", Outcome::Failed, error)],
    }
}

/// Also gives what the stack has, if that could be read.
async fn check_stack(context: &Context, stack: &Stack) -> (Vec<Trial>, Option<Inventory>) {
    let subject = format!("stack {}", stack.name);
    let mut found = Vec::new();
    if let Some(pin) = stack.pin() {
        found.push(match &pin.failure {
            Some(failure) => (Outcome::Failed, failure.clone()),
            None => (Outcome::Ok, format!("fetched the commit {:.12}", pin.commit)),
        });
    }
    let outcome = match OpenStack::open(context, stack).await {
        Ok(mut stack) => try_stack(&mut stack, &mut found).await.map_err(|error| stack.scrub(error)),
        Err(error) => Err(error),
    };
    found.extend(outcome.as_ref().err().map(|error| (Outcome::Failed, error.to_string())));
    if context.config.pull_requests.auto || context.config.has_forge(&stack.name) {
        found.push(match context.try_forge(stack).await {
            Ok(proved) => (Outcome::Ok, proved),
            // Not every stack need be on a forge.
            Err(OpError::BadConfig(why)) => (Outcome::Warning, why),
            Err(error) => (Outcome::Failed, error.to_string()),
        });
    }
    let trials = found.into_iter().map(|(status, detail)| Trial::new(&subject, status, detail)).collect();
    (trials, outcome.ok().filter(|inventory| !inventory.addresses.is_empty()))
}

async fn try_stack(
    stack: &mut OpenStack<'_>,
    found: &mut Vec<(Outcome, String)>,
) -> Result<Inventory, Unscrubbed> {
    let state = stack.root.read_state().await?;
    stack.follow_the_states_engine(&state).await?;
    stack.knowledge.learn_state(&state);
    let (engine, backend) = (&stack.root.binary, stack.root.backend.kind());
    found.push(match state.managed().count() {
        0 => (
            Outcome::Failed,
            "the state has no resources; check the backend's settings and the workspace".into(),
        ),
        count => {
            (Outcome::Ok, format!("{engine} read the state from the {backend} backend; resources: {count}"))
        }
    });
    let limit = match stack.root.backend.lock().await {
        LockStatus::Free => None,
        LockStatus::Held(holder) => Some(format!("the state is locked by {holder}")),
        LockStatus::Unseen { why } => Some(format!("{why}, so a running deploy can go unnoticed")),
        LockStatus::Unsupported => Some("this backend has no lock; turn locking on for safe reverts".into()),
    };
    found.extend(limit.map(|limit| (Outcome::Warning, limit)));
    let inventory = inventory(stack, &state).await?;
    let holds = unmatched_holds(stack.context, &inventory).await?;
    found.extend(holds.into_iter().map(|problem| (Outcome::Warning, problem)));
    if stack.context.config.revert.auto || !stack.config.revert_env.is_empty() {
        stack.prepare_to_write(UnitUse::Plan).await?;
        if stack.has_revert_env {
            stack.root.read_state().await?;
            found.push((Outcome::Ok, "the state can be read with `revert_env` too".into()));
        }
    }
    Ok(inventory)
}

async fn inventory(stack: &mut OpenStack<'_>, state: &State) -> Result<Inventory, Unscrubbed> {
    let (store, name) = (&stack.context.store, &stack.config.name);
    let addresses: Vec<Address> = state.managed().map(|(address, _)| address.clone()).collect();
    let mut inventory =
        Inventory { stack: store.primary_name(name).await?, addresses, ..Inventory::default() };
    if stack.context.config.rules.reaches().iter().any(|reach| reach.concerns(&inventory.stack)) {
        let types = inventory.addresses.iter().map(|address| address.resource_type.clone()).collect();
        // Without its schemas, no attribute is doubted.
        inventory.schemas = stack.root.schemas(&types).await.unwrap_or_default();
    }
    Ok(inventory)
}

async fn check_queue(context: &Context, queue: &EventQueue) -> Trial {
    let subject = format!("events {}", queue.name());
    match async { QueueReader::open(context, queue)?.backlog().await }.await {
        Ok(waiting) => {
            Trial::new(&subject, Outcome::Ok, format!("the queue answers; messages waiting: {waiting}"))
        }
        Err(error) => Trial::new(&subject, Outcome::Failed, error),
    }
}

async fn check_channel(context: &Context, file: &ChannelFile) -> Trial {
    let attempt = async {
        let channel = context.channel(file).map_err(|error| error.to_string())?;
        channel.check().await.map_err(|error| error.to_string())
    };
    let subject = format!("channel {}", file.name);
    match attempt.await {
        Ok(proved) => Trial::new(&subject, Outcome::Ok, proved),
        Err(cause) => Trial::new(&subject, Outcome::Failed, cause),
    }
}
