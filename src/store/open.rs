//! Opens the database and brings its schema up to date.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::{AnyConnection, ConnectOptions, Connection, Executor};

use super::dialect::Dialect;
use super::query::sql;
use super::{Error, Store};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// Short enough for a webhook to be refused before GitHub stops listening.
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(3);
pub(super) const SQLITE_FILE: &str = "tribunal.db";
/// Without `temp_store`, a statement that writes several rows makes and deletes a file for its journal.
/// Without `fullfsync`, a commit on macOS can stay in the drive's cache.
const SQLITE_SETUP: &str =
    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY";
/// A process that freezes inside a transaction must not keep its row locks from the others.
const POSTGRES_SETUP: &str = "SET idle_in_transaction_session_timeout = '15s'";

pub struct Inspection {
    /// Opening it would migrate what an earlier release wrote, which could then no longer read it.
    pub needs_upgrade: bool,
    /// No repository has ever been served with it.
    pub is_empty: bool,
}

impl Store {
    /// Makes the data folder if need be, readable by its owner alone. The database is in it unless `url` is given.
    pub async fn open(data_dir: &Path, url: Option<&SecretString>) -> Result<Self, Error> {
        make_folder(data_dir)?;
        Self::open_existing(data_dir, url).await
    }

    /// For a database that [`Store::inspect`] has found. It makes no folder.
    pub async fn open_existing(data_dir: &Path, url: Option<&SecretString>) -> Result<Self, Error> {
        sqlx::any::install_default_drivers();
        match url {
            Some(url) => Self::postgres(postgres_options(url)?).await,
            None => Self::sqlite(data_dir).await,
        }
    }

    pub fn exists(data_dir: &Path, url: Option<&SecretString>) -> bool {
        url.is_some() || data_dir.join(SQLITE_FILE).exists()
    }

    /// Creates and changes nothing. `None` if no service has set a database up there.
    pub async fn inspect(data_dir: &Path, url: Option<&SecretString>) -> Result<Option<Inspection>, Error> {
        sqlx::any::install_default_drivers();
        let (dialect, mut connection) = match url {
            Some(url) => (Dialect::Postgres, connect_postgres(&postgres_options(url)?).await?),
            None if !Self::exists(data_dir, None) => return Ok(None),
            None => (Dialect::Sqlite, sqlite_options(&data_dir.join(SQLITE_FILE))?.connect().await?),
        };
        let mut count = async |query| sqlx::query_scalar::<_, i64>(query).fetch_one(&mut connection).await;
        let mut inspection = None;
        if count(dialect.count_repositories_tables()).await? > 0 {
            let applied = count("SELECT COUNT(*) FROM _sqlx_migrations").await?;
            inspection = Some(Inspection {
                needs_upgrade: applied < dialect.migrator().iter().count() as i64,
                is_empty: count("SELECT COUNT(*) FROM repositories").await? == 0,
            });
        }
        connection.close().await?;
        Ok(inspection)
    }

    /// Whether this user could create the data folder, or can write to it.
    pub fn check_data_dir(data_dir: &Path) -> Result<(), Error> {
        let path = std::path::absolute(data_dir).map_err(unusable(data_dir))?;
        let nearest = path.ancestors().find(|folder| folder.exists()).unwrap_or(&path);
        let access = rustix::fs::access(nearest.join("."), rustix::fs::Access::WRITE_OK);
        access.map_err(|errno| unusable(data_dir)(errno.into()))
    }

    /// Checks the form of a `database_url`, without connecting.
    pub fn check_url(url: &SecretString) -> Result<(), Error> {
        postgres_options(url).map(drop)
    }

    async fn postgres(options: AnyConnectOptions) -> Result<Self, Error> {
        let mut connection = connect_postgres(&options).await?;
        Dialect::Postgres.migrator().run_direct(None, &mut connection, false).await?;
        connection.close().await?;
        let pool = pool(10, POSTGRES_SETUP).acquire_timeout(ACQUIRE_TIMEOUT).connect_lazy_with(options);
        Ok(Self::new(Dialect::Postgres, pool.clone(), pool, None))
    }

    async fn sqlite(data_dir: &Path) -> Result<Self, Error> {
        let lock_path = data_dir.join("tribunal.lock");
        let lock_file = private_file(&lock_path)?;
        let alone = lock_file.try_lock().is_ok();
        if !alone {
            lock_file.lock_shared().map_err(unusable(&lock_path))?;
        }

        let path = data_dir.join(SQLITE_FILE);
        // SQLite gives its side files the mode of this one. It is not opened if it exists, since closing a
        // file drops every lock that the process holds on it.
        if !path.exists() {
            private_file(&path)?;
        }
        let options = sqlite_options(&path)?;
        let connect =
            |size| pool(size, SQLITE_SETUP).test_before_acquire(false).connect_lazy_with(options.clone());

        // Opened outside a pool first, which would retry a damaged file until its timeout.
        let mut connection = options.connect().await?;
        connection.execute(SQLITE_SETUP).await?;
        Dialect::Sqlite.migrator().run_direct(None, &mut connection, false).await?;
        if alone {
            // Whoever held these leases is dead, so a restart need not wait for them to expire.
            let expire = "UPDATE tasks SET due_at = created_at WHERE state = 'running'";
            sqlx::query(expire).execute(&mut connection).await?;
            lock_file.lock_shared().map_err(unusable(&lock_path))?;
        }
        connection.close().await?;
        Ok(Self::new(Dialect::Sqlite, connect(1), connect(2), Some(lock_file)))
    }

    /// Writes, since a full disk and a standby both still answer a read.
    pub async fn ping(&self) -> Result<(), Error> {
        sql("UPDATE probe SET written_at = {now}").execute(&mut self.autocommit()).await
    }
}

pub(super) fn sqlite_options(path: &Path) -> Result<AnyConnectOptions, Error> {
    let path = std::path::absolute(path).map_err(unusable(path))?;
    let encoded: String = path.as_os_str().as_bytes().iter().map(|byte| format!("%{byte:02X}")).collect();
    Ok(format!("sqlite:{encoded}").parse()?)
}

/// A pool would retry until its timeout, and then report only that.
async fn connect_postgres(options: &AnyConnectOptions) -> Result<AnyConnection, Error> {
    match tokio::time::timeout(CONNECT_TIMEOUT, options.connect()).await {
        Ok(Ok(connection)) => Ok(connection),
        Ok(Err(sqlx::Error::Configuration(_))) => Err(Error::BadUrl),
        Ok(Err(error)) => Err(Error::Connect(error.to_string())),
        Err(_) => Err(Error::Connect("it does not answer".to_owned())),
    }
}

fn postgres_options(url: &SecretString) -> Result<AnyConnectOptions, Error> {
    let options: AnyConnectOptions = url.expose_secret().trim().parse().map_err(|_| Error::BadUrl)?;
    let parsed = &options.database_url;
    // An `@` further on means that a bare `/`, `?` or `#` has moved the password into parts that errors quote.
    let leaks_password = parsed.path().contains('@') || parsed.fragment().is_some();
    if !matches!(parsed.scheme(), "postgres" | "postgresql") || leaks_password {
        return Err(Error::BadUrl);
    }
    Ok(options)
}

fn pool(size: u32, setup: &'static str) -> AnyPoolOptions {
    AnyPoolOptions::new().max_connections(size).after_connect(move |connection, _| {
        Box::pin(async move { connection.execute(setup).await.map(drop) })
    })
}

fn make_folder(path: &Path) -> Result<(), Error> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(unusable(path))
}

fn private_file(path: &Path) -> Result<File, Error> {
    OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path).map_err(unusable(path))
}

fn unusable(path: &Path) -> impl FnOnce(io::Error) -> Error {
    let path = path.to_owned();
    |cause| Error::DataFolder { path, cause }
}
