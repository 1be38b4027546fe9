//! Reads a pull request's ledger as it stands now.

use crate::domain::{Ledger, Subject};
use crate::store::{Error, Tx};

/// With every dismissal applied.
pub async fn load(tx: &mut Tx, subject: &Subject) -> Result<Ledger, Error> {
    let mut ledger = tx.stored_ledger(subject).await?.unwrap_or_default();
    if ledger.is_from_older_release()
        && let Some(report) = tx.last_report_with_manifest(subject).await?
    {
        ledger.complete_from(report.review);
    }
    ledger.dismiss(&tx.dismissals(subject).await?);
    Ok(ledger)
}
