//! Has a model reword some parts of a review's document. Code sees to it that the other parts stay as they were.

use std::sync::Arc;

use minijinja::context;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::prompts::{self, excerpt, fence, quote_lines};
use crate::agent::{AgentStore, Answer, Assignment, Failure, Runner, Setup};
use crate::config::Policy;
use crate::domain::document::{Document, Edits, FindingEdit};
use crate::domain::text::digest;
use crate::domain::{Progress, Stage};
use crate::llm::Models;

const SYSTEM: &str = include_str!("../../prompts/amender-system.md");

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct Amendment {
    /// Only the findings that you change.
    findings: Option<Vec<Reworded>>,
    /// The whole list, only if you change it.
    strengths: Option<Vec<String>>,
    /// The words that follow the recommended action, only if you change them.
    recommendation: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct Reworded {
    id: String,
    title: Option<String>,
    body: Option<String>,
    /// Leaves it out of the posted review. Not for a finding that blocks.
    omitted: Option<bool>,
}

impl Answer for Amendment {
    const TOOL: &str = "submit_amendment";
    const DESCRIPTION: &str = "Ends the assignment with the new wording.";
}

impl Amendment {
    fn within(self, parts: &Edits) -> Edits {
        let findings = self.findings.into_iter().flatten().filter(|it| parts.findings.contains_key(&it.id));
        Edits {
            findings: findings
                .map(|Reworded { id, title, body, omitted }| (id, FindingEdit { title, body, omitted }))
                .collect(),
            strengths: self.strengths.filter(|_| parts.strengths.is_some()),
            recommendation: self.recommendation.filter(|_| parts.recommendation.is_some()),
        }
    }
}

pub struct AmendJob<'a> {
    pub document: &'a Document,
    /// The present wording of all that may change.
    pub parts: &'a Edits,
    pub instruction: &'a str,
    pub policy: &'a Policy,
    pub models: &'a Models,
    pub store: Arc<dyn AgentStore>,
    pub progress: Progress,
}

pub async fn amend(job: AmendJob<'_>) -> Result<Edits, Failure> {
    let AmendJob { document, parts, instruction, policy, models, store, progress } = job;
    let report = document.worded();
    let findings = report.review.findings.iter().filter_map(|finding| {
        let (edit, location) = (parts.findings.get(finding.id.as_str())?, &finding.location);
        Some(json!({
            "id": finding.id, "severity": finding.severity, "blocks": report.gate.blocks(finding),
            "place": format!("{}:{}", location.path, location.lines), "code": excerpt(&location.quote, 2000),
            "title": edit.title, "body": edit.body, "omitted": edit.omitted,
        }))
    });
    let mut shown = json!({ "findings": Vec::from_iter(findings), "strengths": parts.strengths, "recommendation": parts.recommendation });
    shown.as_object_mut().into_iter().for_each(|parts| parts.retain(|_, part| !part.is_null()));
    let briefing = format!("# The parts that you may change\n\n{}", fence(&format!("{shown:#}")));
    let text = prompts::AMENDER
        .fill(context! { outcome => report.outcome.to_string(), instruction => quote_lines(instruction) });
    let runner = Runner::new(Setup::plain::<Amendment>(SYSTEM, policy, models.clone(), store, progress));
    let key = format!("amender/{}", digest([&briefing, &text]));
    let assignment = Assignment {
        stage: Stage::Agents,
        handover: String::new(),
        label: "amender".to_owned(),
        key,
        briefing: briefing.into(),
        text,
    };
    let check = async |answer: Amendment| {
        let (field, fault) = document.edited(answer.within(parts)).err()?;
        Some(format!("That cannot be saved: `{field}` {fault}. Give your whole answer again."))
    };
    Ok(runner.run(assignment, check).await?.pop().map(|answer| answer.within(parts)).unwrap_or_default())
}
