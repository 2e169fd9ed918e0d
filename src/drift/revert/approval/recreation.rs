//! What a plan may build in the place of a deleted object: that object, as it was.

use std::collections::BTreeSet;

use serde_json::Value;

use super::resource::Check;
use super::{Effects, Permissions};
use crate::drift::compare::Delta;
use crate::drift::model::finding::{Kind, UNKNOWN};
use crate::drift::model::values::{document, is_unset};
use crate::drift::plan::PlannedAction;
use crate::drift::secrets::Unsealer;
use crate::text::listed;

impl Check<'_> {
    pub(super) fn recreation(&self, permissions: Permissions, effects: &mut Effects) -> Result<(), String> {
        let address = &self.goal.finding.address;
        if self.movement.action != PlannedAction::Create {
            return Err(format!("no plan would create {address} again"));
        }
        if !permissions.recreate {
            return Err(format!(
                "this would create {address} again, without its data; pass --recreate to allow that"
            ));
        }
        if self.is_open(Kind::is_undeployed) {
            return Err(format!("creating {address} would also ship its undeployed code; deploy it instead"));
        }
        if self.stored.is_null() && !self.is_built_as_before() {
            return Err(format!(
                "the code of {address} may have changed since the state forgot the object; deploy it instead"
            ));
        }
        let unlike = self.arguments_unlike_the_stored();
        if !unlike.is_empty() {
            return Err(format!(
                "the new {address} would not have the old one's {}, because of `ignore_changes` or of drift that \
                 its code reads; deploy it instead",
                listed(unlike)
            ));
        }
        self.runs_no_provisioner()?;
        effects.unsettle(self.stored);
        Ok(())
    }

    /// No plan shows what a provisioner does, or whether it has changed.
    pub(super) fn runs_no_provisioner(&self) -> Result<(), String> {
        let address = &self.goal.finding.address;
        match self.plan.configuration.block(address).has_provisioners() {
            true => Err(format!(
                "a new {address} would run its provisioners, which no plan shows; deploy it instead"
            )),
            false => Ok(()),
        }
    }

    /// With no undeployed code, a new object still takes the code's values for what `ignore_changes` covers, and
    /// the real values of its dependencies.
    pub(super) fn arguments_unlike_the_stored(&self) -> BTreeSet<String> {
        if self.stored.is_null() || self.movement.action != PlannedAction::Create {
            return BTreeSet::new();
        }
        let before = self.view.fold(self.stored, None);
        let after = self.view.fold(&self.movement.after, Some(&before));
        let is_new_default = |delta: &Delta| {
            delta.path.0.len() == 1 && delta.before.is_null() && !delta.element && !self.is_configured(delta)
        };
        let mut deltas = self.comparer.compare(&before, &after).deltas;
        deltas.retain(|delta| !(self.view.schema.is_read_only(&delta.path) || is_new_default(delta)));
        let mut names = BTreeSet::from_iter(deltas.iter().map(|delta| delta.path.attribute().to_owned()));
        names.retain(|name| !is_completed_by(&after[name], &before[name]));
        names
    }

    /// With no object in the state, no finding tells of undeployed code.
    fn is_built_as_before(&self) -> bool {
        let Some(sealed) = &self.goal.grounds.deleted_object else { return false };
        let before = Unsealer::new(self.view.key, [&self.movement.after]).open(sealed);
        let after = self.view.fold(&self.movement.after, Some(&before));
        self.comparer.compare(&before, &after).deltas.iter().all(|delta| {
            let is_dropped = !is_unset(&delta.before) && !self.view.schema.is_computed(&delta.path);
            let is_made_anew =
                || self.view.schema.is_computed(&delta.path) || self.names_a_deleted_goal(&delta.before);
            // A plan does not list a dynamic block, so a value in a block may be the code's.
            let is_given = !delta.after.is_null()
                && delta.after != UNKNOWN
                && (!delta.before.is_null() || delta.path.0.len() > 1 || delta.after.is_array());
            (delta.after == UNKNOWN && (!self.is_configured(delta) || is_made_anew()))
                || self.view.schema.is_read_only(&delta.path)
                || !(self.is_configured(delta) || is_dropped || is_given || delta.element)
        })
    }

    fn names_a_deleted_goal(&self, value: &Value) -> bool {
        let others = self.request.goals.iter().filter(|other| other.finding.id != self.goal.finding.id);
        let mut deleted = others.filter_map(|other| other.grounds.deleted_object.as_ref());
        value.is_string() && deleted.any(|object| object["id"] == *value || object["arn"] == *value)
    }
}

/// Whether `old` is `planned` with its blanks filled in, as a provider or a server does.
fn is_completed_by(planned: &Value, old: &Value) -> bool {
    match (planned, old) {
        (Value::Object(fields), Value::Object(_)) => {
            fields.iter().all(|(name, field)| is_completed_by(field, &old[name]))
        }
        (Value::Array(items), Value::Array(olds)) if !items.is_empty() => {
            items.len() == olds.len()
                && items.iter().all(|item| olds.iter().any(|old| is_completed_by(item, old)))
        }
        (Value::Array(_), _) => is_unset(planned),
        _ if planned.is_null() || *planned == UNKNOWN || planned == old => true,
        _ => {
            (is_unset(planned) && is_unset(old))
                || document(planned).is_some_and(|it| Some(it) == document(old))
        }
    }
}
