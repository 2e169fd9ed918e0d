//! fastpath.
