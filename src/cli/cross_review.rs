//! `tribunal cross-review`: the repository's gates, then another family's judgement of a local change.

use anyhow::{anyhow, bail};

use super::args::CrossReviewArgs;
use super::local::Local;
use super::{Exit, print, target};
use crate::config::Settings;
use crate::domain::cross::CrossReview;
use crate::domain::family;
use crate::domain::verdict::Outcome;
use crate::fix::{self, Commands, Implementer};
use crate::render::{self, Destination};

pub async fn run(args: CrossReviewArgs, settings: &Settings) -> anyhow::Result<Exit> {
    let stated = args.implementer.as_deref().map(family::parse).transpose();
    let stated = stated.map_err(|problem| anyhow!("--implementer: {problem}"))?.flatten();
    let local = Local::open(settings, args.range.check_out()).await?;
    let contract = match &args.contract {
        Some(file) => target::read_text(file, fix::MAX_CONTRACT_BYTES)?,
        None => fix::contract_for_pull(&local.context()),
    };
    if contract.trim().is_empty() {
        bail!("the contract is empty; give --contract a file that says what the change must do");
    }
    let policy = local.policy().await?;
    let judge = async {
        let context = local.fix_context(&policy);
        let checkout = &local.checkout;
        let implementer = Implementer::of_change(stated, &checkout.credits().await?);
        let gates = fix::run_gates(&Commands::local(settings), &context, &checkout.workspace()).await?;
        fix::review_change(&context, gates, &contract, &implementer).await
    };
    let mut review = match local.display.until_interrupted(judge).await? {
        Some(review) => review?,
        None => CrossReview::from_gates(Vec::new(), local.checkout.head().cloned()).stopped("Interrupted."),
    };
    if policy.fix.gates.is_empty() {
        review.notices.push(fix::NO_GATES.to_owned());
    }
    print(&args.format.choose(&render::cross_review(&review, Destination::File), &review)?)?;
    Ok(match review.outcome {
        Outcome::Passed => Exit::Passed,
        Outcome::Blocked => Exit::Blocked,
        _ => Exit::Incomplete,
    })
}
