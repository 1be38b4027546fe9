//! One suite for both databases: SQLite, or a new PostgreSQL database for each test if `TEST_POSTGRES_URL` is set.

mod checks;
mod events;
mod leases;
mod opening;
mod reports;
mod spend;

use std::time::Duration;

use secrecy::SecretString;
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Row};
use tempfile::TempDir;
use url::Url;

use super::*;
use crate::domain::verdict::Gate;
use crate::domain::{
    Cause, Coverage, InstallationId, PullNumber, PullStatus, RepoId, Report, Repository, Review, Sha,
    Sighting, Subject, TaskKind,
};

pub const HOUR: Duration = Duration::from_secs(3600);

pub struct Fixture {
    pub store: Store,
    folder: TempDir,
    postgres: Option<Postgres>,
}

struct Postgres {
    server: String,
    name: String,
}

impl Fixture {
    pub async fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let postgres = match std::env::var("TEST_POSTGRES_URL") {
            Ok(server) => Some(Postgres::create(server).await),
            Err(_) => None,
        };
        let store = Store::open(folder.path(), postgres.as_ref().map(Postgres::url).as_ref()).await.unwrap();
        Self { store, folder, postgres }
    }

    /// The same database as another process would have it.
    async fn open_again(&self) -> Result<Store, Error> {
        Store::open(self.folder.path(), self.postgres.as_ref().map(Postgres::url).as_ref()).await
    }

    pub async fn admit(&self, delivery: Delivery) -> Admission {
        self.store.admit(&[Incoming::Pull(delivery)]).await.unwrap().remove(0).unwrap()
    }

    async fn try_claim(&self, kind: TaskKind) -> Option<Claim> {
        self.store.claim(kind, HOUR).await.unwrap()
    }

    async fn claim(&self, kind: TaskKind) -> Claim {
        self.try_claim(kind).await.unwrap_or_else(|| panic!("no {kind} task is due"))
    }

    /// Admits a delivery and claims its review.
    async fn reviewing(&self, delivery: Delivery) -> Claim {
        self.admit(delivery).await;
        self.claim(TaskKind::Review).await
    }

    /// Takes a delivery through review and publishing.
    async fn reviewed(&self, delivery: Delivery, report: &Report) -> TaskId {
        let review = self.reviewing(delivery).await;
        self.store.finish_review(&review, ending(report)).await.unwrap();
        self.move_checks().await;
        self.store.published(&self.claim(TaskKind::Publish).await, Some(1), false).await.unwrap();
        review.task.id
    }

    async fn follow(&self, claim: &Claim, truth: Delivery) -> Followed {
        let version =
            self.store.version(claim.task.subject.repository.id, claim.task.subject.pull).await.unwrap();
        self.store.follow(claim, version, &truth.sighting, HOUR).await.unwrap()
    }

    /// Carries out every check task that is due, and returns the moves with the review of each.
    async fn move_checks(&self) -> Vec<(TaskId, Move)> {
        let mut moves = Vec::new();
        while let Some(claim) = self.try_claim(TaskKind::Check).await {
            while let Some(next) = self.store.next_move(&claim).await.unwrap() {
                self.store.moved(&claim, &next, Some(claim.task.review.0 + 1000)).await.unwrap();
                moves.push((claim.task.review, next));
            }
        }
        moves
    }

    /// Each review as its head's digit and its state, oldest first.
    async fn reviews(&self) -> Vec<String> {
        let select = "SELECT SUBSTR(head, 1, 1) || ' ' || state FROM tasks WHERE kind = 'review' ORDER BY id";
        let rows = self.store.sql(select).fetch_all(&self.store.0.readers).await.unwrap();
        rows.iter().map(|row| row.get(0)).collect()
    }

    async fn execute(&self, statement: &'static str) {
        self.store.sql(statement).execute(&self.store.0.writers).await.unwrap();
    }
}

impl Postgres {
    async fn create(server: String) -> Self {
        sqlx::any::install_default_drivers();
        let database = Self { server, name: format!("tribunal_store_{:016x}", rand::random::<u64>()) };
        database.on_server(format!("CREATE DATABASE {}", database.name)).await.unwrap();
        database
    }

    fn url(&self) -> SecretString {
        let mut url = Url::parse(&self.server).unwrap();
        url.set_path(&self.name);
        url.as_str().into()
    }

    async fn on_server(&self, statement: String) -> sqlx::Result<()> {
        let mut connection = AnyConnection::connect(&self.server).await?;
        sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut connection).await?;
        connection.close().await
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // On a thread of its own, since this one is inside the test's runtime.
        let remove = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.block_on(self.on_server(format!("DROP DATABASE {} WITH (FORCE)", self.name))).ok();
        };
        std::thread::scope(|scope| drop(scope.spawn(remove)));
    }
}

fn sha(digit: char) -> Sha {
    digit.to_string().repeat(40).parse().unwrap()
}

/// A new delivery which says that pull request 1 is ready for review at the head `digit`.
pub fn ready(digit: char) -> Delivery {
    let repository =
        Repository { id: RepoId(1), installation: InstallationId(7), name: "acme/shop".parse().unwrap() };
    let subject =
        Subject { repository, pull: PullNumber(1), head: sha(digit), base_branch: "main".to_owned() };
    Delivery {
        id: format!("{:032x}", rand::random::<u128>()),
        sighting: Sighting { subject, status: PullStatus::Ready, updated_at: None, title: None },
        asks: false,
        default_branch: None,
        left_head: None,
        debounce: Duration::ZERO,
    }
}

impl Delivery {
    fn with(mut self, status: PullStatus) -> Self {
        self.sighting.status = status;
        self
    }

    fn at(mut self, updated_at: i64) -> Self {
        self.sighting.updated_at = Some(updated_at);
        self
    }

    fn of_pull(mut self, number: i64) -> Self {
        self.sighting.subject.pull = PullNumber(number);
        self
    }

    fn in_repository(mut self, id: i64) -> Self {
        self.sighting.subject.repository.id = RepoId(id);
        self
    }

    fn onto(mut self, branch: &str) -> Self {
        self.sighting.subject.base_branch = branch.to_owned();
        self
    }
}

fn ending(report: &Report) -> Ending {
    Ending { report: report.clone(), ledger: None, retry_in: None, failure: None, hold: false }
}

fn passed() -> Report {
    let coverage = Coverage { total: 1, covered: 1, ..Coverage::default() };
    Report::new(Review { coverage, ..Review::default() }, Gate::default())
}

fn incomplete(cause: Cause) -> Report {
    Report::new(Review::stopped(cause, "It stopped at a \0."), Gate::default())
}
