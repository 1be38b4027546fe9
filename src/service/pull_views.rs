//! Pull requests and their decisions, for the API and the dashboard.

use std::collections::hash_map::{Entry, HashMap};

use super::{ErrorKind, RepoRef, Service, ServiceError, Viewer, ledgers};
use crate::domain::pull_view::{PullSummary, PullView};
use crate::domain::task_view::{Visibility, Waiver};
use crate::domain::{Ledger, PullNumber, Subject};
use crate::store::{PullFilter, WaiverFilter};

const PULLS_PER_PAGE: u32 = 100;
const MAX_SEARCH_CHARS: usize = 200;

pub struct PullPage {
    pub pulls: Vec<PullSummary>,
    pub next: Option<u32>,
}

pub struct PullDetails {
    pub subject: Subject,
    pub view: PullView,
    /// With people's wording of the open findings.
    pub ledger: Ledger,
}

impl Service {
    /// Pages are counted from 1.
    pub async fn open_pulls(
        &self,
        viewer: &Viewer,
        filter: &PullFilter,
        page: u32,
    ) -> Result<PullPage, ServiceError> {
        if filter.search.chars().count() > MAX_SEARCH_CHARS {
            return Err(ServiceError::invalid(
                "q",
                &format!("must be at most {MAX_SEARCH_CHARS} characters long"),
            ));
        }
        let earlier_pages =
            page.checked_sub(1).ok_or_else(|| ServiceError::invalid("page", "must be at least 1"))?;
        let size = i64::from(PULLS_PER_PAGE);
        let mut pulls = self
            .store
            .open_pulls(&viewer.visibility(), filter, i64::from(earlier_pages) * size, size + 1)
            .await?;
        let has_more = pulls.len() > PULLS_PER_PAGE as usize;
        pulls.truncate(PULLS_PER_PAGE as usize);
        Ok(PullPage { pulls, next: has_more.then(|| page + 1) })
    }

    pub async fn pull(
        &self,
        viewer: &Viewer,
        name: &str,
        number: PullNumber,
    ) -> Result<PullDetails, ServiceError> {
        let repository = self.repository(viewer, RepoRef::Name(name)).await?;
        let unknown = format!("Tribunal has seen no pull request {number} in {}", repository.name);
        let summary = self.store.pull_summary(repository.id, number).await?;
        let summary = summary.ok_or(ServiceError::of_field(ErrorKind::NotFound, "number", unknown))?;
        let cost = self.store.pull_cost(repository.id, number).await?;
        let (head, base_branch) = (summary.head.clone(), summary.base_branch.clone());
        let subject = Subject { repository, pull: number, head, base_branch };

        // The ledger has every decision, and the last report has people's wording.
        let tx = &mut self.store.read();
        let mut ledger = ledgers::load(tx, &subject).await?;
        if let Some(review) = tx.last_reported_review(&subject).await? {
            for worded in tx.require_document(review).await?.edited_report().review.findings {
                if let Some(entry) = ledger.entries.iter_mut().find(|entry| entry.finding.id == worded.id) {
                    (entry.finding.title, entry.finding.body) = (worded.title, worded.body);
                }
            }
        }
        let view =
            PullView { summary, cost, reviewed_head: ledger.head.clone(), findings: ledger.open_findings() };
        Ok(PullDetails { subject, view, ledger })
    }

    /// Dismissals, withdrawals and overrides, newest first, with the titles of their findings.
    pub async fn waivers(
        &self,
        visibility: &Visibility,
        filter: WaiverFilter,
        limit: u32,
    ) -> Result<Vec<Waiver>, ServiceError> {
        let tx = &mut self.store.read();
        let mut waivers = tx.waivers(visibility, filter, limit).await?;
        let mut ledgers = HashMap::new();
        for waiver in &mut waivers {
            let Some(waived) = &mut waiver.finding else { continue };
            let ledger = match ledgers.entry((waiver.repo_id.0, waiver.pull.0)) {
                Entry::Occupied(loaded) => loaded.into_mut(),
                Entry::Vacant(slot) => {
                    slot.insert(tx.ledger_of(waiver.repo_id, waiver.pull).await?.unwrap_or_default())
                }
            };
            if let Some(entry) = ledger.entries.iter().find(|entry| entry.finding.id.as_str() == waived.id) {
                waived.title = Some(entry.finding.title.clone());
                waived.path = Some(entry.finding.location.path.to_string());
            }
        }
        Ok(waivers)
    }
}
