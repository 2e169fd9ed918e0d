//! Reading objects once more, with the providers' logs on, to learn why they read as gone.
//!
//! The run is plain, since the fast path discards logs, and reads one object at a time, since a log does
//! not say which object a line is about. The log holds credentials. It goes to an unnamed file, and no
//! word of it leaves in an error.

mod log;
mod progress;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use self::log::Log;
use self::progress::Progress;
use super::EngineError;
use super::diagnostics::Failure;
use super::plan::PlanMode;
use super::process::options::arguments;
use super::process::{Finished, Invocation};
use super::root::Root;
use crate::drift::plan::absence::Reading;
use crate::graph::address::Address;

pub struct Reread {
    /// Of the wanted objects that the engine got to.
    pub readings: BTreeMap<Address, Reading>,
    pub failure: Option<Failure>,
}

impl Root {
    /// Plans `targets`, or with none everything, and saves nothing. `wanted` are addresses in the code.
    pub async fn reread(
        &self,
        mode: PlanMode,
        targets: &[String],
        wanted: &BTreeSet<Address>,
    ) -> Result<Reread, EngineError> {
        let mut targets: BTreeSet<String> = targets.iter().cloned().collect();
        loop {
            let (stdout, log, failure) = self.plan_with_log(mode, &targets).await?;
            let known = targets.len();
            if let Some(failure) = &failure {
                targets.extend(failure.missing_move_targets());
            }
            if targets.len() > known {
                continue;
            }
            let wanted = wanted.clone();
            let is_complete = failure.is_none();
            let parsed = tokio::task::spawn_blocking(move || readings(&stdout, &log, &wanted, is_complete));
            let readings = parsed.await.map_err(|_| EngineError::Stopped)?;
            return Ok(Reread { readings, failure });
        }
    }

    /// Gives what the engine printed, its log, and why it failed if it did.
    async fn plan_with_log(
        &self,
        mode: PlanMode,
        targets: &BTreeSet<String>,
    ) -> Result<(String, String, Option<Failure>), EngineError> {
        let mut words = arguments(["plan", "-lock=false", "-input=false", "-json"]);
        if mode == PlanMode::RefreshOnly {
            words.push("-refresh-only".into());
        }
        words.extend(targets.iter().map(|target| format!("-target={target}").into()));
        let mut plain = self.invocation(words, false);
        // Last, so that it wins over the stack's own.
        plain.arguments.push("-parallelism=1".into());
        let mut environment = plain.environment.clone();
        environment.insert("TF_LOG".into(), "json".into());

        let invocation = Invocation { environment: &environment, ..plain };
        let Finished { status, stdout, stderr: log } = self.runner.run(&invocation).await?;
        let without_log = Finished { status, stdout, stderr: String::new() };
        let failure = (!status.success()).then(|| Failure::of(&invocation, &without_log));
        Ok((without_log.stdout, log, failure))
    }
}

fn readings(
    stdout: &str,
    log: &str,
    wanted: &BTreeSet<Address>,
    is_complete: bool,
) -> BTreeMap<Address, Reading> {
    let mut progress = Progress::parse(stdout);
    let log = Log::parse(log);
    let mut by_type: BTreeMap<&str, Vec<&Address>> = BTreeMap::new();
    for address in &progress.started {
        by_type.entry(&address.resource_type).or_default().push(address);
    }

    let mut readings: BTreeMap<Address, Reading> = BTreeMap::new();
    for (resource_type, addresses) in by_type {
        let remarks = log.remarks_of_reads(resource_type, addresses.len());
        for (address, remarks) in addresses.into_iter().zip(remarks) {
            if wanted.contains(address) {
                let outcome = progress.outcome(address, is_complete);
                let reading = Reading { outcome, remarks: Vec::new() };
                readings.entry(address.clone()).or_insert(reading).remarks.extend(remarks);
            }
        }
    }
    for (address, reading) in &mut readings {
        reading.remarks.extend(progress.diagnostics.remove(address).unwrap_or_default());
    }
    readings
}
