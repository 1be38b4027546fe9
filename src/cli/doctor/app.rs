//! The doctor's checks on GitHub: the App's key, permissions, events, installations and webhook deliveries.

use std::collections::BTreeMap;

use super::check::Check;
use crate::config::Settings;
use crate::domain::text::count;
use crate::github::{App, Installed, Manifest, Profile};

const RECENT_DELIVERIES: usize = 20;
/// An App that was registered without it works as it did.
const THREAD_EVENT: &str = "pull_request_review_thread";

pub async fn run_checks(settings: &Settings) -> Vec<Check> {
    if settings.github.app_id.is_none() {
        return Vec::new();
    }
    let fetched = async {
        let app = App::new(&settings.github, None)?;
        Ok::<_, crate::github::Error>((app.profile().await?, Manifest::built_in()?, app))
    };
    let (profile, mut manifest, app) = match fetched.await {
        Ok(fetched) => fetched,
        Err(error) => return vec![Check::failed("App's key", error)],
    };
    manifest.default_events.retain(|event| event != THREAD_EVENT);
    if settings.fix.enabled {
        manifest.default_permissions.insert("contents".to_owned(), "write".to_owned());
    }
    let require = |section: &str, missing: Vec<String>| {
        if missing.is_empty() {
            return Ok("all that are needed");
        }
        let missing = missing.join(", ");
        let url = &profile.html_url;
        Err(format!("the App lacks {missing}; add these under \"{section}\" in its settings, at {url}"))
    };
    let permissions = missing_permissions(&manifest, &profile.permissions);
    let events: Vec<_> =
        manifest.default_events.iter().filter(|event| !profile.events.contains(event)).cloned().collect();
    let installed = app.installations().await.map_err(|error| error.to_string());
    let mut checks = vec![
        Check::passed("App's key", format!("GitHub knows it as {}", profile.slug)),
        Check::of("permissions", require("Permissions & events", permissions)),
    ];
    let has_webhook = !settings.github.only_polls();
    if has_webhook {
        checks.push(Check::of("events", require("Subscribe to events", events)));
        checks.extend(thread_event(&profile, installed.as_deref().unwrap_or_default()));
    }
    checks
        .push(Check::of("installations", installed.and_then(|all| installations(&all, &profile, &manifest))));
    if has_webhook {
        checks.push(deliveries(&app).await);
    }
    if let Some(seconds) = settings.github.poll_seconds {
        checks.push(Check::passed("polling", format!("an active repository is polled every {seconds} s")));
    }
    checks.extend(shared_settings(&app, settings).await);
    checks
}

fn thread_event(profile: &Profile, installations: &[Installed]) -> Option<Check> {
    let lacks_event = |events: &Vec<String>| !events.iter().any(|event| event == THREAD_EVENT);
    let advice = if lacks_event(&profile.events) {
        format!(
            "the App lacks {THREAD_EVENT}; add it under \"Subscribe to events\" in its settings, at {}",
            profile.html_url
        )
    } else {
        let installation = installations.iter().find(|it| it.events.as_ref().is_some_and(lacks_event))?;
        format!(
            "{} has not accepted {THREAD_EVENT}; accept it on the installation's page",
            owner(installation)
        )
    };
    Some(Check::warning(
        "resolved threads",
        format!("resolving a finding's thread does not dismiss it, since {advice}"),
    ))
}

async fn shared_settings(app: &App, settings: &Settings) -> Option<Check> {
    let name = settings.github.shared_settings.as_ref()?;
    let shared = settings.with_shared(app.shared_settings(name).await.map_err(|error| error.to_string()));
    Some(Check::of("shared settings", shared.shared_problem().map_or(Ok(format!("read from {name}")), Err)))
}

fn owner(installation: &Installed) -> &str {
    installation.account.as_ref().map_or("an owner", |account| &account.login)
}

fn missing_permissions(manifest: &Manifest, granted: &BTreeMap<String, String>) -> Vec<String> {
    let is_granted =
        |name: &str, level: &str| granted.get(name).is_some_and(|given| level == "read" || given != "read");
    let missing_permissions =
        manifest.default_permissions.iter().filter(|(name, level)| !is_granted(name, level));
    missing_permissions.map(|(name, level)| format!("{name}: {level}")).collect()
}

fn installations(
    installations: &[Installed],
    profile: &Profile,
    manifest: &Manifest,
) -> Result<String, String> {
    if installations.is_empty() {
        return Err(format!("there is none; install the App at {}/installations/new", profile.html_url));
    }
    let mut problems = Vec::new();
    for installation in installations {
        let owner = owner(installation);
        let missing = missing_permissions(manifest, &installation.permissions).join(", ");
        if installation.is_suspended() {
            problems.push(format!("{owner} has suspended the App; unsuspend it on the installation's page"));
        } else if !missing.is_empty() {
            problems
                .push(format!("{owner} has not accepted {missing}; accept these on the installation's page"));
        }
    }
    if problems.is_empty() {
        Ok(count(installations.len(), "installation"))
    } else {
        Err(problems.join(". "))
    }
}

async fn deliveries(app: &App) -> Check {
    const NAME: &str = "deliveries";
    let attempts = match app.delivery_attempts().await {
        Ok(attempts) => attempts,
        Err(error) => return Check::failed(NAME, error),
    };
    let statuses: Vec<_> =
        attempts.iter().take(RECENT_DELIVERIES).map(|it| it.status_code.unwrap_or(0)).collect();
    let all = statuses.len();
    let failed = statuses.iter().filter(|status| !(200..300).contains(*status)).count();
    let advice = match statuses.first() {
        None => return Check::warning(NAME, "GitHub has sent none lately; open a pull request"),
        Some(200..300) if failed == 0 => return Check::passed(NAME, format!("the last {all} arrived")),
        Some(200..300) => {
            let detail = format!("{failed} of the last {all} failed, but the latest arrived");
            return Check::warning(NAME, detail);
        }
        Some(401) => "got 401; make github.webhook_secret the same as the App's webhook secret".to_owned(),
        Some(503) => "got 503; see what /readyz says".to_owned(),
        Some(status @ 300..500) => {
            format!("got {status}; the App's webhook URL must be the public address and /webhook")
        }
        Some(_) => {
            "did not reach the service; start it, and check that GitHub can reach the App's webhook URL"
                .to_owned()
        }
    };
    Check::failed(NAME, format!("{failed} of the last {all} failed. The latest {advice}"))
}
