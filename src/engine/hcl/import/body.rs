//! An object's values as a resource's body, by what has been chosen so far.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::Draft;
use super::references::is_unique_id;
use super::schema::{Argument, Arguments, Form, Nesting, is_zero, place_in};
use super::text::{Content, Entry, Expression, quoted};
use crate::drift::model::path::{AttributePath, Step};
use crate::drift::model::values::{document, is_empty};
use crate::drift::secrets::{holds_seal, key_of_hook};

/// A provider would fill these in, so no plan asks for them. Yet an object that was made without them would be
/// another thing.
const DEFINING: [&str; 20] = [
    "name",
    "namespace",
    "description",
    "type",
    "size",
    "replicas",
    "priority",
    "port",
    "protocol",
    "ssl_policy",
    "status_code",
    "cidr_block",
    "internal",
    "encrypted",
    "engine",
    "domain",
    "hash_key",
    "attribute",
    "key_name",
    "iam_instance_profile",
];

/// Why a path is under `ignore_changes`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Omission {
    Secret,
    Unread,
    Inherited,
}

pub struct Writer<'a> {
    draft: &'a Draft,
    ignored: BTreeMap<AttributePath, Omission>,
    /// The places that have been given a value or a block.
    pub written: BTreeSet<String>,
}

/// Where one value stands.
#[derive(Clone, Default)]
struct Position {
    place: String,
    path: AttributePath,
    /// No path leads into a set, so `path` ends at the outermost one.
    is_in_set: bool,
}

impl<'a> Writer<'a> {
    pub fn of(draft: &'a Draft) -> Writer<'a> {
        Writer { draft, ignored: BTreeMap::new(), written: BTreeSet::new() }
    }

    /// The arguments, the blocks, and last the `lifecycle` block.
    pub fn body(&mut self) -> Vec<Entry> {
        let object = &self.draft.object;
        let mut entries = self.entries(&object.arguments, &object.values, &Position::default(), false);
        let reasons: BTreeSet<Omission> = self.ignored.values().copied().collect();
        let is_outermost =
            |path: &AttributePath| !self.ignored.keys().any(|it| it != path && it.covers(path));
        let paths = self.ignored.keys().filter(|path| is_outermost(path));
        let list = Expression::List(paths.map(|path| Expression::Source(path.to_string())).collect());
        let mut lifecycle = Vec::new();
        for reason in reasons {
            let own = self.ignored.iter().filter(|(_, own)| **own == reason);
            let names: BTreeSet<&str> = own.map(|(path, _)| reason.name_in(path)).collect();
            let names = Vec::from_iter(names).join(", ");
            lifecycle.push(Entry::plain(&reason.comment(&names), Content::Comment));
        }
        if !lifecycle.is_empty() {
            lifecycle.push(Entry::plain("ignore_changes", Content::Value(list)));
            entries.push(Entry::plain("lifecycle", Content::Block(lifecycle)));
        }
        entries
    }

    /// `is_needed` says that this block was asked for, and so something in it. A provider can take an empty block
    /// for the same as a full one, so no plan need say what.
    fn entries(
        &mut self,
        arguments: &Arguments,
        object: &Value,
        at: &Position,
        is_needed: bool,
    ) -> Vec<Entry> {
        let is_set = |(name, argument): &(&String, &Argument)| !is_zero(&object[*name]) && !argument.computed;
        let set: Vec<&String> = arguments.0.iter().filter(is_set).map(|(name, _)| name).collect();
        let mut entries = Vec::new();
        for (name, argument) in &arguments.0 {
            let (value, at, choices) = (&object[name], at.member(name), &self.draft.choices);
            if choices.ignored.contains(&at.place) {
                let is_mirror = self.draft.object.mirrors.contains(&at.place);
                self.ignore(&at.path, if is_mirror { Omission::Inherited } else { Omission::Unread });
            }
            let is_demanded = argument.required || choices.demanded.contains(&at.place);
            let is_chosen = match is_zero(value) {
                true => choices.with_zeros.contains(&at.place) && !value.is_null(),
                false => {
                    choices.needed.contains(&at.place)
                        || (is_needed && set == [name])
                        || self.is_telling(arguments, name, argument, value)
                }
            };
            let is_barred =
                choices.dropped.contains(&at.place) || self.draft.object.mirrors.contains(&at.place);
            if !(is_demanded || is_chosen) || (is_barred && !argument.required) {
                continue;
            }
            let own = match argument.form {
                Form::Value => Vec::from_iter(
                    self.value(name, argument, value, &at, is_demanded)
                        .map(|expression| (name.clone(), Content::Value(expression))),
                ),
                Form::Blocks(_) | Form::Objects(_) => self.nested(name, argument, value, &at, is_demanded),
            };
            self.written.extend((!own.is_empty()).then(|| at.place.clone()));
            let rank = rank(arguments, name, argument);
            let entry = |(name, content)| (rank, Entry { place: at.place.clone(), name, content });
            entries.extend(own.into_iter().map(entry));
        }
        entries.sort_by_key(|(rank, entry)| {
            let is_block = matches!(entry.content, Content::Block(_));
            (entry.name == "tags", is_block, entry.short_value().is_none(), *rank)
        });
        entries.into_iter().map(|(_, entry)| entry).collect()
    }

    /// Whether to write a value before any plan has asked for it.
    fn is_telling(&self, siblings: &Arguments, name: &str, argument: &Argument, value: &Value) -> bool {
        let object = &self.draft.object;
        if argument.deprecated || object.left_to_others.contains(name) {
            return false;
        } else if argument.form != Form::Value || argument.is_bare {
            return argument.is_bare || DEFINING.contains(&name);
        }
        let names_another = |item: &Value| {
            item.as_str().is_some_and(is_unique_id)
                && *item != object.values["id"]
                && *item != object.values["arn"]
        };
        match value {
            Value::Array(items) => !argument.computed || items.iter().all(names_another),
            Value::Object(_) => !argument.computed,
            _ => {
                names_another(value)
                    || document(value).is_some_and(|document| !is_default_policy(&document))
                    || (argument.computed && (DEFINING.contains(&name) || is_a_name(siblings, name)))
            }
        }
    }

    /// What is demanded and cannot be written gets an empty value. A cloud mostly refuses that, where it would
    /// take an invented one for the password.
    fn value(
        &mut self,
        name: &str,
        argument: &Argument,
        value: &Value,
        at: &Position,
        is_demanded: bool,
    ) -> Option<Expression> {
        let is_secret =
            holds_seal(value) || (argument.sensitive && !is_empty(value)) || is_a_keyed_hook(name, value);
        if !is_secret && !value.is_null() {
            return Some(self.expression(name, value, &at.place));
        }
        if let Some(fields) = value.as_object().filter(|_| !argument.sensitive) {
            let mut open = fields.clone();
            open.retain(|_, field| !holds_seal(field));
            let has_open_keys = fields.keys().all(|key| !holds_seal(&key.as_str().into()));
            if has_open_keys && !open.is_empty() {
                for key in fields.keys().filter(|key| !open.contains_key(*key)) {
                    self.ignore(&at.step(&Step::Key(key.clone())).path, Omission::Secret);
                }
                return Some(Expression::literal(&open.into()));
            }
        }
        self.ignore(&at.path, if is_secret { Omission::Secret } else { Omission::Unread });
        let is_list_of_text = value.as_array().is_some_and(|items| items.iter().all(Value::is_string));
        let blank = if is_list_of_text { &Value::from([""]) } else { &argument.blank };
        is_demanded.then(|| Expression::literal(blank))
    }

    fn expression(&self, name: &str, value: &Value, place: &str) -> Expression {
        if self.draft.choices.verbatim.contains(place) {
            return Expression::literal(value);
        } else if let Some(document) = document(value).filter(|document| !is_empty(document)) {
            return Expression::JsonEncode(Expression::literal(&document).into());
        }
        let reference = |text: &str| self.draft.references.get(&(name.to_owned(), text.to_owned()));
        match (value, value.as_str().and_then(reference)) {
            (_, Some(reference)) => Expression::Source(reference.clone()),
            (Value::Array(items), _) => {
                Expression::List(items.iter().map(|item| self.expression(name, item, place)).collect())
            }
            _ => Expression::literal(value),
        }
    }

    fn nested(
        &mut self,
        name: &str,
        argument: &Argument,
        value: &Value,
        at: &Position,
        is_demanded: bool,
    ) -> Vec<(String, Content)> {
        if argument.sensitive {
            self.ignore(&at.path, Omission::Secret);
            return Vec::new();
        }
        let at =
            Position { is_in_set: at.is_in_set || argument.nesting() == Some(Nesting::Set), ..at.clone() };
        let is_needed = is_demanded || self.draft.choices.needed.contains(&at.place);
        let mut bodies = Vec::new();
        for (step, element) in argument.elements(value) {
            let inner = step.as_ref().map_or_else(|| at.clone(), |step| at.step(step));
            let label = if let Some(Step::Key(key)) = step { Some(key) } else { None };
            bodies.push((label, self.entries(&argument.inner, element, &inner, is_needed)));
        }
        let is_labelled_by_a_secret =
            bodies.iter().any(|(label, _)| label.as_deref().is_some_and(|it| holds_seal(&it.into())));
        let holds_only_secrets = !is_demanded
            && bodies.iter().all(|(_, entries)| entries.is_empty())
            && self.ignored.iter().any(|(path, reason)| at.path.covers(path) && *reason == Omission::Secret);
        if is_labelled_by_a_secret || holds_only_secrets {
            self.ignore(&at.path, Omission::Secret);
            return Vec::new();
        }
        let Form::Objects(nesting) = argument.form else {
            let header =
                |label: Option<String>| label.map_or(name.to_owned(), |it| format!("{name} {}", quoted(&it)));
            return bodies.into_iter().map(|(label, body)| (header(label), Content::Block(body))).collect();
        };
        let mut objects =
            bodies.into_iter().map(|(label, body)| (label.unwrap_or_default(), as_object(body)));
        let whole = match nesting {
            Nesting::Single => objects.next().map(|(_, object)| object),
            Nesting::List | Nesting::Set => {
                Some(Expression::List(objects.map(|(_, object)| object).collect()))
            }
            Nesting::Map => Some(Expression::Object(objects.collect())),
        };
        Vec::from_iter(whole.map(|whole| (name.to_owned(), Content::Value(whole))))
    }

    fn ignore(&mut self, path: &AttributePath, reason: Omission) {
        self.ignored.entry(path.clone()).or_insert(reason);
    }
}

impl Position {
    fn member(&self, name: &str) -> Position {
        Position { place: place_in(&self.place, name), ..self.step(&Step::Key(name.to_owned())) }
    }

    fn step(&self, step: &Step) -> Position {
        let path =
            if self.is_in_set { self.path.clone() } else { self.path.join(std::slice::from_ref(step)) };
        Position { path, ..self.clone() }
    }
}

impl Omission {
    fn name_in(self, path: &AttributePath) -> &str {
        match path.0.last() {
            Some(Step::Key(name)) if self == Omission::Unread => name,
            _ => path.attribute(),
        }
    }

    fn comment(self, names: &str) -> String {
        match self {
            Omission::Secret => format!("What may be a secret is left out of {names}."),
            Omission::Unread => format!("An import does not read {names} from the object."),
            Omission::Inherited => {
                format!("The provider's defaults would change {names}. Take that off the list to let them.")
            }
        }
    }
}

/// What names the object comes first, and then what is required.
fn rank(siblings: &Arguments, name: &str, argument: &Argument) -> u8 {
    match name {
        _ if name == "name" || name == "metadata" || is_a_name(siblings, name) => 0,
        _ if argument.required => 1,
        _ => 2,
    }
}

/// `bucket` beside `bucket_prefix`.
fn is_a_name(siblings: &Arguments, name: &str) -> bool {
    siblings.0.contains_key(&format!("{name}_prefix"))
}

fn is_a_keyed_hook(name: &str, value: &Value) -> bool {
    (name.contains("endpoint") || name.contains("hook")) && value.as_str().and_then(key_of_hook).is_some()
}

/// A topic or a key that was given no policy has one statement, under an ID that says so.
fn is_default_policy(document: &Value) -> bool {
    let statements = document["Statement"].as_array().map_or(&[][..], Vec::as_slice);
    let says_default = |id: &Value| id.as_str().is_some_and(|id| id.contains("default"));
    let [only] = statements else { return false };
    let is_open =
        only["Condition"].is_null() && (only["Principal"] == "*" || only["Principal"]["AWS"] == "*");
    says_default(&document["Id"]) && !is_open
}

fn as_object(entries: Vec<Entry>) -> Expression {
    let member = |entry: Entry| match entry.content {
        Content::Value(value) => Some((entry.name, value)),
        _ => None,
    };
    Expression::Object(entries.into_iter().filter_map(member).collect())
}
