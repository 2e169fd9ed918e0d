//! Finding a parent's siblings by the values that link them, without looking at every resource.
//!
//! The index only narrows the search: [`EchoRule::links`] has the last word on each candidate.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::Rules;
use super::element::{texts, texts_at_any};
use super::format::EchoRule;
use super::packs::provider_of;

/// Objects that may be some parent's siblings. Each is known by its position among those given.
pub struct Siblings<'a> {
    rules: &'a Rules,
    objects: Vec<(&'a str, &'a Value)>,
    /// By type, then by the path of a link.
    by_link: BTreeMap<&'a str, BTreeMap<&'a str, Holders>>,
}

/// For each value, the positions of the objects that have it.
type Holders = BTreeMap<String, Vec<usize>>;

impl<'a> Siblings<'a> {
    /// Each object comes with its resource type.
    pub fn new(rules: &'a Rules, objects: impl IntoIterator<Item = (&'a str, &'a Value)>) -> Siblings<'a> {
        let mut by_link: BTreeMap<&str, BTreeMap<&str, Holders>> = BTreeMap::new();
        let objects = Vec::from_iter(objects);
        let providers: BTreeSet<&str> = objects.iter().map(|(of_type, _)| provider_of(of_type)).collect();
        let layers = rules.layers_where(|file| !file.is_pack || providers.contains(file.name));
        for echo in layers.flat_map(|tables| &tables.echoes).map(|scoped| &scoped.entry) {
            for sibling_type in echo.sibling.iter() {
                let links = echo.link.keys().map(|path| (path.as_str(), Holders::new()));
                by_link.entry(sibling_type).or_default().extend(links);
            }
        }
        for (position, (resource_type, object)) in objects.iter().enumerate() {
            for (path, holders) in by_link.get_mut(resource_type).into_iter().flatten() {
                for text in texts(object, path) {
                    holders.entry(text).or_default().push(position);
                }
            }
        }
        Siblings { rules, objects, by_link }
    }

    /// The positions of the objects that any echo links to this parent.
    pub fn of_parent(&self, parent_type: &str, parent: &Value) -> BTreeSet<usize> {
        let echoes = self.rules.echoes_in(parent_type).into_iter();
        echoes.flat_map(|echo| self.linked(echo, parent)).map(|(position, _)| position).collect()
    }

    /// The objects that `echo` links to `parent`, with their positions.
    pub(super) fn linked(&self, echo: &EchoRule, parent: &Value) -> impl Iterator<Item = (usize, &Value)> {
        let candidates = echo.sibling.iter().flat_map(move |of_type| self.candidates(echo, parent, of_type));
        candidates.filter_map(move |&position| {
            let (resource_type, object) = self.objects[position];
            echo.links(parent, resource_type, object).then_some((position, object))
        })
    }

    /// A sibling shares a value at every link for which the parent has one, so the rarest link will do:
    /// a project or a resource group is common to thousands.
    fn candidates(&self, echo: &EchoRule, parent: &Value, of_type: &str) -> impl Iterator<Item = &usize> {
        let by_each_link = echo.link.iter().filter_map(|(sibling_path, parent_paths)| {
            let holders = self.by_link.get(of_type)?.get(sibling_path.as_str())?;
            let wanted = texts_at_any(parent, parent_paths);
            let sharing: Vec<&Vec<usize>> = wanted.iter().filter_map(|text| holders.get(text)).collect();
            (!wanted.is_empty()).then_some(sharing)
        });
        let rarest = by_each_link.min_by_key(|sharing| sharing.iter().map(|some| some.len()).sum::<usize>());
        rarest.into_iter().flatten().flatten()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_parent_looks_only_at_the_siblings_that_share_its_rarest_link() {
        let rules = Rules::new(Vec::new()).unwrap();
        let (parent_type, sibling_type) =
            ("google_pubsub_topic_iam_binding", "google_pubsub_topic_iam_member");
        let on_topic = |topic: usize| json!({ "project": "p", "role": "r", "topic": format!("t{topic}") });
        let members: Vec<Value> = (0..1000).map(|member| on_topic(member / 2)).collect();
        let siblings = Siblings::new(&rules, members.iter().map(|member| (sibling_type, member)));

        let (echo, parent) = (rules.echoes_in(parent_type)[0], on_topic(7));
        assert_eq!(siblings.candidates(echo, &parent, sibling_type).count(), 2);
        assert_eq!(siblings.of_parent(parent_type, &parent), BTreeSet::from([14, 15]));
    }
}
