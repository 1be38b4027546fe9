//! Issues, the comments in a conversation, and reactions.

use serde_json::{Value, json};

use super::auth::BOT;
use super::http::{Call, Outcome, Reply, check_length};
use super::state::{State, user, via_app};

const REACTIONS: [&str; 8] = ["+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes"];

pub struct Issue {
    number: u64,
    title: String,
    body: String,
}

#[derive(Clone, Debug)]
pub struct Comment {
    pub id: u64,
    /// The number of its issue or pull request.
    pub issue: u64,
    pub author: String,
    pub body: String,
    created_at: String,
    pub edited_at: Option<String>,
}

/// A reaction of the App to a comment of either kind.
pub struct Reaction {
    pub id: u64,
    pub comment: u64,
    pub content: String,
}

impl State {
    pub fn open_issue(&mut self, repo: u64, title: &str, body: &str) -> u64 {
        let repo = self.repo_mut(repo);
        let number = repo.next_number();
        repo.issues.push(Issue { number, title: title.into(), body: body.into() });
        number
    }

    pub fn comment(&mut self, repo: u64, issue: u64, author: &str, body: &str) -> Comment {
        let comment = self.add_comment(repo, issue, author, body);
        self.announce_comment(repo, &comment, json!({ "action": "created" }));
        comment
    }

    /// Stores a comment and sends no event.
    pub fn add_comment(&mut self, repo: u64, issue: u64, author: &str, body: &str) -> Comment {
        let comment = Comment {
            id: self.next_id(),
            issue,
            author: author.into(),
            body: body.into(),
            created_at: self.time_of_comment(),
            edited_at: None,
        };
        self.touch_pull(repo, issue);
        self.repo_mut(repo).comments.push(comment.clone());
        comment
    }

    pub fn edit_comment(&mut self, repo: u64, id: u64, body: &str) {
        let time = self.time_of_update();
        let comment =
            self.repo_mut(repo).comments.iter_mut().find(|it| it.id == id).expect("no such comment");
        comment.edited_at = Some(time);
        let before = std::mem::replace(&mut comment.body, body.into());
        let comment = comment.clone();
        self.announce_comment(
            repo,
            &comment,
            json!({ "action": "edited", "changes": { "body": { "from": before } } }),
        );
    }

    fn announce_comment(&mut self, repo: u64, comment: &Comment, mut payload: Value) {
        payload["issue"] = self.issue_json(repo, comment.issue).expect("no such issue");
        payload["comment"] = self.comment_json(repo, comment);
        self.emit(repo, "issue_comment", &comment.author, payload);
    }

    fn issue_json(&self, repo_id: u64, number: u64) -> Result<Value, Reply> {
        let repo = self.repo(repo_id);
        if let Some(pull) = repo.pulls.iter().find(|pull| pull.number == number) {
            return Ok(json!({
                "number": number, "title": pull.title, "body": pull.body, "user": user(&pull.author),
                "state": if pull.open { "open" } else { "closed" }, "draft": pull.draft,
                "pull_request": { "html_url": self.pull_url(repo_id, number) },
            }));
        }
        let issue = repo.issues.iter().find(|issue| issue.number == number).ok_or_else(Reply::not_found)?;
        Ok(
            json!({ "number": number, "title": issue.title, "body": issue.body, "user": user("reader"), "state": "open" }),
        )
    }

    fn comment_json(&self, repo: u64, comment: &Comment) -> Value {
        let mut page = self.pull_url(repo, comment.issue);
        if self.repo(repo).issues.iter().any(|issue| issue.number == comment.issue) {
            page = page.replace("/pull/", "/issues/");
        }
        json!({
            "id": comment.id, "node_id": format!("IC_{}", comment.id), "body": comment.body,
            "user": user(&comment.author), "author_association": "NONE",
            "performed_via_github_app": via_app(&comment.author),
            "created_at": comment.created_at, "updated_at": comment.edited_at.as_ref().unwrap_or(&comment.created_at),
            "html_url": format!("{page}#issuecomment-{}", comment.id),
        })
    }
}

pub fn get(state: &mut State, call: &Call) -> Outcome {
    let issue = state.issue_json(call.repo, call.number("number")?)?;
    let permission = if issue["pull_request"].is_null() { "issues" } else { "pull_requests" };
    if !call.token.as_ref().is_some_and(|token| token.permissions.contains_key(permission)) {
        return Err(Reply::error(403, "Resource not accessible by integration"));
    }
    Ok(Reply::new(200, issue))
}

pub fn list_comments(state: &mut State, call: &Call) -> Outcome {
    get(state, call)?;
    let issue = call.number("number")?;
    let comments = state.repo(call.repo).comments.iter().filter(|comment| comment.issue == issue);
    call.page(comments.map(|comment| state.comment_json(call.repo, comment)).collect())
}

pub fn list_repository_comments(state: &mut State, call: &Call) -> Outcome {
    let comments = state.repo(call.repo).comments.iter();
    call.sorted_page(comments.map(|comment| state.comment_json(call.repo, comment)).collect())
}

pub fn create_comment(state: &mut State, call: &Call) -> Outcome {
    get(state, call)?;
    let body = call.required("body")?;
    check_length(body).map_err(|reason| Reply::invalid("IssueComment", "body", reason))?;
    let comment = state.comment(call.repo, call.number("number")?, BOT, body);
    Ok(Reply::new(201, state.comment_json(call.repo, &comment)))
}

pub fn react(state: &mut State, call: &Call) -> Outcome {
    let id = call.number("id")?;
    state.repo(call.repo).comments.iter().find(|comment| comment.id == id).ok_or_else(Reply::not_found)?;
    add_reaction(state, call, id)
}

/// Reacting twice is harmless: the second answer is 200 with the first reaction.
pub fn add_reaction(state: &mut State, call: &Call, comment: u64) -> Outcome {
    let content = call.required("content")?;
    if !REACTIONS.contains(&content) {
        return Err(Reply::invalid("Reaction", "content", "is not included in the list"));
    }
    let new_id = state.next_id();
    let reactions = &mut state.repo_mut(call.repo).reactions;
    let (status, id) = match reactions.iter().find(|it| it.comment == comment && it.content == content) {
        Some(earlier) => (200, earlier.id),
        None => {
            reactions.push(Reaction { id: new_id, comment, content: content.into() });
            (201, new_id)
        }
    };
    Ok(Reply::new(status, json!({ "id": id, "content": content, "user": user(BOT) })))
}
