//! driftd reporting on itself: scans that keep failing, subgraphs that go unchecked, and a heartbeat.

use chrono::{DateTime, Utc};

use super::OpError;
use super::context::Context;
use super::views::status::{StackStatus, status, status_of};
use crate::alert::Trouble;
use crate::config::stack::Stack;
use crate::drift::model::finding::Severity;
use crate::drift::model::report::in_subgraph;
use crate::notify::Heartbeat;
use crate::text::listed;

/// Whether being overdue is news. It is not for a process that has had no chance to catch up.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Lateness {
    Counts,
    Excused,
}

/// Raises and resolves the notices of these stacks. A stack with no trouble costs no query of its own.
pub async fn review(context: &Context, stacks: &[Stack], lateness: Lateness) -> Result<(), OpError> {
    let overview = status(context, stacks).await?;
    for (stack, status) in stacks.iter().zip(&overview.stacks) {
        let has_notice = overview.notices.iter().any(|notice| notice.stack.as_ref() == Some(&stack.name));
        if has_notice || status.overdue || is_failing(context, status) {
            review_stack(context, stack, lateness).await?;
        }
    }
    Ok(())
}

pub async fn review_stack(context: &Context, stack: &Stack, lateness: Lateness) -> Result<(), OpError> {
    let status = status_of(context, stack).await?;
    let is_failing = is_failing(context, &status);
    if is_failing {
        context
            .raise(stack, Trouble::Failing, Severity::High, "Scans keep failing".into(), why_failing(&status))
            .await?;
    } else {
        context.resolve(&stack.name, Trouble::Failing).await?;
    }
    // The daemon ends this notice itself, but the scan that got through may have been a person's.
    let is_up_to_date = status.failures == 0 && status.next_scan_at.is_some_and(|next| next > Utc::now());
    if status.stuck && is_up_to_date && status.scanning_by.is_none() {
        context.resolve(&stack.name, Trouble::Stuck).await?;
    }
    if !status.overdue {
        context.resolve(&stack.name, Trouble::Overdue).await?;
    } else if lateness == Lateness::Counts && !is_failing {
        // What keeps failing is overdue too, and one notice says it.
        let title = "Not checked for longer than the schedule allows".into();
        context.raise(stack, Trouble::Overdue, Severity::High, title, why_overdue(&status)).await?;
    }
    Ok(())
}

/// Ends the notices of the stacks that are not among `all`, once no process has raised them for `overdue_after`:
/// during a rollout, another replica may still be watching them.
pub async fn forget_the_unwatched(context: &Context, all: &[Stack]) -> Result<(), OpError> {
    // A listing that failed does not show that a stack is gone.
    if all.iter().any(|stack| stack.problem.is_some()) {
        return Ok(());
    }
    let Context { store, config, .. } = context;
    for (key, stack) in store.notices_silent_since(store.now().await? - config.daemon.overdue_after).await? {
        // A rescued state is still kept, and still needs a person.
        if all.iter().all(|watched| watched.name != stack) && key != Trouble::RescuedState.key(&stack) {
            store.resolve(&config.routes, &key).await?;
        }
    }
    Ok(())
}

/// None unless `daemon.heartbeat_url` is set.
pub fn heartbeat(context: &Context) -> Result<Option<Heartbeat>, OpError> {
    let Some(secret) = &context.config.daemon.heartbeat_url else { return Ok(None) };
    let url = secret.read(&context.config.base).map_err(|error| error.to_string());
    let heartbeat = url.and_then(|url| Heartbeat::new(&url));
    heartbeat.map(Some).map_err(|cause| OpError::BadConfig(format!("daemon.heartbeat_url: {cause}")))
}

fn is_failing(context: &Context, status: &StackStatus) -> bool {
    status.failures >= context.config.daemon.alert_after_failures.get()
}

fn why_failing(status: &StackStatus) -> String {
    let worst = status.subgraphs.iter().find(|subgraph| subgraph.failures == status.failures);
    let cause = match (&status.error, worst) {
        (Some(error), _) => error.clone(),
        (None, Some(worst)) => in_subgraph(worst.detail.as_deref().unwrap_or_default(), &worst.name),
        (None, None) => "The last scan was deferred".to_owned(),
    };
    let cause = cause.trim_end_matches('.');
    match status.failures {
        1 => format!("{cause}. A scan has failed, so drift may go unseen."),
        many => format!("{cause}. {many} scans in a row have failed, so drift may go unseen."),
    }
}

fn why_overdue(status: &StackStatus) -> String {
    let late: Vec<_> = status.subgraphs.iter().filter(|subgraph| subgraph.overdue).collect();
    let what = if late.is_empty() { status.name.clone() } else { listed(late.iter().map(|late| &late.name)) };
    let since = |at: DateTime<Utc>| format!("not checked since {}", at.format("%Y-%m-%d %H:%M UTC"));
    let when =
        late.iter().map(|late| late.last_checked_at).min().flatten().map_or("never checked".into(), since);
    let cause = match (
        late.iter().find_map(|late| late.detail.as_ref()).or(status.error.as_ref()),
        &status.scanning_by,
    ) {
        (Some(detail), _) => format!("The last attempt: {detail}"),
        (None, Some(holder)) => format!("A scan by {holder} is still running."),
        (None, None) => {
            "It waits for its turn; see daemon.max_engines and daemon.resources_per_hour.".to_owned()
        }
    };
    format!("{what}: {when}. {cause}")
}
