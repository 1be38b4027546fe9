//! Gives reviews that are on GitHub already their latest wording. Their events stay as they are.

use super::history::History;
use super::marker::Marker;
use super::plan::{Plan, comment};
use super::threads::thread_of;
use crate::domain::PullNumber;
use crate::domain::document::{Document, Edits};
use crate::github::{Client, Error, ReviewState};
use crate::render::Links;

/// A round without news posts no review, so edits to `latest` go to the reviews of earlier rounds: a finding's to each
/// review that has it, and the rest to the newest. `rounds` are the pull request's reports, oldest first.
///
/// Safe to repeat: only what differs is written. False if the App has no review on the pull request.
pub async fn reword(
    client: &Client,
    pull: PullNumber,
    latest: &Document,
    rounds: &[Document],
) -> Result<bool, Error> {
    let (reviews, comments) = tokio::try_join!(client.own_reviews(pull), client.own_thread_comments(pull))?;
    let links = Links::to(client.web_url());
    let edits = latest.edits();
    let plan = Plan::of(latest, links.clone());
    for finding in plan.report.review.findings.iter().filter(|it| edits.findings.contains_key(it.id.as_str()))
    {
        let first =
            thread_of(&comments, &finding.id).and_then(|id| comments.iter().find(|comment| comment.id == id));
        let body =
            comment(finding, finding.location.anchor.unwrap_or(finding.location.lines), &plan.links).body;
        if let Some(first) = first.filter(|first| first.body != body) {
            client.edit_thread_comment(first.id, &body).await?;
        }
    }

    let mut is_newest = true;
    for (index, posted) in reviews.iter().enumerate().rev().filter(|(_, it)| it.state != ReviewState::Pending)
    {
        let Some(old_body) = &posted.body else { continue };
        let Some(at) = rounds.iter().position(|it| Marker::review(&it.marker).ends(old_body)) else {
            continue;
        };
        let round = &rounds[at];
        let was_edited = |id: &str| latest.revisions.iter().any(|it| it.edits.findings.contains_key(id));
        let has_edited_finding = round.report.review.findings.iter().any(|it| was_edited(it.id.as_str()));
        if !is_newest && !has_edited_finding {
            continue;
        }
        let mut new_edits =
            Edits { links: rounds[at..].iter().flat_map(|it| it.edits().links).collect(), ..round.edits() };
        new_edits.findings.extend(edits.findings.clone());
        // The latest round decides what is left out, and it has no edit for a finding that was put back.
        for (id, edit) in &mut new_edits.findings {
            edit.omitted = edits.findings.get(id).and_then(|edit| edit.omitted);
        }
        if std::mem::take(&mut is_newest) {
            new_edits.strengths = last_edit(&rounds[at..], |edits| &edits.strengths);
            new_edits.recommendation = last_edit(&rounds[at..], |edits| &edits.recommendation);
        }
        let plan = Plan::of(&round.clone().with_edits(new_edits), links.clone());
        let in_threads =
            plan.report.review.findings.iter().filter(|it| thread_of(&comments, &it.id).is_some());
        let body = plan.body(&History::of(&reviews[..index]), in_threads.collect());
        if *old_body != body {
            client.edit_review(pull, posted.id, &body).await?;
        }
    }
    Ok(!is_newest)
}

/// A push ends the edits to these parts, which must not take them out of the review that has them. So the last round
/// in which someone edited the part decides.
fn last_edit<T: Clone>(rounds: &[Document], part: impl Fn(&Edits) -> &Option<T>) -> Option<T> {
    let round = rounds.iter().rfind(|round| round.revisions.iter().any(|it| part(&it.edits).is_some()))?;
    part(&round.edits()).clone()
}
