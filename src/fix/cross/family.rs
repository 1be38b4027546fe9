//! Who may review whose work.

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
    /// The credits add to what is `stated`, so they can only narrow the choice of a reviewer.
    pub fn of_change(stated: Option<String>, credits: &[String]) -> Self {
        Self { families: family::credited(credits).into_iter().chain(stated).collect(), model: None }
    }

    pub fn of_model(spec: &Spec) -> Self {
        Self { families: families(spec), model: Some(spec.model.clone()) }
    }

    /// A model of no known family may be of the implementer's.
    fn admits(&self, reviewer: &Spec) -> bool {
        let theirs = families(reviewer);
        let is_same = self.model.as_ref().is_some_and(|model| model.eq_ignore_ascii_case(&reviewer.model));
        self.families.is_empty() || !theirs.is_empty() && theirs.is_disjoint(&self.families) && !is_same
    }
}

/// No label makes a model a stranger to the family that its name tells.
fn families(spec: &Spec) -> BTreeSet<String> {
    spec.family.iter().cloned().chain(family::of_model(&spec.model).map(str::to_owned)).collect()
}

/// The models in the order in which they are tried, each cast as the cross-reviewer, or why there is none.
pub async fn reviewers(models: &Models, implementer: &Implementer) -> Result<Vec<Models>, String> {
    if let Some(model) = implementer.model.as_ref().filter(|_| implementer.families.is_empty()) {
        return Err(format!(
            "the family of {model} is unknown, so no model is known to be of another; set its `family`"
        ));
    }
    let (mut able, mut obstacle) = (Vec::new(), None);
    for choice in models.choices(Stage::CrossReviewer) {
        let model = choice.for_stage(Stage::CrossReviewer);
        if implementer.admits(model.spec()) {
            match model.check().await {
                Ok(()) => able.push(choice),
                Err(why) => obstacle = Some(why),
            }
        }
    }
    let families = Vec::from_iter(implementer.families.iter().cloned()).join(" or ");
    let none =
        || format!("no second model family is configured, other than {families}; add one under [models]");
    if able.is_empty() { Err(obstacle.unwrap_or_else(none)) } else { Ok(able) }
}
