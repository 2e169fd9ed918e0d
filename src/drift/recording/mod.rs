//! What the engine's probes asked of the providers, and what their plans made of the answers. A resource whose
//! calls get the same answers again is as that plan showed it. This decides when that holds, and judges nothing.
//!
//! `C` is a call. Calls and plans hold secrets, so nothing here is stored, or implements `Debug`.

mod knock_on;
mod shown;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::Value;

use self::knock_on::shaken_by;
use self::shown::{Shown, code_addresses};
use super::plan::Plan;
use super::plan::checks::Checks;
use super::secrets::DigestKey;
use crate::graph::address::Address;
use crate::graph::state::State;

/// What has moved in so many probes in a row is left to the engine, which would read it anyway.
const RESTLESS_AFTER: u8 = 3;
/// The engine reads its types by itself, and its one resource has nothing to refresh.
const BUILT_IN: &str = "terraform.io/builtin/terraform";

/// The calls about objects of one type and name. A call has no address, so namesakes are read together.
pub struct Reads<C> {
    pub calls: Vec<C>,
    /// With those that only repeated another.
    pub asked: usize,
    /// Of the answers, and of the configurations that gave them.
    pub digest: String,
    pub bytes: usize,
}

/// One refresh-only plan that succeeded.
pub struct Probe<'a> {
    pub plan: &'a Plan,
    pub scope: &'a Scope<'a>,
    pub began: DateTime<Utc>,
    /// An ephemeral value may have configured a provider, and may have ended with the run.
    pub opened_ephemerals: bool,
}

pub struct Scope<'a> {
    pub state: &'a State,
    pub targeted: BTreeSet<Address>,
    /// With all that those depend on.
    pub read: BTreeSet<Address>,
    /// Then every data source is read, and `check` blocks are evaluated.
    pub is_whole: bool,
}

pub struct Recording<C> {
    records: BTreeMap<Address, Record<C>>,
    shown: Shown,
    /// Of the last probe of the whole stack, for as long as they can be trusted.
    checks: Option<Checks>,
}

struct Record<C> {
    source: Source<C>,
    digest: String,
    probed_at: DateTime<Utc>,
    read_at: DateTime<Utc>,
    /// How many probes in a row have each had a new answer.
    moves: u8,
    /// Only the engine can tell what it is now.
    is_void: bool,
}

enum Source<C> {
    Provider(Arc<Reads<C>>),
    /// A data source for which no call was seen, such as `terraform_remote_state`.
    Engine,
    Nothing,
}

impl<C> Default for Recording<C> {
    fn default() -> Recording<C> {
        Recording { records: BTreeMap::new(), shown: Shown::default(), checks: None }
    }
}

impl<C> Recording<C> {
    /// `reads_of` finds the calls about an object. Gives the addresses that it has made a record of.
    pub fn take_in(
        &mut self,
        probe: &Probe<'_>,
        key: &DigestKey,
        reads_of: impl Fn(&Address, &Value) -> Option<Arc<Reads<C>>>,
    ) -> BTreeSet<Address> {
        let Probe { plan, scope, began, .. } = *probe;
        let (mut recorded, mut moved) = (BTreeSet::new(), BTreeSet::new());
        for (address, source) in sources(probe, reads_of) {
            let digest = match (&source, plan.objects.get(&address)) {
                (Source::Provider(reads), _) => reads.digest.clone(),
                (Source::Engine, Some(object)) => key.digest(&object.values.to_string()),
                _ => String::new(),
            };
            let moves = match self.records.get(&address) {
                Some(earlier) if earlier.digest == digest => 0,
                Some(earlier) => {
                    moved.insert(address.clone());
                    earlier.moves.saturating_add(1)
                }
                None => 0,
            };
            // Its configuration is trusted once two probes have had the same.
            let is_unproven = probe.opened_ephemerals && (moves > 0 || !self.records.contains_key(&address));
            let moves = if is_unproven { RESTLESS_AFTER } else { moves };
            let record = Record { source, digest, probed_at: began, read_at: began, moves, is_void: false };
            self.records.insert(address.clone(), record);
            recorded.insert(address);
        }
        self.shown.take_in(plan, &recorded);

        let others = self.records.keys().filter(|address| !recorded.contains(address));
        self.void(&shaken_by(&moved, others, scope.state));
        if scope.is_whole {
            self.checks = Some(plan.checks.clone());
        } else if !moved.is_empty() && self.has_checks() {
            self.checks = None;
        }
        recorded
    }

    /// Whether the engine must probe all of `scope`: its last probe would be older than `limit` by the next scan,
    /// if that comes after the same pause as this one.
    pub fn is_overdue(&self, scope: &Scope<'_>, now: DateTime<Utc>, limit: TimeDelta) -> bool {
        let is_old = |record: &Record<C>| {
            now < record.read_at || (now - record.probed_at) + (now - record.read_at) >= limit
        };
        self.wanted(scope).iter().filter_map(|address| self.records.get(address)).any(is_old)
    }

    /// What the engine should read before anything is read directly, so that nothing is read twice.
    pub fn for_the_engine(&self, scope: &Scope<'_>) -> BTreeSet<Address> {
        let wanted = self.wanted(scope);
        let those = |fits: fn(&Record<C>) -> bool| -> BTreeSet<Address> {
            let is_one = |address: &&Address| self.standing(address).is_some_and(fits);
            wanted.iter().filter(is_one).cloned().collect()
        };
        let restless = those(Record::is_restless);
        let mut first = those(|record| matches!(record.source, Source::Engine));
        first.extend(shaken_by(&restless, wanted.iter(), scope.state));
        first.extend(restless);
        self.widened(first, scope)
    }

    /// What no record can vouch for. If that is all of the targets, nothing is worth reading.
    pub fn doubted(&self, scope: &Scope<'_>) -> BTreeSet<Address> {
        let wanted = self.wanted(scope);
        if scope.is_whole && self.checks.is_none() {
            return wanted;
        }
        let mut doubted: BTreeSet<Address> =
            wanted.iter().filter(|address| self.standing(address).is_none()).cloned().collect();
        doubted.extend(shaken_by(&doubted, wanted.iter(), scope.state));
        self.widened(doubted, scope)
    }

    /// All that must be as recorded for nothing to have moved.
    pub fn wanted(&self, scope: &Scope<'_>) -> BTreeSet<Address> {
        let data = self.records.keys().filter(|address| scope.is_whole && !address.is_managed());
        scope.read.iter().chain(data).cloned().collect()
    }

    pub fn reads(&self, address: &Address) -> Option<&Arc<Reads<C>>> {
        match &self.records.get(address)?.source {
            Source::Provider(reads) => Some(reads),
            Source::Engine | Source::Nothing => None,
        }
    }

    /// Its answers were the same at that time.
    pub fn confirm(&mut self, address: &Address, at: DateTime<Utc>) {
        if let Some(record) = self.records.get_mut(address) {
            (record.read_at, record.moves) = (at, 0);
        }
    }

    pub fn void<'a>(&mut self, addresses: impl IntoIterator<Item = &'a Address>) {
        for address in addresses {
            if let Some(record) = self.records.get_mut(address) {
                record.is_void = true;
            }
        }
    }

    /// Every object of the stack as it was last shown, with the drift of `standing` alone.
    pub fn plan(&self, standing: &BTreeSet<Address>) -> Option<Plan> {
        let checks = self.checks.clone().unwrap_or_default();
        Some(Plan { checks, ..self.shown.plan(standing)? })
    }

    pub fn last_probed_at(&self) -> Option<DateTime<Utc>> {
        self.records.values().map(|record| record.probed_at).max()
    }

    pub fn bytes(&self) -> usize {
        let all = self.records.keys().filter_map(|address| self.reads(address));
        let distinct: HashMap<_, _> = all.map(|reads| (Arc::as_ptr(reads), reads.bytes)).collect();
        self.shown.bytes() + distinct.values().sum::<usize>()
    }

    fn standing(&self, address: &Address) -> Option<&Record<C>> {
        self.records.get(address).filter(|record| !record.is_void)
    }

    fn has_checks(&self) -> bool {
        self.checks.as_ref().is_some_and(|checks| !checks.is_empty())
    }

    /// Only a plan of the whole stack evaluates its checks, and reads the data sources that no resource uses.
    fn widened(&self, some: BTreeSet<Address>, scope: &Scope<'_>) -> BTreeSet<Address> {
        let is_unused = |address: &Address| !scope.read.contains(address);
        if scope.is_whole && !some.is_empty() && (self.has_checks() || some.iter().any(is_unused)) {
            self.wanted(scope)
        } else {
            some
        }
    }
}

impl<C> Record<C> {
    fn is_restless(&self) -> bool {
        self.moves >= RESTLESS_AFTER
    }
}

/// Of what the probe certainly read. A plan lists other objects too, as the state has them.
fn sources<C>(
    Probe { plan, scope, .. }: &Probe<'_>,
    reads_of: impl Fn(&Address, &Value) -> Option<Arc<Reads<C>>>,
) -> Vec<(Address, Source<C>)> {
    let in_code = code_addresses(plan);
    let is_shown = |address: &Address| plan.objects.contains_key(in_code.get(address).unwrap_or(&address));
    let reads = |address: &Address| {
        let address = in_code.get(address).copied().unwrap_or(address);
        // A resource is known by what the engine sent, and a data source by what came back.
        let sent = plan.drift.get(address).filter(|_| address.is_managed()).map(|it| &it.movement.before);
        reads_of(address, sent.or_else(|| Some(&plan.objects.get(address)?.values))?)
    };
    let data = plan.objects.keys().filter(|address| !address.is_managed());
    let all: BTreeSet<&Address> = scope.state.instances.keys().chain(data).collect();
    let is_read = |address: &Address| scope.is_whole || scope.read.contains(address);
    let all: Vec<_> = (all.into_iter())
        .filter(|address| address.is_managed() || is_read(address))
        .map(|address| (address, reads(address)))
        .collect();
    let mut namesakes: HashMap<*const Reads<C>, usize> = HashMap::new();
    for reads in all.iter().filter_map(|(_, reads)| reads.as_ref()) {
        *namesakes.entry(Arc::as_ptr(reads)).or_default() += 1;
    }

    let source = |(address, reads): (&Address, Option<Arc<Reads<C>>>)| {
        let is_targeted = address.is_managed() && scope.targeted.contains(address);
        let is_built_in =
            || scope.state.instances.get(address).is_some_and(|stored| stored.provider_source() == BUILT_IN);
        let source = match reads {
            Some(reads) if is_targeted || Some(&reads.asked) >= namesakes.get(&Arc::as_ptr(&reads)) => {
                Source::Provider(reads)
            }
            _ if address.is_managed() => (is_built_in() && is_shown(address)).then_some(Source::Nothing)?,
            _ if is_shown(address) => Source::Engine,
            _ => Source::Nothing,
        };
        Some((address.clone(), source))
    };
    all.into_iter().filter(|(address, _)| is_read(address)).filter_map(source).collect()
}
