//! Comments on lines of the diff, and the replies that make threads of them.

use serde_json::{Value, json};

use super::http::{Call, Outcome, Reply, check_length};
use super::reviews::{self, ReviewState};
use super::state::{Repository, State, user};
use super::{anchors, issues, pulls};

const RESOURCE: &str = "PullRequestReviewComment";

#[derive(Clone, Debug)]
pub struct ReviewComment {
    pub id: u64,
    pub review: u64,
    pub pull: u64,
    pub author: String,
    pub body: String,
    pub path: String,
    pub side: String,
    /// Follows the code across pushes; None once the code is gone, and for a comment on a whole file.
    pub line: Option<u64>,
    pub start_line: Option<u64>,
    pub original_line: Option<u64>,
    pub in_reply_to: Option<u64>,
    commit: String,
    created_at: String,
    pub edited_at: Option<String>,
}

impl Repository {
    /// The comments of submitted reviews.
    pub fn published_comments(&self) -> impl Iterator<Item = &ReviewComment> {
        let pending = |id| self.reviews.iter().any(|it| it.id == id && it.state == ReviewState::Pending);
        self.review_comments.iter().filter(move |comment| !pending(comment.review))
    }

    /// Moves each comment to the nearest line with the same text, which is close to what GitHub does.
    pub(super) fn remap_comments(&mut self, number: u64, before: &str) {
        let after = self.pull(number).head.clone();
        for comment in self.review_comments.iter_mut().filter(|it| it.pull == number && it.side == "RIGHT") {
            let Some(line) = comment.line else { continue };
            let read = |commit| {
                self.bare.try_run(&["show", &format!("{commit}:{}", comment.path)]).unwrap_or_default()
            };
            let (old, new) = (read(before), read(&after));
            let text = old.lines().nth(line as usize - 1);
            let same = new.lines().zip(1_u64..).filter(|(candidate, _)| Some(*candidate) == text);
            comment.line = same.map(|(_, number)| number).min_by_key(|number| number.abs_diff(line));
            comment.start_line =
                comment.start_line.zip(comment.line).and_then(|(start, end)| (start + end).checked_sub(line));
        }
    }
}

impl State {
    /// Comments outside a review. GitHub wraps such a comment in an empty review of its own.
    pub fn comment_on_diff(&mut self, repo: u64, pull: u64, author: &str, fields: &Value) -> u64 {
        let review = self.start_review(repo, pull, author, "");
        let id = self.attach_comment(repo, review, fields);
        self.submit_review(repo, review, ReviewState::Commented);
        id
    }

    /// Marks a thread as resolved, and raises the event if it was not.
    pub fn resolve_thread(&mut self, repo: u64, thread: u64, sender: &str) {
        if self.repo_mut(repo).resolved_threads.insert(thread, sender.into()).is_some() {
            return;
        }
        let all = self.repo(repo).review_comments.iter();
        let comments: Vec<_> = all.filter(|it| it.id == thread || it.in_reply_to == Some(thread)).collect();
        let payload = json!({
            "action": "resolved", "pull_request": self.pull_json(repo, comments[0].pull),
            "thread": {
                "node_id": format!("PRRT_{thread}"),
                "comments": comments.iter().map(|it| self.review_comment_json(repo, it)).collect::<Vec<_>>(),
            },
        });
        self.emit(repo, "pull_request_review_thread", sender, payload);
    }

    pub fn edit_review_comment(&mut self, repo: u64, id: u64, body: &str) {
        let time = self.time_of_update();
        let comment =
            self.repo_mut(repo).review_comments.iter_mut().find(|it| it.id == id).expect("no such comment");
        (comment.body, comment.edited_at) = (body.into(), Some(time));
    }

    pub(super) fn attach_comment(&mut self, repo: u64, review: u64, fields: &Value) -> u64 {
        let (id, created_at) = (self.next_id(), self.time_of_comment());
        let repo = self.repo_mut(repo);
        let review = repo.reviews.iter().find(|it| it.id == review).unwrap();
        let parent = repo.review_comments.iter().find(|it| fields["in_reply_to"] == it.id);
        let text = |field: &str| fields[field].as_str().map(String::from);
        let line = fields["line"].as_u64();
        let comment = ReviewComment {
            id,
            review: review.id,
            pull: review.pull,
            author: review.author.clone(),
            body: text("body").unwrap(),
            path: parent.map(|it| it.path.clone()).or_else(|| text("path")).unwrap(),
            side: parent.map(|it| it.side.clone()).or_else(|| text("side")).unwrap_or_else(|| "RIGHT".into()),
            line: parent.map_or(line, |it| it.line),
            start_line: parent.map_or(fields["start_line"].as_u64(), |it| it.start_line),
            original_line: parent.map_or(line, |it| it.original_line),
            in_reply_to: parent.map(|it| it.id),
            commit: review.commit.clone(),
            created_at,
            edited_at: None,
        };
        repo.review_comments.push(comment);
        id
    }

    pub(super) fn announce_review_comments(&mut self, repo: u64, review: u64) {
        let comments = self.repo(repo).review_comments.iter().filter(|it| it.review == review);
        for comment in comments.cloned().collect::<Vec<_>>() {
            let (json, pull) = (self.review_comment_json(repo, &comment), self.pull_json(repo, comment.pull));
            let payload = json!({ "action": "created", "comment": json, "pull_request": pull });
            self.emit(repo, "pull_request_review_comment", &comment.author, payload);
        }
    }

    fn review_comment_json(&self, repo: u64, comment: &ReviewComment) -> Value {
        let mut json = json!({
            "id": comment.id, "node_id": format!("PRRC_{}", comment.id), "pull_request_review_id": comment.review,
            "user": user(&comment.author), "author_association": "NONE", "body": comment.body,
            "path": comment.path, "side": comment.side, "line": comment.line, "start_line": comment.start_line,
            "original_line": comment.original_line, "commit_id": comment.commit, "original_commit_id": comment.commit,
            "created_at": comment.created_at, "updated_at": comment.edited_at.as_ref().unwrap_or(&comment.created_at),
            "html_url": format!("{}#discussion_r{}", self.pull_url(repo, comment.pull), comment.id),
        });
        if let Some(parent) = comment.in_reply_to {
            json["in_reply_to_id"] = json!(parent);
        }
        json
    }
}

fn find(state: &State, repo: u64, id: u64) -> Result<&ReviewComment, Reply> {
    state.repo(repo).published_comments().find(|comment| comment.id == id).ok_or_else(Reply::not_found)
}

pub fn get(state: &mut State, call: &Call) -> Outcome {
    Ok(Reply::new(200, state.review_comment_json(call.repo, find(state, call.repo, call.number("id")?)?)))
}

pub fn update(state: &mut State, call: &Call) -> Outcome {
    let (id, body) = (find(state, call.repo, call.number("id")?)?.id, call.required("body")?);
    check_length(body).map_err(|reason| Reply::invalid(RESOURCE, "body", reason))?;
    let ours = state
        .repo_mut(call.repo)
        .review_comments
        .iter_mut()
        .find(|it| it.id == id && it.author == call.login());
    ours.ok_or_else(Reply::not_found)?.body = body.into();
    get(state, call)
}

pub fn list(state: &mut State, call: &Call) -> Outcome {
    let pull = pulls::named(state, call)?.number;
    let comments = state.repo(call.repo).published_comments().filter(|comment| comment.pull == pull);
    call.page(comments.map(|comment| state.review_comment_json(call.repo, comment)).collect())
}

pub fn list_for_repository(state: &mut State, call: &Call) -> Outcome {
    let comments = state.repo(call.repo).published_comments();
    call.sorted_page(comments.map(|comment| state.review_comment_json(call.repo, comment)).collect())
}

/// This listing, unlike the pull request's, leaves out where the comments are.
pub fn list_for_review(state: &mut State, call: &Call) -> Outcome {
    let review = reviews::named(state, call)?.id;
    let comments = state.repo(call.repo).review_comments.iter().filter(|comment| comment.review == review);
    let unplaced = comments.map(|comment| {
        let mut json = state.review_comment_json(call.repo, comment);
        for field in ["line", "start_line", "original_line", "side"] {
            json[field] = Value::Null;
        }
        json
    });
    call.page(unplaced.collect())
}

pub fn create(state: &mut State, call: &Call) -> Outcome {
    if let Some(parent) = call.body["in_reply_to"].as_u64() {
        return reply_to(state, call, parent);
    }
    let (repo, pull) = (state.repo(call.repo), pulls::named(state, call)?);
    let commit = repo.commit(call.required("commit_id")?)?;
    anchors::check(&repo.bare, &pull.base, &commit, &call.body)
        .map_err(|_| Reply::invalid(RESOURCE, "pull_request_review_thread.line", "could not be resolved"))?;
    post(state, call, &call.body)
}

pub fn reply(state: &mut State, call: &Call) -> Outcome {
    reply_to(state, call, call.number("id")?)
}

fn reply_to(state: &mut State, call: &Call, parent: u64) -> Outcome {
    let comment = find(state, call.repo, parent)?;
    if comment.in_reply_to.is_some() || comment.pull != call.number("number")? {
        return Err(Reply::invalid(
            RESOURCE,
            "in_reply_to",
            "must be a top-level comment of this pull request",
        ));
    }
    post(state, call, &json!({ "body": call.body["body"], "in_reply_to": parent }))
}

fn post(state: &mut State, call: &Call, fields: &Value) -> Outcome {
    let pull = pulls::named(state, call)?.number;
    check_length(call.required("body")?).map_err(|reason| Reply::invalid(RESOURCE, "body", reason))?;
    if state.repo(call.repo).has_pending_review(pull, call.login()) {
        let reason = "user_id can only have one pending review per pull request";
        return Err(Reply::invalid("PullRequestReview", "user_id", reason));
    }
    let id = state.comment_on_diff(call.repo, pull, call.login(), fields);
    Ok(Reply::new(201, state.review_comment_json(call.repo, find(state, call.repo, id)?)))
}

pub fn react(state: &mut State, call: &Call) -> Outcome {
    let comment = find(state, call.repo, call.number("id")?)?.id;
    issues::add_reaction(state, call, comment)
}
