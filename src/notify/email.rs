//! Email over SMTP. The conversation is held command by command, so that one mistyped recipient does
//! not cost the others their alert, and so that a check can stop short of sending.

mod compose;
mod greeting;
mod oauth;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use lettre::message::Mailbox;
use lettre::transport::smtp::Error as SmtpError;
use lettre::transport::smtp::authentication::{Credentials, DEFAULT_MECHANISMS, Mechanism};
use lettre::transport::smtp::client::{AsyncSmtpConnection, Certificate, TlsParameters};
use lettre::transport::smtp::commands::{Data, Mail, Rcpt};
use lettre::transport::smtp::extension::{ClientId, MailParameter};
use secrecy::{ExposeSecret, SecretString};

use self::oauth::AccessTokens;
use super::SendError;
use crate::alert::{Alert, Login, MailServer, MailTls, Proof};
use crate::drift::secrets::Scrubber;

const CONNECT_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(10);
const QUIT_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(2);

pub(super) struct Email {
    server: MailServer,
    tls: Option<TlsParameters>,
    name: ClientId,
    tokens: Option<AccessTokens>,
    from: Mailbox,
    to: Vec<Mailbox>,
}

impl Email {
    pub fn new(
        server: MailServer,
        from: &str,
        to: &[String],
        authorities: Option<&[u8]>,
    ) -> Result<Email, String> {
        let tls = (server.tls != MailTls::None).then(|| {
            let mut builder = TlsParameters::builder(server.host.clone());
            if let Some(pem) = authorities {
                builder = builder.add_root_certificate(Certificate::from_pem(pem)?);
            }
            builder.build()
        });
        let tls = tls.transpose().map_err(|error: SmtpError| format!("cannot set up TLS: {error}"))?;
        let mailbox = |text: &str| text.parse().map_err(|_| format!("{text:?} is not an email address"));
        let to = to.iter().map(|address| mailbox(address)).collect::<Result<_, _>>()?;
        let from: Mailbox = mailbox(from)?;
        let host_name = nix::unistd::gethostname().unwrap_or_default();
        let name =
            greeting::client_id(server.ehlo_name.clone(), &host_name.to_string_lossy(), from.email.domain());
        let tokens = match &server.login {
            Some(Login { proof: Proof::OAuth(client), .. }) => {
                Some(AccessTokens::new(client.clone(), authorities)?)
            }
            _ => None,
        };
        Ok(Email { server, tls, name, tokens, from, to })
    }

    /// Gives a warning if the server refused some recipients and took the others.
    pub async fn send(&self, delivery: &str, alert: &Alert) -> Result<Option<String>, SendError> {
        let message = compose::message(delivery, alert, &self.from, &self.to)?;
        let mut connection = self.connect().await?;
        let refusals = self.address(&mut connection).await?;
        connection.command(Data).await.map_err(failure("sending the message"))?;
        connection.message(&message.formatted()).await.map_err(failure("sending the message"))?;
        quit(connection).await;
        Ok(refusals)
    }

    pub async fn check(&self) -> Result<&'static str, SendError> {
        let mut connection = self.connect().await?;
        let refusals = self.address(&mut connection).await?;
        quit(connection).await;
        match refusals {
            Some(refusals) => Err(SendError::Permanent(refusals)),
            None => Ok("the mail server accepts the sender and every recipient"),
        }
    }

    async fn connect(&self) -> Result<AsyncSmtpConnection, SendError> {
        let Some(Login { username, proof }) = &self.server.login else { return self.greet().await };
        if let Some(tokens) = &self.tokens {
            // One that was revoked early is no reason to give an alert up.
            if let Some(token) = tokens.cached().await {
                match show_token(self.greet().await?, username, &token).await {
                    Err(SendError::Permanent(_)) => {}
                    outcome => return outcome,
                }
            }
            let token = tokens.renewed().await?;
            return show_token(self.greet().await?, username, &token).await;
        }
        let mut connection = self.greet().await?;
        if let Proof::Password(password) = proof {
            let credentials = Credentials::new(username.clone(), password.expose_secret().to_owned());
            let doing =
                "logging in (check the username and password, and whether the server wants TLS or OAuth)";
            connection.auth(DEFAULT_MECHANISMS, &credentials).await.map_err(failure(doing))?;
        }
        Ok(connection)
    }

    async fn greet(&self) -> Result<AsyncSmtpConnection, SendError> {
        let (MailServer { host, port, tls: mode, .. }, name) = (&self.server, &self.name);
        let tls_for = |wanted| if *mode == wanted { self.tls.clone() } else { None };
        let server = (host.as_str(), *port);
        let implicit = tls_for(MailTls::Implicit);
        let mut connection =
            AsyncSmtpConnection::connect_tokio1(server, Some(CONNECT_TIMEOUT), name, implicit, None)
                .await
                .map_err(failure(
                    "connecting to the mail server (check smtp_url, and ca_file for a private CA)",
                ))?;
        if let Some(tls) = tls_for(MailTls::StartTls) {
            let doing = "starting TLS (check smtp_url, and ca_file for a private CA)";
            connection.starttls(tls, name).await.map_err(failure(doing))?;
        }
        Ok(connection)
    }

    /// Names the sender and the recipients, and says who was refused for good. One that is refused for
    /// now puts off the whole message, since a second attempt goes to everyone.
    async fn address(&self, connection: &mut AsyncSmtpConnection) -> Result<Option<String>, SendError> {
        let is_ascii = self.to.iter().chain([&self.from]).all(|mailbox| mailbox.email.to_string().is_ascii());
        let options = if is_ascii { Vec::new() } else { vec![MailParameter::SmtpUtfEight] };
        let sender = Mail::new(Some(self.from.email.clone()), options);
        connection.command(sender).await.map_err(failure("naming the sender"))?;
        let mut refused = Vec::new();
        for recipient in &self.to {
            match connection.command(Rcpt::new(recipient.email.clone(), Vec::new())).await {
                Ok(_) => {}
                Err(error) if error.is_permanent() => refused.push(format!("{}: {error}", recipient.email)),
                Err(error) => return Err(failure("naming the recipients")(error)),
            }
        }
        let refusals = format!("the mail server refused {}", refused.join("; "));
        if refused.len() == self.to.len() {
            return Err(SendError::Permanent(refusals));
        }
        Ok((!refused.is_empty()).then_some(refusals))
    }
}

/// XOAUTH2. Google explains a refusal in a challenge, which lettre's own login takes for a fault of the protocol.
async fn show_token(
    mut connection: AsyncSmtpConnection,
    username: &str,
    token: &SecretString,
) -> Result<AsyncSmtpConnection, SendError> {
    if !connection.server_info().supports_auth_mechanism(Mechanism::Xoauth2) {
        return Err(SendError::Permanent(
            "the mail server offers no XOAUTH2; check smtp_url, and whether the server wants TLS".into(),
        ));
    }
    let proof = STANDARD.encode(format!("user={username}\x01auth=Bearer {}\x01\x01", token.expose_secret()));
    let mut answer = connection.command(format!("AUTH XOAUTH2 {proof}\r\n")).await;
    if answer.as_ref().is_ok_and(|answer| answer.has_code(334)) {
        answer = connection.command("\r\n").await;
    }
    let doing = "logging in with OAuth (check username, and that the client may send as that mailbox)";
    match answer {
        Ok(answer) if answer.has_code(235) => Ok(connection),
        Ok(answer) => Err(SendError::Permanent(format!("{doing}: the server answered {}", answer.code()))),
        Err(error) => {
            Err(failure(doing)(error).scrubbed(&Scrubber::of_credentials([token.expose_secret(), &proof])))
        }
    }
}

/// The server has the mail by now, so a rude goodbye is no reason to send it again.
async fn quit(mut connection: AsyncSmtpConnection) {
    let _ = tokio::time::timeout(QUIT_TIMEOUT, connection.quit()).await;
}

fn failure(doing: &'static str) -> impl Fn(SmtpError) -> SendError {
    move |error| {
        let cause = format!("{doing}: {error}");
        if error.is_permanent() || error.is_client() {
            SendError::Permanent(cause)
        } else {
            SendError::transient(cause)
        }
    }
}
