//! The commands and their flags. The comments here are the help text.

mod evaluation;

use std::path::PathBuf;

use clap::builder::PossibleValue;
use clap::{Parser, Subcommand, ValueEnum};

pub use self::evaluation::{CasesArgs, EvalArgs, EvalOptions, EvolveArgs};
use crate::domain::{DepthSetting, PullNumber, RepoName, Severity};

/// Reviews pull requests and local changes with a panel of model agents.
#[derive(Parser)]
#[command(name = "tribunal", version)]
#[command(after_help = "Exit codes: 0 passed, 1 blocked, 2 bad usage, input or settings, 3 incomplete.")]
pub struct Args {
    /// The operator's settings [default: ./tribunal.toml for serve, worker, doctor and backup, ~/.config/tribunal/tribunal.toml in a checkout]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the GitHub App: receive webhooks or poll, review pull requests, and post the results
    Serve {
        /// Take webhooks and serve the dashboard, and leave the tasks to `tribunal worker`
        #[arg(long)]
        no_worker: bool,
    },
    /// Run the service's tasks, beside `serve --no-worker` and any number of other workers
    Worker,
    /// Review the current branch, uncommitted work included
    Review(ReviewArgs),
    /// Show the manifest, the strategy, the depth and the estimated cost of a review, without calling a model
    Plan(PlanArgs),
    /// Print a pull request's open findings, from the service at TRIBUNAL_URL with the token in TRIBUNAL_TOKEN
    Findings(FindingsArgs),
    /// Fix what a review finds, under the repository's tests and another model family's review
    Fix(FixArgs),
    /// Write and run a test of each finding, to see whether it is real; no file of yours changes
    Prove(ProveArgs),
    /// Have a model of another family than the implementer's judge the change against a contract
    CrossReview(CrossReviewArgs),
    /// Find merged changes that later needed a fix, and print them as cases for `eval`
    Cases(CasesArgs),
    /// Score reviews against cases with known defects, or replay a branch's history; nothing is posted
    Eval(EvalArgs),
    /// Propose changes to .github/tribunal.toml, from past reviews and what people did with them
    Evolve(EvolveArgs),
    /// Check all that the service needs, or in a checkout all that `review` needs, and say what to fix
    Doctor,
    /// Copy the service's SQLite database, also while the service runs
    Backup {
        /// The new file
        file: PathBuf,
    },
    /// Check settings, or print their schema
    #[command(subcommand)]
    Config(ConfigCommand),
}

#[derive(clap::Args)]
pub struct Range {
    /// The repository
    #[arg(long, value_name = "DIR", default_value = ".")]
    pub repo: PathBuf,
    /// The branch that the change is meant for [default: the remote's default branch, main or master]
    #[arg(long, value_name = "REF")]
    pub base: Option<String>,
    /// The commit to review [default: the working tree]
    #[arg(long, value_name = "REF")]
    pub head: Option<String>,
}

#[derive(clap::Args)]
pub struct Target {
    #[command(flatten)]
    pub range: Range,
    /// Take the change from a patch, or from standard input with -
    #[arg(long, value_name = "FILE")]
    pub diff: Option<PathBuf>,
    /// The panel, such as bugs,security
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub agents: Option<Vec<String>>,
    /// How thoroughly to review [default: review.depth]
    #[arg(long, value_enum, ignore_case = true)]
    pub depth: Option<DepthSetting>,
    /// Repository settings to review under [default: .github/tribunal.toml at the base]
    #[arg(long, value_name = "FILE")]
    pub settings: Option<PathBuf>,
}

impl ValueEnum for DepthSetting {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Auto, Self::Quick, Self::Standard, Self::Deep]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(match self {
            Self::Auto => PossibleValue::new("auto").help("By what the change holds"),
            Self::Quick => PossibleValue::new("quick").help("One reviewer, and verification"),
            Self::Standard => {
                PossibleValue::new("standard").help("Line-by-line sweeps, the panel, and verification")
            }
            Self::Deep => PossibleValue::new("deep").help("Also whole files and further sweeps"),
        })
    }
}

#[derive(clap::Args)]
pub struct ReviewArgs {
    #[command(flatten)]
    pub target: Target,
    #[arg(long, value_enum, ignore_case = true, default_value_t = ReviewFormat::Text)]
    pub format: ReviewFormat,
    /// Exit with 1 on a finding this severe or worse [default: gate.block_on]
    #[arg(long, value_enum, ignore_case = true, value_name = "SEVERITY")]
    pub fail_on: Option<Severity>,
    /// Exit with 1 on a risk score above this, from 0 to 1 [default: gate.max_risk]
    #[arg(long, value_name = "SCORE", value_parser = score)]
    pub max_risk: Option<f64>,
    /// Remember this branch's findings and reviewed code, so that the next such review reads only what has changed
    #[arg(long, conflicts_with = "diff")]
    pub incremental: bool,
    /// Review this pull request, and post a review and a commit status with the token in GITHUB_TOKEN
    #[arg(long, value_name = "OWNER/NAME#N", value_parser = pull_request, conflicts_with = "diff")]
    pub post: Option<(RepoName, PullNumber)>,
}

#[derive(clap::Args)]
pub struct PlanArgs {
    #[command(flatten)]
    pub target: Target,
    #[arg(long, value_enum, ignore_case = true, default_value_t = Format::Text)]
    pub format: Format,
}

#[derive(clap::Args)]
pub struct FindingsArgs {
    /// The pull request, such as acme/shop#42
    #[arg(value_name = "OWNER/NAME#N", value_parser = pull_request)]
    pub pull: (RepoName, PullNumber),
    #[arg(long, value_enum, ignore_case = true, default_value_t = FindingsFormat::Text)]
    pub format: FindingsFormat,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum FindingsFormat {
    Text,
    Json,
}

#[derive(clap::Args)]
pub struct FindingChoice {
    /// Ids of findings, or the lowest severity to take [default: all findings]
    #[arg(value_name = "ID|SEVERITY")]
    pub findings: Vec<String>,
    #[command(flatten)]
    pub range: Range,
    /// Take the findings from the JSON of an earlier review, cross-review or proof [default: review first]
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    /// Start from the findings of `review --incremental` [default: only if they include every id given]
    #[arg(long, conflicts_with = "report")]
    pub incremental: bool,
}

#[derive(clap::Args)]
pub struct ProveArgs {
    #[command(flatten)]
    pub choice: FindingChoice,
    #[arg(long, value_enum, ignore_case = true, default_value_t = Format::Text)]
    pub format: Format,
}

#[derive(clap::Args)]
pub struct FixArgs {
    #[command(flatten)]
    pub choice: FindingChoice,
    /// The new branch [default: tribunal/fix-COMMIT]
    #[arg(long, value_name = "NAME", conflicts_with = "patch")]
    pub branch: Option<String>,
    /// Write a patch instead of making a branch
    #[arg(long, value_name = "FILE")]
    pub patch: Option<PathBuf>,
    #[arg(long, value_enum, ignore_case = true, default_value_t = Format::Text)]
    pub format: Format,
}

#[derive(clap::Args)]
pub struct CrossReviewArgs {
    #[command(flatten)]
    pub range: Range,
    /// What the change must do, or - for standard input [default: the commit messages]
    #[arg(long, value_name = "FILE")]
    pub contract: Option<PathBuf>,
    /// The family of the model that wrote the change, such as anthropic; commit trailers add to it
    #[arg(long, value_name = "FAMILY")]
    pub implementer: Option<String>,
    #[arg(long, value_enum, ignore_case = true, default_value_t = Format::Text)]
    pub format: Format,
}

#[derive(Subcommand)]
pub enum ConfigCommand {
    /// Check a repository's settings, and the operator's if --config names them
    Check {
        /// A repository's settings [default: .github/tribunal.toml, ./tribunal.toml and ~/.config/tribunal/tribunal.toml, where they exist]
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
    Reviewbench,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Text,
    Markdown,
    Json,
}

impl Format {
    pub fn choose(self, markdown: &str, json: &impl serde::Serialize) -> serde_json::Result<String> {
        match self {
            Self::Text => Ok(crate::render::plain_text(markdown)),
            Self::Markdown => Ok(markdown.to_owned()),
            Self::Json => serde_json::to_string_pretty(json),
        }
    }
}

impl ValueEnum for Severity {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Critical, Self::Important, Self::Suggestion]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(match self {
            Self::Critical => "critical",
            Self::Important => "important",
            Self::Suggestion => "suggestion",
        }))
    }
}

fn pull_request(text: &str) -> Result<(RepoName, PullNumber), &'static str> {
    let parse = || {
        let (repository, number) = text.trim().split_once('#')?;
        Some((repository.parse().ok()?, PullNumber(number.parse::<u32>().ok()?.into())))
    };
    parse().ok_or("it is not a pull request; write it as OWNER/NAME#NUMBER")
}

fn score(text: &str) -> Result<f64, &'static str> {
    let score = text.parse().ok().filter(|score| (0.0..=1.0).contains(score));
    score.ok_or("must be a number from 0 to 1, such as 0.7")
}
