//! Objects and elements that another resource manages.
