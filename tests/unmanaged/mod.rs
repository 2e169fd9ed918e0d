//! Objects that no state manages, and the lists that find them.

mod adopt;
mod aws;
mod kubernetes;
mod outputs;
mod runs;
mod sessions;
