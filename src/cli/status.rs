//! `driftd status`.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use console::{Alignment, measure_text_width, pad_str, style};

use super::setup::Setup;
use crate::drift::model::report::Status as Outcome;
use crate::ops::views::status::{StackStatus, WatchStatus, status};

/// Show each subgraph's last and next scan, and the locks, holds and queued alerts
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  driftd status --config driftd.toml
  driftd status --server https://driftd.example.com --stack prod")]
pub struct Status {}

impl Status {
    pub async fn run(self, setup: &Setup) -> anyhow::Result<u8> {
        let mut watch = match setup.remote()? {
            Some(remote) => remote.status().await?,
            None => local_status(setup).await?,
        };
        if setup.options.stack.is_some() {
            leave_out_other_stacks(&mut watch);
        }
        setup.print(&watch, || text(&watch))?;
        Ok(0)
    }
}

async fn local_status(setup: &Setup) -> anyhow::Result<WatchStatus> {
    let context = setup.context().await?;
    let stacks = match &setup.options.stack {
        Some(name) => context.stacks_meant(None, Some(name)).await?,
        None => context.current_stacks().await,
    };
    Ok(status(&context, &stacks).await?)
}

/// Keeps what is about the stacks that it lists, or about no stack.
fn leave_out_other_stacks(watch: &mut WatchStatus) {
    let names: BTreeSet<&String> = watch.stacks.iter().map(|stack| &stack.name).collect();
    watch.locks.retain(|lease| names.contains(&lease.stack));
    watch.holds.retain(|hold| names.contains(&hold.stack));
    watch.notices.retain(|notice| notice.belongs_beside(|name| names.contains(name)));
}

fn text(watch: &WatchStatus) -> String {
    let when = |at: Option<DateTime<Utc>>| at.map_or("never".to_owned(), |at| relative(at, watch.at));
    let scans = watch.stacks.iter().flat_map(|stack| scan_rows(stack, watch.at));
    let notices = watch.notices.iter().map(|notice| {
        let what = format!("{}. {}", notice.title, notice.detail);
        [notice.stack.clone().unwrap_or_default(), when(Some(notice.raised_at)), what]
    });
    let locks = watch.locks.iter().map(|lease| {
        let first = lease.first_written.iter().map(|first| format!(" ({first})")).collect::<String>();
        let rows = format!("{} read, {} written{first}", lease.read_locks, lease.write_locks);
        [lease.stack.clone(), lease.purpose.clone(), lease.holder.clone(), when(Some(lease.taken_at)), rows]
    });
    let holds = watch.holds.iter().map(|hold| {
        [
            hold.stack.clone(),
            hold.address.to_string(),
            hold.actor.clone(),
            when(Some(hold.expires_at)),
            hold.reason.clone(),
        ]
    });
    let outbox = watch.outbox.iter().map(|channel| {
        let [queued, delivered, failed] =
            [channel.queued, channel.delivered, channel.failed].map(|count| count.to_string());
        let error = channel.error.clone().unwrap_or_default();
        [channel.channel.clone(), queued, delivered, failed, when(channel.last_delivered_at), error]
    });
    [
        table("Scans", ["STACK", "SUBGRAPH", "RESOURCES", "STATUS", "LAST SCAN", "NEXT SCAN", "NOTE"], scans),
        table("Trouble", ["STACK", "SINCE", "WHAT"], notices),
        table("Locks", ["STACK", "FOR", "HOLDER", "TAKEN", "ROWS"], locks),
        table("Holds", ["STACK", "ADDRESS", "BY", "ENDS", "REASON"], holds),
        table("Outbox", ["CHANNEL", "QUEUED", "DELIVERED", "FAILED", "LAST DELIVERY", "LAST ERROR"], outbox),
    ]
    .join("\n")
}

/// A row for each subgraph, after one for the stack if it has something to say that they do not.
fn scan_rows(stack: &StackStatus, now: DateTime<Utc>) -> Vec<[String; 7]> {
    let row = |subgraph: &str,
               resources: String,
               status: Option<Outcome>,
               times: [Option<DateTime<Utc>>; 2],
               note| {
        let next = match (times[1], &stack.scanning_by) {
            (None, _) => "-".to_owned(),
            (Some(at), _) if at > now => relative(at, now),
            (Some(_), Some(holder)) if stack.stuck => format!("STUCK: {holder}"),
            (Some(_), Some(holder)) => format!("running: {holder}"),
            (Some(_), None) => "due".to_owned(),
        };
        let status = status.map_or("not scanned".to_owned(), |status| status.to_string());
        let last = times[0].map_or("never".to_owned(), |at| relative(at, now));
        [stack.name.clone(), subgraph.to_owned(), resources, status, last, next, note]
    };
    let mut rows = Vec::new();
    if stack.subgraphs.iter().all(|subgraph| stack.error.is_some() && subgraph.status != Some(Outcome::Error))
    {
        let note = note(stack.overdue, stack.failures, stack.error.as_deref());
        rows.push(row("-", "-".to_owned(), stack.status, [stack.last_scan_at, stack.next_scan_at], note));
    }
    rows.extend(stack.subgraphs.iter().map(|part| {
        let note = note(part.overdue, part.failures, part.detail.as_deref());
        row(&part.name, part.resources.to_string(), part.status, [part.last_scan_at, part.next_scan_at], note)
    }));
    rows
}

fn note(is_overdue: bool, failures: u32, detail: Option<&str>) -> String {
    let failures = (failures > 1).then(|| format!("{failures} failures in a row"));
    let parts = [is_overdue.then_some("OVERDUE"), failures.as_deref(), detail];
    parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
}

fn relative(at: DateTime<Utc>, now: DateTime<Utc>) -> String {
    let span = match (at - now).num_seconds().abs() {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ 120..7200 => format!("{}m", seconds / 60),
        seconds @ 7200..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    };
    if at > now { format!("in {span}") } else { format!("{span} ago") }
}

pub(super) fn table<const WIDTH: usize>(
    title: &str,
    head: [&str; WIDTH],
    rows: impl Iterator<Item = [String; WIDTH]>,
) -> String {
    let plain = |row: [String; WIDTH]| row.map(|cell| cell.replace(char::is_control, " "));
    let rows: Vec<_> = std::iter::once(head.map(str::to_owned)).chain(rows.map(plain)).collect();
    if rows.len() == 1 {
        return format!("{}: none\n", style(title).bold());
    }
    let widths: [usize; WIDTH] = std::array::from_fn(|column| {
        rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0)
    });
    let line = |row: &[String; WIDTH]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| pad_str(cell, width, Alignment::Left, None));
        format!("  {}\n", cells.collect::<Vec<_>>().join("  ").trim_end())
    };
    format!("{}\n{}", style(title).bold(), rows.iter().map(line).collect::<String>())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn one_stacks_status_leaves_out_anothers_trouble() {
        let at = DateTime::UNIX_EPOCH;
        let notice = |key: &str, stack: Option<&str>| json!({ "key": key, "stack": stack, "severity": "high", "title": "", "detail": "", "raised_at": at });
        let notices =
            [notice("prod/scan", Some("prod")), notice("dev/scan", Some("dev")), notice("database", None)];
        let prod = json!({ "name": "prod", "overdue": false, "failures": 0, "subgraphs": [] });
        let watch =
            json!({ "at": at, "stacks": [prod], "locks": [], "holds": [], "outbox": [], "notices": notices });
        let mut watch: WatchStatus = serde_json::from_value(watch).unwrap();
        leave_out_other_stacks(&mut watch);
        let keys: Vec<&str> = watch.notices.iter().map(|notice| notice.key.as_str()).collect();
        assert_eq!(keys, ["prod/scan", "database"]);
    }
}
