//! Every change that a proposal can make to `.github/tribunal.toml`. There is deliberately none for the gate, skips or
//! ignored paths.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::toml_editor::TomlEditor;
use crate::config::{
    self, AgentSpec, CaseSpec, PathGuidance, Policy, Problem, RepoSettings, SETTINGS_PATH, Settings,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Edit {
    /// Without a brief, an agent that is built in or already defined.
    AddAgent {
        name: String,
        brief: Option<String>,
    },
    DropAgent {
        name: String,
    },
    PathGuidance {
        pattern: String,
        guidance: String,
    },
    VerifierGuidance {
        text: String,
    },
    Suppress {
        text: String,
    },
    SuggestFixes,
    AddCase {
        case: CaseSpec,
    },
}

/// A repository's settings file as it is now.
pub struct SettingsFile<'a> {
    settings: &'a Settings,
    exists: bool,
    /// The original text, with its line endings and byte-order mark, unless it is UTF-16.
    raw: String,
    /// With LF line endings and no byte-order mark.
    pub(super) text: String,
    written: RepoSettings,
    pub(super) policy: Policy,
    pub(super) panel: Vec<AgentSpec>,
}

const BYTE_ORDER_MARK: &str = "\u{feff}";

impl<'a> SettingsFile<'a> {
    pub fn read(bytes: Option<&[u8]>, settings: &'a Settings) -> Result<Self, Problem> {
        let exists = bytes.is_some();
        let bytes = bytes.unwrap_or_default();
        let written = RepoSettings::parse(bytes, &settings.defaults)?;
        let policy = Policy::resolve(settings, &written);
        let text = config::decode(bytes)?;
        Ok(Self {
            raw: String::from_utf8(bytes.to_vec()).unwrap_or_else(|_| text.clone()),
            text,
            panel: policy.panel()?,
            settings,
            exists,
            written,
            policy,
        })
    }

    /// The whole file with the edit applied, keeping comments and line endings. The error says why it cannot be
    /// applied.
    pub fn edited(&self, edit: &Edit) -> Result<String, String> {
        let mut document = TomlEditor::of(&self.text)?;
        self.apply(edit, &mut document)?;
        let after = self.restore_line_endings(&document.into_text());
        let parsed = RepoSettings::parse(after.as_bytes(), &self.settings.defaults);
        let parsed =
            parsed.map_err(|problem| format!("the settings would not be valid: {}", problem.message))?;
        if json!(parsed) == json!(self.written) {
            return Err("the settings have it already".to_owned());
        }
        Ok(after)
    }

    /// For `git apply`, from the root of the repository.
    pub fn diff(&self, after: &str) -> String {
        let old_name = if self.exists { format!("a/{SETTINGS_PATH}") } else { "/dev/null".to_owned() };
        similar::TextDiff::from_lines(self.raw.as_str(), after)
            .unified_diff()
            .header(&old_name, &format!("b/{SETTINGS_PATH}"))
            .to_string()
    }

    /// Unchanged lines keep their line endings, and new lines get that of the first line.
    fn restore_line_endings(&self, text: &str) -> String {
        let body = self.raw.trim_start_matches(BYTE_ORDER_MARK);
        let old: Vec<_> = body.split_inclusive('\n').collect();
        let end = if old.first().is_some_and(|line| line.ends_with("\r\n")) { "\r\n" } else { "\n" };
        let diff = similar::TextDiff::from_lines(self.text.as_str(), text);
        let lines = diff.iter_all_changes().filter(|line| line.new_index().is_some()).map(|line| {
            let kept = line.old_index().and_then(|index| old.get(index));
            kept.map_or_else(|| line.value().replace('\n', end), ToString::to_string)
        });
        self.raw.strip_suffix(body).unwrap_or_default().to_owned() + &lines.collect::<String>()
    }

    fn apply(&self, edit: &Edit, document: &mut TomlEditor) -> Result<(), String> {
        let policy = &self.policy;
        let panel: Vec<_> = self.panel.iter().map(|agent| agent.name.clone()).collect();
        let is_on_panel = |name: &str| panel.iter().any(|it| it.eq_ignore_ascii_case(name));
        match edit {
            Edit::AddAgent { name, .. } if is_on_panel(name) => {
                return Err(format!("{name} is on the panel already"));
            }
            Edit::AddAgent { name, brief } => {
                let is_defined = policy.agents.iter().any(|it| it.name.eq_ignore_ascii_case(name));
                if brief.is_none() && !is_defined && !config::is_built_in(name) {
                    return Err(format!("there is no agent named {name}, and it gives no brief"));
                }
                if brief.is_none() || policy.panel.is_some() {
                    document.list("agents", &panel)?.push(name.into());
                }
                if let Some(brief) = brief {
                    document.append("agents", &AgentSpec { name: name.clone(), brief: brief.clone() })?;
                }
            }
            Edit::DropAgent { name } if !is_on_panel(name) => {
                return Err(format!("{name} is not on the panel"));
            }
            Edit::DropAgent { name } => document.list("agents", &panel)?.remove(name),
            Edit::PathGuidance { pattern, .. } if pattern.starts_with(['#', '!']) => {
                return Err(format!("the pattern {pattern:?} matches no file"));
            }
            Edit::PathGuidance { pattern, guidance } => {
                let is_same = |it: &PathGuidance| {
                    it.pattern == *pattern && it.guidance.as_deref().map(str::trim) == Some(guidance)
                };
                if !policy.paths.iter().any(is_same) {
                    let guidance = Some(guidance.clone());
                    document
                        .append("paths", &PathGuidance { pattern: pattern.clone(), guidance, depth: None })?;
                }
            }
            Edit::VerifierGuidance { text } if !policy.verifier_guidance.contains(text) => {
                document.list("verifier_guidance", &policy.verifier_guidance)?.push(text.into());
            }
            Edit::Suppress { text } if !policy.suppress.contains(text) => {
                document.list("suppress", &policy.suppress)?.push(text.into());
            }
            Edit::SuggestFixes if !policy.suggest_fixes => {
                document.turn_on("suggest_fixes")?;
            }
            Edit::AddCase { case } if self.written.cases.iter().all(|it| it.head != case.head) => {
                document.append("cases", case)?;
            }
            Edit::VerifierGuidance { .. }
            | Edit::Suppress { .. }
            | Edit::SuggestFixes
            | Edit::AddCase { .. } => {}
        }
        Ok(())
    }
}
