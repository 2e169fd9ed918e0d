//! Lengths of time, sizes and time zones, which people spell in several ways.

use std::str::FromStr;
use std::time::Duration;

use chrono_tz::Tz;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

/// A length of time: `90s`, `4h`, `1h 30m`, `2 Days`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(pub Duration);

/// Longer spans overflow date arithmetic, and are surely mistakes.
const LONGEST_SPAN: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // Months to some, and minutes to others: as a retention, a wrong guess would erase history.
        if let Some(count) = text.trim().strip_suffix('M').and_then(|count| count.trim().parse::<u64>().ok())
        {
            return Err(format!(
                "{text:?} could mean minutes or months; write {count}m or \"{count} months\""
            ));
        }
        match humantime::parse_duration(&text.trim().to_lowercase()) {
            Ok(duration) if duration <= LONGEST_SPAN => Ok(Span(duration)),
            Ok(_) => Err(format!("{text:?} is longer than 100 years")),
            Err(_) => Err(format!("{text:?} is not a length of time; write it like 90s, 15m, 4h or 7d")),
        }
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
    }
}

/// In bytes. Written as `512MB` or `2 GiB`, where both spellings count in 1024s.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Size(pub u64);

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

/// A time zone by its IANA name, in any letter case.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Zone(pub Tz);

impl TryFrom<String> for Zone {
    type Error = String;

    fn try_from(name: String) -> Result<Zone, String> {
        let known =
            chrono_tz::TZ_VARIANTS.into_iter().find(|zone| zone.name().eq_ignore_ascii_case(name.trim()));
        known
            .map(Zone)
            .ok_or_else(|| format!("{name:?} is not a time zone; write it like \"Europe/Berlin\" or \"UTC\""))
    }
}

/// Whether a name can be shown in a log or an alert.
pub(super) fn is_one_line(name: &str) -> bool {
    !name.trim().is_empty() && !name.contains(char::is_control)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_capital_m_is_minutes_only_beside_another_unit() {
        let seconds = |text: &str| text.parse::<Span>().map(|span| span.0.as_secs());
        assert_eq!(
            [seconds("1H 30M"), seconds("6m"), seconds("1 Month")],
            [Ok(5400), Ok(360), Ok(2_630_016)]
        );
        assert!(seconds(" 6 M").unwrap_err().contains("minutes or months"));
    }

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
