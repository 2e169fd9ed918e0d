//! `stacks` and `labels`, which limit a role to some stacks.

use std::collections::BTreeMap;

use wildmatch::WildMatch;

use super::spelling::is_one_line;
use crate::text::OneOrMany;

/// The default takes in every stack.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Scope {
    /// A stack's name must match one, if there are any. `*` and `?` are wildcards.
    stacks: Vec<String>,
    /// A stack must have all of these.
    labels: BTreeMap<String, String>,
}

impl Scope {
    /// An empty list is refused: whoever takes the last stack out of one does not mean to give all.
    pub fn new(
        stacks: Option<OneOrMany<String>>,
        labels: Option<BTreeMap<String, String>>,
    ) -> Result<Scope, String> {
        let stacks = stacks.map(|OneOrMany(stacks)| stacks);
        if stacks
            .as_ref()
            .is_some_and(|stacks| stacks.is_empty() || !stacks.iter().all(|name| is_one_line(name)))
        {
            return Err(
                "`stacks`: list names or patterns such as \"team-a/*\", or leave it out for all".into()
            );
        }
        if let Some(negated) = stacks.iter().flatten().find(|name| name.trim().starts_with('!')) {
            return Err(format!("`stacks`: {negated:?} leaves nothing out; list only the stacks to give"));
        }
        if labels.as_ref().is_some_and(BTreeMap::is_empty) {
            return Err("`labels`: write it like { team = \"a\" }, or leave it out for all stacks".into());
        }
        let stacks = stacks.iter().flatten().map(|name| name.trim().to_owned()).collect();
        Ok(Scope { stacks, labels: labels.unwrap_or_default() })
    }

    pub fn is_limited(&self) -> bool {
        *self != Scope::default()
    }

    pub fn covers(&self, stack: &str, labels: &BTreeMap<String, String>) -> bool {
        (self.stacks.is_empty() || self.stacks.iter().any(|pattern| WildMatch::new(pattern).matches(stack)))
            && self.labels.iter().all(|(key, value)| labels.get(key) == Some(value))
    }
}
