//! Attribute paths, written as in HCL: `tags.Owner`, `tags["kubernetes.io/role"]`, `rule[0].days`.

use std::fmt;
use std::str::FromStr;

use serde_json::Value;

use crate::graph::address::InstanceKey;
use crate::graph::quoted::{split_identifier, write_quoted};

/// The empty path is the whole object.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AttributePath(pub Vec<Step>);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Deserialize)]
#[serde(untagged)]
pub enum Step {
    /// An attribute's name or a map's key.
    Key(String),
    Index(usize),
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not an attribute path; write it like tags.Owner, tags[\"a/b\"] or rule[0].days")]
pub struct PathError(String);

impl AttributePath {
    /// The path of a top-level attribute.
    pub fn of(attribute: &str) -> AttributePath {
        AttributePath::default().key(attribute)
    }

    pub fn key(&self, key: &str) -> AttributePath {
        self.join(&[Step::Key(key.to_owned())])
    }

    pub fn index(&self, index: usize) -> AttributePath {
        self.join(&[Step::Index(index)])
    }

    pub fn join(&self, steps: &[Step]) -> AttributePath {
        AttributePath([&self.0, steps].concat())
    }

    /// Does `work` with one more step, and so without a copy of the path.
    pub fn under<T>(&mut self, step: Step, work: impl FnOnce(&mut AttributePath) -> T) -> T {
        self.0.push(step);
        let outcome = work(self);
        self.0.pop();
        outcome
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The top-level attribute that the path lies in.
    pub fn attribute(&self) -> &str {
        match self.0.first() {
            Some(Step::Key(name)) => name,
            _ => "",
        }
    }

    /// Whether `other` is this path or lies under it.
    pub fn covers(&self, other: &AttributePath) -> bool {
        other.0.starts_with(&self.0)
    }

    pub fn overlaps(&self, other: &AttributePath) -> bool {
        self.covers(other) || other.covers(self)
    }

    pub fn find<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(root, |value, step| step.find(value))
    }
}

impl Step {
    pub fn find<'a>(&self, parent: &'a Value) -> Option<&'a Value> {
        match self {
            Step::Key(key) => parent.get(key),
            Step::Index(index) => parent.get(index),
        }
    }
}

impl FromStr for AttributePath {
    type Err = PathError;

    fn from_str(text: &str) -> Result<Self, PathError> {
        read_steps(text.trim()).map(AttributePath).ok_or_else(|| PathError(text.to_owned()))
    }
}

fn read_steps(mut text: &str) -> Option<Vec<Step>> {
    let mut steps = Vec::new();
    while !text.is_empty() {
        let (step, rest) = match InstanceKey::read(text) {
            Some((InstanceKey::Name(key), rest)) => (Step::Key(key), rest),
            Some((InstanceKey::Index(index), rest)) => (Step::Index(index.try_into().ok()?), rest),
            None => match split_identifier(if steps.is_empty() { text } else { text.strip_prefix('.')? }) {
                ("", _) => return None,
                (name, rest) => (Step::Key(name.to_owned()), rest),
            },
        };
        steps.push(step);
        text = rest;
    }
    Some(steps)
}

impl fmt::Display for AttributePath {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.0.iter().enumerate() {
            match step {
                Step::Index(index) => write!(out, "[{index}]")?,
                Step::Key(key) if key.is_ascii() && !key.is_empty() && split_identifier(key).1.is_empty() => {
                    write!(out, "{}{key}", if position == 0 { "" } else { "." })?;
                }
                Step::Key(key) => {
                    out.write_str("[")?;
                    write_quoted(out, key)?;
                    out.write_str("]")?;
                }
            }
        }
        Ok(())
    }
}

crate::serde_as_text!(AttributePath);

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn paths_round_trip_through_text(steps in proptest::collection::vec(prop_oneof![
            (0..20usize).prop_map(Step::Index),
            "[a-z0-9_.\"$%{-]{0,5}".prop_map(Step::Key),
            any::<String>().prop_map(Step::Key),
        ], 0..5)) {
            let path = AttributePath(steps);
            prop_assert_eq!(path.to_string().parse::<AttributePath>().unwrap(), path);
        }
    }

    #[test]
    fn paths_are_written_as_in_hcl() {
        assert_eq!(AttributePath::of("tags").key("Owner").to_string(), "tags.Owner");
        assert_eq!(AttributePath::of("tags").key("k8s.io/role").to_string(), r#"tags["k8s.io/role"]"#);
        assert_eq!(AttributePath::of("rule").index(0).key("days").to_string(), "rule[0].days");
    }
}
