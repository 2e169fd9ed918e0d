//! The expressions that read an object's tags, labels or description, as `if subnet.tags["Tier"] == "web"` does.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::expressions::{Expression, Expressions, Role};
use crate::drift::estate::selectors::TagRead;
use crate::engine::hcl::references::dotted_pairs;

const DESCRIPTION: &str = "description";

/// `.tags`, `["tags"]` or `lookup(x, "tags")`, with the key that follows if it is spelled out.
#[expect(clippy::expect_used, reason = "the pattern is a literal, and the tests use it")]
static READ: LazyLock<Regex> = LazyLock::new(|| {
    let parts = [
        r#"(?<lookup>lookup\(\s*[[:word:][:^ascii:].\[\]"\\-]*?)?"#,
        r#"(?:(?<named>\bvar|\blocal)?\.|[\[,]\s*\\?")"#,
        r#"(?<attribute>(?:[[:word:]]+_)?(?:tags(?:_all)?|labels)|tag|description|comment)\b(?:\\?"\]?)?"#,
        r#"(?:\.(?<word>[[:word:][:^ascii:]-]+)|\[\\?"(?<index>[^"\\$]+)\\?"\]|,\s*\\?"(?<argument>[^"\\$]+)\\?")?"#,
    ];
    Regex::new(&parts.concat()).expect("a valid pattern")
});

/// After a reference, an attribute that holds no tags, as in `[0].id`.
#[expect(clippy::expect_used, reason = "the pattern is a literal, and the tests use it")]
static ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:\[[^\]]*\]|\.\*|\.\d+)?\.(?<name>[A-Za-z_]\w*)").expect("a valid pattern")
});

/// `templates` are the texts that some of the expressions fill in.
pub fn tag_reads<'a>(
    expressions: &Expressions<'a>,
    templates: &[(&Expression<'a>, Arc<str>)],
) -> Vec<TagRead> {
    let mut found = BTreeSet::new();
    let mut note =
        |reader: &Expression<'_>, types: &BTreeSet<(&str, bool)>, keys: &BTreeSet<Option<&str>>| {
            for ((resource_type, is_data), key) in
                types.iter().flat_map(|one| keys.iter().map(move |key| (one, key)))
            {
                // A data source's type need not be that of the objects that it finds.
                let of_type = (key.is_none() || !is_data).then(|| (*resource_type).to_owned());
                found.insert(TagRead { place: reader.place.clone(), of_type, key: key.map(str::to_owned) });
            }
        };
    for (filler, text) in templates.iter().filter(|(filler, _)| filler.role != Role::Labelling) {
        let keys = keys_read(text);
        if !keys.is_empty() {
            note(filler, &types_read(expressions, filler), &keys);
        }
    }
    let (mut carriers, mut carried) = (Vec::new(), Vec::new());
    for expression in &expressions.all {
        let keys = keys_read(expression.node.text());
        let types = if keys.is_empty() { BTreeSet::new() } else { types_read(expressions, expression) };
        if !only_passes_on(expression) {
            note(expression, &types, &keys);
        } else if !types.is_empty() {
            carriers.push(expression);
            carried.push((types, keys));
        }
    }
    if !carriers.is_empty() {
        for (readers, (types, keys)) in expressions.readers(&carriers, only_passes_on).iter().zip(&carried) {
            for reader in readers {
                let spelled = keys_read(reader.node.text());
                let picks_from_map = !spelled.is_empty() && keys.iter().all(Option::is_none);
                note(reader, types, if picks_from_map { &spelled } else { keys });
            }
        }
    }
    found.into_iter().collect()
}

/// Modules take and hand out whole maps. Whoever does something with one is found as its reader.
fn only_passes_on(expression: &Expression<'_>) -> bool {
    let text = expression.node.text();
    let is_plain_output = || {
        let picks_a_tag = keys_read(text).iter().flatten().any(|key| *key != DESCRIPTION);
        !text.contains(" if ") && !text.contains('=') && !picks_a_tag
    };
    expression.role == Role::Labelling || (expression.role == Role::Output && is_plain_output())
}

/// None stands for a read of any key.
fn keys_read(text: &str) -> BTreeSet<Option<&str>> {
    let mut keys = BTreeSet::new();
    for groups in READ.captures_iter(text) {
        let group = |name| groups.name(name).map(|found| found.as_str());
        let key = match group("attribute") {
            Some(DESCRIPTION | "comment") => Some(DESCRIPTION),
            // A set of blocks, in which the word that follows is a field.
            Some("tag") => None,
            _ => group("word").or(group("index")).or(group("lookup").and(group("argument"))),
        };
        // What a variable or a local takes whole is found where it comes from.
        if group("named").is_none() || key.is_some_and(|key| key != DESCRIPTION) {
            keys.insert(key);
        }
    }
    keys
}

/// The types of the objects whose tags can reach `expression`, and whether each is a data source's.
fn types_read<'a>(expressions: &Expressions<'a>, expression: &Expression<'a>) -> BTreeSet<(&'a str, bool)> {
    let mut types = BTreeSet::new();
    for source in expressions.possible_sources(expression) {
        let mut is_data = false;
        for (first, second, rest) in dotted_pairs(source.node.text()) {
            let attribute = ATTRIBUTE.captures(rest).and_then(|groups| groups.name("name"));
            let has_tags = attribute.is_none_or(|name| may_hold_tags(name.as_str()));
            if has_tags && expressions.declared.contains(&(first.to_owned(), second.to_owned())) {
                types.insert((first, is_data));
            }
            is_data = first == "data";
        }
    }
    types
}

fn may_hold_tags(attribute: &str) -> bool {
    ["tag", "label", DESCRIPTION, "comment", "metadata", "outputs"]
        .iter()
        .any(|part| attribute.contains(part))
}
