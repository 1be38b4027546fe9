//! Requests that share a prefix pay for it once, on every wire format.
