//! Tribunal reviews pull requests with a panel of model agents.
//!
//! The crate's only API is the program itself, so that its inside stays free to change.

mod agent;
mod app;
mod change;
mod cli;
mod config;
mod domain;
mod eval;
mod evolve;
mod fix;
mod gate;
mod git;
mod github;
mod http;
mod jobs;
mod llm;
mod lockfile;
mod notion;
mod process;
mod publish;
mod queue;
mod registry;
mod render;
mod review;
mod service;
mod store;
mod telemetry;
mod tls;

/// Runs the `tribunal` program with the arguments and the environment of this process.
pub fn main() -> std::process::ExitCode {
    cli::main()
}
