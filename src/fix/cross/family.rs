//! Chooses cross-reviewers whose model family differs from the implementer's.

use std::collections::BTreeSet;

use crate::domain::{Stage, family};
use crate::llm::{Models, Spec};

/// What is known of whoever wrote a change.
#[derive(Default)]
pub struct Implementer {
    pub(super) families: BTreeSet<String>,
    /// Known only where Tribunal ran it.
    model: Option<String>,
}

impl Implementer {
    /// Families from commit authors and trailers are added to the `stated` one, so they can only rule out more
    /// reviewers.
    pub fn of_change(stated: Option<String>, credits: &[String]) -> Self {
        Self { families: family::from_credits(credits).into_iter().chain(stated).collect(), model: None }
    }

    pub fn of_model(spec: &Spec) -> Self {
        Self { families: families(spec), model: Some(spec.model.clone()) }
    }

    /// A model of no known family may be of the implementer's.
    fn allows_reviewer(&self, reviewer: &Spec) -> bool {
        let theirs = families(reviewer);
        let is_same = self.model.as_ref().is_some_and(|model| model.eq_ignore_ascii_case(&reviewer.model));
        self.families.is_empty() || !theirs.is_empty() && theirs.is_disjoint(&self.families) && !is_same
    }
}

/// Both the configured family and the one that the model's name implies, so that a setting cannot hide the real family.
fn families(spec: &Spec) -> BTreeSet<String> {
    spec.family.iter().cloned().chain(family::of_model(&spec.model).map(str::to_owned)).collect()
}

/// The models that may cross-review, in the order in which they are tried, or the reason why there is none.
pub async fn reviewers(models: &Models, implementer: &Implementer) -> Result<Vec<Models>, String> {
    if implementer.families.is_empty()
        && let Some(model) = &implementer.model
    {
        return Err(format!(
            "the family of {model} is unknown, so no model is known to be of another; set its `family`"
        ));
    }
    let mut available = Vec::new();
    let mut last_error = None;
    for choice in models.choices(Stage::CrossReviewer) {
        let model = choice.for_stage(Stage::CrossReviewer);
        if implementer.allows_reviewer(model.spec()) {
            match model.check().await {
                Ok(()) => available.push(choice),
                Err(why) => last_error = Some(why),
            }
        }
    }
    let families = Vec::from_iter(implementer.families.iter().cloned()).join(" or ");
    let none =
        || format!("no second model family is configured, other than {families}; add one under [models]");
    if available.is_empty() { Err(last_error.unwrap_or_else(none)) } else { Ok(available) }
}
