//! What the base branch changed since an open finding was last confirmed. A rebase onto it can fix the finding.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::change_of;
use super::history::History;
use crate::change::Change;
use crate::change::context::{identifiers, own_name};
use crate::domain::ledger::{Entry, State};
use crate::domain::{FileStatus, Finding, Item, ItemId, Location, Sha};
use crate::git::{self, Checkout};

/// Shorter words are too often the same by chance.
const MIN_WORD_BYTES: usize = 3;

/// From each earlier merge base to the present one.
pub struct BaseChanges(HashMap<Sha, BaseChange>);

pub struct BaseChange(Arc<Change>);

impl BaseChanges {
    pub async fn load(checkout: &Checkout, history: &History) -> Result<Self, git::Error> {
        let mut changes = HashMap::new();
        let Some(now) = checkout.base() else { return Ok(Self(changes)) };
        let open = history.ledger.entries.iter().filter(|entry| entry.state == State::Open);
        let earlier: HashSet<&Sha> = open.filter_map(|entry| entry.base.as_ref()).collect();
        for base in earlier.into_iter().filter(|base| *base != now) {
            if let Some(diff) = checkout.diff_between(base, now, None).await? {
                changes.insert(base.clone(), BaseChange(change_of(diff).await?));
            }
        }
        Ok(Self(changes))
    }

    pub fn since(&self, entry: &Entry) -> Option<&BaseChange> {
        self.0.get(entry.base.as_ref()?)
    }
}

impl BaseChange {
    /// The diff of the parts that the finding names or stands in. Empty if there are none.
    pub fn diff_related_to(&self, finding: &Finding) -> String {
        let claim = format!("{} {} {}", finding.title, finding.body, finding.verification);
        let in_code = words(&finding.location.quote);
        let in_claim = words(&claim);
        let own_path = &finding.location.path;

        let is_related = |item: &&Item| {
            if let Some(symbol) = &item.symbol {
                let is_own_definition = item.path == *own_path && item.symbol == finding.location.symbol;
                return is_own_definition
                    || in_code.contains(own_name(symbol))
                    || in_claim.contains(own_name(symbol));
            }
            let name = item.path.file_name();
            let is_named = claim.contains(name) || finding.location.quote.contains(name);
            let is_new_module = item.status != FileStatus::Modified
                && name.split('.').next().is_some_and(|stem| in_code.contains(stem));
            if is_new_module || is_named && item.path != *own_path && item.lines > 0 {
                return true;
            }
            // An import or a constant. In another file, the claim has to name it too, or any keyword would do.
            let portion = self.0.portion(&[item.id]);
            let lines = portion.lines_by_file().into_iter().flat_map(|(_, lines)| lines);
            let mut changed = lines.filter(|line| line.is_changed());
            changed.any(|line| {
                identifiers(&line.text)
                    .any(|word| in_code.contains(word) && (item.path == *own_path || in_claim.contains(word)))
            })
        };
        let related: Vec<ItemId> =
            self.0.manifest().items.iter().filter(is_related).map(|it| it.id).collect();
        self.0.portion(&related).diff()
    }

    /// Whether the base changed this code, or the definition around it.
    pub fn touches(&self, location: &Location) -> bool {
        let in_base = self.0.locate(&location.path, &location.quote, location.lines.start);
        in_base.is_some_and(|in_base| in_base.touches_change || !self.0.items_at(&in_base).is_empty())
    }
}

fn words(text: &str) -> HashSet<&str> {
    identifiers(text).filter(|word| word.len() >= MIN_WORD_BYTES).collect()
}
