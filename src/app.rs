//! Puts the service together, and takes it down in order.

use std::sync::Arc;

use anyhow::Context;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::config::Settings;
use crate::notion::Notion;
use crate::store::Store;
use crate::worker::Worker;
use crate::{git, github, http, llm};

/// Serves until SIGTERM or Ctrl-C. With settings missing it serves all the same, and says which.
///
/// When `/setup` has stored an App, everything but the listener and the database is built again from `load`.
pub async fn serve(load: impl Fn() -> anyhow::Result<Settings>) -> anyhow::Result<()> {
    let mut settings = Arc::new(load()?);
    let shutdown = on_signal().context("cannot listen for signals")?;
    let mut listener = TcpListener::bind(settings.listen)
        .await
        .with_context(|| format!("cannot listen on {}; set `listen` to a free address", settings.listen))?;
    let store = Store::open(&settings.data_dir, settings.database_url.as_ref()).await?;
    loop {
        let (closing, address) = (shutdown.child_token(), listener.local_addr()?);
        let github = app(&settings)?;
        let worker = worker(&settings, &store, github.clone())?;
        let setup = settings.lacks_an_app().then(|| http::Setup::announce(address));
        tracing::info!("listening on http://{address}");
        let router = http::router(settings, store.clone(), github, setup, closing.clone());
        let working = async {
            if let Some(worker) = worker {
                worker.run(closing.clone()).await;
            }
        };
        tokio::join!(http::serve(&mut listener, router, closing.clone()), working);
        if shutdown.is_cancelled() {
            break;
        }
        settings = Arc::new(load()?);
    }
    store.close().await;
    tracing::info!("stopped");
    Ok(())
}

/// Fails on whatever in the settings would keep [`serve`] from starting, as far as that shows without connecting.
pub fn check(settings: &Settings) -> anyhow::Result<()> {
    settings.database_url.as_ref().map(Store::check_url).transpose()?;
    app(settings)?;
    if !settings.models.is_empty() {
        llm::Models::new(settings, llm::Venue::Service)?;
    }
    Ok(())
}

pub fn app(settings: &Settings) -> Result<Option<github::App>, github::Error> {
    let has_one = settings.github.app_id.is_some() && settings.github.private_key.is_some();
    has_one.then(|| github::App::new(&settings.github)).transpose()
}

fn worker(
    settings: &Arc<Settings>,
    store: &Store,
    github: Option<github::App>,
) -> anyhow::Result<Option<Worker>> {
    let missing = settings.missing();
    let Some(github) = github.filter(|_| missing.is_empty()) else {
        tracing::warn!(
            "not configured, so nothing will be reviewed. Missing: {}. Set these in tribunal.toml, or as \
             TRIBUNAL_<TABLE>__<KEY> in the environment, and start again",
            missing.join("; ")
        );
        return Ok(None);
    };
    Ok(Some(Worker {
        settings: settings.clone(),
        store: store.clone(),
        github,
        mirrors: git::Mirrors::new(&settings.data_dir)?,
        models: llm::Models::new(settings, llm::Venue::Service)?,
        notion: Notion::new(&settings.notion)?,
    }))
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
        tracing::info!("stopping, and handing running tasks back");
        trigger.cancel();
    });
    Ok(shutdown)
}
