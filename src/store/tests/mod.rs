//! The fixture of the unit tests that need a database: SQLite, or a new PostgreSQL database for each test if `TEST_POSTGRES_URL` is set.

mod opening;

use std::time::Duration;

use secrecy::SecretString;
use sqlx::{AnyConnection, AssertSqlSafe, Connection};
use tempfile::TempDir;
use url::Url;

use super::dialect::Dialect;
use super::query::sql;
use super::*;
use crate::domain::job::Job;
use crate::domain::{InstallationId, PullNumber, RepoId, Repository, Sha, Subject};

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
    pub async fn open_again(&self) -> Result<Store, Error> {
        Store::open(self.folder.path(), self.postgres.as_ref().map(Postgres::url).as_ref()).await
    }

    /// Each review as its head's digit and its state, oldest first.
    pub async fn reviews(&self) -> Vec<String> {
        let select = "SELECT SUBSTR(head, 1, 1) || ' ' || state FROM tasks WHERE kind = 'review' ORDER BY id";
        sql(select).values(&mut self.store.read()).await.unwrap()
    }

    pub async fn execute(&self, statement: &'static str) {
        sql(statement).execute(&mut self.store.autocommit()).await.unwrap();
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

pub fn sha(digit: char) -> Sha {
    digit.to_string().repeat(40).parse().unwrap()
}

/// Pull request 1 at the head `digit`.
pub fn subject(digit: char) -> Subject {
    let repository =
        Repository { id: RepoId(1), installation: InstallationId(7), name: "acme/shop".parse().unwrap() };
    Subject { repository, pull: PullNumber(1), head: sha(digit), base_branch: "main".to_owned() }
}

pub async fn queue_review(store: &Store) {
    let subject = subject('a');
    let mut tx = store.begin().await.unwrap();
    tx.save_repository(&subject.repository).await.unwrap();
    tx.lock_pull(&subject).await.unwrap();
    tx.enqueue(&Job::Review, &subject, NewTask::default()).await.unwrap();
    tx.commit().await.unwrap();
}
