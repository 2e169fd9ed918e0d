//! The `[fast_path]` table.

use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::spelling::Span;

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FastPath {
    pub enabled: bool,
    /// For all providers together. Only idle ones are ended to meet it.
    pub memory_budget: Size,
    pub idle_timeout: Span,
    /// Those whose configured processes may serve scan after scan.
    pub keep_warm: Vec<ProviderName>,
}

/// `namespace/type`, in lower case.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct ProviderName(pub String);

/// In bytes. Written as `512MB` or `2 GiB`, where both spellings count in 1024s.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Size(pub u64);

impl Default for FastPath {
    fn default() -> FastPath {
        FastPath {
            enabled: true,
            memory_budget: Size(1 << 30),
            idle_timeout: Span(Duration::from_secs(10 * 60)),
            keep_warm: vec![ProviderName("hashicorp/aws".to_owned())],
        }
    }
}

impl TryFrom<String> for ProviderName {
    type Error = String;

    fn try_from(text: String) -> Result<ProviderName, String> {
        match text.trim().to_lowercase().split('/').collect::<Vec<_>>()[..] {
            [namespace, name] | [_, namespace, name] if !namespace.is_empty() && !name.is_empty() => {
                Ok(ProviderName(format!("{namespace}/{name}")))
            }
            _ => Err(format!("{text:?} is not a provider's source; write it like hashicorp/aws")),
        }
    }
}

impl Size {
    fn parse(text: &str) -> Option<Size> {
        let text = text.trim().to_lowercase();
        let (number, unit) = text.split_at(text.find(char::is_alphabetic)?);
        let unit: u64 = match unit {
            "m" | "mb" | "mi" | "mib" => 1 << 20,
            "g" | "gb" | "gi" | "gib" => 1 << 30,
            _ => return None,
        };
        let number = number.trim().parse::<f64>().ok().filter(|number| *number >= 0.0)?;
        Some(Size((number * unit as f64) as u64))
    }
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        Size::parse(&text)
            .ok_or_else(|| D::Error::custom(format!("{text:?} is not a size; write it like 512MB or 2GB")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_needs_a_number_and_a_unit() {
        for (text, megabytes) in [("512MB", 512), (" 2 GiB ", 2048), ("1.5g", 1536), ("0MB", 0)] {
            assert_eq!(Size::parse(text), Some(Size(megabytes << 20)), "{text}");
        }
        for text in ["", "512", "MB", "-1GB", "3 parsecs"] {
            assert_eq!(Size::parse(text), None, "{text}");
        }
    }
}
