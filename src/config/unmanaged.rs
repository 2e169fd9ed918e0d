//! `[unmanaged]`: when and where to look for objects that no watched stack manages.

use std::str::FromStr;

use serde::Deserialize;
use wildmatch::WildMatch;

use super::schedule::Schedule;
use super::spelling::Zone;
use crate::text::OneOrMany;

#[derive(Debug, Default, Deserialize)]
#[serde(from = "UnmanagedFile")]
pub struct UnmanagedSettings {
    schedule: Option<Schedule>,
    zone: Option<Zone>,
    pub scope: Scope,
}

/// What a run covers.
#[derive(Debug, Clone, Default)]
pub struct Scope {
    /// Besides those that the stacks use.
    pub regions: Vec<Region>,
    /// Configurations such as `aws.audit`, whose accounts count although they manage nothing there.
    pub providers: Vec<String>,
    /// Empty for every type.
    pub types: Vec<TypePattern>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub enum Region {
    /// Each that the account has enabled.
    All,
    Named(String),
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct TypePattern(pub String);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct UnmanagedFile {
    schedule: Option<Schedule>,
    timezone: Option<Zone>,
    regions: OneOrMany<Region>,
    providers: OneOrMany<String>,
    types: OneOrMany<TypePattern>,
}

impl UnmanagedSettings {
    /// None if the daemon is not to look.
    pub fn schedule(&self) -> Option<Schedule> {
        let schedule = self.schedule.clone()?;
        Some(match self.zone {
            Some(Zone(zone)) => schedule.in_zone(zone),
            None => schedule,
        })
    }

    pub(super) fn or_in_zone(self, zone: Option<Zone>) -> UnmanagedSettings {
        UnmanagedSettings { zone: self.zone.or(zone), ..self }
    }
}

impl From<UnmanagedFile> for UnmanagedSettings {
    fn from(file: UnmanagedFile) -> UnmanagedSettings {
        let scope = Scope { regions: file.regions.0, providers: file.providers.0, types: file.types.0 };
        UnmanagedSettings { schedule: file.schedule, zone: file.timezone, scope }
    }
}

impl Scope {
    pub fn takes(&self, resource_type: &str) -> bool {
        self.types.is_empty() || self.types.iter().any(|pattern| pattern.matches(resource_type))
    }

    /// Whether it can take any type of this provider.
    pub fn may_take_from(&self, provider: &str) -> bool {
        let prefix = format!("{provider}_");
        let may_match = |TypePattern(pattern): &TypePattern| match pattern.split_once(['*', '?']) {
            Some((start, _)) => start.starts_with(&prefix) || prefix.starts_with(start),
            None => pattern.starts_with(&prefix),
        };
        self.types.is_empty() || self.types.iter().any(may_match)
    }
}

impl TypePattern {
    pub fn matches(&self, resource_type: &str) -> bool {
        WildMatch::new(&self.0).matches(resource_type)
    }
}

impl FromStr for Region {
    type Err = String;

    fn from_str(text: &str) -> Result<Region, String> {
        let name = text.trim().to_lowercase();
        // It becomes part of a host's name.
        let is_name = name.ends_with(|last: char| last.is_ascii_digit())
            && name.contains('-')
            && name
                .split('-')
                .all(|part| !part.is_empty() && part.chars().all(|it| it.is_ascii_alphanumeric()));
        match name.as_str() {
            "all" | "*" => Ok(Region::All),
            _ if is_name => Ok(Region::Named(name)),
            _ => Err(format!("{text:?} is not a region; write one such as \"eu-west-1\", or \"all\"")),
        }
    }
}

impl FromStr for TypePattern {
    type Err = String;

    fn from_str(text: &str) -> Result<TypePattern, String> {
        let pattern = text.trim().to_lowercase();
        if pattern.is_empty() || !pattern.chars().all(|it| it.is_ascii_alphanumeric() || "_*?".contains(it)) {
            return Err(format!(
                "{text:?} is not a resource type; write one such as \"aws_s3_bucket\", or \"aws_iam_*\""
            ));
        }
        Ok(TypePattern(pattern))
    }
}

impl TryFrom<String> for Region {
    type Error = String;

    fn try_from(text: String) -> Result<Region, String> {
        text.parse()
    }
}

impl TryFrom<String> for TypePattern {
    type Error = String;

    fn try_from(text: String) -> Result<TypePattern, String> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_region_is_a_plain_name_or_all() {
        assert_eq!(" EU-West-1".parse(), Ok(Region::Named("eu-west-1".into())));
        assert_eq!("all".parse(), Ok(Region::All));
        for wrong in ["", "europe", "eu-west", "example.com/-1", "eu west-1", "-1"] {
            assert!(wrong.parse::<Region>().is_err(), "{wrong}");
        }
    }

    #[test]
    fn a_provider_is_left_out_only_if_no_pattern_can_match_a_type_of_it() {
        let takes_aws = |pattern: &str| {
            Scope { types: vec![pattern.parse().unwrap()], ..Scope::default() }.may_take_from("aws")
        };
        assert!(["aws_vpc", "aws_iam_*", "aw*", "*_role"].into_iter().all(takes_aws));
        assert!(!["kubernetes_*", "awscc_vpc", "aws"].into_iter().any(takes_aws));
    }
}
