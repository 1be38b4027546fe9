//! Codex.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::Path;

use serde_json::{Value, json};
use tokio::process::Command;

use super::run::{CliAdapter, CliError, Run, RunState, ToolAccess, tokens};
use crate::agent::schema;
use crate::domain::Tokens;

const USAGE: [&str; 4] = ["input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens"];
/// How much of the end of its session log is searched for the latest count.
const LOG_TAIL_BYTES: u64 = 256 * 1024;

pub struct Codex;

impl CliAdapter for Codex {
    fn prepare(&self, run: &Run<'_>, command: &mut Command) -> io::Result<()> {
        let settings = settings(run, &run.export_headers(command));
        run.write(".codex/config.toml", &toml::to_string(&settings).map_err(io::Error::other)?)?;
        let schema = run.write("schema.json", &schema::strict(run.schema.clone()).to_string())?;
        command.arg("exec").args(run.resume.as_ref().map(|_| "resume"));
        command.args(["--json", "--strict-config", "--ignore-rules", "--skip-git-repo-check"]);
        command.arg("--output-schema").arg(schema).args(&run.resume).arg("-");
        Ok(())
    }

    fn handle_event(&self, event: &Value, state: &mut RunState) {
        let item = &event["item"];
        let text = |value: &Value| value.as_str().map(str::to_owned);
        match (event["type"].as_str().unwrap_or_default(), item["type"].as_str().unwrap_or_default()) {
            ("thread.started", _) => state.id = text(&event["thread_id"]),
            ("item.completed", "agent_message") => state.answer = text(&item["text"]),
            ("item.started", "command_execution") => {
                state.activity = text(&item["command"]).map(|it| format!("running {it}"))
            }
            (_, "file_change") => {
                state.activity = text(&item["changes"][0]["path"]).map(|it| format!("editing {it}"))
            }
            ("turn.completed", _) => {
                state.finished = true;
                state.calls = vec![parse_usage(&event["usage"])];
            }
            ("turn.failed", _) => {
                let message = text(&event["error"]["message"]).unwrap_or_default();
                state.error = Some(CliError { status: None, message });
            }
            _ => {}
        }
    }

    /// Its events report usage only at the end, which is too late to stop it.
    fn logged_usage(&self, home: &Path) -> Option<(Tokens, u64)> {
        let mut log = home.join(".codex/sessions");
        while fs::symlink_metadata(&log).ok()?.is_dir() {
            log = fs::read_dir(log).ok()?.flatten().map(|entry| entry.path()).max()?;
        }
        let size = fs::symlink_metadata(&log).ok().filter(fs::Metadata::is_file)?.len();
        let mut file = File::open(log).ok()?;
        let mut tail = Vec::new();
        file.seek(io::SeekFrom::Start(size.saturating_sub(LOG_TAIL_BYTES))).ok()?;
        file.take(LOG_TAIL_BYTES).read_to_end(&mut tail).ok()?;
        let tail = String::from_utf8_lossy(&tail);
        let counts = tail.lines().filter(|line| line.contains("total_token_usage"));
        let counts = counts.filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let mut totals: Vec<_> =
            counts.map(|line| parse_usage(&line["payload"]["info"]["total_token_usage"])).collect();
        totals.retain(|total| total.total() > 0);
        totals.dedup();
        Some((*totals.last()?, totals.len() as u64))
    }
}

/// Codex counts cached tokens as input too.
fn parse_usage(usage: &Value) -> Tokens {
    let all = tokens(usage, USAGE);
    Tokens {
        input_tokens: all.input_tokens.saturating_sub(all.cache_read_tokens + all.cache_write_tokens),
        ..all
    }
}

/// Its plain read-only mode reads the whole machine, and shows its shell the key. This profile does neither.
fn settings(run: &Run<'_>, header_variables: &BTreeMap<String, String>) -> Value {
    let has_tools = run.tool_access != ToolAccess::NoFiles;
    let mut files = json!({
        ":minimal": "read",
        ":workspace_roots": { ".": if run.tool_access == ToolAccess::Edit { "write" } else { "read" } },
    });
    for path in &run.executable.files {
        files[path.to_string_lossy().as_ref()] = "read".into();
    }
    let mut settings = json!({
        "model": run.spec.model,
        "model_provider": "tribunal",
        "developer_instructions": run.system,
        "check_for_update_on_startup": false,
        "approval_policy": "never",
        "project_doc_max_bytes": 0,
        "web_search": "disabled",
        "allow_login_shell": false,
        "default_permissions": "tribunal",
        "permissions": { "tribunal": { "filesystem": files } },
        "shell_environment_policy": { "inherit": "core" },
        "skills": { "include_instructions": false },
        "agents": { "enabled": false },
        "features": {
            "hooks": false,
            "plugins": false,
            "apps": false,
            "goals": false,
            "image_generation": false,
            "view_image": false,
            "unbounded_connection_retries": false,
            "shell_tool": has_tools,
        },
        "projects": { run.environment.work_as_child().to_string_lossy(): { "trust_level": "untrusted" } },
        "analytics": { "enabled": false },
        "feedback": { "enabled": false },
        "model_providers": { "tribunal": {
            "name": "tribunal",
            "base_url": run.backend.endpoint.base(),
            "query_params": BTreeMap::from_iter(run.backend.endpoint.query()),
            "env_http_headers": header_variables,
            "wire_api": "responses",
            "request_max_retries": 2,
            "stream_max_retries": 1,
        } },
    });
    if let Some(effort) = run.effort {
        settings["model_reasoning_effort"] = json!(effort);
    }
    settings
}
