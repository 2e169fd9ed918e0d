//! Objects that no state manages, and the lists that find them.

mod aws;
mod sessions;
