//! Which of a state's names is its primary one.

use crate::config::stack::Stack;
use crate::ops::catalog::names::is_set_aside;
use crate::ops::context::Context;
use crate::store::names::StackRecord;

/// The fittest to be a primary name comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum NameKind {
    Configured,
    /// It comes from a configuration, and this command was given none.
    ConfiguredElsewhere,
    Folder,
    /// The configuration no longer has it, or it only keeps a state that its stack has left.
    Retired,
}

impl Context {
    pub(super) fn kind_of(&self, record: &StackRecord) -> NameKind {
        let is_configured = || {
            let listed = self.listed_stacks();
            // An entry that was never listed in this data directory may have any name under its own.
            let is_unlisted = |entry: &Stack| listed.iter().all(|stack| stack.entry != entry.name);
            listed.iter().any(|stack| stack.name == record.name)
                || self.config.stacks.iter().any(|entry| entry.may_hold(&record.name) && is_unlisted(entry))
        };
        match &self.config.file {
            _ if !record.location.is_empty() => NameKind::Folder,
            _ if is_set_aside(record) => NameKind::Retired,
            None => NameKind::ConfiguredElsewhere,
            Some(_) if is_configured() => NameKind::Configured,
            Some(_) => NameKind::Retired,
        }
    }

    pub(super) fn listed_stack(&self, name: &str) -> Option<Stack> {
        self.listed_stacks().into_iter().find(|stack| stack.name == name)
    }
}

/// A primary name stays one unless a fitter name is scanned. Of two that are as fit, the one that came first stays.
pub(super) fn choose<'r>(
    names: &'r [StackRecord],
    own: &str,
    kind_of: impl Fn(&StackRecord) -> NameKind,
) -> Option<&'r StackRecord> {
    let candidates = names.iter().filter(|record| record.primary.is_none() || record.name == own);
    candidates.min_by_key(|record| (kind_of(record), record.name == own))
}
