//! pi. It confines none of its tools, so the sandbox has to.

use std::io;

use serde_json::{Value, json};
use tokio::process::Command;

use super::run::{CliAdapter, CliError, Run, RunState, ToolAccess, activity, tokens};
use crate::config::Api;

const KEY: &str = "MODEL_API_KEY";

pub struct Pi;

impl CliAdapter for Pi {
    fn prepare(&self, run: &Run<'_>, command: &mut Command) -> io::Result<()> {
        let provider = provider(run, command);
        run.write(".pi/agent/models.json", &json!({ "providers": { "tribunal": provider } }).to_string())?;
        let system = run.write("system.md", &run.system)?;
        command.args(["--mode", "json", "--model", &format!("tribunal/{}", run.spec.model)]);
        if let Some(effort) = run.effort {
            command.args(["--thinking", &effort.to_string()]);
        }
        command.args(["-na", "-ne", "-ns", "-np", "-nc", "--no-themes", "--no-mcp", "--offline"]);
        // Even with `-na`, a checkout's settings could choose this folder.
        command.arg("--session-dir").arg(run.environment.home_as_child().join("sessions"));
        command.arg("--append-system-prompt").arg(system);
        command.args(match run.tool_access {
            ToolAccess::NoFiles => &["--no-tools"][..],
            ToolAccess::Read => &["--tools", "read,grep,find,ls"],
            ToolAccess::Edit => &["--tools", "read,grep,find,ls,edit,write"],
        });
        command.args(run.resume.iter().flat_map(|id| ["--session-id", id]));
        command.env(KEY, run.key());
        command.envs([("PI_OFFLINE", "1"), ("PI_TELEMETRY", "0"), ("PI_SKIP_VERSION_CHECK", "1")]);
        Ok(())
    }

    fn handle_event(&self, event: &Value, state: &mut RunState) {
        let message = &event["message"];
        match event["type"].as_str().unwrap_or_default() {
            "session" => state.id = event["id"].as_str().map(str::to_owned),
            "tool_execution_start" => state.activity = activity(&event["toolName"], &event["args"]),
            "message_end" if message["role"] == "assistant" => {
                state.calls.push(tokens(&message["usage"], ["input", "cacheRead", "cacheWrite", "output"]));
                let blocks = message["content"].as_array().into_iter().flatten();
                state.answer = Some(blocks.filter_map(|block| block["text"].as_str()).collect());
                // It exits with 0 whatever its provider said.
                state.finished = message["stopReason"] == "stop";
                let message_text = || message["errorMessage"].as_str().unwrap_or_default().to_owned();
                state.error = (message["stopReason"] == "error")
                    .then(|| CliError { status: None, message: message_text() });
            }
            _ => {}
        }
    }
}

/// The entry of `models.json`. It names the variables that hold its secrets.
fn provider(run: &Run<'_>, command: &mut Command) -> Value {
    let endpoint = &run.backend.endpoint;
    let spec = run.spec;
    let (api, key_header) = match endpoint.api {
        Api::Anthropic => ("anthropic-messages", "x-api-key"),
        Api::Openai => ("openai-responses", "authorization"),
        Api::OpenaiCompatible => ("openai-completions", "authorization"),
        Api::Gemini => ("google-generative-ai", "x-goog-api-key"),
    };
    let mut base = endpoint.base();
    if endpoint.api == Api::Gemini && run.backend.cloud.is_none() {
        base.push_str("/v1beta");
    }
    let mut headers = json!({});
    if run.has_token() {
        // pi would also send the token as an API key, which a cloud would refuse.
        headers[key_header] = "".into();
    }
    for (name, variable) in run.export_headers(command) {
        headers[name] = format!("${variable}").into();
    }
    let mut model = json!({ "id": spec.model, "contextWindow": spec.context_tokens, "maxTokens": spec.max_output_tokens });
    if run.effort.is_some() {
        model["reasoning"] = true.into();
        model["thinkingLevelMap"] = json!({ "xhigh": "xhigh", "max": "max" });
        if endpoint.api == Api::Anthropic {
            model["compat"] = json!({ "forceAdaptiveThinking": true });
        }
    }
    json!({ "baseUrl": base, "api": api, "apiKey": format!("${KEY}"), "headers": headers, "models": [model] })
}
