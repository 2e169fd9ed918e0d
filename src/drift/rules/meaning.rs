//! Why a finding matters, for somebody who does not know the rule that rated it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::Rules;

static BUILT_IN: LazyLock<BTreeMap<String, String>> =
    LazyLock::new(|| toml::from_str(include_str!("../../../config/meanings.toml")).unwrap_or_default());

impl Rules {
    /// `rule` is as a finding has it: a name, and then its file in brackets. A user's rule has its `reason`.
    pub fn meaning_of(&self, rule: &str) -> Option<String> {
        let name = rule.rsplit_once(" (").map_or(rule, |(name, _)| name);
        let mut own = self.user.entries();
        own.retain(|entry| rule.ends_with(&format!(" ({})", entry.source)));
        if own.is_empty() {
            return BUILT_IN.get(name).cloned();
        }
        own.into_iter().find(|entry| entry.name.as_deref() == Some(name))?.reason
    }
}

#[cfg(test)]
mod tests {
    use crate::drift::judge::tests::RULES;

    #[test]
    fn every_built_in_rule_says_why_it_matters() {
        let mut entries = RULES.entries();
        entries.retain(|entry| entry.table == "rule" && entry.source.contains("built-in"));
        assert!(entries.len() > 100);
        for entry in entries {
            let rule = format!("{} ({})", entry.name.unwrap(), entry.source);
            assert!(RULES.meaning_of(&rule).is_some(), "config/meanings.toml lacks {rule}");
        }
        assert!(RULES.meaning_of("a policy allows more").is_some());
    }
}
