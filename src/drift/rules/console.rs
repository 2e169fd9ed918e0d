//! Links to an object's page in its cloud's console.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::Value;
use wildmatch::WildMatch;

use super::format::{List, TextPattern};
use crate::drift::estate::cloud::is_plain_url;

const IN_WORDS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const IN_PATHS: &AsciiSet = &IN_WORDS.remove(b'/').remove(b':');

/// A part of a cloud that has a console of its own, such as AWS China.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Partition {
    /// Top-level attributes, of which one must match the pattern.
    pub from: List<String>,
    pub pattern: TextPattern,
    /// Without one, its objects get no link.
    pub console: Option<String>,
}

/// One way to make a link. It applies if it has a value for every name in its `url`.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LinkRule {
    /// Globs over resource types.
    pub types: Option<List<String>>,
    /// The attribute that must match `pattern`, whose groups `url` can then name. The default is `id`.
    pub from: Option<String>,
    pub pattern: Option<TextPattern>,
    pub url: UrlTemplate,
}

/// What follows the console's address, with `{name}` or `{name:form}` for each value.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct UrlTemplate(Vec<Piece>);

#[derive(Debug, Clone)]
enum Piece {
    Literal(String),
    Value(String, Form),
}

#[derive(Debug, Clone, Copy)]
enum Form {
    Word,
    /// Slashes and colons stay.
    Path,
    /// Only what follows the last slash.
    Last,
    /// Encoded twice, with `$` for `%`, as CloudWatch's console reads its fragments.
    Twice,
}

impl Partition {
    pub fn holds(&self, attributes: &Value) -> bool {
        self.from.iter().any(|name| attributes[name].as_str().is_some_and(|text| self.pattern.is_match(text)))
    }
}

impl LinkRule {
    /// What follows the console's address for this object, if the rule applies to it.
    pub fn path(&self, resource_type: &str, value_of: &dyn Fn(&str) -> Option<String>) -> Option<String> {
        let is_meant =
            |globs: &List<String>| globs.iter().any(|it| WildMatch::new(it).matches(resource_type));
        if !self.types.as_ref().is_none_or(is_meant) {
            return None;
        }
        let Some(pattern) = &self.pattern else { return self.url.fill(value_of) };
        let text = value_of(self.from.as_deref().unwrap_or("id"))?;
        let groups = pattern.captures(&text)?;
        self.url.fill(&|name| groups.name(name).map(|it| it.as_str().to_owned()).or_else(|| value_of(name)))
    }
}

impl UrlTemplate {
    /// The names of the values that it needs.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Literal(_) => None,
            Piece::Value(name, _) => Some(name.as_str()),
        })
    }

    fn fill(&self, value_of: &dyn Fn(&str) -> Option<String>) -> Option<String> {
        let mut path = String::new();
        for piece in &self.0 {
            match piece {
                Piece::Literal(text) => path += text,
                Piece::Value(name, form) => path += &form.encode(&value_of(name)?),
            }
        }
        Some(path)
    }
}

impl TryFrom<String> for UrlTemplate {
    type Error = String;

    fn try_from(text: String) -> Result<UrlTemplate, String> {
        if !text.starts_with('/') {
            return Err(format!("{text:?} follows the console's address, so begin it with a slash"));
        }
        let literal = |part: &str| match is_plain_url(part) {
            true => Ok(Piece::Literal(part.to_owned())),
            false => Err(format!("{text:?} has a stray brace, or a character that needs percent-encoding")),
        };
        let mut pieces = Vec::new();
        let mut rest = text.as_str();
        while let Some((before, inside)) = rest.split_once('{')
            && let Some((placeholder, after)) = inside.split_once('}')
        {
            let (name, form) = match placeholder.split_once(':') {
                None => (placeholder, Form::Word),
                Some((name, "path")) => (name, Form::Path),
                Some((name, "last")) => (name, Form::Last),
                Some((name, "twice")) => (name, Form::Twice),
                Some((_, form)) => return Err(format!("{form:?} is no form; write path, last or twice")),
            };
            pieces.extend([literal(before)?, Piece::Value(name.to_owned(), form)]);
            rest = after;
        }
        pieces.push(literal(rest)?);
        Ok(UrlTemplate(pieces))
    }
}

impl Form {
    fn encode(self, value: &str) -> String {
        let word = |text: &str| utf8_percent_encode(text, IN_WORDS).to_string();
        match self {
            Form::Word => word(value),
            Form::Path => utf8_percent_encode(value, IN_PATHS).to_string(),
            Form::Last => word(value.rsplit('/').next().unwrap_or(value)),
            Form::Twice => word(value).replace('%', "$25"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_cannot_leave_its_console_or_hold_markup() {
        for (text, complaint) in [
            (".example.com/{id}", "begin it with a slash"),
            ("{id}", "begin it with a slash"),
            ("/a/{id", "stray brace"),
            ("/a b/{id}", "percent-encoding"),
            ("/a/{id}|b>", "percent-encoding"),
            ("/a/{id:raw}", "no form"),
        ] {
            let error = UrlTemplate::try_from(text.to_owned()).unwrap_err();
            assert!(error.contains(complaint), "{text}: {error}");
        }
    }
}
