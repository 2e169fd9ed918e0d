//! One connection of Socket Mode: acknowledging what Slack sends, and noticing when it has fallen silent.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};

use super::buttons::Click;
use crate::notify::http::error_word;

/// After so long without a frame Slack is pinged, and after as long again it is taken for gone.
const QUIET: Duration = Duration::from_secs(15);
const LONGEST_WRITE: Duration = Duration::from_secs(3);
/// A click comes with the whole message that was clicked.
const LARGEST_FRAME: usize = 4 << 20;

pub struct Socket<Stream>(WebSocketStream<Stream>);

pub enum Heard {
    /// Slack will send clicks from now on.
    Hello,
    /// It has been acknowledged.
    Click(Box<Click>),
}

impl<Stream: AsyncRead + AsyncWrite + Unpin> Socket<Stream> {
    pub(super) async fn over(stream: Stream) -> Socket<Stream> {
        let limits = WebSocketConfig::default()
            .max_message_size(Some(LARGEST_FRAME))
            .max_frame_size(Some(LARGEST_FRAME));
        Socket(WebSocketStream::from_raw_socket(stream, Role::Client, Some(limits)).await)
    }

    /// An error says why the connection is over. A frame that makes no sense is passed over.
    pub async fn next(&mut self) -> Result<Heard, String> {
        loop {
            let frame: Value = serde_json::from_str(&self.next_text().await?).unwrap_or_default();
            if let Some(id) = frame["envelope_id"].as_str() {
                self.write(Message::text(json!({"envelope_id": id}).to_string())).await?;
            }
            match (frame["type"].as_str(), Click::read(&frame["payload"])) {
                (Some("hello"), _) => return Ok(Heard::Hello),
                (Some("interactive"), Some(click)) => return Ok(Heard::Click(Box::new(click))),
                (Some("disconnect"), _) => {
                    let reason = frame["reason"].as_str().and_then(error_word).unwrap_or("no reason");
                    return Err(format!("Slack asked for a new connection ({reason})"));
                }
                _ => tracing::debug!("a frame from Slack is no click on a button of driftd's"),
            }
        }
    }

    /// So that Slack gives the next click to another connection.
    pub async fn close(mut self) {
        _ = self.write(Message::Close(None)).await;
    }

    async fn next_text(&mut self) -> Result<String, String> {
        let mut has_pinged = false;
        loop {
            match timeout(QUIET, self.0.next()).await {
                Ok(Some(Ok(Message::Text(text)))) => return Ok(text.as_str().to_owned()),
                Ok(Some(Ok(Message::Close(_))) | None) => return Err("Slack closed the connection".into()),
                Ok(Some(Ok(_))) => has_pinged = false,
                Ok(Some(Err(error))) => return Err(broken(&error)),
                Err(_) if has_pinged => {
                    return Err(format!("Slack was silent for {} s", 2 * QUIET.as_secs()));
                }
                Err(_) => {
                    self.write(Message::Ping(Default::default())).await?;
                    has_pinged = true;
                }
            }
        }
    }

    async fn write(&mut self, message: Message) -> Result<(), String> {
        let sent = timeout(LONGEST_WRITE, self.0.send(message)).await;
        sent.map_err(|_| "Slack takes no more frames".to_owned())?.map_err(|error| broken(&error))
    }
}

fn broken(error: &dyn std::error::Error) -> String {
    format!("the connection to Slack broke: {}", crate::text::shorten(&error.to_string(), 200))
}

#[cfg(test)]
mod tests {
    use tokio::io::{DuplexStream, duplex};
    use tokio::time::Instant;

    use super::*;

    async fn pair() -> (Socket<DuplexStream>, WebSocketStream<DuplexStream>) {
        let (near, far) = duplex(1 << 16);
        (Socket::over(near).await, WebSocketStream::from_raw_socket(far, Role::Server, None).await)
    }

    #[tokio::test(start_paused = true)]
    async fn silence_ends_a_connection_unless_pings_are_answered() {
        let (mut socket, mut slack) = pair().await;
        tokio::select! {
            _ = socket.next() => panic!("the connection ended"),
            _ = timeout(QUIET * 20, async { while slack.next().await.is_some() {} }) => {}
        }
        let since = Instant::now();
        assert_eq!(socket.next().await.err().unwrap(), "Slack was silent for 30 s");
        assert!(since.elapsed() <= 3 * QUIET);
    }

    #[tokio::test]
    async fn what_is_no_click_is_acknowledged_and_passed_over() {
        let (mut socket, mut slack) = pair().await;
        for frame in [
            Message::text("{"),
            Message::text("[1]"),
            Message::binary(vec![0xff]),
            Message::text(r#"{"type":"events_api","envelope_id":"e1","payload":{}}"#),
            Message::text(
                r#"{"type":"interactive","envelope_id":"e2","payload":{"type":"block_actions","actions":[]}}"#,
            ),
            Message::text(r#"{"type":"disconnect","reason":"refresh_requested"}"#),
        ] {
            slack.send(frame).await.unwrap();
        }
        assert_eq!(
            socket.next().await.err().unwrap(),
            "Slack asked for a new connection (refresh_requested)"
        );
        for id in ["e1", "e2"] {
            assert_eq!(
                slack.next().await.unwrap().unwrap(),
                Message::text(json!({"envelope_id": id}).to_string())
            );
        }
    }
}
