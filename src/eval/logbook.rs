//! The file in which an evaluation keeps its finished steps and its spending, so that it can be resumed.

use std::collections::HashMap;
use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};

use crate::agent::{Interrupted, Journal, Reservation};
use crate::domain::{Ceilings, Exhausted, PlannedCall, Spend, Usage};

pub struct Logbook {
    path: PathBuf,
    /// For all runs that the file has seen, together.
    ceiling: Spend,
    pages: Mutex<Pages>,
}

struct Pages {
    file: File,
    steps: HashMap<String, String>,
    amounts: HashMap<i64, Spend>,
}

/// One line of the file.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Entry {
    Step { key: String, value: String },
    Forget { prefix: String },
    Amount { id: i64, tokens: u64, micro_usd: u64 },
}

impl Logbook {
    pub fn open(path: &Path, ceiling: Spend, fresh: bool) -> io::Result<Arc<Self>> {
        path.parent()
            .map(|folder| DirBuilder::new().recursive(true).mode(0o700).create(folder))
            .transpose()?;
        let mut file = OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path)?;
        file.try_lock().map_err(|_| io::Error::other("the same evaluation is running in another process"))?;
        let mut bytes = Vec::new();
        if !fresh {
            file.read_to_end(&mut bytes)?;
        }
        // A crash may have cut the last line short.
        bytes.truncate(bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1));
        file.set_len(bytes.len() as u64)?;

        let mut pages = Pages { file, steps: HashMap::new(), amounts: HashMap::new() };
        let entries = bytes.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
        entries.for_each(|entry| pages.take(entry));
        Ok(Arc::new(Self { path: path.to_owned(), ceiling, pages: pages.into() }))
    }

    /// A call that was cut off counts with the most that it could have cost.
    pub fn spent(&self) -> Spend {
        self.pages().spent()
    }

    pub fn discard(&self) -> io::Result<()> {
        std::fs::remove_file(&self.path)
    }

    /// The journal of the one piece of work that `name` stands for.
    pub fn chapter(self: &Arc<Self>, name: &str) -> Arc<Chapter> {
        Arc::new(Chapter { logbook: self.clone(), prefix: format!("{name}/"), own: Mutex::default() })
    }

    fn write(&self, pages: &mut Pages, entry: Entry) -> Result<(), Interrupted> {
        let line = serde_json::to_string(&entry).map_err(io::Error::from);
        let written = line.and_then(|line| pages.file.write_all((line + "\n").as_bytes()));
        written.map_err(|error| Interrupted(format!("cannot write {}: {error}", self.path.display())))?;
        pages.take(entry);
        Ok(())
    }

    fn pages(&self) -> MutexGuard<'_, Pages> {
        self.pages.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Pages {
    fn take(&mut self, entry: Entry) {
        match entry {
            Entry::Step { key, value } => drop(self.steps.insert(key, value)),
            Entry::Forget { prefix } => self.steps.retain(|key, _| !key.starts_with(&prefix)),
            Entry::Amount { id, tokens, micro_usd } => {
                self.amounts.insert(id, Spend { tokens, micro_usd });
            }
        }
    }

    fn spent(&self) -> Spend {
        self.amounts.values().fold(Spend::default(), |sum, amount| sum + *amount)
    }
}

pub struct Chapter {
    logbook: Arc<Logbook>,
    prefix: String,
    own: Mutex<Own>,
}

#[derive(Default)]
struct Own {
    reservations: Vec<i64>,
    last_refusal: Option<Exhausted>,
}

impl Chapter {
    /// Whether it was the evaluation's budget, and not the review's own, that last refused a call.
    pub fn met_the_ceiling(&self) -> bool {
        self.own().last_refusal == Some(Exhausted::Evaluation)
    }

    pub fn forget(&self) -> Result<(), Interrupted> {
        self.write(Entry::Forget { prefix: self.prefix.clone() })
    }

    fn write(&self, entry: Entry) -> Result<(), Interrupted> {
        self.logbook.write(&mut self.logbook.pages(), entry)
    }

    fn own(&self) -> MutexGuard<'_, Own> {
        self.own.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Journal for Chapter {
    fn recall<'a>(&'a self, key: &'a str) -> BoxFuture<'a, Result<Option<String>, Interrupted>> {
        Box::pin(async move { Ok(self.logbook.pages().steps.get(&format!("{}{key}", self.prefix)).cloned()) })
    }

    fn record<'a>(&'a self, key: &'a str, value: String) -> BoxFuture<'a, Result<(), Interrupted>> {
        Box::pin(async move { self.write(Entry::Step { key: format!("{}{key}", self.prefix), value }) })
    }

    fn reserve(
        &self,
        call: PlannedCall,
        ceilings: Ceilings,
    ) -> BoxFuture<'_, Result<Result<Reservation, Exhausted>, Interrupted>> {
        let amount = call.worst_case;
        Box::pin(async move {
            let (mut own, mut pages) = (self.own(), self.logbook.pages());
            let review = own
                .reservations
                .iter()
                .filter_map(|id| pages.amounts.get(id))
                .fold(amount, |sum, held| sum + *held);
            let totals = [
                (review, ceilings.review, Exhausted::Review),
                (pages.spent() + amount, self.logbook.ceiling, Exhausted::Evaluation),
            ];
            if let Some((.., refusal)) = totals.into_iter().find(|(total, ceiling, _)| !total.fits(*ceiling))
            {
                own.last_refusal = Some(refusal);
                return Ok(Err(refusal));
            }
            let (id, Spend { tokens, micro_usd }) = (pages.amounts.len() as i64, amount);
            self.logbook.write(&mut pages, Entry::Amount { id, tokens, micro_usd })?;
            own.reservations.push(id);
            Ok(Ok(Reservation(id)))
        })
    }

    fn abandon(&self, _: Reservation, _: Usage) {}

    fn settle(
        &self,
        Reservation(id): Reservation,
        spent: Spend,
        _: Usage,
    ) -> BoxFuture<'_, Result<(), Interrupted>> {
        Box::pin(
            async move { self.write(Entry::Amount { id, tokens: spent.tokens, micro_usd: spent.micro_usd }) },
        )
    }
}
