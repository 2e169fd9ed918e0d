//! Every decision: what differs, what it means, how bad it is, and what may be done about it.
//! Pure: no I/O, clock or randomness. It imports only `graph`.

pub mod alert;
pub mod finding;
pub mod lifecycle;
pub mod path;
pub mod rules;
