//! The flags of `cases`, `eval` and `evolve`. The comments here are the help text.

use std::path::PathBuf;

use super::Format;
use crate::domain::DepthSetting;

#[derive(clap::Args)]
pub struct CasesArgs {
    /// How many escaped bugs to look for, starting from the latest fix
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=10_000))]
    pub escaped: u16,
    /// The repository
    #[arg(long, value_name = "DIR", default_value = ".")]
    pub repo: PathBuf,
    /// The branch [default: the remote's default branch, main or master]
    #[arg(long, value_name = "REF")]
    pub base: Option<String>,
    /// Take only the fixes and reverts that name their change, even if a model is configured
    #[arg(long, conflicts_with_all = ["max_usd", "max_tokens"])]
    pub no_model: bool,
    /// Dollars for the model [default: budget.max_usd]
    #[arg(long, value_name = "USD", value_parser = dollars)]
    pub max_usd: Option<f64>,
    /// Tokens for the model [default: budget.max_tokens]
    #[arg(long, value_name = "N")]
    pub max_tokens: Option<u64>,
}

#[derive(clap::Args)]
pub struct EvalArgs {
    /// JSON Lines, AACR-Bench's JSON, or settings with [[cases]]
    #[arg(value_name = "CASES", required_unless_present = "history", conflicts_with_all = ["history", "repo", "base"])]
    pub cases: Option<PathBuf>,
    /// Replay the last N changes that were merged, to see what would have been blocked
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=10_000), conflicts_with_all = ["judge", "clones"])]
    pub history: Option<u16>,
    /// The repository, for --history [default: .]
    #[arg(long, value_name = "DIR")]
    pub repo: Option<PathBuf>,
    /// The branch, for --history [default: the remote's default branch, main or master]
    #[arg(long, value_name = "REF")]
    pub base: Option<String>,
    /// Repository settings to review under [default: those at each case's base, or at the branch's tip]
    #[arg(long, value_name = "FILE")]
    pub settings: Option<PathBuf>,
    /// The panel, such as bugs,security
    #[arg(long, value_name = "NAMES", value_delimiter = ',', conflicts_with = "compare")]
    pub agents: Option<Vec<String>>,
    /// How thoroughly to review; several, such as quick,standard, are shown side by side [default: review.depth]
    #[arg(long, value_enum, ignore_case = true, value_name = "DEPTHS", value_delimiter = ',')]
    pub depth: Vec<DepthSetting>,
    /// Review every case N times, to show how much the scores vary
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=20))]
    pub repeat: u8,
    /// Other repository settings, to show side by side
    #[arg(long, value_name = "FILE")]
    pub compare: Option<PathBuf>,
    /// Other operator's settings, such as another model, to show side by side
    #[arg(long, value_name = "FILE")]
    pub compare_config: Option<PathBuf>,
    #[command(flatten)]
    pub eval_options: EvalOptions,
    #[arg(long, value_enum, ignore_case = true, default_value_t = Format::Text)]
    pub format: Format,
}

/// How cases are run and judged.
#[derive(clap::Args)]
pub struct EvalOptions {
    /// Match by meaning as well as by location, with this one of the operator's models, such as default
    #[arg(long, value_name = "MODEL")]
    pub judge: Option<String>,
    /// Dollars for all cases, resumed runs included [default: budget.daily_usd]
    #[arg(long, value_name = "USD", value_parser = dollars)]
    pub max_usd: Option<f64>,
    /// Tokens for all cases, resumed runs included [default: budget.daily_tokens]
    #[arg(long, value_name = "N")]
    pub max_tokens: Option<u64>,
    /// A folder of clones, as OWNER/NAME or NAME, to use instead of fetching
    #[arg(long, value_name = "DIR")]
    pub clones: Option<PathBuf>,
    /// How many cases to review at once, as far as the budget allows [default: 4]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=32))]
    pub jobs: Option<u8>,
    /// Start over, instead of resuming an unfinished run
    #[arg(long)]
    pub fresh: bool,
}

#[derive(clap::Args)]
pub struct EvolveArgs {
    /// Files that `review` or `eval` printed as JSON, folders of them, or ids of the service's tasks
    #[arg(value_name = "REPORT|TASK", required_unless_present_any = ["recent", "apply"])]
    pub sources: Vec<PathBuf>,
    /// Take this repository's latest reviews from the service's database
    #[arg(long, value_name = "OWNER/NAME")]
    pub recent: Option<String>,
    /// How many, for --recent
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=1000))]
    pub limit: u32,
    /// The checkout whose .github/tribunal.toml is meant [default: .]
    #[arg(long, value_name = "DIR")]
    pub repo: Option<PathBuf>,
    /// The file of proposals
    #[arg(long, value_name = "FILE", default_value = "tribunal-proposals.md")]
    pub output: PathBuf,
    /// Make the change of proposal N of that file, and call no model
    #[arg(long, value_name = "N", conflicts_with_all = ["sources", "recent", "cases"])]
    pub apply: Option<usize>,
    /// Score these cases before and after each proposal
    #[arg(long, value_name = "FILE")]
    pub cases: Option<PathBuf>,
    #[command(flatten)]
    pub eval_options: EvalOptions,
    #[arg(long, value_enum, ignore_case = true, default_value_t = Format::Text)]
    pub format: Format,
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|usd: &f64| usd.is_finite() && *usd >= 0.0).ok_or("must be a number, such as 20")
}
