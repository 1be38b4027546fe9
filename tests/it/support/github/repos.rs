//! Repositories, their branches, and who may do what in them.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::http::{Call, Outcome, Reply};
use super::state::{Repository, State, now, user};
use crate::support::git::{Change, Git};
use crate::support::wait::lock;

impl State {
    /// Creates a private repository in which the App is installed, and returns its id. The logins `admin`,
    /// `maintainer`, `author` (a writer) and `reader` have the roles that their names suggest.
    pub fn create_repository(&mut self, name: &str, first_commit: &Change) -> u64 {
        let id = self.next_id();
        let bare = Git::init(self.root.path().join(format!("{id}.git")), &["--bare"]);
        let clone = Git::init(self.root.path().join(id.to_string()), &[]);
        let roles = [("admin", "admin"), ("maintainer", "maintain"), ("author", "write"), ("reader", "read")];
        let repo = Repository {
            id,
            owner: self.installation.account.clone(),
            name: name.into(),
            former_names: Vec::new(),
            private: true,
            installed: true,
            default_branch: "main".into(),
            roles: roles.map(|(login, role)| (login.into(), role.into())).into(),
            pulls: Vec::new(),
            issues: Vec::new(),
            comments: Vec::new(),
            reviews: Vec::new(),
            review_comments: Vec::new(),
            resolved_threads: BTreeMap::new(),
            reactions: Vec::new(),
            check_runs: Vec::new(),
            statuses: Vec::new(),
            merge_queue: BTreeMap::new(),
            pushed_at: now().into(),
            activity: Vec::new(),
            bare,
            clone,
        };
        repo.set_ref("refs/heads/main", &repo.clone.commit(first_commit));
        self.repositories.push(repo);
        id
    }
}

impl Repository {
    pub fn full_name(&self) -> String {
        format!("{}/{}", self.owner, self.name)
    }

    pub fn rename(&mut self, name: &str) {
        self.former_names.push(self.full_name());
        self.name = name.into();
    }

    pub fn tip(&self, branch: &str) -> Option<String> {
        self.bare.resolve(&format!("refs/heads/{branch}"))
    }

    pub(super) fn commit(&self, revision: &str) -> Result<String, Reply> {
        self.bare
            .resolve(revision)
            .ok_or_else(|| Reply::error(422, &format!("No commit found for SHA: {revision}")))
    }

    /// Pushes a commit to a branch. A new branch starts from the default one.
    pub fn push(&self, branch: &str, change: &Change) -> String {
        let parent = self.tip(branch).or_else(|| self.tip(&self.default_branch)).unwrap();
        let commit = self.commit_on(&parent, change);
        self.set_ref(&format!("refs/heads/{branch}"), &commit);
        commit
    }

    /// Makes a commit that GitHub has not seen yet.
    pub fn commit_on(&self, parent: &str, change: &Change) -> String {
        self.clone.run(&["checkout", "--quiet", "--detach", parent]);
        self.clone.commit(change)
    }

    pub fn record_push(&mut self, branch: &str, before: Option<&str>, after: &str, actor: &str) {
        self.activity.push(json!({
            "ref": format!("refs/heads/{branch}"), "before": before.unwrap_or(&"0".repeat(40)), "after": after,
            "activity_type": if before.is_some() { "push" } else { "branch_creation" }, "actor": user(actor),
        }));
    }

    pub fn set_ref(&self, name: &str, commit: &str) {
        *lock(&self.pushed_at) = now();
        self.clone.run(&["push", "--quiet", self.bare.dir.to_str().unwrap(), &format!("+{commit}:{name}")]);
    }

    pub fn json(&self, web_url: &str) -> Value {
        let html_url = format!("{web_url}/{}", self.full_name());
        json!({
            "id": self.id, "name": self.name, "full_name": self.full_name(), "owner": user(&self.owner),
            "private": self.private, "visibility": if self.private { "private" } else { "public" },
            "fork": false, "archived": false, "default_branch": self.default_branch,
            "pushed_at": *lock(&self.pushed_at),
            "open_issues_count": self.issues.len() + self.pulls.iter().filter(|pull| pull.open).count(),
            "clone_url": format!("{html_url}.git"), "html_url": html_url,
        })
    }
}

pub fn get(state: &mut State, call: &Call) -> Outcome {
    Ok(Reply::new(200, state.repo(call.repo).json(&state.web_url)))
}

pub fn list(state: &mut State, call: &Call) -> Outcome {
    let token = call.token.as_ref().unwrap();
    let reachable = state.repositories.iter().filter(|repo| token.reaches(state, repo.id));
    call.page_under("repositories", reachable.map(|repo| repo.json(&state.web_url)).collect())
}

pub fn permission(state: &mut State, call: &Call) -> Outcome {
    let (repo, login) = (state.repo(call.repo), &call.params["login"]);
    if login == "Copilot" {
        return Err(Reply::error(404, "Copilot is not a user"));
    }
    let role = repo.roles.get(login).map_or(if repo.private { "none" } else { "read" }, String::as_str);
    let permission = match role {
        "maintain" => "write",
        "triage" => "read",
        other => other,
    };
    Ok(Reply::new(200, json!({ "permission": permission, "role_name": role, "user": user(login) })))
}

pub fn content(state: &mut State, call: &Call) -> Outcome {
    let repo = state.repo(call.repo);
    let file = format!("{}:.github/{}", repo.default_branch, call.params["file"]);
    let text = repo.bare.try_run(&["show", &file]).unwrap_or_default();
    let file = json!({ "type": "file", "encoding": "base64", "content": BASE64_STANDARD.encode(&text) });
    if text.is_empty() { Err(Reply::not_found()) } else { Ok(Reply::new(200, file)) }
}

/// It has no pages.
pub fn matching_refs(state: &mut State, call: &Call) -> Outcome {
    let refs = state.repo(call.repo).bare.run(&["for-each-ref", "--format=%(objectname) %(refname)"]);
    let prefix = format!("refs/heads/{}", call.params["prefix"]);
    let matching =
        refs.lines().filter_map(|line| line.split_once(' ')).filter(|(_, name)| name.starts_with(&prefix));
    let json = |(sha, name)| json!({ "ref": name, "object": { "type": "commit", "sha": sha } });
    Ok(Reply::new(200, matching.map(json).collect()))
}

pub fn activity(state: &mut State, call: &Call) -> Outcome {
    let pushes = state.repo(call.repo).activity.iter().rev();
    call.page(pushes.filter(|push| push["ref"].as_str() == call.query("ref")).cloned().collect())
}

pub fn team_membership(state: &mut State, call: &Call) -> Outcome {
    let key = (call.params["team"].clone(), call.params["login"].clone());
    let membership = state.teams.get(&key).filter(|_| call.params["org"] == state.installation.account);
    Ok(Reply::new(200, json!({ "state": membership.ok_or_else(Reply::not_found)?, "role": "member" })))
}
