//! Replies arrive as streams, on every wire format.
