//! Gives the request-signing crates a world that consists of one stack: its environment, its
//! directory and its HTTP client. They reach nothing of driftd's own.

use std::fmt;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;

use aws_lc_rs::{digest, hmac};
use bytes::Bytes;
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::{
    CommandExecute, CommandOutput, Context, Error, FileRead, HttpSend, Result, SignRequest,
    SigningCredential, StaticEnv,
};
use tokio::sync::Mutex;

use super::settings::Settings;
use super::{Unseen, web};

/// Sends signed requests, and keeps a credential until it is about to expire.
pub struct SigningClient<Credential> {
    pub context: Context,
    client: reqwest::Client,
    credential: Mutex<Option<Credential>>,
}

impl<Credential: SigningCredential> SigningClient<Credential> {
    /// `overrides` hands the crates, as environment variables, settings that they take in no other way.
    pub fn new(
        settings: &Arc<Settings>,
        client: reqwest::Client,
        overrides: &[(&str, Option<&str>)],
    ) -> Self {
        let overrides =
            overrides.iter().filter_map(|(name, value)| Some((name.to_string(), (*value)?.to_owned())));
        let environment = StaticEnv {
            home_dir: settings.variable(&["HOME"]).map(PathBuf::from),
            envs: settings.environment.clone().into_iter().chain(overrides).collect(),
        };
        let stack = StackIo { settings: Arc::clone(settings), client: client.clone() };
        let context = Context::new()
            .with_env(environment)
            .with_crypto(Hashes)
            .with_file_read(stack.clone())
            .with_command_execute(stack.clone())
            .with_http_send(stack);
        SigningClient { context, client, credential: Mutex::new(None) }
    }

    /// `fetch_credential` is awaited only when there is no valid credential at hand.
    pub async fn send(
        &self,
        request: http::Request<Bytes>,
        signer: impl SignRequest<Credential = Credential>,
        fetch_credential: impl Future<Output = Result<Credential>>,
    ) -> std::result::Result<http::Response<Bytes>, Unseen> {
        let (mut head, body) = request.into_parts();
        let mut credential = self.credential.lock().await;
        if !credential.is_valid() {
            let fetched = fetch_credential.await;
            *credential = Some(fetched.map_err(no_credentials)?);
        }
        let signed = signer.sign_request(&self.context, &mut head, credential.as_ref(), None).await;
        signed.map_err(|error| Unseen::because("cannot sign a request with these credentials", &error))?;
        drop(credential);
        web::send(&self.client, http::Request::from_parts(head, body)).await
    }
}

/// Keeps only the headline: a token service's full answer can repeat the request, session token and all.
fn no_credentials(error: Error) -> Unseen {
    let Unseen(why) = Unseen::because("no usable credentials", &error);
    Unseen(why.split(['\n', '<']).next().unwrap_or_default().trim_end_matches([':', ' ']).to_owned())
}

#[derive(Clone)]
struct StackIo {
    settings: Arc<Settings>,
    client: reqwest::Client,
}

impl fmt::Debug for StackIo {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("StackIo").finish_non_exhaustive()
    }
}

impl FileRead for StackIo {
    async fn file_read(&self, path: &str) -> Result<Vec<u8>> {
        let read = tokio::fs::read(self.settings.resolve(path)).await;
        read.map_err(|error| Error::config_invalid(format!("cannot read {path}: {error}")))
    }
}

impl HttpSend for StackIo {
    async fn http_send(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>> {
        web::send(&self.client, request).await.map_err(|Unseen(why)| Error::unexpected(why))
    }
}

impl CommandExecute for StackIo {
    /// Runs a credential helper. What it says on failing may hold secrets, and is not kept.
    async fn command_execute(&self, program: &str, arguments: &[&str]) -> Result<CommandOutput> {
        let output = tokio::process::Command::new(program)
            .args(arguments)
            .current_dir(self.settings.resolve("."))
            .env_clear()
            .envs(&self.settings.environment)
            .stdin(Stdio::null())
            .kill_on_drop(true)
            .output()
            .await
            .map_err(|error| Error::config_invalid(format!("cannot run {program}: {error}")))?;
        if !output.status.success() {
            let status = output.status;
            return Err(Error::credential_invalid(format!("{program} failed ({status}); run it to see why")));
        }
        Ok(CommandOutput { status: 0, stdout: output.stdout, stderr: Vec::new() })
    }
}

/// From the library that TLS uses, so that the signing crates need no hashes of their own.
#[derive(Debug)]
struct Hashes;

impl CryptoProvider for Hashes {
    fn sha1(&self, input: &[u8]) -> Result<[u8; 20]> {
        sized(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, input))
    }

    fn sha256(&self, input: &[u8]) -> Result<[u8; 32]> {
        sized(digest::digest(&digest::SHA256, input))
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> Result<[u8; 20]> {
        sized(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key), input))
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> Result<[u8; 32]> {
        sized(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input))
    }
}

fn sized<const LENGTH: usize>(hash: impl AsRef<[u8]>) -> Result<[u8; LENGTH]> {
    hash.as_ref().try_into().map_err(|_| Error::unexpected("a hash has the wrong length"))
}
