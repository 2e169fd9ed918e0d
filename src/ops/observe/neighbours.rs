//! Other watched stacks. Their resources can explain a difference in this one, manage the same object, or
//! select on a tag.

mod changes;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use chrono::{DateTime, Utc};
use futures_util::{StreamExt, stream};

use self::changes::may_have_gained;
pub(super) use self::changes::note_size;
use crate::config::stack::Stack;
use crate::drift::estate::cloud::{Cloud, Location, provider_of};
use crate::drift::estate::selectors::occurrences::{Label, occurrences};
use crate::drift::estate::survey::{Neighbour, Neighbours, Survey, Wanted};
use crate::drift::rules::Rules;
use crate::drift::view::Knowledge;
use crate::engine::EngineError;
use crate::engine::backend::LockStatus;
use crate::engine::hcl::Sources;
use crate::engine::root::Root;
use crate::graph::address::Address;
use crate::graph::state::State;
use crate::ops::blocking::compute;
use crate::ops::context::Context;
use crate::ops::error::Unscrubbed;
use crate::ops::snapshot::Snapshot;
use crate::ops::snapshot::survey::survey;
use crate::ops::stack::OpenStack;
use crate::ops::stack::opening::Access;
use crate::text::listed;

/// The longest that an alert waits for other stacks.
const DEADLINE: Duration = Duration::from_secs(10);
/// Most looks only wait for a backend. The engines among them have a limit of their own.
const LOOKS_AT_ONCE: usize = 32;

/// How much trouble to go to. Those stacks may have been deployed since their last scan.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Occasion {
    /// Drift that is known already: what the database has will do.
    Rescan,
    /// The states of which the database knows too little are read.
    NewDrift,
    /// Every configured state that could hold a sibling is read, before an alarm that one of them may explain.
    NewEcho,
    /// The states of folders are read too, and the lock of each.
    NewAddition,
    /// Every state is read, those that have not been listed yet too.
    Revert,
}

/// What came of looking at another stack.
enum Look {
    /// It has nothing that the database lacks.
    Unrelated,
    Read(Box<Neighbour>),
    Unreadable,
}

/// What other stacks have that bears on the `drifted` resources, and those that could not be read.
pub(super) async fn neighbours(
    stack: &OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    drifted: &BTreeSet<Address>,
    occasion: Occasion,
    labels: BTreeSet<Label>,
) -> Result<(Neighbours, Vec<String>), Unscrubbed> {
    let watched = other_watched_stacks(stack, snapshot, occasion).await?;
    // Without the configuration, its stacks cannot be read, but what they select on is still known.
    let lacks_configuration = stack.context.config.file.is_none();
    if watched.is_empty() && !lacks_configuration {
        return Ok(Default::default());
    }
    let store = &stack.context.store;
    let wanted = Wanted { labels, ..Wanted::by(drifted, &snapshot.survey, stack.knowledge.rules) };
    let mut surveyed = store.surveyed().await?;
    let mut neighbours: Neighbours =
        watched.iter().filter_map(|other| surveyed.remove_entry(&other.name)).collect();
    let (mut concerned, mut unjudged) = (BTreeSet::new(), BTreeSet::new());
    for found in store.located_elsewhere(&stack.config.name, &wanted).await? {
        match (neighbours.get_mut(&found.stack), found.values) {
            (Some(known), Some(values)) => {
                _ = known.resources.insert(found.address, (found.location, values))
            }
            _ => _ = unjudged.insert(found.stack.clone()),
        }
        concerned.insert(found.stack);
    }

    surveyed.retain(|name, _| lacks_configuration && is_another_state(stack, snapshot, name));
    neighbours.append(&mut surveyed);

    let is_due = |other: &&Stack| {
        let is_known = neighbours.contains_key(&other.name) && !unjudged.contains(&other.name);
        (occasion >= Occasion::NewDrift && !is_known)
            || match other.schedule {
                Some(_) => occasion >= Occasion::NewEcho,
                // Nothing keeps a folder's rows up to date.
                None => occasion >= Occasion::NewAddition || concerned.contains(&other.name),
            }
    };
    let mut due: Vec<&Stack> = watched.iter().filter(is_due).collect();
    due.sort_by_key(|other| !concerned.contains(&other.name));
    let mut looks = look_at(stack, snapshot, &due, &concerned, &wanted, occasion).await;
    let mut unknown = Vec::new();
    for other in due {
        let read = match looks.remove(&other.name) {
            Some(Look::Unrelated) => continue,
            Some(Look::Read(now)) => Some(*now),
            Some(Look::Unreadable) | None => None,
        };
        let known = neighbours.entry(other.name.clone()).or_default();
        // A stack that cannot be read is reported by its own scan.
        match (read, other.schedule.is_some()) {
            (Some(now), _) => {
                *known = Neighbour { selected_by_hand: std::mem::take(&mut known.selected_by_hand), ..now }
            }
            (None, true) => unknown.push(other.name.clone()),
            (None, false) if occasion == Occasion::NewAddition => {}
            (None, false) => {
                known.resources.clear();
                unknown.extend((occasion == Occasion::Revert).then(|| other.name.clone()));
            }
        }
    }
    Ok((neighbours, unknown))
}

/// By name, less those that the deadline cut short. `concerned` had a wanted resource at their last scan.
/// Before a revert, all are read, however long that takes.
async fn look_at(
    stack: &OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    others: &[&Stack],
    concerned: &BTreeSet<String>,
    wanted: &Wanted<'_>,
    occasion: Occasion,
) -> BTreeMap<String, Look> {
    let is_thorough = occasion == Occasion::Revert || stack.is_reverting;
    let runner = if is_thorough { stack.context.runner.shared() } else { stack.context.runner.hurried() };
    let context = &Context { runner, ..stack.context.clone() };
    let mut looks = Vec::new();
    for &other in others {
        let is_certain = is_thorough || occasion < Occasion::NewEcho || concerned.contains(&other.name);
        looks.push(Box::pin(async move {
            if !is_certain && !may_have_gained(context, other, wanted).await {
                return (other.name.clone(), Look::Unrelated);
            }
            let read = read_neighbour(context, stack, snapshot, other, wanted, occasion).await;
            (other.name.clone(), read.map_or(Look::Unreadable, |now| Look::Read(Box::new(now))))
        }));
    }
    let deadline = tokio::time::sleep(if is_thorough { Duration::MAX } else { DEADLINE });
    let looks: BTreeMap<String, Look> =
        stream::iter(looks).buffer_unordered(LOOKS_AT_ONCE).take_until(deadline).collect().await;
    if looks.len() < others.len() {
        let late = listed(others.iter().map(|other| &other.name).filter(|name| !looks.contains_key(*name)));
        let (own, seconds) = (&stack.config.name, DEADLINE.as_secs());
        tracing::warn!(
            "{own}: the drift is judged without a fresh look at {late}, not read within {seconds} s"
        );
    }
    looks
}

/// Where `labels` stand in one stack's state and scripts.
pub(super) fn occurrences_in(
    root: &Root,
    state: &State,
    labels: &BTreeSet<Label>,
    rules: &Rules,
) -> Result<BTreeMap<Label, String>, EngineError> {
    if labels.is_empty() {
        return Ok(BTreeMap::new());
    }
    compute(|| Ok(occurrences(labels, state, &root.code_selectors()?, rules)))
}

/// The configured stacks, and for a folder that is none of them, the other such folders that still exist.
async fn other_watched_stacks(
    stack: &OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    occasion: Occasion,
) -> Result<Vec<Stack>, Unscrubbed> {
    let context = stack.context;
    let mut stacks = match occasion {
        Occasion::Revert => {
            let entries = context
                .config
                .stacks
                .iter()
                .filter(|entry| entry.name != stack.config.name || entry.expands());
            context.stacks_of(entries.collect(), None).await
        }
        _ => context.listed_stacks(),
    };
    if stack.config.schedule.is_none() {
        stacks.extend(
            context.stacks_scanned_by_folder().await?.into_iter().filter(|other| other.path.is_dir()),
        );
    }
    stacks.retain(|other| is_another_state(stack, snapshot, &other.name));
    Ok(stacks)
}

fn is_another_state(stack: &OpenStack<'_>, snapshot: &Snapshot<'_>, name: &String) -> bool {
    *name != stack.config.name && !snapshot.primary.other_names.contains(name)
}

async fn read_neighbour(
    context: &Context,
    stack: &OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    other: &Stack,
    wanted: &Wanted<'_>,
    occasion: Occasion,
) -> Option<Neighbour> {
    let mut knowledge = Knowledge::new(stack.knowledge.rules, stack.knowledge.key);
    let mut root = context.open_root(other, Access::Read, &mut knowledge.secrets).await.ok()?;
    // Before the state, so that a deploy which ends between the two shows in that.
    let is_deploying = occasion == Occasion::NewAddition && is_deploying(other, &root, wanted).await;
    let state = match root.read_state().await {
        Err(EngineError::NoState { .. }) => return Some(Neighbour { is_deploying, ..Neighbour::default() }),
        outcome => outcome.ok()?,
    };
    // Another name of this very state, which has had no scan yet.
    if context.identity_of(other, &root, &state) == snapshot.primary.identity {
        return Some(Neighbour::default());
    }
    if occasion == Occasion::Revert {
        let reopened = context.with_current_source(other, &root, &state, &mut knowledge.secrets).await;
        root = reopened.ok()?.unwrap_or(root);
        root.refresh_modules(&state).await.ok()?;
        root.install_modules().await.ok()?;
    }
    let mut survey = survey(other, &root, &state, &knowledge).ok()?;
    if occasion == Occasion::NewAddition {
        Box::pin(ask_for_accounts(context, other, &state, &mut survey, wanted)).await;
    }
    let occurrences = occurrences_in(&root, &state, &wanted.labels, knowledge.rules).ok()?;
    Some(Neighbour { occurrences, is_deploying, ..Neighbour::of(state, survey, wanted) })
}

/// Whether a deploy of code with any of the wanted types holds the lock. One that may be dead is not waited for.
async fn is_deploying(stack: &Stack, root: &Root, wanted: &Wanted<'_>) -> bool {
    let LockStatus::Held(holder) = root.backend.lock().await else { return false };
    let is_fresh =
        |since: DateTime<Utc>| (Utc::now() - since).to_std().unwrap_or_default() < stack.stale_lock_after;
    let has_the_types = |code: Sources| code.words().iter().any(|word| wanted.types.contains(word.as_str()));
    !holder.is_only_planning()
        && holder.since.map_or(holder.process.is_some(), is_fresh)
        && Sources::from_disk(root.path(), root.data_dir(), root.binary.dialect).is_ok_and(has_the_types)
}

/// A state of attachments alone does not say whose account they are in, and then its providers are asked.
async fn ask_for_accounts(
    context: &Context,
    stack: &Stack,
    state: &State,
    survey: &mut Survey,
    wanted: &Wanted<'_>,
) {
    let mut unplaced: BTreeMap<(&str, &str), Vec<&mut Cloud>> = BTreeMap::new();
    for (address, Location { cloud, .. }) in &mut survey.locations {
        let is_wanted = cloud.account.is_none() && wanted.types.contains(address.resource_type.as_str());
        if let Some((address, instance)) = state.instances.get_key_value(address).filter(|_| is_wanted) {
            unplaced.entry((provider_of(address), &instance.provider)).or_default().push(cloud);
        }
    }
    if unplaced.is_empty() {
        return;
    }
    let Ok(mut stack) = OpenStack::open(context, stack).await else { return };
    for ((provider, configuration), clouds) in unplaced {
        let Ok(session) = stack.session(state, configuration).await else { continue };
        let account = session.account(provider).await.ok();
        clouds.into_iter().for_each(|cloud| cloud.account.clone_from(&account));
    }
}
