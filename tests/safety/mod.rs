//! The first promises, on estates that try them hard: no harm, no false silence, and no leak.

mod adopting;
mod credentials;
mod masking;
mod neighbours;
mod overlapping_scans;
mod owners;
mod rescues;
mod resealing;
mod selectors;
mod states;
mod unreadable;
mod vouchers;
