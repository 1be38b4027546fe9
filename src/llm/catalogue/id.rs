//! The forms in which clouds and gateways write a vendor's model id.

/// Bedrock's price outside its global profiles, relative to the vendor's.
const REGIONAL: f64 = 1.1;
const GOV_CLOUD: f64 = 1.2;

#[derive(Debug, PartialEq)]
pub struct ModelId {
    /// As the vendor writes it, with the date of its snapshot if it names one.
    pub name: String,
    /// Present if the id is in Bedrock's form.
    pub bedrock_price_factor: Option<f64>,
}

impl ModelId {
    pub fn parse(id: &str) -> Self {
        // Drops the start of an ARN or of a Vertex path, Gemini's `models/`, and a gateway's `anthropic/`.
        let id = id.rsplit('/').next().unwrap_or(id).to_lowercase();
        let (name, bedrock_price_factor) = match split_bedrock(&id) {
            Some((name, factor)) => (name, Some(factor)),
            None => (id.as_str(), None),
        };
        let mut name = name.trim_end_matches("@default").replace('@', "-");
        if name.starts_with("claude-") {
            // OpenRouter writes `claude-sonnet-5.5`.
            name = name.replace('.', "-");
        }
        Self { name, bedrock_price_factor }
    }

    /// The name without a final `-YYYYMMDD` or `-YYYY-MM-DD`.
    pub fn undated(&self) -> Option<&str> {
        let (name, date) =
            self.name.match_indices("-20").find_map(|(at, _)| self.name.split_at_checked(at))?;
        let shape: String = date.chars().map(|c| if c.is_ascii_digit() { '0' } else { c }).collect();
        matches!(shape.as_str(), "-00000000" | "-0000-00-00").then_some(name)
    }
}

/// Reads `[PROFILE.]MAKER.NAME[-v1[:0]]`.
fn split_bedrock(id: &str) -> Option<(&str, f64)> {
    let (profile, name) = ["anthropic.", "openai."].iter().find_map(|vendor| id.split_once(vendor))?;
    let factor = match profile {
        "global." => 1.0,
        "us-gov." => GOV_CLOUD,
        _ if profile.is_empty() || profile.ends_with('.') => REGIONAL,
        _ => return None,
    };
    let is_version = |text: &str| text.chars().all(|c| c.is_ascii_digit() || c == ':');
    match name.rsplit_once("-v") {
        Some((name, version)) if is_version(version) => Some((name, factor)),
        _ => Some((name, factor)),
    }
}
