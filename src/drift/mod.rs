//! Every decision: what differs, what it means, how bad it is, and what may be done about it.
//! Pure: no I/O, clock or randomness. It imports only `graph`.

pub mod alert;
pub mod alias;
pub mod approval;
pub mod cloud;
pub mod compare;
pub mod configuration;
pub mod evidence;
pub mod finding;
pub mod footprint;
pub mod gate;
pub mod hold;
pub mod judge;
pub mod lens;
pub mod lifecycle;
pub mod markdown;
pub mod outcome;
pub mod outline;
pub mod overlap;
pub mod path;
pub mod plan;
pub mod policy;
pub mod rating;
pub mod report;
pub mod rules;
pub mod secrets;
pub mod selectors;
pub mod shape;
pub mod survey;
pub mod text;
pub mod values;
