//! Rules that go by who made a change, and by what means.

use super::rating::worst;
use super::scope::Applied;
use super::{Movement, Rating, ResourceRules, Rule};
use crate::drift::compare::Delta;
use crate::drift::model::attribution::ChangedBy;
use crate::drift::model::finding::Severity;

impl Rule {
    pub(super) fn names_an_author(&self) -> bool {
        self.who.is_some() || self.how.is_some()
    }

    fn holds_for(&self, by: &ChangedBy) -> bool {
        self.who.as_ref().is_none_or(|globs| globs.iter().any(|glob| by.is_named_by(glob)))
            && self.how.as_ref().is_none_or(|means| means.contains(&by.how))
    }
}

impl ResourceRules<'_> {
    pub fn name_authors(&self) -> bool {
        !self.by_author.is_empty()
    }

    /// The rating of a difference, or without one of the deletion, by the rules that name its author. They
    /// beat all others, and what they leave out keeps its `usual` rating. None if they say nothing of it.
    pub fn rate_made_by(&self, by: &ChangedBy, delta: Option<&Delta>, usual: &Rating) -> Option<Rating> {
        let rules = self
            .by_author
            .iter()
            .filter(|rule| rule.entry.holds_for(by))
            .map(|rule| Applied { ..*rule })
            .collect();
        let named = ResourceRules { rules, mirrors: self.mirrors.clone(), ..ResourceRules::default() };
        let ratings: Vec<Option<Rating>> = match delta.map(|delta| (delta, named.rate_element(delta))) {
            None => vec![named.written_deletion_ratings().into_iter().next()],
            Some((_, Some(rating))) => vec![Some(rating)],
            Some((delta, None)) => (Movement::all_in(delta).into_iter())
                .map(|(path, movement)| named.rate_movement(&path, Some(movement)))
                .collect(),
        };
        if ratings.iter().all(Option::is_none) {
            return None;
        }
        let rating = worst(ratings.into_iter().map(|rating| rating.unwrap_or_else(|| usual.clone())))?;
        let exposes = rating.exposes || (usual.exposes && rating.severity == Some(Severity::High));
        Some(Rating { exposes, ..rating })
    }
}
