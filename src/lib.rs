//! Tribunal reviews pull requests with a panel of model agents.
//!
//! The crate's only API is the program itself, so that its inside stays free to change.

mod agent;
mod change;
mod config;
mod domain;
mod github;
mod llm;
mod store;
