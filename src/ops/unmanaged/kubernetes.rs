//! A cluster as an account. Its provider lists nothing and its states do not name it, so its API is asked.

use crate::drift::model::attribution::{Attribution, AttributionStatus, ChangedBy};
use crate::drift::model::listed::Listed;
use crate::drift::unmanaged::kubernetes::{KINDS, ObjectKind, maker};
use crate::engine::listing::{Cluster, ListError, ListType, Session};

pub(super) const PROVIDER: &str = "kubernetes";
/// It signs in as the Kubernetes provider does.
const HELM: &str = "helm";

/// The provider in whose accounts this one's resources are.
pub(super) fn home_of(provider: &str) -> &str {
    if [HELM, "kubectl"].contains(&provider) { PROVIDER } else { provider }
}

/// The provider whose accounts can be listed with this one's settings.
pub(super) fn listed_through(provider: &str) -> &str {
    if provider == HELM { PROVIDER } else { provider }
}

/// `name` is a configuration's, as the code has it. Helm's can list an object, but not import it.
pub(super) fn is_second_choice(name: &str) -> bool {
    name.split('.').next() == Some(HELM)
}

/// What can be listed in an account of `provider`.
pub(super) fn list_types(session: &Session, provider: &str) -> Vec<ListType> {
    let of_kind = |kind: &ObjectKind| ListType {
        name: kind.resource_type.to_owned(),
        required: Default::default(),
        optional: Default::default(),
    };
    if provider == PROVIDER { KINDS.iter().map(of_kind).collect() } else { session.list_types().to_vec() }
}

pub(super) async fn list(
    session: &Session,
    kind: ObjectKind,
    each: &mut (dyn FnMut(Listed) + Send),
) -> Result<(), ListError> {
    let cluster = Cluster::new(session)?;
    let mut listing = cluster.list(kind);
    while let Some(listed) = listing.next().await {
        each(listed?);
    }
    Ok(())
}

/// A cluster's object tells all that can be known of its maker, so nothing is left to ask. Another cloud's tells nothing.
pub(super) fn authorship(listed: &Listed) -> (Vec<ChangedBy>, Option<Attribution>) {
    if ObjectKind::of(&listed.resource_type).is_none() {
        return (Vec::new(), None);
    }
    let maker = maker(listed);
    let status = if maker.is_some() { AttributionStatus::Found } else { AttributionStatus::NotFound };
    (Vec::from_iter(maker), Some(Attribution { status, detail: None }))
}
