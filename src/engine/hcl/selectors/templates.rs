//! The template files that expressions fill in. They hold expressions too.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::expressions::{Expression, Expressions};
use super::script_files::{Files, files_given, files_named};

/// Each expression that fills in a template, with the text of every file that it may mean.
pub fn templates<'e, 'a>(expressions: &'e Expressions<'a>) -> Vec<(&'e Expression<'a>, Arc<str>)> {
    let (mut found, mut files) = (Vec::new(), Files::default());
    let fills_in = |one: &&Expression<'_>| {
        ["templatefile", "templatestring"].iter().any(|call| one.node.text().contains(call))
    };
    for expression in expressions.all.iter().filter(fills_in) {
        let mut named = Vec::new();
        for source in expressions.sources(expression) {
            for folder in BTreeSet::from_iter([source.folder].into_iter().chain(expressions.root)) {
                named.extend(files_named(source.node.text(), folder));
            }
            if source.place.starts_with("var.") {
                named.extend(files_given(source.node.text(), false));
            }
        }
        found.extend(files.contents(named).into_iter().map(|content| (expression, content.text.clone())));
    }
    found
}
