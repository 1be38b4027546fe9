//! What a model that edits files starts with: its tools, the maintainers' guidance, and the contract.

use minijinja::context;

use super::FixContext;
use crate::agent::prompts::{self, excerpt, fence, quote_lines};
use crate::agent::{Answer, Deadline, Repository, Runner};
use crate::domain::Stage;
use crate::git::{self, Draft};
use crate::review::Guidance;

/// The runner of a model that edits `draft` and answers with a `T`, and its briefing.
pub async fn prepare<T: Answer>(
    context: &FixContext<'_>,
    draft: &Draft,
    system: &str,
    contract: &str,
    deadline: &Deadline,
) -> Result<(Runner, String), git::Error> {
    let FixContext { checkout, policy, .. } = *context;
    let change = context.change().await?;
    let paths: Vec<_> = change.files().iter().map(|file| file.path.clone()).collect();
    let guidance = Guidance::load(checkout, policy, &change).await?.for_paths(&paths).join("\n\n");
    let repository = Repository::to_edit(draft.clone(), change);
    let runner = context.runner::<T>(context.models.clone(), Some(repository), system, deadline);
    let room = runner.max_prompt_bytes(Stage::Fixer);
    let files: String = paths.iter().map(|path| format!("- {path}\n")).collect();
    let briefing = prompts::FIXER_BRIEFING.fill(context! {
        guidance => excerpt(&guidance, room / 4),
        files => fence(&excerpt(&files, room / 16)),
        contract => fence(&quote_lines(contract)),
    });
    Ok((runner, briefing))
}
