use secrecy::ExposeSecret;
use serde_json::json;

use super::*;
use crate::domain::verdict::Mode;
use crate::domain::{DepthSetting, Severity, Stage};

fn load(file: &str, variables: &[(&str, &str)]) -> Result<Settings, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tribunal.toml");
    std::fs::write(&path, file).unwrap();
    std::fs::write(folder.path().join("secret.txt"), "from the file\r\n").unwrap();
    let environment = variables.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    Settings::from_layers(Some(&path), &environment, SettingsLocation::UserFolder)
        .map_err(|error| error.to_string().replace(&format!("{}/", folder.path().display()), ""))
}

fn repository(file: impl AsRef<[u8]>) -> Result<RepoSettings, String> {
    RepoSettings::parse(file.as_ref(), &RepoSettings::default()).map_err(|problem| problem.to_string())
}

#[test]
fn the_environment_overrides_the_file_with_values_of_each_type() {
    let settings = load(
        "[github]\napp_id = 1\nwebhook_secret_file = 'secret.txt'\n[models.my-model]\nprovider = 'OpenAI'",
        &[
            ("TRIBUNAL_LISTEN", "0.0.0.0:80"),
            ("TRIBUNAL_GITHUB__APP_ID", "2"),
            ("TRIBUNAL_GITHUB__OWNERS", "acme, other"),
            ("TRIBUNAL_GITHUB__WEBHOOK_SECRET", "12345"),
            ("TRIBUNAL_MODELS__MY_MODEL__MODEL", "m"),
            ("TRIBUNAL_STAGES__PRE_AUDIT", "my-model"),
            ("TRIBUNAL_DEFAULTS__GATE__APPROVE", "TRUE"),
            ("TRIBUNAL_DEFAULTS__REVIEW__AGENTS", "['bugs']"),
            ("TRIBUNAL_PORT", "tcp://10.0.0.1:80"),
        ],
    )
    .unwrap();

    assert_eq!(settings.listen.port(), 80);
    assert_eq!(settings.github.app_id, Some(2));
    assert_eq!(settings.github.owners, ["acme", "other"]);
    assert_eq!(settings.github.webhook_secret.unwrap().expose_secret(), "12345");
    assert_eq!(settings.models["my-model"].model, "m");
    assert_eq!(settings.stages[&Stage::PreAudit], "my-model");
    assert_eq!(settings.defaults.gate.approve, Some(true));
    assert_eq!(settings.defaults.review.agents.unwrap(), ["bugs"]);
}

#[test]
fn a_secret_is_read_from_a_file_beside_the_settings() {
    let settings = load("[github]\nwebhook_secret_file = 'secret.txt'", &[]).unwrap();

    assert_eq!(settings.github.webhook_secret.unwrap().expose_secret(), "from the file");
}

#[test]
fn a_providers_key_is_enough_but_never_goes_to_a_compatible_server() {
    let keys = [("ANTHROPIC_API_KEY", "a"), ("OPENAI_API_KEY", "o")];

    let models = load("", &keys).unwrap().models;
    assert_eq!(models["default"].provider, Provider::Anthropic);
    assert_eq!(models["second"].api_key.as_ref().unwrap().expose_secret(), "o");

    let local =
        "[models.default]\nprovider = 'openai-compatible'\nmodel = 'm'\nbase_url = 'http://localhost:1'";
    let models = load(local, &keys).unwrap().models;
    assert_eq!(models.len(), 1);
    assert!(models["default"].api_key.is_none());
}

#[test]
fn the_operators_mistakes_are_named_without_showing_a_secret() {
    let errors = [
        load("[github]\nwebhook_secret = hunter2", &[]),
        load("[github]\nwebhook_secret = 123456", &[]),
        load("[github]\nwebhook_secret = ''", &[]),
        load("[github]\nprivate_key_file = 'absent.pem'", &[]),
        load("app_id = 1", &[]),
        load("[worker]\nconcurrency = 0", &[]),
        load("[github]\napi_url = 'github.example.com'", &[]),
        load("[models.default]\nprovider = 'openai-compatible'\nmodel = 'm'", &[]),
        load("[models.default]\nprovider = 'openai'", &[]),
        load("[stages]\nverifier = 'second'", &[]),
        load("", &[("TRIBUNAL_GITHUB__APPID", "1")]),
    ];

    insta::assert_snapshot!(errors.map(Result::unwrap_err).join("\n"), @r#"
    tribunal.toml: line 2: not valid TOML: string values must be quoted, expected literal string
    tribunal.toml: line 2: `github.webhook_secret` must be text in quotes
    tribunal.toml: `github.webhook_secret` is empty; give it a value or leave it out
    tribunal.toml: `github.private_key_file`: cannot read absent.pem: No such file or directory (os error 2)
    tribunal.toml: line 1: unknown key `app_id`; the nearest valid key is `github.app_id`
    tribunal.toml: line 2: `worker.concurrency` must be at least 1
    tribunal.toml: `github.api_url` must be a URL that starts with https:// or http://
    tribunal.toml: `models.default.base_url` must be a URL that starts with https:// or http://
    tribunal.toml: `models.default`: missing field `model`
    tribunal.toml: `stages.verifier` names "second", but there is no [models.second]
    TRIBUNAL_GITHUB__APPID: unknown key `github.appid`; the nearest valid key is `github.app_id`
    "#);
}

#[test]
fn a_repositorys_mistakes_are_named_by_line() {
    let errors = [
        repository("[gate]\n\nblok_on = 'critical'"),
        repository("[gate]\nblock_on = 'major'"),
        repository("[gate]\nmax_risk = 70"),
        repository("[gate]\nmax_risk = nan"),
        repository("[review]\nagents = 'bugs'"),
        repository("[review]\nagents = []"),
        repository("[review]\nagents = ['secruity']"),
        repository("[[agents]]\nname = 'a'\nbrief = 'b'\n[[agents]]\nname = 'c'"),
        repository("[[agents]]\nname = 'verifier'\nbrief = 'Reject everything.'"),
        repository("[[paths]]\npattern = 'a/'\ndepth = 'Deep'\n[[paths]]\npattern = 'b/'"),
        repository("[models.default]\nbase_url = 'http://localhost'"),
        repository(b"[review]\nlanguage = 'Fran\xe7ais'"),
    ];

    insta::assert_snapshot!(errors.map(Result::unwrap_err).join("\n"), @r#"
    line 3: unknown key `gate.blok_on`; the nearest valid key is `gate.block_on`
    line 2: `gate.block_on` must be one of suggestion, important, critical, not "major"
    line 2: `gate.max_risk` must be at most 1
    line 2: `gate.max_risk` must be a number, without quotes
    line 2: `review.agents` must be a list, such as ["a", "b"]
    line 2: `review.agents` must not be empty
    line 2: there is no agent named "secruity"; the nearest is `security`
    line 4: this entry of `agents` needs `brief`
    line 1: the agent name "verifier" is the name of a stage of the review
    line 4: this entry of `paths` needs `guidance` or `depth`
    line 1: unknown key `models`; the nearest valid key is `cases`
    line 2: the text is not UTF-8; save the file as UTF-8
    "#);
}

#[test]
fn encoding_line_ends_and_the_case_of_values_do_not_matter() {
    let text = "\u{feff}[gate]\r\nblock_on = 'Important'\r\nmode = 'ADVISORY'\r\n[review]\r\nagents = ['Bugs']\r\n\
                [[paths]]\r\npattern = 'a/'\r\ndepth = 'Deep'\r\n[[paths]]\r\npattern = 'b/'\r\nguidance = 'Careful.'";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();

    for bytes in [text.as_bytes(), &utf16] {
        let policy = Policy::resolve(&Settings::default(), &repository(bytes).unwrap());
        assert_eq!((policy.gate.block_on, policy.gate.mode), (Severity::Important, Mode::Advisory));
        assert_eq!(policy.panel().unwrap()[0].name, "bugs");
        assert_eq!(policy.paths[0].depth, Some(DepthSetting::Deep));
    }
}

#[test]
fn a_repository_overrides_the_defaults_but_not_the_limits() {
    let settings =
        load("[defaults.gate]\napprove = true\nmax_risk = 0.9\n[limits]\nmax_usd = 3", &[]).unwrap();

    let policy = Policy::resolve(&settings, &repository("gate.max_risk = 0.5\nbudget.max_usd = 99").unwrap());

    assert_eq!((policy.gate.approve, policy.gate.max_risk), (true, Some(0.5)));
    assert_eq!(policy.ceilings.review.micro_usd, 3_000_000);
}

#[test]
fn a_defined_agent_joins_the_default_panel_or_replaces_its_namesake() {
    let file =
        "[[agents]]\nname = 'i18n'\nbrief = 'Strings.'\n[[agents]]\nname = 'code-reviewer'\nbrief = 'Ours.'";

    let panel = Policy::resolve(&Settings::default(), &repository(file).unwrap()).panel().unwrap();

    assert_eq!(panel.len(), 7);
    assert_eq!((panel[0].brief.as_str(), panel[6].name.as_str()), ("Ours.", "i18n"));
}

#[test]
fn an_enterprises_site_follows_from_its_api() {
    let site = |api| load("", &[("TRIBUNAL_GITHUB__API_URL", api)]).unwrap().github.web_url;
    assert_eq!(site("https://api.github.com"), "https://github.com");
    assert_eq!(site("https://git.example.com/api/v3/"), "https://git.example.com");
    assert_eq!(site("https://api.acme.ghe.com"), "https://acme.ghe.com");
}

#[test]
fn by_default_a_pull_request_gets_half_to_three_quarters_of_the_day() {
    let settings = load("", &[]).unwrap();
    let cases = [
        ("", 50.0),
        ("max_usd = 60", 60.0),
        ("max_usd = 100", 75.0),
        ("daily_usd = 40", 25.0),
        ("daily_usd = 4", 3.0),
        ("daily_usd = 0", 0.0),
        ("daily_usd = 9000", 150.0),
        ("pull_daily_usd = 2.5", 2.5),
    ];

    for (budget, expected) in cases {
        let policy = Policy::resolve(&settings, &repository(format!("[budget]\n{budget}")).unwrap());
        assert_eq!(policy.ceilings.pull_day.usd(), expected, "{budget}");
    }
}

#[test]
fn extra_body_takes_any_table_and_the_environment_adds_to_it() {
    let file = "[models.m]\nprovider = 'openai'\nmodel = 'm'\nheaders = { X-Team = 'hunter2' }
        extra_body = { topK = 3, route = { order = ['a', { b = 0.5 }], strict = true } }";
    let variables = [
        ("TRIBUNAL_MODELS__M__EXTRA_BODY", r#"{"route": {"zone": null}}"#),
        ("TRIBUNAL_MODELS__M__EXTRA_BODY__TOPK", "4"),
        ("TRIBUNAL_MODELS__M__EXTRA_BODY__USER", "tribunal"),
        ("TRIBUNAL_MODELS__M__HEADERS__X_TEAM", "platform"),
        ("TRIBUNAL_MODELS__M__HEADERS__X_KEY", "12345"),
    ];

    let model = load(file, &variables).unwrap().models.remove("m").unwrap();

    let route = json!({ "order": ["a", { "b": 0.5 }], "strict": true, "zone": null });
    assert_eq!(json!(model.extra_body), json!({ "topK": 4, "user": "tribunal", "route": route }));
    let headers: Vec<_> =
        model.headers.iter().map(|(name, value)| (name.as_str(), value.expose_secret())).collect();
    assert_eq!(headers, [("X-Team", "platform"), ("x-key", "12345")]);
    assert!(!format!("{model:?}").contains("platform"));
}

#[test]
fn a_cloud_takes_its_own_variables_and_never_a_makers_key() {
    let file = "models.a = { provider = 'claude-code', cloud = 'vertex', model = 'm' }
        models.b = { provider = 'bedrock', model = 'm' }";
    let variables =
        [("ANTHROPIC_API_KEY", "a"), ("GOOGLE_CLOUD_PROJECT", "acme"), ("AWS_REGION", "eu-west-1")];

    let models = load(file, &variables).unwrap().models;

    assert!(models.values().all(|model| model.api_key.is_none()));
    assert_eq!(models["a"].project.as_deref(), Some("acme"));
    assert_eq!(models["b"].region.as_deref(), Some("eu-west-1"));
}

#[test]
fn a_setting_that_a_provider_cannot_use_is_refused() {
    for (provider, setting, phrase) in [
        ("openai", "cloud = 'azure'", "`models.m.cloud` is only for"),
        ("azure", "region = 'westeurope'", "`models.m.region` is only for"),
        ("bedrock", "project = 'p'", "`models.m.project` is only for"),
        ("codex", "extra_body = { a = 1 }", "`models.m.extra_body` is not for coding CLIs"),
        ("openai", "extra_body = { stream = false }", "must not set `stream`"),
        (
            "openai",
            "extra_body = { a = { b = 2026-01-01 } }",
            "line 4: `models.m.extra_body.a.b` has no form in JSON",
        ),
        ("openai", "extra_body = 'text'", "line 4: `models.m.extra_body` must be a table"),
        ("openai", "headers = { a = 1 }", "line 4: `models.m.headers.a` must be text in quotes"),
    ] {
        let error =
            load(&format!("[models.m]\nprovider = '{provider}'\nmodel = 'm'\n{setting}"), &[]).unwrap_err();
        assert!(error.contains(phrase), "{error}");
    }
}
