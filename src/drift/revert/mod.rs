//! What may be written, and what became of it.

pub mod approval;
pub mod field_managers;
pub mod gate;
pub mod obstacles;
pub mod offers;
pub mod outcome;
pub mod policy;
pub mod rejection;
pub mod removal;
