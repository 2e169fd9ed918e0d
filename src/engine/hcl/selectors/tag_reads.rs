//! The expressions that read an object's tags, labels or description, as `if subnet.tags["Tier"] == "web"` does.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::expressions::{Expression, Expressions, Role};
use crate::drift::estate::selectors::TagRead;
use crate::engine::hcl::references::dotted_pairs;

/// `.tags`, `["tags"]` or `lookup(x, "tags")`, with the key that follows if it is spelled out.
#[expect(clippy::expect_used, reason = "the pattern is a literal, and the tests use it")]
static READ: LazyLock<Regex> = LazyLock::new(|| {
    let parts = [
        r#"(?<lookup>lookup\(\s*[[:word:][:^ascii:].\[\]"\\-]*?)?"#,
        r#"(?:(?<named>\bvar|\blocal)?\.|[\[,]\s*\\?")"#,
        r#"(?<attribute>(?:[[:word:]]+_)?(?:tags(?:_all)?|labels)|description)\b(?:\\?"\]?)?"#,
        r#"(?:\.(?<word>[[:word:][:^ascii:]-]+)|\[\\?"(?<index>[^"\\$]+)\\?"\]|,\s*\\?"(?<argument>[^"\\$]+)\\?")?"#,
    ];
    Regex::new(&parts.concat()).expect("a valid pattern")
});

/// After a reference, an attribute that holds no tags, as in `[0].id`.
#[expect(clippy::expect_used, reason = "the pattern is a literal, and the tests use it")]
static ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:\[[^\]]*\]|\.\*|\.\d+)?\.(?<name>[A-Za-z_]\w*)").expect("a valid pattern")
});

pub fn tag_reads(expressions: &Expressions<'_>) -> Vec<TagRead> {
    let mut found = BTreeSet::new();
    for expression in expressions.all.iter().filter(|expression| expression.role != Role::Labelling) {
        let keys = keys_read(expression);
        if keys.is_empty() {
            continue;
        }
        for (resource_type, is_data) in types_read(expressions, expression) {
            for key in &keys {
                // A data source's type need not be that of the objects that it finds.
                let of_type = (key.is_none() || !is_data).then(|| resource_type.to_owned());
                found.insert(TagRead {
                    place: expression.place.clone(),
                    of_type,
                    key: key.map(str::to_owned),
                });
            }
        }
    }
    found.into_iter().collect()
}

/// None stands for a read of any key.
fn keys_read<'a>(expression: &Expression<'a>) -> BTreeSet<Option<&'a str>> {
    let text = expression.node.text();
    // Modules hand out whole maps. Whoever takes a key from one is found there.
    let is_only_passed_on = expression.role == Role::Output && !text.contains(" if ") && !text.contains('=');
    let mut keys = BTreeSet::new();
    for groups in READ.captures_iter(text) {
        let group = |name| groups.name(name).map(|found| found.as_str());
        let key = group("word").or(group("index")).or(group("lookup").and(group("argument")));
        let is_description = group("attribute") == Some("description");
        // What a variable or a local takes whole is found where it is defined.
        if (key.is_none() || is_description) && (is_only_passed_on || group("named").is_some()) {
            continue;
        }
        keys.insert(if is_description { group("attribute") } else { key });
    }
    keys
}

/// The types of the objects whose tags can reach `expression`, and whether each is a data source's.
fn types_read<'a>(expressions: &Expressions<'a>, expression: &Expression<'a>) -> BTreeSet<(&'a str, bool)> {
    let mut types = BTreeSet::new();
    for source in expressions.sources(expression) {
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
    ["tag", "label", "description", "metadata", "outputs"].iter().any(|part| attribute.contains(part))
}
