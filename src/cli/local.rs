//! What the commands that call models on a local change have in common.

use std::sync::Arc;

use anyhow::{anyhow, bail};

use super::progress::Display;
use crate::agent::MemoryStore;
use crate::config::{Policy, RepoSettings, SETTINGS_PATH, Settings, SettingsLocation};
use crate::domain::{Context, Ledger};
use crate::git::Checkout;
use crate::llm::{Models, RunMode, Spec};
use crate::{fix, review};

pub struct Local<'a> {
    pub settings: &'a Settings,
    pub models: Models,
    pub checkout: Checkout,
    /// Shared by the whole command, so that it has one budget.
    store: Arc<MemoryStore>,
    pub display: Display,
}

impl<'a> Local<'a> {
    pub async fn open(
        settings: &'a Settings,
        checkout: impl Future<Output = anyhow::Result<Checkout>>,
    ) -> anyhow::Result<Self> {
        let models = models(settings)?;
        let checkout = checkout.await?;
        Ok(Self { settings, models, checkout, store: Arc::default(), display: Display::default() })
    }

    /// Commit messages replace a pull request's description.
    pub fn context(&self) -> Context {
        Context { description: self.checkout.messages().join("\n\n"), ..Context::default() }
    }

    pub fn review(&self) -> review::Input<'_> {
        review::Input {
            checkout: &self.checkout,
            context: self.context(),
            settings: self.settings,
            overrides: RepoSettings::default(),
            models: &self.models,
            store: self.store.clone(),
            progress: self.display.progress(),
            ledger: Ledger::default(),
            memories: Vec::new(),
            full: true,
        }
    }

    pub fn fix_context<'b>(&'b self, policy: &'b Policy) -> fix::FixContext<'b> {
        fix::FixContext {
            checkout: &self.checkout,
            policy,
            models: &self.models,
            store: self.store.clone(),
            progress: self.display.progress(),
        }
    }

    /// Read from the base, so that the change cannot edit it.
    pub async fn policy(&self) -> anyhow::Result<Policy> {
        let file = review::trusted_settings_file(&self.checkout).await?;
        let repository = RepoSettings::of_file(file, &self.settings.defaults);
        let repository = repository.map_err(|problem| anyhow!("`{SETTINGS_PATH}` on the base, {problem}"))?;
        Ok(Policy::resolve(self.settings, &repository))
    }
}

pub fn models(settings: &Settings) -> anyhow::Result<Models> {
    if settings.models.is_empty() {
        bail!(no_model());
    }
    Ok(Models::new(settings, RunMode::Local)?)
}

pub fn unknown_price(spec: &Spec) -> String {
    format!(
        "--max-usd cannot be enforced, as the price of {} is unknown; give it `prices`, or use --max-tokens",
        spec.model
    )
}

fn no_model() -> String {
    let file = SettingsLocation::UserFolder.file().unwrap_or_else(|| "a file".into());
    let file = file.display();
    format!(
        "no model is configured. Set ANTHROPIC_API_KEY or OPENAI_API_KEY, or name a model in {file} \
         (or in the file given to --config):

    [models.default]
    provider = \"openai-compatible\"    # or anthropic, openai, gemini, claude-code, codex, pi
    model = \"the-model-id\"
    base_url = \"http://127.0.0.1:8080/v1\"
    api_key = \"...\"                   # if the server needs one

`tribunal plan` works without a model."
    )
}
