//! The merge queue's temporary commits, and the comparison that tells what is in one.

use serde_json::{Value, json};

use super::http::{Call, Outcome, Reply};
use super::state::State;

/// How many commits a comparison lists unless it is asked for pages.
const UNPAGED_COMMITS: usize = 250;

#[derive(Clone, Copy, Debug)]
pub enum MergeMethod {
    Merge,
    /// Leaves the pull request's head out of the group's history.
    Squash,
}

#[derive(Clone, Debug)]
pub struct MergeGroup {
    pub head: String,
    json: Value,
}

impl State {
    /// Queues a pull request, on its base's tip or behind the group ahead of it, and asks for checks.
    pub fn enqueue(
        &mut self,
        repo_id: u64,
        number: u64,
        method: MergeMethod,
        behind: Option<&MergeGroup>,
    ) -> MergeGroup {
        let repo = self.repo(repo_id);
        let pull = repo.pull(number);
        let base = pull.stack_base.as_ref().unwrap_or(&pull.base);
        let parent = behind.map_or_else(|| repo.tip(base).unwrap(), |group| group.head.clone());
        repo.clone.run(&["checkout", "--quiet", "--detach", &parent]);
        let (flag, message) = match method {
            MergeMethod::Merge => ("--no-ff", format!("Merge pull request #{number} from {}", pull.branch)),
            MergeMethod::Squash => ("--squash", format!("{} (#{number})", pull.title)),
        };
        repo.clone.run(&["merge", "--quiet", "--no-commit", flag, &pull.head]);
        repo.clone.run(&["commit", "--quiet", "--message", &message]);
        let head = repo.clone.resolve("HEAD").unwrap();
        let name = format!("refs/heads/gh-readonly-queue/{base}/pr-{number}-{parent}");
        repo.set_ref(&name, &head);
        let json = json!({
            "head_sha": head, "head_ref": name, "base_sha": parent, "base_ref": format!("refs/heads/{base}"),
            "head_commit": { "id": head, "message": message },
        });
        self.repo_mut(repo_id).merge_queue.insert(number, head.clone());
        let group = MergeGroup { head, json };
        self.announce_group(repo_id, &group, "checks_requested");
        group
    }

    pub fn announce_group(&mut self, repo: u64, group: &MergeGroup, action: &str) {
        self.emit(repo, "merge_group", "maintainer", json!({ "action": action, "merge_group": group.json }));
    }
}

pub fn compare(state: &mut State, call: &Call) -> Outcome {
    let git = &state.repo(call.repo).bare;
    let ends = call.params["basehead"].split_once("...");
    let ends = ends.and_then(|(base, head)| git.resolve(base).zip(git.resolve(head)));
    let (base, head) = ends.ok_or_else(Reply::not_found)?;
    let log = git.run(&["log", "--reverse", "--format=%H%x09%P%x09%s", &format!("{base}..{head}")]);
    let commit = |line: &str| {
        let fields: Vec<_> = line.splitn(3, '\t').collect();
        let parents: Vec<_> = fields[1].split_whitespace().map(|sha| json!({ "sha": sha })).collect();
        json!({ "sha": fields[0], "parents": parents, "commit": { "message": fields[2] } })
    };
    let commits: Vec<_> = log.lines().map(commit).collect();
    let total = commits.len();
    let mut reply = if call.query.is_empty() {
        Reply::new(200, commits.into_iter().skip(total.saturating_sub(UNPAGED_COMMITS)).collect())
    } else {
        call.page(commits)?
    };
    reply.body = json!({ "total_commits": total, "ahead_by": total, "commits": reply.body });
    Ok(reply)
}
