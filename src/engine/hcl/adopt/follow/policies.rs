//! From a change to a policy's JSON to the blocks of the data source that builds it.

use serde_json::{Value, json};

use super::{Follower, Ways};
use crate::drift::model::path::Step;
use crate::engine::hcl::adopt::Obstacle;
use crate::engine::hcl::adopt::change::{Action, Change, differences};
use crate::engine::hcl::adopt::program::Scope;
use crate::engine::hcl::adopt::program::policies::{ARGUMENTS, SOURCES, block_for, inherited, text};
use crate::engine::hcl::adopt::program::tree::Block;
use crate::engine::hcl::adopt::program::values::{index_of, key_of, part_at, parts};

impl Follower {
    pub(super) fn policy(&mut self, block: &Block, scope: &Scope, change: &Change) -> Ways {
        let fields = scope.fields(&block.body);
        match in_blocks(&fields, change) {
            Some(own) => [own]
                .into_iter()
                .chain(in_sources(&fields, change))
                .flat_map(|it| self.body(&block.body, scope, &it))
                .collect(),
            None => {
                self.refuse(&block.whole, Obstacle::OtherObject(format!("data.{}", block.labels.join("."))))
            }
        }
    }
}

fn in_blocks(fields: &Value, change: &Change) -> Option<Change> {
    let path = change.path.strip_prefix(&[key("Statement")])?;
    let Some((position, rest)) = path.split_first() else {
        let Action::Add(statement) = &change.action else { return None };
        return Some(Change::add(block_for(statement)).at(&[key("statement")]));
    };
    let (mut index, inner) = (index_of(position)?, change.at(rest));
    for (source, statements) in inherited(fields).ok()?.iter().enumerate() {
        if index == 0 && statements.len() == 1 && inner.is_removal() {
            return Some(inner.under(&[key(SOURCES), Step::Index(source)]));
        } else if index < statements.len() {
            return Some(inner.under(&[
                key(SOURCES),
                Step::Index(source),
                key("Statement"),
                Step::Index(index),
            ]));
        }
        index -= statements.len();
    }
    let to_block = [key("statement"), Step::Index(index)];
    let Some((name, rest)) = rest.split_first() else {
        return inner.is_removal().then(|| inner.under(&to_block));
    };
    if let Some((argument, _)) = ARGUMENTS.iter().find(|(_, in_json)| *in_json == key_of(name)) {
        let inner = inner.at(rest);
        let whole = inner.whole().filter(|value| !value.is_null());
        let as_list =
            whole.map(|value| Change::set(block_for(&json!({ key_of(name): value }))[argument].take()));
        return Some(as_list.unwrap_or(inner).under(&[key(argument)]).under(&to_block));
    }
    let policy = text(fields).ok()?;
    let statement = part_at(&policy, &change.path[..2]).ok()?;
    let (now, wanted) = (block_for(statement), block_for(&inner.onto(statement)?));
    let changes = differences(part_at(fields, &to_block).ok()?, &now, &wanted);
    Some(changes.first()?.under(&to_block))
}

/// A new statement can also go into a document that the data source takes in, such as a module's `policy`.
fn in_sources(fields: &Value, change: &Change) -> Vec<Change> {
    let sources = if change.path == [key("Statement")] { parts(&fields[SOURCES]).count() } else { 0 };
    (0..sources).rev().map(|source| change.under(&[key(SOURCES), Step::Index(source)])).collect()
}

fn key(name: &str) -> Step {
    Step::Key(name.to_owned())
}
