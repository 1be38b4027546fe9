//! Asks a model to reword some parts of a review. Edits to any other part are discarded.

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
    findings: Option<Vec<RewordedFinding>>,
    /// The whole list, only if you change it.
    strengths: Option<Vec<String>>,
    /// The words that follow the recommended action, only if you change them.
    recommendation: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct RewordedFinding {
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
    fn restrict_to(self, parts: &Edits) -> Edits {
        let findings = self.findings.into_iter().flatten().filter(|it| parts.findings.contains_key(&it.id));
        let edit = |RewordedFinding { id, title, body, omitted }| (id, FindingEdit { title, body, omitted });
        Edits {
            findings: findings.map(edit).collect(),
            strengths: if parts.strengths.is_some() { self.strengths } else { None },
            recommendation: if parts.recommendation.is_some() { self.recommendation } else { None },
            ..Edits::default()
        }
    }
}

pub struct AmendInput<'a> {
    pub document: &'a Document,
    /// The current text of the parts that may change.
    pub parts: &'a Edits,
    pub instruction: &'a str,
    pub policy: &'a Policy,
    pub models: &'a Models,
    pub store: Arc<dyn AgentStore>,
    pub progress: Progress,
}

pub async fn amend(input: AmendInput<'_>) -> Result<Edits, Failure> {
    let AmendInput { document, parts, instruction, policy, models, store, progress } = input;
    let report = document.edited_report();
    let findings = report.review.findings.iter().filter_map(|finding| {
        let edit = parts.findings.get(finding.id.as_str())?;
        let location = &finding.location;
        Some(json!({
            "id": finding.id, "severity": finding.severity, "blocks": report.gate.blocks(finding),
            "place": format!("{}:{}", location.path, location.lines), "code": excerpt(&location.quote, 2000),
            "title": edit.title, "body": edit.body, "omitted": edit.omitted,
        }))
    });
    let mut shown = json!({ "findings": Vec::from_iter(findings), "strengths": parts.strengths, "recommendation": parts.recommendation });
    if let Some(fields) = shown.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    let briefing = format!("# The parts that you may change\n\n{}", fence(&format!("{shown:#}")));
    let text = prompts::AMENDER
        .fill(context! { outcome => report.outcome.to_string(), instruction => quote_lines(instruction) });
    let runner =
        Runner::new(Setup::without_repository::<Amendment>(SYSTEM, policy, models.clone(), store, progress));
    let key = format!("amender/{}", digest([&briefing, &text]));
    let assignment = Assignment {
        stage: Stage::Agents,
        shared_notes: String::new(),
        label: "amender".to_owned(),
        key,
        briefing: briefing.into(),
        text,
    };
    let check = async |answer: Amendment| {
        let (field, problem) = document.edited(answer.restrict_to(parts)).err()?;
        Some(format!("That cannot be saved: `{field}` {problem}. Give your whole answer again."))
    };
    Ok(runner.run(assignment, check).await?.pop().map(|answer| answer.restrict_to(parts)).unwrap_or_default())
}
