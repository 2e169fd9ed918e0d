//! Which subgraphs a scan is asked for.

use std::collections::BTreeSet;

use crate::ops::OpError;
use crate::text::listed;

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Selection {
    #[default]
    All,
    Named(Vec<String>),
    /// All but these, which are not due. So a subgraph that is new in this snapshot is scanned.
    AllBut(BTreeSet<String>),
}

impl Selection {
    /// Those of the `known` subgraphs that it means. A name that is not among them is an error.
    pub fn among<'a>(&self, known: impl Iterator<Item = &'a String> + Clone) -> Result<Vec<String>, OpError> {
        if let Selection::Named(names) = self
            && let Some(unknown) = names.iter().find(|name| !known.clone().any(|known| known == *name))
        {
            return Err(OpError::NotFound(format!(
                "there is no subgraph called {unknown}; there are: {}",
                listed(known)
            )));
        }
        Ok(known.filter(|name| self.includes(name)).cloned().collect())
    }

    pub(super) fn includes(&self, subgraph: &String) -> bool {
        match self {
            Selection::All => true,
            Selection::Named(names) => names.contains(subgraph),
            Selection::AllBut(names) => !names.contains(subgraph),
        }
    }
}
