//! Mistakes in a rule file that its syntax does not show.

use super::{
    AttributePattern, EchoRule, MirrorRule, OwnerRule, Rule, RuleFile, RulesError, SecretRule, SelectorRule,
};

pub(super) fn check_file(source: &str, file: &RuleFile) -> Result<(), RulesError> {
    check(source, "rule", &file.rule, rule_problem)?;
    check(source, "rule", &file.rule, Rule::narrowing_problem)?;
    check(source, "owner", &file.owner, owner_problem)?;
    check(source, "inventory", &file.inventory, super::inventory::InventoryRule::problem)?;
    check(source, "listing", &file.listing, super::inventory::ListingRule::problem)?;
    check(source, "creator", &file.creator, super::inventory::CreatorRule::problem)?;
    check(source, "secret", &file.secret, secret_problem)?;
    check(source, "mirror", &file.mirror, mirror_problem)?;
    check(source, "set", &file.set, |set| top_level_problem(&set.attribute))?;
    check(source, "cloud", &file.cloud, super::CloudRule::problem)?;
    check(source, "child", &file.child, super::child::ChildRule::problem)?;
    check(source, "removal", &file.removal, super::RemovalRule::problem)?;
    check(source, "echo", &file.echo, echo_problem)?;
    check(source, "audited", &file.audited, super::AuditRule::problem)?;
    check(source, "selector", &file.selector, selector_problem)
}

fn check<T>(
    file: &str,
    table: &'static str,
    entries: &[T],
    problem_of: impl Fn(&T) -> Option<&'static str>,
) -> Result<(), RulesError> {
    match entries.iter().zip(1..).find_map(|(entry, number)| Some((number, problem_of(entry)?))) {
        Some((number, problem)) => Err(RulesError::Entry { file: file.to_owned(), table, number, problem }),
        None => Ok(()),
    }
}

fn rule_problem(rule: &Rule) -> Option<&'static str> {
    (rule.otherwise.is_some() && !rule.has_tests())
        .then_some("has `otherwise` but no test; give it `to`, `from`, `moves` or `adds`")
}

fn owner_problem(owner: &OwnerRule) -> Option<&'static str> {
    if owner.needs_value.is_some() && owner.needs.is_none() {
        Some("has `needs_value` without `needs`; name the path that must have the value")
    } else if owner.sibling_value.is_some() && owner.sibling.is_none() {
        Some("has `sibling_value` without `sibling`; name the type that must have the value")
    } else {
        None
    }
}

fn secret_problem(secret: &SecretRule) -> Option<&'static str> {
    match (&secret.attribute, &secret.key, &secret.except) {
        (None, None, _) => Some("masks nothing; give it an `attribute` or a `key`"),
        (_, None, Some(_)) => Some("has `except` without `key`; it takes exceptions only from `key`"),
        _ => None,
    }
}

fn mirror_problem(mirror: &MirrorRule) -> Option<&'static str> {
    if mirror.attribute.contains(&mirror.of) {
        return Some("makes an attribute a mirror of itself; `of` names the attribute that it repeats");
    }
    top_level_problem(&mirror.attribute).or(top_level_problem(std::slice::from_ref(&mirror.of)))
}

fn echo_problem(echo: &EchoRule) -> Option<&'static str> {
    let is_keyed = echo.key.is_some();
    let parents = echo.parent.iter().map(|name| name.strip_suffix('*').filter(|_| is_keyed).unwrap_or(name));
    if !parents.chain(echo.sibling.iter().map(String::as_str)).all(is_plain_name) {
        Some("needs resource types such as aws_route as `parent` and `sibling`, not patterns or addresses")
    } else if echo.link.is_empty() {
        Some("has an empty `link`; write it like link = { route_table_id = \"id\" }")
    } else if echo.value.is_some() && echo.has_fields() {
        Some("maps both plain values and objects; keep either `value`, or `same` and `fields`")
    } else if is_keyed {
        let is_path = |path: &String| path.parse::<AttributePattern>().is_ok();
        (!echo.attribute.iter().all(is_path)).then_some("takes paths such as metadata.labels as `attribute`")
    } else {
        top_level_problem(&echo.attribute)
    }
}

fn top_level_problem(attributes: &[String]) -> Option<&'static str> {
    let all_plain = attributes.iter().all(|name| is_plain_name(name));
    (!all_plain).then_some("takes only names of top-level attributes, not paths or patterns")
}

pub(super) fn is_plain_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|character| character.is_alphanumeric() || "_-".contains(character))
}

fn selector_problem(selector: &SelectorRule) -> Option<&'static str> {
    let mut patterns = selector.text.iter().flat_map(|patterns| patterns.iter());
    if selector.attribute.is_none() && selector.text.is_none() {
        Some("finds nothing; give it an `attribute` or a `text`")
    } else if selector.key.is_none()
        && !patterns.all(|pattern| pattern.capture_names().flatten().any(|name| name == "key"))
    {
        Some("has a `text` without the group (?<key>…), and no `key`")
    } else {
        None
    }
}
