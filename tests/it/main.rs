//! Tests of the real program, a file per feature. They build as one binary, with the fakes in `support`.
#![cfg(test)]

mod budget;
mod conformance;
mod check_runs;
mod fakes;
mod first_run;
mod patches;
mod github;
mod providers;
mod publish;
mod pull_review;
mod recovery;
mod secrets;
mod support;
mod tasks;
mod tools;
mod webhook;
mod worktrees;
