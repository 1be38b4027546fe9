//! A pull request's state and open findings, for the API.

use super::{ErrorKind, RepoRef, Service, ServiceError, Viewer, ledgers};
use crate::domain::job::JobKind;
use crate::domain::task_view::PullView;
use crate::domain::{Finding, PullNumber};

impl Service {
    pub async fn pull_view(
        &self,
        viewer: &Viewer,
        name: &str,
        number: PullNumber,
    ) -> Result<PullView, ServiceError> {
        let repository = self.repository(viewer, RepoRef::Name(name)).await?;
        let tx = &mut self.store.read();
        let stored = tx.find_pull(repository.id, number).await?.filter(|pull| pull.head.is_some());
        let unknown = format!("Tribunal has seen no pull request {number} in {}", repository.name);
        let subject = stored
            .ok_or(ServiceError::of_field(ErrorKind::NotFound, "number", unknown))?
            .subject(&repository);

        // The ledger has every decision, and the last report has people's wording.
        let ledger = ledgers::load(tx, &subject).await?;
        let mut findings = ledger.open_findings();
        if let Some(review) = tx.last_reported_review(&subject).await? {
            let worded = tx.require_document(review).await?.edited_report().review.findings;
            for finding in &mut findings {
                if let Some(Finding { title, body, .. }) =
                    worded.iter().find(|it| it.id == finding.id).cloned()
                {
                    (finding.title, finding.body) = (title, body);
                }
            }
        }
        let is_under_review = tx.active_task(JobKind::Review, &subject).await?.is_some();
        let outcome =
            if is_under_review { None } else { tx.last_report(&subject).await?.map(|report| report.outcome) };
        Ok(PullView {
            repo: repository.name.to_string(),
            number,
            head: subject.head,
            outcome,
            reviewed_head: ledger.head,
            findings,
        })
    }
}
