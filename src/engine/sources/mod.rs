//! Where a stack's code comes from: a repository, or a search under a folder.

pub mod discovery;
pub mod git;
