//! The values that a stack gives its engine. No error here quotes one, since any may be secret.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;
use serde_json::Value;

use crate::config::secret::Secret;

#[derive(Clone, Deserialize)]
#[serde(from = "toml::Value")]
pub enum Input {
    Plain(Value),
    /// `{ env = "NAME" }`, `{ file = "path" }` or `{ credential = "name" }`.
    Secret(Secret),
}

#[derive(Debug, Clone)]
pub enum BackendSetting {
    /// Relative to the stack's folder.
    File(String),
    Argument(String, Input),
}

#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct NonEmpty(pub String);

#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "toml::Value")]
pub(super) struct Variables(pub BTreeMap<String, Input>);

#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "toml::Value")]
pub(in crate::config) struct EnvTable(pub BTreeMap<String, Input>);

/// A table of arguments, a file, or a list of those and of `name=value` pairs.
#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "toml::Value")]
pub(super) struct BackendConfig(pub Vec<BackendSetting>);

impl Input {
    pub fn secret(&self) -> Option<&Secret> {
        match self {
            Input::Secret(secret) => Some(secret),
            Input::Plain(_) => None,
        }
    }

    pub(super) fn edit_texts(&mut self, edit: &impl Fn(&mut String)) {
        match self {
            Input::Plain(value) => edit_texts(value, edit),
            Input::Secret(Secret::File { file }) => {
                let mut text = file.display().to_string();
                edit(&mut text);
                *file = text.into();
            }
            Input::Secret(_) => {}
        }
    }
}

fn edit_texts(value: &mut Value, edit: &impl Fn(&mut String)) {
    match value {
        Value::String(text) => edit(text),
        Value::Array(items) => items.iter_mut().for_each(|item| edit_texts(item, edit)),
        Value::Object(members) => members.values_mut().for_each(|member| edit_texts(member, edit)),
        _ => {}
    }
}

impl fmt::Debug for Input {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Input").finish_non_exhaustive()
    }
}

impl From<toml::Value> for Input {
    fn from(value: toml::Value) -> Input {
        let only = value.as_table().filter(|table| table.len() == 1).and_then(|table| table.iter().next());
        match only.map(|(key, value)| (key.as_str(), value.as_str())) {
            Some(("env", Some(name))) => Input::Secret(Secret::Env { env: name.to_owned() }),
            Some(("file", Some(path))) => Input::Secret(Secret::File { file: path.into() }),
            Some(("credential", Some(name))) => {
                Input::Secret(Secret::Credential { credential: name.to_owned() })
            }
            _ => Input::Plain(as_json(value)),
        }
    }
}

fn as_json(value: toml::Value) -> Value {
    match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) => number.into(),
        toml::Value::Boolean(flag) => flag.into(),
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(as_json).collect(),
        toml::Value::Table(table) => table.into_iter().map(|(key, item)| (key, as_json(item))).collect(),
    }
}

impl TryFrom<String> for NonEmpty {
    type Error = &'static str;

    fn try_from(text: String) -> Result<NonEmpty, Self::Error> {
        if text.is_empty() {
            Err("a string is empty; fill it in, or leave it out")
        } else {
            Ok(NonEmpty(text))
        }
    }
}

impl TryFrom<toml::Value> for Variables {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Variables, String> {
        let toml::Value::Table(table) = value else {
            return Err("write a table, such as { name = \"value\" }".to_owned());
        };
        let entries = table.into_iter().map(|(name, value)| Ok((checked_name(&name)?, value.into())));
        entries.collect::<Result<_, _>>().map(Variables)
    }
}

impl TryFrom<toml::Value> for EnvTable {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<EnvTable, String> {
        let Variables(table) = Variables::try_from(value)?;
        let is_unusable = |input: &Input| match input {
            Input::Plain(Value::String(text)) => text.contains('\0'),
            Input::Plain(other) => other.is_array() || other.is_object(),
            Input::Secret(_) => false,
        };
        match table.iter().find(|(_, input)| is_unusable(input)) {
            Some((name, _)) => {
                Err(format!(r#"for {name}, write a string, {{ env = "NAME" }} or {{ file = "path" }}"#))
            }
            None => Ok(EnvTable(table)),
        }
    }
}

impl TryFrom<toml::Value> for BackendConfig {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<BackendConfig, String> {
        let mut settings = Vec::new();
        for item in items(value) {
            match item.as_str().map(|text| (text, text.split_once('='))) {
                Some((file, None)) => settings.push(BackendSetting::File(file.to_owned())),
                Some((_, Some((name, text)))) => {
                    settings.push(BackendSetting::Argument(checked_name(name)?, Input::Plain(text.into())));
                }
                None => {
                    let Variables(table) = Variables::try_from(item)?;
                    settings
                        .extend(table.into_iter().map(|(name, input)| BackendSetting::Argument(name, input)));
                }
            }
        }
        Ok(BackendConfig(settings))
    }
}

fn items(value: toml::Value) -> Vec<toml::Value> {
    match value {
        toml::Value::Array(items) => items,
        one => vec![one],
    }
}

fn checked_name(written: &str) -> Result<String, String> {
    let name = written.trim();
    if name.is_empty() || !name.chars().all(|letter| letter.is_alphanumeric() || "_-".contains(letter)) {
        return Err(format!("{written:?} is not a name; use letters, digits, _ and -"));
    }
    Ok(name.to_owned())
}
