//! Whether a named AWS profile gives an identity. For one that does not, the AWS SDKs go on to the
//! machine's own role and say nothing.

use reqsign_aws_v4::{Profile, SharedConfig};
use reqsign_core::Context;

/// Ends a cycle of `source_profile`s.
pub const LONGEST_CHAIN: usize = 10;

/// The settings by which a profile says who to be. A role with no source is assumed by the machine.
const SOURCES: [&str; 7] = [
    "aws_access_key_id",
    "credential_process",
    "credential_source",
    "login_session",
    "role_arn",
    "sso_account_id",
    "web_identity_token_file",
];

/// Why `profile` gives no identity, if it does not. It only reads the shared files.
pub async fn fault(profile: &Profile, context: &Context) -> Option<String> {
    let named = profile.name();
    let mut profile = profile.clone();
    for _ in 0..LONGEST_CHAIN {
        let Some(source) = setting(&profile, "source_profile").filter(|source| *source != profile.name())
        else {
            return own_fault(&profile, context).map(|fault| match profile.name() {
                last if last == named => format!("the AWS profile {named} {fault}"),
                last => format!("the AWS profile {named} leads to {last}, which {fault}"),
            });
        };
        profile = SharedConfig::new().with_profile(source).load(context).await.ok()?;
    }
    Some(format!("the source_profile of the AWS profile {named} leads in a circle"))
}

/// The SDKs take a setting's name in capitals too, as people paste it from the environment.
pub fn setting<'a>(profile: &'a Profile, name: &str) -> Option<&'a str> {
    profile.get(name).or_else(|| profile.get(&name.to_uppercase())).filter(|value| !value.is_empty())
}

fn own_fault(profile: &Profile, context: &Context) -> Option<&'static str> {
    let has = |key: &str| setting(profile, key).is_some();
    let has_whole_keys = has("aws_secret_access_key");
    if !SOURCES.into_iter().any(|key| has(key) && (key != SOURCES[0] || has_whole_keys)) {
        return Some(
            "is missing or has no credentials; give it some, or name the files that have it with \
             AWS_CONFIG_FILE and AWS_SHARED_CREDENTIALS_FILE",
        );
    }
    let has_keys = ["AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY"].iter().any(|name| context.env_var(name).is_some());
    (setting(profile, "credential_source") == Some("Environment") && !has_keys).then_some(
        "takes its keys from the environment, where there can be none, since they would win over \
         AWS_PROFILE; put the keys in a profile of their own, and name that as the source_profile",
    )
}
