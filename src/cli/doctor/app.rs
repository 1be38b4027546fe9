//! The doctor's questions to GitHub: the App's key, permissions and events, its installations, and its deliveries.

use std::collections::BTreeMap;

use super::{Health, Line, line};
use crate::config::Settings;
use crate::domain::text::count;
use crate::github::{App, Manifest, Profile};

const RECENT_DELIVERIES: usize = 20;

pub async fn examine(settings: &Settings) -> Vec<Line> {
    if settings.github.app_id.is_none() {
        return Vec::new();
    }
    let known = async {
        let app = App::new(&settings.github, None)?;
        Ok::<_, crate::github::Error>((app.profile().await?, Manifest::built_in()?, app))
    };
    let (profile, mut manifest, app) = match known.await {
        Ok(known) => known,
        Err(error) => return vec![line("App's key", Err(error))],
    };
    manifest
        .default_permissions
        .extend(settings.fix.enabled.then(|| ("contents".to_owned(), "write".to_owned())));
    let mend = |what: &str, lacking: String| match lacking.as_str() {
        "" => Ok("all that are needed".to_owned()),
        _ => Err(format!(
            "the App lacks {lacking}; add these under \"{what}\" in its settings, at {}",
            profile.html_url
        )),
    };
    let events: Vec<_> =
        manifest.default_events.iter().filter(|event| !profile.events.contains(event)).cloned().collect();
    vec![
        ("App's key".to_owned(), Health::Well(format!("GitHub knows it as {}", profile.slug))),
        line("permissions", mend("Permissions & events", lacking(&manifest, &profile.permissions))),
        line("events", mend("Subscribe to events", events.join(", "))),
        line("installations", installations(&app, &profile, &manifest).await),
        deliveries(&app).await,
    ]
}

fn lacking(manifest: &Manifest, granted: &BTreeMap<String, String>) -> String {
    let is_granted =
        |name: &str, level: &str| granted.get(name).is_some_and(|given| level == "read" || given != "read");
    let lacking = manifest.default_permissions.iter().filter(|(name, level)| !is_granted(name, level));
    lacking.map(|(name, level)| format!("{name}: {level}")).collect::<Vec<_>>().join(", ")
}

async fn installations(app: &App, profile: &Profile, manifest: &Manifest) -> Result<String, String> {
    let installations = app.installations().await.map_err(|error| error.to_string())?;
    let fault = |installation: &crate::github::Installed| {
        let owner = installation.account.as_ref().map_or("an owner", |account| &account.login);
        match lacking(manifest, &installation.permissions) {
            _ if installation.is_suspended() => {
                Some(format!("{owner} has suspended the App; unsuspend it on the installation's page"))
            }
            lacking if lacking.is_empty() => None,
            lacking => {
                Some(format!("{owner} has not accepted {lacking}; accept these on the installation's page"))
            }
        }
    };
    match installations.iter().filter_map(fault).collect::<Vec<_>>().join(". ") {
        _ if installations.is_empty() => {
            Err(format!("there is none; install the App at {}/installations/new", profile.html_url))
        }
        faults if faults.is_empty() => Ok(count(installations.len(), "installation")),
        faults => Err(faults),
    }
}

async fn deliveries(app: &App) -> Line {
    let attempts = match app.delivery_attempts().await {
        Ok(attempts) => attempts,
        Err(error) => return line("deliveries", Err(error)),
    };
    let statuses: Vec<_> =
        attempts.iter().take(RECENT_DELIVERIES).map(|it| it.status_code.unwrap_or(0)).collect();
    let (all, failed) =
        (statuses.len(), statuses.iter().filter(|status| !(200..300).contains(*status)).count());
    let mend = match statuses.first() {
        None => {
            return (
                "deliveries".to_owned(),
                Health::Doubtful("GitHub has sent none lately; open a pull request".to_owned()),
            );
        }
        Some(200..300) if failed == 0 => {
            return line("deliveries", Ok::<_, String>(format!("the last {all} arrived")));
        }
        Some(200..300) => {
            return (
                "deliveries".to_owned(),
                Health::Doubtful(format!("{failed} of the last {all} failed, but the latest arrived")),
            );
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
    line("deliveries", Err(format!("{failed} of the last {all} failed. The latest {mend}")))
}
