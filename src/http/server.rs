//! Accepts connections. Unlike `axum::serve`, it bounds their number and how long one may stay silent.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// Further connections wait in the kernel's queue.
const MAX_CONNECTIONS: u32 = 1024;
const MAX_HEADER_BYTES: usize = 64 * 1024;
/// Also how long an idle connection is kept.
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);
/// A connection that was just accepted looks idle, and closing it would lose the request that is on its way.
const FIRST_REQUEST_GRACE: Duration = Duration::from_millis(500);
const SHUTDOWN_GRACE: Duration = Duration::from_secs(3);

/// Serves until `shutdown`, and then waits for open requests in `background`.
pub async fn serve(
    listener: &mut TcpListener,
    router: Router,
    shutdown: CancellationToken,
    background: &TaskTracker,
) {
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS as usize));
    let accepting = async {
        while let Ok(slot) = slots.clone().acquire_owned().await {
            // axum's `accept` waits out errors such as a lack of file descriptors.
            let (stream, _) = Listener::accept(listener).await;
            let connection = serve_connection(stream, router.clone(), shutdown.clone());
            tokio::spawn(async move {
                connection.await;
                drop(slot);
            });
        }
    };
    shutdown.run_until_cancelled(accepting).await;
    background.spawn(async move {
        if tokio::time::timeout(SHUTDOWN_GRACE, slots.acquire_many(MAX_CONNECTIONS)).await.is_err() {
            tracing::warn!("some requests are still unanswered");
        }
    });
}

async fn serve_connection(stream: TcpStream, router: Router, shutdown: CancellationToken) {
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIMEOUT)
            .max_buf_size(MAX_HEADER_BYTES)
            .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router))
    );
    let ended = match shutdown.run_until_cancelled(connection.as_mut()).await {
        Some(ended) => ended,
        None => match tokio::time::timeout(FIRST_REQUEST_GRACE, connection.as_mut()).await {
            Ok(ended) => ended,
            Err(_) => {
                connection.as_mut().graceful_shutdown();
                connection.await
            }
        },
    };
    if let Err(error) = ended {
        tracing::debug!("a connection ended early: {error}");
    }
}
