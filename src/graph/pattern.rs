//! Address patterns, as users write them in subgraphs, rules, holds and channels.

use std::fmt;
use std::str::FromStr;

use wildmatch::WildMatch;

use super::address::{Address, ModulePath};
use crate::text::wildcards::{read_escapes, with_stand_ins, write_escapes};

/// `*` stands for any text and `?` for one character; brackets are literal. A pattern covers what
/// lies under it: a module's resources, and a resource's instances. One with a `*` that does not
/// start with `module.` applies in every module, so `aws_instance.*` means all instances.
/// `\*` and `\?` are those characters themselves.
#[derive(Debug, Clone, PartialEq)]
pub struct AddressPattern {
    /// With stand-ins for the wildcards that are escaped.
    text: String,
    glob: WildMatch,
    /// The resource's name, where it spells one out. That rules out most addresses without a match.
    name: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "{0:?} can match no resource; write an address such as aws_instance.web, a module such as \
     module.net, or a pattern such as aws_instance.*"
)]
pub struct PatternError(String);

impl AddressPattern {
    /// A key such as `*.example.com` is no wildcard here.
    pub fn exactly(address: &Address) -> AddressPattern {
        let text = with_stand_ins(&address.to_string()).into_owned();
        AddressPattern { glob: WildMatch::new(&text), text, name: Some(address.name.clone()) }
    }

    pub fn matches(&self, address: &Address) -> bool {
        if self.name.as_ref().is_some_and(|name| *name != address.name) {
            return false;
        }
        let full = address.to_string();
        let in_any_module = self.text.contains('*') && !self.text.starts_with("module.");
        let local = || &full[address.module.to_string().len() + 1..];
        self.covers(&full) || (in_any_module && !address.module.is_root() && self.covers(local()))
    }

    /// How much of the pattern is literal. Of two patterns that match, the higher is the more exact.
    pub fn specificity(&self) -> usize {
        self.text.chars().filter(|character| !matches!(character, '*' | '?')).count()
    }

    pub fn is_literal(&self) -> bool {
        !self.text.contains(['*', '?'])
    }

    fn covers(&self, address: &str) -> bool {
        let address = &*with_stand_ins(address);
        self.glob.matches(address)
            || address.match_indices(['.', '[']).any(|(end, _)| self.glob.matches(&address[..end]))
    }
}

impl FromStr for AddressPattern {
    type Err = PatternError;

    fn from_str(text: &str) -> Result<Self, PatternError> {
        let text = &read_escapes(text.trim());
        // Matching goes by text, so a key such as `[01]` must be spelt as addresses spell it.
        let text = match (text.parse::<Address>(), text.parse::<ModulePath>()) {
            (Ok(address), _) => address.to_string(),
            (_, Ok(module)) if !module.is_root() => module.to_string(),
            _ if text.contains(['*', '?']) => text.to_owned(),
            _ => return Err(PatternError(write_escapes(text))),
        };
        let is_one_resource = !text.contains(['*', '?']) && text.parse::<ModulePath>().is_err();
        let name = text.parse::<Address>().ok().filter(|_| is_one_resource).map(|address| address.name);
        Ok(AddressPattern { glob: WildMatch::new(&text), text, name })
    }
}

impl fmt::Display for AddressPattern {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&write_escapes(&self.text))
    }
}

crate::serde_as_text!(AddressPattern);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_cover_what_lies_under_them() {
        for (pattern, address, expected) in [
            ("aws_instance.*", "aws_instance.web[0]", true),
            ("aws_instance.*", r#"module.a["k"].aws_instance.web"#, true),
            ("aws_instance.*", "aws_instance_profile.web", false),
            ("aws_instance.web", r#"aws_instance.web["a"]"#, true),
            ("aws_instance.web", "aws_instance.web2", false),
            ("aws_instance.web", "module.a.aws_instance.web", false),
            ("aws_instance.web[1]", "aws_instance.web[10]", false),
            ("aws_instance.web[01]", "aws_instance.web[1]", true),
            (r#"module.a["\u00e9"]"#, r#"module.a["é"].aws_instance.web"#, true),
            ("module.a", "module.a[0].aws_instance.web", true),
            (r#"t.a["\*.x"]"#, r#"t.a["*.x"]"#, true),
            (r#"t.a["\*.x"]"#, r#"t.a["www.x"]"#, false),
            (r#"t.a["*.x"]"#, r#"t.a["*.x"]"#, true),
            ("module.a", "module.ab.aws_instance.web", false),
            ("module.a.*", "module.b.module.a.aws_instance.web", false),
        ] {
            let matched = pattern.parse::<AddressPattern>().unwrap().matches(&address.parse().unwrap());
            assert_eq!(matched, expected, "{pattern} on {address}");
        }
    }
}
