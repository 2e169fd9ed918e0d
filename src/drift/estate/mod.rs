//! What reaches beyond one stack: where objects are, and what selects on their tags.

pub mod bearing;
pub mod cloud;
pub mod selectors;
pub mod survey;
