//! Model families: who made a model, as far as names tell. Models of one family share their blind spots.

use std::collections::BTreeSet;

/// Starts of words in models' names. Makers who build on others' models come first, as their names hold both.
const FAMILIES: &[(&str, &[&str])] = &[
    ("deepseek", &["deepseek"]),
    ("anthropic", &["claude"]),
    ("openai", &["gpt", "chatgpt", "codex", "o1", "o3", "o4"]),
    ("google", &["gemini", "gemma", "codegemma"]),
    ("alibaba", &["qwen", "qwq"]),
    ("mistral", &["mistral", "mixtral", "codestral", "devstral", "magistral", "ministral"]),
    ("xai", &["grok"]),
    ("moonshot", &["kimi"]),
    ("zai", &["glm"]),
    ("minimax", &["minimax"]),
    ("meta", &["llama", "codellama"]),
];
/// Claude's sizes, which its CLI takes as whole names.
const CLAUDE_SIZES: [&str; 4] = ["opus", "sonnet", "haiku", "fable"];
/// These run any maker's model.
const TOOLS: &str = "aider amp aws azure bedrock cline copilot cursor devin github groq litellm opencode openrouter ollama pi \
                     vertex vllm windsurf";
const PEOPLE: [&str; 3] = ["human", "person", "none"];

pub fn of_model(name: &str) -> Option<&'static str> {
    let is_claude =
        name.to_lowercase().split(|c: char| !c.is_alphabetic()).any(|word| CLAUDE_SIZES.contains(&word));
    mentioned(name).next().or(is_claude.then_some("anthropic"))
}

/// A family as someone wrote it, by its maker's name or by a model's.
pub fn named(name: &str) -> String {
    of_model(name.trim()).map_or_else(|| name.trim().to_lowercase(), str::to_owned)
}

/// The family that a user says wrote a change, which for a person is none.
///
/// A word that is nobody's family would rule out no reviewer, so what looks like a slip is refused.
pub fn parse(word: &str) -> Result<Option<String>, String> {
    let family = named(word);
    let known = || FAMILIES.iter().flat_map(|(family, starts)| starts.iter().chain([family]));
    let is_plain = family.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    match known().find(|name| name.len() > 4 && strsim::damerau_levenshtein(name, &family) <= 2) {
        _ if FAMILIES.iter().any(|(name, _)| *name == family) => Ok(Some(family)),
        _ if PEOPLE.contains(&family.as_str()) => Ok(None),
        _ if !is_plain || !(1..=40).contains(&family.len()) => {
            Err("a family is one word, such as anthropic, openai or google".to_owned())
        }
        _ if TOOLS.split(' ').any(|tool| tool == family) => {
            Err(format!("{family} runs any maker's model; name the model"))
        }
        Some(near) => Err(format!("{family} is not a known family; the nearest is {}", named(near))),
        None => Ok(Some(family)),
    }
}

/// Every family that these authors and trailers point to. A false one only narrows the choice of a reviewer.
pub fn from_credits(credits: &[String]) -> BTreeSet<String> {
    let of_credit = |credit: &String| {
        // Tribunal's own trailer ends in the family, since a model's name need not tell it.
        let declared =
            credit.rsplit_once("(family: ").and_then(|(_, rest)| parse(rest.strip_suffix(')')?).ok()?);
        let by_address = credit.to_lowercase().contains("noreply@anthropic.com").then_some("anthropic");
        mentioned(credit).chain(by_address).map(str::to_owned).chain(declared).collect::<Vec<_>>()
    };
    credits.iter().flat_map(of_credit).collect()
}

fn mentioned(text: &str) -> impl Iterator<Item = &'static str> {
    let text = text.to_lowercase();
    let has =
        move |start: &&str| text.split(|c: char| !c.is_alphanumeric()).any(|word| word.starts_with(start));
    FAMILIES.iter().filter(move |(_, starts)| starts.iter().any(&has)).map(|(family, _)| *family)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stated_family_may_be_a_models_name_but_not_a_slip() {
        for (word, family) in [
            ("Claude", Some("anthropic")),
            ("opus-5-5", Some("anthropic")),
            ("gpt-6", Some("openai")),
            ("zai", Some("zai")),
            ("cohere", Some("cohere")),
            ("human", None),
        ] {
            assert_eq!(parse(word).unwrap().as_deref(), family);
        }
        for word in ["antropic", "open-ai", "pi", "bedrock", "", "two words"] {
            assert!(parse(word).is_err(), "{word}");
        }
    }

    #[test]
    fn credits_add_up() {
        let credits = [
            "author <author@example.com>",
            "Co-Authored-By: Assistant <noreply@anthropic.com>",
            "chatgpt-codex-connector[bot]",
            "Assisted-by: house-model (family: house)",
        ];
        assert_eq!(
            Vec::from_iter(from_credits(&credits.map(String::from))),
            ["anthropic", "house", "openai"]
        );
    }
}
