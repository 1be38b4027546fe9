//! Opening a database, and refusing to.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::domain::job::JobKind;

#[tokio::test]
async fn a_newer_database_is_refused() {
    let db = Fixture::new().await;
    db.execute(
        "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time)
         SELECT 9999, 'from the future', success, checksum, 0 FROM _sqlx_migrations WHERE version = 1",
    )
    .await;

    assert!(matches!(db.open_again().await, Err(Error::Newer(9999))));
}

#[test]
fn both_databases_have_the_same_migrations() {
    let names = |dialect: Dialect| -> Vec<_> {
        dialect
            .migrator()
            .iter()
            .map(|migration| (migration.version, migration.description.clone()))
            .collect()
    };
    assert_eq!(names(Dialect::Sqlite), names(Dialect::Postgres));
}

#[tokio::test]
async fn the_data_folder_is_private_whatever_its_name() {
    let parent = TempDir::new().unwrap();
    let folder = parent.path().join("a b?mode=ro#%41é").join("data");

    Store::open(&folder, None).await.unwrap().ping().await.unwrap();

    let mode = |path: &std::path::Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(&folder), mode(&folder.join("tribunal.db"))), (0o700, 0o600));
    assert_ne!(fs::metadata(folder.join("tribunal.db")).unwrap().len(), 0);
}

#[tokio::test]
async fn a_restart_on_sqlite_takes_over_at_once_but_a_second_process_does_not() {
    let folder = TempDir::new().unwrap();
    let open = async || Store::open(folder.path(), None).await.unwrap();
    let first = open().await;
    queue_review(&first).await;
    first.claim(JobKind::Review, HOUR).await.unwrap().unwrap();
    assert!(open().await.claim(JobKind::Review, HOUR).await.unwrap().is_none());

    first.close().await;
    drop(first);

    assert_eq!(open().await.claim(JobKind::Review, HOUR).await.unwrap().unwrap().task.attempt, 2);
}

#[tokio::test]
async fn no_error_repeats_the_password() {
    let folder = TempDir::new().unwrap();
    // It hangs up on every connection.
    let server = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = server.local_addr().unwrap();
    tokio::spawn(async move { while server.accept().await.is_ok() {} });

    for url in [
        format!("postgres://user:hunter2@{address}/db"),
        format!("postgres://{address}/db?password=hunter2&sslmode=hunter2"),
        format!("postgres://{address}/hunter2@{address}/db"),
        format!("mysql://user:hunter2@{address}/db"),
        "user=admin password=hunter2".to_owned(),
    ] {
        let error = Store::open(folder.path(), Some(&url.into())).await.err().unwrap();
        assert!(error.to_string().contains("database_url"), "{error}");
        assert!(!format!("{error} {error:?}").contains("hunter2"), "{error:?}");
    }
}
