//! Unmanaged objects and their coverage, for a terminal.

use std::collections::BTreeMap;

use console::style;

use super::Summary;
use crate::cli::status::table;
use crate::cli::summary::{self, entry, row};
use crate::drift::model::coverage::{AccountCoverage, Share};
use crate::drift::model::provenance::{changed_by, place};
use crate::drift::model::unmanaged::Unmanaged;
use crate::text::{count, listed, shorten};

const LONGEST_NAME: usize = 120;
const LONGEST_DETAIL: usize = 300;
const LINE: usize = 110;

pub fn heading(hidden: bool) -> String {
    summary::heading(if hidden { "Hidden" } else { "Unmanaged" })
}

pub fn of_object(object: &Unmanaged) -> String {
    let tags = [object.new.then_some("new"), object.exposes.then_some("exposes"), Some(object.id.as_str())];
    let tags = shorten(&Vec::from_iter(tags.into_iter().flatten()).join(" · "), LONGEST_NAME);
    let name = shorten(&format!("{} {}", object.resource_type, object.name), LONGEST_NAME);
    let details = (object.reason.clone().into_iter().chain(place(&object.cloud)))
        .chain(changed_by(&object.changed_by, object.attribution.as_ref()))
        .map(|line| shorten(&line, LONGEST_DETAIL))
        .chain(object.cloud.link().map(str::to_owned));
    entry(
        object.severity,
        &format!("{}  {}", style(name).bold(), style(tags).dim()),
        &Vec::from_iter(details),
    )
}

pub fn of_summary(summary: &Summary<'_>, unmanaged: usize, shows_hidden: bool) -> String {
    let mut text: String = summary.coverage.iter().map(of_account).collect();
    if !summary.unchecked.is_empty() {
        let mut by_type: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for list in &summary.unchecked {
            by_type.entry((list.account, list.resource_type)).or_default().push(list);
        }
        text += &summary::heading("Unchecked");
        for ((account, resource_type), lists) in by_type {
            let places = std::iter::once(account).chain(lists.iter().filter_map(|list| list.region));
            let line = format!("{resource_type} in {}: {}", listed(places), lists[0].because);
            text += &format!("  {}\n", shorten(&line, LONGEST_DETAIL));
        }
    }
    for (title, sentences) in [("Unseen", &summary.run.unseen), ("Problems", &summary.run.problems)] {
        if !sentences.is_empty() {
            text += &summary::heading(title);
            text.extend(sentences.iter().map(|sentence| wrapped(sentence)));
        }
    }
    text + "\n" + &row(&verdict(summary, unmanaged, shows_hidden))
}

fn of_account(account: &AccountCoverage) -> String {
    let counts = |name: &str, counts: &Share| {
        let [managed, unmanaged, hidden] =
            [counts.managed, counts.unmanaged, counts.hidden].map(|n| n.to_string());
        let share = counts.percent().map_or("-".to_owned(), |percent| format!("{percent}%"));
        [name.to_owned(), managed, unmanaged, hidden, share]
    };
    let (empty, others): (Vec<_>, Vec<_>) =
        account.types.iter().partition(|of_type| of_type.counts.is_empty());
    let rows = others.iter().map(|of_type| counts(&of_type.resource_type, &of_type.counts));
    let title = shorten(&format!("Coverage of {} {}", account.provider, account.account), LONGEST_NAME);
    let head = ["TYPE", "MANAGED", "UNMANAGED", "HIDDEN", "UNDER CODE"];
    let mut text = format!("\n{}", table(&title, head, rows.chain([counts("all", &account.counts)])));
    let empty = empty.iter().filter(|of_type| of_type.unchecked.is_empty());
    let empty = Vec::from_iter(empty.map(|of_type| of_type.resource_type.as_str()));
    if !empty.is_empty() {
        text += &wrapped(&format!("Listed, and without any object: {}.", empty.join(", ")));
    }
    text
}

fn verdict(summary: &Summary<'_>, unmanaged: usize, shows_hidden: bool) -> String {
    let hidden: u64 = summary.coverage.iter().map(|account| account.counts.hidden).sum();
    let mut sentences = Vec::new();
    if !summary.run.problems.is_empty() {
        sentences.push("The search failed, so there may be more than it shows.".to_owned());
    }
    match unmanaged {
        0 if !summary.run.problems.is_empty() => {}
        0 => sentences.push("No unmanaged objects were found.".to_owned()),
        _ => sentences.push(format!("{}.", count(unmanaged, "unmanaged object"))),
    }
    if !summary.unchecked.is_empty() {
        sentences.push(format!("{} could not be checked.", count(summary.unchecked.len(), "list")));
    }
    if hidden > 0 && !shows_hidden {
        sentences.push(format!("{hidden} hidden; --show-hidden says why."));
    }
    sentences.join(" ")
}

/// Indented, and broken between words.
fn wrapped(sentence: &str) -> String {
    let (mut text, mut line) = (String::new(), " ".to_owned());
    for word in sentence.split_whitespace() {
        if line.len() + word.len() >= LINE && !line.trim().is_empty() {
            text += &(std::mem::replace(&mut line, "   ".to_owned()) + "\n");
        }
        line += &format!(" {}", shorten(word, LONGEST_DETAIL));
    }
    text + &line + "\n"
}
