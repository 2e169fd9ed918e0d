//! The nouns that every layer shares: findings, their evidence, holds and reports.

pub mod absorption;
pub mod addition;
pub mod answers;
pub mod attribution;
pub mod closing;
pub mod coverage;
pub mod description;
pub mod destruction;
pub mod evidence;
pub mod finding;
pub mod hold;
pub mod listed;
pub mod packed;
pub mod path;
pub mod piece;
pub mod places;
pub mod provenance;
pub mod report;
pub mod stored;
pub mod unmanaged;
pub mod values;
pub mod window;
