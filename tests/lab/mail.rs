//! A real SMTP server, Mailpit, on loopback, and the mail that it has received.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

const MAILPIT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/.tools/lab/bin/mailpit");

/// Serves until dropped.
pub struct Mail {
    server: Child,
    smtp: SocketAddr,
    api: SocketAddr,
    _data: TempDir,
}

#[derive(Debug, Clone)]
pub struct Email {
    pub subject: String,
    pub text: String,
    pub html: String,
    pub message_id: String,
    /// Everyone that it was sent to, blind copies included.
    pub to: Vec<String>,
}

impl Mail {
    pub fn start() -> Mail {
        Mail::start_with(&[])
    }

    /// Starts with further arguments of Mailpit's, such as those for TLS and authentication.
    pub fn start_with(arguments: &[&str]) -> Mail {
        // Another process can take a port between our finding it free and Mailpit binding it.
        (0..5).find_map(|_| Mail::try_start(arguments)).expect("mailpit exited at once, five times")
    }

    pub fn smtp_url(&self) -> String {
        format!("smtp://{}", self.smtp)
    }

    pub fn smtp_address(&self) -> SocketAddr {
        self.smtp
    }

    /// Oldest first.
    pub fn messages(&self) -> Vec<Email> {
        let listing = self.get("messages?limit=10000").expect("mailpit lists its mail");
        let summaries = listing["messages"].as_array().expect("a list of messages");
        summaries.iter().rev().map(|summary| self.read(&text(&summary["ID"]))).collect()
    }

    fn try_start(arguments: &[&str]) -> Option<Mail> {
        let [smtp, api] = [(); 2]
            .map(|()| TcpListener::bind("127.0.0.1:0").expect("a free port"))
            .map(|listener| listener.local_addr().expect("the bound address"));
        let data = TempDir::new().expect("a temporary folder");
        let database = data.path().join("mail.db");
        let server = Command::new(MAILPIT)
            .env_clear()
            .args(["--disable-version-check", "--smtp-disable-rdns", "--quiet", "--max", "0"])
            .args(["--smtp", &smtp.to_string(), "--listen", &api.to_string()])
            .arg("--database")
            .arg(&database)
            .args(arguments)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .expect("mailpit is installed; run scripts/install-tools");
        let mut mail = Mail { server, smtp, api, _data: data };
        let deadline = Instant::now() + Duration::from_secs(60);
        while mail.server.try_wait().expect("mailpit's status").is_none() {
            let is_ours = mail.get("info").is_some_and(|info| info["Database"].as_str() == database.to_str());
            if is_ours && TcpStream::connect(smtp).is_ok() {
                return Some(mail);
            }
            assert!(Instant::now() < deadline, "mailpit did not start listening");
            std::thread::sleep(Duration::from_millis(20));
        }
        None
    }

    fn read(&self, id: &str) -> Email {
        let message = self.get(&format!("message/{id}")).expect("mailpit shows a listed message");
        let recipients = ["To", "Cc", "Bcc"].into_iter().filter_map(|field| message[field].as_array());
        Email {
            subject: text(&message["Subject"]),
            text: text(&message["Text"]),
            html: text(&message["HTML"]),
            message_id: text(&message["MessageID"]),
            to: recipients.flatten().map(|recipient| text(&recipient["Address"])).collect(),
        }
    }

    /// Plain HTTP/1.0 needs no runtime, so both synchronous and asynchronous tests can call this.
    fn get(&self, path: &str) -> Option<Value> {
        let mut connection = TcpStream::connect(self.api).ok()?;
        connection.set_read_timeout(Some(Duration::from_secs(30))).ok()?;
        let request = format!("GET /api/v1/{path} HTTP/1.0\r\nHost: {}\r\n\r\n", self.api);
        connection.write_all(request.as_bytes()).ok()?;
        let mut answer = String::new();
        connection.read_to_string(&mut answer).ok()?;
        serde_json::from_str(answer.split_once("\r\n\r\n")?.1).ok()
    }
}

impl Drop for Mail {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().replace("\r\n", "\n")
}
