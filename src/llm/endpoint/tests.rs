use super::*;

fn endpoint(provider: &str, url: &str) -> Endpoint {
    let text = format!("provider = '{provider}'\nmodel = 'm'\napi_key = ' sk-secret '\nbase_url = '{url}'");
    Endpoint::new(&toml::from_str(&text).unwrap(), &reqwest::Client::new()).unwrap()
}

#[test]
fn an_address_works_however_it_is_copied() {
    for (provider, given, base) in [
        ("anthropic", "/v1/", ""),
        ("anthropic", "/proxy", "/proxy"),
        ("gemini", "/v1beta", ""),
        ("openai", "/", "/v1"),
        ("openai", "/v1/", "/v1"),
        ("openai-compatible", "/api", "/api/v1"),
        ("openai-compatible", "/v1beta/openai/", "/v1beta/openai"),
        ("openai-compatible", "/deployments/m/chat/completions?api-version=1", "/deployments/m"),
    ] {
        let endpoint = endpoint(provider, &format!("http://user:hunter22@localhost:81{given}"));
        assert_eq!(endpoint.base(), format!("http://localhost:81{base}"));
    }
}

fn with_settings(text: &str) -> Result<Endpoint, String> {
    Endpoint::new(&toml::from_str(&text.replace("; ", "\n")).unwrap(), &reqwest::Client::new())
}

#[test]
fn a_clouds_address_follows_from_its_region_and_its_model() {
    let (bedrock, vertex) =
        ("provider = 'bedrock'; region = 'eu-west-1'", "provider = 'vertex'; project = 'p'");
    let azure = "provider = 'azure'; base_url = 'https://r.example";
    for (settings, base) in [
        (
            format!("{bedrock}; model = 'eu.anthropic.claude-x'"),
            "bedrock-runtime.eu-west-1.amazonaws.com/anthropic",
        ),
        (
            format!("{bedrock}; model = 'arn'; like = 'gpt-6.1-sol'"),
            "bedrock-runtime.eu-west-1.amazonaws.com/openai/v1",
        ),
        (
            format!("{bedrock}; model = 'claude'; base_url = 'https://b.example/anthropic/v1/messages'"),
            "b.example/anthropic",
        ),
        (format!("{bedrock}; model = 'qwen'; base_url = 'https://b.example/v1'"), "b.example/v1"),
        (format!("{vertex}; model = 'claude'"), "aiplatform.googleapis.com/v1"),
        (format!("{vertex}; model = 'claude'; region = 'eu'"), "aiplatform.eu.rep.googleapis.com/v1"),
        (
            format!("{vertex}; model = 'gemini'; region = 'us-east5'"),
            "us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5/publishers/google",
        ),
        (format!("{azure}'; model = 'claude'"), "r.example/anthropic"),
        (format!("{azure}/openai/v1/'; model = 'gpt'"), "r.example/openai/v1"),
        (format!("{azure}/api/projects/p'; model = 'd'"), "r.example/api/projects/p/openai/v1"),
        (format!("{azure}?api-version=2024-10-21'; model = 'gpt'"), "r.example/openai/deployments/gpt"),
        (
            format!("{azure}/openai/deployments/d/chat/completions?api-version=1'; model = 'm'"),
            "r.example/openai/deployments/d",
        ),
        (
            format!("{azure}/openai/responses?api-version=2025-04-01-preview'; model = 'd'"),
            "r.example/openai",
        ),
    ] {
        assert_eq!(with_settings(&settings).unwrap().base(), format!("https://{base}"), "{settings}");
    }
}

#[test]
fn a_mistake_names_its_setting() {
    let on_azure = "cloud = 'azure'; base_url = 'https://r.example?api-version=2024-10-21'";
    for (settings, start) in [
        ("provider = 'bedrock'", "region is missing"),
        ("provider = 'bedrock'; region = 'example.com/'", "region must be"),
        ("provider = 'bedrock'; region = 'us-east-1'; api = 'gemini'", "api is gemini"),
        ("provider = 'vertex'", "project is missing"),
        ("provider = 'vertex'; project = 'My Project'", "project must be"),
        ("provider = 'azure'", "base_url is missing"),
        (
            "provider = 'azure'; base_url = 'https://r.example/openai/deployments/d'",
            "base_url names a deployment",
        ),
        (
            "provider = 'vertex'; project = 'p'; headers = { Authorization = 'x' }",
            "headers sets authorization",
        ),
        ("provider = 'openai'; api_key = 'k'; headers = { 'a b' = 'x' }", "headers has a name"),
        ("provider = 'openai'; api_key = 'k'; headers = { host = 'x' }", "headers sets host"),
        ("provider = 'openai'; api_key = 'k'; headers = { a = \"x\\ny\" }", "headers.a must be"),
        ("provider = 'pi'; cloud = 'vertex'; project = 'p'; like = 'claude'", "cloud is vertex"),
        (format!("provider = 'pi'; {on_azure}").as_str(), "base_url has an api-version"),
    ] {
        let problem = with_settings(&format!("model = 'm'; {settings}")).err().unwrap();
        assert!(problem.starts_with(start), "{problem}");
    }
}

#[test]
fn a_short_header_value_is_scrubbed_from_errors_but_is_a_word_in_an_answer() {
    let headers = "headers = { team = 'platform', token = 'Bearer a-token-of-the-gateway' }";
    let endpoint =
        with_settings(&format!("provider = 'openai'; model = 'm'; api_key = 'k'; {headers}")).unwrap();
    assert_eq!(endpoint.secrets.scrub_error("platform a-token-of-the-gateway"), "[redacted] [redacted]");
    assert_eq!(endpoint.secrets.scrub_answer("platform a-token-of-the-gateway"), "platform [redacted]");
}

#[test]
fn secrets_are_scrubbed() {
    let endpoint = endpoint("openai", "http://user:hunter22@localhost");
    assert_eq!(endpoint.secrets.scrub_error("sk-secret or hunter22"), "[redacted] or [redacted]");
}
