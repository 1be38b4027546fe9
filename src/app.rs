//! Starts the service, reloads its settings, and shuts it down.

use std::sync::Arc;

use anyhow::{Context, ensure};
use tokio::net::TcpListener;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::config::Settings;
use crate::jobs::Worker;
use crate::notion::Notion;
use crate::service::Service;
use crate::store::Store;
use crate::{git, github, http, jobs, llm};

/// What a process of the service does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    WebAndWorker,
    Web,
    Worker,
}

/// Runs until SIGTERM or Ctrl-C. If settings are missing, HTTP is still served, and `/` lists them.
///
/// On SIGHUP, and when `/setup` has stored an App, all but the listener and the database is built again from `load`.
/// The new router and worker start while the old ones are still stopping, so no webhook waits for a task
/// to be put back in the queue.
pub async fn run(
    role: Role,
    settings: Settings,
    load: impl Fn() -> anyhow::Result<Settings>,
) -> anyhow::Result<()> {
    let mut settings = Arc::new(settings);
    let (shutdown, mut sighup) = (on_signal()?, signal(SignalKind::hangup())?);
    require_complete_settings(role, &settings)?;
    let mut listener = listen(role, &settings).await?;
    if role == Role::Worker && !Store::exists(&settings.data_dir, settings.database_url.as_ref()) {
        tracing::warn!(
            "creating a new SQLite database; to share the queue of another machine, set database_url"
        );
    }
    tracing::info!("the data folder is {}", std::path::absolute(&settings.data_dir)?.display());
    let background = TaskTracker::new();
    let store = Store::open(&settings.data_dir, settings.database_url.as_ref()).await?;
    while !shutdown.is_cancelled() {
        let stop = shutdown.child_token();
        let reloaded = async {
            let next = stop.run_until_cancelled(reload(&mut sighup, &settings, &load)).await;
            stop.cancel();
            next
        };
        let ((), next) = tokio::try_join!(
            run_until_reload(role, &settings, &store, listener.as_mut(), &stop, &background),
            async { Ok(reloaded.await) }
        )?;
        if !shutdown.is_cancelled() {
            settings = Arc::new(next.map_or_else(&load, Ok)?);
        }
    }
    background.close();
    background.wait().await;
    store.close().await;
    tracing::info!("stopped");
    Ok(())
}

async fn listen(role: Role, settings: &Settings) -> anyhow::Result<Option<TcpListener>> {
    let (key, address) = match (role, settings.worker.listen) {
        (Role::Worker, None) => return Ok(None),
        (Role::Worker, Some(address)) => ("worker.listen", address),
        _ => ("listen", settings.listen),
    };
    let listener = TcpListener::bind(address).await;
    Ok(Some(listener.with_context(|| format!("cannot listen on {address}; set `{key}` to a free address"))?))
}

/// Serves and works under one set of settings, until `stop`.
async fn run_until_reload(
    role: Role,
    settings: &Arc<Settings>,
    store: &Store,
    listener: Option<&mut TcpListener>,
    stop: &CancellationToken,
    background: &TaskTracker,
) -> anyhow::Result<()> {
    let (github, missing) = (github_app(settings, Some(store))?, settings.missing());
    if !missing.is_empty() {
        tracing::warn!("not configured, so nothing will be reviewed. {}", missing_settings_advice(&missing));
    }
    let worker = github.clone().filter(|_| role != Role::Web && missing.is_empty());
    let worker = worker.map(|github| self::worker(role, settings, store, github)).transpose()?;
    let mirrors = worker.as_ref().filter(|_| role == Role::Worker).map(|worker| worker.mirrors.clone());
    if let Some(worker) = worker {
        tracing::info!(concurrency = settings.worker.concurrency, "taking tasks");
        background.spawn(jobs::run(worker, stop.clone()));
    }
    let Some(listener) = listener else {
        stop.cancelled().await;
        return Ok(());
    };
    let address = listener.local_addr()?;
    let router = match mirrors {
        Some(mirrors) => http::worker_router(settings.clone(), store.clone(), mirrors),
        None => {
            let setup = settings.has_no_github_app().then(|| http::Setup::announce(address));
            http::router(settings.clone(), store.clone(), github, setup, stop.clone())
        }
    };
    tracing::info!("listening on http://{address}");
    http::serve(listener, router, stop.clone(), background).await;
    Ok(())
}

/// Waits for a SIGHUP that brings usable settings.
async fn reload(
    sighup: &mut Signal,
    old: &Settings,
    load: impl Fn() -> anyhow::Result<Settings>,
) -> Settings {
    let usable = |new: Settings| {
        check(&new)?;
        ensure!(new.missing().len() <= old.missing().len(), "they lack {}", new.missing().join("; "));
        ensure!(
            new.has_same_startup_settings(old),
            "`listen`, `worker.listen`, `data_dir`, `database_url` and `log_format` change only with a restart"
        );
        Ok(new)
    };
    loop {
        sighup.recv().await;
        match load().and_then(usable) {
            Ok(new) => {
                tracing::info!("reloading the settings, and putting running tasks back in the queue");
                return new;
            }
            Err(error) => tracing::error!("the settings were not reloaded: {error:#}"),
        }
    }
}

fn require_complete_settings(role: Role, settings: &Settings) -> anyhow::Result<()> {
    let missing = settings.missing();
    ensure!(
        role != Role::Worker || missing.is_empty(),
        "the worker cannot start. {}",
        missing_settings_advice(&missing)
    );
    Ok(())
}

fn missing_settings_advice(missing: &[&str]) -> String {
    format!(
        "Missing: {}. Set these in tribunal.toml, or as TRIBUNAL_<TABLE>__<KEY> in the environment, and start again",
        missing.join("; ")
    )
}

/// Fails on whatever in the settings would keep the service from starting, as far as that shows without connecting.
pub fn check(settings: &Settings) -> anyhow::Result<()> {
    settings.database_url.as_ref().map(Store::check_url).transpose()?;
    github_app(settings, None)?;
    if !settings.models.is_empty() {
        llm::Models::new(settings, llm::RunMode::Service)?;
    }
    Ok(())
}

/// With a `store`, its writes count against the write limit that all processes share.
pub fn github_app(settings: &Settings, store: Option<&Store>) -> Result<Option<github::App>, github::Error> {
    let limits = settings.github.write_limits();
    let limiter = store.cloned().map(|store| -> github::WriteLimiter {
        Arc::new(move |installation, write| {
            let store = store.clone();
            // Spawned, since a caller that is polled late would keep every other writer waiting.
            let reserving =
                tokio::spawn(async move { store.reserve_write(installation, limits, write).await });
            Box::pin(async {
                reserving
                    .await
                    .map_err(not_counted)?
                    .map_err(not_counted)?
                    .map_err(|wait| github::Error::WriteLimit { wait: wait.0 })
            })
        })
    });
    let is_configured = settings.github.app_id.is_some() && settings.github.private_key.is_some();
    is_configured.then(|| github::App::new(&settings.github, limiter)).transpose()
}

fn not_counted(cause: impl ToString) -> github::Error {
    github::Error::WriteNotCounted { reason: cause.to_string() }
}

fn worker(
    role: Role,
    settings: &Arc<Settings>,
    store: &Store,
    github: github::App,
) -> anyhow::Result<Worker> {
    let quota = git::Quota {
        mirrors: settings.worker.mirror_quota_mib << 20,
        min_free: settings.worker.min_free_mib << 20,
    };
    Ok(Worker {
        settings: settings.clone(),
        store: store.clone(),
        service: Service::new(settings.clone(), store.clone(), Some(github.clone())),
        github,
        mirrors: git::Mirrors::new(&settings.data_dir, quota, settings.roots.clone())?,
        models: llm::Models::new(settings, llm::RunMode::Service)?,
        notion: Notion::new(&settings.notion)?,
        has_peers: role == Role::Worker,
    })
}

pub fn on_signal() -> std::io::Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let shutdown = CancellationToken::new();
    let trigger = shutdown.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping, and putting running tasks back in the queue");
        trigger.cancel();
    });
    Ok(shutdown)
}
