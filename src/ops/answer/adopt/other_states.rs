//! The other watched states, which may have come to manage an object since it was listed, and whose secrets it may hold.

use super::objects::{Wanted, manager};
use super::sharing::other_stacks;
use crate::drift::model::values::is_empty;
use crate::drift::view::Knowledge;
use crate::engine::EngineError;
use crate::engine::hcl::import::Object;
use crate::graph::state::State;
use crate::ops::error::Unscrubbed;
use crate::ops::snapshot::Snapshot;
use crate::ops::stack::OpenStack;
use crate::ops::stack::opening::Access;

#[derive(Default)]
pub(super) struct OtherStates {
    /// By the stack's name, with only the resources of the wanted types.
    states: Vec<(String, State)>,
    pub unread: Vec<String>,
}

impl OtherStates {
    /// The stack knows their secrets from now on.
    pub async fn read(
        stack: &mut OpenStack<'_>,
        snapshot: &Snapshot<'_>,
        wanted: &[Wanted],
    ) -> Result<OtherStates, Unscrubbed> {
        let mut others = OtherStates::default();
        for other in other_stacks(stack, snapshot).await? {
            let mut knowledge = Knowledge::new(stack.knowledge.rules, stack.knowledge.key);
            let read =
                match Box::pin(stack.context.open_root(&other, Access::Read, &mut knowledge.secrets)).await {
                    Ok(mut root) => match root.read_state().await {
                        Err(EngineError::NoState { .. }) => continue,
                        outcome => outcome.ok(),
                    },
                    Err(_) => None,
                };
            let Some(mut state) = read else {
                others.unread.push(other.name);
                continue;
            };
            knowledge.learn_state(&state);
            stack.knowledge.secrets.include(&knowledge.secrets);
            state
                .instances
                .retain(|address, _| wanted.iter().any(|one| one.resource_type == address.resource_type));
            others.states.push((other.name, state));
        }
        Ok(others)
    }

    /// For people. Another stack may be in another account, where only an ARN tells a namesake apart.
    pub fn manager(&self, object: &Object) -> Option<String> {
        self.states.iter().find_map(|(name, state)| {
            let address = manager(object, state)?;
            let (own, theirs) = (&object.values["arn"], &state.instances.get(address)?.attributes["arn"]);
            (is_empty(own) || own == theirs).then(|| address.in_stack(Some(name)))
        })
    }
}
