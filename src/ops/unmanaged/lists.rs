//! The lists of one place. Each object is judged as it comes, and only that verdict is kept.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};

use futures_util::{StreamExt, TryStreamExt, stream};

use super::inquiry::subject_of;
use super::kubernetes;
use super::notes::Notes;
use super::owners::{add_owners, list_by_call};
use super::spool::{Spool, SpoolWriter};
use super::watched::Visit;
use crate::drift::model::listed::Listed;
use crate::drift::model::unmanaged::{Import, Judged, List, Place, Unmanaged};
use crate::drift::rules::Rules;
use crate::drift::unmanaged::kubernetes::ObjectKind;
use crate::drift::unmanaged::{HowToList, Managed, Seen, Sighting, Standing, how_to_list, standing};
use crate::engine::audit::Subject;
use crate::engine::listing::{ListError, Session};
use crate::ops::OpError;

/// The session paces the calls. This keeps it busy while some services are slow to answer.
const AT_ONCE: usize = 16;
/// Of one list's new objects, so many are looked up in the audit log. The next run takes the next.
const MOST_SUBJECTS: usize = 100;

pub(super) struct Wanted {
    pub list: List,
    how: HowToList,
    /// It is listed only for what it tells of another type.
    is_aid: bool,
}

pub(super) struct Lister<'a> {
    pub visit: &'a Visit<'a>,
    pub session: &'a Session,
    /// As the state names it.
    pub configuration: &'a str,
    pub seen: &'a Mutex<Seen>,
}

#[derive(Default)]
pub(super) struct Outcome {
    pub spools: BTreeMap<List, Spool>,
    /// The objects that may be new.
    pub subjects: Vec<Subject>,
    pub is_all_denied: bool,
    /// Why services did not say which objects they made.
    pub refusals: Vec<String>,
    /// The types that could not be listed to the end. For a whole place, those of them that a verdict needed.
    pub failed: BTreeSet<String>,
}

/// The types that need no input, and belong to this place: to a region, or to the account as a whole.
pub(super) fn listable(session: &Session, place: &Place, rules: &Rules, notes: &mut Notes) -> Vec<Wanted> {
    let mut wanted = Vec::new();
    for of_type in kubernetes::list_types(session, &place.provider) {
        let mut how = how_to_list(&of_type.name, rules);
        if let Some(why) = how.not_listed.take() {
            notes.leave_out(&of_type.name, why);
            continue;
        }
        let is_regional = place.provider == "aws" && !how.is_global && of_type.optional.contains("region");
        let has_input = of_type.required.iter().all(|name| !how.input[name].is_null());
        if has_input && is_regional == place.region.is_some() {
            if let Some(region) = &place.region {
                how.input["region"] = region.as_str().into();
            }
            let list = List { place: place.clone(), resource_type: of_type.name.clone(), children_of: None };
            wanted.push(Wanted { list, how, is_aid: false });
        }
    }
    wanted
}

/// Keeps the lists that are taken, and those without which their objects would be misjudged.
pub(super) fn narrow(wanted: &mut Vec<Wanted>, takes: impl Fn(&List) -> bool) {
    wanted.sort_by_key(|wanted| std::cmp::Reverse(wanted.how.order));
    let mut needed = BTreeSet::new();
    wanted.retain_mut(|wanted| {
        wanted.is_aid = !takes(&wanted.list);
        let is_kept = !wanted.is_aid || needed.contains(&wanted.list.resource_type);
        needed.extend(wanted.how.needs.iter().filter(|_| is_kept).cloned());
        is_kept
    });
}

impl Lister<'_> {
    pub async fn list(
        &self,
        place: &Place,
        mut wanted: Vec<Wanted>,
        managed: &mut Managed,
    ) -> Result<Outcome, OpError> {
        let mut outcome = Outcome { is_all_denied: !wanted.is_empty(), ..Outcome::default() };
        wanted.sort_by_key(|wanted| wanted.how.order);
        // A global object can be of a stack in this region, even if nothing is wanted here.
        let creators = self.visit.stack.context.config.rules.creators(&place.provider);
        let (broad, narrow): (Vec<_>, Vec<_>) = creators.into_iter().partition(|it| it.kind.is_some());
        let mut refusals = add_owners(self.session, place, &broad, managed).await;
        for stage in wanted.chunk_by(|one, other| one.how.order == other.how.order) {
            // As late as can be, since autoscaling launches instances all the time.
            let mut due = narrow.clone();
            due.retain(|creator| {
                stage.iter().any(|wanted| creator.types.contains(&wanted.list.resource_type))
            });
            refusals.extend(add_owners(self.session, place, &due, managed).await);
            let managed = &*managed;
            let mut lists =
                stream::iter(stage).map(|wanted| self.list_one(wanted, managed)).buffer_unordered(AT_ONCE);
            while let Some(one) = lists.try_next().await? {
                outcome.spools.extend(one.spools);
                outcome.subjects.extend(one.subjects);
                outcome.failed.extend(one.failed);
                outcome.is_all_denied &= one.is_all_denied;
            }
        }
        let mut missed = BTreeSet::new();
        for Wanted { list, how, .. } in &wanted {
            if let Some(spool) = outcome.spools.get_mut(list).filter(|spool| spool.has_objects) {
                spool.may_underrate = !how.needs.is_disjoint(&outcome.failed);
                missed.extend(&how.needs & &outcome.failed);
            }
        }
        outcome.failed = missed;
        outcome.refusals = refusals.iter().map(|refusal| self.visit.stack.safe_text(refusal)).collect();
        Ok(outcome)
    }

    async fn list_one(&self, wanted: &Wanted, managed: &Managed) -> Result<Outcome, OpError> {
        let (stack, list) = (&self.visit.stack, &wanted.list);
        let context = stack.context;
        let region = list.place.region.as_deref().unwrap_or(&list.place.account);
        stack.progress(&format!("listing {} in {region}", list.resource_type));
        let settled = context.store.settled_objects(list).await?;
        let began_at = context.store.now().await?;
        let (mut writer, mut subjects) = (SpoolWriter::new(context, began_at)?, Vec::new());
        let mut take = |listed: Listed| {
            let id = list.id_of(&listed.identity);
            let mut seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
            let Standing::Unmanaged(sighting) =
                standing(&listed, &list.place, managed, &mut seen, &stack.knowledge)
            else {
                return writer.push(&Judged::Managed { id });
            };
            let is_asked = context.config.audit.enabled && sighting.severity.is_some();
            let (changed_by, attribution) =
                if is_asked { kubernetes::authorship(&listed) } else { Default::default() };
            let may_be_new =
                sighting.severity.is_some() && settled.as_ref().is_some_and(|ids| !ids.contains(&id));
            if may_be_new && subjects.len() < MOST_SUBJECTS {
                subjects.push(subject_of(&id, listed, &sighting, self.configuration, began_at));
            }
            let Sighting { cloud, name, severity, exposes, reason, import_id, identity, .. } = *sighting;
            writer.push(&Judged::Unmanaged(Box::new(Unmanaged {
                id,
                resource_type: list.resource_type.clone(),
                name,
                cloud,
                severity,
                exposes,
                reason,
                hidden: severity.is_none(),
                new: false,
                import: Import { provider: self.configuration.to_owned(), id: import_id, identity },
                stack: stack.config.name.clone(),
                changed_by,
                attribution,
                first_seen: began_at,
            })));
        };
        let error = match managed.unchecked(&list.resource_type, &list.place) {
            Some(why) => Some(ListError::Failed(why.to_owned())),
            None => self.stream(wanted, &mut take).await.err(),
        };
        let has_failed = error.as_ref().is_some_and(|error| !matches!(error, ListError::Unsupported(_)));
        let failed = BTreeSet::from_iter(has_failed.then(|| list.resource_type.clone()));
        if wanted.is_aid {
            return Ok(Outcome { is_all_denied: true, failed, ..Outcome::default() });
        }
        let mut spool = writer.finish(error.as_ref().map(|error| stack.safe_text(error)))?;
        // With nothing readable, it is the role that lacks a permission, and granting that must bring no storm.
        spool.is_baseline_enough = spool.has_objects && matches!(error, Some(ListError::LeftOut(_)));
        spool.has_news = !subjects.is_empty();
        let is_all_denied = matches!(error, Some(ListError::Denied(_)));
        Ok(Outcome {
            spools: [(list.clone(), spool)].into(),
            subjects,
            is_all_denied,
            refusals: Vec::new(),
            failed,
        })
    }

    async fn stream(
        &self,
        Wanted { list, how, .. }: &Wanted,
        each: &mut (dyn FnMut(Listed) + Send),
    ) -> Result<(), ListError> {
        if let Some(kind) = ObjectKind::of(&list.resource_type) {
            return kubernetes::list(self.session, kind, each).await;
        }
        if how.by_call {
            let rules = &self.visit.stack.context.config.rules;
            return list_by_call(self.session, &list.resource_type, &list.place, rules, each).await;
        }
        let mut has_begun = false;
        let mut noting = |listed| {
            has_begun = true;
            each(listed);
        };
        match self.ask_provider(list, how, how.with_objects, &mut noting).await {
            Err(
                ListError::Denied(_)
                | ListError::Failed(_)
                | ListError::Unsupported(_)
                | ListError::CutShort(_)
                | ListError::LeftOut(_),
            ) if how.can_do_without_objects && !has_begun => self.ask_provider(list, how, false, each).await,
            result => result,
        }
    }

    async fn ask_provider(
        &self,
        list: &List,
        how: &HowToList,
        with_objects: bool,
        each: &mut (dyn FnMut(Listed) + Send),
    ) -> Result<(), ListError> {
        let mut listing = self.session.list(&list.resource_type, &how.input, with_objects).await?;
        while let Some(listed) = listing.next().await {
            each(listed?);
        }
        Ok(())
    }
}
