//! A pull request as its readers see it unfold: each thing that someone does, then what the App does about it.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::github::{BOT, CheckRun, Repository, ReviewState};
use super::pull::Pull;

const WIDTH: usize = 104;

pub struct Transcript<'a> {
    pull: Pull<'a>,
    pub text: String,
    /// The ids of what has been told, each with the respect in which it was.
    told: BTreeSet<(u64, &'static str)>,
    model_calls: usize,
}

impl<'a> Transcript<'a> {
    pub fn of(pull: Pull<'a>) -> Self {
        Self { pull, text: String::new(), told: BTreeSet::new(), model_calls: 0 }
    }

    /// Goes on with another pull request.
    pub fn follow(&mut self, pull: Pull<'a>) {
        self.pull = pull;
    }

    /// Notes the line of the check's text that has these words.
    pub fn quote_check(&mut self, words: &str) {
        let output = self.pull.check().output();
        let line = output.lines().find(|line| line.contains(words)).expect("the check does not say that");
        self.entry("lists", &line.replace(&chrono::Utc::now().format("%Y-%m-%d").to_string(), "DATE"));
    }

    pub fn heading(&mut self, heading: &str) {
        writeln!(self.text, "# {heading}\n").unwrap();
    }

    /// Notes what someone has done, waits for the service to finish, and notes all that it did meanwhile.
    pub async fn after(&mut self, deed: &str) {
        self.after_on(deed, &self.pull.head()).await;
    }

    /// [`Self::after`], for a deed whose check is on another commit than the head.
    pub async fn after_on(&mut self, deed: &str, commit: &str) {
        let pull = self.pull;
        pull.world.idle().await;
        writeln!(self.text, "{deed}").unwrap();
        self.model_work();
        let mut news = pull.read(|repo| said(repo, pull.number));
        news.extend(pull.checks_on(commit).last().map(check));
        for (id, label, text) in news {
            if self.told.insert((id, label)) {
                self.entry(label, &text);
            }
        }
        self.text.push('\n');
    }

    fn model_work(&mut self) {
        let model = &self.pull.world.model;
        let (items, requests) = (model.items_since(self.model_calls), model.requests());
        let rechecks = requests[self.model_calls..].iter().filter(|request| request.is_recheck());
        let rechecked: BTreeSet<_> = rechecks.filter_map(|request| request.field("Title")).collect();
        if !items.is_empty() {
            let names: Vec<_> = items.iter().map(|item| item.rsplit(" :: ").next().unwrap()).collect();
            self.entry("reads", &names.join(", "));
        }
        for title in rechecked {
            self.entry("rechecks", title);
        }
        self.model_calls = requests.len();
    }

    /// Leaves out hidden markers, and wraps long lines under their label.
    fn entry(&mut self, label: &str, text: &str) {
        let mut line = format!("    {label:<9}");
        let shown = text.lines().filter(|line| !line.starts_with("<!--"));
        for word in shown.flat_map(str::split_whitespace) {
            if line.len() + word.len() >= WIDTH {
                writeln!(self.text, "{line}").unwrap();
                line = " ".repeat(13);
            }
            write!(line, " {word}").unwrap();
        }
        writeln!(self.text, "{line}").unwrap();
    }
}

type News = (u64, &'static str, String);

fn check(run: &CheckRun) -> News {
    let conclusion = run.conclusion.map_or_else(|| "Pending".into(), |it| format!("{it:?}"));
    (run.id, "check", format!("[{conclusion}] {}", run.title))
}

/// Everything that the App has said or done on a pull request, in an order that does not depend on timing.
fn said(repo: &Repository, number: u64) -> Vec<News> {
    let mut news = Vec::new();
    let inline = || repo.published_comments().filter(|it| it.pull == number && it.author == BOT);
    let comments = repo.comments.iter().filter(|it| it.issue == number && it.author == BOT);
    let reviews = || repo.reviews.iter().filter(|it| it.pull == number && it.author == BOT);
    let subject = |thread| inline().find(|it| it.id == thread)?.body.split("**").nth(1);

    news.extend(repo.reactions.iter().map(|it| (it.id, "reacts", format!(":{}:", it.content))));
    news.extend(comments.map(|it| (it.id, "answers", it.body.clone())));
    for reply in inline() {
        let Some(subject) = reply.in_reply_to.and_then(subject) else { continue };
        news.push((reply.id, "replies", format!("({subject}) {}", reply.body)));
    }
    let resolved = repo.resolved_threads.iter().filter(|(_, by)| *by == BOT);
    news.extend(resolved.filter_map(|(id, _)| Some((*id, "resolves", subject(*id)?.into()))));
    news.extend(reviews().filter_map(|it| Some((it.id, "withdraws", it.dismissal.clone()?))));
    for review in reviews().filter(|review| !review.body.is_empty()) {
        let verdict = match review.state {
            ReviewState::ChangesRequested => "requests changes",
            ReviewState::Approved => "approves",
            _ => "comments",
        };
        news.push((review.id, "review", verdict.into()));
        for start in inline().filter(|comment| comment.review == review.id) {
            let (line, headline) = (start.original_line.unwrap(), start.body.lines().next().unwrap());
            news.push((start.id, "thread", format!("{}:{line} {headline}", start.path)));
        }
    }
    news
}
