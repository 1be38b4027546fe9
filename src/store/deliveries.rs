//! Webhook deliveries, each stored in the same transaction as the work that it asks for.

use std::time::Duration;

use sqlx::Row;

use super::pulls::History;
use super::transaction::Tx;
use super::{Admission, Error, Store};
use crate::domain::{News, PullStatus, Repository, Sha, Sighting, TaskId, TaskKind};

#[derive(Clone, Debug)]
pub struct Delivery {
    /// GitHub's id, which a redelivery keeps.
    pub id: String,
    pub sighting: Sighting,
    /// Someone offered the pull request for review.
    pub asks: bool,
    pub default_branch: Option<String>,
    /// For a push, the head that it replaced.
    pub left_head: Option<Sha>,
    /// How long a review that it starts waits for further pushes.
    pub debounce: Duration,
}

#[derive(Clone, Debug)]
pub enum Incoming {
    Pull(Delivery),
    /// `command_burst` is how many orders one person may give in a short time.
    Other {
        id: String,
        news: News,
        command_burst: u32,
    },
}

impl Incoming {
    fn as_ready(&self) -> Option<&Delivery> {
        match self {
            Self::Pull(delivery) if delivery.sighting.status == PullStatus::Ready => Some(delivery),
            _ => None,
        }
    }

    pub fn repository(&self) -> Option<&Repository> {
        match self {
            Self::Pull(delivery) => Some(&delivery.sighting.subject.repository),
            Self::Other { news, .. } => news.repository(),
        }
    }
}

impl Store {
    /// Stores deliveries in one commit if it can, and otherwise one by one, so that a bad one fails alone.
    /// The results are in the order given. An error stands for all of them, and means that none was stored.
    pub async fn admit(&self, deliveries: &[Incoming]) -> Result<Vec<Result<Admission, Error>>, Error> {
        match self.admit_together(deliveries).await {
            Ok(admissions) => Ok(admissions.into_iter().map(Ok).collect()),
            Err(Error::Database(_)) if deliveries.len() > 1 => {
                let mut results = Vec::new();
                for delivery in deliveries {
                    match self.admit_together(std::slice::from_ref(delivery)).await {
                        Ok(admission) => results.extend(admission.into_iter().map(Ok)),
                        Err(error) => results.push(Err(error)),
                    }
                }
                Ok(results)
            }
            Err(error) => Err(error),
        }
    }

    async fn admit_together(&self, deliveries: &[Incoming]) -> Result<Vec<Admission>, Error> {
        let mut repositories: Vec<&Repository> = deliveries.iter().filter_map(Incoming::repository).collect();
        // Every process locks them in the same order, so two batches cannot deadlock.
        repositories.sort_by_key(|repository| repository.id);
        repositories.dedup();

        let mut tx = self.begin_ahead().await?;
        for repository in repositories {
            tx.note_repository(repository).await?;
        }
        let mut admissions = Vec::with_capacity(deliveries.len());
        for run in deliveries.chunk_by(|a, b| a.as_ready().is_some() && b.as_ready().is_some()) {
            let ready: Vec<_> = run.iter().filter_map(Incoming::as_ready).collect();
            let mut newcomers = tx.admit_newcomers(&ready).await?;
            for incoming in run {
                admissions.push(match incoming.as_ready().and_then(|it| newcomers.remove(&it.id)) {
                    Some(review) => Admission::Queued(review),
                    None => tx.admit(incoming).await?,
                });
            }
        }
        tx.commit().await?;
        Ok(admissions)
    }
}

impl Tx {
    /// The caller holds the repository's lock, so a copy of the delivery is either stored already or still to come.
    async fn admit(&mut self, incoming: &Incoming) -> Result<Admission, Error> {
        let (Incoming::Pull(Delivery { id, .. }) | Incoming::Other { id, .. }) = incoming;
        let find = self.sql("SELECT task_id FROM deliveries WHERE id = $1").bind(id);
        if let Some(row) = self.row(find).await? {
            return Ok(Admission::Duplicate(row.try_get::<Option<i64>, _>("task_id")?.map(TaskId)));
        }
        let admission = match incoming {
            Incoming::Pull(delivery) => self.act_on(delivery).await?,
            Incoming::Other { news, command_burst, .. } => self.take_in(news, id, *command_burst).await?,
        };
        if let Admission::Existing(review) = admission {
            self.release_hold(review).await?;
        }
        let insert = self.sql(
            "INSERT INTO deliveries (id, task_id, received_at) VALUES ($1, $2, {now}) ON CONFLICT DO NOTHING",
        );
        self.run(insert.bind(id).bind(admission.task().map(|task| task.0))).await?;
        Ok(admission)
    }

    async fn take_in(&mut self, news: &News, delivery: &str, burst: u32) -> Result<Admission, Error> {
        match news {
            News::Comment { repository, pull, order } => {
                return self.admit_comment(repository, *pull, order, delivery, burst).await;
            }
            News::Click { repository, head, external_id, order } => {
                return self
                    .admit_click((repository, head, external_id.as_deref()), order, delivery, burst)
                    .await;
            }
            News::Group(group) => return self.admit_group(group, delivery).await,
            News::Added(repositories) => {
                for repository in repositories {
                    self.add_repository(repository).await?;
                }
            }
            News::Removed(repositories) => {
                for repository in repositories {
                    self.remove_repository(repository).await?;
                }
            }
            News::Installation(installation, access) => self.set_access(*installation, *access).await?,
            // Its new name and installation have been noted, as with any event.
            News::Moved(_) => {}
        }
        Ok(Admission::Noted)
    }

    async fn act_on(&mut self, delivery: &Delivery) -> Result<Admission, Error> {
        let Delivery { sighting, debounce, .. } = delivery;
        let (subject, id) = (&sighting.subject, Some(delivery.id.as_str()));
        let history = self.note_pull(delivery).await?;
        if !history.first && looks_late(delivery, &history) {
            return Ok(match self.active(TaskKind::Review, subject).await? {
                Some(review)
                    if sighting.status == PullStatus::Ready && review.subject.same_change(subject) =>
                {
                    Admission::Existing(review.id)
                }
                _ => Admission::Doubted(self.reconcile(subject, id, Duration::ZERO).await?),
            });
        }
        let admission = self.apply(sighting, id, *debounce).await?;
        if let Admission::Cancelled(_) = admission {
            // With no review left to ask GitHub, nothing else would notice that the event was a late one.
            self.reconcile(subject, id, Duration::ZERO).await?;
        }
        Ok(admission)
    }
}

/// Such an event is not allowed to disturb a running review before GitHub has been asked. It cannot simply be
/// dropped, since a branch can go back to an earlier head; and not every late event shows these signs.
fn looks_late(delivery: &Delivery, history: &History) -> bool {
    delivery.sighting.updated_at.zip(history.updated_at).is_some_and(|(this, newest)| this < newest)
        || history.left_head.as_deref() == Some(delivery.sighting.subject.head.as_str())
}
