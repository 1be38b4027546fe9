//! An append-only file with an evaluation's checkpoints and spending, so that it can be resumed.

use std::collections::{BTreeMap, HashMap};
use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};

use crate::agent::{AgentStore, CallsInFlight, Interrupted, Reservation};
use crate::domain::{Ceilings, Checkpoints, Exhausted, PlannedCall, Spend, Tokens, Usage};

pub struct ResumeFile {
    /// The budget for the first run and all resumed runs together.
    ceiling: Spend,
    contents: Mutex<Contents>,
    calls_in_flight: Arc<CallsInFlight>,
}

struct Contents {
    path: PathBuf,
    file: File,
    steps: HashMap<String, String>,
    /// By reservation: what the budget holds for a call, and what the call used.
    calls: BTreeMap<i64, (Spend, Usage)>,
}

/// One line of the file.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Entry {
    Step {
        key: String,
        value: String,
    },
    #[serde(rename = "forget")]
    Clear {
        prefix: String,
    },
    /// What the budget holds for a call, and what the call used. Earlier releases wrote no `used`.
    Amount {
        id: i64,
        tokens: u64,
        micro_usd: u64,
        used: Option<Usage>,
    },
}

impl Entry {
    fn amount(id: i64, Spend { tokens, micro_usd }: Spend, used: Usage) -> Self {
        Self::Amount { id, tokens, micro_usd, used: Some(used) }
    }
}

impl ResumeFile {
    pub fn open(path: &Path, ceiling: Spend, fresh: bool) -> io::Result<Arc<Self>> {
        if let Some(folder) = path.parent() {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        }
        let mut file = OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path)?;
        file.try_lock().map_err(|_| io::Error::other("the same evaluation is running in another process"))?;
        let mut bytes = Vec::new();
        if !fresh {
            file.read_to_end(&mut bytes)?;
        }
        // A crash may have cut the last line short.
        bytes.truncate(bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1));
        file.set_len(bytes.len() as u64)?;

        let mut contents =
            Contents { path: path.to_owned(), file, steps: HashMap::new(), calls: BTreeMap::new() };
        let entries = bytes.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
        entries.for_each(|entry| contents.apply(entry));
        Ok(Arc::new(Self { ceiling, contents: contents.into(), calls_in_flight: Arc::default() }))
    }

    /// A call that was cut off counts with the most that it could have cost.
    pub fn spent(&self) -> Spend {
        self.contents().spent()
    }

    pub fn can_afford(&self, amount: Spend) -> bool {
        (self.spent() + amount).fits(self.ceiling)
    }

    /// A call that was cut off counts with its estimate.
    pub fn used(&self) -> Usage {
        self.contents().calls.values().map(|(_, used)| *used).sum()
    }

    pub fn delete(&self) -> io::Result<()> {
        std::fs::remove_file(&self.contents().path)
    }

    /// A store whose keys are prefixed with `name`, for one review or for the judge.
    pub fn scope(self: &Arc<Self>, name: &str) -> Arc<ScopedStore> {
        Arc::new(ScopedStore {
            resume_file: self.clone(),
            prefix: format!("{name}/"),
            budget: Mutex::default(),
        })
    }

    fn contents(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Contents {
    fn append(&mut self, entry: Entry) -> Result<(), Interrupted> {
        let line = serde_json::to_string(&entry).map_err(io::Error::from);
        let written = line.and_then(|line| self.file.write_all((line + "\n").as_bytes()));
        written.map_err(|error| Interrupted(format!("cannot write {}: {error}", self.path.display())))?;
        self.apply(entry);
        Ok(())
    }

    fn apply(&mut self, entry: Entry) {
        match entry {
            Entry::Step { key, value } => drop(self.steps.insert(key, value)),
            Entry::Clear { prefix } => self.steps.retain(|key, _| !key.starts_with(&prefix)),
            Entry::Amount { id, tokens, micro_usd, used } => {
                let amount = Spend { tokens, micro_usd };
                let is_settled = self.calls.contains_key(&id);
                self.calls
                    .insert(id, (amount, used.unwrap_or_else(|| usage_of_old_entry(amount, is_settled))));
            }
        }
    }

    fn spent(&self) -> Spend {
        self.calls.values().fold(Spend::default(), |sum, (amount, _)| sum + *amount)
    }
}

/// A call's first entry is only its worst case, which says nothing of what it used.
fn usage_of_old_entry(amount: Spend, is_settled: bool) -> Usage {
    let cost_usd = (amount.micro_usd > 0).then_some(amount.usd());
    if is_settled {
        let tokens = Tokens { input_tokens: amount.tokens, ..Tokens::default() };
        return Usage { calls: 1, tokens, cost_usd, estimated_calls: 0 };
    }
    Usage { calls: 1, tokens: Tokens::default(), cost_usd: cost_usd.map(|_| 0.0), estimated_calls: 1 }
}

pub struct ScopedStore {
    resume_file: Arc<ResumeFile>,
    prefix: String,
    budget: Mutex<ScopeBudget>,
}

#[derive(Default)]
struct ScopeBudget {
    reservations: Vec<i64>,
    last_refusal: Option<Exhausted>,
}

impl ScopedStore {
    /// Whether it was the evaluation's budget, and not the review's own, that last refused a call.
    pub fn hit_evaluation_budget(&self) -> bool {
        self.budget().last_refusal == Some(Exhausted::Evaluation)
    }

    pub fn clear(&self) -> Result<(), Interrupted> {
        self.resume_file.contents().append(Entry::Clear { prefix: self.prefix.clone() })
    }

    fn budget(&self) -> MutexGuard<'_, ScopeBudget> {
        self.budget.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Checkpoints for ScopedStore {
    fn load<'a>(&'a self, key: &'a str) -> BoxFuture<'a, Result<Option<String>, Interrupted>> {
        Box::pin(async move {
            Ok(self.resume_file.contents().steps.get(&format!("{}{key}", self.prefix)).cloned())
        })
    }

    fn save<'a>(&'a self, key: &'a str, value: String) -> BoxFuture<'a, Result<(), Interrupted>> {
        let key = format!("{}{key}", self.prefix);
        Box::pin(async move { self.resume_file.contents().append(Entry::Step { key, value }) })
    }
}

impl AgentStore for ScopedStore {
    fn reserve(
        &self,
        call: PlannedCall,
        ceilings: Ceilings,
    ) -> BoxFuture<'_, Result<Result<Reservation, Exhausted>, Interrupted>> {
        let amount = call.worst_case;
        Box::pin(async move {
            let mut budget = self.budget();
            let mut contents = self.resume_file.contents();
            let own_calls = budget.reservations.iter().filter_map(|id| contents.calls.get(id));
            let review = own_calls.fold(amount, |sum, (held, _)| sum + *held);
            let totals = [
                (review, ceilings.review, Exhausted::Review),
                (contents.spent() + amount, self.resume_file.ceiling, Exhausted::Evaluation),
            ];
            if let Some((.., refusal)) = totals.into_iter().find(|(total, ceiling, _)| !total.fits(*ceiling))
            {
                budget.last_refusal = Some(refusal);
                return Ok(Err(refusal));
            }
            let id = contents.calls.len() as i64;
            contents.append(Entry::amount(id, amount, call.estimate))?;
            budget.reservations.push(id);
            Ok(Ok(Reservation(id)))
        })
    }

    fn evaluation_calls(&self) -> Arc<CallsInFlight> {
        self.resume_file.calls_in_flight.clone()
    }

    fn update_estimate(&self, Reservation(id): Reservation, estimate: Usage) {
        let mut contents = self.resume_file.contents();
        let Some(&(held, _)) = contents.calls.get(&id) else { return };
        // If this cannot be written, the first estimate is kept.
        contents.append(Entry::amount(id, held, estimate)).ok();
    }

    fn settle(
        &self,
        Reservation(id): Reservation,
        spent: Spend,
        used: Usage,
    ) -> BoxFuture<'_, Result<(), Interrupted>> {
        Box::pin(async move { self.resume_file.contents().append(Entry::amount(id, spent, used)) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_keep_their_released_form() {
        let step = Entry::Step { key: "k".into(), value: "v".into() };
        let clear = Entry::Clear { prefix: "0/".into() };
        assert_eq!(serde_json::to_string(&step).unwrap(), r#"{"step":{"key":"k","value":"v"}}"#);
        assert_eq!(serde_json::to_string(&clear).unwrap(), r#"{"forget":{"prefix":"0/"}}"#);
    }

    #[test]
    fn a_file_of_an_earlier_release_opens_and_its_worst_cases_bind_only_the_budget() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("old.jsonl");
        let lines =
            [(0, 9000, 500_000), (0, 100, 20_000), (1, 9000, 500_000)].map(|(id, tokens, micro_usd)| {
                format!("{{\"amount\":{{\"id\":{id},\"tokens\":{tokens},\"micro_usd\":{micro_usd}}}}}\n")
            });
        std::fs::write(&path, lines.concat()).unwrap();

        let resume_file = ResumeFile::open(&path, Spend::default(), false).unwrap();

        assert_eq!(resume_file.spent(), Spend { tokens: 9100, micro_usd: 520_000 });
        assert_eq!(resume_file.used().tokens.total(), 100);
        assert_eq!(resume_file.used().brief(), "about $0.02");
    }
}
