//! Signed requests to AWS, with the arguments of an `s3` backend or an `aws` provider.

mod credentials;
mod emulator;
mod endpoints;
mod profiles;
mod transport;

use std::sync::Arc;
use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{
    PayloadChecksumKind, PercentEncodingMode, SignableBody, SignableRequest, SigningSettings,
    UriPathNormalizationMode, sign,
};
use aws_sigv4::sign::v4::SigningParams;
use bytes::Bytes;
use http::{Request, Response};
use url::Url;

use super::{Cached, LARGEST_ANSWER, no_credentials};
use crate::engine::backend::settings::Settings;
use crate::engine::backend::{Unseen, web};
pub use credentials::check_profile;
pub(super) use credentials::in_helper;
pub use endpoints::signing;
use profiles::Profiles;

/// Clones share a credential.
#[derive(Clone)]
pub struct Aws {
    settings: Arc<Settings>,
    profiles: Arc<Profiles>,
    client: reqwest::Client,
    credentials: Arc<Cached<Credentials>>,
}

impl Aws {
    /// Reads the shared files, and asks nobody.
    pub fn new(settings: Arc<Settings>) -> Result<Aws, Unseen> {
        Ok(Aws {
            profiles: Arc::new(Profiles::read(&settings)?),
            client: transport::client(&settings)?,
            credentials: Arc::default(),
            settings,
        })
    }

    /// The region of the arguments, the environment or the profile.
    pub fn region(&self) -> Option<&str> {
        let own = self.settings.text("region", &["AWS_REGION", "AWS_DEFAULT_REGION"]);
        own.or_else(|| self.profiles.get("region"))
    }

    /// `service` is as in a provider's `endpoints` block, such as `sqs` or `elbv2`.
    pub fn endpoint(&self, service: &str, region: &str) -> Result<Url, Unseen> {
        endpoints::find(&self.settings, &self.profiles, service, region)
    }

    /// Makes one attempt, so that the caller sets the pace.
    pub async fn send(
        &self,
        service: &str,
        region: &str,
        request: Request<Bytes>,
    ) -> Result<Response<Bytes>, Unseen> {
        web::send_up_to(LARGEST_ANSWER, &self.client, self.signed(service, region, request).await?).await
    }

    /// Sends a small read, and again if the service is busy.
    pub async fn look(
        &self,
        service: &str,
        region: &str,
        request: Request<Bytes>,
    ) -> Result<Response<Bytes>, Unseen> {
        web::send_with_retries(&self.client, self.signed(service, region, request).await?).await
    }

    async fn signed(
        &self,
        service: &str,
        region: &str,
        mut request: Request<Bytes>,
    ) -> Result<Request<Bytes>, Unseen> {
        let fetch = Box::pin(credentials::fetch(self, region));
        let identity = self.credentials.get(fetch).await.map_err(no_credentials)?.into();
        let mut settings = SigningSettings::default();
        if service == "s3" {
            settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
            settings.percent_encoding_mode = PercentEncodingMode::Single;
            settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
        }
        let unsigned = || Unseen("cannot sign a request with these credentials".to_owned());
        let parameters = SigningParams::builder().identity(&identity).name(service).region(region);
        let parameters =
            parameters.time(SystemTime::now()).settings(settings).build().map_err(|_| unsigned())?;
        let headers =
            request.headers().iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
        let body = SignableBody::Bytes(request.body());
        let signature =
            SignableRequest::new(request.method().as_str(), request.uri().to_string(), headers, body)
                .and_then(|signable| sign(signable, &parameters.into()))
                .map_err(|_| unsigned())?;
        for (name, value) in signature.output().headers() {
            let name = http::HeaderName::try_from(name).map_err(|_| unsigned())?;
            request.headers_mut().insert(name, value.parse().map_err(|_| unsigned())?);
        }
        Ok(request)
    }
}
