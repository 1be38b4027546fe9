//! Pull requests: opening them, moving their heads, and the App's view of them.

use serde_json::{Value, json};

use super::auth::BOT;
use super::http::{Call, Outcome, Reply};
use super::state::{Repository, State, now, user};
use crate::support::git::Change;

/// A change and the way in which it is offered. A bare [`Change`] is `author`'s, ready, and into `main`.
pub struct Proposal {
    change: Change,
    author: String,
    base: String,
    head: Option<String>,
    draft: bool,
    fork: bool,
}

#[derive(Clone, Debug)]
pub struct PullRequest {
    pub id: u64,
    pub number: u64,
    pub title: String,
    pub body: Option<String>,
    pub author: String,
    pub base: String,
    /// The base's tip when the pull request last changed, which need not be its tip now.
    pub base_sha: String,
    /// The branch that its stack merges into.
    pub stack_base: Option<String>,
    pub branch: String,
    pub head: String,
    pub open: bool,
    pub merged: bool,
    pub draft: bool,
    pub fork: bool,
    pub created_at: String,
    pub updated_at: String,
}

impl From<Change> for Proposal {
    fn from(change: Change) -> Self {
        Self { change, author: "author".into(), base: "main".into(), head: None, draft: false, fork: false }
    }
}

impl Proposal {
    /// Offers a commit that exists already, such as the head of another pull request.
    pub fn of_commit(title: &str, head: &str) -> Self {
        Self { head: Some(head.into()), ..Change::new(title).into() }
    }

    pub fn by(self, author: &str) -> Self {
        Self { author: author.into(), ..self }
    }

    pub fn against(self, base: &str) -> Self {
        Self { base: base.into(), ..self }
    }

    pub fn draft(self) -> Self {
        Self { draft: true, ..self }
    }

    /// The head is then reachable only through `refs/pull/N/head`.
    pub fn in_fork(self) -> Self {
        Self { fork: true, ..self }
    }
}

impl Repository {
    pub fn pull(&self, number: u64) -> &PullRequest {
        self.pulls.iter().find(|pull| pull.number == number).expect("no such pull request")
    }

    pub fn pull_mut(&mut self, number: u64) -> &mut PullRequest {
        self.pulls.iter_mut().find(|pull| pull.number == number).expect("no such pull request")
    }

    pub(super) fn next_number(&self) -> u64 {
        (self.pulls.len() + self.issues.len() + 1) as u64
    }

    fn publish_head(&self, pull: &PullRequest) {
        self.set_ref(&format!("refs/pull/{}/head", pull.number), &pull.head);
        if !pull.fork {
            self.bare.run(&["update-ref", &format!("refs/heads/{}", pull.branch), &pull.head]);
        }
    }
}

impl State {
    pub fn open_pull(&mut self, repo_id: u64, proposal: Proposal) -> u64 {
        let Proposal { change, author, base, head, draft, fork } = proposal;
        let id = self.next_id();
        let repo = self.repo_mut(repo_id);
        let number = repo.next_number();
        let base_sha = repo.tip(&base).expect("no such base branch");
        let pull = PullRequest {
            id,
            number,
            head: head.unwrap_or_else(|| repo.commit_on(&base_sha, &change)),
            title: change.title,
            body: change.description,
            author,
            base,
            base_sha,
            stack_base: None,
            branch: format!("topic-{number}"),
            open: true,
            merged: false,
            draft,
            fork,
            created_at: now(),
            updated_at: now(),
        };
        repo.publish_head(&pull);
        repo.record_push(&pull.branch, None, &pull.head, &pull.author);
        repo.pulls.push(pull);
        self.update_pull(repo_id, number, json!({ "action": "opened" }), |_| {});
        number
    }

    /// Points a pull request at a commit of the repository's `clone`, as a push or a forced push does.
    pub fn move_head(&mut self, repo_id: u64, number: u64, head: &str) {
        let author = self.repo(repo_id).pull(number).author.clone();
        self.move_head_as(&author, repo_id, number, head);
    }

    pub fn move_head_as(&mut self, sender: &str, repo_id: u64, number: u64, head: &str) {
        let repo = self.repo_mut(repo_id);
        let before = std::mem::replace(&mut repo.pull_mut(number).head, head.into());
        repo.publish_head(repo.pull(number));
        repo.remap_comments(number, &before);
        repo.record_push(&repo.pull(number).branch.clone(), Some(&before), head, sender);
        self.update_pull(
            repo_id,
            number,
            json!({ "action": "synchronize", "before": before, "after": head, "sender": user(sender) }),
            |_| {},
        );
    }

    /// Moves the heads of pull requests whose branches the App has pushed to.
    pub(super) fn follow_branches(&mut self, owner: &str, name: &str) {
        let repo = self.repo_named(owner, name).unwrap();
        let tips = repo.pulls.iter().filter_map(|pull| Some((pull, repo.tip(&pull.branch)?)));
        let moved: Vec<_> =
            tips.filter(|(pull, tip)| pull.head != *tip).map(|(pull, tip)| (pull.number, tip)).collect();
        repo.clone.run(&[
            "fetch",
            "--quiet",
            repo.bare.dir.to_str().unwrap(),
            "+refs/heads/*:refs/remotes/origin/*",
        ]);
        let id = repo.id;
        moved.into_iter().for_each(|(number, tip)| self.move_head_as(BOT, id, number, &tip));
    }

    /// Edits a pull request, and raises a `pull_request` event that has the fields of `payload`.
    pub fn update_pull(
        &mut self,
        repo_id: u64,
        number: u64,
        mut payload: Value,
        edit: impl FnOnce(&mut PullRequest),
    ) {
        let now = self.time_of_update();
        let repo = self.repo_mut(repo_id);
        edit(repo.pull_mut(number));
        let base_sha = repo.tip(&repo.pull(number).base).expect("no such base branch");
        let pull = repo.pull_mut(number);
        (pull.base_sha, pull.updated_at) = (base_sha, now);
        let sender = payload["sender"]["login"].as_str().unwrap_or(&pull.author).to_owned();
        payload["number"] = json!(number);
        payload["pull_request"] = self.pull_json(repo_id, number);
        self.emit(repo_id, "pull_request", &sender, payload);
    }

    /// A comment or a review updates its pull request. An issue's number is ignored.
    pub(super) fn touch_pull(&mut self, repo: u64, number: u64) {
        let time = self.time_of_update();
        if let Some(pull) = self.repo_mut(repo).pulls.iter_mut().find(|pull| pull.number == number) {
            pull.updated_at = time;
        }
    }

    pub(super) fn pull_url(&self, repo: u64, number: u64) -> String {
        format!("{}/{}/pull/{number}", self.web_url, self.repo(repo).full_name())
    }

    pub fn pull_json(&self, repo_id: u64, number: u64) -> Value {
        let repo = self.repo(repo_id);
        let (pull, base_repo) = (repo.pull(number), repo.json(&self.web_url));
        let mut head_repo = base_repo.clone();
        if pull.fork {
            head_repo["id"] = json!(pull.id + 1_000_000);
            head_repo["full_name"] = json!(format!("{}/{}", pull.author, repo.name));
            head_repo["owner"] = user(&pull.author);
            head_repo["fork"] = json!(true);
        }
        let stack =
            pull.stack_base.as_ref().map(|base| json!({ "base": { "ref": base, "sha": repo.tip(base) } }));
        json!({
            "stack": stack, "id": pull.id, "node_id": format!("PR_{}", pull.id), "number": number,
            "html_url": self.pull_url(repo_id, number), "title": pull.title, "body": pull.body,
            "user": user(&pull.author), "author_association": "CONTRIBUTOR", "labels": [],
            "state": if pull.open { "open" } else { "closed" }, "draft": pull.draft,
            "merged": pull.merged, "merged_at": pull.merged.then_some(&pull.updated_at),
            "mergeable": null, "merge_commit_sha": null, "maintainer_can_modify": false,
            "created_at": pull.created_at, "updated_at": pull.updated_at,
            "head": { "ref": pull.branch, "sha": pull.head, "user": head_repo["owner"], "repo": head_repo },
            "base": { "ref": pull.base, "sha": pull.base_sha, "user": base_repo["owner"], "repo": base_repo },
        })
    }
}

/// The pull request that a call's path names.
pub fn named(state: &State, call: &Call) -> Result<PullRequest, Reply> {
    let number = call.number("number")?;
    state
        .repo(call.repo)
        .pulls
        .iter()
        .find(|pull| pull.number == number)
        .cloned()
        .ok_or_else(Reply::not_found)
}

pub fn get(state: &mut State, call: &Call) -> Outcome {
    Ok(Reply::new(200, state.pull_json(call.repo, named(state, call)?.number)))
}

pub fn list(state: &mut State, call: &Call) -> Outcome {
    let wanted = call.query("state").unwrap_or("open");
    summaries(state, call, |pull| {
        (wanted == "all" || pull.open == (wanted == "open"))
            && call.query("base").is_none_or(|base| base == pull.base)
    })
}

/// Lists the open pull requests that contain the commit, at their head or below it.
pub fn list_for_commit(state: &mut State, call: &Call) -> Outcome {
    let repo = state.repo(call.repo);
    let commit = repo.commit(&call.params["ref"])?;
    summaries(state, call, |pull| {
        pull.open
            && repo.bare.run(&["rev-list", &format!("{}..{}", pull.base_sha, pull.head)]).contains(&commit)
    })
}

fn summaries(state: &State, call: &Call, keep: impl Fn(&PullRequest) -> bool) -> Outcome {
    let pulls = state.repo(call.repo).pulls.iter().rev().filter(|pull| keep(pull));
    let summaries = pulls.map(|pull| {
        let mut json = state.pull_json(call.repo, pull.number);
        let only_in_full = ["merged", "mergeable", "maintainer_can_modify"];
        json.as_object_mut().unwrap().retain(|key, _| !only_in_full.contains(&key.as_str()));
        json
    });
    call.sorted_page(summaries.collect())
}
