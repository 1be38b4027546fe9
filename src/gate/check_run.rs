//! One of the App's check runs on GitHub.

use serde::{Deserialize, Serialize};

use crate::domain::command::Button;
use crate::domain::verdict::Conclusion;

/// Newer runs have higher ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CheckRunId(pub i64);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckRun {
    pub id: CheckRunId,
    pub status: Status,
    /// GitHub does not return the buttons.
    pub output: Output,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    Pending(PendingStatus),
    Done(Conclusion),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum PendingStatus {
    Queued,
    Running,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    pub title: String,
    pub summary: String,
    /// GitHub shows them once the run is finished.
    #[serde(skip)]
    pub buttons: Vec<Button>,
    pub details_url: Option<String>,
}

impl Status {
    pub fn is_done(self) -> bool {
        matches!(self, Self::Done(_))
    }

    /// Whether a required check lets the commit through.
    pub fn passes(self) -> bool {
        matches!(self, Self::Done(conclusion) if conclusion.passes())
    }
}

impl Output {
    pub fn new(title: impl Into<String>, summary: impl Into<String>) -> Self {
        Self { title: title.into(), summary: summary.into(), ..Self::default() }
    }

    /// For a service without a webhook, which never hears of a click.
    pub fn with_commands_for_buttons(self) -> Self {
        let commands: Vec<_> = self.buttons.iter().map(|button| format!("`{}`", button.comment())).collect();
        let advice =
            format!("Re-run has no effect on this check. Comment {} instead.", commands.join(" or "));
        Self { summary: format!("{}\n\n{advice}\n", self.summary.trim_end()), buttons: Vec::new(), ..self }
    }
}
