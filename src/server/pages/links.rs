//! The addresses of pages, with names and queries encoded.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;

const IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

pub fn stack_link(name: &str) -> String {
    format!("/stacks/{}", utf8_percent_encode(name, IN_PATHS))
}

pub fn subgraph_link(stack: &str, subgraph: &str) -> String {
    link(&stack_link(stack), &[("subgraph", subgraph)]) + "#subgraphs"
}

pub fn finding_link(id: &str) -> String {
    format!("/findings/{}", utf8_percent_encode(id, IN_PATHS))
}

/// The findings of a stack, or of all, that pass one filter. What is empty is left out.
pub fn findings_link(stack: &str, subgraph: &str, filter: (&str, &str)) -> String {
    let filters = [("stack", stack), ("subgraph", subgraph), filter];
    link("/findings", &Vec::from_iter(filters.into_iter().filter(|(_, value)| !value.is_empty())))
}

pub fn link(path: &str, query: &impl Serialize) -> String {
    match serde_urlencoded::to_string(query).unwrap_or_default().as_str() {
        "" => path.to_owned(),
        query => format!("{path}?{query}"),
    }
}
