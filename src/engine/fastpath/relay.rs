//! The gRPC server that the engine takes for a provider. The engine opens one connection for each
//! instance of the provider (each alias, in each phase), so a connection has at most one configuration.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use bytes::Bytes;
use h2::RecvStream;
use h2::server::SendResponse;
use http::Request;
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinSet;

use super::Unavailable;
use super::cache::{Digest, digest_of};
use super::capture::Captures;
use super::fleet::{Fleet, ProcessLease};
use super::process::Launch;
use super::replay::{Replay, request_digest};
use super::schema::WireSchemas;
use super::tape::Recorder;
use super::wire::{CONFIGURE_DIAGNOSTICS, Reply, UNAVAILABLE, UNIMPLEMENTED, WINDOW_BYTES, read_body};

const READ_DATA_DIAGNOSTICS: u64 = 2;

/// The calls of a plan that pass straight through. Any other, known or not, needs the plain engine.
const READ_ONLY_METHODS: &[&str] = &[
    "CallFunction",
    "CloseEphemeralResource",
    "GetFunctions",
    "GetMetadata",
    "ImportResourceState",
    "MoveResourceState",
    "OpenEphemeralResource",
    "PlanAction",
    "PlanResourceChange",
    "PrepareProviderConfig",
    "ReadDataSource",
    "ReadResource",
    "RenewEphemeralResource",
    "UpgradeResourceIdentity",
    "UpgradeResourceState",
    "ValidateActionConfig",
    "ValidateDataResourceConfig",
    "ValidateDataSourceConfig",
    "ValidateEphemeralResourceConfig",
    "ValidateListResourceConfig",
    "ValidateProviderConfig",
    "ValidateResourceConfig",
    "ValidateResourceTypeConfig",
];

pub struct Relay {
    pub launch: Arc<Launch>,
    pub schemas: WireSchemas,
    pub fleet: Arc<Fleet>,
    pub trouble: Arc<OnceLock<String>>,
    pub replay: Arc<OnceLock<Replay>>,
    pub recorder: Arc<OnceLock<Recorder>>,
    pub captures: Captures,
}

/// One connection from the engine.
struct Connection {
    relay: Arc<Relay>,
    /// With the digest of its configuration.
    configured: OnceLock<(ProcessLease, Digest)>,
}

impl Relay {
    /// Cancelling it ends every connection and gives back their processes.
    pub async fn serve(self: Arc<Self>, listener: UnixListener) {
        let mut connections = JoinSet::new();
        loop {
            match listener.accept().await {
                Ok((stream, _)) => {
                    let connection = Connection { relay: self.clone(), configured: OnceLock::new() };
                    connections.spawn(Arc::new(connection).serve(stream));
                }
                Err(cause) => return self.report(&self.launch.problem(format!("lost its relay: {cause}"))),
            }
            while connections.try_join_next().is_some() {}
        }
    }

    fn report(&self, trouble: &Unavailable) {
        self.trouble.get_or_init(|| trouble.to_string());
    }
}

impl Connection {
    /// A broken connection is no trouble: the engine probes the socket and hangs up, and exits without a goodbye.
    async fn serve(self: Arc<Self>, stream: UnixStream) -> Result<(), h2::Error> {
        let mut builder = h2::server::Builder::new();
        builder.initial_window_size(WINDOW_BYTES).initial_connection_window_size(WINDOW_BYTES);
        let mut connection = builder.handshake(stream).await?;
        let mut calls = JoinSet::new();
        while let Some((request, caller)) = connection.accept().await.transpose()? {
            calls.spawn(self.clone().handle(request, caller));
            while calls.try_join_next().is_some() {}
        }
        Ok(())
    }

    async fn handle(
        self: Arc<Self>,
        request: Request<RecvStream>,
        caller: SendResponse<Bytes>,
    ) -> Result<(), h2::Error> {
        let (head, mut body) = request.into_parts();
        let path = head.uri.path();
        // The plugin system's own services (output, broker, shutdown) are optional, and not the engine's to use.
        let Some(method) = path.strip_prefix(&self.relay.schemas.protocol.path("")) else {
            return Reply::status(UNIMPLEMENTED).send(caller);
        };
        let reply = self.answer(method, path, read_body(&mut body).await?).await.unwrap_or_else(|trouble| {
            self.relay.report(&trouble);
            Reply::status(UNAVAILABLE)
        });
        reply.send(caller)
    }

    async fn answer(&self, method: &str, path: &str, body: Bytes) -> Result<Reply, Unavailable> {
        let Relay { launch, schemas, fleet, .. } = &*self.relay;
        if let Some((_, configuration)) = self.configured.get() {
            self.relay.captures.note_call(configuration, method, &body);
        }
        match (method, self.configured.get()) {
            ("GetSchema" | "GetProviderSchema", _) => Ok(Reply::of(&schemas.provider)),
            ("GetResourceIdentitySchemas", _) => Ok(Reply::of(&schemas.identities)),
            ("Configure" | "ConfigureProvider", _) => self.configure(path, body).await,
            // A provider stays stopped, so the shared process must not hear of it.
            ("Stop" | "StopProvider", None) => Ok(Reply::of(&[])),
            ("Stop" | "StopProvider", Some((lease, _))) => {
                lease.retire();
                lease.call(path, body).await
            }
            _ if !READ_ONLY_METHODS.contains(&method) => {
                Err(launch.problem(format!("was asked to {method}, which only the plain engine may do")))
            }
            (_, Some(configured @ (lease, configuration))) => {
                let began = Instant::now();
                let reply = match method {
                    "ReadDataSource" => self.read_data(configured, path, body.clone()).await?,
                    _ => lease.call(path, body.clone()).await?,
                };
                if let Some(recorder) = self.relay.recorder.get() {
                    recorder.note_call((launch, *configuration), (method, &body), &reply, began);
                }
                Ok(reply)
            }
            (_, None) => fleet.unconfigured(launch)?.call(path, body).await,
        }
    }

    async fn read_data(
        &self,
        (lease, configuration): &(ProcessLease, Digest),
        path: &str,
        body: Bytes,
    ) -> Result<Reply, Unavailable> {
        let Some(replay) = self.relay.replay.get() else { return lease.call(path, body).await };
        let request = request_digest(&self.relay.launch.package.address, configuration, &body);
        if let Some(reply) = replay.take(&request) {
            return Ok(reply);
        }
        let reply = lease.call(path, body).await?;
        if reply.clean_message(READ_DATA_DIAGNOSTICS).is_some() {
            replay.keep(request, &reply);
        }
        Ok(reply)
    }

    async fn configure(&self, path: &str, body: Bytes) -> Result<Reply, Unavailable> {
        let Relay { launch, fleet, .. } = &*self.relay;
        let configuration = digest_of([&body[..]]);
        let lease = fleet.configured(launch, configuration)?;
        let reply = lease.call(path, body.clone()).await?;
        if let Some(recorder) = self.relay.recorder.get() {
            recorder.note_configure(launch, configuration, &body);
        }
        match reply.clean_message(CONFIGURE_DIAGNOSTICS) {
            Some(_) => self.relay.captures.note_configure(launch, configuration, body),
            None => lease.retire(),
        }
        self.configured
            .set((lease, configuration))
            .map_err(|_| launch.problem("was configured twice on one connection"))?;
        Ok(reply)
    }
}
