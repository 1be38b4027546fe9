//! Puts the service together, and takes it down in order.

use std::sync::Arc;

use anyhow::Context;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::config::Settings;
use crate::store::Store;
use crate::worker::Worker;
use crate::{git, github, http, llm};

/// Serves until SIGTERM or Ctrl-C. With settings missing it serves all the same, and says which.
pub async fn serve(settings: Settings) -> anyhow::Result<()> {
    let settings = Arc::new(settings);
    let shutdown = on_signal().context("cannot listen for signals")?;
    let listener = TcpListener::bind(settings.listen)
        .await
        .with_context(|| format!("cannot listen on {}; set `listen` to a free address", settings.listen))?;
    let store = Store::open(&settings.data_dir, settings.database_url.as_ref()).await?;
    let worker = worker(&settings, &store)?;

    tracing::info!("listening on http://{}", listener.local_addr()?);
    let serving = http::serve(listener, http::router(settings, store.clone()), shutdown.clone());
    let working = async {
        if let Some(worker) = worker {
            worker.run(shutdown).await;
        }
    };
    tokio::join!(serving, working);
    store.close().await;
    tracing::info!("stopped");
    Ok(())
}

/// Fails on whatever in the settings would keep [`serve`] from starting, as far as that shows without connecting.
pub fn check(settings: &Settings) -> anyhow::Result<()> {
    settings.database_url.as_ref().map(Store::check_url).transpose()?;
    if settings.github.app_id.is_some() && settings.github.private_key.is_some() {
        github::App::new(&settings.github)?;
    }
    if !settings.models.is_empty() {
        llm::Models::new(settings, llm::Venue::Service)?;
    }
    Ok(())
}

fn worker(settings: &Arc<Settings>, store: &Store) -> anyhow::Result<Option<Worker>> {
    let missing = settings.missing();
    if !missing.is_empty() {
        tracing::warn!(
            "not configured, so nothing will be reviewed. Missing: {}. Set these in tribunal.toml, or as \
             TRIBUNAL_<TABLE>__<KEY> in the environment, and start again",
            missing.join("; ")
        );
        return Ok(None);
    }
    Ok(Some(Worker {
        settings: settings.clone(),
        store: store.clone(),
        github: github::App::new(&settings.github)?,
        mirrors: git::Mirrors::new(&settings.data_dir)?,
        models: llm::Models::new(settings, llm::Venue::Service)?,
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
