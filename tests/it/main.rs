//! Tests of the real program, a file per feature. They build as one binary, with the fakes in `support`.
#![cfg(test)]

mod briefing;
mod budget;
mod check_runs;
mod command_line;
mod conformance;
mod fakes;
mod findings;
mod first_run;
mod github;
mod incomplete;
mod manifest;
mod patches;
mod providers;
mod publish;
mod pull_review;
mod recovery;
mod secrets;
mod strategies;
mod support;
mod tasks;
mod tools;
mod webhook;
mod worktrees;
