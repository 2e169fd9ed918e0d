//! The `Configure` requests that a relay saw, and what the engine then asked of each configuration.
//!
//! A request does not say which `provider` block it came from. The resources that were read with it do.
//! Requests hold credentials, and are kept in memory only.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use bytes::Bytes;
use rmpv::ValueRef;
use serde::Deserialize;
use serde_json::Value;

use super::cache::{Digest, digest_of};
use super::process::Launch;
use super::wire::{unframed, value_of};

const TYPE_NAME: u64 = 1;
const RAW_STATE: u64 = 3;
const RAW_JSON: u64 = 1;

/// One configuration of one provider, in one run of the engine.
#[derive(Clone)]
pub struct Capture {
    pub(super) launch: Arc<Launch>,
    /// The body of the call.
    pub(super) request: Bytes,
    pub witnesses: BTreeSet<Witness>,
    pub taken: Instant,
}

/// What a call and a state both say of a resource. Two resources can have the same.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Witness(Digest);

/// One relay's, by the digest of the request.
#[derive(Default)]
pub struct Captures(Mutex<BTreeMap<Digest, Capture>>);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Names {
    id: Value,
    arn: Value,
    region: Value,
}

impl Witness {
    pub fn of_resource(resource_type: &str, attributes: &Value) -> Witness {
        Witness::named(resource_type.as_bytes(), &Names::deserialize(attributes).unwrap_or_default())
    }

    /// The engine sends nothing of a data source's state.
    pub fn of_data_source(name: &str) -> Witness {
        Witness(digest_of([name.as_bytes()]))
    }

    /// From the object as the plugin protocol has it.
    pub(super) fn of_packed(resource_type: &[u8], object: &ValueRef<'_>) -> Witness {
        let entries = if let ValueRef::Map(entries) = object { &entries[..] } else { &[] };
        let name = |name: &str| match entries.iter().find(|(key, _)| *key == name.into()) {
            Some((_, ValueRef::String(text))) => text.as_str().into(),
            Some((_, ValueRef::Integer(number))) => number.as_i64().into(),
            _ => Value::Null,
        };
        Witness::named(resource_type, &Names { id: name("id"), arn: name("arn"), region: name("region") })
    }

    fn named(resource_type: &[u8], Names { id, arn, region }: &Names) -> Witness {
        let [id, arn, region] =
            [id, arn, region].map(|name| if name.is_string() || name.is_i64() { name } else { &Value::Null });
        Witness(digest_of([resource_type, format!("{id} {arn} {region}").as_bytes()]))
    }

    fn in_call(method: &str, body: &[u8]) -> Option<Witness> {
        let field = |number| value_of(unframed(body)?, number);
        match method {
            // The engine has every resource upgraded before it is read, whatever its version.
            "UpgradeResourceState" => {
                let names = serde_json::from_slice(value_of(field(RAW_STATE)?, RAW_JSON)?).ok()?;
                Some(Witness::named(field(TYPE_NAME)?, &names))
            }
            "ReadDataSource" => Some(Witness::of_data_source(str::from_utf8(field(TYPE_NAME)?).ok()?)),
            _ => None,
        }
    }
}

impl Capture {
    pub(super) fn new(launch: Arc<Launch>, request: Bytes) -> Capture {
        Capture { launch, request, witnesses: BTreeSet::new(), taken: Instant::now() }
    }

    /// Such as `registry.terraform.io/hashicorp/aws`.
    pub fn provider(&self) -> &str {
        &self.launch.package.address
    }
}

impl Captures {
    pub fn note_configure(&self, launch: &Launch, configuration: Digest, request: Bytes) {
        // The fleet keeps a process for as long as the relay's own launch lives.
        let capture = || Capture::new(Arc::new(launch.again(launch.environment.clone())), request);
        self.locked().entry(configuration).or_insert_with(capture);
    }

    pub fn note_call(&self, configuration: &Digest, method: &str, body: &[u8]) {
        if let Some(witness) = Witness::in_call(method, body)
            && let Some(capture) = self.locked().get_mut(configuration)
        {
            capture.witnesses.insert(witness);
        }
    }

    pub fn take(&self) -> Vec<Capture> {
        std::mem::take(&mut *self.locked()).into_values().collect()
    }

    fn locked(&self) -> MutexGuard<'_, BTreeMap<Digest, Capture>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
