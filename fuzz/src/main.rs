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
}

#[allow(dead_code, unused_imports)]
#[path = "../../src/engine"]
mod engine {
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
