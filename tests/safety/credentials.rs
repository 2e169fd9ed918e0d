//! The credentials that a stack names are the ones that it gets.
