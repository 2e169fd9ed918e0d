//! Objects that cannot be read, and that a provider takes for gone.
