//! Fuzzes the parsers that driftd has of its own. `FUZZ_TARGET` says which.
//!
//! The modules below are driftd's files, in the places that their `crate::` paths expect.

#![no_main]

#[allow(dead_code, unused_imports)]
#[path = "../../src/graph/mod.rs"]
mod graph;

#[allow(dead_code)]
#[path = "../../src/drift"]
mod drift {
    pub(crate) use crate::footprint;
    pub mod lifecycle;
    pub mod path;
    pub mod shape;

    // All that the parsers take from modules that would bring in the rest of driftd.
    pub mod cloud {
        pub type Arguments = std::collections::BTreeMap<String, Option<serde_json::Value>>;
    }
    pub mod finding {
        pub const MASK: &str = "(sensitive)";
    }
    pub mod survey {
        pub struct Lookup {
            pub resource_type: String,
            pub name: String,
            pub argument: String,
            pub keys: Option<Vec<String>>,
        }
    }
}

#[allow(dead_code, unused_imports)]
#[path = "../../src/engine"]
mod engine {
    pub mod environment {
        pub type Environment = std::collections::BTreeMap<std::ffi::OsString, std::ffi::OsString>;
    }
    pub mod fastpath {
        pub(crate) use crate::targets::wire as process;
        pub mod schema;
        pub mod wire;
    }
    pub mod hcl;
    pub mod text;
}

#[allow(dead_code)]
mod footprint;

mod targets {
    pub mod hcl;
    pub mod names;
    pub mod state;
    pub mod upload;
    pub mod wire;
}

use std::sync::LazyLock;

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| match std::env::var("FUZZ_TARGET").as_deref() {
    Ok("address") => targets::names::address,
    Ok("path") => targets::names::path,
    Ok("hcl") => targets::hcl::sources,
    Ok("wire") => targets::wire::reply,
    Ok("state") => targets::state::document,
    Ok("upload") => targets::upload::upload,
    other => panic!("FUZZ_TARGET is {other:?}; name a folder of fuzz/seeds"),
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input));
