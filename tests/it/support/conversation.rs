//! Talking to the App on a pull request: commands and their answers, findings and their threads.

use super::github::{BOT, Conclusion};
use super::model::Finding;
use super::pull::Pull;
use super::samples::{sql_injection, user_lookup};
use super::world::World;
use super::{Change, Proposal};

pub const SETTINGS: &str = ".github/tribunal.toml";

impl World {
    /// Commits the repository's settings to the default branch.
    pub fn adopt_settings(&self, toml: &str) {
        self.push("main", Change::new("Set Tribunal up").write(SETTINGS, toml));
    }

    /// Starts with models of two families, and all that lets `/tribunal fix` push under the repository's `[fix]` table.
    pub async fn to_fix(operator: &str, repository: &str) -> Self {
        let mut world =
            Self::stopped(super::Setup { settings: "fix.enabled = true", ..Default::default() }).await;
        world.service.program.configure(&world.model.settings("second", super::Wire::Responses));
        world.service.program.configure(operator);
        world.github.state().grant("contents", "write");
        world.adopt_settings(&format!("{repository}\nenabled = true\n"));
        world.restart().await;
        world
    }

    /// Opens a pull request, and waits for its check to end as expected.
    pub async fn settled_pull(&self, proposal: impl Into<Proposal>, expected: Conclusion) -> Pull<'_> {
        let pull = self.open_pull(proposal).await;
        assert_eq!(pull.settled_check().await, expected, "{}", pull.check().output());
        pull
    }

    /// [`user_lookup`], blocked for its SQL injection. The model finds nothing from then on.
    pub async fn blocked_pull(&self) -> Pull<'_> {
        self.model.finds("code-reviewer", sql_injection());
        let pull = self.settled_pull(user_lookup(), Conclusion::Failure).await;
        self.model.forget_script();
        pull
    }
}

impl Pull<'_> {
    /// Comments, waits for all that follows from it, and returns the App's one answer.
    pub async fn command(&self, author: &str, text: &str) -> String {
        let earlier = self.comments().len();
        let comment = self.comment(author, text).await;
        self.world.idle().await;
        assert_eq!(self.reactions_to(comment).len(), 1, "expected one reaction to {text:?}");
        only(self.comments().split_off(earlier))
    }

    /// [`Self::command`] in a review thread.
    pub async fn command_in(&self, thread: u64, author: &str, text: &str) -> String {
        let earlier = self.replies(thread).len();
        let comment = self.reply(author, thread, text).await;
        self.world.idle().await;
        assert_eq!(self.reactions_to(comment).len(), 1, "expected one reaction to {text:?}");
        only(self.replies(thread).split_off(earlier))
    }

    /// Replies in plain words, waits for all that follows from it, and returns the App's answer if it gave one.
    pub async fn argue(&self, thread: u64, author: &str, text: &str) -> Option<String> {
        let earlier = self.replies(thread).len();
        self.reply(author, thread, text).await;
        self.world.idle().await;
        let answers = self.replies(thread).split_off(earlier);
        (!answers.is_empty()).then(|| only(answers))
    }

    /// The one thread in which the App raised the finding.
    #[track_caller]
    pub fn thread(&self, finding: &Finding) -> u64 {
        let starts = self.inline_comments().into_iter().filter(|it| it.in_reply_to.is_none());
        only(starts.filter(|it| it.body.contains(&finding.title)).collect()).id
    }

    /// The id by which the finding's thread calls it.
    #[track_caller]
    pub fn id_of(&self, finding: &Finding) -> String {
        let thread = self.thread(finding);
        let start = self.inline_comments().into_iter().find(|it| it.id == thread).unwrap();
        start.body.lines().next().unwrap().rsplit('`').nth(1).expect("the thread shows no id").into()
    }

    /// The App's replies in a thread.
    pub fn replies(&self, thread: u64) -> Vec<String> {
        let replies = self.inline_comments().into_iter().filter(|it| it.in_reply_to == Some(thread));
        replies.map(|reply| reply.body).collect()
    }

    pub fn is_resolved(&self, thread: u64) -> bool {
        self.read(|repo| repo.resolved_threads.contains_key(&thread))
    }

    pub fn review_states(&self) -> Vec<super::ReviewState> {
        self.reviews().iter().map(|review| review.state).collect()
    }

    /// How much has been paid for and said. It stays the same across anything that should be free and silent.
    pub fn footprint(&self) -> Footprint {
        Footprint {
            model_calls: self.world.model.calls(),
            reviews: self.read(|repo| {
                repo.reviews.iter().filter(|it| it.pull == self.number && it.author == BOT).count()
            }),
            comments: self.comments().len() + self.inline_comments().len(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Footprint {
    model_calls: usize,
    reviews: usize,
    comments: usize,
}

#[track_caller]
pub fn only<T: std::fmt::Debug>(mut items: Vec<T>) -> T {
    assert_eq!(items.len(), 1, "expected exactly one: {items:#?}");
    items.remove(0)
}

/// Fails unless the text holds each of the phrases.
#[track_caller]
pub fn assert_says(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "{phrase:?} is not in:\n{text}");
    }
}
