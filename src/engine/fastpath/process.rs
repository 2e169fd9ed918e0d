//! One real provider process, started as the engine would start it, and the one connection to it.

use std::path::PathBuf;
use std::process::Stdio;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use h2::client::{ResponseFuture, SendRequest};
use http::Request;
use http::header::{CONTENT_TYPE, TE};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::UnixStream;
use tokio::process::Command;
use tokio_util::sync::CancellationToken;

use super::cache::{Digest, digest_of};
use super::complaints::Complaints;
use super::package::Package;
use super::watchdog::Watchdog;
use super::wire::{
    ANSWER_WINDOW_BYTES, ANSWERS_WINDOW_BYTES, GRPC, Messages, Protocol, Reply, framed, read_body,
};
use super::{Unavailable, private_folder};
use crate::engine::process::environment::Environment;

/// A constant of the plugin protocol, which tells a provider that it was not started by hand.
const MAGIC_COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";
/// As long as the engines wait.
const START_TIMEOUT: Duration = Duration::from_secs(60);
/// Counted for a process where the system does not tell.
const ASSUMED_MEMORY: u64 = 256 << 20;
/// A smaller package has a heap of a few megabytes, and by Go's default spends a third of its time collecting it.
const SMALL_PACKAGE: u64 = 64 << 20;

/// How one attachment starts one provider.
pub struct Launch {
    /// Equal for launches whose processes are alike until configured: same package, stack, folder and environment.
    pub scope: Digest,
    pub package: Package,
    pub working_dir: PathBuf,
    pub environment: Arc<Environment>,
    pub run_dir: PathBuf,
    pub keep_warm: bool,
    /// Known once the schema is.
    pub needs_schema_call: OnceLock<bool>,
    /// It was given a process that an earlier launch had configured.
    pub reused: AtomicBool,
}

/// Dropping it kills the process.
pub struct Process {
    pub pid: u32,
    pub protocol: Protocol,
    pub complaints: Arc<Complaints>,
    client: SendRequest<Bytes>,
    ended: CancellationToken,
    watchdog: Watchdog,
}

impl Launch {
    pub fn problem(&self, problem: impl Into<String>) -> Unavailable {
        Unavailable::Provider { provider: self.package.address.clone(), problem: problem.into() }
    }

    /// The same for another user. Its processes are the same too, unless the environment differs.
    pub fn again(&self, environment: Arc<Environment>) -> Launch {
        let mut scope = self.scope;
        if environment != self.environment {
            let variables = environment.iter().flat_map(|(name, value)| [name, value]);
            scope = digest_of(variables.map(|text| text.as_encoded_bytes()).chain([&self.scope[..]]));
        }
        Launch {
            scope,
            package: self.package.clone(),
            working_dir: self.working_dir.clone(),
            environment,
            run_dir: self.run_dir.clone(),
            keep_warm: self.keep_warm,
            needs_schema_call: self.needs_schema_call.clone(),
            reused: AtomicBool::new(false),
        }
    }

    pub async fn start(&self) -> Result<Process, Unavailable> {
        let started = tokio::time::timeout(START_TIMEOUT, self.start_and_connect()).await;
        started.map_err(|_| self.problem("did not start within a minute"))?
    }

    async fn start_and_connect(&self) -> Result<Process, Unavailable> {
        self.package.check_unchanged()?;
        let sockets = private_folder(&self.run_dir)?;
        let watchdog = Watchdog::start()?;
        let mut command = self.command();
        command.env("PLUGIN_UNIX_SOCKET_DIR", sockets.path()).process_group(watchdog.pid().as_raw());
        let cannot_start = || Unavailable::io("start", &self.package.executable);
        let (complaints, log) = Complaints::listen().map_err(cannot_start())?;
        let mut child = command.stderr(log).spawn().map_err(cannot_start())?;
        drop(command);

        // What the provider printed is never quoted: it could be anything.
        let no_handshake = || self.problem("did not offer protocol 5 or 6 on a Unix socket");
        let (pid, stdout) = child.id().zip(child.stdout.take()).ok_or_else(no_handshake)?;
        let mut stdout = BufReader::new(stdout);
        let mut line = String::new();
        (&mut stdout).take(4096).read_line(&mut line).await.map_err(|_| no_handshake())?;
        let (protocol, socket) = parse_handshake(&line).ok_or_else(no_handshake)?;
        let stream = UnixStream::connect(&socket).await.map_err(Unavailable::io("connect to", &socket))?;
        // Older providers put it in the shared temporary folder. Without a name, nobody else can connect.
        std::fs::remove_file(&socket).map_err(Unavailable::io("remove", &socket))?;

        let mut builder = h2::client::Builder::new();
        builder.initial_window_size(ANSWER_WINDOW_BYTES).initial_connection_window_size(ANSWERS_WINDOW_BYTES);
        let (client, connection) = builder.handshake(stream).await.map_err(|why| self.problem(lost(why)))?;
        let ended = CancellationToken::new();
        let announce_end = ended.clone().drop_guard();
        tokio::spawn(async move { tokio::io::copy(&mut stdout, &mut tokio::io::sink()).await });
        tokio::spawn(async move {
            let _announce_end = announce_end;
            tokio::select! {
                _ = connection => drop(child.kill().await),
                _ = child.wait() => {}
            }
        });

        let process = Process { pid, protocol, complaints, client, ended, watchdog };
        process.discard_output().await.map_err(|why| self.problem(lost(why)))?;
        if self.needs_schema_call.get() == Some(&true) {
            process.call(&protocol.schema_path(), framed(&[])).await.map_err(|why| self.problem(why))?;
        }
        Ok(process)
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.package.executable);
        command.current_dir(&self.working_dir).env_clear();
        command.envs((self.package.bytes < SMALL_PACKAGE).then_some(("GOGC", "400")));
        command.envs(self.environment.iter());
        command.env("TF_PLUGIN_MAGIC_COOKIE", MAGIC_COOKIE).env("PLUGIN_PROTOCOL_VERSIONS", "6,5");
        command.env_remove("PLUGIN_CLIENT_CERT").env_remove("PLUGIN_MULTIPLEX_GRPC");
        // Providers format trace logs unless told not to, and only their complaints are read.
        let name = self.package.address.rsplit('/').next().unwrap_or_default().replace('-', "_");
        command.env("TF_LOG_SDK", "off").env(format!("TF_LOG_PROVIDER_{}", name.to_uppercase()), "warn");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).kill_on_drop(true);
        command
    }
}

impl Process {
    /// An error means that the process is lost. A refusal by the provider is a [`Reply`].
    pub async fn call(&self, path: &str, body: Bytes) -> Result<Reply, String> {
        let call = async {
            let (head, mut stream) = self.send(path, body).await?.await?.into_parts();
            let body = read_body(&mut stream).await?;
            // An answer without a body may carry its status in the head.
            let mut trailers = stream.trailers().await?.unwrap_or(head.headers);
            trailers.remove(CONTENT_TYPE);
            Ok(Reply { body, trailers })
        };
        call.await.map_err(lost)
    }

    pub async fn stream(&self, path: &str, body: Bytes) -> Result<Messages, h2::Error> {
        Ok(Messages::of(self.send(path, body).await?.await?))
    }

    pub fn has_ended(&self) -> bool {
        self.ended.is_cancelled()
    }

    pub async fn end(&self) {
        self.watchdog.kill_group();
        self.ended.cancelled().await;
    }

    /// In bytes, without the pages of the executable, which processes share and the system can drop.
    pub fn memory(&self) -> u64 {
        let measure = || {
            let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid)).ok()?;
            let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:"))?;
            Some(line.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
        };
        measure().unwrap_or(ASSUMED_MEMORY)
    }

    async fn send(&self, path: &str, body: Bytes) -> Result<ResponseFuture, h2::Error> {
        let request = Request::post(format!("http://provider{path}")).header(CONTENT_TYPE, GRPC);
        let request = request.header(TE, "trailers").body(()).map_err(|_| h2::Reason::PROTOCOL_ERROR)?;
        let (response, mut stream) = self.client.clone().ready().await?.send_request(request, false)?;
        stream.send_data(body, true)?;
        Ok(response)
    }

    /// What a provider prints after the handshake goes to this stream, and blocks it unless somebody reads.
    async fn discard_output(&self) -> Result<(), h2::Error> {
        let response = self.send("/plugin.GRPCStdio/StreamStdio", framed(&[])).await?;
        tokio::spawn(async move {
            let mut stream = response.await?.into_body();
            while let Some(chunk) = stream.data().await.transpose()? {
                stream.flow_control().release_capacity(chunk.len())?;
            }
            Ok::<(), h2::Error>(())
        });
        Ok(())
    }
}

pub fn lost(cause: h2::Error) -> String {
    format!("crashed or stopped answering: {cause}")
}

/// `1|5|unix|/path|grpc|`, where a certificate after the last bar would mean TLS.
fn parse_handshake(line: &str) -> Option<(Protocol, PathBuf)> {
    match line.trim_end().split('|').collect::<Vec<_>>()[..] {
        ["1", version, "unix", socket, "grpc"] | ["1", version, "unix", socket, "grpc", "", ..] => {
            Some((Protocol::from_number(version.parse().ok()?)?, socket.into()))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_grpc_on_a_unix_socket_is_accepted() {
        assert_eq!(parse_handshake("1|6|unix|/s|grpc|\n"), Some((Protocol::V6, "/s".into())));
        assert_eq!(parse_handshake("1|5|unix|/s|grpc\n"), Some((Protocol::V5, "/s".into())));
        for line in ["", "1|4|unix|/s|grpc|", "1|5|tcp|127.0.0.1:1|grpc|", "1|5|unix|/s|grpc|MIIC", "panic"] {
            assert_eq!(parse_handshake(line), None, "{line}");
        }
    }
}
