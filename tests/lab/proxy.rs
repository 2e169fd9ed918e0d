//! A way to a loopback server that can fall silent, as one to a vanished host does: nothing arrives, and nothing closes.

use std::sync::{Arc, Mutex};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;

pub struct Proxy {
    port: u16,
    target: u16,
    way: Arc<Mutex<Way>>,
    _runtime: Runtime,
}

#[derive(Default)]
struct Way {
    connections: usize,
    /// Connections are numbered, and those below this one are silent.
    first_alive: usize,
    last_words: Option<&'static str>,
}

impl Proxy {
    pub fn to(target: u16) -> Proxy {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (port, way) = (listener.local_addr().unwrap().port(), Arc::<Mutex<Way>>::default());
        runtime.spawn(accept(listener, target, way.clone()));
        Proxy { port, target, way, _runtime: runtime }
    }

    /// The server's URL, by this way.
    pub fn url(&self, direct: &str) -> String {
        direct.replace(&format!(":{}/", self.target), &format!(":{}/", self.port))
    }

    pub fn vanish(&self) {
        self.way.lock().unwrap().first_alive = usize::MAX;
    }

    /// When these words are next on their way. They do not arrive.
    pub fn vanish_at(&self, words: &'static str) {
        self.way.lock().unwrap().last_words = Some(words);
    }

    pub fn has_vanished(&self) -> bool {
        self.way.lock().unwrap().first_alive == usize::MAX
    }

    /// For new connections only, as after a failover.
    pub fn come_back(&self) {
        let mut way = self.way.lock().unwrap();
        way.first_alive = way.connections;
    }
}

impl Way {
    fn passes(&mut self, connection: usize, bytes: &[u8]) -> bool {
        if self.last_words.take_if(|words| String::from_utf8_lossy(bytes).contains(*words)).is_some() {
            self.first_alive = usize::MAX;
        }
        connection >= self.first_alive
    }
}

async fn accept(listener: TcpListener, target: u16, way: Arc<Mutex<Way>>) {
    while let Ok((client, _)) = listener.accept().await {
        let server = TcpStream::connect(("127.0.0.1", target)).await.unwrap();
        _ = (client.set_nodelay(true), server.set_nodelay(true));
        let number = {
            let mut way = way.lock().unwrap();
            way.connections += 1;
            way.connections - 1
        };
        let ((from_client, to_client), (from_server, to_server)) = (client.into_split(), server.into_split());
        tokio::spawn(forward(from_client, to_server, number, way.clone()));
        tokio::spawn(forward(from_server, to_client, number, way.clone()));
    }
}

async fn forward(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    number: usize,
    way: Arc<Mutex<Way>>,
) {
    let mut buffer = vec![0; 64 << 10];
    loop {
        let length = from.read(&mut buffer).await.unwrap_or(0);
        let passes = way.lock().unwrap().passes(number, &buffer[..length]);
        if !passes {
            std::future::pending::<()>().await;
        }
        if length == 0 || to.write_all(&buffer[..length]).await.is_err() {
            return;
        }
    }
}
