//! What a plan may build in the place of a deleted object: that object, as it was.

use std::collections::BTreeSet;

use serde_json::Value;

use super::resource::Check;
use super::secret_arguments::secret_arguments;
use super::{Effects, Permissions};
use crate::drift::compare::Delta;
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::finding::{Finding, Kind, UNKNOWN};
use crate::drift::model::path::AttributePath;
use crate::drift::model::values::{document, is_empty, is_unset, leaves};
use crate::drift::plan::PlannedAction;
use crate::drift::secrets::{Unsealer, shown_path};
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
        if self
            .request
            .open_on(address)
            .any(|open| open.finding.absorbed && open.finding.kind != Kind::Deleted)
        {
            return Err(format!(
                "the state has {address} with other drift, not as it was deployed; deploy it instead"
            ));
        }
        if self.stored.is_null() && !self.is_built_as_before() {
            return Err(format!(
                "the state has forgotten {address}, and its code would not build it as it was; deploy it instead"
            ));
        }
        let mut unlike = self.arguments_unlike_the_stored();
        let is_lost = |path: &&AttributePath| {
            !self.view.schema.is_read_only(path) && self.ignored().iter().any(|entry| entry.overlaps(path))
        };
        let unstored = self.goal.grounds.unstored_when_deleted.iter().filter(is_lost);
        unlike.extend(unstored.map(|path| path.attribute().to_owned()));
        if !unlike.is_empty() {
            return Err(format!(
                "the new {address} would not have the old one's {}, because of `ignore_changes` or of drift that \
                 its code reads; deploy it instead",
                listed(unlike)
            ));
        }
        self.takes_nothing_unseen(permissions)?;
        effects.unsettle(self.stored);
        Ok(())
    }

    /// What goes into a new object and shows in no plan.
    pub(super) fn takes_nothing_unseen(&self, permissions: Permissions) -> Result<(), String> {
        self.reads_no_drift_unseen()?;
        self.runs_no_provisioner()?;
        self.fetches_no_other_package()?;
        if permissions.overwrite_secrets { Ok(()) } else { self.gets_no_write_only_secret() }
    }

    /// No state has the deployed value, so nothing shows that the code still gives it.
    fn gets_no_write_only_secret(&self) -> Result<(), String> {
        let Finding { address, id, .. } = &self.goal.finding;
        let mut secrets = secret_arguments(self.movement, self.plan.configuration.block(address), self.view);
        secrets.retain(|path| path.find(&self.movement.after).is_none_or(Value::is_null));
        if secrets.is_empty() {
            return Ok(());
        }
        Err(format!(
            "a new {address} would get its secret {} as the code gives it now, which may not be the deployed one; \
             if it is, a person can allow that: add --overwrite-secrets to driftd revert {id}",
            listed(secrets.iter().map(|path| shown_path(&self.view.seal_path(path))))
        ))
    }

    /// No plan shows what a provisioner does, or whether it has changed.
    fn runs_no_provisioner(&self) -> Result<(), String> {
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
        names.retain(|name| self.view.rules.mirrors().all(|mirror| mirror.attribute != *name));
        names.retain(|name| !self.is_completed_by(&AttributePath::of(name), &after[name], &before[name]));
        names
    }

    /// Whether `old` is `planned` with what a provider or a server fills in.
    fn is_completed_by(&self, path: &AttributePath, planned: &Value, old: &Value) -> bool {
        match (planned, old) {
            _ if planned == old => true,
            _ if (*planned == UNKNOWN || is_empty(planned)) && self.is_anothers(path, old) => false,
            _ if *planned == UNKNOWN => true,
            _ if is_blank(planned) && is_blank(old) => true,
            _ if is_empty(planned) => self.view.schema.is_itself_computed(path) || !self.may_be_lost(path),
            (Value::Object(fields), Value::Object(olds)) => (fields.keys().chain(olds.keys()))
                .all(|name| self.is_completed_by(&path.key(name), &planned[name], &old[name])),
            (Value::Array(items), Value::Array(olds)) => {
                let is_among = |item| olds.iter().any(|old| self.is_completed_by(&path.index(0), item, old));
                items.len() == olds.len() && items.iter().all(is_among)
            }
            _ => document(planned).is_some_and(|it| Some(it) == document(old)),
        }
    }

    /// Whether `ignore_changes` covers this argument, and so leaves its old value to another system.
    pub(super) fn is_anothers(&self, path: &AttributePath, old: &Value) -> bool {
        !(is_blank(old) || self.view.schema.is_read_only(path) || self.names_a_deleted_goal(old))
            && path.attribute() != "id"
            && self.view.rules.mirrors().all(|mirror| mirror.attribute != path.attribute())
            && self.ignored().iter().any(|entry| entry.overlaps(path))
    }

    pub(super) fn ignored(&self) -> &[AttributePath] {
        let declaration = self.request.declarations.get(&self.goal.finding.address.block());
        declaration.map_or(&[], |declaration| &declaration.ignore_changes)
    }

    /// Whether it matters that a new object lacks the old one's value here. Otherwise a deploy would not have
    /// minded that value either, so it is a server's default.
    pub(super) fn may_be_lost(&self, path: &AttributePath) -> bool {
        // A set's element has no index of its own.
        let is_ignored = |entry: &AttributePath| {
            entry.overlaps(path) || (entry.0.len() > 2 && entry.attribute() == path.attribute())
        };
        self.ignored().iter().any(is_ignored)
            || self.drift_that_it_reads(|open| open.finding.kind.is_drift()).is_some()
    }

    /// Of a dependency, and not answered by this plan.
    fn drift_that_it_reads(&self, counts: impl Fn(&TrackedFinding) -> bool) -> Option<&TrackedFinding> {
        let request = self.request;
        let used = request.state.dependencies.get(&self.goal.grounds.state_address.resource());
        let is_read = |open: &&TrackedFinding| {
            counts(open)
                && used.is_some_and(|used| used.contains(&open.grounds.state_address.block()))
                && request.goals.iter().all(|goal| goal.finding.id != open.finding.id)
        };
        request.open.iter().find(is_read)
    }

    /// A value that only the apply settles cannot be compared, so nothing that it may be made of can have drifted.
    fn reads_no_drift_unseen(&self) -> Result<(), String> {
        let address = &self.goal.finding.address;
        let is_settled_later = |(path, value): (AttributePath, &Value)| {
            let block = self.plan.configuration.block(address);
            *value == UNKNOWN
                && (path.0.len() == 1 && block.mentions(path.attribute()) == Some(true)
                    || !self.view.schema.is_itself_computed(&path))
                && !path.find(self.stored).is_some_and(|old| self.names_a_deleted_goal(old))
        };
        let has_moved = |open: &TrackedFinding| {
            let declaration = self.request.declarations.get(&open.finding.address.block());
            let ignores = declaration.is_some_and(|declaration| !declaration.ignore_changes.is_empty());
            open.finding.kind.is_drift() || (open.finding.kind == Kind::Ignored && ignores)
        };
        match self.drift_that_it_reads(has_moved) {
            Some(drift)
                if leaves(&AttributePath::default(), &self.movement.after)
                    .into_iter()
                    .any(is_settled_later) =>
            {
                Err(format!(
                    "the new {address} may be built from the drift of {}; answer that first, or deploy instead",
                    drift.finding.address
                ))
            }
            _ => Ok(()),
        }
    }

    /// With no object in the state, no finding tells of undeployed code.
    fn is_built_as_before(&self) -> bool {
        let Some(sealed) = &self.goal.grounds.deleted_object else { return false };
        let before = Unsealer::new(self.view.key, [&self.movement.after]).open(sealed);
        let after = self.view.fold(&self.movement.after, Some(&before));
        self.comparer.compare(&before, &after).deltas.iter().all(|delta| {
            if self.is_anothers(&delta.path, &delta.before) {
                return false;
            }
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

/// What an older provider stores for an argument that is not set.
pub(super) fn is_blank(value: &Value) -> bool {
    is_unset(value) || *value == 0
}
