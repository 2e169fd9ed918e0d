//! Whether a deleted object that the state has forgotten is still gone. No plan reads it, and many a create
//! overwrites what somebody has restored.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::drift::model::evidence::TrackedFinding;
use crate::engine::listing::ListError;
use crate::graph::address::Address;
use crate::ops::OpError;
use crate::ops::snapshot::Snapshot;
use crate::ops::stack::OpenStack;

pub(super) async fn confirm_still_gone(
    stack: &mut OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    goals: &[TrackedFinding],
) -> Result<(), OpError> {
    for TrackedFinding { finding, grounds } in goals {
        let forgotten = grounds.deleted_object.as_ref().filter(|_| !snapshot.has(&grounds.state_address));
        let (address, Some(object)) = (&finding.address, forgotten) else { continue };
        let why = match exists(stack, snapshot, address, object).await {
            Ok(false) => continue,
            Ok(true) => {
                format!("{address} exists again, and creating it could overwrite that; import it instead")
            }
            Err(error) => format!(
                "the state has forgotten {address}, and driftd cannot tell whether it is still gone: {}; deploy it instead",
                stack.safe_text(&error)
            ),
        };
        return Err(OpError::Refused(why));
    }
    Ok(())
}

/// The state no longer says which configuration of the provider had it, so each is asked.
async fn exists(
    stack: &mut OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    address: &Address,
    object: &Value,
) -> Result<bool, ListError> {
    let family = |address: &Address| address.resource_type.split('_').next().map(str::to_owned);
    let alike = snapshot.state.instances.iter().filter(|(other, _)| family(other) == family(address));
    let providers: BTreeSet<&String> = alike.map(|(_, instance)| &instance.provider).collect();
    if providers.is_empty() {
        return Err(ListError::Unsupported("nothing else in the state uses its provider".to_owned()));
    }
    for provider in providers {
        if stack.session(&snapshot.state, provider).await?.finds(&address.resource_type, object).await? {
            return Ok(true);
        }
    }
    Ok(false)
}
