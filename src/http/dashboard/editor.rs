//! The form for a review's wording: what a submitted one changes, and what each revision changed.

use super::session::{Fields, label_of_field};
use crate::domain::document::{Document, Edits, FindingEdit, Revision};

/// A revision, with the text of what it changed.
pub struct RevisionView {
    pub revision: Revision,
    pub changes: Vec<TextChange>,
}

pub struct TextChange {
    pub label: String,
    pub before: String,
    pub after: String,
}

/// The form sends every field. Only those that differ from the revision that it showed are this editor's.
pub fn edits_in(form: &Fields, document: &Document, base: i64) -> Edits {
    let mut document = document.clone();
    document.revisions.retain(|revision| revision.number <= base);
    let shown = document.parts(&[]).unwrap_or_default();
    let text = |name: &str, shown: &Option<String>| {
        let tidy = |text: &str| text.replace("\r\n", "\n").trim().to_owned();
        form.find(name).map(tidy).filter(|text| Some(text) != shown.as_deref().map(tidy).as_ref())
    };
    let mut edits = Edits::default();
    for (id, shown) in shown.findings {
        // A box that is not ticked is not sent, and neither is one that the form does not have.
        let is_ticked = form.find(&format!("omitted-{id}")).is_some();
        let is_in_form = is_ticked || form.find(&format!("title-{id}")).is_some();
        let edit = FindingEdit {
            title: text(&format!("title-{id}"), &shown.title),
            body: text(&format!("body-{id}"), &shown.body),
            omitted: (is_in_form && Some(is_ticked) != shown.omitted).then_some(is_ticked),
        };
        if edit != FindingEdit::default() {
            edits.findings.insert(id, edit);
        }
    }
    let strengths = text("strengths", &shown.strengths.map(|strengths| strengths.join("\n")));
    edits.strengths = strengths.map(|text| text.lines().map(str::to_owned).collect());
    edits.recommendation = text("recommendation", &shown.recommendation);
    edits
}

/// Each text that is set, by the name of its field.
pub fn texts_of(edits: &Edits) -> Vec<(String, String)> {
    let mut texts = Vec::new();
    for (id, edit) in &edits.findings {
        texts.extend(edit.title.clone().map(|title| (format!("title-{id}"), title)));
        texts.extend(edit.body.clone().map(|body| (format!("body-{id}"), body)));
    }
    texts.extend(edits.strengths.as_ref().map(|strengths| ("strengths".to_owned(), strengths.join("\n"))));
    texts.extend(edits.recommendation.clone().map(|words| ("recommendation".to_owned(), words)));
    texts
}

/// Newest first.
pub fn revisions(document: &Document) -> Vec<RevisionView> {
    let original = Document { revisions: Vec::new(), ..document.clone() }.parts(&[]).unwrap_or_default();
    let mut before = original.clone();
    let mut views = Vec::new();
    for revision in &document.revisions {
        let mut after = original.clone().overridden_by(revision.edits.clone());
        after.findings.retain(|id, _| original.findings.contains_key(id));
        views.push(RevisionView { revision: revision.clone(), changes: changes(&before, &after) });
        before = after;
    }
    views.reverse();
    views
}

/// Both have every part.
fn changes(before: &Edits, after: &Edits) -> Vec<TextChange> {
    let mut changes = Vec::new();
    for ((name, before), (_, after)) in texts_of(before).into_iter().zip(texts_of(after)) {
        if before != after {
            changes.push(TextChange { label: label_of_field(&name).unwrap_or(name), before, after });
        }
    }
    let place =
        |edit: &FindingEdit| if edit.omitted == Some(true) { "Left out" } else { "In the review" }.to_owned();
    for ((id, before), after) in before.findings.iter().zip(after.findings.values()) {
        if before.omitted != after.omitted {
            changes.push(TextChange {
                label: format!("Finding {id}"),
                before: place(before),
                after: place(after),
            });
        }
    }
    changes
}
