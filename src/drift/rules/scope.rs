//! Where an entry came from, and the resources that it applies to.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use wildmatch::WildMatch;

use super::format::List;
use crate::graph::address::Address;
use crate::graph::pattern::AddressPattern;

/// Users' entries beat built-in ones.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Layer {
    BuiltIn,
    User,
}

#[derive(Debug, Clone)]
pub struct Origin {
    pub layer: Layer,
    pub source: Arc<str>,
}

#[derive(Debug, Clone)]
pub struct Scoped<T> {
    pub origin: Origin,
    pub entry: T,
    /// None means every resource.
    patterns: Vec<TypedPattern>,
}

/// A pattern, with what it asks of a resource's type. That settles nearly every built-in one without a
/// match, which would be a third of a quiet scan's work.
#[derive(Debug, Clone)]
struct TypedPattern {
    pattern: AddressPattern,
    /// What a matching type starts with.
    prefix: String,
    /// The prefix is the whole type.
    is_exact: bool,
    /// It asks for nothing but the type.
    takes_any_name: bool,
    /// Its longest plain word, which a matching address has somewhere.
    word: String,
    /// For a built-in `*_logging.*`, which means types, and not a module whose name ends so.
    types: Option<WildMatch>,
}

/// Entries in the order written, indexed by the types that they name.
#[derive(Debug, Clone)]
pub struct Table<T> {
    entries: Vec<Scoped<T>>,
    by_type: BTreeMap<String, Vec<usize>>,
    /// The entries that may apply to a type which they do not spell out.
    broad: Vec<usize>,
}

/// An entry that applies to one resource.
#[derive(Debug)]
pub struct Applied<'a, T> {
    pub origin: &'a Origin,
    pub entry: &'a T,
    /// The most exact of the entry's patterns that matched, if it has any.
    pub resource: Option<&'a AddressPattern>,
}

impl<T> Scoped<T> {
    pub fn new(origin: &Origin, resource: Option<List<AddressPattern>>, entry: T) -> Scoped<T> {
        let patterns = resource.as_deref().unwrap_or_default().iter();
        let patterns = patterns.map(|pattern| TypedPattern::new(pattern, origin.layer)).collect();
        Scoped { origin: origin.clone(), entry, patterns }
    }

    pub fn patterns(&self) -> impl Iterator<Item = &AddressPattern> {
        self.patterns.iter().map(|typed| &typed.pattern)
    }

    fn apply(&self, address: &Address, spelled: &OnceCell<String>) -> Option<Applied<'_, T>> {
        let resource = (self.patterns.iter())
            .filter(|typed| typed.matches(address, spelled))
            .map(|typed| &typed.pattern)
            .max_by_key(|pattern| pattern.specificity());
        let applied = Applied { origin: &self.origin, entry: &self.entry, resource };
        (resource.is_some() || self.patterns.is_empty()).then_some(applied)
    }
}

impl<T> Table<T> {
    pub fn push(&mut self, scoped: Scoped<T>) {
        let named = |typed: &TypedPattern| typed.is_exact.then(|| typed.prefix.clone());
        let position = self.entries.len();
        match scoped.patterns.iter().map(named).collect::<Option<Vec<String>>>() {
            Some(types) if !types.is_empty() => {
                types.into_iter().for_each(|name| self.by_type.entry(name).or_default().push(position));
            }
            _ => self.broad.push(position),
        }
        self.entries.push(scoped);
    }

    /// The entries that apply to `address`, in the order written.
    pub fn applying(&self, address: &Address) -> Vec<Applied<'_, T>> {
        let named = self.by_type.get(&address.resource_type).into_iter().flatten();
        let mut positions: Vec<usize> = named.chain(&self.broad).copied().collect();
        positions.sort_unstable();
        positions.dedup();
        let spelled = OnceCell::new();
        positions.into_iter().filter_map(|position| self.entries[position].apply(address, &spelled)).collect()
    }
}

impl<T> Default for Table<T> {
    fn default() -> Table<T> {
        Table { entries: Vec::new(), by_type: BTreeMap::new(), broad: Vec::new() }
    }
}

impl<T> Deref for Table<T> {
    type Target = [Scoped<T>];

    fn deref(&self) -> &[Scoped<T>] {
        &self.entries
    }
}

impl<T> Applied<'_, T> {
    pub fn specificity(&self) -> usize {
        self.resource.map_or(0, AddressPattern::specificity)
    }
}

impl TypedPattern {
    fn new(pattern: &AddressPattern, layer: Layer) -> TypedPattern {
        let text = pattern.to_string();
        let prefix = text.split(['*', '?', '.']).next().unwrap_or_default();
        let may_be_keyword =
            ["module", "data", "ephemeral"].iter().any(|keyword| keyword.starts_with(prefix));
        let (prefix, rest) = text.split_at(if may_be_keyword { 0 } else { prefix.len() });
        let words = rest.split(|character: char| !(character.is_alphanumeric() || character == '_'));
        let types = text.strip_suffix(".*").filter(|types| types.starts_with('*') && !types.contains('.'));
        TypedPattern {
            types: types.filter(|_| layer == Layer::BuiltIn).map(WildMatch::new),
            word: words.max_by_key(|word| word.len()).unwrap_or_default().to_owned(),
            pattern: pattern.clone(),
            prefix: prefix.to_owned(),
            is_exact: rest.starts_with('.'),
            takes_any_name: !may_be_keyword && ["*", ".*"].contains(&rest),
        }
    }

    /// `spelled` keeps the address as text, from one pattern to the next.
    fn matches(&self, address: &Address, spelled: &OnceCell<String>) -> bool {
        if let Some(types) = &self.types {
            return address.resource_type.contains(&self.word) && types.matches(&address.resource_type);
        }
        let Some(rest) = address.resource_type.strip_prefix(&self.prefix) else { return false };
        if self.is_exact && !rest.is_empty() {
            return false;
        }
        if self.takes_any_name {
            return address.is_managed();
        }
        spelled.get_or_init(|| address.to_string()).contains(&self.word) && self.pattern.matches(address)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn going_by_the_type_gives_the_answer_of_a_full_match() {
        let patterns = "* d* m* *_rule.* *_vpc.b[0] aws_* aws_vpc* aws_vpc.* aws_vpc.a aws_vpc.a* aws_v?c.* aws_*_rule* data.* \
                        data.aws_vpc.* datadog_* module.m module.m.aws_vpc.*";
        let addresses = "aws_vpc.a aws_vpc.b[0] aws_vpc_rule.a data.aws_vpc.a module.m.aws_vpc.a datadog_user.a \
                         module.m[1].data.aws_vpc.a module.aws_vpc.google_dns.aws_vpc ephemeral.aws_vpc.a";
        for pattern in patterns.split(' ').map(|text| text.parse::<AddressPattern>().unwrap()) {
            for address in addresses.split(' ').map(|text| text.parse::<Address>().unwrap()) {
                let by_type = TypedPattern::new(&pattern, Layer::User).matches(&address, &OnceCell::new());
                assert_eq!(by_type, pattern.matches(&address), "{pattern} on {address}");
            }
        }
    }
}
