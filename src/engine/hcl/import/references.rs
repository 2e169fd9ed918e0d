//! Expressions by which the root module can name what an object's arguments point at.

use std::collections::BTreeMap;

use super::Object;
use crate::drift::model::path::{AttributePath, Step};
use crate::drift::model::values::leaves;
use crate::engine::hcl::Sources;
use crate::graph::address::{Address, ModulePath};
use crate::graph::state::{Instance, State};

/// By an argument's name and its value.
pub type References = BTreeMap<(String, String), String>;

pub fn references(object: &Object, state: &State, sources: &Sources) -> References {
    let mut found = References::new();
    for (path, value) in leaves(&AttributePath::default(), &object.values) {
        let name =
            path.0.iter().rev().find_map(|step| if let Step::Key(key) = step { Some(key) } else { None });
        let Some((name, text)) = name.zip(value.as_str()) else { continue };
        let mut targets: Vec<_> = (state.managed())
            .filter_map(|(address, instance)| {
                Some((address, attribute(object, name, text, address, instance)?))
            })
            .collect();
        // A bucket's policy has the bucket's ID, and a longer type.
        targets.sort_by_key(|(it, _)| (object.parent.as_ref() != Some(it), it.resource_type.len()));
        let expression =
            targets.iter().find_map(|(address, attribute)| from_root(sources, address, attribute));
        found.extend(expression.map(|expression| ((name.clone(), text.to_owned()), expression)));
    }
    found
}

/// Whether no other object could have this text: an ARN, an Azure ID, a UUID, or the like of `sg-0a1b2c3d`.
pub fn is_unique_id(text: &str) -> bool {
    let is_hex = |part: &str| part.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    let is_prefixed = text.rsplit_once('-').is_some_and(|(prefix, serial)| {
        let is_word = prefix.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-');
        is_word && matches!(serial.len(), 8 | 17) && is_hex(serial)
    });
    let is_uuid = text.split('-').map(str::len).eq([8, 4, 4, 4, 12]) && text.split('-').all(is_hex);
    text.starts_with("arn:") || text.starts_with("/subscriptions/") || is_prefixed || is_uuid
}

/// The attribute of `target` that the argument `name` repeats. A mere name can be equal by chance, so it counts
/// only where the argument is called after the target's type.
fn attribute(
    object: &Object,
    name: &str,
    text: &str,
    target: &Address,
    instance: &Instance,
) -> Option<String> {
    let by_name = [name, "name", "metadata[0].name", "id"];
    let candidates = match text {
        _ if is_unique_id(text) && is_named_after(name, object, target) => &[name, "arn", "id"][..],
        _ if is_unique_id(text) => &["arn", "id"][..],
        _ if instance.provider == object.provider && is_named_after(name, object, target) => &by_name[..],
        _ => return None,
    };
    let has_it = |path: &&&str| {
        path.parse::<AttributePath>()
            .is_ok_and(|path| path.find(&instance.attributes).is_some_and(|it| it == text))
    };
    candidates.iter().find(has_it).map(|path| (*path).to_owned())
}

/// `user` after `aws_iam_user`, and `zone_id` after `aws_route53_zone`.
fn is_named_after(name: &str, object: &Object, target: &Address) -> bool {
    let stem =
        ["_name", "_names", "_id", "_ids", "s"].iter().find_map(|end| name.strip_suffix(end)).unwrap_or(name);
    let is_version = |word: &&str| word.strip_prefix('v').is_some_and(|number| number.parse::<u8>().is_ok());
    let words: Vec<&str> = target.resource_type.split('_').filter(|word| !is_version(word)).collect();
    let shared = words.iter().zip(object.resource_type.split('_')).take_while(|(one, other)| **one == *other);
    let is_related = shared.count() >= 2.min(words.len() - 1) || stem.contains('_');
    is_related && words.join("_").ends_with(&format!("_{stem}"))
}

/// None if the code no longer declares the resource, or if its module has no output for just that attribute.
fn from_root(sources: &Sources, address: &Address, attribute: &str) -> Option<String> {
    let mut path = address.module.clone();
    let labels = [address.resource_type.as_str(), address.name.as_str()];
    sources.modules.get(&path.without_keys())?.blocks("resource", 2).find(|block| block.labels == labels)?;
    let mut expression =
        format!("{}.{attribute}", Address { module: ModulePath::default(), ..address.clone() });
    while !path.is_root() {
        let output = sources.modules.get(&path.without_keys())?.blocks("output", 1).find(|output| {
            output.body.member("value").is_some_and(|value| gives(value.value.text(), &expression))
                && output.body.member("sensitive").is_none_or(|flag| !flag.value.is_true())
        })?;
        expression = format!("{}.{}", ModulePath(vec![path.0.pop()?]), output.labels.concat());
    }
    Some(expression)
}

/// Public modules write `try(a.this[0].id, a.other[0].id, null)`, of which one exists.
fn gives(output: &str, expression: &str) -> bool {
    let Some(arguments) = output.strip_prefix("try(") else { return output == expression };
    let kind = |text: &str| text.split('.').next().map(str::to_owned);
    let mut alike = arguments.split(',').map(str::trim).take_while(|own| kind(own) == kind(expression));
    output.ends_with(')') && alike.any(|own| own == expression)
}

#[cfg(test)]
mod tests {
    use super::gives;

    #[test]
    fn an_output_gives_an_attribute_also_as_one_of_several_that_it_tries() {
        for (output, expected) in [
            ("t.a[0].id", true),
            ("try(t.a[0].id, null)", true),
            ("try(\n t.b[0].id,\n t.a[0].id,\n \"\"\n)", true),
            ("try(var.id, t.a[0].id, null)", false),
            ("try(t.a[0].id_prefix, null)", false),
        ] {
            assert_eq!(gives(output, "t.a[0].id"), expected, "{output}");
        }
    }
}
