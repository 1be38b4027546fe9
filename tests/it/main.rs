//! Tests of the real program, a file per feature. They build as one binary, with the fakes in `support`.
#![cfg(test)]

mod approvals;
mod briefing;
mod budget;
mod catch_up;
mod check_runs;
mod command_line;
mod commands;
mod conformance;
mod fakes;
mod findings;
mod first_run;
mod github;
mod incomplete;
mod installations;
mod layers;
mod ledger;
mod manifest;
mod merge_queue;
mod patches;
mod providers;
mod publish;
mod pull_review;
mod recovery;
mod repository_settings;
mod secrets;
mod shared_heads;
mod strategies;
mod support;
mod tasks;
mod tools;
mod waiting;
mod waivers;
mod webhook;
mod week;
mod worktrees;
