//! The `[[removal]]` table: which resource would manage what was added by hand, and how a person deletes it.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::Rules;
use super::child::{Claim, Scope, Template, Tests};
use super::format::List;
use super::validation::is_plain_name;
use crate::drift::model::finding::MASK;

/// The clouds' own programs read a file in place of a value that begins so.
const FILE_PREFIXES: [&str; 3] = ["file://", "fileb://", "@"];

/// Its templates read what was added, with its `attribute`. A plain value is `{item}`.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RemovalRule {
    /// Resource types.
    pub parent: List<String>,
    /// Echoes, or kinds of child.
    pub attribute: List<String>,
    #[serde(default)]
    pub when: Tests,
    /// The resource manages all that the attributes hold, and not one element.
    #[serde(default)]
    pub whole: bool,
    /// Without it, only a command can remove the thing.
    #[serde(rename = "type")]
    pub resource_type: Option<String>,
    /// A child has its own.
    pub import_id: Option<Template>,
    /// Each key reads the imported object, and must have exactly the values of its template.
    #[serde(default)]
    pub same: BTreeMap<Template, Template>,
    /// Resources that would lose something with it, which no echo or child names. Their templates read the
    /// imported object.
    #[serde(default)]
    pub claim: Vec<Claim>,
    /// The object's `arn` is that of what it points at, so whatever names that loses nothing.
    #[serde(default)]
    pub foreign_arn: bool,
    /// What its deletion costs.
    pub lost: String,
    /// The first whose tests pass is shown.
    #[serde(default)]
    pub command: Vec<Command>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Command {
    #[serde(default)]
    pub when: Tests,
    pub words: Vec<Word>,
    /// Further words, each left out where it lacks a value.
    #[serde(default)]
    pub options: Vec<Word>,
}

/// One word of a command. A list or a table is written as JSON, without the parts that lack a value.
#[derive(Debug, Clone, Deserialize)]
#[serde(untagged)]
pub enum Word {
    Text(Template),
    List(Vec<Word>),
    Table(BTreeMap<String, Word>),
}

impl Rules {
    /// The entries for this attribute or kind of child, the later and so the user's first.
    pub fn removals<'a>(&'a self, parent_type: &str, attribute: &str) -> Vec<&'a RemovalRule> {
        let all = self.layers(parent_type).flat_map(|tables| &tables.removals).map(|scoped| &scoped.entry);
        let mut found: Vec<&RemovalRule> = all
            .filter(|rule| rule.parent.iter().any(|own| own == parent_type) && rule.covers(attribute))
            .collect();
        found.reverse();
        found
    }
}

impl RemovalRule {
    pub fn covers(&self, attribute: &str) -> bool {
        self.attribute.iter().any(|own| own == attribute)
    }

    pub(super) fn problem(&self) -> Option<&'static str> {
        let claiming = self.claim.iter().flat_map(|claim| claim.resource_types.iter());
        let mut names =
            self.parent.iter().chain(self.attribute.iter()).chain(&self.resource_type).chain(claiming);
        if !names.all(|name| is_plain_name(name)) {
            Some("needs plain names such as aws_route as `parent`, `attribute` and `type`, not patterns")
        } else if self.resource_type.is_some() && self.same.is_empty() {
            Some("has a `type` but no `same`, so nothing would show that the right object was imported")
        } else if self.resource_type.is_none() && self.command.is_empty() {
            Some("removes nothing; give it a `type` or a [[removal.command]]")
        } else if self.claim.iter().any(|claim| claim.same.is_empty()) {
            Some("has a claim with an empty `same`")
        } else {
            None
        }
    }

    /// Quoted for a POSIX shell. None if it lacks a value, or would have one that is masked or is no plain text.
    pub fn command(&self, scope: Scope<'_>) -> Option<String> {
        let command = self.command.iter().find(|command| command.when.pass(scope))?;
        let all = || command.words.iter().chain(&command.options);
        if !all().flat_map(Word::templates).all(|template| has_only_text(template, scope)) {
            return None;
        }
        let mut words = Vec::new();
        for (position, word) in all().enumerate() {
            match word.choices(scope).as_slice() {
                [Value::String(text)] => words.push(quoted(text)),
                [other] => words.push(quoted(&other.to_string())),
                [] if position >= command.words.len() => {}
                _ => return None,
            }
        }
        Some(words.join(" "))
    }
}

impl Word {
    pub fn templates(&self) -> Vec<&Template> {
        match self {
            Word::Text(template) => vec![template],
            Word::List(items) => items.iter().flat_map(Word::templates).collect(),
            Word::Table(fields) => fields.values().flat_map(Word::templates).collect(),
        }
    }

    /// One for each value of its templates. A list takes in all those of its items.
    fn choices(&self, scope: Scope<'_>) -> Vec<Value> {
        match self {
            Word::Text(template) => match template.value(scope) {
                typed @ (Value::Number(_) | Value::Bool(_)) => vec![typed],
                _ => template.whole_texts(scope).into_iter().map(Value::from).collect(),
            },
            Word::List(items) => {
                let items: Vec<Value> = items.iter().flat_map(|item| item.choices(scope)).collect();
                if items.is_empty() { items } else { vec![items.into()] }
            }
            Word::Table(fields) => {
                let mut tables = vec![Map::new()];
                for (name, field) in fields {
                    let choices = field.choices(scope);
                    let with = |table: &Map<String, Value>, choice: &Value| {
                        table.clone().into_iter().chain([(name.clone(), choice.clone())]).collect()
                    };
                    if !choices.is_empty() {
                        tables =
                            tables.iter().flat_map(|it| choices.iter().map(|one| with(it, one))).collect();
                    }
                }
                tables.into_iter().filter(|table| !table.is_empty()).map(Value::Object).collect()
            }
        }
    }
}

fn has_only_text(template: &Template, scope: Scope<'_>) -> bool {
    // Before any filter, which could cut a mask in two or change its case.
    template.paths().flat_map(|path| scope.at(path)).all(|value| {
        let text = value.as_str().unwrap_or_default();
        !(value.to_string().contains(MASK)
            || text.contains(char::is_control)
            || FILE_PREFIXES.iter().any(|prefix| text.starts_with(prefix)))
    })
}

/// Single quotes leave every other character alone, in every shell that follows POSIX.
fn quoted(word: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_./:=,+@".contains(letter);
    if word.chars().all(is_plain) && word.starts_with(|first| first != '=') {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
