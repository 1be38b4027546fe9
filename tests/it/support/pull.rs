//! A test's handle on one pull request: what people do to it, and what the App has said about it.

use std::fmt::Write;

use serde_json::{Value, json};

use super::git::Change;
use super::github::{
    BOT, CheckRun, Conclusion, Deciding, MergeGroup, MergeMethod, PullRequest, Repository, Review,
    ReviewComment, ReviewState,
};
use super::world::World;

/// Every action returns once its event has been acknowledged.
#[derive(Clone, Copy)]
pub struct Pull<'a> {
    pub(super) world: &'a World,
    pub repo: u64,
    pub number: u64,
}

/// What people do.
impl Pull<'_> {
    /// Adds a commit, and returns the new head.
    pub async fn push(&self, change: Change) -> String {
        self.move_head(|repo, pull| repo.commit_on(&pull.head, &change)).await
    }

    /// Someone else than the pull request's author pushes. The commit itself does not show that.
    pub async fn push_as(&self, sender: &str, change: Change) {
        let head = self.read(|repo| repo.commit_on(&repo.pull(self.number).head, &change));
        self.world.github.act(|state| state.move_head_as(sender, self.repo, self.number, &head)).await;
    }

    pub async fn push_empty_commit(&self) -> String {
        self.push(Change::new("Run the checks again")).await
    }

    /// Replaces the branch with one commit on the base's tip.
    pub async fn force_push(&self, change: Change) -> String {
        self.move_head(|repo, pull| repo.commit_on(&repo.tip(&pull.base).unwrap(), &change)).await
    }

    pub async fn rebase(&self) -> String {
        self.move_head(|repo, pull| {
            repo.clone.run(&["rebase", "--quiet", &repo.tip(&pull.base).unwrap(), &pull.head]);
            repo.clone.resolve("HEAD").unwrap()
        })
        .await
    }

    /// Moves the head to the commit that `make` returns.
    pub async fn move_head(&self, make: impl FnOnce(&Repository, &PullRequest) -> String) -> String {
        let head = self.read(|repo| make(repo, repo.pull(self.number)));
        self.world.github.act(|state| state.move_head(self.repo, self.number, &head)).await;
        head
    }

    pub async fn close(&self) {
        self.update(json!({ "action": "closed" }), |pull| pull.open = false).await;
    }

    pub async fn reopen(&self) {
        self.update(json!({ "action": "reopened" }), |pull| pull.open = true).await;
    }

    pub async fn convert_to_draft(&self) {
        self.update(json!({ "action": "converted_to_draft" }), |pull| pull.draft = true).await;
    }

    pub async fn mark_ready(&self) {
        self.update(json!({ "action": "ready_for_review" }), |pull| pull.draft = false).await;
    }

    pub async fn retarget(&self, base: &str) {
        let was = self.read(|repo| repo.pull(self.number).clone());
        let changes = json!({ "base": { "ref": { "from": was.base }, "sha": { "from": was.base_sha } } });
        self.update(json!({ "action": "edited", "changes": changes }), |pull| pull.base = base.into()).await;
    }

    /// Makes it a layer of a stack that merges into `trunk`.
    pub async fn join_stack(&self, trunk: &str) {
        self.update(json!({ "action": "stacked" }), |pull| pull.stack_base = Some(trunk.into())).await;
    }

    /// Edits the pull request, and sends a `pull_request` event with the fields of `payload`.
    pub async fn update(&self, payload: Value, edit: impl FnOnce(&mut PullRequest)) {
        self.world.github.act(|state| state.update_pull(self.repo, self.number, payload, edit)).await;
    }

    /// Comments in the conversation, and returns the comment's id.
    pub async fn comment(&self, author: &str, body: &str) -> u64 {
        self.world.github.act(|state| state.comment(self.repo, self.number, author, body).id).await
    }

    /// Starts a thread on a line of the new code.
    pub async fn comment_on_line(&self, author: &str, path: &str, line: u32, body: &str) -> u64 {
        self.comment_on_diff(author, json!({ "path": path, "line": line, "body": body })).await
    }

    pub async fn reply(&self, author: &str, thread: u64, body: &str) -> u64 {
        self.comment_on_diff(author, json!({ "in_reply_to": thread, "body": body })).await
    }

    /// Resolves a thread, after opening it again if need be, and waits for all that follows from it.
    pub async fn resolve(&self, sender: &str, thread: u64) {
        self.world.github.state().repo_mut(self.repo).resolved_threads.remove(&thread);
        self.world.github.act(|state| state.resolve_thread(self.repo, thread, sender)).await;
        self.world.idle().await;
    }

    /// Presses one of a check run's buttons.
    pub async fn press(&self, sender: &str, run: &CheckRun, button: &str) {
        assert!(run.actions.iter().any(|it| it == button), "no button {button} among {:?}", run.actions);
        let payload = json!({ "action": "requested_action", "requested_action": { "identifier": button } });
        self.world.github.act(|state| state.announce_check(self.repo, run, sender, payload)).await;
    }

    pub async fn rerun(&self, sender: &str) {
        let (run, payload) = (self.check(), json!({ "action": "rerequested" }));
        self.world.github.act(|state| state.announce_check(self.repo, &run, sender, payload)).await;
    }

    pub async fn rerun_all(&self, sender: &str) {
        let run = self.check();
        self.world.github.act(|state| state.rerequest_suite(self.repo, &run, sender)).await;
    }

    pub async fn enqueue(&self, method: MergeMethod, behind: Option<&MergeGroup>) -> MergeGroup {
        self.world.github.act(|state| state.enqueue(self.repo, self.number, method, behind)).await
    }

    async fn comment_on_diff(&self, author: &str, fields: Value) -> u64 {
        self.world.github.act(|state| state.comment_on_diff(self.repo, self.number, author, &fields)).await
    }
}

/// What the App has done.
impl Pull<'_> {
    /// GitHub is locked while `look` runs, so it must not call back into the world.
    pub fn read<T>(&self, look: impl FnOnce(&Repository) -> T) -> T {
        look(self.world.github.state().repo(self.repo))
    }

    pub fn head(&self) -> String {
        self.read(|repo| repo.pull(self.number).head.clone())
    }

    /// The App's check runs on a commit, oldest first.
    pub fn checks_on(&self, commit: &str) -> Vec<CheckRun> {
        self.read(|repo| {
            repo.check_runs.iter().filter(|run| run.is_ours() && run.head == commit).cloned().collect()
        })
    }

    /// The newest run on the head. The test fails if another way to choose among the runs would gate differently.
    #[track_caller]
    pub fn check(&self) -> CheckRun {
        let runs = self.checks_on(&self.head());
        let newest = runs.last().expect("the head has no check run");
        // An advisory check is never withdrawn.
        let passes =
            |run: &CheckRun| matches!(run.conclusion, Some(Conclusion::Success | Conclusion::Skipped));
        for rule in Deciding::ALL {
            assert_eq!(passes(rule.pick(&runs).unwrap()), passes(newest), "{rule:?} of {runs:#?}");
        }
        newest.clone()
    }

    /// Waits until the service has no work left on this pull request and the head's check has a conclusion,
    /// which must be the same whichever run GitHub lets decide.
    pub async fn settled_check(&self) -> Conclusion {
        let settled = async || {
            let head = self.head();
            let conclusion = || self.checks_on(&head).pop()?.conclusion;
            conclusion()?;
            let syncing = format!("tasks WHERE head = '{head}' AND kind = 'check' AND finished_at IS NULL");
            if self.has_work().await || self.world.database.count(&syncing).await > 0 {
                return None;
            }
            conclusion().map(|conclusion| (conclusion, self.checks_on(&head)))
        };
        let (conclusion, runs) = self.world.until("the check has settled", settled).await;
        for rule in Deciding::ALL {
            assert_eq!(rule.pick(&runs).unwrap().conclusion, Some(conclusion), "{rule:?} of {runs:#?}");
        }
        conclusion
    }

    /// Waits until the service has no work left on this pull request, whatever it has on others.
    pub async fn tasks_finished(&self) {
        self.world.until("its tasks have ended", async || (!self.has_work().await).then_some(())).await;
    }

    async fn has_work(&self) -> bool {
        let Self { world, repo, number } = self;
        let active = format!(
            "tasks WHERE repo_id = {repo} AND pull_number = {number} AND state IN ('queued', 'running')"
        );
        world.database.count(&active).await > 0
    }

    /// The App's reviews, pending ones included, without the empty ones that GitHub wraps replies in.
    pub fn reviews(&self) -> Vec<Review> {
        self.read(|repo| {
            let wraps_reply = |review: &Review| {
                let mut comments = repo.review_comments.iter();
                review.state == ReviewState::Commented
                    && comments.any(|it| it.review == review.id && it.in_reply_to.is_some())
            };
            let ours =
                repo.reviews.iter().filter(|review| review.pull == self.number && review.author == BOT);
            ours.filter(|review| !wraps_reply(review)).cloned().collect()
        })
    }

    #[track_caller]
    pub fn only_review(&self) -> Review {
        let mut reviews = self.reviews();
        assert_eq!(reviews.len(), 1, "expected one review: {reviews:#?}");
        reviews.remove(0)
    }

    /// The App's published comments on the diff, replies included.
    pub fn inline_comments(&self) -> Vec<ReviewComment> {
        let ours = |comment: &&ReviewComment| comment.pull == self.number && comment.author == BOT;
        self.read(|repo| repo.published_comments().filter(ours).cloned().collect())
    }

    /// The App's comments in the conversation.
    pub fn comments(&self) -> Vec<String> {
        self.read(|repo| {
            let ours =
                repo.comments.iter().filter(|comment| comment.issue == self.number && comment.author == BOT);
            ours.map(|comment| comment.body.clone()).collect()
        })
    }

    pub fn reactions_to(&self, comment: u64) -> Vec<String> {
        self.read(|repo| {
            repo.reactions.iter().filter(|it| it.comment == comment).map(|it| it.content.clone()).collect()
        })
    }

    /// The App's reviews with their inline comments, for a snapshot or a person to read.
    pub fn posted(&self) -> String {
        let mut text = String::new();
        for review in self.reviews() {
            writeln!(text, "=== review: {:?}\n{}\n", review.state, review.body.trim_end()).unwrap();
            for comment in self.inline_comments().iter().filter(|comment| comment.review == review.id) {
                let line = comment.original_line.map(|line| format!(":{line}")).unwrap_or_default();
                writeln!(text, "=== comment on {}{line}\n{}\n", comment.path, comment.body.trim_end())
                    .unwrap();
            }
        }
        text.replace(&self.world.github.web_url, "https://github.example")
    }
}
