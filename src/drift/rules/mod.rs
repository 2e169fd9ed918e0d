//! What is known about providers, as data: severity, noise, secrets, mirrors and echoes.
//!
//! The built-in files in `config/rules/` and users' files share one format. Users' entries beat
//! built-in ones; within a layer the most specific wins, and ties go to the later.

mod echo;
#[cfg(test)]
mod echo_tests;
mod element;
mod format;
mod listing;
mod pattern;
mod resource;
mod scope;
mod secret;
mod siblings;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

pub use self::format::{
    Comparison, EchoRule, Level, List, MirrorRule, NoiseRule, RecomputedRule, Rule, RuleFile, SecretRule,
    SetRule,
};
pub use self::listing::Entry;
pub use self::pattern::AttributePattern;
pub use self::resource::ResourceRules;
use self::scope::{Layer, Origin, Scoped, applying};
use self::secret::Secret;
pub use self::siblings::Siblings;
use super::finding::Severity;
use crate::graph::address::Address;

/// The name and text of each built-in file.
pub const BUILT_IN: &[(&str, &str)] = &[
    ("common", include_str!("../../../config/rules/common.toml")),
    ("aws", include_str!("../../../config/rules/aws.toml")),
    ("aws-echoes", include_str!("../../../config/rules/aws-echoes.toml")),
    ("azure", include_str!("../../../config/rules/azure.toml")),
    ("google", include_str!("../../../config/rules/google.toml")),
    ("google-echoes", include_str!("../../../config/rules/google-echoes.toml")),
    ("kubernetes", include_str!("../../../config/rules/kubernetes.toml")),
];

#[derive(Debug, Clone)]
pub struct Rules {
    rules: Vec<Scoped<Rule>>,
    noise: Vec<Scoped<Noise>>,
    secrets: Vec<Scoped<Secret>>,
    mirrors: Vec<Scoped<Mirror>>,
    recomputed: Vec<Scoped<RecomputedRule>>,
    sets: Vec<Scoped<SetRule>>,
    echoes: Vec<Scoped<EchoRule>>,
}

#[derive(Debug, Clone, PartialEq, serde::Serialize)]
pub struct Rating {
    /// `None` means that the change is ignored.
    pub severity: Option<Severity>,
    /// The rule's name, and its source in brackets.
    pub rule: String,
    pub reason: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Noise {
    pub compare: Comparison,
    pub reason: String,
    attribute: List<AttributePattern>,
}

/// The top-level map `attribute` repeats the map `of`.
#[derive(Debug, Clone, PartialEq)]
pub struct Mirror {
    pub attribute: String,
    pub of: String,
}

#[derive(Debug, thiserror::Error)]
pub enum RulesError {
    #[error("{file}: [[{table}]] number {number} {problem}")]
    Entry { file: String, table: &'static str, number: usize, problem: &'static str },
    #[error("the built-in rules {0:?} cannot be read, which is a bug in driftd")]
    BuiltIn(&'static str, #[source] Box<toml::de::Error>),
}

impl Rules {
    /// The built-in rules, under the user's files, each given with the name to cite it by.
    pub fn new(user: Vec<(String, RuleFile)>) -> Result<Rules, RulesError> {
        let mut rules = Rules {
            rules: Vec::new(),
            noise: Vec::new(),
            secrets: Vec::new(),
            mirrors: Vec::new(),
            recomputed: Vec::new(),
            sets: Vec::new(),
            echoes: Vec::new(),
        };
        for (name, text) in BUILT_IN {
            let file = toml::from_str(text).map_err(|error| RulesError::BuiltIn(name, Box::new(error)))?;
            rules.add(&Origin { layer: Layer::BuiltIn, source: format!("built-in {name}").into() }, file)?;
        }
        for (source, file) in user {
            rules.add(&Origin { layer: Layer::User, source: source.into() }, file)?;
        }
        Ok(rules)
    }

    pub fn for_resource(&self, address: &Address) -> ResourceRules<'_> {
        ResourceRules {
            rules: applying(&self.rules, address),
            noise: applying(&self.noise, address),
            secrets: applying(&self.secrets, address),
            mirrors: self.mirrors_in(address),
            recomputed: applying(&self.recomputed, address),
            sets: applying(&self.sets, address),
            echoes: self.echoes_in(&address.resource_type),
        }
    }

    /// Whether a name, such as a variable's, is one that secrets go by in any resource.
    pub fn names_a_secret(&self, name: &str) -> bool {
        self.for_resource(&Address::of_no_type()).names_a_secret(name)
    }

    /// The types of resource that a parent of this type may echo, each once.
    pub fn sibling_types<'a>(&'a self, parent_type: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let siblings = self.echoes_in(parent_type).into_iter().flat_map(|echo| echo.sibling.iter());
        siblings.map(String::as_str).collect::<BTreeSet<_>>().into_iter()
    }

    fn mirrors_in(&self, address: &Address) -> Vec<&Mirror> {
        let mut mirrors = applying(&self.mirrors, address);
        mirrors.sort_by_key(|mirror| (&mirror.entry.attribute, mirror.origin.layer, mirror.specificity()));
        mirrors.reverse();
        mirrors.dedup_by_key(|mirror| &mirror.entry.attribute);
        mirrors.into_iter().map(|mirror| mirror.entry).collect()
    }

    fn echoes_in(&self, parent_type: &str) -> Vec<&EchoRule> {
        let echoes = self.echoes.iter().map(|scoped| &scoped.entry);
        echoes.filter(|echo| echo.parent.iter().any(|parent| parent == parent_type)).collect()
    }

    fn add(&mut self, origin: &Origin, file: RuleFile) -> Result<(), RulesError> {
        check(&origin.source, "secret", &file.secret, secret_problem)?;
        check(&origin.source, "mirror", &file.mirror, mirror_problem)?;
        check(&origin.source, "set", &file.set, |set| top_level_problem(&set.attribute))?;
        check(&origin.source, "echo", &file.echo, echo_problem)?;

        for mut rule in file.rule {
            self.rules.push(Scoped::new(origin, rule.resource.take(), rule));
        }
        for NoiseRule { resource, attribute, compare, reason } in file.noise {
            self.noise.push(Scoped::new(origin, resource, Noise { compare, reason, attribute }));
        }
        for mut rule in file.secret {
            self.secrets.push(Scoped::new(origin, rule.resource.take(), Secret::new(rule)));
        }
        for MirrorRule { resource, attribute, of } in file.mirror {
            let mirrors = attribute.iter().map(|name| Mirror { attribute: name.clone(), of: of.clone() });
            self.mirrors.extend(mirrors.map(|mirror| Scoped::new(origin, resource.clone(), mirror)));
        }
        for mut rule in file.recomputed {
            self.recomputed.push(Scoped::new(origin, rule.resource.take(), rule));
        }
        for mut rule in file.set {
            self.sets.push(Scoped::new(origin, rule.resource.take(), rule));
        }
        self.echoes.extend(file.echo.into_iter().map(|echo| Scoped::new(origin, None, echo)));
        Ok(())
    }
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
    if !echo.parent.iter().chain(echo.sibling.iter()).all(|name| is_plain_name(name)) {
        Some("needs resource types such as aws_route as `parent` and `sibling`, not patterns or addresses")
    } else if echo.link.is_empty() {
        Some("has an empty `link`; write it like link = { route_table_id = \"id\" }")
    } else if echo.value.is_some() && echo.has_fields() {
        Some("maps both plain values and objects; keep either `value`, or `same` and `fields`")
    } else {
        top_level_problem(&echo.attribute)
    }
}

fn top_level_problem(attributes: &[String]) -> Option<&'static str> {
    let all_plain = attributes.iter().all(|name| is_plain_name(name));
    (!all_plain).then_some("takes only names of top-level attributes, not paths or patterns")
}

fn is_plain_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|character| character.is_alphanumeric() || "_-".contains(character))
}
