//! One state, under several names.
