//! Just enough of the plugin protocol, gRPC and protobuf to relay calls without knowing their messages.

use bytes::{Buf, BufMut, Bytes, BytesMut};
use h2::RecvStream;
use h2::server::SendResponse;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, Response};

/// HTTP/2's default of 64 kB would make a large state wait for many round trips.
pub const WINDOW_BYTES: u32 = 16 << 20;
/// How far a provider may run ahead of whoever reads its answer.
pub const ANSWER_WINDOW_BYTES: u32 = 1 << 20;
/// For all answers together. Lists that nobody is reading must not hold up the other calls.
pub const ANSWERS_WINDOW_BYTES: u32 = 256 << 20;
pub const GRPC: HeaderValue = HeaderValue::from_static("application/grpc");
pub const UNIMPLEMENTED: u16 = 12;
pub const UNAVAILABLE: u16 = 14;
/// The field of the response to `Configure`.
pub const CONFIGURE_DIAGNOSTICS: u64 = 1;

/// Twice what the engines accept.
const MAX_BODY_BYTES: usize = 512 << 20;
const FRAME_HEADER_BYTES: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    V5,
    V6,
}

/// The whole answer to a call.
#[derive(Clone)]
pub struct Reply {
    pub body: Bytes,
    pub trailers: HeaderMap,
}

/// The answer to a call, message by message. Dropping it cancels the call.
pub struct Messages {
    stream: RecvStream,
    head: HeaderMap,
    unread: BytesMut,
}

/// One field of a protobuf message.
pub struct Field<'a> {
    pub number: u64,
    /// A nested message, a string, or a number still in its encoding.
    pub value: &'a [u8],
    /// The field as it stood in the message.
    pub encoded: &'a [u8],
}

impl Protocol {
    pub fn from_number(number: u8) -> Option<Protocol> {
        [Protocol::V5, Protocol::V6].into_iter().find(|protocol| protocol.number() == number)
    }

    pub fn number(self) -> u8 {
        match self {
            Protocol::V5 => 5,
            Protocol::V6 => 6,
        }
    }

    pub fn path(self, method: &str) -> String {
        format!("/tfplugin{}.Provider/{method}", self.number())
    }

    pub fn schema_path(self) -> String {
        self.path(if self == Protocol::V5 { "GetSchema" } else { "GetProviderSchema" })
    }
}

impl Reply {
    pub fn of(message: &[u8]) -> Reply {
        Reply { body: framed(message), ..Reply::status(0) }
    }

    pub fn status(code: u16) -> Reply {
        let mut trailers = HeaderMap::new();
        trailers.insert("grpc-status", code.into());
        Reply { body: Bytes::new(), trailers }
    }

    pub fn code(&self) -> Option<u16> {
        self.trailers.get("grpc-status")?.to_str().ok()?.parse().ok()
    }

    /// The message of a successful call, unless it has an error among the diagnostics in that field.
    pub fn clean_message(&self, diagnostics_field: u64) -> Option<Bytes> {
        const SEVERITY: u64 = 1;
        const ERROR: &[u8] = &[1];
        if self.code()? != 0 || *self.body.first()? != 0 {
            return None;
        }
        let message = self.body.get(FRAME_HEADER_BYTES..)?;
        let failed = fields(message)?
            .iter()
            .any(|field| field.number == diagnostics_field && value_of(field.value, SEVERITY) == Some(ERROR));
        (!failed).then(|| self.body.slice_ref(message))
    }

    pub fn send(self, mut caller: SendResponse<Bytes>) -> Result<(), h2::Error> {
        let mut head = Response::new(());
        head.headers_mut().insert(CONTENT_TYPE, GRPC);
        let mut stream = caller.send_response(head, false)?;
        if !self.body.is_empty() {
            stream.send_data(self.body, false)?;
        }
        stream.send_trailers(self.trailers)
    }
}

impl Messages {
    pub fn of(response: Response<RecvStream>) -> Messages {
        let (head, stream) = response.into_parts();
        Messages { stream, head: head.headers, unread: BytesMut::new() }
    }

    pub async fn next(&mut self) -> Result<Option<Bytes>, h2::Error> {
        loop {
            if let Some(mut length) = self.unread.get(1..FRAME_HEADER_BYTES) {
                let length = length.get_u32() as usize;
                if length > MAX_BODY_BYTES {
                    return Err(h2::Reason::ENHANCE_YOUR_CALM.into());
                }
                if self.unread.len() >= FRAME_HEADER_BYTES + length {
                    self.unread.advance(FRAME_HEADER_BYTES);
                    return Ok(Some(self.unread.split_to(length).freeze()));
                }
            }
            let Some(chunk) = self.stream.data().await.transpose()? else { return Ok(None) };
            self.stream.flow_control().release_capacity(chunk.len())?;
            self.unread.put(chunk);
        }
    }

    /// After the last message: why the call did not succeed, if it did not.
    pub async fn refusal(&mut self) -> Result<Option<String>, h2::Error> {
        // An answer without a body may carry its status in the head.
        let trailers = self.stream.trailers().await?.unwrap_or_else(|| self.head.clone());
        if trailers.get("grpc-status").is_some_and(|code| code == "0") && self.unread.is_empty() {
            return Ok(None);
        }
        let words = trailers.get("grpc-message").map_or(&b"its answer broke off"[..], HeaderValue::as_bytes);
        Ok(Some(percent_encoding::percent_decode(words).decode_utf8_lossy().into_owned()))
    }
}

/// The message in the body of a call.
pub fn unframed(body: &[u8]) -> Option<&[u8]> {
    body.get(FRAME_HEADER_BYTES..).filter(|_| body[0] == 0)
}

/// A message as the body of a call.
pub fn framed(message: &[u8]) -> Bytes {
    let mut body = BytesMut::with_capacity(FRAME_HEADER_BYTES + message.len());
    body.put_u8(0);
    body.put_uint(message.len() as u64, 4);
    body.put_slice(message);
    body.freeze()
}

pub async fn read_body(stream: &mut RecvStream) -> Result<Bytes, h2::Error> {
    let mut body = BytesMut::new();
    while let Some(chunk) = stream.data().await.transpose()? {
        stream.flow_control().release_capacity(chunk.len())?;
        if body.len() + chunk.len() > MAX_BODY_BYTES {
            return Err(h2::Reason::ENHANCE_YOUR_CALM.into());
        }
        body.put(chunk);
    }
    Ok(body.freeze())
}

/// `None` if this is no protobuf message.
pub fn fields(mut message: &[u8]) -> Option<Vec<Field<'_>>> {
    let mut fields = Vec::new();
    while !message.is_empty() {
        let (tag, after_tag) = varint(message)?;
        let (length, value) = match tag & 7 {
            0 => ((after_tag.len() - varint(after_tag)?.1.len()) as u64, after_tag),
            1 => (8, after_tag),
            2 => varint(after_tag)?,
            5 => (4, after_tag),
            _ => return None,
        };
        let (value, rest) = value.split_at_checked(length.try_into().ok()?)?;
        fields.push(Field { number: tag >> 3, value, encoded: &message[..message.len() - rest.len()] });
        message = rest;
    }
    Some(fields)
}

pub fn value_of(message: &[u8], number: u64) -> Option<&[u8]> {
    fields(message)?.into_iter().rfind(|field| field.number == number).map(|field| field.value)
}

fn varint(bytes: &[u8]) -> Option<(u64, &[u8])> {
    let last = bytes.iter().take(10).position(|byte| byte & 0x80 == 0)?;
    let (digits, rest) = bytes.split_at(last + 1);
    Some((digits.iter().rfold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)), rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_warning_is_clean_and_an_error_is_not() {
        let diagnostic = |severity| Reply::of(&[0x0a, 2, 0x08, severity]);
        assert!(diagnostic(2).clean_message(1).is_some());
        assert!(diagnostic(1).clean_message(1).is_none());
        assert!(Reply::of(&[]).clean_message(1).is_some());
        assert!(Reply::status(UNAVAILABLE).clean_message(1).is_none());
    }

    proptest::proptest! {
        #[test]
        fn any_bytes_are_refused_or_split_without_loss(bytes in proptest::collection::vec(0..=255u8, 0..24)) {
            if let Some(fields) = fields(&bytes) {
                assert_eq!(fields.iter().map(|field| field.encoded).collect::<Vec<_>>().concat(), bytes);
            }
        }
    }
}
