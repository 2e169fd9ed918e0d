//! The shared `config` and `credentials` files, and whether the selected profile gives an identity. For
//! one that does not, the AWS SDKs go on to the machine's own role and say nothing.

use std::fs;

use aws_config::profile::{Profile, ProfileFileCredentialsProvider, ProfileSet};
use aws_config::provider_config::ProviderConfig;
use aws_runtime::env_config::file::{Builder, EnvConfigFileKind as Kind, EnvConfigFiles};
use aws_runtime::env_config::property::PropertiesKey;
use aws_types::os_shim_internal::{Env, Fs};
use futures_util::FutureExt;
use serde_json::Value;

use crate::engine::backend::Unseen;
use crate::engine::backend::settings::Settings;

/// Ends a cycle of `source_profile`s.
const LONGEST_CHAIN: usize = 10;

/// The settings by which a profile has credentials without another's help.
const OWN_SOURCES: [&str; 4] =
    ["aws_secret_access_key", "credential_process", "login_session", "sso_account_id"];

/// The settings by which a profile borrows them.
const OTHER_SOURCES: [&str; 3] = ["credential_source", "source_profile", "web_identity_token_file"];

pub struct Profiles {
    files: Builder,
    set: ProfileSet,
}

impl Profiles {
    pub fn read(settings: &Settings) -> Result<Profiles, Unseen> {
        let config = settings.variable(&["AWS_SHARED_CONFIG_FILE", "AWS_CONFIG_FILE"]);
        let credentials = settings.text("shared_credentials_file", &["AWS_SHARED_CREDENTIALS_FILE"]);
        let mut files = EnvConfigFiles::builder();
        for (kind, list, single) in [
            (Kind::Config, "shared_config_files", config.unwrap_or("~/.aws/config")),
            (Kind::Credentials, "shared_credentials_files", credentials.unwrap_or("~/.aws/credentials")),
        ] {
            let listed = settings.argument(list).and_then(Value::as_array);
            for path in listed.map_or(vec![single], |paths| paths.iter().filter_map(Value::as_str).collect())
            {
                let path = match (path.strip_prefix("~/"), settings.variable(&["HOME"])) {
                    (Some(rest), Some(home)) => settings.resolve(home).join(rest),
                    _ => settings.resolve(path),
                };
                // The engine, too, passes over a file that it cannot read.
                files = files.with_contents(kind, tidy(&fs::read_to_string(path).unwrap_or_default()));
            }
        }
        let name = Profiles::named(settings).unwrap_or("default").to_owned();
        // All the text is at hand, so nothing is waited for.
        let (no_files, no_variables) = (Fs::from_slice(&[]), Env::from_slice(&[]));
        let set =
            aws_config::profile::load(&no_files, &no_variables, &files.clone().build(), Some(name.into()))
                .now_or_never()
                .and_then(Result::ok)
                .ok_or_else(|| Unseen("cannot parse the AWS config and credentials files".to_owned()))?;
        Ok(Profiles { files, set })
    }

    pub fn named(settings: &Settings) -> Option<&str> {
        settings.text("profile", &["AWS_PROFILE", "AWS_DEFAULT_PROFILE"])
    }

    /// A setting of the selected profile.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.set.get(key).filter(|value| !value.is_empty())
    }

    /// From the profile's `services` section, or else the one that it gives for all services.
    pub fn endpoint(&self, service: &str) -> Option<&str> {
        let own = self.get("services").and_then(|section| {
            let key = PropertiesKey::builder().section_key("services").section_name(section);
            self.set
                .other_sections()
                .get(&key.property_name(service).sub_property_name("endpoint_url").build().ok()?)
        });
        own.map(String::as_str).or_else(|| self.get("endpoint_url"))
    }

    /// The crate passes over a profile with other characters in its name, which the engine may well read.
    pub fn has_plain_names(&self) -> bool {
        let last = self.last_in_chain().unwrap_or_default();
        last.chars().all(|c| c.is_ascii_alphanumeric() || "_-/.%@:+".contains(c))
    }

    /// Why the selected profile gives no identity, if it does not.
    pub fn fault(&self, settings: &Settings) -> Option<String> {
        let named = self.set.selected_profile();
        let Some(last) = self.last_in_chain() else {
            return Some(format!("the source_profile of the AWS profile {named} leads in a circle"));
        };
        let profile = self.set.get_profile(last);
        let fault = if !has_any(profile, &OWN_SOURCES)
            && !has_any(profile, &["credential_source", "role_arn", "web_identity_token_file"])
        {
            "is missing or has no credentials; give it some, or name the files that have it with \
             AWS_CONFIG_FILE and AWS_SHARED_CREDENTIALS_FILE"
        } else if profile?.get("credential_source") == Some("Environment")
            && settings.variable(&["AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY"]).is_none()
        {
            "takes its keys from the environment, where there can be none, since they would win over \
             AWS_PROFILE; put the keys in a profile of their own, and name that as the source_profile"
        } else {
            return None;
        };
        Some(if last == named {
            format!("the AWS profile {named} {fault}")
        } else {
            format!("the AWS profile {named} leads to {last}, which {fault}")
        })
    }

    /// `None` if the selected profile does not say who to be. `machine` is a `credential_source`.
    pub fn provider(
        &self,
        config: &ProviderConfig,
        machine: &str,
    ) -> Result<Option<ProfileFileCredentialsProvider>, Unseen> {
        let named = self.set.selected_profile();
        let sources = [&OWN_SOURCES[..], &OTHER_SOURCES, &["aws_access_key_id", "role_arn"]].concat();
        if !has_any(self.set.get_profile(named), &sources) {
            return Ok(None);
        }
        let last = self.last_in_chain().unwrap_or(named);
        let profile = self.set.get_profile(last);
        if has_any(profile, &["login_session"]) {
            return Err(Unseen(format!("driftd cannot read the `aws login` session of {last}")));
        }
        // The engine takes a role without a source, which the crate refuses.
        let mut files = self.files.clone();
        if has_any(profile, &["role_arn"]) && !has_any(profile, &OTHER_SOURCES) {
            let (key, source) = if has_any(profile, &OWN_SOURCES) {
                ("source_profile", last)
            } else {
                ("credential_source", machine)
            };
            files = files.with_contents(Kind::Credentials, format!("[{last}]\n{key} = {source}\n"));
        }
        let builder = ProfileFileCredentialsProvider::builder().configure(config);
        Ok(Some(builder.profile_files(files.build()).profile_name(named).build()))
    }

    /// The profile whose credentials the selected one starts from, or `None` for a cycle.
    fn last_in_chain(&self) -> Option<&str> {
        let mut name = self.set.selected_profile();
        for _ in 0..LONGEST_CHAIN {
            match self.set.get_profile(name).and_then(|profile| profile.get("source_profile")) {
                Some(source) if source != name && !source.is_empty() => name = source,
                _ => return Some(name),
            }
        }
        None
    }
}

fn has_any(profile: Option<&Profile>, keys: &[&str]) -> bool {
    keys.iter().filter_map(|key| profile?.get(key)).any(|value| !value.is_empty())
}

/// The engine takes indented sections, quoted values and stray lines, and the crate's parser does not.
fn tidy(text: &str) -> String {
    let mut tidied = String::new();
    let mut parent_indent = None;
    for line in
        text.trim_start_matches('\u{feff}').lines().skip_while(|line| !line.trim_start().starts_with('['))
    {
        let bare = line.trim();
        let indent = line.len() - line.trim_start().len();
        if bare.starts_with('[') {
            parent_indent = None;
            tidied += bare;
        } else if let Some((key, value)) = bare.split_once('=').filter(|_| !bare.starts_with(['#', ';'])) {
            let value = value.trim();
            if parent_indent.is_some_and(|parent| indent > parent) {
                tidied += "  ";
            } else {
                parent_indent = value.is_empty().then_some(indent);
            }
            let unquoted = ['"', '\''].into_iter().find_map(|quote| {
                value.strip_prefix(quote)?.strip_suffix(quote).filter(|inner| !inner.contains(quote))
            });
            tidied += &format!("{key}= {}", unquoted.unwrap_or(value));
        }
        tidied += "\n";
    }
    tidied
}
