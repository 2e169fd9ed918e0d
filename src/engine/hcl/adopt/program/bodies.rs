//! The value of a block's body, in the shape that a state gives a resource.

use std::rc::Rc;

use serde_json::{Map, Value};

use super::Scope;
use super::tree::{Block, Body};
use super::values::{Gap, entries, or_hole, unknown};
use crate::drift::model::path::Step;
use crate::engine::hcl::declarations::RESERVED;

/// One nested block, as written or as a dynamic block generates it.
pub struct Made<'b> {
    pub block: &'b Rc<Block>,
    pub body: &'b Body,
    pub scope: Scope,
    /// To the element that a dynamic block made it from.
    pub step: Option<Step>,
}

/// Whether a name in a resource's body is the provider's, and not the engine's.
pub fn is_setting(name: &str) -> bool {
    !RESERVED.contains(&name)
}

impl Scope {
    pub fn fields(&self, body: &Body) -> Value {
        self.program().bounded(|| self.evaluated_fields(body)).unwrap_or_else(unknown)
    }

    fn evaluated_fields(&self, body: &Body) -> Value {
        let mut fields = Map::new();
        for argument in body
            .arguments
            .iter()
            .filter(|it| !matches!(it.name.as_str(), "count" | "for_each" | "provider" | "providers"))
        {
            fields.insert(argument.name.clone(), or_hole(self.value(&argument.value)));
        }
        for kind in body.blocks.iter().map(|block| block.makes()).filter(|kind| is_setting(kind)) {
            fields.entry(kind).or_insert_with(|| {
                or_hole(
                    self.made(body, kind).map(|all| all.iter().map(|it| it.scope.fields(it.body)).collect()),
                )
            });
        }
        fields.retain(|_, value| !value.is_null());
        fields.into()
    }

    /// The blocks of one type in `body`, in their order.
    pub fn made<'b>(&self, body: &'b Body, kind: &str) -> Result<Vec<Made<'b>>, Gap> {
        let mut made = Vec::new();
        for block in body.blocks.iter().filter(|block| block.makes() == kind) {
            let Some((iterator, collection, content)) = block.dynamic() else {
                made.push(Made { block, body: &block.body, scope: self.clone(), step: None });
                continue;
            };
            for (step, key, value) in entries(self.value(collection)?)? {
                let scope = self.with_pair(iterator, key, value, self.element_of(collection, step.clone()));
                made.push(Made { block, body: content, scope, step: Some(step) });
            }
        }
        Ok(made)
    }
}
