//! What people are shown is what was used.
