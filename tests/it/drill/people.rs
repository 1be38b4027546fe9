//! What people do during the drill, and what becomes of the events that tell of it.

use std::collections::{BTreeMap, HashMap};

use rand::Rng;
use rand::rngs::StdRng;

use crate::support::github::Delivery;
use crate::support::samples::{SAFE_QUERY, project, safe_user_lookup, sql_injection, user_lookup};
use crate::support::{Pull, ToolCall, World};

pub struct People<'a> {
    world: &'a World,
    repositories: [u64; 3],
    pub pulls: Vec<Pull<'a>>,
    /// Every head that there has been, and whether it has the injection.
    pub is_flawed: HashMap<String, bool>,
    late: Vec<Delivery>,
    pub tally: BTreeMap<&'static str, usize>,
}

impl<'a> People<'a> {
    pub fn new(world: &'a World) -> Self {
        // A reviewer that is always right, so that every wrong check is the service's fault.
        world.model.sees_fix(&sql_injection(), SAFE_QUERY);
        world.model.script(|request| {
            let is_flawed =
                request.role == "code-reviewer" && request.briefing.contains(&sql_injection().quote);
            is_flawed.then(|| ToolCall::submit_review(&[sql_injection()], &request.item_ids()).into())
        });
        let [second, third] =
            ["site", "tools"].map(|name| world.github.state().create_repository(name, &project()));
        let repositories = [world.repo, second, third];
        Self {
            world,
            repositories,
            pulls: Vec::new(),
            is_flawed: HashMap::new(),
            late: Vec::new(),
            tally: BTreeMap::new(),
        }
    }

    pub async fn act(&mut self, dice: &mut StdRng) {
        let github = &self.world.github;
        let ((), events) = github.withholding(self.do_something(dice)).await;
        for event in events.into_iter().filter(|it| it.event == "pull_request") {
            let fate = match dice.random_range(0..10) {
                0 => "events dropped",
                1 => {
                    tokio::join!(github.deliver(&event), github.deliver(&event));
                    self.late.push(event);
                    "events doubled"
                }
                2 | 3 => {
                    self.late.push(event);
                    "events reordered"
                }
                _ => {
                    github.deliver(&event).await;
                    "events sent"
                }
            };
            *self.tally.entry(fate).or_default() += 1;
        }
        if !self.late.is_empty() && dice.random_ratio(1, 4) {
            github.deliver(&self.late.swap_remove(dice.random_range(0..self.late.len()))).await;
        }
    }

    pub async fn deliver_the_rest(&mut self) {
        self.late.reverse();
        self.world.github.deliver_all(&std::mem::take(&mut self.late)).await;
    }

    /// Most pushes are to one of the last few pull requests, whose review is likely to be under way.
    async fn do_something(&mut self, dice: &mut StdRng) {
        let is_flawed = dice.random_bool(0.5);
        let change = if is_flawed { user_lookup() } else { safe_user_lookup() };
        let change = change.write("shop/notes.py", format!("NOTE = {}\n", self.is_flawed.len()));
        let recent = self.pulls.iter().rev().nth(dice.random_range(0..4)).copied();
        let (deed, pull) = match (dice.random_range(0..20), recent) {
            (0..=10, Some(pull)) if !is_open(&pull) => {
                return self.counted("reopenings", pull.reopen()).await;
            }
            (0, Some(pull)) => return self.counted("closings", pull.close()).await,
            (1..=6, Some(pull)) => {
                pull.push(change).await;
                ("pushes", pull)
            }
            (7..=8, Some(pull)) => {
                pull.force_push(change).await;
                ("forced pushes", pull)
            }
            _ => {
                let pull = self.world.open_pull_in(self.repositories[dice.random_range(0..3)], change).await;
                self.pulls.push(pull);
                ("openings", pull)
            }
        };
        self.is_flawed.insert(pull.head(), is_flawed);
        *self.tally.entry(deed).or_default() += 1;
    }

    async fn counted(&mut self, deed: &'static str, doing: impl Future<Output = ()>) {
        doing.await;
        *self.tally.entry(deed).or_default() += 1;
    }
}

pub fn is_open(pull: &Pull) -> bool {
    pull.read(|repo| repo.pull(pull.number).open)
}
