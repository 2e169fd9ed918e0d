//! Keeps driftd on this machine. It looks up who made any new drift, and a test's estate can have a cloud's
//! types with no stand-in for that cloud's audit log.
//!
//! [`clean_command`](super::clean_command) has already taken away the developer's home, with its kubeconfig
//! and keys, a pod's variables, and AWS's metadata service. A test's own variables win over these.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use axum::Router;
use axum::http::StatusCode;

use super::stand_in::Server;
use super::write_script;

/// A proxy and a metadata server that refuses everything.
static DEAD_END: LazyLock<Server> =
    LazyLock::new(|| Server::start(Router::new().fallback(async || StatusCode::FORBIDDEN)));

/// A folder of programs that stand in front of the developer's own, and fail.
static SIGNED_OUT: LazyLock<String> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("signed-out");
    std::fs::create_dir_all(&folder).unwrap();
    if !folder.join("az").exists() {
        write_script(&folder.join("az"), "#!/bin/sh\nexit 1\n");
    }
    folder.display().to_string()
});

pub fn keep_in(command: &mut Command) {
    let path = command.get_envs().find(|(name, _)| *name == "PATH").and_then(|(_, path)| path).unwrap();
    let path = format!("{}:{}", *SIGNED_OUT, path.display());
    // The names in capitals outrank these.
    command
        .env("https_proxy", DEAD_END.url())
        .env("http_proxy", DEAD_END.url())
        .env("no_proxy", "127.0.0.1,localhost,::1")
        .env("GCE_METADATA_HOST", DEAD_END.address().to_string())
        .env("PATH", path);
}
