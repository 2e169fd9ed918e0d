//! Watching the running scans for one that hangs, saying so, and remembering whose did.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::alert::Trouble;
use crate::config::stack::Stack;
use crate::drift::model::finding::Severity;
use crate::drift::model::report::{StackReport, Status};
use crate::engine::process::Runner;
use crate::engine::process::progress::{Progress, Silence};
use crate::ops::context::Context;
use crate::schedule::room::Standing;
use crate::store::within;

/// How often a program is looked at in the time that it may be silent.
const LOOKS: u32 = 5;
const PATIENCE_FOR_NOTICES: Duration = Duration::from_secs(10);
const CHECK_EVERY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Vigils {
    /// By stack, the oldest first.
    running: Vec<(String, Vigil)>,
    /// The stacks whose last scan hung, each with its `got_through`.
    hung: BTreeMap<String, CancellationToken>,
}

/// Over one scan. Clones share it.
#[derive(Clone)]
pub(super) struct Vigil {
    /// The daemon's own.
    context: Context,
    runner: Runner,
    has_hung: Arc<AtomicBool>,
    /// Cancelled once this or a later scan of the stack has not hung.
    got_through: CancellationToken,
}

impl Vigils {
    pub fn begin(&mut self, context: &Context, stack: &str) -> Vigil {
        let progress = Progress::looking_every(context.config.daemon.yield_after() / LOOKS);
        let runner = context.runner.for_one_scan(progress);
        let got_through = self.hung.get(stack).cloned().unwrap_or_default();
        let vigil = Vigil { context: context.clone(), runner, has_hung: Arc::default(), got_through };
        self.running.push((stack.to_owned(), vigil.clone()));
        vigil
    }

    pub fn end(&mut self, stack: &str) {
        self.hung.remove(stack);
        let ended = self.running.extract_if(.., |(name, _)| name.as_str() == stack);
        let hung = ended.filter(|(_, vigil)| vigil.has_hung.load(Ordering::Relaxed));
        self.hung.extend(hung.map(|(name, vigil)| (name, vigil.got_through)));
    }

    pub fn has_hung(&self, stack: &str) -> bool {
        self.hung.contains_key(stack)
    }

    /// The oldest first.
    pub fn standings(&self) -> Vec<Standing> {
        self.running.iter().map(|(_, vigil)| vigil.standing()).collect()
    }

    /// Ends the scan at this position, unless it has begun an apply meanwhile. It stays due.
    pub fn displace(&self, position: usize, successor: &str) {
        let reader = self.running.get(position).filter(|(_, vigil)| !vigil.runner.progress.has_written());
        if let Some((stack, vigil)) = reader {
            tracing::warn!(stack, "a scan that shows no progress is ended, to make room for {successor}");
            vigil.runner.stop.cancel();
        }
    }
}

impl Vigil {
    /// What the scan is to run with.
    pub fn context(&self) -> Context {
        Context { runner: self.runner.clone(), ..self.context.clone() }
    }

    /// Sees `scan` through. The notice that it is stuck stays open until a scan of the stack has not hung.
    pub async fn over(
        &self,
        stack: &Stack,
        scan: impl Future<Output = Option<StackReport>>,
    ) -> Option<StackReport> {
        let mut was_stuck = false;
        let watch = async {
            let silence = self.until_stuck().await;
            was_stuck = true;
            let (subject, lasted) = (subject(&silence), Duration::from_secs(silence.lasted.as_secs()));
            let cause = format!("{subject} has shown no progress for {}", humantime::format_duration(lasted));
            tracing::warn!(stack = stack.name, "scan stuck: {cause}");
            self.tell(stack, Some(&cause)).await;
            std::future::pending().await
        };
        let report = tokio::select! {
            report = scan => report,
            never = watch => never,
        };
        if self.context.runner.stop.is_cancelled() {
            return report;
        }
        let has_failed = report.as_ref().is_some_and(|report| report.status == Status::Error);
        let was_displaced = self.runner.stop.is_cancelled();
        self.has_hung.store(was_displaced || (was_stuck && has_failed), Ordering::Relaxed);
        if was_displaced {
            tokio::spawn(self.clone().tell_unless_it_recovers(stack.clone()));
        } else if !(was_stuck && has_failed) {
            self.got_through.cancel();
            self.tell(stack, None).await;
        }
        report
    }

    /// A scan that was ended may only have been slow, so it gets the time that a running one has.
    async fn tell_unless_it_recovers(self, stack: Stack) {
        let settings = &self.context.config.daemon;
        let rest = settings.stuck_after - settings.yield_after();
        if self.got_through.run_until_cancelled(sleep(rest)).await.is_some() {
            self.tell(&stack, Some("The scan showed no progress, and was ended to make room for another"))
                .await;
        }
    }

    fn standing(&self) -> Standing {
        let progress = &self.runner.progress;
        match progress.silent_for(self.context.config.daemon.yield_after()) {
            _ if self.runner.stop.is_cancelled() => Standing::Ending,
            None => Standing::Working,
            Some(_) if progress.has_written() => Standing::SilentWriter,
            Some(_) => Standing::Silent,
        }
    }

    async fn until_stuck(&self) -> Silence {
        loop {
            sleep(CHECK_EVERY).await;
            let silence = self.runner.progress.silent_for(self.context.config.daemon.stuck_after);
            if let Some(silence) = silence.filter(|silence| !silence.is_applying) {
                return silence;
            }
        }
    }

    /// Raises the notice, or with no cause, resolves it.
    async fn tell(&self, stack: &Stack, cause: Option<&str>) {
        let told = async {
            let Some(cause) = cause else { return self.context.resolve(&stack.name, Trouble::Stuck).await };
            let detail = format!(
                "{cause}, so drift may go unseen. Look for a cloud, a backend or a provider that does not answer. \
                 If this stack is only slow, raise daemon.stuck_after."
            );
            self.context
                .raise(stack, Trouble::Stuck, Severity::Medium, "A scan is stuck".into(), detail)
                .await
        };
        let outcome = self.context.runner.stop.run_until_cancelled(within(PATIENCE_FOR_NOTICES, told)).await;
        if let Some(Err(error)) = outcome {
            tracing::warn!(stack = stack.name, "cannot record whether the scan is stuck: {error}");
        }
    }
}

fn subject(silence: &Silence) -> String {
    silence.command.as_ref().map_or("The scan".to_owned(), |command| format!("`{command}`"))
}
