//! What the stand-ins for the clouds' audit logs share: a server on loopback, trouble on demand, a rate, and pages.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::serve::Listener;
use serde_json::Value;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ServerConfig, crypto};
use tokio_rustls::server::TlsStream;

use super::{clean_command, run, tool};

/// How a log answers in place of a page.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Trouble {
    Deny,
    Throttle,
    /// A 500 with a page of HTML.
    Fail,
    /// No answer, ever.
    Hang,
    /// No events, but a token for more.
    EmptyPage,
}

/// Serves until dropped.
pub struct Server {
    address: SocketAddr,
    _stop: oneshot::Sender<()>,
}

impl Server {
    pub fn start(routes: Router) -> Server {
        Server::serve(routes, None)
    }

    /// Over TLS, with a new certificate that it leaves in `folder` as `cert.pem`.
    pub fn start_secure(routes: Router, folder: &Path) -> Server {
        make_certificate(folder);
        let certificate = CertificateDer::from_pem_file(folder.join("cert.pem")).unwrap();
        let key = PrivateKeyDer::from_pem_file(folder.join("key.pem")).unwrap();
        let config = ServerConfig::builder_with_provider(crypto::aws_lc_rs::default_provider().into());
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        Server::serve(routes, Some(Arc::new(config.with_single_cert(vec![certificate], key).unwrap()).into()))
    }

    fn serve(routes: Router, tls: Option<TlsAcceptor>) -> Server {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let address = listener.local_addr().unwrap();
        let (stop, stopped) = oneshot::channel::<()>();
        std::thread::spawn(move || {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
                let listener = TcpListener::from_std(listener).unwrap();
                match tls {
                    Some(tls) => tokio::spawn(axum::serve(Secure(listener, tls), routes).into_future()),
                    None => tokio::spawn(axum::serve(listener, routes).into_future()),
                };
                _ = stopped.await;
            });
        });
        Server { address, _stop: stop }
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}

/// Writes `cert.pem` and `key.pem`, for a server on loopback.
pub fn make_certificate(folder: &Path) {
    let words = "req -x509 -days 2 -noenc -subj /CN=lab -newkey ec -pkeyopt ec_paramgen_curve:P-256 \
                 -keyout key.pem -out cert.pem -addext subjectAltName=IP:127.0.0.1 \
                 -addext basicConstraints=critical,CA:FALSE";
    run(clean_command(tool("openssl")).current_dir(folder).args(words.split_whitespace())).succeeds();
}

struct Secure(TcpListener, TlsAcceptor);

impl Listener for Secure {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (stream, peer) = Listener::accept(&mut self.0).await;
            if let Ok(stream) = self.1.accept(stream).await {
                return (stream, peer);
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.0.local_addr()
    }
}

#[derive(Default)]
pub struct Troubles {
    pub next: VecDeque<Trouble>,
    pub lasting: Option<Trouble>,
}

impl Troubles {
    pub fn take(&mut self) -> Option<Trouble> {
        self.next.pop_front().or(self.lasting)
    }
}

/// The calls that were let through.
#[derive(Default)]
pub struct Rate(Vec<Instant>);

impl Rate {
    pub fn admits(&mut self, most: usize, window: Duration) -> bool {
        self.0.retain(|call| call.elapsed() < window);
        let has_room = self.0.len() < most;
        self.0.extend(has_room.then(Instant::now));
        has_room
    }
}

/// The searches that are under way. A token is an index here, and is good only for the query that it came from.
#[derive(Default)]
pub struct Cursors(Vec<(Value, Vec<Value>)>);

impl Cursors {
    /// A page and the next token. `None` for a token that is not this query's.
    pub fn page(
        &mut self,
        query: Value,
        token: Option<&str>,
        matches: Vec<Value>,
        size: usize,
    ) -> Option<(Vec<Value>, Option<String>)> {
        let mut page = match token {
            Some(token) => {
                self.0.get(token.parse::<usize>().ok()?).filter(|(own, _)| *own == query)?.1.clone()
            }
            None => matches,
        };
        if page.len() <= size && size > 0 {
            return Some((page, None));
        }
        self.0.push((query, page.split_off(size)));
        Some((page, Some((self.0.len() - 1).to_string())))
    }
}
