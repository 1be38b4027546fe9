//! Reviews, from pending to submitted, deleted or dismissed.

use serde_json::{Value, json};

use super::anchors;
use super::auth::WORKFLOW_BOT;
use super::http::{Call, Outcome, Reply, check_length};
use super::pulls::{self, PullRequest};
use super::state::{Repository, State, now, user};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ReviewState {
    Pending,
    Commented,
    Approved,
    ChangesRequested,
    Dismissed,
}

#[derive(Clone, Debug)]
pub struct Review {
    pub id: u64,
    pub pull: u64,
    pub author: String,
    pub commit: String,
    pub state: ReviewState,
    pub body: String,
    /// The message with which it was dismissed.
    pub dismissal: Option<String>,
    submitted_at: Option<String>,
}

impl Repository {
    fn review_mut(&mut self, id: u64) -> &mut Review {
        self.reviews.iter_mut().find(|review| review.id == id).unwrap()
    }

    pub(super) fn has_pending_review(&self, pull: u64, author: &str) -> bool {
        self.reviews
            .iter()
            .any(|it| it.pull == pull && it.author == author && it.state == ReviewState::Pending)
    }
}

impl State {
    /// Starts a pending review of a pull request's head, and returns its id.
    pub fn start_review(&mut self, repo: u64, pull: u64, author: &str, body: &str) -> u64 {
        let id = self.next_id();
        let repo = self.repo_mut(repo);
        repo.reviews.push(Review {
            id,
            pull,
            author: author.into(),
            commit: repo.pull(pull).head.clone(),
            state: ReviewState::Pending,
            body: body.into(),
            dismissal: None,
            submitted_at: None,
        });
        id
    }

    pub fn submit_review(&mut self, repo: u64, id: u64, state: ReviewState) {
        let review = self.repo_mut(repo).review_mut(id);
        (review.state, review.submitted_at) = (state, Some(now()));
        let pull = review.pull;
        self.touch_pull(repo, pull);
        self.announce_review(repo, id, "submitted");
        self.announce_review_comments(repo, id);
    }

    fn announce_review(&mut self, repo: u64, id: u64, action: &str) {
        let review = self.repo_mut(repo).review_mut(id).clone();
        let mut json = self.review_json(repo, &review);
        // Events spell the state in lower case, unlike the REST API.
        json["state"] = json!(json["state"].as_str().unwrap().to_lowercase());
        let payload =
            json!({ "action": action, "review": json, "pull_request": self.pull_json(repo, review.pull) });
        self.emit(repo, "pull_request_review", &review.author, payload);
    }

    fn review_json(&self, repo: u64, review: &Review) -> Value {
        let mut json = json!({
            "id": review.id, "node_id": format!("PRR_{}", review.id), "user": user(&review.author),
            "body": review.body, "state": review.state, "commit_id": review.commit, "author_association": "NONE",
            "html_url": format!("{}#pullrequestreview-{}", self.pull_url(repo, review.pull), review.id),
        });
        if let Some(time) = &review.submitted_at {
            json["submitted_at"] = json!(time);
        }
        json
    }

    fn review_reply(&mut self, repo: u64, id: u64) -> Outcome {
        let review = self.repo_mut(repo).review_mut(id).clone();
        Ok(Reply::new(200, self.review_json(repo, &review)))
    }
}

fn visible<'a>(state: &'a State, call: &Call) -> Result<impl Iterator<Item = &'a Review> + use<'a>, Reply> {
    let pull = pulls::named(state, call)?.number;
    let reviews = state.repo(call.repo).reviews.iter();
    let login = call.login().to_owned();
    Ok(reviews.filter(move |it| it.pull == pull && (it.state != ReviewState::Pending || it.author == login)))
}

pub fn named(state: &State, call: &Call) -> Result<Review, Reply> {
    let id = call.number("id")?;
    visible(state, call)?.find(|review| review.id == id).cloned().ok_or_else(Reply::not_found)
}

pub fn list(state: &mut State, call: &Call) -> Outcome {
    call.page(visible(state, call)?.map(|review| state.review_json(call.repo, review)).collect())
}

pub fn get(state: &mut State, call: &Call) -> Outcome {
    state.review_reply(call.repo, named(state, call)?.id)
}

pub fn create(state: &mut State, call: &Call) -> Outcome {
    let (repo, pull) = (state.repo(call.repo), pulls::named(state, call)?);
    let (body, commit) =
        (call.text("body").unwrap_or_default(), call.text("commit_id").unwrap_or(&pull.head));
    let comments = call.body["comments"].as_array().map_or(&[][..], Vec::as_slice);
    let verdict = call.text("event").map(|event| verdict(call, &pull, event, body, !comments.is_empty()));
    let verdict = verdict.transpose().map_err(Reply::unprocessable)?;
    check_draft(call, repo, &pull, commit, body, comments).map_err(|reason| Reply::unprocessable(&reason))?;

    let id = state.start_review(call.repo, pull.number, call.login(), body);
    state.repo_mut(call.repo).review_mut(id).commit = commit.into();
    for comment in comments {
        state.attach_comment(call.repo, id, comment);
    }
    if let Some(verdict) = verdict {
        state.submit_review(call.repo, id, verdict);
    }
    state.review_reply(call.repo, id)
}

/// One bad comment refuses the whole review, without saying which. A stale commit is accepted.
fn check_draft(
    call: &Call,
    repo: &Repository,
    pull: &PullRequest,
    commit: &str,
    body: &str,
    comments: &[Value],
) -> Result<(), String> {
    if commit.len() != 40 {
        return Err("Variable $commitOID of type GitObjectID was provided invalid value".into());
    }
    repo.bare.resolve(commit).ok_or("The commitOID is not part of the pull request")?;
    if repo.has_pending_review(pull.number, call.login()) {
        return Err("User can only have one pending review per pull request".into());
    }
    check_length(body)?;
    for comment in comments {
        if comment.get("subject_type").is_some() {
            return Err("0.subjectType (Field is not defined on DraftPullRequestReviewComment)".into());
        }
        check_length(
            comment["body"].as_str().filter(|body| !body.trim().is_empty()).ok_or("Body can't be blank")?,
        )?;
    }
    let mut faults: Vec<_> = comments
        .iter()
        .filter_map(|comment| anchors::check(&repo.bare, &pull.base, commit, comment).err())
        .collect();
    faults.dedup();
    if faults.is_empty() { Ok(()) } else { Err(faults.join(" and ")) }
}

fn verdict(
    call: &Call,
    pull: &PullRequest,
    event: &str,
    body: &str,
    has_comments: bool,
) -> Result<ReviewState, &'static str> {
    let (own, blank) = (pull.author == call.login(), body.trim().is_empty() && !has_comments);
    match event {
        "APPROVE" if own => Err("Review Can not approve your own pull request"),
        "APPROVE" if call.login() == WORKFLOW_BOT => {
            Err("GitHub Actions is not permitted to approve pull requests.")
        }
        "APPROVE" => Ok(ReviewState::Approved),
        "REQUEST_CHANGES" if own => Err("Review Can not request changes on your own pull request"),
        "REQUEST_CHANGES" if blank => {
            Err("Review You need to leave a comment indicating the requested changes.")
        }
        "REQUEST_CHANGES" => Ok(ReviewState::ChangesRequested),
        "COMMENT" if blank => Err(""),
        "COMMENT" => Ok(ReviewState::Commented),
        _ => Err("Variable $event of type PullRequestReviewEvent was provided invalid value"),
    }
}

pub fn submit(state: &mut State, call: &Call) -> Outcome {
    let (repo, review) = (state.repo(call.repo), named(state, call)?);
    if review.state != ReviewState::Pending {
        return Err(Reply::unprocessable("Could not submit a non-pending pull request review"));
    }
    let body = call.text("body").unwrap_or(&review.body);
    check_length(body).map_err(Reply::unprocessable)?;
    let has_comments = repo.review_comments.iter().any(|comment| comment.review == review.id);
    let verdict = verdict(call, repo.pull(review.pull), call.required("event")?, body, has_comments);
    let verdict = verdict.map_err(Reply::unprocessable)?;
    state.repo_mut(call.repo).review_mut(review.id).body = body.into();
    state.submit_review(call.repo, review.id, verdict);
    state.review_reply(call.repo, review.id)
}

pub fn update(state: &mut State, call: &Call) -> Outcome {
    let (review, body) = (named(state, call)?, call.required("body")?);
    if review.author != call.login() || !state.repo(call.repo).pull(review.pull).open {
        return Err(Reply::not_found());
    }
    check_length(body).map_err(Reply::unprocessable)?;
    state.repo_mut(call.repo).review_mut(review.id).body = body.into();
    state.review_reply(call.repo, review.id)
}

pub fn delete(state: &mut State, call: &Call) -> Outcome {
    let review = named(state, call)?;
    if review.state != ReviewState::Pending {
        return Err(Reply::unprocessable("Can not delete a non-pending pull request review"));
    }
    let reply = state.review_reply(call.repo, review.id);
    let repo = state.repo_mut(call.repo);
    repo.reviews.retain(|other| other.id != review.id);
    repo.review_comments.retain(|comment| comment.review != review.id);
    reply
}

pub fn dismiss(state: &mut State, call: &Call) -> Outcome {
    let (id, message) = (named(state, call)?.id, call.required("message")?);
    let review = state.repo_mut(call.repo).review_mut(id);
    if !matches!(review.state, ReviewState::Approved | ReviewState::ChangesRequested) {
        let reason =
            format!("Can not dismiss a {} pull request review", format!("{:?}", review.state).to_lowercase());
        return Err(Reply::unprocessable(&reason));
    }
    (review.state, review.dismissal) = (ReviewState::Dismissed, Some(message.into()));
    state.announce_review(call.repo, id, "dismissed");
    state.review_reply(call.repo, id)
}
