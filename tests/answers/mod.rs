//! Adopting, pull requests, reverting, removing and rejecting, on code as teams write it.
