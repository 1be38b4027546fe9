//! Reads and checks the form of `/setup`.

use serde_json::{Value, json};
use url::{Host, Url};

use super::session::Fields;
use crate::config::{GithubSettings, Settings};
use crate::service::random_secret;

/// What the form said, kept while the browser is at GitHub. No address has a trailing slash.
#[derive(Clone)]
pub struct Choices {
    pub state: String,
    pub github: GithubSettings,
    /// Where GitHub can reach the service. Without it, the service polls.
    pub public_url: Option<String>,
    /// Where people can sign in. On a laptop that is its own address.
    pub dashboard_url: Option<String>,
    /// Where the operator's browser is now.
    pub browser_url: String,
    /// What is stored along with the credentials.
    pub settings: Value,
}

/// `origin` is the address at which the browser sees this service.
pub fn parse(
    form: &Fields,
    origin: Option<&str>,
    settings: &Settings,
    model: Option<Value>,
) -> Result<Choices, &'static str> {
    let public = match form.get("public_url") {
        "" => None,
        text => Some(
            site(text).ok_or("the public address must be like https://review.example.com, with no path")?,
        ),
    };
    let web =
        site(form.get("web_url")).ok_or("GitHub's address must be like https://github.com, with no path")?;
    let web_url = address(&web);
    if let Some(public) = &public {
        check_public_address(public, &web, settings)?;
    }
    if ![&web_url, &GithubSettings::default().web_url].contains(&&settings.github.web_url) {
        return Err("the settings have another github.web_url, which would override this one");
    }
    check_names(form)?;

    let public_url = public.as_ref().map(address);
    let browser_url = origin.map(str::to_owned).or(public_url.clone());
    let browser_url = browser_url.ok_or("the browser did not say at which address it sees this page")?;
    // A session must not cross a network in the clear.
    let is_safe = |url: &Url| is_local(url) || url.scheme() == "https";
    let own_address = site(&browser_url).filter(is_safe).as_ref().map(address);
    let dashboard_url = public_url.clone().or(settings.public_address().map(str::to_owned)).or(own_address);

    let mut stored = json!({});
    if let Some(url) = &dashboard_url {
        stored["public_url"] = json!(url);
    }
    if let Some(model) = model {
        stored["models"] = json!({ "default": model });
    }
    if form.find("may_push").is_some() {
        stored["fix"] = json!({ "enabled": true });
    }
    let github = GithubSettings { api_url: api_url(&web_url, settings), web_url, ..settings.github.clone() };
    Ok(Choices { state: random_secret(), github, public_url, dashboard_url, browser_url, settings: stored })
}

fn check_public_address(public: &Url, web: &Url, settings: &Settings) -> Result<(), &'static str> {
    if is_local(public) && !is_local(web) {
        return Err(
            "GitHub cannot send events to this machine's own address; leave the address empty, and Tribunal polls instead",
        );
    }
    if settings.public_address().is_some_and(|set| set != address(public)) {
        return Err("the settings have another public_url, which would override this one");
    }
    if public.scheme() == "http" && web.scheme() == "https" {
        return Err("the public address must use HTTPS, since people's sessions and your code go through it");
    }
    Ok(())
}

fn check_names(form: &Fields) -> Result<(), &'static str> {
    if !(1..=34).contains(&form.get("name").chars().count()) {
        return Err("the App's name must be 1 to 34 characters long");
    }
    let organisation = form.get("organisation");
    if organisation.len() > 100
        || !organisation.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    {
        return Err("give the organisation's login, as it appears in its GitHub URL");
    }
    Ok(())
}

fn api_url(web_url: &str, settings: &Settings) -> String {
    if web_url == settings.github.web_url {
        return settings.github.api_url.clone();
    }
    match web_url.strip_prefix("https://") {
        Some(host) if host == "github.com" || host.ends_with(".ghe.com") => format!("https://api.{host}"),
        _ => format!("{web_url}/api/v3"),
    }
}

/// An address with nothing after its host and port.
fn site(text: &str) -> Option<Url> {
    let url = Url::parse(text).ok()?;
    let is_bare =
        url.path() == "/" && url.username().is_empty() && url.password().is_none() && url.query().is_none();
    (is_bare && ["http", "https"].contains(&url.scheme())).then_some(url)
}

fn address(url: &Url) -> String {
    url.origin().ascii_serialization()
}

fn is_local(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        _ => url.host_str() == Some("localhost"),
    }
}
