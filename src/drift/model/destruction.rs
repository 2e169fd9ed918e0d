//! Whether the next deploy would destroy something, as a finding's own sentences say.
//!
//! It reads `reason` and `next_deploy`, so that it also holds for what an earlier release stored.

use super::finding::Finding;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Destruction {
    Destroyed,
    /// Destroyed, and created again without its data.
    Replaced,
    /// It stays, and a resource that it triggers is replaced.
    ReplacesOthers,
}

impl Finding {
    pub fn destruction(&self) -> Option<Destruction> {
        let (reason, next) = (self.reason.as_deref(), self.next_deploy.as_deref());
        let reason = reason.filter(|_| self.kind.is_undeployed());
        Destruction::told_by(reason.unwrap_or_default(), next.unwrap_or_default())
    }
}

impl Destruction {
    fn told_by(reason: &str, next_deploy: &str) -> Option<Destruction> {
        let next_deploy = next_deploy.replace("would replace it, leaving the old object unmanaged", "");
        if reason.contains("a deploy would destroy it") {
            Some(Destruction::Destroyed)
        } else if next_deploy.contains("would replace it,") {
            Some(Destruction::Replaced)
        } else {
            next_deploy.contains("would replace ").then_some(Destruction::ReplacesOthers)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Destruction::*;
    use super::*;

    #[test]
    fn only_what_loses_an_object_counts() {
        for (reason, next_deploy, expected) in [
            ("a deploy would destroy it", "", Some(Destroyed)),
            ("data.a.b moved, so a deploy would destroy it", "", Some(Destroyed)),
            ("", "the next deploy would replace it, destroying the old object first", Some(Replaced)),
            ("", "the next deploy would replace items.a (replace_triggered_by)", Some(ReplacesOthers)),
            ("", "the next deploy would replace it, leaving the old object unmanaged", None),
            ("a deploy would create it", "the next deploy is stopped by prevent_destroy on a.b", None),
        ] {
            assert_eq!(Destruction::told_by(reason, next_deploy), expected, "{reason} {next_deploy}");
        }
    }
}
