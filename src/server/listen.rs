//! Connections: accepting them, TLS, and letting requests finish at shutdown.

use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use axum::Router;
use axum::extract::ConnectInfo;
use axum::http::StatusCode;
use axum::http::header::{CONNECTION, RETRY_AFTER};
use axum::response::{IntoResponse, Response};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ServerConfig, crypto};
use tokio_util::sync::CancellationToken;

use super::ServerError;
use super::problem::Problem;
use super::seats::{Seat, Seats};
use crate::config::server::{Server, Tls};

/// For a TLS handshake, for a request's headers, and between requests.
const PATIENCE: Duration = Duration::from_secs(30);
/// How long requests under way get at shutdown.
const DRAIN: Duration = Duration::from_secs(10);
/// Connections that the system holds until there is a seat. They cost driftd no open file.
const BACKLOG: u32 = 2048;

pub struct Listener {
    socket: TcpListener,
    seats: Seats,
    certificate: Option<Certificate>,
}

struct Certificate {
    files: Tls,
    written: [Option<SystemTime>; 2],
    acceptor: TlsAcceptor,
}

impl Listener {
    pub async fn bind(settings: &Server) -> Result<Listener, ServerError> {
        let certificate = settings.tls.as_ref().map(Certificate::load).transpose()?;
        let failed = |cause| ServerError::Listen { address: settings.listen, cause };
        let socket = listen_on(settings.listen).map_err(failed)?;
        let scheme = if certificate.is_some() { "https" } else { "http" };
        tracing::info!("serving on {scheme}://{}", socket.local_addr().map_err(failed)?);
        let seats = Seats::within_the_limit_on_open_files();
        tracing::info!("the server keeps at most {} connections open", seats.most());
        Ok(Listener { socket, seats, certificate })
    }

    pub async fn run(mut self, router: Router, stop: CancellationToken) {
        let mut connections = JoinSet::new();
        while let Some(accepted) = stop.run_until_cancelled(self.socket.accept()).await {
            while connections.try_join_next().is_some() {}
            let (stream, peer) = match accepted {
                Ok(accepted) => accepted,
                Err(error) => {
                    // Usually out of file descriptors, which trying again at once would not cure.
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(Duration::from_millis(200)).await;
                    continue;
                }
            };
            _ = stream.set_nodelay(true);
            let Some(seat) = stop.run_until_cancelled(self.seats.take()).await else { break };
            let (stream, evicted) = (seat.watch(stream), seat.evicted());
            let (router, stop) = (router.clone(), stop.clone());
            let acceptor = self.certificate.as_mut().map(Certificate::current);
            connections.spawn(evicted.run_until_cancelled_owned(async move {
                let Some(acceptor) = acceptor else {
                    return converse(stream, peer, seat, router, stop).await;
                };
                let handshake = tokio::time::timeout(PATIENCE, acceptor.accept(stream));
                if let Some(Ok(Ok(stream))) = stop.run_until_cancelled(handshake).await {
                    converse(stream, peer, seat, router, stop).await;
                }
            }));
        }
        drop(self.socket);
        _ = tokio::time::timeout(DRAIN, async { while connections.join_next().await.is_some() {} }).await;
    }
}

fn listen_on(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    // Connections inherit it. A client that vanished in mid-request would otherwise keep its seat for good.
    socket.set_keepalive(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    peer: SocketAddr,
    seat: Seat,
    router: Router,
    stop: CancellationToken,
) {
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |mut request: hyper::Request<hyper::body::Incoming>| {
        request.extensions_mut().insert(ConnectInfo(peer));
        let admitted = seat.admit(request.uri().path()).map(|turn| (turn, router.call(request)));
        async move {
            match admitted {
                Some((_turn, answer)) => answer.await,
                None => Ok(too_busy()),
            }
        }
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE);
    let mut connection = std::pin::pin!(http.serve_connection(TokioIo::new(stream), service));
    if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        _ = connection.await;
    }
}

fn too_busy() -> Response {
    let problem = Problem::new(StatusCode::SERVICE_UNAVAILABLE, "too many requests are under way; try again");
    ([(RETRY_AFTER, "1"), (CONNECTION, "close")], problem).into_response()
}

impl Certificate {
    fn load(files: &Tls) -> Result<Certificate, ServerError> {
        let written = written(files);
        let bad = |path: &Path, problem: String| ServerError::Tls { path: path.to_owned(), problem };
        let chain = CertificateDer::pem_file_iter(&files.cert)
            .and_then(Iterator::collect::<Result<Vec<_>, _>>)
            .map_err(|error| bad(&files.cert, error.to_string()))?;
        // The parser's own error can quote a line of the key.
        let key = PrivateKeyDer::from_pem_file(&files.key)
            .map_err(|_| bad(&files.key, "it is unreadable, or holds no unencrypted PEM key".into()))?;
        let config = ServerConfig::builder_with_provider(Arc::new(crypto::aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
            .map_err(|error| bad(&files.cert, error.to_string()))?;
        Ok(Certificate { files: files.clone(), written, acceptor: Arc::new(config).into() })
    }

    /// Takes up a renewed certificate. One that does not load leaves the old one in use.
    fn current(&mut self) -> TlsAcceptor {
        let written = written(&self.files);
        if std::mem::replace(&mut self.written, written) != written {
            match Certificate::load(&self.files) {
                Ok(renewed) => *self = renewed,
                Err(error) => tracing::warn!("keeping the previous certificate: {error}"),
            }
        }
        self.acceptor.clone()
    }
}

fn written(files: &Tls) -> [Option<SystemTime>; 2] {
    [&files.cert, &files.key].map(|path| path.metadata().and_then(|file| file.modified()).ok())
}
