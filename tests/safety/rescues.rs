//! Applies that end badly.
