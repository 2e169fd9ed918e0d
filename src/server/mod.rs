//! The HTTP server of `driftd run`: the pages, the API, health and metrics, and hosted state.

pub mod access;
pub mod api;
mod app;
pub mod commands;
mod cookie;
mod guard;
mod health;
mod input;
mod listen;
mod login;
mod pages;
pub mod problem;
mod seats;
mod sso;
mod state;
pub mod visitor;

use std::net::SocketAddr;
use std::path::PathBuf;

use axum::Router;
use tokio_util::sync::CancellationToken;

pub use self::app::App;
use self::listen::Listener;
use crate::config::server::Server;
use crate::monitor::Monitor;

#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    #[error("cannot listen on {address}: {cause}; change server.listen, or stop what has that port")]
    Listen { address: SocketAddr, cause: std::io::Error },
    #[error("cannot use {} for TLS: {problem}", path.display())]
    Tls { path: PathBuf, problem: String },
    #[error("token {name:?}: {problem}")]
    Token { name: String, problem: String },
    #[error("[sso]: {0}")]
    Sso(String),
}

/// Returns once the port is open. What it gives serves until `stop`, and then until the requests
/// under way have ended.
pub async fn serve(
    monitor: Monitor,
    settings: Server,
    stop: CancellationToken,
) -> Result<impl Future<Output = ()>, ServerError> {
    let app = App::new(monitor, settings)?;
    let listener = Listener::bind(&app.settings).await?;
    Ok(listener.run(router(app), stop))
}

/// No layer here checks callers or limits bodies: each part does its own. A handler can extract
/// `ConnectInfo<SocketAddr>`.
fn router(app: App) -> Router {
    Router::new()
        .merge(guard::around(pages::routes().merge(api::routes()), &app))
        .merge(health::routes())
        .merge(state::routes())
        .with_state(app)
}
