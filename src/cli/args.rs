//! The commands and their flags. The comments here are the help text.

use std::path::PathBuf;

use clap::{Parser, Subcommand, ValueEnum};

use crate::domain::Severity;

/// Reviews pull requests and local changes with a panel of model agents.
#[derive(Parser)]
#[command(name = "tribunal", version)]
#[command(after_help = "Exit codes: 0 passed, 1 blocked, 2 bad usage, input or settings, 3 incomplete.")]
pub struct Args {
    /// The operator's settings [default: ./tribunal.toml for serve, ~/.config/tribunal/tribunal.toml in a checkout]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the GitHub App: receive webhooks, review pull requests, and post the results
    Serve,
    /// Review the current branch, uncommitted work included
    Review(ReviewArgs),
    /// Show the manifest, the strategy and the estimated cost of a review, without calling a model
    Plan(PlanArgs),
    /// Check settings, or print their schema
    #[command(subcommand)]
    Config(ConfigCommand),
}

#[derive(clap::Args)]
pub struct Target {
    /// The repository
    #[arg(long, value_name = "DIR", default_value = ".")]
    pub repo: PathBuf,
    /// The branch that the change is meant for [default: the remote's default branch, main or master]
    #[arg(long, value_name = "REF")]
    pub base: Option<String>,
    /// The commit to review [default: the working tree]
    #[arg(long, value_name = "REF")]
    pub head: Option<String>,
    /// Take the change from a patch, or from standard input with -
    #[arg(long, value_name = "FILE")]
    pub diff: Option<PathBuf>,
    /// The panel, such as bugs,security
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub agents: Option<Vec<String>>,
}

#[derive(clap::Args)]
pub struct ReviewArgs {
    #[command(flatten)]
    pub target: Target,
    #[arg(long, value_enum, ignore_case = true, default_value_t = ReviewFormat::Text)]
    pub format: ReviewFormat,
    /// Exit with 1 on a finding this severe or worse [default: gate.block_on]
    #[arg(long, value_enum, ignore_case = true, value_name = "SEVERITY")]
    pub fail_on: Option<FailOn>,
    /// Exit with 1 on a risk score above this, from 0 to 1 [default: gate.max_risk]
    #[arg(long, value_name = "SCORE", value_parser = score)]
    pub max_risk: Option<f64>,
}

#[derive(clap::Args)]
pub struct PlanArgs {
    #[command(flatten)]
    pub target: Target,
    #[arg(long, value_enum, ignore_case = true, default_value_t = PlanFormat::Text)]
    pub format: PlanFormat,
}

#[derive(Subcommand)]
pub enum ConfigCommand {
    /// Check a repository's settings, and the operator's if --config names them
    Check {
        /// A repository's settings [default: .github/tribunal.toml and ./tribunal.toml, where they exist]
        file: Option<PathBuf>,
    },
    /// Print the JSON Schema of a repository's settings
    Schema {
        /// Print that of the operator's settings instead
        #[arg(long)]
        operator: bool,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ReviewFormat {
    Text,
    Markdown,
    Json,
    Sarif,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum PlanFormat {
    Text,
    Markdown,
    Json,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum FailOn {
    Critical,
    Important,
    Suggestion,
}

impl From<FailOn> for Severity {
    fn from(level: FailOn) -> Self {
        match level {
            FailOn::Critical => Self::Critical,
            FailOn::Important => Self::Important,
            FailOn::Suggestion => Self::Suggestion,
        }
    }
}

fn score(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|score| (0.0..=1.0).contains(score))
        .ok_or("must be a number from 0 to 1, such as 0.7")
}
