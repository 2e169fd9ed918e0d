//! Tags and labels that something selects on.
