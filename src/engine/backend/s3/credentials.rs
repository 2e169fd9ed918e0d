//! Picks the AWS identity that the engine would use for its backend.
//!
//! One source is chosen, and its failure is final. Falling through to the next could land in another
//! account, whose lock table of the same name would always look free.

use reqsign_aws_v4::{
    AssumeRoleCredentialProvider, AssumeRoleWithWebIdentityCredentialProvider, Credential,
    ECSCredentialProvider, IMDSv2CredentialProvider, ProcessCredentialProvider, Profile, RequestSigner,
    SSOCredentialProvider, SharedConfig, StaticCredentialProvider,
};
use reqsign_core::{Context, Error, ProvideCredential, Result, Signer};
use serde_json::{Value, json};

use super::location::{self, Service};
use super::profile;
use crate::engine::backend::Unseen;
use crate::engine::backend::settings::Settings;

/// The arguments that take the place of one of the AWS SDKs' environment variables.
pub fn overrides(settings: &Settings) -> std::result::Result<Vec<(&'static str, Option<&str>)>, Unseen> {
    let only_file = |name: &str| match settings.argument(name).and_then(Value::as_array).map(Vec::as_slice) {
        None | Some([]) => Ok(None),
        Some([file]) => Ok(file.as_str()),
        Some(_) => Err(Unseen(format!("driftd reads only one of the {name}; merge them into one file"))),
    };
    let credentials_file =
        only_file("shared_credentials_files")?.or(settings.text("shared_credentials_file", &[]));
    let skips_metadata = settings.flag("skip_metadata_api_check", &[]) == Some(true);
    Ok(vec![
        ("AWS_PROFILE", settings.text("profile", &["AWS_PROFILE", "AWS_DEFAULT_PROFILE"])),
        (
            "AWS_CONFIG_FILE",
            only_file("shared_config_files")?.or(settings.variable(&["AWS_SHARED_CONFIG_FILE"])),
        ),
        ("AWS_SHARED_CREDENTIALS_FILE", credentials_file),
        ("AWS_EC2_METADATA_DISABLED", skips_metadata.then_some("true")),
        ("AWS_EC2_METADATA_SERVICE_ENDPOINT", settings.text("ec2_metadata_service_endpoint", &[])),
        ("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE", settings.text("ec2_metadata_service_endpoint_mode", &[])),
    ])
}

pub async fn fetch(settings: &Settings, profile: &Profile, context: &Context) -> Result<Credential> {
    let sources = CredentialSources { settings, profile, context };
    let mut credential = sources.first_identity().await?;
    for role in roles(settings) {
        credential = sources.assume(&role, credential).await?;
    }
    Ok(credential)
}

/// Whether the backend's own arguments say who to be, which wins over any profile.
pub fn are_in_the_arguments(settings: &Settings) -> bool {
    settings.argument("assume_role_with_web_identity").is_some() || settings.text("access_key", &[]).is_some()
}

/// Whether the environment has credentials that win even over the `profile` argument.
pub fn environment_outranks_the_profile(settings: &Settings) -> bool {
    let credentials = ["AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY", "AWS_WEB_IDENTITY_TOKEN_FILE"];
    is_legacy(settings) && settings.variable(&credentials).is_some()
}

/// Before 1.6, which brought `use_path_style`, the environment's keys won over a profile.
fn is_legacy(settings: &Settings) -> bool {
    let has = |name| settings.arguments.get(name).is_some();
    settings.flag("use_legacy_workflow", &[]).unwrap_or(has("force_path_style") && !has("use_path_style"))
}

/// The roles to assume, in order, each in the shape of an `assume_role` block.
fn roles(settings: &Settings) -> Vec<Value> {
    let older_form = || {
        let arguments = &settings.arguments;
        json!({
            "role_arn": arguments["role_arn"],
            "session_name": arguments["session_name"],
            "external_id": arguments["external_id"],
            "tags": arguments["assume_role_tags"],
        })
    };
    let mut roles = match settings.argument("assume_role") {
        Some(Value::Array(chain)) => chain.clone(),
        Some(role) => vec![role.clone()],
        None => vec![older_form()],
    };
    roles.retain(|role| text(role, "role_arn").is_some());
    roles
}

struct CredentialSources<'a> {
    settings: &'a Settings,
    profile: &'a Profile,
    context: &'a Context,
}

impl CredentialSources<'_> {
    async fn first_identity(&self) -> Result<Credential> {
        let settings = self.settings;
        let argument = |name| settings.text(name, &[]);
        if settings.argument("assume_role_with_web_identity").is_some() {
            return self.configured_web_identity().await;
        }
        if let Some(credential) = keys(argument("access_key"), argument("secret_key"), argument("token")) {
            return Ok(credential);
        }
        if argument("profile").is_none() || is_legacy(settings) {
            if let Some(credential) = self.environment_keys() {
                return Ok(credential);
            }
            if settings.variable(&["AWS_WEB_IDENTITY_TOKEN_FILE"]).is_some() {
                return self.configured_web_identity().await;
            }
        }
        if settings.text("profile", &["AWS_PROFILE", "AWS_DEFAULT_PROFILE"]).is_some()
            && let Some(fault) = profile::fault(self.profile, self.context).await
        {
            return Err(Error::config_invalid(fault));
        }
        self.profile_identity(self.profile, profile::LONGEST_CHAIN).await
    }

    fn environment_keys(&self) -> Option<Credential> {
        keys(
            self.settings.variable(&["AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY"]),
            self.settings.variable(&["AWS_SECRET_ACCESS_KEY", "AWS_SECRET_KEY"]),
            self.settings.variable(&["AWS_SESSION_TOKEN"]),
        )
    }

    async fn profile_identity(&self, profile: &Profile, links_left: usize) -> Result<Credential> {
        let name = profile.name();
        let get = |key| profile::setting(profile, key);
        let own_keys = keys(get("aws_access_key_id"), get("aws_secret_access_key"), get("aws_session_token"));
        let credential = if let Some(source) = get("source_profile").filter(|source| *source != name) {
            let too_long =
                || Error::config_invalid(format!("the source_profile of {name} leads in a circle"));
            let links_left = links_left.checked_sub(1).ok_or_else(too_long)?;
            let source = SharedConfig::new().with_profile(source).load(self.context).await?;
            Box::pin(self.profile_identity(&source, links_left)).await?
        } else if let Some(credential) = own_keys {
            credential
        } else if let Some(source) = get("credential_source") {
            match source {
                "Environment" => self.environment_keys().ok_or_else(none_found)?,
                _ => self.machine_identity().await?,
            }
        } else if let Some(file) = get("web_identity_token_file") {
            let token = self.context.file_read_as_string(file).await?;
            return self.web_identity(get("role_arn"), get("role_session_name"), &token).await;
        } else if get("sso_account_id").is_some() {
            self.ask(SSOCredentialProvider::new().with_profile(name)).await?
        } else if let Some(command) = get("credential_process") {
            self.ask(ProcessCredentialProvider::new().with_command(command)).await?
        } else if get("login_session").is_some() {
            return Err(Error::config_invalid(format!(
                "driftd cannot read the `aws login` session of {name}"
            )));
        } else {
            self.machine_identity().await?
        };
        let Some(role_arn) = get("role_arn") else {
            return Ok(credential);
        };
        let role = json!({ "role_arn": role_arn, "session_name": get("role_session_name"), "external_id": get("external_id") });
        self.assume(&role, credential).await
    }

    async fn machine_identity(&self) -> Result<Credential> {
        let container = ["AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"];
        match self.settings.variable(&container) {
            Some(_) => self.ask(ECSCredentialProvider::new()).await,
            None => self.ask(IMDSv2CredentialProvider::new()).await,
        }
    }

    async fn configured_web_identity(&self) -> Result<Credential> {
        let get = |name, variable| {
            self.settings.text(&format!("assume_role_with_web_identity.{name}"), &[variable])
        };
        let token = match get("web_identity_token", "AWS_WEB_IDENTITY_TOKEN") {
            Some(token) => token.to_owned(),
            None => {
                let file =
                    get("web_identity_token_file", "AWS_WEB_IDENTITY_TOKEN_FILE").ok_or_else(none_found)?;
                self.context.file_read_as_string(file).await?
            }
        };
        self.web_identity(
            get("role_arn", "AWS_ROLE_ARN"),
            get("session_name", "AWS_ROLE_SESSION_NAME"),
            &token,
        )
        .await
    }

    async fn web_identity(
        &self,
        role: Option<&str>,
        session: Option<&str>,
        token: &str,
    ) -> Result<Credential> {
        let (region, endpoint) = self.token_service()?;
        let provider = AssumeRoleWithWebIdentityCredentialProvider::new()
            .with_role_arn(role.ok_or_else(|| Error::config_invalid("a web identity needs a role_arn"))?)
            .with_role_session_name(session.unwrap_or("driftd").to_owned())
            .with_subject_token(token.trim())
            .with_region(region)
            .with_sts_endpoint(endpoint);
        self.ask(provider).await
    }

    /// Passes on what a trust policy can demand. Session policies only take rights away, and are left out.
    async fn assume(&self, role: &Value, caller: Credential) -> Result<Credential> {
        let (region, endpoint) = self.token_service()?;
        let mut identity = StaticCredentialProvider::new(&caller.access_key_id, &caller.secret_access_key);
        if let Some(token) = &caller.session_token {
            identity = identity.with_session_token(token);
        }
        let signer =
            Signer::new(self.context.clone(), identity, RequestSigner::new(Service::Sts.name(), &region));
        let tags = role["tags"].as_object().into_iter().flatten();
        let mut provider =
            AssumeRoleCredentialProvider::new(text(role, "role_arn").unwrap_or_default().to_owned(), signer)
                .with_role_session_name(text(role, "session_name").unwrap_or("driftd").to_owned())
                .with_tags(
                    tags.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).collect(),
                )
                .with_region(region)
                .with_sts_endpoint(endpoint);
        if let Some(id) = text(role, "external_id") {
            provider = provider.with_external_id(id.to_owned());
        }
        self.ask(provider).await
    }

    fn token_service(&self) -> Result<(String, String)> {
        let invalid = |Unseen(why)| Error::config_invalid(why);
        let region = location::region(self.settings, self.profile).map_err(invalid)?;
        let endpoint = location::endpoint(self.settings, self.profile, Service::Sts).map_err(invalid)?;
        Ok((region.to_owned(), endpoint.into()))
    }

    async fn ask(&self, provider: impl ProvideCredential<Credential = Credential>) -> Result<Credential> {
        provider.provide_credential(self.context).await?.ok_or_else(none_found)
    }
}

fn keys(id: Option<&str>, secret: Option<&str>, token: Option<&str>) -> Option<Credential> {
    Some(Credential {
        access_key_id: id?.to_owned(),
        secret_access_key: secret?.to_owned(),
        session_token: token.map(str::to_owned),
        expires_in: None,
    })
}

fn text<'a>(role: &'a Value, name: &str) -> Option<&'a str> {
    role[name].as_str().filter(|text| !text.is_empty())
}

fn none_found() -> Error {
    Error::config_invalid("none are in the backend's settings, the stack's environment or its AWS profile")
}
