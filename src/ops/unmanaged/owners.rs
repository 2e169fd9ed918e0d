//! Asking a cloud's services what the provider does not show: which objects they made, and names without values.

use serde_json::{Value, json};

use crate::drift::model::listed::Listed;
use crate::drift::model::unmanaged::Place;
use crate::drift::rules::Rules;
use crate::drift::rules::inventory::CreatorRule;
use crate::drift::unmanaged::{Managed, listed_in};
use crate::engine::listing::{ListError, Session};

/// Adds what these services made in one region. It gives the refusals, which may quote the cloud.
///
/// A refusal lasts, so the first run takes in what that service made. After any other failure, what the last run
/// hid would look unmanaged, so those types are left unchecked.
pub(super) async fn add_owners(
    session: &Session,
    place: &Place,
    creators: &[&CreatorRule],
    managed: &mut Managed,
) -> Vec<ListError> {
    let mut refusals = Vec::new();
    for creator in creators.iter().filter(|_| place.region.is_some()) {
        match ask(session, place, creator, managed).await {
            Ok(()) | Err(ListError::Unsupported(_)) => {}
            Err(refusal @ ListError::Denied(_)) => refusals.push(refusal),
            Err(error) => {
                let why = format!("{} did not say which objects are its own: {error}", creator.call.service);
                managed.add_unasked(place, &creator.types, &why);
            }
        }
    }
    refusals
}

async fn ask(
    session: &Session,
    place: &Place,
    creator: &CreatorRule,
    managed: &mut Managed,
) -> Result<(), ListError> {
    let region = place.region.as_deref();
    let mut parents = Vec::new();
    match &creator.for_each {
        Some(call) => {
            let mut keep = |item| parents.extend((!creator.passes_over(&item)).then_some(item));
            session.call(call, region, &Value::Null, &mut keep).await?;
        }
        None => parents.push(Value::Null),
    }
    for parent in parents {
        let mut add = |item: Value| {
            if let Some(made) = creator.read(&item, &parent) {
                managed.add_owned(place, &made.kind, &made.id, &made.reason);
            }
        };
        session.call(&creator.call, region, &json!({ "parent": parent }), &mut add).await?;
    }
    Ok(())
}

/// Lists a type whose `[[listing]]` has a call of its own.
pub(super) async fn list_by_call(
    session: &Session,
    resource_type: &str,
    place: &Place,
    rules: &Rules,
    each: &mut (dyn FnMut(Listed) + Send),
) -> Result<(), ListError> {
    let mut listings = rules.listings(resource_type).into_iter().rev();
    let (listing, call) = listings
        .find_map(|listing| Some((listing, listing.call.as_ref()?)))
        .ok_or_else(|| ListError::Unsupported(format!("no call lists {resource_type}")))?;
    let mut take = |item: Value| listed_in(&item, resource_type, listing).into_iter().for_each(&mut *each);
    session.call(call, place.region.as_deref(), &Value::Null, &mut take).await
}
