//! Shows what each agent is doing: live lines on a terminal, and one line for each result in a log.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::say;
use crate::app;
use crate::domain::progress::{WAITING_FOR_OUTAGE, WAITING_FOR_RATE_LIMIT};
use crate::domain::text::{count, one_line};
use crate::domain::{Event, Progress};
use crate::render::{self, printable};

const WAIT_NOTICE_INTERVAL: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Display(Arc<Lines>);

#[derive(Default)]
struct Lines {
    terminal: MultiProgress,
    running: Mutex<HashMap<String, ProgressBar>>,
    last_wait_notice: Mutex<Option<Instant>>,
}

impl Display {
    pub fn progress(&self) -> Progress {
        let lines = self.0.clone();
        Arc::new(move |event| lines.show(event))
    }

    /// Like `progress`, but without a line for each result, which would flood the output of many reviews.
    pub fn live_progress_only(&self) -> Progress {
        let lines = self.0.clone();
        Arc::new(move |event| match event {
            Event::Planned { .. } => {}
            Event::Finished { label } | Event::Failed { label, .. } => {
                let line = lines.running().remove(&label);
                line.iter().for_each(ProgressBar::finish_and_clear);
            }
            event => lines.show(event),
        })
    }

    /// `None` if Ctrl-C or SIGTERM came first. Takes away the lines of whatever was still running.
    pub async fn until_interrupted<T>(&self, work: impl Future<Output = T>) -> std::io::Result<Option<T>> {
        let done = app::on_signal()?.run_until_cancelled(work).await;
        self.0.running().drain().for_each(|(_, line)| line.finish_and_clear());
        Ok(done)
    }
}

impl Lines {
    fn running(&self) -> MutexGuard<'_, HashMap<String, ProgressBar>> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn show(&self, event: Event) {
        let mut running = self.running();
        let mut end = |label: String, how: &str| {
            let line = running.remove(&label);
            let seconds = line.as_ref().map_or(0.0, |line| line.elapsed().as_secs_f64());
            line.iter().for_each(ProgressBar::finish_and_clear);
            self.terminal.suspend(|| say(&one_line(&format!("{label}: {how} ({seconds:.1} s)"))));
        };
        match event {
            Event::Planned { strategy, items } => {
                say(&format!("Reviewing {} {}", count(items, "item"), render::strategy(strategy)))
            }
            Event::Finished { label } => end(label, "done"),
            Event::Failed { label, reason } => end(label, &reason),
            Event::Started { label } => {
                let style =
                    ProgressStyle::with_template("{spinner} {prefix:.bold} {wide_msg:.dim} {elapsed}");
                let line = self.terminal.add(ProgressBar::new_spinner().with_prefix(printable(&label)));
                line.set_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
                if !self.terminal.is_hidden() {
                    line.enable_steady_tick(Duration::from_millis(120));
                }
                running.insert(label, line);
            }
            Event::Working { label, activity } => {
                running.get(&label).iter().for_each(|line| line.set_message(printable(&one_line(&activity))));
                if self.terminal.is_hidden()
                    && [WAITING_FOR_RATE_LIMIT, WAITING_FOR_OUTAGE].contains(&&*activity)
                {
                    self.log_wait(&label, &activity);
                }
            }
        }
    }

    /// A log has no live lines, and would otherwise look stuck.
    fn log_wait(&self, label: &str, activity: &str) {
        let mut last = self.last_wait_notice.lock().unwrap_or_else(PoisonError::into_inner);
        if last.is_none_or(|time| time.elapsed() >= WAIT_NOTICE_INTERVAL) {
            *last = Some(Instant::now());
            say(&one_line(&format!("{label}: {activity}")));
        }
    }
}
