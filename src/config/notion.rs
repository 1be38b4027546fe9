//! Where saved reviews are copied to in Notion.

use schemars::JsonSchema;
use secrecy::SecretString;
use serde::Deserialize;

use crate::tls::Roots;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NotionSettings {
    /// An integration's token; also `token_file`.
    #[schemars(with = "Option<String>", extend("writeOnly" = true))]
    pub token: Option<SecretString>,
    /// The id or the link of the page below which each pull request gets a page.
    pub parent_page: Option<String>,
    #[schemars(url)]
    pub api_url: String,
    /// From the top-level `ca_file`.
    #[serde(skip)]
    pub roots: Roots,
}

impl Default for NotionSettings {
    fn default() -> Self {
        Self {
            token: None,
            parent_page: None,
            api_url: "https://api.notion.com".to_owned(),
            roots: Roots::default(),
        }
    }
}

impl NotionSettings {
    /// A page's link ends in its id.
    pub fn parent(&self) -> Option<String> {
        let text = self.parent_page.as_ref()?.trim().split(['?', '#']).next()?.replace('-', "");
        let id = text.get(text.len().checked_sub(32)?..)?;
        id.chars().all(|c| c.is_ascii_hexdigit()).then(|| id.to_owned())
    }

    pub(super) fn problem(&self) -> Option<&'static str> {
        let is_configured = self.token.is_some() || self.parent_page.is_some();
        match (&self.token, self.parent()) {
            (None, _) if is_configured => Some("`notion.parent_page` needs `notion.token`"),
            (_, None) if is_configured => Some("`notion.parent_page` must be the id of a page, or its link"),
            _ => None,
        }
    }
}
