//! `[[hosted_state]]`: the states that driftd serves at `/state/NAME`.

use serde::Deserialize;
use toml::Spanned;

use super::secret::Secret;
use super::spelling::Size;
use super::{ConfigError, Source};

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HostedState {
    pub name: String,
    /// Encrypts its values in the database.
    pub encryption_key: Option<Secret>,
    /// Keys that stored values may still be under.
    #[serde(default)]
    pub previous_encryption_keys: Vec<Secret>,
    /// Of one upload.
    #[serde(default = "default_max_size")]
    pub max_size: Size,
}

impl HostedState {
    pub(super) fn validate_all(
        states: Vec<Spanned<HostedState>>,
        source: &Source,
    ) -> Result<Vec<HostedState>, ConfigError> {
        source.refuse_repeats(
            "hosted state",
            states.iter().map(|state| (&state.get_ref().name, state.span())),
        )?;
        let is_plain = |name: &str| {
            name.starts_with(|first: char| first.is_ascii_alphanumeric())
                && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
        };
        if let Some(odd) = states.iter().find(|state| !is_plain(&state.get_ref().name)) {
            let fix = "`name`: it is part of a URL, so start with a letter or a digit, and add only those and - _ .";
            return Err(source.error(odd.span(), fix));
        }
        Ok(states.into_iter().map(Spanned::into_inner).collect())
    }

    pub(super) fn secrets(&self) -> impl Iterator<Item = &Secret> {
        self.encryption_key.iter().chain(&self.previous_encryption_keys)
    }
}

fn default_max_size() -> Size {
    Size(256 << 20)
}
