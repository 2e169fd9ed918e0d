//! Which stacks somebody may see and act on.

use std::collections::BTreeSet;
use std::sync::Arc;

/// Cheap to clone.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Reach {
    #[default]
    All,
    /// By the names under which their findings are stored. It may be empty.
    Only(Arc<BTreeSet<String>>),
}

impl Reach {
    pub fn covers(&self, stack: &str) -> bool {
        match self {
            Reach::All => true,
            Reach::Only(stacks) => stacks.contains(stack),
        }
    }
}
