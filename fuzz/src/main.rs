//! Fuzzes the parsers that driftd has of its own. `FUZZ_TARGET` says which.

#![no_main]

mod targets {
    pub mod audit;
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
    Ok("audit") => targets::audit::document,
    Ok("hcl") => targets::hcl::sources,
    Ok("wire") => targets::wire::reply,
    Ok("state") => targets::state::document,
    Ok("upload") => targets::upload::upload,
    other => panic!("FUZZ_TARGET is {other:?}; name a folder of fuzz/seeds"),
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input));
