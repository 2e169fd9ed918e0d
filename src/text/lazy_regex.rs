//! A regular expression that takes no memory until it is used. The rules have many, and most scans use few.

use std::ops::Deref;
use std::sync::OnceLock;

use regex::Regex;

#[derive(Debug, Clone)]
pub struct LazyRegex {
    text: String,
    compiled: OnceLock<Regex>,
}

impl LazyRegex {
    /// It is compiled once here too, since only that finds every fault.
    pub fn new(text: &str) -> Result<LazyRegex, regex::Error> {
        Regex::new(text)?;
        Ok(LazyRegex { text: text.to_owned(), compiled: OnceLock::new() })
    }
}

impl Deref for LazyRegex {
    type Target = Regex;

    #[expect(clippy::expect_used, reason = "`new` has compiled the same text")]
    fn deref(&self) -> &Regex {
        self.compiled.get_or_init(|| Regex::new(&self.text).expect("a valid pattern"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_is_found_at_once_and_a_pattern_is_kept_compiled_only_once_it_is_used() {
        assert!(LazyRegex::new("(").is_err());
        let pattern = LazyRegex::new("^a+$").unwrap();
        assert!(pattern.compiled.get().is_none());
        assert!(pattern.is_match("aa") && pattern.compiled.get().is_some());
    }
}
