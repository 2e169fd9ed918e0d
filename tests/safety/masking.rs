//! What is masked, and what is not.
