//! Addresses of resources and their instances. They round-trip through the engine's own notation.

use std::fmt;
use std::str::FromStr;

use super::quoted::{read_quoted, split_identifier, write_quoted};

/// A resource instance such as `module.net["eu"].aws_subnet.private[0]`; without a key, also its resource.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    pub module: ModulePath,
    pub mode: Mode,
    pub resource_type: String,
    pub name: String,
    pub key: Option<InstanceKey>,
}

/// The module instance that holds a resource. The root module has no steps.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModulePath(pub Vec<ModuleStep>);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModuleStep {
    pub name: String,
    pub key: Option<InstanceKey>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Managed,
    Data,
    Ephemeral,
}

/// A `count` index or a `for_each` key.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Deserialize)]
#[serde(untagged)]
pub enum InstanceKey {
    Index(u64),
    Name(String),
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a resource address; write it like module.net.aws_subnet.private[0]")]
pub struct AddressError(String);

impl Address {
    /// For people: the address, and its stack where that is not the one at hand.
    pub fn in_stack(&self, stack: Option<&str>) -> String {
        stack.map_or_else(|| self.to_string(), |stack| format!("{self} in the stack {stack}"))
    }

    /// Stands for a value that is no resource's, to which only the rules for every type apply.
    pub fn of_no_type() -> Address {
        Address {
            module: ModulePath::default(),
            mode: Mode::Managed,
            resource_type: "_".into(),
            name: "_".into(),
            key: None,
        }
    }

    /// The resource that this is an instance of, in the same module instance.
    pub fn resource(&self) -> Address {
        Address { key: None, ..self.clone() }
    }

    /// The block in the configuration: no instance key at any level.
    pub fn block(&self) -> Address {
        Address { module: self.module.without_keys(), ..self.resource() }
    }

    pub fn is_managed(&self) -> bool {
        self.mode == Mode::Managed
    }

    /// False for one put together from parts that no address can spell, such as a name with a dot.
    pub fn reads_back(&self) -> bool {
        self.to_string().parse().is_ok_and(|read: Address| read == *self)
    }
}

impl ModulePath {
    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn without_keys(&self) -> ModulePath {
        ModulePath(self.0.iter().map(|step| ModuleStep { name: step.name.clone(), key: None }).collect())
    }
}

impl FromStr for Address {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        read_address(text.trim()).ok_or_else(|| AddressError(text.to_owned()))
    }
}

impl FromStr for ModulePath {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        match read_module(text.trim()) {
            Some((module, "")) => Ok(module),
            _ => Err(AddressError(text.to_owned())),
        }
    }
}

fn read_address(text: &str) -> Option<Address> {
    let (module, rest) = read_module(text)?;
    let (mode, rest) = match rest.split_once('.')? {
        ("data", rest) => (Mode::Data, rest),
        ("ephemeral", rest) => (Mode::Ephemeral, rest),
        _ => (Mode::Managed, rest),
    };
    let (resource_type, rest) = split_identifier(rest);
    let (name, key, rest) = read_keyed_name(rest.strip_prefix('.')?)?;
    let complete = rest.is_empty() && !resource_type.is_empty();
    complete.then(|| Address { module, mode, resource_type: resource_type.to_owned(), name, key })
}

fn read_module(mut text: &str) -> Option<(ModulePath, &str)> {
    let mut steps = Vec::new();
    while let Some(call) = text.strip_prefix("module.") {
        let (name, key, rest) = read_keyed_name(call)?;
        steps.push(ModuleStep { name, key });
        text = if rest.is_empty() { rest } else { rest.strip_prefix('.')? };
    }
    steps.shrink_to_fit();
    Some((ModulePath(steps), text))
}

fn read_keyed_name(text: &str) -> Option<(String, Option<InstanceKey>, &str)> {
    let (name, rest) = split_identifier(text);
    if name.is_empty() {
        return None;
    }
    if !rest.starts_with('[') {
        return Some((name.to_owned(), None, rest));
    }
    let (key, rest) = InstanceKey::read(rest)?;
    Some((name.to_owned(), Some(key), rest))
}

impl InstanceKey {
    /// Reads the `[0]` or `["name"]` that `text` starts with, and returns it with the rest.
    pub fn read(text: &str) -> Option<(InstanceKey, &str)> {
        let inner = text.strip_prefix('[')?;
        if let Some((name, rest)) = read_quoted(inner) {
            return Some((InstanceKey::Name(name), rest.strip_prefix(']')?));
        }
        let (digits, rest) = inner.split_once(']')?;
        Some((InstanceKey::Index(digits.parse().ok()?), rest))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.module.is_root() {
            write!(out, "{}.", self.module)?;
        }
        let prefix = match self.mode {
            Mode::Managed => "",
            Mode::Data => "data.",
            Mode::Ephemeral => "ephemeral.",
        };
        write!(out, "{prefix}{}.{}", self.resource_type, self.name)?;
        if let Some(key) = &self.key {
            key.fmt(out)?;
        }
        Ok(())
    }
}

impl fmt::Display for ModulePath {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.0.iter().enumerate() {
            write!(out, "{}module.{}", if position == 0 { "" } else { "." }, step.name)?;
            if let Some(key) = &step.key {
                key.fmt(out)?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for InstanceKey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            InstanceKey::Index(index) => write!(out, "[{index}]"),
            InstanceKey::Name(name) => {
                out.write_str("[")?;
                write_quoted(out, name)?;
                out.write_str("]")
            }
        }
    }
}

crate::serde_as_text!(Address);
crate::serde_as_text!(ModulePath);

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn key() -> impl Strategy<Value = Option<InstanceKey>> {
        let awkward = r#"[a.\]\["\\$%{}\n é]{0,8}"#.prop_map(InstanceKey::Name);
        let any_text = any::<String>().prop_map(InstanceKey::Name);
        proptest::option::of(prop_oneof![any::<u64>().prop_map(InstanceKey::Index), awkward, any_text])
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn addresses_round_trip_through_text(
            steps in proptest::collection::vec(("[a-zé_][a-z0-9_-]{0,6}", key()), 0..3),
            mode in prop_oneof![Just(Mode::Managed), Just(Mode::Data)],
            name in "[a-z_][a-z0-9_-]{0,6}",
            key in key(),
        ) {
            let module = ModulePath(steps.into_iter().map(|(name, key)| ModuleStep { name, key }).collect());
            let address = Address { module, mode, resource_type: "aws_thing".into(), name, key };
            prop_assert_eq!(address.to_string().parse::<Address>().unwrap(), address);
        }
    }

    #[test]
    fn a_block_has_no_keys() {
        let address: Address = r#"module.a["x.y"].module.b[1].data.aws_ami.this["k"]"#.parse().unwrap();
        assert_eq!(address.block().to_string(), "module.a.module.b.data.aws_ami.this");
        assert_eq!(address.resource().to_string(), r#"module.a["x.y"].module.b[1].data.aws_ami.this"#);
    }

    #[test]
    fn malformed_addresses_are_refused() {
        for text in ["", "a", "a.", ".b", "a.b.c", "a.b[", "a.b[x]", "a.b[\"x]", "module.a", "a.b[0]x"] {
            assert!(text.parse::<Address>().is_err(), "{text}");
        }
    }
}
