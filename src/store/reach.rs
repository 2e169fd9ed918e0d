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

    /// In SQL, that it covers the stack in `column`. The names are added to `values`, which are bound from `$1`.
    pub(super) fn condition(&self, column: &str, values: &mut Vec<String>) -> String {
        let Reach::Only(stacks) = self else { return "1 = 1".to_owned() };
        if stacks.is_empty() {
            return "1 = 0".to_owned();
        }
        let first = values.len() + 1;
        values.extend(stacks.iter().cloned());
        let places = Vec::from_iter((first..=values.len()).map(|place| format!("${place}")));
        // With the bare column, SQLite would give up the index that has the rows in order for one by stack.
        format!("{column} || '' IN ({})", places.join(", "))
    }
}
