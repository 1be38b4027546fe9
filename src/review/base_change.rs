//! What the base branch changed since an open finding was last confirmed. A rebase onto it can fix the finding.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::baseline;
use super::candidate::code_names;
use super::prepare::change_between;
use crate::change::Change;
use crate::change::context::{identifiers, own_name, stem};
use crate::domain::ledger::State;
use crate::domain::{FileStatus, Finding, Item, ItemId, Ledger, Location, RepoPath, Sha};
use crate::git::{self, Checkout};

/// Shorter words are too often the same by chance.
const MIN_WORD_BYTES: usize = 3;

pub struct BaseChange<'a> {
    checkout: &'a Checkout,
    from: Sha,
    to: &'a Sha,
    /// `None` if the diff is too large to compute.
    change: Option<Arc<Change>>,
}

/// From each earlier merge base to the present one.
pub async fn load<'a>(
    checkout: &'a Checkout,
    ledger: &Ledger,
) -> Result<HashMap<Sha, BaseChange<'a>>, git::Error> {
    let mut changes = HashMap::new();
    let Some(to) = checkout.base() else { return Ok(changes) };
    let open = ledger.entries.iter().filter(|entry| entry.state == State::Open);
    let earlier: HashSet<&Sha> = open.filter_map(|entry| entry.base.as_ref()).collect();
    for from in earlier.into_iter().filter(|base| *base != to) {
        let change = change_between(checkout, from, to, None).await?;
        changes.insert(from.clone(), BaseChange { checkout, from: from.clone(), to, change });
    }
    Ok(changes)
}

impl BaseChange<'_> {
    /// A change that was too large to compute may affect any finding.
    pub fn is_unknown(&self) -> bool {
        self.change.is_none()
    }

    /// The diff of the items that the finding mentions or is located in. `None` if there are none.
    pub fn diff_related_to(&self, finding: &Finding) -> Option<String> {
        let change = self.change.as_ref()?;
        let text = format!("{} {} {}", finding.title, finding.body, finding.verification);
        let in_code = words(&finding.location.quote);
        let in_text = words(&text);
        let names = code_names(finding);
        let own_path = &finding.location.path;

        let is_related = |item: &&Item| {
            if let Some(symbol) = &item.symbol {
                let is_own_definition = item.path == *own_path && item.symbol == finding.location.symbol;
                return is_own_definition || names.contains(own_name(symbol));
            }
            let name = item.path.file_name();
            let is_named = text.contains(name) || finding.location.quote.contains(name);
            let is_new_module = item.status != FileStatus::Modified && in_code.contains(stem(&item.path));
            let has_edits = item.lines > 0 || item.status != FileStatus::Modified;
            if is_new_module || is_named && item.path != *own_path && has_edits {
                return true;
            }
            // An import or a constant. In another file, the finding's text must mention it too, or any keyword would
            // match.
            let portion = change.portion(&[item.id]);
            let lines = portion.lines_by_file().into_iter().flat_map(|(_, lines)| lines);
            let mut changed = lines.filter(|line| line.is_changed());
            changed.any(|line| {
                identifiers(&line.text)
                    .any(|word| in_code.contains(word) && (item.path == *own_path || in_text.contains(word)))
            })
        };
        let related: Vec<ItemId> =
            change.manifest().items.iter().filter(is_related).map(|it| it.id).collect();
        if related.is_empty() { None } else { Some(change.portion(&related).diff()) }
    }

    /// Whether the base removed the file, or changed it in a way that has no lines.
    pub fn changes_without_lines(&self, path: &RepoPath) -> bool {
        self.change.as_ref().is_some_and(|change| baseline::has_no_lines_to_quote(change, path))
    }

    /// Whether the base changed this code, or the definition around it.
    pub async fn touches(&self, location: &Location) -> bool {
        let paths = BTreeSet::from([location.path.clone()]);
        let Ok(Some(change)) = change_between(self.checkout, &self.from, self.to, Some(paths)).await else {
            return false;
        };
        let in_base = change.locate(&location.path, &location.quote, location.lines.start);
        in_base.is_some_and(|in_base| in_base.touches_change || !change.items_at(&in_base).is_empty())
    }
}

fn words(text: &str) -> HashSet<&str> {
    identifiers(text).filter(|word| word.len() >= MIN_WORD_BYTES).collect()
}
