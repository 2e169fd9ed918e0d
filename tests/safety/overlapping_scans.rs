//! Scans that overlap, or that lose their lease.
