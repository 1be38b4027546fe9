//! The service's database: its own SQLite file, or a new PostgreSQL database if `TEST_POSTGRES_URL` is set.
//!
//! Tests look into it only for what GitHub cannot show: that nothing was stored, or that no work is left.
//! They write to it only to stand in for the passing of time, or for an earlier release.

use std::path::Path;
use std::sync::LazyLock;

use sqlx::any::AnyPoolOptions;
use sqlx::{AnyConnection, AnyPool, AssertSqlSafe, Connection};
use tokio::runtime::Runtime;
use url::Url;

/// Dropping a database blocks the test's thread, and PostgreSQL makes it wait for every handshake under way.
/// So no connection may depend on that thread.
static CONNECTIONS: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

pub struct Database {
    url: String,
    pool: AnyPool,
    postgres: Option<Postgres>,
}

struct Postgres {
    server: String,
    name: String,
}

impl Database {
    pub async fn create(data_dir: &Path, on_sqlite: bool) -> Self {
        sqlx::any::install_default_drivers();
        let Some(server) = std::env::var("TEST_POSTGRES_URL").ok().filter(|_| !on_sqlite) else {
            return Self::at(format!("sqlite://{}?mode=ro", data_dir.join("tribunal.db").display()), None);
        };
        let name = format!("tribunal_test_{:016x}", rand::random::<u64>());
        execute(&server, format!("CREATE DATABASE {name}")).await.expect("TEST_POSTGRES_URL does not work");
        let mut url = Url::parse(&server).unwrap();
        url.set_path(&name);
        Self::at(url.into(), Some(Postgres { server, name }))
    }

    fn at(url: String, postgres: Option<Postgres>) -> Self {
        let _runtime = CONNECTIONS.enter();
        Self { pool: AnyPoolOptions::new().max_connections(1).connect_lazy(&url).unwrap(), url, postgres }
    }

    /// The TOML that points the service here.
    pub fn settings(&self) -> String {
        self.postgres.as_ref().map(|_| format!("database_url = '{}'", self.url)).unwrap_or_default()
    }

    pub fn postgres_url(&self) -> Option<&str> {
        self.postgres.as_ref().map(|_| self.url.as_str())
    }

    /// Has PostgreSQL refuse connections to this database and end those that it has, or take them again.
    pub async fn set_reachable(&self, reachable: bool) {
        let Postgres { server, name } = self.postgres.as_ref().expect("this needs TEST_POSTGRES_URL");
        execute(server, format!("ALTER DATABASE {name} ALLOW_CONNECTIONS {reachable}")).await.unwrap();
        let end = format!(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}' AND NOT {reachable}"
        );
        execute(server, end).await.unwrap();
    }

    /// Counts the rows of `SELECT … FROM {rows}`.
    pub async fn count(&self, rows: &str) -> i64 {
        let (pool, query) = (self.pool.clone(), AssertSqlSafe(format!("SELECT COUNT(*) FROM {rows}")));
        let counting = async move { sqlx::query_scalar(query).fetch_one(&pool).await };
        CONNECTIONS.spawn(counting).await.unwrap().unwrap()
    }

    /// Makes the schema of an earlier format, and fills it.
    pub async fn restore(&self, format: i64, rows: &str) {
        let (url, mut script) = (self.url.replace("?mode=ro", "?mode=rwc"), rows.to_owned());
        let migrator = if self.postgres.is_some() {
            script = script.replace(") VALUES", ") OVERRIDING SYSTEM VALUE VALUES");
            for table in ["tasks", "decisions", "memories"]
                .into_iter()
                .filter(|table| format >= 8 || *table != "memories")
            {
                script +=
                    &format!("SELECT setval(pg_get_serial_sequence('{table}', 'id'), MAX(id)) FROM {table};");
            }
            sqlx::migrate!("migrations/postgres")
        } else {
            let file = Path::new(Url::parse(&url).unwrap().path()).to_owned();
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            sqlx::migrate!("migrations/sqlite")
        };
        let restoring = async move {
            let mut connection = AnyConnection::connect(&url).await.unwrap();
            migrator.run_direct(Some(format), &mut connection, false).await.unwrap();
            sqlx::raw_sql(AssertSqlSafe(script)).execute(&mut connection).await.unwrap();
            connection.close().await.unwrap();
        };
        CONNECTIONS.spawn(restoring).await.unwrap();
    }

    pub async fn execute(&self, statement: &str) {
        execute(&self.url.replace("?mode=ro", "?mode=rw"), statement.into()).await.unwrap();
    }
}

async fn execute(url: &str, statement: String) -> sqlx::Result<()> {
    let url = url.to_owned();
    let executing = async move {
        let mut connection = AnyConnection::connect(&url).await?;
        sqlx::query(AssertSqlSafe(statement)).execute(&mut connection).await?;
        connection.close().await
    };
    CONNECTIONS.spawn(executing).await.unwrap()
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let removal = execute(&self.server, format!("DROP DATABASE {} WITH (FORCE)", self.name));
        // The test's own runtime cannot be entered from a destructor.
        if let Ok(Err(error)) =
            std::thread::scope(|scope| scope.spawn(|| CONNECTIONS.block_on(removal)).join())
        {
            eprintln!("the test's database was left behind: {error}");
        }
    }
}
