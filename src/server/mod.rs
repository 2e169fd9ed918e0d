//! The HTTP server of `driftd run`: the pages, the API, and what else is mounted in [`router`].

pub mod access;
mod app;
mod guard;
mod listen;
mod problem;

use std::net::SocketAddr;
use std::path::PathBuf;

use axum::Router;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

pub use self::app::App;
pub use self::guard::MayReadMetrics;
use self::listen::Listener;
use crate::ops::context::Context;

#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    #[error("cannot listen on {address}: {cause}; change server.listen, or stop what has that port")]
    Listen { address: SocketAddr, cause: std::io::Error },
    #[error("cannot use {} for TLS: {problem}", path.display())]
    Tls { path: PathBuf, problem: String },
    #[error("token {name:?}: {problem}")]
    Token { name: String, problem: String },
}

/// Returns once the port is open. The task ends after `stop`, when the requests under way have.
/// Without a `[server]` it serves nothing.
pub async fn serve(context: Context, stop: CancellationToken) -> Result<JoinHandle<()>, ServerError> {
    let Some(settings) = context.config.server.clone() else { return Ok(tokio::spawn(async {})) };
    let app = App::new(context, settings)?;
    let listener = Listener::bind(&app.settings).await?;
    Ok(tokio::spawn(listener.run(router(app), stop)))
}

/// No layer here checks callers or limits bodies: each part does its own. A handler can extract
/// `ConnectInfo<SocketAddr>`.
fn router(app: App) -> Router {
    Router::new()
        // The pages and the API.
        .merge(guard::routes())
        // Health and metrics.
        // Hosted state.
        .with_state(app)
}
