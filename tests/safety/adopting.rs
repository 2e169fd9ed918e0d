//! Code that several workspaces or stacks use.
