//! Tribunal reviews pull requests with a panel of model agents.
//!
//! The crate's only API is the program itself, so that its inside stays free to change.

mod agent;
mod change;
mod config;
mod domain;
mod git;
mod github;
mod http;
mod llm;
mod process;
mod service;
mod store;
mod telemetry;
