//! A provider's replies, and the cache file that keeps its schema.

use std::collections::BTreeSet;

use bytes::Bytes;
use driftd::engine::fastpath::schema::WireSchemas;
use driftd::engine::fastpath::wire::{Protocol, Reply, fields};

pub fn reply(input: &[u8]) {
    if let Some(fields) = fields(input) {
        assert_eq!(fields.iter().map(|field| field.encoded).collect::<Vec<_>>().concat(), input);
    }
    let bytes = Bytes::copy_from_slice(input);
    Reply { body: bytes.clone(), ..Reply::status(0) }.clean_message(4);
    if let Some(cached) = WireSchemas::decode(bytes) {
        assert_eq!(cached.encode(), input);
    }

    let reply = Reply::of(input);
    let Some(schemas) = WireSchemas::from_replies(Protocol::V6, &reply, &reply) else { return };
    let names = BTreeSet::from(["a".to_owned()]);
    if let Some(trimmed) = schemas.trimmed(&names) {
        assert_eq!(trimmed.call_is_optional(), schemas.call_is_optional());
        assert_eq!(trimmed.trimmed(&names), Some(trimmed));
    }
}
