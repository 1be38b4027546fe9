//! The code around a change, and how its parts relate to each other.
