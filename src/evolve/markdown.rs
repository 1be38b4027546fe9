//! Proposals as a Markdown file, from which one can later be applied.

use super::{Edit, EvolveReport, ProposedEdit};
use crate::config::SETTINGS_PATH;
use crate::domain::text::count;
use crate::render::{cost, fenced, line, sanitize, table};

/// The first line of every proposals file. A file without it is never overwritten.
pub const HEADING: &str = "# Tribunal's proposals";

/// Starts the line that stores a proposal's edit. Model text and diffs can never start a line with it.
fn marker(number: usize) -> String {
    format!("<!-- tribunal:proposal {number} ")
}

impl EvolveReport {
    pub fn markdown(&self) -> String {
        let reviews = match (self.runs, self.misses) {
            (runs, 0) => count(runs, "review"),
            (0, misses) => count(misses, "missed finding"),
            (runs, misses) => format!("{} and {}", count(runs, "review"), count(misses, "missed finding")),
        };
        let opening = match self.proposals.len() {
            0 => format!("The evidence of {reviews} supports no change to `{SETTINGS_PATH}`."),
            _ => format!(
                "These changes to `{SETTINGS_PATH}` rest on {reviews}. None has been made: `tribunal evolve --apply N` makes one. A confidence is the model's own estimate."
            ),
        };
        let mut blocks = vec![HEADING.to_owned(), opening];
        blocks.extend(self.proposals.iter().map(section));
        if !self.dropped.is_empty() {
            let entries =
                self.dropped.iter().map(|it| format!("- {}: {}.", line(&it.title), line(&it.reason)));
            blocks.push(format!("## Dropped\n\n{}", Vec::from_iter(entries).join("\n")));
        }
        blocks.extend(self.notices.iter().map(|notice| line(notice)));
        blocks.push(format!("Proposing cost {}.\n", cost(&self.usage)));
        blocks.join("\n\n")
    }
}

fn section(ProposedEdit { proposal, edit, .. }: &ProposedEdit) -> String {
    let narrows = if proposal.narrows { " **This narrows the review: it may report less.**" } else { "" };
    let evidence: Vec<_> = proposal.evidence.iter().map(|fact| format!("- {}", line(fact))).collect();
    let mut blocks = vec![
        format!("## {}. {}", proposal.number, line(&proposal.title)),
        format!("Kind: {}. Confidence: {:.2}.{narrows}", proposal.kind, proposal.confidence),
        sanitize(&proposal.reason, None),
        format!("Evidence:\n\n{}", evidence.join("\n")),
        fenced("diff", proposal.diff.trim_end_matches('\n')),
    ];
    if let Some(figures) = &proposal.figures {
        let heading = ["On the cases", "Before", "After"].map(str::to_owned);
        blocks.push(table(&[heading].into_iter().chain(figures.rows()).map(Vec::from).collect::<Vec<_>>()));
    }
    let edit = serde_json::json!(edit).to_string().replace('>', "\\u003e");
    blocks.push(format!("{}{edit} -->", marker(proposal.number)));
    blocks.join("\n\n")
}

/// The edit of the proposal with this number.
pub fn read_edit(markdown: &str, number: usize) -> Result<Edit, String> {
    let json =
        markdown.lines().find_map(|line| line.strip_prefix(&marker(number))?.trim_end().strip_suffix("-->"));
    let json = json.ok_or_else(|| format!("there is no proposal {number}"))?;
    serde_json::from_str(json)
        .map_err(|error| format!("proposal {number} is not a change that can be proposed: {error}"))
}
