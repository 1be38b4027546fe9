//! Claude Code.

use std::io;

use serde_json::Value;
use tokio::process::Command;

use super::run::{CliAdapter, CliError, Run, RunState, ToolAccess, activity, tokens};
use crate::config::Cloud;
use crate::llm::VERTEX_DEFAULT_REGION;

const USAGE: [&str; 4] =
    ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens"];

pub struct ClaudeCode;

impl CliAdapter for ClaudeCode {
    fn prepare(&self, run: &Run<'_>, command: &mut Command) -> io::Result<()> {
        command.args(["-p", "--output-format", "stream-json", "--verbose", "--include-partial-messages"]);
        // Without these, a checkout's hooks, servers and key helper run, and its settings choose where the key goes.
        command.args(["--restricted", "--safe-mode", "--setting-sources", ""]);
        command.args(["--strict-mcp-config", "--disable-slash-commands"]);
        command.args(match run.tool_access {
            ToolAccess::NoFiles => &["--tools", "", "--permission-mode", "dontAsk"][..],
            ToolAccess::Read => &["--tools", "Read,Grep,Glob", "--permission-mode", "dontAsk"],
            ToolAccess::Edit => &[
                "--tools",
                "Read,Grep,Glob,Edit,Write",
                "--permission-mode",
                "acceptEdits",
                "--permission-prompts",
                "none",
            ],
        });
        command.args(["--model", &run.spec.model, "--append-system-prompt", &run.system]);
        command.args(["--json-schema", &run.schema.to_string()]);
        command.args(run.resume.iter().flat_map(|id| ["--resume", id]));
        if let Some(effort) = run.effort {
            command.args(["--effort", &effort.to_string()]);
        }
        set_provider(run, command);
        command.envs([
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("CLAUDE_CODE_MAX_RETRIES", "2"),
            ("DISABLE_AUTOUPDATER", "1"),
        ]);
        Ok(())
    }

    fn handle_event(&self, event: &Value, state: &mut RunState) {
        state.id = event["session_id"].as_str().map(str::to_owned).or(state.id.take());
        let inner = &event["event"];
        match (event["type"].as_str(), inner["type"].as_str()) {
            (_, Some("message_start")) => state.calls.push(tokens(&inner["message"]["usage"], USAGE)),
            (_, Some("message_delta")) => {
                if let Some(call) = state.calls.last_mut() {
                    // A delta's counts are the message's totals, where it has them.
                    *call = *call + (tokens(&inner["usage"], USAGE) - *call);
                }
            }
            (Some("assistant"), _) => {
                let mut blocks = event["message"]["content"].as_array().into_iter().flatten();
                state.activity = blocks.find_map(|block| activity(&block["name"], &block["input"]));
            }
            (Some("result"), _) => {
                let unstreamed = tokens(&event["usage"], USAGE) - state.tokens();
                state.calls.extend((unstreamed.total() > 0).then_some(unstreamed));
                // After an API error the subtype is still `success`.
                state.finished = event["is_error"] == false && event["subtype"] == "success";
                state.answer = event.get("structured_output").map(Value::to_string);
                let message_text = event["result"].as_str().or(event["subtype"].as_str()).unwrap_or_default();
                let status = event["api_error_status"].as_u64();
                state.error =
                    (!state.finished).then(|| CliError { status, message: message_text.to_owned() });
            }
            _ => {}
        }
    }
}

/// On a cloud it is told which one, since it then leaves out the beta features that only Anthropic's own API takes.
fn set_provider(run: &Run<'_>, command: &mut Command) {
    let backend = run.backend;
    let base = backend.endpoint.base();
    let mut headers = backend.endpoint.headers().clone();
    match backend.cloud {
        None => {
            command.env("ANTHROPIC_BASE_URL", base).env("ANTHROPIC_API_KEY", run.key());
        }
        Some(Cloud::Bedrock) => {
            command.env("CLAUDE_CODE_USE_BEDROCK", "1").env("AWS_BEARER_TOKEN_BEDROCK", run.key());
            command.env("ANTHROPIC_BEDROCK_BASE_URL", base.strip_suffix("/anthropic").unwrap_or(&base));
            command.env("AWS_REGION", backend.region.as_deref().unwrap_or_default());
            // It must not find credentials of its own on the instance.
            command.env("AWS_EC2_METADATA_DISABLED", "true");
        }
        Some(Cloud::Vertex) => {
            command.env("CLAUDE_CODE_USE_VERTEX", "1").env("CLAUDE_CODE_SKIP_VERTEX_AUTH", "1");
            command.env("ANTHROPIC_VERTEX_BASE_URL", base);
            command.env("ANTHROPIC_VERTEX_PROJECT_ID", backend.project.as_deref().unwrap_or_default());
            command.env("CLOUD_ML_REGION", backend.region.as_deref().unwrap_or(VERTEX_DEFAULT_REGION));
            headers = run.all_headers();
        }
        Some(Cloud::Azure) => {
            let variable =
                if run.has_token() { "ANTHROPIC_FOUNDRY_AUTH_TOKEN" } else { "ANTHROPIC_FOUNDRY_API_KEY" };
            command
                .env("CLAUDE_CODE_USE_FOUNDRY", "1")
                .env("ANTHROPIC_FOUNDRY_BASE_URL", base)
                .env(variable, run.key());
        }
    }
    let lines: Vec<_> = headers
        .iter()
        .map(|(name, value)| format!("{name}: {}", value.to_str().unwrap_or_default()))
        .collect();
    if !lines.is_empty() {
        command.env("ANTHROPIC_CUSTOM_HEADERS", lines.join("\n"));
    }
}
