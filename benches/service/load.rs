//! Sends signed `pull_request.opened` events over plain sockets, so that the sender takes little of the two cores.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::support::github::{WEBHOOK_SECRET, sign};

pub const CONNECTIONS: usize = 16;

/// Whole HTTP requests, each for a new pull request at a new head, and signed beforehand.
pub fn requests(payload: &Value, path: &str, numbers: std::ops::Range<u64>) -> Vec<Vec<u8>> {
    let mut payload = payload.clone();
    let request = |number: u64| {
        (payload["number"], payload["pull_request"]["number"]) = (json!(number), json!(number));
        payload["pull_request"]["head"]["sha"] = json!(hex::encode(rand::random::<[u8; 20]>()));
        let body = payload.to_string();
        let head = format!(
            "POST {path} HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\
             x-github-event: pull_request\r\nx-github-delivery: {}\r\nx-hub-signature-256: {}\r\n\r\n",
            body.len(),
            hex::encode(rand::random::<[u8; 18]>()),
            sign(WEBHOOK_SECRET, body.as_bytes()),
        );
        (head + &body).into_bytes()
    };
    numbers.map(request).collect()
}

/// Returns how many milliseconds each answer took. Each connection waits for `pause` between requests.
///
/// The sender has a thread of its own. The stand-ins block theirs while they run git, which would count as the answer's time.
pub async fn send(url: &str, requests: Vec<Vec<u8>>, pause: Duration) -> Result<Vec<f64>> {
    let (url, mut runtime) = (url.to_owned(), tokio::runtime::Builder::new_current_thread());
    let sending = move || runtime.enable_all().build()?.block_on(converse(&url, requests, pause));
    tokio::task::spawn_blocking(sending).await?
}

async fn converse(url: &str, requests: Vec<Vec<u8>>, pause: Duration) -> Result<Vec<f64>> {
    let (address, left) = (url.trim_start_matches("http://"), Mutex::new(requests.into_iter()));
    let connection = async || {
        let (mut stream, mut times) = (BufReader::new(TcpStream::connect(address).await?), Vec::new());
        let next = || left.lock().unwrap_or_else(PoisonError::into_inner).next();
        while let Some(request) = next() {
            let sent = Instant::now();
            stream.write_all(&request).await?;
            read_answer(&mut stream).await?;
            times.push(sent.elapsed().as_secs_f64() * 1e3);
            if !pause.is_zero() {
                tokio::time::sleep(pause).await;
            }
        }
        anyhow::Ok(times)
    };
    Ok(futures::future::try_join_all((0..CONNECTIONS).map(|_| connection())).await?.concat())
}

async fn read_answer(stream: &mut BufReader<TcpStream>) -> Result<()> {
    let mut read_until = async |end: &str| {
        let mut text = String::new();
        while !text.ends_with(end) {
            ensure!(stream.read_line(&mut text).await? > 0, "the connection was closed");
        }
        Ok(text.to_lowercase())
    };
    let head = read_until("\r\n\r\n").await?;
    ensure!(head.starts_with("http/1.1 20"), "an event was refused: {head}");
    if head.contains("transfer-encoding: chunked") {
        return read_until("0\r\n\r\n").await.map(drop);
    }
    let length = head
        .lines()
        .find_map(|line| line.strip_prefix("content-length: "))
        .context("the answer has no length")?;
    stream.read_exact(&mut vec![0; length.parse()?]).await?;
    Ok(())
}
