//! Trying a kind's ways in order, until one gives the whole list.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::{Map, Value, json};

use super::Wanted;
use super::denials::Denials;
use crate::drift::additions::{Claims, child_of, children_of, items_in, region_of};
use crate::drift::model::addition::Child;
use crate::drift::model::listed::Listed;
use crate::drift::rules::Rules;
use crate::drift::rules::child::{Scope, Source, Template, Way};
use crate::engine::listing::{ImportBy, ListError, Session};

/// Beyond this many, a later way that gives whole items is better than an import of each.
const MOST_IMPORTS: usize = 20;
/// What a page commonly holds. The provider does not tell how many it asked for.
const PAGE: u64 = 100;

/// Lists the children of one provider configuration's objects.
pub struct Lister<'a> {
    session: Session,
    rules: &'a Rules,
    /// What that configuration manages itself. Of such a child, the name is enough.
    claims: Claims<()>,
    /// By the children's type and kind.
    denials: Mutex<Denials<(String, String)>>,
}

#[derive(Default)]
pub struct Outcome {
    pub found: Vec<Child>,
    /// Why there may be more, or more to know of them.
    pub error: Option<ListError>,
    pub calls: u64,
}

impl Outcome {
    pub fn failed(error: ListError) -> Outcome {
        Outcome { error: Some(error), ..Outcome::default() }
    }
}

impl<'a> Lister<'a> {
    pub fn new(session: Session, rules: &'a Rules, claims: Claims<()>) -> Lister<'a> {
        Lister { session, rules, claims, denials: Mutex::new(Denials::new()) }
    }

    pub async fn list(&self, wanted: &Wanted<'_>) -> Outcome {
        let kind = (wanted.rule.resource_type.clone(), wanted.rule.kind.clone());
        if let Some(denial) = self.denials().standing(&kind) {
            return Outcome::failed(denial.clone());
        }
        let mut outcome = Box::pin(self.by_any_way(wanted)).await;
        self.denials().note(kind, outcome.error.as_ref());
        outcome.found = children_of(wanted.rule, outcome.found);
        outcome
    }

    async fn by_any_way(&self, wanted: &Wanted<'_>) -> Outcome {
        let ways: Vec<&Way> = wanted.rule.way.iter().filter(|way| self.has(&way.ask)).collect();
        let kind = &wanted.rule.kind;
        let mut outcome =
            Outcome::failed(ListError::Unsupported(format!("this provider cannot list {kind}")));
        for (position, way) in ways.iter().enumerate() {
            let mut attempt = self.by_way(wanted, way).await;
            if way.names_only {
                let has_a_better_way = ways[position + 1..].iter().any(|later| !later.names_only);
                self.complete(wanted, &mut attempt, has_a_better_way).await;
            }
            attempt.calls += outcome.calls;
            // What a broken list gave is still true.
            if attempt.error.is_some() {
                attempt.found.append(&mut outcome.found);
            }
            outcome = attempt;
            if matches!(outcome.error, None | Some(ListError::Stopped | ListError::Throttled(_))) {
                break;
            }
        }
        outcome
    }

    /// A list that lacks one of the inputs would be of the whole account.
    fn has(&self, source: &Source) -> bool {
        match source {
            Source::List { resource_type, input } => input.keys().all(|name| self.takes(resource_type, name)),
            Source::Data { data_source, .. } => self.session.has_data_source(data_source),
            Source::Import { resource_type, .. } => self.session.has_resource(resource_type),
            Source::Call(_) => true,
        }
    }

    fn takes(&self, list_type: &str, input: &str) -> bool {
        let mut lists = self.session.list_types().iter();
        lists.any(|it| it.name == list_type && (it.required.contains(input) || it.optional.contains(input)))
    }

    async fn by_way(&self, wanted: &Wanted<'_>, way: &Way) -> Outcome {
        let Wanted { rule, parent, .. } = *wanted;
        let (mut found, mut is_readable) = (Vec::new(), true);
        let mut take = |answer: Value| {
            for item in items_in(rule, way, parent, &answer) {
                match child_of(rule, parent, &item) {
                    Some(child) => found.push(child),
                    None => is_readable = false,
                }
            }
        };
        let error = match self.ask(way, parent, &mut take).await {
            Err(ListError::Failed(words)) if way.absent.iter().any(|text| words.contains(text)) => None,
            Err(error) => Some(error),
            Ok(()) => (!is_readable).then(|| ListError::CutShort("an item has no key".to_owned())),
        };
        if let Some(region) = self.other_region(parent) {
            found.iter_mut().for_each(|child| child.addition.import_id += &format!("@{region}"));
        }
        Outcome { calls: 1 + found.len() as u64 / PAGE, found, error }
    }

    async fn ask(
        &self,
        way: &Way,
        parent: &Value,
        take: &mut (dyn FnMut(Value) + Send),
    ) -> Result<(), ListError> {
        let region = self.other_region(parent);
        match &way.ask {
            Source::List { resource_type, input } => {
                let input = filled(input, parent, region.filter(|_| self.takes(resource_type, "region")));
                let mut listing = self.session.list(resource_type, &input, !way.names_only).await?;
                while let Some(listed) = listing.next().await {
                    take(object_of(listed?));
                }
            }
            Source::Data { data_source, input } => {
                take(self.session.read_data(data_source, &filled(input, parent, region)).await?);
            }
            Source::Import { resource_type, id } => {
                let mut id = id.text(Scope::under(parent));
                id.extend(region.map(|region| format!("@{region}")));
                self.session.import(resource_type, ImportBy::Id(&id)).await?.into_iter().for_each(take);
            }
            Source::Call(call) => {
                self.session.call(call, region_of(parent), &json!({ "parent": parent }), take).await?;
            }
        }
        Ok(())
    }

    /// Imports the children that are known only by name, and that somebody may have to judge.
    async fn complete(&self, wanted: &Wanted<'_>, attempt: &mut Outcome, has_a_better_way: bool) {
        let Wanted { address, parent, rule } = *wanted;
        let is_unclaimed = |child: &&mut Child| {
            self.claims.on(self.rules, &address.resource_type, parent, &rule.kind, child).is_empty()
        };
        let unclaimed: Vec<&mut Child> = attempt.found.iter_mut().filter(is_unclaimed).collect();
        if has_a_better_way && unclaimed.len() > MOST_IMPORTS {
            attempt.error = Some(ListError::CutShort("there are too many to read one by one".to_owned()));
            return;
        }
        for child in unclaimed {
            attempt.calls += 1;
            match self.session.import(&rule.resource_type, ImportBy::Id(&child.addition.import_id)).await {
                Ok(object) => {
                    if let Some(whole) = object.and_then(|object| child_of(rule, parent, &object)) {
                        (child.values, child.made_by) = (whole.values, whole.made_by);
                    }
                }
                Err(error @ ListError::Failed(_)) => attempt.error = Some(error),
                Err(error) => {
                    attempt.error = Some(error);
                    return;
                }
            }
        }
    }

    /// Since version 6 of the AWS provider, a resource can have a region that is not its provider's.
    fn other_region<'p>(&self, parent: &'p Value) -> Option<&'p str> {
        let usual = self.session.aws().ok()?.region();
        parent["region"].as_str().filter(|own| !own.is_empty() && Some(*own) != usual)
    }

    fn denials(&self) -> MutexGuard<'_, Denials<(String, String)>> {
        self.denials.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn filled(input: &BTreeMap<String, Template>, parent: &Value, region: Option<&str>) -> Value {
    let values = input.iter().map(|(name, template)| (name.clone(), template.value(Scope::under(parent))));
    let mut input: Map<String, Value> = values.collect();
    input.extend(region.map(|region| ("region".to_owned(), region.into())));
    input.into()
}

fn object_of(listed: Listed) -> Value {
    let mut object = listed.identity;
    if let Value::Object(attributes) = listed.attributes {
        object.extend(attributes.into_iter().filter(|(_, value)| !value.is_null()));
    }
    object.into()
}
