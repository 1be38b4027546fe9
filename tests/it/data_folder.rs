//! Only the service creates a database. The other commands find its own, or say that they cannot.

use std::fs;
use std::path::Path;

use tempfile::TempDir;

use crate::support::program::{Output, Program};
use crate::support::samples::user_lookup;
use crate::support::{Checkout, Service, Setup, World, assert_says};

async fn serving() -> World {
    let world = World::set_up(Setup { on_sqlite: true, ..Setup::default() }).await;
    world.blocked_pull().await;
    world
}

/// Runs a command in `folder`, with the service's settings.
async fn run_in(folder: &Path, program: &Program, args: &[&str]) -> Output {
    let mut command = program.command(args);
    command.arg("--config").arg(program.settings_file()).current_dir(folder);
    Output::of(command, b"").await
}

fn is_empty(folder: &Path) -> bool {
    fs::read_dir(folder).unwrap().next().is_none()
}

#[tokio::test]
async fn from_another_folder_doctor_and_backup_find_the_services_database() {
    let world = serving().await;
    let (elsewhere, program) = (TempDir::new().unwrap(), &world.service.program);
    let data_dir = world.service.data_dir().display().to_string();

    let report = run_in(elsewhere.path(), program, &["doctor"]).await.exits(0).stdout;
    assert_says(&report, &[&format!("ok    database: SQLite answers, in {data_dir}")]);
    assert!(is_empty(elsewhere.path()));

    run_in(elsewhere.path(), program, &["backup", "copy.db"]).await.exits(0);
    let copy = fs::read(elsewhere.path().join("copy.db")).unwrap();
    assert!(String::from_utf8_lossy(&copy).contains("SQL injection"));
}

#[tokio::test]
async fn a_service_whose_settings_are_elsewhere_keeps_its_data_and_is_not_guessed_at() {
    let world = serving().await;
    world.kill();
    let (settings, elsewhere) = (world.service.program.elsewhere(), TempDir::new().unwrap());
    let service_folder = world.service.program.home();

    run_in(service_folder, &settings, &["backup", "copy.db"]).await.exits(0);
    let refusal = run_in(elsewhere.path(), &settings, &["backup", "copy.db"]).await.exits(2).stderr;
    assert_says(&refusal, &["there is no database", "set data_dir"]);
    assert_says(
        &run_in(elsewhere.path(), &settings, &["doctor"]).await.stdout,
        &["note  database: there is none", "set data_dir"],
    );
    assert!(is_empty(elsewhere.path()) && !settings.home().join("tribunal-data").exists());

    fs::create_dir(settings.home().join("tribunal-data")).unwrap();
    fs::copy(service_folder.join("copy.db"), settings.home().join("tribunal-data/tribunal.db")).unwrap();
    assert_says(
        &run_in(service_folder, &settings, &["backup", "second.db"]).await.exits(2).stderr,
        &["both"],
    );
}

#[tokio::test]
async fn an_empty_database_that_an_earlier_doctor_left_is_not_backed_up() {
    let world = serving().await;
    let mut program = Program::new();
    program.set_env("TRIBUNAL_LISTEN", "127.0.0.1:0");
    let stray = Service::new(program);
    stray.start().await;
    stray.terminate().await;

    let output = run_in(stray.program.home(), &world.service.program, &["backup", "copy.db"]).await.exits(2);

    assert_says(&output.stderr, &[world.service.data_dir().to_str().unwrap(), "the unused"]);
    assert!(!stray.program.home().join("copy.db").exists());
    let without_settings = Output::of(stray.program.command(&["backup", "copy.db"]), b"").await;
    assert_says(&without_settings.stderr, &["has no repositories"]);
}

#[tokio::test]
async fn before_the_first_start_no_command_creates_a_database() {
    let world = World::stopped(Setup::default()).await;
    let run = async |args| Output::of(world.service.program.command(args), b"").await;

    assert_says(
        &run(&["doctor"]).await.stdout,
        &["note  database: there is none", "`tribunal serve` creates it"],
    );
    let evolve = run(&["evolve", "--recent", "acme/shop", "--config", "tribunal.toml"]).await;
    assert_says(&evolve.exits(2).stderr, &["there is no database"]);
    run(&["backup", "copy.db"]).await.exits(2);

    assert!(!world.service.data_dir().exists());
    if world.database.postgres_url().is_some() {
        assert_eq!(world.database.count("pg_tables WHERE schemaname = 'public'").await, 0);
    }
}

#[tokio::test]
async fn in_a_checkout_doctor_and_config_check_use_the_settings_that_review_uses() {
    let checkout = Checkout::of(user_lookup()).await;
    assert_says(&checkout.run_unconfigured(&["doctor"]).await.exits(1).stdout, &["no model is configured"]);
    let file = checkout.program.home().join(".config/tribunal/tribunal.toml");
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::copy(checkout.program.settings_file(), &file).unwrap();
    let name = file.to_str().unwrap();

    let report = checkout.run_unconfigured(&["doctor"]).await.exits(0).stdout;
    assert_says(&report, &[&format!("read from {name}"), "1 file to review", "ok    model default: "]);
    assert_eq!(
        checkout.run_unconfigured(&["config", "check"]).await.exits(0).stdout,
        format!("{name}: valid\n")
    );
    assert_eq!(checkout.git.run(&["status", "--porcelain", "--ignored"]), "");
    assert!(!checkout.git.dir.join("tribunal-data").exists());

    fs::write(&file, "modles = 1").unwrap();
    assert_says(&checkout.run_unconfigured(&["config", "check"]).await.exits(2).stderr, &[name, "modles"]);
    assert_says(&checkout.run_unconfigured(&["doctor"]).await.exits(1).stdout, &[name, "modles"]);
}
