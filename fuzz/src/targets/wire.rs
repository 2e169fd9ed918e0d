//! A provider's replies, and the cache file that keeps its schema.

use std::collections::BTreeSet;
use std::task::{Context, Poll, Waker};

use bytes::Bytes;

use crate::engine::fastpath::schema::Schemas;
use crate::engine::fastpath::wire::{Protocol, Reply, fields};

/// Stands in for a provider, and answers every call with the input.
pub struct Process {
    pub protocol: Protocol,
    answer: Reply,
}

impl Process {
    pub async fn call(&self, _path: &str, _body: Bytes) -> Result<Reply, String> {
        Ok(self.answer.clone())
    }
}

pub fn reply(input: &[u8]) {
    if let Some(fields) = fields(input) {
        assert_eq!(fields.iter().map(|field| field.encoded).collect::<Vec<_>>().concat(), input);
    }
    let bytes = Bytes::copy_from_slice(input);
    Reply { body: bytes.clone(), ..Reply::status(0) }.clean_message(4);
    if let Some(cached) = Schemas::decode(bytes) {
        assert_eq!(cached.encode(), input);
    }

    let provider = Process { protocol: Protocol::V6, answer: Reply::of(input) };
    let fetched = std::pin::pin!(Schemas::fetch(&provider)).poll(&mut Context::from_waker(Waker::noop()));
    let Poll::Ready(Ok(schemas)) = fetched else { return };
    let names = BTreeSet::from(["a".to_owned()]);
    if let Some(trimmed) = schemas.trimmed(&names) {
        assert_eq!(trimmed.call_is_optional(), schemas.call_is_optional());
        assert_eq!(trimmed.trimmed(&names), Some(trimmed));
    }
}
