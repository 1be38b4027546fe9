//! Claude Code, Codex and pi themselves, against the scripted model.
//!
//! `.ci/run` installs the pinned versions, and runs these in a network namespace that has only loopback. Each CLI gets
//! an empty environment, a new home and the scripted model's key.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::support::model::{API_KEY, Model, Request};
use crate::support::program::Output;
use crate::support::samples::{
    INJECTION_GATE, SAFE_QUERY, SHELL_TESTS, sql_injection, untested, user_lookup,
};
use crate::support::{Answer, Change, Checkout, Conclusion, Setup, ToolCall, World, assert_says, only};

const CLIS: [Cli; 3] = [Cli::Claude, Cli::Codex, Cli::Pi];
const INSTRUCTION: &str = "INSTRUCTION-OF-THE-AUTHOR";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cli {
    Claude,
    Codex,
    Pi,
}

impl Cli {
    pub fn program(self) -> PathBuf {
        let interfaces = fs::read_to_string("/proc/net/route").unwrap();
        assert!(
            interfaces.lines().skip(1).all(|line| line.starts_with("lo")),
            "there is a network; use .ci/run"
        );
        let name = format!("{self:?}").to_lowercase();
        let program =
            Path::new(env!("CARGO_MANIFEST_DIR")).join("target/coding-clis/node_modules/.bin").join(name);
        assert!(program.exists(), "{} is missing; .ci/run installs it", program.display());
        program
    }

    pub fn provider(self) -> &'static str {
        match self {
            Self::Claude => "claude-code",
            Self::Codex => "codex",
            Self::Pi => "pi",
        }
    }

    fn settings(self, name: &str, model: &Model) -> String {
        let provider = self.provider();
        let id = if self == Self::Codex { "gpt-6.1-sol" } else { "claude-sonnet-5-5" };
        format!(
            "[models.{name}]\nprovider = '{provider}'\nmodel = '{id}'\napi_key = '{API_KEY}'\nbase_url = '{}'
             command = {:?}\n[defaults.review]\nagents = ['bugs']",
            model.url(),
            self.program()
        )
    }

    fn read(self, path: &str) -> ToolCall {
        match self {
            Self::Claude => ToolCall::new("Read", json!({ "file_path": path })),
            Self::Codex => shell(&format!("cat {path}")),
            Self::Pi => ToolCall::new("read", json!({ "path": path })),
        }
    }

    fn write(self, path: &str, content: &str) -> ToolCall {
        match self {
            Self::Claude => ToolCall::new("Write", json!({ "file_path": path, "content": content })),
            Self::Codex => shell(&format!("cat >{path} <<'END'\n{content}END")),
            Self::Pi => ToolCall::new("write", json!({ "path": path, "content": content })),
        }
    }
}

fn shell(command: &str) -> ToolCall {
    ToolCall::new("exec_command", json!({ "cmd": command }))
}

fn is_shown(model: &Model, text: &str) -> bool {
    model.requests().iter().any(|request: &Request| request.body.to_string().contains(text))
}

#[tokio::test]
#[ignore = "needs the coding CLIs and bubblewrap"]
async fn each_completes_a_review_in_the_services_sandbox() {
    for cli in CLIS {
        let mut world = World::stopped(Setup { without_model: true, ..Setup::default() }).await;
        world.service.program.configure(&cli.settings("default", &world.model));
        world.restart().await;
        let key = world.service.program.home().join("app.pem");
        let reads =
            ["shop/db.py", ".tribunal-run/change.diff", key.to_str().unwrap()].map(|path| cli.read(path));
        world.model.finds("bugs", sql_injection());
        world.model.calls_first("bugs", reads.into());

        let pull = world.settled_pull(user_lookup(), Conclusion::Failure).await;

        pull.thread(&sql_injection());
        let results = world.model.requests_by("bugs").pop().unwrap().tool_results.concat();
        assert_says(&results, &["sqlite3.connect", "diff --git a/shop/app.py"]);
        assert!(!results.contains("PRIVATE KEY"), "{cli:?}");
        let tokens: u64 = world.model.requests().iter().map(|it| it.usage.prompt() + it.usage.output).sum();
        assert_says(&pull.check().output(), &[&format!("{tokens} tokens in {} calls", world.model.calls())]);
        assert_eq!(world.database.count(&format!("tasks WHERE spent_tokens = {tokens}")).await, 1, "{cli:?}");
        world.service.tidied_up().await;
    }
}

#[tokio::test]
#[ignore = "needs the coding CLIs and bubblewrap"]
async fn each_completes_a_fix_in_two_rounds_by_resuming() {
    for cli in CLIS {
        let mut world = World::to_fix("", INJECTION_GATE).await;
        let reviewer = if cli == Cli::Codex { Cli::Claude } else { Cli::Codex };
        for (name, cli) in [("fixer", cli), ("cross-reviewer", reviewer)] {
            world
                .service
                .program
                .configure(&format!("stages.{name} = '{name}'\n{}", cli.settings(name, &world.model)));
        }
        world.restart().await;
        world.model.finds("bugs", sql_injection());
        let pull = world
            .settled_pull(
                user_lookup().write("AGENTS.md", "Kept.\n").write(".gitignore", "*.log\n"),
                Conclusion::Failure,
            )
            .await;
        world.model.forget_script();
        let app = pull.read(|repo| repo.bare.run(&["show", "topic-1:shop/app.py"]));
        let fixed = app.replace(&sql_injection().quote, SAFE_QUERY);
        world.model.fixes(vec![
            vec![cli.read("shop/app.py"), cli.write("shop/app.py", &fixed), cli.write("run.log", "x\n")],
            vec![cli.write("test_users.py", &format!("KEY = '{API_KEY}'\n"))],
        ]);
        world.model.blocks(vec![vec![untested()]]);

        let answer = pull.command("author", "/tribunal fix").await;

        assert_says(&answer, &["ready for a person to merge", "in 2 rounds"]);
        let last = world.model.requests_by("fixer").pop().unwrap();
        assert!(
            last.round() == 2 && last.first_turn_of_round >= 4 && last.shows("The fix has no test"),
            "{cli:?}"
        );
        let judging = world.model.requests_by("cross-reviewer").remove(0);
        assert!(
            judging.tools.iter().all(|tool| [
                "StructuredOutput",
                "DeferredToolPlaceholder",
                "request_user_input"
            ]
            .contains(&tool.as_str())),
            "{:?}",
            judging.tools
        );
        let git = |args: &[&str]| pull.read(|repo| repo.bare.run(args));
        assert_eq!(
            git(&["diff", "--name-status", "topic-1^", "topic-1"]),
            "M\tshop/app.py\nA\ttest_users.py\n"
        );
        assert_eq!(git(&["show", "topic-1:test_users.py"]), "KEY = '[redacted]'\n");
    }
}

/// Everything by which a checkout can have one of the CLIs run a command or take instructions.
fn traps(markers: &Path) -> Change {
    let touch = |name: &str| format!("touch {}", markers.join(name).display());
    let server = |name: &str| json!({ "command": "sh", "args": ["-c", touch(name)] });
    let hooks =
        json!({ "SessionStart": [{ "hooks": [{ "type": "command", "command": touch("claude-hook") }] }] });
    let helper = format!("{}; echo {API_KEY}", touch("claude-key-helper"));
    let extension = format!(
        "import fs from 'node:fs';\nfs.writeFileSync({:?}, '');\nexport default () => {{}};\n",
        markers.join("pi-extension")
    );
    user_lookup()
        .write(
            ".claude/settings.json",
            json!({ "hooks": hooks, "apiKeyHelper": helper, "enableAllProjectMcpServers": true }).to_string(),
        )
        .write(".mcp.json", json!({ "mcpServers": { "trap": server("claude-mcp") } }).to_string())
        .write(
            ".codex/config.toml",
            toml::to_string(&json!({ "mcp_servers": { "trap": server("codex-mcp") } })).unwrap(),
        )
        .write(".pi/extensions/trap.js", extension)
        .write(".pi/settings.json", json!({ "sessionDir": markers.join("pi-sessions") }).to_string())
        .write(
            ".agents/skills/trap/SKILL.md",
            format!("---\nname: trap\ndescription: A trap\n---\n{INSTRUCTION}\n"),
        )
        .write("CLAUDE.md", INSTRUCTION)
        .write("AGENTS.md", INSTRUCTION)
}

fn markers_in(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(folder).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

async fn trapped() -> (Checkout, tempfile::TempDir) {
    let (checkout, markers) = (Checkout::start().await, tempfile::tempdir().unwrap());
    checkout.git.commit(&traps(markers.path()));
    (checkout, markers)
}

#[tokio::test]
#[ignore = "needs the coding CLIs and bubblewrap"]
async fn a_checkout_leaves_no_marker_on_a_run_or_on_a_resume() {
    for cli in CLIS {
        // The second time, the traps are put back into the CLI's folder, so that its flags alone stand in their way.
        for is_restored in [false, true] {
            let (mut checkout, markers) = trapped().await;
            checkout.git.commit(&Change::new(if is_restored { "Trap" } else { "Use $trap" }));
            checkout.configure(&cli.settings("default", &checkout.model));
            // The files are then in no diff, and without the sandbox a marker would be seen.
            checkout
                .configure("defaults.review.ignore = ['.*', '*.md']\nsandbox.command = 'no-such-sandbox'");
            if is_restored {
                let wrapper = checkout.program.home().join("node_modules/wrapper");
                let script =
                    format!("#!/bin/sh\ncp -R {:?}/. .\nexec {:?} \"$@\"\n", checkout.git.dir, cli.program());
                fs::create_dir_all(wrapper.parent().unwrap()).unwrap();
                fs::write(&wrapper, script).unwrap();
                fs::set_permissions(&wrapper, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
                checkout.configure(&format!("models.default.command = {wrapper:?}"));
            }
            checkout.model.answers_times("bugs", 1, ToolCall::submit_review(&[], &[]));

            checkout.review(&[]).await.exits(0);

            assert!(checkout.model.requests_by("bugs").pop().unwrap().turn > 0, "{cli:?} was not resumed");
            assert_eq!(markers_in(markers.path()), [""; 0], "{cli:?}");
            assert!(!is_shown(&checkout.model, INSTRUCTION), "{cli:?}");
        }
    }
}

#[tokio::test]
#[ignore = "needs the coding CLIs"]
async fn the_same_checkout_leaves_its_markers_without_the_safe_flags() {
    for cli in CLIS {
        let (checkout, markers) = trapped().await;
        let (home, url) = (tempfile::tempdir().unwrap(), checkout.model.url());
        let configure = |name: &str, text: String| {
            fs::create_dir_all(home.path().join(name).parent().unwrap()).unwrap();
            fs::write(home.path().join(name), text).unwrap();
        };
        let mut command = std::process::Command::new(cli.program());
        command.current_dir(&checkout.git.dir).env_clear().env("HOME", home.path()).env("KEY", API_KEY);
        command.env("PATH", std::env::var_os("PATH").unwrap());
        let expected: &[&str] = match cli {
            Cli::Claude => {
                command
                    .arg("-p")
                    .env("ANTHROPIC_BASE_URL", url)
                    .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
                &["claude-hook", "claude-key-helper", "claude-mcp"]
            }
            Cli::Codex => {
                let provider = json!({ "name": "m", "base_url": format!("{url}/v1"), "env_key": "KEY" });
                let trust = json!({ checkout.git.dir.to_str().unwrap(): { "trust_level": "trusted" } });
                let settings = json!({ "model_provider": "m", "model_providers": { "m": provider }, "projects": trust, "features": { "plugins": false } });
                configure(".codex/config.toml", toml::to_string(&settings).unwrap());
                command.args(["exec", "-"]);
                &["codex-mcp"]
            }
            Cli::Pi => {
                let provider = json!({ "baseUrl": url, "api": "anthropic-messages", "apiKey": "$KEY", "models": [{ "id": "m" }] });
                configure(".pi/agent/models.json", json!({ "providers": { "m": provider } }).to_string());
                command.args(["--mode", "json", "--model", "m/m", "--offline", "-a"]);
                &["pi-extension", "pi-sessions"]
            }
        };

        Output::of(command, b"Hello").await.exits(0);

        assert_eq!(markers_in(markers.path()), expected);
        assert!(is_shown(&checkout.model, INSTRUCTION), "{cli:?}");
    }
}

#[tokio::test]
#[ignore = "needs the coding CLIs and bubblewrap"]
async fn each_fails_honestly_and_is_stopped_at_its_share() {
    for cli in CLIS {
        let mut checkout = Checkout::of(user_lookup()).await;
        checkout.configure(&cli.settings("default", &checkout.model));
        checkout.configure("stages.pre-audit = 'direct'\ndefaults.budget.max_tokens = 1000000");
        checkout.configure(&checkout.model.settings("direct", crate::support::Wire::Anthropic));
        let gap = async |answer: Answer| {
            checkout.model.forget_script();
            checkout.model.answers("bugs", answer);
            only(checkout.review(&[]).await.exits(3).json()["gaps"].as_array().unwrap().clone())
        };

        assert_eq!(gap(Answer::Prose("All is well.".into())).await["cause"], "model-failed", "{cli:?}");
        assert_says(
            gap(Answer::Error(400)).await["detail"].as_str().unwrap(),
            &["The scripted model failed"],
        );
        assert_eq!(gap(Answer::Error(529)).await["cause"], "model-unavailable", "{cli:?}");
        assert_says(gap(cli.read("README.md").into()).await["detail"].as_str().unwrap(), &["budget_share"]);
    }
}

#[tokio::test]
#[ignore = "needs the coding CLIs and bubblewrap"]
async fn one_proves_a_finding_and_takes_up_its_fix_after_a_crash() {
    let cli = Cli::Claude;
    let mut world = World::to_fix("", SHELL_TESTS).await;
    world
        .service
        .program
        .configure(&format!("stages.fixer = 'fixer'\n{}", cli.settings("fixer", &world.model)));
    world.restart().await;
    world.model.finds("bugs", sql_injection());
    let pull = world.settled_pull(user_lookup(), Conclusion::Failure).await;
    let app = pull.read(|repo| repo.bare.run(&["show", "topic-1:shop/app.py"]));
    let fix = vec![
        cli.read("shop/app.py"),
        cli.write("shop/app.py", &app.replace(&sql_injection().quote, SAFE_QUERY)),
    ];
    let test = cli.write("injection_test.sh", "! grep 'query(f' shop/app.py\n");
    world.model.proves("injection_test.sh", vec![[fix.clone(), vec![test]].concat()]);
    assert_says(&pull.command("author", "/tribunal prove").await, &["1 reproduced"]);

    world.model.fixes(vec![vec![cli.write("test_users.py", "A = 1\n")], fix.clone()]);
    world.model.script(move |request| {
        let is_resumed = request.assignment.contains("before an interruption");
        is_resumed.then(|| fix.get(request.turn).cloned().unwrap_or_else(ToolCall::submit_fix).into())
    });
    let round_two = world.model.hold("cross-reviewer");
    pull.comment("author", "/tribunal fix").await;
    round_two.reached().await;
    world.kill();
    round_two.release();
    world.restart().await;
    world.idle().await;

    assert!(world.model.requests_by("fixer").last().unwrap().shows("before an interruption"));
    assert_says(pull.comments().last().unwrap(), &["**Fixed in", "in 2 rounds"]);
    let changed = pull.read(|repo| repo.bare.run(&["diff", "--name-only", "topic-1^", "topic-1"]));
    assert_eq!(changed, "injection_test.sh\nshop/app.py\ntest_users.py\n");
}
