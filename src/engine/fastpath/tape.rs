//! The reads that the engine made through the relays in one probe, kept so that they can be sent again.
//!
//! Requests hold secrets and credentials, and are kept in memory only. Of an answer there is only a digest.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use bytes::Bytes;
use rmpv::ValueRef;
use serde_json::Value;

use super::cache::{Digest, digest_of};
use super::capture::Witness;
use super::direct::Read;
use super::process::Launch;
use super::wire::{Reply, fields, unframed, value_of};
use crate::drift::recording::Reads;
use crate::graph::address::Address;

// Field numbers, which the two kinds of read share.
const TYPE_NAME: u64 = 1;
const CURRENT_STATE: u64 = 2;
const NEW_STATE: u64 = 1;
const DIAGNOSTICS: u64 = 2;
const MSGPACK: u64 = 1;
/// What a call takes beside its request, roughly.
const CALL_BYTES: usize = 600;

/// One configuration of one provider, in one run of the engine.
pub(super) struct Configured {
    pub provider: String,
    /// The body of the call, and its digest.
    pub request: Bytes,
    pub digest: Digest,
    pub needs_schema_call: Option<bool>,
    /// Tells the runs apart.
    pub run: Instant,
}

pub struct Call {
    pub(super) configured: Arc<Configured>,
    pub(super) read: Read,
    pub(super) request: Bytes,
    pub(super) answer: Digest,
    pub(super) witness: Witness,
    pub(super) began: Instant,
    pub(super) ended: Instant,
}

/// While the engine runs. All relays of the run share it.
pub(super) struct Recorder {
    run: Instant,
    notes: Mutex<Notes>,
}

#[derive(Default)]
struct Notes {
    configurations: HashMap<(String, Digest), Arc<Configured>>,
    calls: Vec<Call>,
    opened_ephemerals: bool,
}

pub struct Tape {
    /// By whether they are of a resource, and by its names.
    reads: BTreeMap<(bool, Witness), Arc<Reads<Call>>>,
    pub opened_ephemerals: bool,
}

impl Recorder {
    pub fn new() -> Recorder {
        Recorder { run: Instant::now(), notes: Mutex::default() }
    }

    pub fn note_configure(&self, launch: &Launch, digest: Digest, request: &[u8]) {
        let provider = launch.package.address.clone();
        self.notes().configurations.entry((provider.clone(), digest)).or_insert_with(|| {
            let needs_schema_call = launch.needs_schema_call.get().copied();
            let request = Bytes::copy_from_slice(request);
            Arc::new(Configured { provider, request, digest, needs_schema_call, run: self.run })
        });
    }

    /// A read that failed is left out, so nothing can be confirmed by it.
    pub fn note_call(
        &self,
        (launch, configuration): (&Launch, Digest),
        (method, body): (&str, &[u8]),
        reply: &Reply,
        began: Instant,
    ) -> Option<()> {
        let (request, ended) = (unframed(body)?, Instant::now());
        let (read, object) = match method {
            "ReadResource" => (Read::Resource, value_of(request, CURRENT_STATE)?),
            "ReadDataSource" => (Read::DataSource, value_of(unframed(&reply.body)?, NEW_STATE)?),
            _ => {
                self.notes().opened_ephemerals |= method == "OpenEphemeralResource";
                return None;
            }
        };
        let witness = Witness::of_packed(value_of(request, TYPE_NAME)?, &unpacked(object)?);
        let (request, answer) = (Bytes::copy_from_slice(request), digest_of_answer(reply)?);
        let mut notes = self.notes();
        let configured = notes.configurations.get(&(launch.package.address.clone(), configuration))?.clone();
        notes.calls.push(Call { configured, read, request, answer, witness, began, ended });
        Some(())
    }

    pub fn finish(&self) -> Tape {
        let Notes { calls, opened_ephemerals, .. } = std::mem::take(&mut *self.notes());
        let mut by_name: BTreeMap<_, Vec<Call>> = BTreeMap::new();
        for call in calls {
            by_name.entry((call.read == Read::Resource, call.witness)).or_default().push(call);
        }
        let reads = by_name.into_iter().map(|(name, calls)| (name, Arc::new(together(calls))));
        Tape { reads: reads.collect(), opened_ephemerals }
    }

    fn notes(&self) -> MutexGuard<'_, Notes> {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Tape {
    pub fn reads_of(&self, address: &Address, object: &Value) -> Option<Arc<Reads<Call>>> {
        self.reads.get(&(address.is_managed(), Witness::of_resource(&address.resource_type, object))).cloned()
    }

    pub fn is_empty(&self) -> bool {
        self.reads.is_empty()
    }
}

/// Of the object and of any warnings. None for a read that failed.
pub(super) fn digest_of_answer(reply: &Reply) -> Option<Digest> {
    let message = reply.clean_message(DIAGNOSTICS)?;
    let mut object = unpacked(value_of(&message, NEW_STATE)?)?;
    sort_keys(&mut object);
    let mut canonical = Vec::new();
    rmpv::encode::write_value_ref(&mut canonical, &object).ok()?;
    let warnings = fields(&message)?.into_iter().filter(|field| field.number == DIAGNOSTICS);
    Some(digest_of(warnings.map(|field| field.value).chain([&canonical[..]])))
}

fn together(mut calls: Vec<Call>) -> Reads<Call> {
    let asked = calls.len();
    let key = |call: &Call| (call.answer, call.configured.digest, call.request.clone());
    calls.sort_by_key(key);
    calls.dedup_by_key(|call| key(call));
    calls.shrink_to_fit();
    let digest = digest_of(calls.iter().flat_map(|call| [&call.answer[..], &call.configured.digest]));
    let bytes = calls.iter().map(|call| call.request.len() + CALL_BYTES).sum();
    Reads { calls, asked, digest: hex::encode(digest), bytes }
}

fn unpacked(dynamic_value: &[u8]) -> Option<ValueRef<'_>> {
    rmpv::decode::read_value_ref(&mut value_of(dynamic_value, MSGPACK)?).ok()
}

/// Providers on the newer framework write a map's keys in any order.
fn sort_keys(value: &mut ValueRef<'_>) {
    match value {
        ValueRef::Array(items) => items.iter_mut().for_each(sort_keys),
        ValueRef::Map(entries) => {
            entries.sort_by(|(left, _), (right, _)| match (left, right) {
                (ValueRef::String(left), ValueRef::String(right)) => left.as_bytes().cmp(right.as_bytes()),
                _ => matches!(left, ValueRef::String(_)).cmp(&matches!(right, ValueRef::String(_))),
            });
            entries.iter_mut().for_each(|(_, value)| sort_keys(value));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use rmpv::Value as Packed;

    use super::*;

    fn field(number: u8, value: &[u8]) -> Vec<u8> {
        [&[number << 3 | 2, value.len() as u8], value].concat()
    }

    /// With a diagnostic of that severity, if it is not 0.
    fn digest(tags: &[(&str, &str)], ports: &[u8], severity: u8) -> Option<Digest> {
        let tags = Packed::Map(tags.iter().map(|(key, value)| ((*key).into(), (*value).into())).collect());
        let ports = Packed::Array(ports.iter().map(|port| (*port).into()).collect());
        let mut object = Vec::new();
        rmpv::encode::write_value(&mut object, &Packed::Array(vec![tags, ports])).unwrap();
        let diagnostic = if severity == 0 { Vec::new() } else { field(2, &[0x08, severity]) };
        digest_of_answer(&Reply::of(&[field(1, &field(1, &object)), diagnostic].concat()))
    }

    #[test]
    fn only_the_order_of_keys_may_differ_between_equal_answers() {
        let recorded = digest(&[("a", "1"), ("b", "2")], &[22, 80], 0);
        assert!(recorded.is_some());
        assert_eq!(digest(&[("b", "2"), ("a", "1")], &[22, 80], 0), recorded);
        assert_ne!(digest(&[("a", "2"), ("b", "1")], &[22, 80], 0), recorded);
        assert_ne!(digest(&[("a", "1"), ("b", "2")], &[80, 22], 0), recorded);
        assert_ne!(digest(&[("a", "1"), ("b", "2")], &[22, 80], 2), recorded, "a new warning");
        assert_eq!(digest(&[("a", "1"), ("b", "2")], &[22, 80], 1), None, "an error");
        assert_eq!(digest_of_answer(&Reply::of(&[])), None, "no object");
    }

    proptest::proptest! {
        #[test]
        fn no_answer_causes_a_panic(bytes in proptest::collection::vec(0..=255u8, 0..48)) {
            let _ = digest_of_answer(&Reply::of(&field(1, &field(1, &bytes))));
        }
    }
}
