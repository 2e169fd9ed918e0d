//! The nouns that every layer shares: findings, their evidence, holds and reports.

pub mod evidence;
pub mod finding;
pub mod hold;
pub mod path;
pub mod report;
pub mod values;
