//! A read-only call to AWS, as data.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Template;

const READING_VERBS: [&str; 3] = ["List", "Describe", "Get"];

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Call {
    /// As the provider's `endpoints` block names it, such as `iam` or `elbv2`.
    pub service: String,
    pub action: String,
    /// For the query protocol: the version of the API.
    pub version: Option<String>,
    /// For the JSON protocol: what stands before the action in `X-Amz-Target`.
    pub target: Option<String>,
    /// For the REST protocols: what to `GET`.
    pub path: Option<Template>,
    /// An input that comes out empty is left out.
    #[serde(default)]
    pub input: BTreeMap<String, Template>,
    /// The input that asks for larger pages, with its number.
    #[serde(default)]
    pub page_size: BTreeMap<String, u32>,
    /// The path of the items in a page, below its `…Result`. By default the page is the one item.
    #[serde(default)]
    pub items: String,
    /// The inputs that ask for the next page, each with the field of a page that has its value.
    #[serde(default)]
    pub next: BTreeMap<String, String>,
}

pub enum Protocol<'a> {
    Query { version: &'a str },
    Json { target: &'a str },
    Rest { path: &'a Template },
}

impl Call {
    /// `None` unless the call names exactly one, and only reads.
    pub fn protocol(&self) -> Option<Protocol<'_>> {
        let is_word = |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric());
        let reads = READING_VERBS.iter().any(|verb| self.action.starts_with(verb));
        // In the query protocol, an input of that name could stand in for the action.
        let mut inputs = self.input.keys().chain(self.next.keys()).chain(self.page_size.keys());
        let names_another = inputs.any(|name| name.eq_ignore_ascii_case("action"));
        if !reads || names_another || !is_word(&self.action) || !is_word(&self.service) {
            return None;
        }
        match (&self.version, &self.target, &self.path) {
            (Some(version), None, None) => Some(Protocol::Query { version }),
            (None, Some(target), None) => Some(Protocol::Json { target }),
            (None, None, Some(path)) => Some(Protocol::Rest { path }),
            _ => None,
        }
    }

    pub fn problem(&self) -> Option<&'static str> {
        self.protocol().is_none().then_some(
            "has a call that needs a plain `service`, an `action` that begins with List, Describe or Get, \
             and one of `version`, `target` and `path`",
        )
    }
}
