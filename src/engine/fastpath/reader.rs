//! Sending a probe's reads again, without the engine. It only tells which answers are the same.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::ProviderPool;
use super::cache::{Digest, digest_of};
use super::capture::Capture;
use super::direct::{Direct, Read, Recipe};
use super::process::Launch;
use super::replay::{Answers, request_digest};
use super::tape::{Call, Configured, digest_of_answer};
use super::wire::{CONFIGURE_DIAGNOSTICS, Reply, framed};
use crate::drift::recording::Reads;
use crate::engine::EngineError;
use crate::engine::hcl::Sources;
use crate::engine::root::Root;

/// The engine's own default.
const AT_ONCE: usize = 10;
/// A call that takes this much longer than it took the engine is given up, and left to the engine.
const PATIENCE: Duration = Duration::from_secs(30);

/// Asks the providers of one root, as it is now. It holds their processes until it is dropped.
pub struct Reader {
    /// Changes with the code, the variables, the engine, the environment and the providers. It is not keyed.
    pub premise: [u8; 32],
    pub sources: Sources,
    pool: ProviderPool,
    launches: Vec<Arc<Launch>>,
    answers: Answers,
    at_once: usize,
    timeout: Duration,
    stop: CancellationToken,
    /// By provider and configuration. None for one that could not be configured.
    processes: HashMap<(String, Digest), OnceCell<Option<Arc<Direct>>>>,
    /// The configurations that have answered as before, by the run that they are from.
    captures: BTreeMap<Instant, BTreeMap<(String, Digest), Capture>>,
    /// After a failure nothing more is sent, since the cloud may be throttling or refusing.
    has_failed: bool,
}

impl Root {
    /// None if the fast path is off or will not work, or if a change of the premise could go unseen.
    pub async fn reader(&self) -> Option<Reader> {
        let (pool, stack) = self.fast_path.pool()?;
        let environment = self.provider_environment().ok()?;
        let (launches, _) = pool.inspect(&self.view(stack, &environment, &Default::default())).await.ok()?;
        let sources = Sources::from_disk(self.path(), self.data_dir(), self.binary.dialect).ok()?;
        let fingerprint = self.refresh_fingerprint(&sources)?;
        // `PWD` is not among these, so a root that is planned in a new mirror each time is still the same.
        let variables = self.environment.iter().flat_map(|(name, value)| [name, value]);
        let packages = launches.iter().map(|launch| &launch.package.fingerprint[..]);
        let parts = variables.map(|text| text.as_encoded_bytes()).chain(packages);
        Some(Reader {
            premise: digest_of(parts.chain([fingerprint.as_bytes()])),
            sources,
            pool: pool.clone(),
            launches,
            answers: self.fast_path.answers().clone(),
            at_once: self.parallelism("plan").and_then(|count| count.parse().ok()).unwrap_or(AT_ONCE).max(1),
            timeout: self.settings.timeout,
            stop: self.runner.stop.clone(),
            processes: HashMap::new(),
            captures: BTreeMap::new(),
            has_failed: false,
        })
    }

    /// Gives the providers back, for the engine or for listing, which is told how they were configured.
    pub fn finish_reading(&self, reader: Reader) {
        let runs = reader.captures.into_values().map(|run| run.into_values().collect());
        self.fast_path.captures().extend(runs);
    }
}

impl Reader {
    /// For each of `all`, whether every call was answered as it was recorded. Namesakes are asked for once.
    pub async fn confirm(&mut self, all: &[Arc<Reads<Call>>]) -> Result<Vec<bool>, EngineError> {
        let distinct: HashMap<usize, &Arc<Reads<Call>>> =
            all.iter().map(|reads| (identity(reads), reads)).collect();
        let mut calls: Vec<(usize, &Call)> = Vec::new();
        for (owner, reads) in distinct {
            calls.extend(reads.calls.iter().map(|call| (owner, call)));
        }
        calls.sort_by_key(|(_, call)| call.began);
        for (_, call) in &calls {
            self.processes.entry(call.configured.name()).or_default();
        }

        let (stop, mut equal) = (self.stop.clone(), Vec::new());
        if !self.has_failed {
            let sending = tokio::time::timeout(self.timeout, self.send_all(&calls, &mut equal));
            let outcome = stop.run_until_cancelled(sending).await.ok_or(EngineError::Stopped)?;
            self.has_failed = outcome != Ok(Some(()));
        }
        let mut counts: HashMap<usize, usize> = HashMap::new();
        for (owner, call) in equal.into_iter().map(|position| calls[position]) {
            *counts.entry(owner).or_default() += 1;
            self.capture(call);
        }
        Ok(all.iter().map(|reads| counts.get(&identity(reads)) == Some(&reads.calls.len())).collect())
    }

    /// Notes the position of each call whose answer is the same. None at the first that fails.
    async fn send_all(&self, calls: &[(usize, &Call)], equal: &mut Vec<usize>) -> Option<()> {
        let mut start = 0;
        while start < calls.len() {
            let wave = start..start + unordered(&calls[start..]);
            start = wave.end;
            let sent = wave.map(|position| async move { (position, self.send(calls[position].1).await) });
            let mut answers = pin!(stream::iter(sent).buffer_unordered(self.at_once));
            while let Some((position, is_equal)) = answers.next().await {
                equal.extend(is_equal?.then_some(position));
            }
        }
        Some(())
    }

    async fn send(&self, call: &Call) -> Option<bool> {
        let configured = &call.configured;
        let process = self.processes.get(&configured.name())?;
        let configuring = process.get_or_init(|| self.configure(configured));
        let process = tokio::time::timeout(2 * PATIENCE, configuring).await.ok()?.as_ref()?;
        let asking = async { process.ask(call.read, &call.request).await?.only().await };
        let message = tokio::time::timeout(call.ended - call.began + PATIENCE, asking).await.ok()?;
        let reply = Reply::of(&message.ok()?);
        let Some(answer) = digest_of_answer(&reply) else {
            // The engine's own error is believed only from a new process.
            process.retire();
            return None;
        };
        if call.read == Read::DataSource {
            let request = request_digest(&configured.provider, &configured.digest, &framed(&call.request));
            self.answers.keep(request, &reply);
        }
        Some(answer == call.answer)
    }

    /// That is when a provider reads its credentials.
    async fn configure(&self, configured: &Configured) -> Option<Arc<Direct>> {
        let capture = configured.capture(&self.launches)?;
        let (process, response) = Recipe::new(&self.pool, capture, true).configure().await.ok()?;
        if Reply::of(&response).clean_message(CONFIGURE_DIAGNOSTICS).is_none() {
            process.retire();
            return None;
        }
        Some(process)
    }

    fn capture(&mut self, call: &Call) -> Option<()> {
        let configured = &call.configured;
        let capture = match self.captures.entry(configured.run).or_default().entry(configured.name()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(configured.capture(&self.launches)?),
        };
        capture.witnesses.insert(call.witness);
        Some(())
    }
}

impl Configured {
    fn name(&self) -> (String, Digest) {
        (self.provider.clone(), self.digest)
    }

    /// With its provider as the root launches it now.
    fn capture(&self, launches: &[Arc<Launch>]) -> Option<Capture> {
        let launch = launches.iter().find(|launch| launch.package.address == self.provider)?;
        launch.needs_schema_call.get_or_init(|| self.needs_schema_call.unwrap_or(true));
        Some(Capture::new(launch.clone(), self.request.clone()))
    }
}

fn identity(reads: &Arc<Reads<Call>>) -> usize {
    Arc::as_ptr(reads).addr()
}

/// How many of the first calls may be sent together. One data source can write a file that the next reads, so
/// none goes beside one that the engine had waited for.
fn unordered(calls: &[(usize, &Call)]) -> usize {
    let mut first_end = None;
    let must_wait = |(_, call): &(usize, &Call)| {
        let has_waited = first_end.is_some_and(|end| end < call.began);
        if call.read == Read::DataSource {
            first_end = Some(first_end.map_or(call.ended, |end: Instant| end.min(call.ended)));
        }
        has_waited
    };
    calls.iter().position(must_wait).unwrap_or(calls.len())
}
