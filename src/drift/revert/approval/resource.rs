//! What a plan may do to the resource that a finding is about.

use serde_json::{Value, json};

use super::recreation::is_blank;
use super::secret_arguments::secret_arguments;
use super::{Answer, Effects, Permissions, Request, content, elements};
use crate::drift::compare::{Comparer, Delta};
use crate::drift::model::evidence::{Evidence, TrackedFinding};
use crate::drift::model::finding::{Change, Kind, UNKNOWN};
use crate::drift::model::path::{AttributePath, Step};
use crate::drift::plan::{Diff, Plan, PlannedAction};
use crate::drift::revert::field_managers::{conflict_on, would_conflict};
use crate::drift::revert::removal::{removals, why_not_removed};
use crate::drift::secrets::{Unsealer, shown_path};
use crate::drift::view::ResourceView;
use crate::text::listed;

pub(super) struct Check<'a> {
    pub goal: &'a TrackedFinding,
    pub plan: &'a Plan,
    pub request: &'a Request<'a>,
    pub view: &'a ResourceView<'a>,
    pub comparer: Comparer<'a>,
    pub movement: &'a Diff,
    pub stored: &'a Value,
    /// What the plan is to undo for this goal, from expected to real.
    drift: Vec<Delta>,
    /// The same, as people see it.
    changes: Vec<&'a Change>,
    /// That, and the drift of any other goal on the same resource.
    pub approved: Vec<Delta>,
}

/// All of a finding but what is left to its removal.
fn to_be_planned<'g>(goal: &'g TrackedFinding, request: &Request<'_>) -> Vec<(&'g Evidence, &'g Change)> {
    let removed: Vec<usize> = match request.answer {
        Answer::Revert(Permissions { remove: true, .. }) => {
            removals(goal, request.knowledge.rules).into_iter().flat_map(|removal| removal.evidence).collect()
        }
        _ => Vec::new(),
    };
    let all = goal.grounds.evidence.iter().zip(&goal.finding.changes).enumerate();
    all.filter(|(at, _)| !removed.contains(at)).map(|(_, own)| own).collect()
}

impl Check<'_> {
    /// The check borrows from this call, hence `with`.
    pub fn open<T>(
        goal: &TrackedFinding,
        plan: &Plan,
        request: &Request<'_>,
        with: impl FnOnce(&Check<'_>) -> T,
    ) -> T {
        let address = &goal.finding.address;
        let instance = request.state.instances.get(&goal.grounds.state_address);
        let stored = instance.map_or(&Value::Null, |instance| &instance.attributes);
        let planned = if request.answer == Answer::Accept { &plan.drift } else { &plan.changes };
        let nothing = Diff::default();
        let movement = planned.get(address).map_or(&nothing, |change| &change.movement);
        let sides = [stored, &movement.before, &movement.after];
        let view = request.knowledge.view(address, &movement.sensitive, &sides);
        let unsealer = Unsealer::new(view.key, sides);
        let opened = |(evidence, _): &(&Evidence, &Change)| evidence.opened(&unsealer).delta;
        let own = to_be_planned(goal, request);
        let fellows = request.goals.iter().filter(|fellow| fellow.finding.address == *address);
        let all: Vec<_> = fellows.flat_map(|fellow| to_be_planned(fellow, request)).collect();
        let (comparer, approved) = (Comparer::new(&view), Vec::from_iter(all.iter().map(opened)));
        let mut movement = movement.clone();
        let has_pending_code = request.open_on(address).any(|open| open.finding.kind.is_undeployed());
        if movement.action == PlannedAction::Update && !has_pending_code {
            movement.after = elements::as_expected(movement.after, &approved, view.schema, &comparer);
        }
        with(&Check {
            goal,
            plan,
            request,
            view: &view,
            comparer,
            movement: &movement,
            stored,
            drift: own.iter().map(opened).collect(),
            changes: own.iter().map(|(_, change)| *change).collect(),
            approved,
        })
    }

    pub fn run(&self, effects: &mut Effects) -> Result<(), String> {
        match self.request.answer {
            Answer::Accept => self.accept(effects),
            Answer::Revert(permissions) if self.goal.finding.kind == Kind::Deleted => {
                self.recreation(permissions, effects)
            }
            Answer::Revert(permissions) => self.revert(permissions, effects),
        }
    }

    /// All that the plan changes on the resource.
    pub fn planned(&self) -> Vec<Delta> {
        let mut all =
            self.comparer.clone().strict().compare(&self.movement.before, &self.movement.after).deltas;
        // A server fills empty objects into a document, which no code ever had.
        if !self.is_open(Kind::is_undeployed) {
            let drops_an_empty_object = |delta: &Delta| {
                !delta.inside.is_empty()
                    && !delta.element
                    && delta.before == json!({})
                    && delta.after.is_null()
            };
            let strict = self.comparer.clone().strict();
            all.retain(|delta| !(drops_an_empty_object(delta) && strict.shows(self.stored, delta)));
        }
        all
    }

    fn accept(&self, effects: &mut Effects) -> Result<(), String> {
        if self.goal.finding.kind == Kind::Deleted {
            effects.unsettle(self.stored);
        }
        effects
            .substitutions
            .extend(self.drift.iter().map(|delta| (delta.before.clone(), delta.after.clone())));
        Ok(())
    }

    fn revert(&self, permissions: Permissions, effects: &mut Effects) -> Result<(), String> {
        let address = &self.goal.finding.address;
        let action = &self.movement.action;
        let current = self.request.open.iter().find(|open| open.finding.id == self.goal.finding.id);
        if let Some(reason) = current.and_then(TrackedFinding::why_contended) {
            return Err(reason);
        }
        if let Some(reason) = why_not_removed(self.goal, self.request.knowledge.rules, permissions.remove) {
            return Err(reason);
        }
        match action {
            // All of it was added by hand, and is left to its removal.
            PlannedAction::NoOp if self.drift.is_empty() && permissions.remove => return Ok(()),
            _ if self.approved.is_empty() => {
                return Err(format!("the plan would also {} {address}; deploy that first", action.verb()));
            }
            PlannedAction::NoOp => return Err(self.cannot_undo(&self.drift)),
            PlannedAction::Update
                if self.movement.sensitivity_changes && self.is_open(|kind| kind.is_undeployed()) =>
            {
                return Err(format!(
                    "the plan would also change which values of {address} are sensitive; deploy that first"
                ));
            }
            PlannedAction::Update => {}
            PlannedAction::Replace { .. } => self.replacement(permissions, effects)?,
            other => {
                return Err(format!(
                    "the plan would {} {address}; deploy the pending code first",
                    other.verb()
                ));
            }
        }
        for planned in self.planned() {
            if planned.after == UNKNOWN
                && self.view.rules.may_be_unknown(&planned.path)
                && !self.is_configured(&planned)
            {
                effects.unsettle(&planned.before);
            } else if !(self.restores(&planned) || (action.is_replace() && self.is_reset(&planned))) {
                return Err(self.overreach(&planned));
            }
        }
        let (undone, mut left): (Vec<Delta>, Vec<Delta>) =
            self.drift.iter().cloned().partition(|delta| self.is_undone(delta));
        left.retain(|delta| !undone.iter().any(|cause| self.came_with(delta, cause)));
        if !left.is_empty() {
            return Err(if undone.is_empty() { self.cannot_undo(&left) } else { self.undoes_a_part(&left) });
        }
        if !action.is_replace() {
            self.keeps_new_content_back()?;
            self.keeps_others_content()?;
            if self.drift.iter().any(|delta| would_conflict(address, &self.movement.after, delta)) {
                return Err(conflict_on(address));
            }
        }
        if !(action.is_replace() || permissions.overwrite_secrets) {
            self.spares_secrets()?;
        }
        effects
            .substitutions
            .extend(self.drift.iter().map(|delta| (delta.after.clone(), delta.before.clone())));
        Ok(())
    }

    /// Whether the server may have filled `delta` in, or cleared it, as a part of the change `cause`. The plan
    /// leaves such a value as it is, and the look after the apply tells whether it went with its cause.
    fn came_with(&self, delta: &Delta, cause: &Delta) -> bool {
        let is_read_only = self.view.schema.is_read_only(&delta.path);
        let block = AttributePath(cause.path.0.split_last().map_or(Vec::new(), |(_, block)| block.to_vec()));
        // In an attribute of its own, more is a person's doing: a policy, a rule, or a value that the server ignores.
        let may_follow = if block.is_empty() || !block.covers(&delta.path) {
            let is_scalar = delta.place().0.len() == 1 && !delta.element && !delta.after.is_array();
            let is_filled = is_blank(&delta.before) && self.view.schema.is_computed(&delta.path);
            is_read_only || (is_scalar && is_filled && !self.is_configured(delta))
        } else {
            is_read_only || is_blank(&delta.before) || is_blank(&delta.after)
        };
        may_follow
            && self.view.is_content(&cause.path)
            && (is_read_only || self.view.is_content(&delta.path))
            && !self.view.rules.is_echo(delta.path.attribute())
            && self.comparer.shows(&self.view.fold(&self.movement.after, None), delta)
    }

    fn keeps_new_content_back(&self) -> Result<(), String> {
        let address = &self.goal.finding.address;
        let is_pending =
            |open: &&TrackedFinding| open.finding.kind.is_undeployed() || open.finding.kind == Kind::Conflict;
        let mut pending = self.request.open_on(address).filter(is_pending);
        if self.uploads_nothing() || !pending.any(|open| content::may_be_new(open, &self.movement.after)) {
            return Ok(());
        }
        Err(format!("updating {address} may also send content that is not deployed yet; deploy that first"))
    }

    /// Whether a rule says that updating the approved paths writes nothing else.
    fn is_vouched(&self) -> bool {
        let (address, rules) = (&self.goal.finding.address, self.request.knowledge.rules);
        self.written().all(|path| rules.has_voucher(address, path, &self.movement.before))
    }

    /// Whether a rule says at least that it sends no file or content.
    pub fn uploads_nothing(&self) -> bool {
        let (address, rules) = (&self.goal.finding.address, self.request.knowledge.rules);
        self.written().all(|path| rules.uploads_nothing(address, path, &self.movement.before))
    }

    fn written(&self) -> impl Iterator<Item = &AttributePath> {
        self.approved.iter().map(|delta| &delta.path).filter(|path| !self.view.schema.is_read_only(path))
    }

    /// Many providers send the whole object with any update, secrets that they never read back included.
    fn spares_secrets(&self) -> Result<(), String> {
        let address = &self.goal.finding.address;
        if self.is_vouched() {
            return Ok(());
        }
        let mut secrets = secret_arguments(self.movement, self.plan.configuration.block(address), self.view);
        // A secret that has drifted itself is what the person asked to put back.
        secrets.retain(|secret| !self.approved.iter().any(|delta| delta.path.overlaps(secret)));
        if secrets.is_empty() {
            return Ok(());
        }
        let names: Vec<AttributePath> =
            secrets.iter().map(|path| shown_path(&self.view.seal_path(path))).collect();
        Err(format!(
            "updating {address} may also write its secret {} as the code or the state has it, over one that was \
             rotated since; if it was not, a person can allow that: driftd revert {} --overwrite-secrets",
            listed(names.iter()),
            self.goal.finding.id
        ))
    }

    fn replacement(&self, permissions: Permissions, effects: &mut Effects) -> Result<(), String> {
        let address = &self.goal.finding.address;
        let forcing = &self.movement.replace_paths;
        let is_approved = |path: &AttributePath| self.approved.iter().any(|delta| delta.path.overlaps(path));
        if forcing.is_empty() || !forcing.iter().all(is_approved) || self.is_open(|kind| kind.is_undeployed())
        {
            return Err(format!(
                "the plan would replace {address} for another reason than this drift; deploy that first"
            ));
        }
        let block = self.goal.grounds.state_address.block();
        let users = self.request.state.dependencies.iter().filter(|(_, used)| used.contains(&block));
        let users = Vec::from_iter(users.map(|(user, _)| user).filter(|user| user.is_managed()));
        if !users.is_empty() {
            return Err(format!(
                "undoing this would replace {address}, which can destroy or break what uses it, {}; deploy instead",
                listed(users)
            ));
        }
        if !permissions.replace {
            return Err(format!(
                "undoing this would replace {address}, and lose its data; pass --replace to allow that"
            ));
        }
        self.takes_nothing_unseen(permissions)?;
        effects.unsettle(&self.movement.before);
        Ok(())
    }

    /// Whether a planned change takes an approved path to its expected value.
    pub fn restores(&self, planned: &Delta) -> bool {
        let mirror = self.view.rules.mirrors().find(|mirror| mirror.attribute == planned.path.attribute());
        let mut planned = planned.clone();
        if let Some(mirror) = mirror {
            planned.path.0[0] = Step::Key(mirror.of.clone());
        }
        // A tag that shadows one of the provider's default tags is undone by dropping it.
        let is_mirrored =
            mirror.is_none() && self.view.rules.mirrors().any(|mirror| mirror.of == planned.path.attribute());
        if is_mirrored && planned.after.is_null() {
            planned.after = self.comparer.value_at(&self.view.fold(&self.movement.after, None), &planned);
        }
        self.approved.iter().any(|delta| self.comparer.same_outcome(&delta.inverse(), &planned))
    }

    fn is_undone(&self, delta: &Delta) -> bool {
        let after = &self.movement.after;
        let undone = delta.inverse();
        // A provider sends the mirror, so a plan that leaves the key drifted there changes nothing.
        let mirrors = self
            .view
            .rules
            .mirrors()
            .filter(|mirror| mirror.of == delta.path.attribute() && delta.path.0.len() > 1);
        let mirrors_agree = mirrors.into_iter().all(|mirror| {
            let mirrored = AttributePath::of(&mirror.attribute).join(&delta.path.0[1..]);
            let Some(value) = mirrored.find(after) else { return true };
            if !undone.element && undone.inside.0.is_empty() {
                return *value == undone.after;
            }
            // The delta is a part of the value, as of a tag that holds JSON.
            self.comparer.shows(&json!({ &mirror.of: after[&mirror.attribute] }), &undone)
        });
        let is_rebuilt = self.movement.action.is_replace() && !self.is_configured(delta);
        let goes_with_content = self.view.schema.is_read_only(&delta.path)
            && self.drift.iter().any(|cause| self.view.is_content(&cause.path));
        is_rebuilt
            || goes_with_content
            || (mirrors_agree && self.comparer.shows(&self.view.fold(after, None), &undone))
    }

    /// A new object starts without what its provider or server filled in. A plan lists no dynamic block, so a known
    /// value inside a block may be the code's.
    fn is_reset(&self, planned: &Delta) -> bool {
        let (is_configured, is_computed) =
            (self.is_configured(planned), self.view.schema.is_computed(&planned.path));
        let has_other_drift = (self.request.open_on(&self.goal.finding.address))
            .any(|open| open.finding.id != self.goal.finding.id && open.finding.kind.is_drift());
        let is_default = planned.path.0.len() == 1 && planned.before.is_null() && !planned.element;
        !(has_other_drift || self.is_anothers(&planned.path, &planned.before))
            && match &planned.after {
                after if *after == UNKNOWN => is_computed || !is_configured,
                Value::Null if is_computed => true,
                after if is_blank(after) => {
                    !is_configured && (is_blank(&planned.before) || !self.may_be_lost(&planned.path))
                }
                _ => !is_configured && is_default,
            }
    }

    pub fn is_configured(&self, delta: &Delta) -> bool {
        let block = self.plan.configuration.block(&self.goal.finding.address);
        let is_read_only = self.view.schema.is_read_only(&delta.path);
        !is_read_only && block.mentions(delta.path.attribute()) == Some(true)
    }

    pub fn is_open(&self, test: impl Fn(Kind) -> bool) -> bool {
        self.request.open_on(&self.goal.finding.address).any(|open| test(open.finding.kind))
    }

    fn overreach(&self, planned: &Delta) -> String {
        let address = &self.goal.finding.address;
        let path = self.shown(planned);
        if planned.after == UNKNOWN {
            format!(
                "the plan leaves {path} of {address} unknown until the apply; if that is harmless, allow it with a [[recomputed]] rule"
            )
        } else if self.drift.iter().any(|delta| self.comparer.same_subject(delta, planned)) {
            format!(
                "the plan would set {path} of {address} to the code's new value, not back; deploy the code, or accept the drift"
            )
        } else if self.comparer.clone().strict().shows(self.stored, planned) {
            format!("the plan would also undo other drift, at {path} of {address}; answer that first")
        } else {
            format!(
                "the plan would also change {path} of {address}, which is undeployed code; deploy that first"
            )
        }
    }

    fn cannot_undo(&self, left: &[Delta]) -> String {
        format!(
            "no plan can undo this, because the code does not set it or ignores it; put it back or remove it by hand on {}: {}",
            self.goal.finding.address,
            self.described(left)
        )
    }

    fn undoes_a_part(&self, left: &[Delta]) -> String {
        format!(
            "the plan would undo only a part of this; put the rest back by hand on {}, then revert again: {}",
            self.goal.finding.address,
            self.described(left)
        )
    }

    fn described(&self, deltas: &[Delta]) -> String {
        let changes = self.changes.iter().zip(&self.drift).filter(|(_, delta)| deltas.contains(delta));
        changes.map(|(change, _)| change.describe(Kind::OutOfBand)).collect::<Vec<_>>().join("; ")
    }

    pub fn shown(&self, delta: &Delta) -> AttributePath {
        shown_path(&self.view.seal_path(&delta.place()))
    }
}
