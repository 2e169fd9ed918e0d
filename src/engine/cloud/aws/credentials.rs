//! Picks the AWS identity that the engine would use, and has AWS's crates fetch it.
//!
//! Their default chain is not used: it goes on after a source that fails, and in another order.

use std::error::Error;
use std::sync::Arc;
use std::time::SystemTime;

use aws_config::ecs::EcsCredentialsProvider;
use aws_config::imds::credentials::ImdsCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::retry::RetryConfig;
use aws_config::{BehaviorVersion, Region};
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_sdk_sts::error::ErrorMetadata;
use aws_sdk_sts::types::Tag;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::profiles::Profiles;
use super::{Aws, transport};
use crate::engine::backend::Unseen;
use crate::engine::backend::settings::Settings;
use crate::engine::cloud::helper::{self, Job};

#[derive(Serialize, Deserialize)]
pub struct Keys {
    id: String,
    secret: String,
    token: Option<String>,
    expiry: Option<SystemTime>,
}

/// `region` is where STS is asked if the settings name none.
pub(super) async fn fetch(aws: &Aws, region: &str) -> Result<(Credentials, Option<SystemTime>), Unseen> {
    let region = aws.settings.text("sts_region", &[]).or(aws.region()).unwrap_or(region);
    let sts = Sts { aws, region };
    let mut keys = first_identity(&sts).await?;
    for role in roles(&aws.settings) {
        keys = sts.assume(&role, keys).await?;
    }
    let expiry = keys.expiry;
    Ok((keys.into(), expiry))
}

/// Fails if the `profile` argument would not be the engine's identity. It only reads the shared files.
pub fn check_profile(settings: &Settings) -> Result<(), String> {
    let Some(name) = settings.text("profile", &[]) else { return Ok(()) };
    if settings.argument("assume_role_with_web_identity").is_some()
        || settings.text("access_key", &[]).is_some()
    {
        return Ok(());
    }
    let credentials = ["AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY", "AWS_WEB_IDENTITY_TOKEN_FILE"];
    if is_legacy(settings) && settings.variable(&credentials).is_some() {
        return Err(format!(
            "the backend names the AWS profile {name}, but this engine would use the credentials in the \
             environment instead; set AWS_PROFILE in the stack's `env`, or take `profile` out of the backend"
        ));
    }
    // What the crate cannot read is left to the engine.
    let profiles = Profiles::read(settings).ok().filter(Profiles::has_plain_names);
    profiles.and_then(|profiles| profiles.fault(settings)).map_or(Ok(()), Err)
}

async fn first_identity(sts: &Sts<'_>) -> Result<Keys, Unseen> {
    let settings = &sts.aws.settings;
    let argument = |name| settings.text(name, &[]);
    if settings.argument("assume_role_with_web_identity").is_some() {
        return sts.web_identity().await;
    }
    if argument("access_key").is_some() {
        return Keys::given(argument("access_key"), argument("secret_key"), argument("token"))
            .ok_or_else(|| Unseen("`access_key` is set, and `secret_key` is not".to_owned()));
    }
    if argument("profile").is_none() || is_legacy(settings) {
        if let Some(keys) = Keys::given(
            settings.variable(&["AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY"]),
            settings.variable(&["AWS_SECRET_ACCESS_KEY", "AWS_SECRET_KEY"]),
            settings.variable(&["AWS_SESSION_TOKEN"]),
        ) {
            return Ok(keys);
        }
        if settings.variable(&["AWS_WEB_IDENTITY_TOKEN_FILE"]).is_some() {
            return sts.web_identity().await;
        }
    }

    // Read afresh, for keys that were rotated since.
    let profiles = Profiles::read(settings)?;
    if !profiles.has_plain_names() {
        return Err(Unseen("driftd reads only profiles named with letters, digits and _-/.%@:+".to_owned()));
    }
    if let Some(fault) = Profiles::named(settings).and_then(|_| profiles.fault(settings)) {
        return Err(Unseen(fault));
    }
    // For the engine, a profile's keys win over its SSO settings and its program. For the crate they do not.
    let get = |key| profiles.get(key);
    if get("role_arn").is_none()
        && let Some(keys) =
            Keys::given(get("aws_access_key_id"), get("aws_secret_access_key"), get("aws_session_token"))
    {
        return Ok(keys);
    }
    let endpoint = sts.aws.endpoint("sts", sts.region)?;
    let skips_metadata = settings.flag("skip_metadata_api_check", &[]) == Some(true);
    let variables = [
        ("AWS_ENDPOINT_URL_STS", Some(endpoint.as_str())),
        ("AWS_EC2_METADATA_DISABLED", skips_metadata.then_some("true")),
        ("AWS_EC2_METADATA_SERVICE_ENDPOINT", argument("ec2_metadata_service_endpoint")),
        ("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE", argument("ec2_metadata_service_endpoint_mode")),
    ];
    helper::ask(settings, Job::Aws { region: sts.region.to_owned() }, &variables).await
}

/// The profile's identity, or the machine's where no profile gives one.
pub async fn in_helper(settings: &Settings, region: String) -> Result<Keys, Unseen> {
    // STS's endpoint is given, and the crate takes neither FIPS nor dual stack beside one.
    let config = ProviderConfig::without_region()
        .with_region(Some(Region::new(region)))
        .with_use_fips(Some(false))
        .with_use_dual_stack(Some(false))
        .with_http_client(transport::for_crates(transport::client(settings)?));
    let container = ["AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"];
    let is_in_container = settings.variable(&container).is_some();
    let machine = if is_in_container { "EcsContainer" } else { "Ec2InstanceMetadata" };
    let provider: Arc<dyn ProvideCredentials> = match Profiles::read(settings)?.provider(&config, machine)? {
        Some(profile) => Arc::new(profile),
        None if is_in_container => Arc::new(EcsCredentialsProvider::builder().configure(&config).build()),
        None if settings.variable_is_true(&["AWS_EC2_METADATA_DISABLED"]) == Some(true) => {
            return Err(Unseen(
                "none are in the arguments, the stack's environment or its AWS profile".into(),
            ));
        }
        None => Arc::new(ImdsCredentialsProvider::builder().configure(&config).build()),
    };
    let credentials = provider.provide_credentials().await.map_err(refusal)?;
    Ok(Keys {
        id: credentials.access_key_id().to_owned(),
        secret: credentials.secret_access_key().to_owned(),
        token: credentials.session_token().map(str::to_owned),
        expiry: credentials.expiry(),
    })
}

/// Before 1.6, which brought `use_path_style`, the environment's keys won over a backend's profile.
fn is_legacy(settings: &Settings) -> bool {
    let has = |name| settings.arguments.get(name).is_some();
    settings.flag("use_legacy_workflow", &[]).unwrap_or(has("force_path_style") && !has("use_path_style"))
}

/// The roles to assume, in order, each in the shape of an `assume_role` block.
fn roles(settings: &Settings) -> Vec<Value> {
    let arguments = &settings.arguments;
    let mut roles = match settings.argument("assume_role") {
        Some(Value::Array(chain)) => chain.clone(),
        Some(role) => vec![role.clone()],
        None => vec![json!({
            "role_arn": arguments["role_arn"],
            "session_name": arguments["session_name"],
            "external_id": arguments["external_id"],
            "tags": arguments["assume_role_tags"],
            "transitive_tag_keys": arguments["assume_role_transitive_tag_keys"],
        })],
    };
    roles.retain(|role| text(&role["role_arn"]).is_some());
    roles
}

struct Sts<'a> {
    aws: &'a Aws,
    region: &'a str,
}

impl Sts<'_> {
    /// Passes on what a trust policy can demand. Session policies only take rights away, and are left out.
    async fn assume(&self, role: &Value, caller: Keys) -> Result<Keys, Unseen> {
        let config = self.config()?.credentials_provider(Credentials::from(caller));
        let mut request = aws_sdk_sts::Client::from_conf(config.build())
            .assume_role()
            .set_role_arn(text(&role["role_arn"]))
            .role_session_name(text(&role["session_name"]).unwrap_or("driftd".to_owned()))
            .set_external_id(text(&role["external_id"]))
            .set_source_identity(text(&role["source_identity"]));
        for (key, value) in role["tags"].as_object().into_iter().flatten() {
            let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            request = request.tags(Tag::builder().key(key).value(value).build().map_err(refusal)?);
        }
        for key in role["transitive_tag_keys"].as_array().into_iter().flatten().filter_map(text) {
            request = request.transitive_tag_keys(key);
        }
        Keys::granted(request.send().await.map_err(refusal)?.credentials)
    }

    async fn web_identity(&self) -> Result<Keys, Unseen> {
        let settings = &self.aws.settings;
        let get =
            |name, variable| settings.text(&format!("assume_role_with_web_identity.{name}"), &[variable]);
        let incomplete = || Unseen("a web identity needs a role_arn and a token".to_owned());
        let token = match get("web_identity_token", "AWS_WEB_IDENTITY_TOKEN") {
            Some(token) => token.to_owned(),
            None => settings.read_file(
                get("web_identity_token_file", "AWS_WEB_IDENTITY_TOKEN_FILE").ok_or_else(incomplete)?,
            )?,
        };
        let request = aws_sdk_sts::Client::from_conf(self.config()?.build())
            .assume_role_with_web_identity()
            .role_arn(get("role_arn", "AWS_ROLE_ARN").ok_or_else(incomplete)?)
            .role_session_name(get("session_name", "AWS_ROLE_SESSION_NAME").unwrap_or("driftd"))
            .web_identity_token(token);
        Keys::granted(request.send().await.map_err(refusal)?.credentials)
    }

    fn config(&self) -> Result<aws_sdk_sts::config::Builder, Unseen> {
        Ok(aws_sdk_sts::Config::builder()
            .behavior_version(BehaviorVersion::latest())
            .region(Region::new(self.region.to_owned()))
            .endpoint_url(self.aws.endpoint("sts", self.region)?)
            .retry_config(RetryConfig::standard())
            .http_client(transport::for_crates(self.aws.client.clone())))
    }
}

impl Keys {
    fn given(id: Option<&str>, secret: Option<&str>, token: Option<&str>) -> Option<Keys> {
        Some(Keys { id: id?.into(), secret: secret?.into(), token: token.map(Into::into), expiry: None })
    }

    fn granted(grant: Option<aws_sdk_sts::types::Credentials>) -> Result<Keys, Unseen> {
        let grant = grant.ok_or_else(|| Unseen("STS answered without credentials".to_owned()))?;
        Ok(Keys {
            id: grant.access_key_id,
            secret: grant.secret_access_key,
            token: Some(grant.session_token),
            expiry: grant.expiration.try_into().ok(),
        })
    }
}

impl From<Keys> for Credentials {
    fn from(keys: Keys) -> Credentials {
        Credentials::new(keys.id, keys.secret, keys.token, keys.expiry, "driftd")
    }
}

fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

/// The innermost cause is the one that tells a person something.
fn refusal(error: impl Error + 'static) -> Unseen {
    let mut cause: &(dyn Error + 'static) = &error;
    while let Some(inner) = cause.source() {
        cause = inner;
    }
    Unseen(match cause.downcast_ref::<ErrorMetadata>() {
        Some(answer) => {
            format!("{}: {}", answer.code().unwrap_or("refused"), answer.message().unwrap_or_default())
        }
        None => cause.to_string(),
    })
}
