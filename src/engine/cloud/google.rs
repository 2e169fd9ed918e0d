//! Signing in to Google Cloud as the `google` provider does, with a stack's own environment.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use google_cloud_auth::credentials::service_account::AccessSpecifier;
use google_cloud_auth::credentials::{
    AccessTokenCredentials, external_account, external_account_authorized_user, impersonated, mds,
    service_account, user_account,
};
use http::{Request, Response};
use serde_json::{Value, json};

use super::LARGEST_ANSWER;
use crate::engine::backend::settings::Settings;
use crate::engine::backend::{Unseen, web};

const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const KEY_VARIABLES: [&str; 3] = ["GOOGLE_CREDENTIALS", "GOOGLE_CLOUD_KEYFILE_JSON", "GCLOUD_KEYFILE_JSON"];

pub struct Google {
    settings: Arc<Settings>,
    client: reqwest::Client,
}

/// Holds a token, which is good for some minutes.
pub struct Session {
    client: reqwest::Client,
    token: String,
    /// The project whose quota the calls count against, if it is not the identity's own.
    quota_project: Option<String>,
}

/// Where the provider takes its identity from, before any impersonation.
#[derive(PartialEq)]
enum Origin {
    Token(String),
    /// The content of a credentials file, of any type.
    Key(Value),
    MetadataServer,
}

impl Google {
    pub fn new(settings: Arc<Settings>) -> Result<Google, Unseen> {
        Ok(Google { client: web::finish(web::client_builder(&settings)?)?, settings })
    }

    pub fn custom_endpoint(&self, service: &str) -> Option<&str> {
        let argument = format!("{service}_custom_endpoint");
        self.settings.text(&argument, &[&format!("GOOGLE_{}", argument.to_uppercase())])
    }

    /// With its version, and no slash at the end. `service` is as in the provider's arguments.
    pub fn endpoint(&self, service: &str, version: &str) -> String {
        let universe = self.settings.text("universe_domain", &[]).unwrap_or("googleapis.com");
        match self.custom_endpoint(service) {
            Some(url) => url.trim_end_matches('/').to_owned(),
            None => format!("https://{}.{universe}/{version}", service.replace('_', "")),
        }
    }

    pub async fn sign_in(&self) -> Result<Session, Unseen> {
        let settings = &self.settings;
        let origin = origin_of(settings)?;
        let is_overridden = settings.flag("user_project_override", &["USER_PROJECT_OVERRIDE"]) == Some(true);
        let billed = settings.text("billing_project", &["GOOGLE_BILLING_PROJECT"]).filter(|_| is_overridden);
        let of_key = if let Origin::Key(key) = &origin { key["quota_project_id"].as_str() } else { None };
        let quota_project = of_key.map(str::to_owned);
        let token = match origin {
            Origin::Token(token) => token,
            Origin::Key(key) => token_of(credentials_in(key)?).await?,
            Origin::MetadataServer => token_of(self.metadata_server()?).await?,
        };
        let mut session = Session { client: self.client.clone(), token, quota_project };
        if let Some(account) =
            settings.text("impersonate_service_account", &["GOOGLE_IMPERSONATE_SERVICE_ACCOUNT"])
        {
            session.token = self.impersonate(&session, account).await?;
            session.quota_project = None;
        }
        session.quota_project = billed.map(str::to_owned).or(session.quota_project);
        Ok(session)
    }

    fn metadata_server(&self) -> Result<AccessTokenCredentials, Unseen> {
        let mut builder = mds::Builder::default();
        if let Some(host) = self.settings.variable(&["GCE_METADATA_HOST"]) {
            builder = builder.with_endpoint(format!("http://{host}"));
        }
        builder
            .build_access_token_credentials()
            .map_err(|_| Unseen("cannot ask Google's metadata server".to_owned()))
    }

    /// Not by the crate, which can be given neither the provider's endpoint nor the stack's proxy.
    async fn impersonate(&self, session: &Session, account: &str) -> Result<String, Unseen> {
        let named = |account: &str| {
            format!("projects/-/serviceAccounts/{}", account.rsplit('/').next().unwrap_or(account))
        };
        let delegates =
            self.settings.argument("impersonate_service_account_delegates").and_then(Value::as_array);
        let delegates: Vec<_> =
            delegates.into_iter().flatten().filter_map(Value::as_str).map(named).collect();
        let url =
            format!("{}/{}:generateAccessToken", self.endpoint("iam_credentials", "v1"), named(account));
        let response = session.post(&url, &json!({ "scope": [SCOPE], "delegates": delegates })).await?;
        let answer: Value = serde_json::from_slice(response.body()).unwrap_or_default();
        let refused =
            || Unseen(format!("cannot impersonate {account}: Google answered {}", response.status()));
        answer["accessToken"].as_str().map(str::to_owned).ok_or_else(refused)
    }
}

impl Session {
    pub async fn post(&self, url: &str, body: &Value) -> Result<Response<Bytes>, Unseen> {
        let mut request = Request::post(url)
            .header("authorization", format!("Bearer {}", self.token))
            .header("content-type", "application/json");
        if let Some(project) = &self.quota_project {
            request = request.header("x-goog-user-project", project);
        }
        web::send_up_to(LARGEST_ANSWER, &self.client, request.body(body.to_string().into())?).await
    }
}

/// The provider reads its variables only if the block has neither a token nor a key.
fn origin_of(settings: &Settings) -> Result<Origin, Unseen> {
    if settings.argument("external_credentials").is_some() {
        return Err(Unseen("driftd cannot sign in with the provider's `external_credentials`".to_owned()));
    }
    let (token, key) = match (settings.text("access_token", &[]), settings.text("credentials", &[])) {
        (None, None) => {
            (settings.variable(&["GOOGLE_OAUTH_ACCESS_TOKEN"]), settings.variable(&KEY_VARIABLES))
        }
        in_block => in_block,
    };
    let of_gcloud = settings
        .variable(&["HOME"])
        .map(|home| format!("{home}/.config/gcloud/application_default_credentials.json"));
    let of_gcloud = of_gcloud.filter(|path| PathBuf::from(path).is_file());
    let key = key.or(settings.variable(&["GOOGLE_APPLICATION_CREDENTIALS"])).or(of_gcloud.as_deref());
    match (token, key) {
        (Some(token), _) => Ok(Origin::Token(file_or_text(settings, token).trim().to_owned())),
        // The text may be the key itself, so no error quotes it.
        (None, Some(key)) => {
            serde_json::from_str(&file_or_text(settings, key)).map(Origin::Key).map_err(|_| {
                Unseen("the Google credentials are neither JSON nor a readable file of JSON".to_owned())
            })
        }
        (None, None) => Ok(Origin::MetadataServer),
    }
}

fn file_or_text(settings: &Settings, text: &str) -> String {
    fs::read_to_string(settings.resolve_from_home(text)).unwrap_or_else(|_| text.to_owned())
}

fn credentials_in(key: Value) -> Result<AccessTokenCredentials, Unseen> {
    let built = match key["type"].as_str().unwrap_or_default() {
        "service_account" => service_account::Builder::new(key)
            .with_access_specifier(AccessSpecifier::from_scopes([SCOPE]))
            .build_access_token_credentials(),
        "authorized_user" => user_account::Builder::new(key).build_access_token_credentials(),
        "external_account" => {
            external_account::Builder::new(key).with_scopes([SCOPE]).build_access_token_credentials()
        }
        "external_account_authorized_user" => {
            external_account_authorized_user::Builder::new(key).build_access_token_credentials()
        }
        "impersonated_service_account" => impersonated::Builder::new(key).build_access_token_credentials(),
        _ => return Err(Unseen("the Google credentials are of a type that driftd does not know".to_owned())),
    };
    built.map_err(|_| Unseen("the Google credentials lack a field, or have one of the wrong type".to_owned()))
}

/// The crate's errors can quote what a token service answered.
async fn token_of(credentials: AccessTokenCredentials) -> Result<String, Unseen> {
    let token = credentials.access_token().await.map_err(|error| {
        let why = if error.is_transient() {
            "its token service gave no answer"
        } else {
            "the credentials were refused, or there are none"
        };
        Unseen(format!("cannot sign in to Google: {why}"))
    })?;
    Ok(token.token)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_identity_is_taken_in_the_providers_order() {
        let home = tempfile::tempdir().unwrap();
        fs::create_dir_all(home.path().join(".config/gcloud")).unwrap();
        fs::write(home.path().join(".config/gcloud/application_default_credentials.json"), "1").unwrap();
        fs::write(home.path().join("key.json"), "2").unwrap();
        let variables = [
            ("HOME", home.path().to_str().unwrap()),
            ("GOOGLE_APPLICATION_CREDENTIALS", "~/key.json"),
            ("GOOGLE_CREDENTIALS", "3"),
            ("GOOGLE_OAUTH_ACCESS_TOKEN", "exported"),
        ];
        for (arguments, variables_set, expected) in [
            (json!({}), 0, Origin::MetadataServer),
            (json!({}), 1, Origin::Key(json!(1))),
            (json!({}), 2, Origin::Key(json!(2))),
            (json!({}), 3, Origin::Key(json!(3))),
            (json!({}), 4, Origin::Token("exported".into())),
            (json!({ "credentials": "5" }), 4, Origin::Key(json!(5))),
            (json!({ "access_token": "own" }), 4, Origin::Token("own".into())),
        ] {
            let settings = Settings::of("provider", arguments, "", &variables[..variables_set]);
            assert!(origin_of(&settings).unwrap() == expected, "{} {variables_set}", settings.arguments);
        }
    }
}
