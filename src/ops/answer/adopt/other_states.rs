//! The other watched states, which may have come to manage an object since it was listed, and whose secrets it may hold.

use super::objects::{Wanted, manager};
use super::sharing::other_stacks;
use crate::drift::model::values::is_empty;
use crate::engine::EngineError;
use crate::engine::hcl::import::Object;
use crate::graph::state::State;
use crate::ops::error::Unscrubbed;
use crate::ops::snapshot::Snapshot;
use crate::ops::stack::OpenStack;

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
        for config in other_stacks(stack, snapshot).await? {
            let Ok(mut other) = Box::pin(OpenStack::open(stack.context, &config)).await else {
                others.unread.push(config.name.clone());
                continue;
            };
            let mut state = match other.read_state().await {
                Ok((state, _)) => state,
                Err(Unscrubbed::Engine(EngineError::NoState { .. })) => continue,
                Err(_) => {
                    others.unread.push(config.name.clone());
                    continue;
                }
            };
            stack.knowledge.secrets.include(&other.knowledge.secrets);
            state
                .instances
                .retain(|address, _| wanted.iter().any(|one| one.resource_type == address.resource_type));
            others.states.push((config.name.clone(), state));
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
