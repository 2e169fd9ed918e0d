//! One search for the objects that no watched state manages.
//!
//! It reads the states, lists each account, and reads the states again, since a deploy's objects exist before
//! its state has them. Until then the lists wait in files. An account is recorded only if every stack that may
//! be in it was read both times, with no deploy running.

mod accounts;
mod children;
mod estate;
mod inquiry;
mod kubernetes;
mod lists;
mod notes;
mod owners;
mod round;
mod spool;
mod watched;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use self::accounts::Account;
use self::estate::Estate;
pub use self::inquiry::Inquiry;
use self::notes::Notes;
use self::round::Round;
use self::spool::Spool;
use super::OpError;
use super::context::Context;
use crate::alert::UnmanagedEvents;
use crate::config::stack::Stack;
use crate::config::unmanaged::Scope;
use crate::drift::model::unmanaged::{Coverage, Judged, List, UnmanagedRun};
use crate::drift::unmanaged::Seen;

pub struct Found {
    pub run: UnmanagedRun,
    /// The keys of the lists that it recorded.
    pub lists: BTreeSet<String>,
    pub coverage: Vec<Coverage>,
    /// What the audit logs have not answered yet.
    pub inquiry: Inquiry,
}

/// One run's own.
struct Search<'a> {
    context: &'a Context,
    scope: &'a Scope,
    seen: Mutex<Seen>,
    notes: Notes,
    inquiry: Inquiry,
}

/// Covers the accounts of `stacks`. The other watched stacks manage objects too.
pub async fn find_unmanaged(context: &Context, stacks: &[Stack], scope: &Scope) -> Result<Found, OpError> {
    let store = &context.store;
    let started_at = store.now().await?;
    let mut estate = Estate::read(context, stacks, scope).await?;
    let (seen, notes, inquiry) = Default::default();
    let mut search = Search { context, scope, seen, notes, inquiry };
    let mut accounts = estate.accounts();
    accounts.retain(|account| search.notes.may_claim(&estate, account));
    let mut spools = Round::new(&mut search, &mut estate, None).list(&accounts).await?;

    let has_news = spools.values().any(|spool| spool.has_news);
    let mut moved = estate.read_again(&accounts, has_news).await?;
    accounts.retain(|account| search.notes.may_claim(&estate, account));
    spools.retain(|list, _| accounts.iter().any(|account| account.has(list)));
    moved.retain(|account| accounts.contains(account));
    confirm(&mut search, &mut estate, moved, &mut spools).await?;

    let Search { notes, mut inquiry, .. } = search;
    let (unseen, problems) =
        (notes.unseen(&estate, scope, &spools), notes.problems(&estate, scope, &accounts, &spools));
    drop(estate);
    let coverage = record(context, &spools).await?;
    inquiry.labels = stacks_labels(context, stacks);
    inquiry.begin(context).await?;
    // A place that a failure kept out of this run is still watched.
    if problems.is_empty() {
        store.prune_lists(context.config.daemon.retention).await?;
    }
    queue_alerts(context, &inquiry.labels).await?;
    let run = UnmanagedRun { started_at, finished_at: store.now().await?, problems, unseen };
    store.store_unmanaged_run(&run).await?;
    Ok(Found { run, lists: spools.keys().map(List::key).collect(), coverage, inquiry })
}

/// Lists again what seemed unmanaged in accounts that were deployed to meanwhile. Only an object that was in
/// the first list too is kept, since the states were read after that one. The others wait for the next run.
async fn confirm(
    search: &mut Search<'_>,
    estate: &mut Estate<'_>,
    mut moved: Vec<Account>,
    spools: &mut BTreeMap<List, Spool>,
) -> Result<(), OpError> {
    let is_in_doubt =
        |list: &List, spool: &mut Spool| spool.has_unmanaged && moved.iter().any(|account| account.has(list));
    let doubted: BTreeMap<List, Spool> = spools.extract_if(.., is_in_doubt).collect();
    moved.retain(|account| doubted.keys().any(|list| account.has(list)));
    let only = doubted.keys().cloned().collect();
    let mut again = Round::new(search, estate, Some(&only)).list(&moved).await?;
    for (list, first) in doubted {
        let second = again.remove(&list);
        spools.insert(list, first.confirmed_by(second)?);
    }
    Ok(())
}

/// An object that both a list of children and the provider's own list have counts once, as a child.
async fn record(context: &Context, spools: &BTreeMap<List, Spool>) -> Result<Vec<Coverage>, OpError> {
    let kind_of = |list: &List| (list.place.account.clone(), list.resource_type.clone());
    let (of_children, own): (Vec<_>, Vec<_>) =
        spools.iter().partition(|(list, _)| list.children_of.is_some());
    let listed_whole: BTreeSet<_> = own.iter().map(|(list, _)| kind_of(list)).collect();
    let mut import_ids: BTreeMap<_, BTreeSet<String>> = BTreeMap::new();
    let mut coverage = Vec::new();
    for (list, spool) in of_children.into_iter().chain(own) {
        let children = import_ids.entry(kind_of(list)).or_default();
        let is_twofold = list.children_of.is_some() && listed_whole.contains(&kind_of(list));
        let recording = context.store.recording(list, spool.began_at).keeping_exposure(spool.may_underrate);
        for batch in spool.batches()? {
            check_stop(context)?;
            let mut batch = batch?;
            if is_twofold {
                batch.retain(|judged| judged.object().is_some());
                children.extend(batch.iter().filter_map(|judged| judged.object()?.import.id.clone()));
            } else if list.children_of.is_none() {
                let is_child = |judged: &&mut Judged| {
                    judged
                        .object()
                        .and_then(|it| it.import.id.as_ref())
                        .is_some_and(|id| children.contains(id))
                };
                for judged in batch.iter_mut().filter(is_child) {
                    *judged = Judged::Child { id: judged.id().to_owned() };
                }
            }
            recording.add(batch).await?;
        }
        if spool.is_baseline_enough {
            recording.take_as_baseline().await?;
        }
        coverage.push(recording.finish(spool.unchecked.as_deref()).await?);
    }
    Ok(coverage)
}

/// By the stack's name.
type Labels = BTreeMap<String, BTreeMap<String, String>>;

fn stacks_labels(context: &Context, stacks: &[Stack]) -> Labels {
    let all = context.listed_stacks().into_iter().chain(stacks.iter().cloned());
    all.map(|stack| (stack.name, stack.labels)).collect()
}

async fn queue_alerts(context: &Context, labels: &Labels) -> Result<(), OpError> {
    let Context { store, config, .. } = context;
    let events =
        UnmanagedEvents { now: store.now().await?, open: &[], labels, base_url: context.public_url() };
    store.queue_alerts_on_new_objects(&config.routes, &events).await?;
    context.alerts_queued.notify_one();
    Ok(())
}

/// What a stop has cut short must not be stored as a failure of the cloud.
fn check_stop(context: &Context) -> Result<(), OpError> {
    match context.runner.stop.is_cancelled() {
        true => Err(OpError::Busy("driftd was asked to stop".to_owned())),
        false => Ok(()),
    }
}
