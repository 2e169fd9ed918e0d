//! Email over SMTP. The conversation is held command by command, so that one mistyped recipient does
//! not cost the others their alert, and so that a check can stop short of sending.

mod compose;

use lettre::message::Mailbox;
use lettre::transport::smtp::Error as SmtpError;
use lettre::transport::smtp::authentication::{Credentials, DEFAULT_MECHANISMS};
use lettre::transport::smtp::client::{AsyncSmtpConnection, Certificate, TlsParameters};
use lettre::transport::smtp::commands::{Data, Mail, Rcpt};
use lettre::transport::smtp::extension::{ClientId, MailParameter};
use secrecy::ExposeSecret;

use super::SendError;
use crate::alert::{Alert, MailServer, MailTls};

const CONNECT_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(10);
const QUIT_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(2);

pub(super) struct Email {
    server: MailServer,
    tls: Option<TlsParameters>,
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
        Ok(Email { server, tls, from: mailbox(from)?, to })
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
        let MailServer { host, port, tls: mode, login } = &self.server;
        let name = ClientId::default();
        let tls_for = |wanted| if *mode == wanted { self.tls.clone() } else { None };
        let server = (host.as_str(), *port);
        let implicit = tls_for(MailTls::Implicit);
        let mut connection =
            AsyncSmtpConnection::connect_tokio1(server, Some(CONNECT_TIMEOUT), &name, implicit, None)
                .await
                .map_err(failure(
                "connecting to the mail server (check smtp_url, and ca_file for a private CA)",
            ))?;
        if let Some(tls) = tls_for(MailTls::StartTls) {
            let doing = "starting TLS (check smtp_url, and ca_file for a private CA)";
            connection.starttls(tls, &name).await.map_err(failure(doing))?;
        }
        if let Some(login) = login {
            let credentials =
                Credentials::new(login.username.clone(), login.password.expose_secret().to_owned());
            let doing = "logging in (check the username and password, and whether the server wants TLS)";
            connection.auth(DEFAULT_MECHANISMS, &credentials).await.map_err(failure(doing))?;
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
