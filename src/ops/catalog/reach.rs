//! From names and labels in the configuration to the stacks that somebody reaches.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::listing::with_own_names;
use super::names::name_before_set_aside;
use crate::config::scope::Scope;
use crate::config::stack::Stack;
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::store::names::StackRecord;
use crate::store::reach::Reach;

/// Every name that the configuration or the database has for a stack.
#[derive(Default)]
pub struct StackNames {
    /// Of the configured stacks.
    labels: BTreeMap<String, BTreeMap<String, String>>,
    records: BTreeMap<String, StackRecord>,
}

impl Context {
    pub async fn stack_names(&self, watched: &[Stack]) -> Result<StackNames, OpError> {
        let listed = with_own_names(self.listed_stacks());
        let configured = listed.iter().chain(watched);
        let records = self.store.stacks().await?.into_iter();
        Ok(StackNames {
            labels: configured.map(|stack| (stack.name.clone(), stack.labels.clone())).collect(),
            records: records.map(|record| (record.name.clone(), record)).collect(),
        })
    }
}

impl StackNames {
    /// What any of the scopes gives.
    ///
    /// A state goes by its primary name, whose code and credentials answer its findings: pointing another stack at
    /// it gives nothing. Its former names come with it, since the log has entries under them.
    pub fn reach(&self, scopes: &[&Scope]) -> Reach {
        if scopes.iter().any(|scope| !scope.is_limited()) {
            return Reach::All;
        }
        let no_labels = BTreeMap::new();
        let is_given = |name: &str| {
            let name = self.records.get(name).map_or(name, name_before_set_aside);
            scopes.iter().any(|scope| scope.covers(name, self.labels.get(name).unwrap_or(&no_labels)))
        };
        let is_reached = |name: &&String| match self.records.get(*name).and_then(|own| own.primary.as_deref())
        {
            Some(primary) => is_given(primary) && (is_given(name) || !self.labels.contains_key(*name)),
            None => is_given(name),
        };
        let names = self.labels.keys().chain(self.records.keys());
        Reach::Only(Arc::new(names.filter(is_reached).cloned().collect()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::OneOrMany;

    fn team(name: &str) -> BTreeMap<String, String> {
        [("team".to_owned(), name.to_owned())].into()
    }

    fn scope(stacks: &[&str], label: Option<&str>) -> Scope {
        let stacks =
            (!stacks.is_empty()).then(|| OneOrMany(stacks.iter().map(ToString::to_string).collect()));
        Scope::new(stacks, label.map(team)).unwrap()
    }

    fn names() -> StackNames {
        let record = |(name, primary): (&str, Option<&str>)| StackRecord {
            name: name.into(),
            location: String::new(),
            state: Some("abcdef0123".into()),
            lineage: String::new(),
            primary: primary.map(Into::into),
            id_seed: name.into(),
            scanned_at: None,
        };
        let configured =
            [("a/web", "a"), ("a/new", "a"), ("a/borrowed", "a"), ("b/db", "b"), ("b/borrowed", "b")];
        let stored = [
            ("a/web", None),
            ("a/web~abcdef", None),
            ("a/gone", None),
            ("renamed", Some("a/web")),
            ("b/borrowed", Some("a/web")),
            ("b/db", None),
            ("a/borrowed", Some("b/db")),
            ("a/handed-over", Some("b/db")),
        ];
        StackNames {
            labels: configured.map(|(name, label)| (name.into(), team(label))).into(),
            records: stored.map(record).map(|record| (record.name.clone(), record)).into(),
        }
    }

    #[test]
    fn a_state_is_reached_by_its_primary_name_and_brings_its_former_names() {
        for (scopes, expected) in [
            (vec![scope(&["a/*"], None)], "a/gone a/new a/web a/web~abcdef renamed"),
            (vec![scope(&[], Some("a"))], "a/new a/web a/web~abcdef renamed"),
            (vec![scope(&["*/new", "b/*"], Some("a"))], "a/new"),
            (vec![scope(&["a/new"], None), scope(&[], Some("b"))], "a/handed-over a/new b/db"),
            (vec![scope(&["a/borrowed", "renamed", "A/WEB", "a"], None)], ""),
            (vec![], ""),
        ] {
            let expected = Reach::Only(Arc::new(expected.split_whitespace().map(Into::into).collect()));
            assert_eq!(names().reach(&scopes.iter().collect::<Vec<_>>()), expected, "{scopes:?}");
        }
        assert_eq!(names().reach(&[&scope(&["a/*"], None), &Scope::default()]), Reach::All);
    }
}
