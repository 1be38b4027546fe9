//! Gives a review that is on GitHub already its latest wording. Its event, and the check, stay as they are.

use super::history::History;
use super::plan::{Plan, comment};
use super::threads::thread_of;
use crate::domain::{Finding, PullNumber};
use crate::github::{Client, Error, ReviewState};

/// Safe to repeat: only what differs is written. False if some edit has no place to go, because this round had no
/// news and so posted no review.
pub async fn reword(client: &Client, pull: PullNumber, plan: &Plan) -> Result<bool, Error> {
    let (reviews, comments) = tokio::try_join!(client.own_reviews(pull), client.own_thread_comments(pull))?;
    for finding in plan.report.review.findings.iter().filter(|finding| plan.reworded.contains(&finding.id)) {
        let first =
            thread_of(&comments, &finding.id).and_then(|id| comments.iter().find(|comment| comment.id == id));
        let body =
            comment(finding, finding.location.anchor.unwrap_or(finding.location.lines), &plan.links).body;
        if let Some(first) = first.filter(|first| first.body != body) {
            client.edit_thread_comment(first.id, &body).await?;
        }
    }
    let is_it = |body: &Option<String>| body.as_deref().is_some_and(|body| plan.marker.ends(body));
    let at = reviews.iter().position(|review| review.state != ReviewState::Pending && is_it(&review.body));
    let Some((earlier, [posted, ..])) = at.map(|at| reviews.split_at(at)) else {
        let is_threaded =
            |it: &Finding| !plan.reworded.contains(&it.id) || thread_of(&comments, &it.id).is_some();
        return Ok(!plan.has_general_edits && plan.report.review.findings.iter().all(is_threaded));
    };
    let in_threads = plan.report.review.findings.iter().filter(|it| thread_of(&comments, &it.id).is_some());
    let body = plan.body(&History::of(earlier), in_threads.collect());
    if posted.body.as_ref() != Some(&body) {
        client.edit_review(pull, posted.id, &body).await?;
    }
    Ok(true)
}
