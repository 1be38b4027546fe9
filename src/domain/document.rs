//! A review's document as people may reword it. Edits lie over the report, and never reach its findings' weight.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::links::links_in;
use super::text::{one_line, shorten};
use super::verdict::ReviewEvent;
use super::{Finding, Report, Severity};

/// A model's text is cut to these.
pub const MAX_TITLE_BYTES: usize = 240;
pub const MAX_TEXT_BYTES: usize = 8000;
/// An edit is refused beyond these.
const MAX_TITLE_CHARS: usize = 240;
const MAX_TEXT_CHARS: usize = 8000;
const MAX_STRENGTHS: usize = 10;
pub const MAX_INSTRUCTION_CHARS: usize = 4000;

/// What is left out stays as it was.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Edits {
    /// By the findings' ids.
    pub findings: BTreeMap<String, FindingEdit>,
    pub strengths: Option<Vec<String>>,
    /// Words that follow the recommended action.
    pub recommendation: Option<String>,
    /// The links that people typed. Only these may lead outside the repository.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub links: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FindingEdit {
    pub title: Option<String>,
    pub body: Option<String>,
    /// Leaves it out of the posted review, but not out of the check. A blocker cannot be left out.
    pub omitted: Option<bool>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    /// From 1. The report itself is revision 0.
    pub number: i64,
    pub author: String,
    /// The instruction, if a model made it.
    pub amendment: Option<String>,
    pub edits: Edits,
    /// Milliseconds since the epoch.
    pub made_at: i64,
}

/// A stored review, with all that people have done to it.
#[derive(Clone, Debug)]
pub struct Document {
    pub report: Report,
    /// Names the review that is posted from it.
    pub marker: String,
    pub is_draft: bool,
    /// Who posted the draft, and as what.
    pub posted: Option<(String, ReviewEvent)>,
    /// Oldest first.
    pub revisions: Vec<Revision>,
}

impl Edits {
    /// These edits, with whatever `above` sets in their place.
    pub fn overridden_by(mut self, above: Self) -> Self {
        for (id, edit) in above.findings {
            let below = self.findings.remove(&id).unwrap_or_default();
            let (title, body) = (edit.title.or(below.title), edit.body.or(below.body));
            self.findings.insert(id, FindingEdit { title, body, omitted: edit.omitted.or(below.omitted) });
        }
        Self {
            strengths: above.strengths.or(self.strengths),
            recommendation: above.recommendation.or(self.recommendation),
            ..self
        }
    }

    fn all_links(&self) -> BTreeSet<String> {
        let bodies = self.findings.values().filter_map(|edit| edit.body.as_ref());
        let texts = bodies.chain(self.strengths.iter().flatten()).chain(&self.recommendation);
        texts.flat_map(|text| links_in(text)).collect()
    }
}

/// A field, and what is wrong with it.
pub type FieldError = (String, String);

impl Document {
    pub fn revision(&self) -> i64 {
        self.revisions.last().map_or(0, |revision| revision.number)
    }

    pub fn edits(&self) -> Edits {
        self.revisions.last().map(|revision| revision.edits.clone()).unwrap_or_default()
    }

    /// The report in its latest wording. Its outcome is not judged again.
    pub fn edited_report(&self) -> Report {
        let (mut report, edits) = (self.report.clone(), self.edits());
        let review = &mut report.review;
        for finding in &mut review.findings {
            let Some(edit) = edits.findings.get(finding.id.as_str()).cloned() else { continue };
            finding.title = edit.title.unwrap_or_else(|| finding.title.clone());
            finding.body = edit.body.unwrap_or_else(|| finding.body.clone());
        }
        review.strengths = edits.strengths.unwrap_or_else(|| review.strengths.clone());
        review.closing_words = edits.recommendation.filter(|words| !words.is_empty());
        report
    }

    pub fn omits(&self, finding: &Finding) -> bool {
        let edit =
            self.revisions.last().and_then(|revision| revision.edits.findings.get(finding.id.as_str()));
        // An edit can be older than the settings that make its finding a blocker.
        edit.is_some_and(|edit| edit.omitted == Some(true)) && !self.report.gate.blocks(finding)
    }

    /// All edits so far with `new` on top.
    pub fn edited(&self, new: Edits) -> Result<Edits, FieldError> {
        let tidy = |field: &str, text: String, limit: usize| {
            let text = text.replace("\r\n", "\n").trim().to_owned();
            let length = text.chars().count();
            if length > limit {
                Err((field.to_owned(), format!("has {length} characters, and may have at most {limit}")))
            } else {
                Ok(text)
            }
        };
        let (mut edits, worded) = (self.edits(), self.edited_report().review);
        for (id, edit) in new.findings {
            let field = format!("findings.{}", shorten(&id, 40));
            let finding = worded.findings.iter().find(|finding| finding.id.as_str() == id);
            let finding =
                finding.ok_or_else(|| (field.clone(), "is no open finding of this review".to_owned()))?;
            let title = edit
                .title
                .map(|title| tidy(&format!("{field}.title"), one_line(&title), MAX_TITLE_CHARS))
                .transpose()?;
            let body =
                edit.body.map(|body| tidy(&format!("{field}.body"), body, MAX_TEXT_CHARS)).transpose()?;
            if title.as_deref() == Some("") {
                return Err((format!("{field}.title"), "must not be empty".to_owned()));
            }
            if edit.omitted == Some(true) && self.report.gate.blocks(finding) {
                return Err((
                    format!("{field}.omitted"),
                    "cannot be set on a blocker; dismiss it instead".to_owned(),
                ));
            }
            let earlier = edits.findings.remove(&id).unwrap_or_default();
            let edit = FindingEdit {
                title: title.filter(|title| *title != finding.title).or(earlier.title),
                body: body.filter(|body| *body != finding.body.replace("\r\n", "\n")).or(earlier.body),
                omitted: edit.omitted.or(earlier.omitted).filter(|omitted| *omitted),
            };
            edits.findings.extend((edit != FindingEdit::default()).then_some((id, edit)));
        }
        if let Some(strengths) = new.strengths {
            let strengths =
                strengths.iter().map(|strength| tidy("strengths", one_line(strength), MAX_TEXT_CHARS));
            let strengths: Vec<_> =
                strengths.filter(|it| it.as_deref() != Ok("")).collect::<Result<_, _>>()?;
            if strengths.len() > MAX_STRENGTHS {
                return Err((
                    "strengths".to_owned(),
                    format!("must be at most {MAX_STRENGTHS} entries long"),
                ));
            }
            edits.strengths = Some(strengths).filter(|it| *it != worded.strengths).or(edits.strengths);
        }
        if let Some(words) = new.recommendation {
            edits.recommendation =
                Some(tidy("recommendation", words, MAX_TEXT_CHARS)?).filter(|words| !words.is_empty());
        }
        Ok(edits)
    }

    /// [`Self::edited`] by a person. A link that a model wrote and the person only left in place is not theirs.
    pub fn edited_by_person(&self, new: Edits) -> Result<Edits, FieldError> {
        let typed = &new.all_links() - &self.parts(&[]).unwrap_or_default().all_links();
        let mut edits = self.edited(new)?;
        edits.links = &(&edits.links | &typed) & &edits.all_links();
        Ok(edits)
    }

    /// This review of an earlier round, with the wording that `edits` gives its findings now.
    pub fn with_edits(mut self, edits: Edits) -> Self {
        self.revisions =
            vec![Revision { number: 1, author: String::new(), amendment: None, edits, made_at: 0 }];
        self
    }

    /// The present wording of the named parts, or of all if none is named. The error is a name that is no part.
    pub fn parts(&self, names: &[String]) -> Result<Edits, String> {
        let review = self.edited_report().review;
        let means = |name: &str, finding: &Finding| {
            name == finding.id.as_str() || section(name) == Some(finding.severity)
        };
        let is_part =
            |name: &str| is_section(name) || review.findings.iter().any(|finding| means(name, finding));
        if let Some(stranger) = names.iter().find(|name| !is_part(name)) {
            return Err(shorten(stranger, 40));
        }
        let is_named = |test: &dyn Fn(&str) -> bool| names.is_empty() || names.iter().any(|name| test(name));
        let findings =
            review.findings.iter().filter(|finding| is_named(&|name| means(name, finding))).map(|it| {
                let edit = FindingEdit {
                    title: Some(it.title.clone()),
                    body: Some(it.body.clone()),
                    omitted: Some(self.omits(it)),
                };
                (it.id.to_string(), edit)
            });
        Ok(Edits {
            findings: findings.collect(),
            strengths: is_named(&|name| name == "strengths").then(|| review.strengths.clone()),
            recommendation: is_named(&|name| name == "recommendation")
                .then(|| review.closing_words.clone().unwrap_or_default()),
            links: BTreeSet::new(),
        })
    }
}

/// Whether `name` is that of one of the document's five sections.
pub fn is_section(name: &str) -> bool {
    section(name).is_some() || ["strengths", "recommendation"].contains(&name)
}

fn section(name: &str) -> Option<Severity> {
    match name {
        "critical" => Some(Severity::Critical),
        "important" => Some(Severity::Important),
        "suggestions" => Some(Severity::Suggestion),
        _ => None,
    }
}
