//! Works out the element that a `for` expression or a dynamic block would turn into what is wanted.
//!
//! It starts from an empty element, and follows each difference in the result back to it.

use std::rc::Rc;

use serde_json::{Value, json};

use super::{Follower, Way, Ways, joined};
use crate::drift::model::path::Step;
use crate::engine::hcl::adopt::change::{Change, differences};
use crate::engine::hcl::adopt::program::tree::{Body, Expr, For, Form};
use crate::engine::hcl::adopt::program::values::{is_unknown, or_hole, text_of};
use crate::engine::hcl::adopt::program::{Origin, Scope};

const MOST_FIELDS: usize = 48;

impl Follower {
    pub(super) fn drafted_block(
        &mut self,
        (iterator, collection, content): (&str, &Expr, &Body),
        scope: &Scope,
        wanted: &Value,
    ) -> Ways {
        let ways = self.drafted(collection, scope, |follower, key, value, origin| {
            let round = scope.with_pair(iterator, key, value, origin);
            let changes = differences(&round.fields(content), &Value::Null, wanted);
            changes.iter().flat_map(|change| follower.body(content, &round, change)).collect()
        });
        // As in `for_each = var.logging ? [1] : []`.
        let switch = match &collection.form {
            Form::If(condition, ..) => {
                scope.holds(condition).map(|holds| self.condition(condition, scope, !holds))
            }
            _ => Ok(Vec::new()),
        };
        joined(ways, switch.unwrap_or_default())
    }

    pub(super) fn drafted_element(
        &mut self,
        each: &For,
        scope: &Scope,
        wanted_key: Option<&str>,
        wanted: &Value,
    ) -> Ways {
        self.drafted(&each.collection, scope, |follower, key, value, origin| {
            let round = scope.in_round(each, key, value, origin);
            let wanted_key = wanted_key.map(Value::from);
            let halves = each.key.iter().zip(&wanted_key).chain([(&each.value, wanted)]);
            let changes = halves.flat_map(|(half, wanted)| {
                let now = or_hole(round.value(half));
                let changes = if now.is_null() || is_unknown(&now) {
                    vec![Change::set(wanted.clone())]
                } else {
                    differences(&now, &Value::Null, wanted)
                };
                changes.into_iter().map(move |change| (half, change))
            });
            changes.flat_map(|(half, change)| follower.expression(half, &round, &change)).collect()
        })
    }

    /// `missing` gives the ways to what the result still lacks, with this key and value.
    fn drafted(
        &mut self,
        collection: &Expr,
        scope: &Scope,
        missing: impl Fn(&mut Follower, Value, Value, Origin) -> Ways,
    ) -> Ways {
        let origin = Origin::Draft { collection: Rc::clone(collection), is_key: false };
        let mut drafts = vec![json!({})];
        let mut elsewhere = Vec::new();
        for _ in 0..MOST_FIELDS {
            let draft = &drafts[drafts.len() - 1];
            let ways = missing(self, draft["key"].clone(), draft["value"].clone(), origin.clone());
            let is_own = |way: &Way| matches!(way, Way::Draft(of, _) if Rc::ptr_eq(of, collection));
            let (own, others): (Ways, Ways) = ways.into_iter().partition(is_own);
            elsewhere = others;
            let mut next = own.iter().filter_map(|way| match way {
                Way::Draft(_, change) => change.onto(draft),
                Way::Write(_) => None,
            });
            let Some(next) = next.find(|next| !drafts.contains(next)) else { break };
            drafts.push(next);
        }
        match drafts.pop().filter(|_| !drafts.is_empty()) {
            Some(draft) => self.with_element(collection, scope, &draft["key"], &draft["value"]),
            None => elsewhere,
        }
    }

    fn with_element(&mut self, collection: &Expr, scope: &Scope, key: &Value, value: &Value) -> Ways {
        let now = scope.value(collection).unwrap_or_default();
        let mut ways = Vec::new();
        if !now.is_object() {
            ways = self.expression(
                collection,
                scope,
                &Change::add(if value.is_null() { key } else { value }.clone()),
            );
        }
        if now.as_array().is_none_or(Vec::is_empty) && (key.is_string() || !now.is_array()) {
            let unused = (1..).map(|number| format!("adopted_{number}")).find(|key| now.get(key).is_none());
            let key = text_of(key).ok().or(unused).unwrap_or_default();
            let in_map =
                self.expression(collection, scope, &Change::set(value.clone()).at(&[Step::Key(key)]));
            ways = joined(ways, in_map);
        }
        ways
    }
}
