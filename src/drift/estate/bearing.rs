//! Whether a stack that had nothing to do with some drift at its last scan can have since gained a sibling.

use std::collections::BTreeSet;

use super::survey::Wanted;

/// What can be seen of a stack on the disk, with no engine and no call.
#[derive(Default)]
pub struct Outline {
    /// All that its code says.
    pub words: BTreeSet<String>,
    /// No part of the code is fetched from elsewhere, where it may have moved on.
    pub is_whole: bool,
    /// The text of its state, if that is a file.
    pub state: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Bearing {
    /// Its code has a wanted type.
    Likely,
    /// It may have been deployed from code that is not at hand, such as a branch. Its state would then have changed.
    IfChanged,
    /// It does not use the provider.
    Unrelated,
}

impl Wanted<'_> {
    pub fn bearing_of(&self, outline: &Outline) -> Bearing {
        if self.types.iter().any(|wanted| outline.words.contains(*wanted)) {
            return Bearing::Likely;
        }
        let providers: BTreeSet<&str> = self.types.iter().map(|wanted| provider_of(wanted)).collect();
        let in_state = |provider: &&str| {
            outline.state.as_ref().is_some_and(|state| state.contains(&format!("\"{provider}_")))
        };
        let uses_a_provider = outline.words.iter().any(|word| providers.contains(provider_of(word)))
            || providers.iter().any(in_state);
        if uses_a_provider || !outline.is_whole { Bearing::IfChanged } else { Bearing::Unrelated }
    }
}

fn provider_of(word: &str) -> &str {
    word.split('_').next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::Bearing::*;
    use super::*;

    #[test]
    fn only_a_stack_that_is_seen_whole_and_without_the_provider_is_unrelated() {
        let types = ["aws_security_group_rule", "aws_vpc_security_group_ingress_rule"].into();
        let wanted = Wanted { types, ids: BTreeSet::new(), labels: BTreeSet::new() };
        for (code, is_whole, state, expected) in [
            ("resource aws_security_group_rule ssh", true, None, Likely),
            ("resource aws_s3_bucket logs", true, None, IfChanged),
            ("provider aws", true, None, IfChanged),
            ("module network", false, None, IfChanged),
            ("resource random_id laws_of", true, Some(r#"{"type": "aws_security_group_rule"}"#), IfChanged),
            ("resource random_id laws_of", true, Some(r#"{"name": "laws_of"}"#), Unrelated),
            ("resource awscc_thing a", true, None, Unrelated),
        ] {
            let words = code.split(' ').map(str::to_owned).collect();
            let outline = Outline { words, is_whole, state: state.map(str::to_owned) };
            assert_eq!(wanted.bearing_of(&outline), expected, "{code} {state:?}");
        }
    }
}
