//! A provider's schemas as it sent them, and the same without the types that a root never mentions.

use std::collections::BTreeSet;

use bytes::{Buf, BufMut, Bytes};

use super::process::Process;
use super::wire::{Protocol, Reply, UNIMPLEMENTED, fields, framed, value_of};

// Field numbers, which protocols 5 and 6 share.
/// Resources, data sources, ephemeral resources, list resources and actions. Functions are all kept.
const SCHEMA_MAPS: &[u64] = &[2, 3, 8, 9, 11];
const SCHEMA_DIAGNOSTICS: u64 = 4;
const SERVER_CAPABILITIES: u64 = 6;
const SCHEMA_CALL_OPTIONAL: u64 = 2;
const IDENTITY_MAPS: &[u64] = &[1];
const IDENTITY_DIAGNOSTICS: u64 = 2;
const MAP_KEY: u64 = 1;

#[derive(Debug, PartialEq)]
pub struct WireSchemas {
    pub protocol: Protocol,
    /// The response to `GetProviderSchema`.
    pub provider: Bytes,
    /// The response to `GetResourceIdentitySchemas`. Empty if the provider is older than that call.
    pub identities: Bytes,
}

impl WireSchemas {
    pub(super) async fn fetch(process: &Process) -> Result<WireSchemas, String> {
        let protocol = process.protocol;
        let provider = process.call(&protocol.schema_path(), framed(&[])).await?;
        let identities = process.call(&protocol.path("GetResourceIdentitySchemas"), framed(&[])).await?;
        WireSchemas::from_replies(protocol, &provider, &identities)
            .ok_or_else(|| "did not give its schema".to_owned())
    }

    /// None if the provider refused either call.
    pub fn from_replies(protocol: Protocol, provider: &Reply, identities: &Reply) -> Option<WireSchemas> {
        let identities = match identities.code() {
            Some(UNIMPLEMENTED) => Bytes::new(),
            _ => identities.clean_message(IDENTITY_DIAGNOSTICS)?,
        };
        Some(WireSchemas { protocol, provider: provider.clean_message(SCHEMA_DIAGNOSTICS)?, identities })
    }

    pub fn trimmed(&self, names: &BTreeSet<String>) -> Option<WireSchemas> {
        Some(WireSchemas {
            protocol: self.protocol,
            provider: trim(&self.provider, SCHEMA_MAPS, names)?,
            identities: trim(&self.identities, IDENTITY_MAPS, names)?,
        })
    }

    /// Whether a process works without having been asked for its schema.
    pub fn call_is_optional(&self) -> bool {
        let capabilities = value_of(&self.provider, SERVER_CAPABILITIES);
        capabilities.and_then(|capabilities| value_of(capabilities, SCHEMA_CALL_OPTIONAL)) == Some(&[1])
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = vec![self.protocol.number()];
        bytes.put_u64(self.provider.len() as u64);
        bytes.put_slice(&self.provider);
        bytes.put_slice(&self.identities);
        bytes
    }

    pub fn decode(mut bytes: Bytes) -> Option<WireSchemas> {
        let protocol = Protocol::from_number(bytes.try_get_u8().ok()?)?;
        let length = usize::try_from(bytes.try_get_u64().ok()?).ok()?;
        let (provider, identities) = bytes.split_at_checked(length)?;
        Some(WireSchemas {
            protocol,
            provider: bytes.slice_ref(provider),
            identities: bytes.slice_ref(identities),
        })
    }
}

fn trim(message: &[u8], maps: &[u64], names: &BTreeSet<String>) -> Option<Bytes> {
    let mut kept = Vec::new();
    for field in fields(message)? {
        if !maps.contains(&field.number)
            || names.contains(str::from_utf8(value_of(field.value, MAP_KEY)?).ok()?)
        {
            kept.extend_from_slice(field.encoded);
        }
    }
    Some(kept.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(number: u8, key: u8) -> [u8; 5] {
        [number << 3 | 2, 3, 0x0a, 1, key]
    }

    fn schemas(provider: &[[u8; 5]], identities: &[[u8; 5]]) -> WireSchemas {
        let (provider, identities) = (provider.concat().into(), identities.concat().into());
        WireSchemas { protocol: Protocol::V6, provider, identities }
    }

    #[test]
    fn trimming_drops_unused_types_and_keeps_functions_and_unknown_fields() {
        let whole = schemas(
            &[
                entry(2, b'a'),
                entry(2, b'b'),
                entry(3, b'b'),
                entry(7, b'b'),
                entry(11, b'b'),
                entry(15, b'b'),
            ],
            &[entry(1, b'a'), entry(1, b'b')],
        );
        let trimmed = schemas(&[entry(2, b'a'), entry(7, b'b'), entry(15, b'b')], &[entry(1, b'a')]);
        assert_eq!(whole.trimmed(&["a".to_owned()].into()), Some(trimmed));
        assert_eq!(WireSchemas::decode(whole.encode().into()), Some(whole));
    }

    #[test]
    fn the_schema_call_is_optional_only_if_the_provider_says_so() {
        let with = |provider: &'static [u8]| WireSchemas { provider: provider.into(), ..schemas(&[], &[]) };
        assert!(with(&[0x32, 4, 0x08, 1, 0x10, 1]).call_is_optional());
        assert!(!with(&[0x32, 2, 0x08, 1]).call_is_optional());
        assert!(!with(&[]).call_is_optional());
    }
}
