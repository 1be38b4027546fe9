//! Events about where the App is installed, and about merge queues.

use serde::Deserialize;

use super::envelope::{Envelope, Repo, is_branch};
use crate::domain::webhook::{Access, WebhookEvent};
use crate::domain::{PullNumber, Repository, Sha, Subject};

#[derive(Deserialize)]
struct Lists {
    #[serde(alias = "repositories_added")]
    repositories: Option<Vec<Repo>>,
    repositories_removed: Option<Vec<Repo>>,
}

#[derive(Deserialize)]
struct GroupPayload {
    merge_group: Group,
}

#[derive(Deserialize)]
struct Group {
    head_sha: Sha,
    head_ref: String,
    base_ref: String,
}

pub fn installation(envelope: &Envelope, action: &str, json: &str) -> Option<WebhookEvent> {
    let installation = envelope.installation()?;
    let listed = |pick: fn(Lists) -> Option<Vec<Repo>>| {
        let repositories = serde_json::from_str(json).ok().and_then(pick).unwrap_or_default().into_iter();
        repositories.map(|repo| Repository { id: repo.id, installation, name: repo.full_name }).collect()
    };
    Some(match action {
        "created" | "added" => WebhookEvent::RepositoriesAdded(listed(|lists| lists.repositories)),
        "removed" => WebhookEvent::RepositoriesRemoved(listed(|lists| lists.repositories_removed)),
        "deleted" => WebhookEvent::Installation(installation, Access::Removed),
        "suspend" => WebhookEvent::Installation(installation, Access::Suspended),
        _ => WebhookEvent::Installation(installation, Access::Active),
    })
}

pub fn repository(envelope: &Envelope, action: &str) -> Option<WebhookEvent> {
    let repository = envelope.repository()?;
    Some(match action {
        "deleted" | "archived" => WebhookEvent::RepositoriesRemoved(vec![repository]),
        "unarchived" => WebhookEvent::RepositoriesAdded(vec![repository]),
        _ => WebhookEvent::RepositoryMoved(repository),
    })
}

/// The base branch and the pull request in a merge queue's ref, `refs/heads/gh-readonly-queue/BASE/pr-NUMBER-SHA`.
pub fn queue_branch(name: &str) -> Option<(&str, PullNumber)> {
    let (folder, last) = name.rsplit_once('/')?;
    let number = last.strip_prefix("pr-")?.split('-').next()?.parse().ok()?;
    Some((folder.split_once("gh-readonly-queue/")?.1, PullNumber(number)))
}

pub fn merge_group(envelope: &Envelope, json: &str) -> Option<WebhookEvent> {
    let Group { head_sha, head_ref, base_ref } = serde_json::from_str::<GroupPayload>(json).ok()?.merge_group;
    let (_, pull) = queue_branch(&head_ref)?;
    let base_branch =
        Some(base_ref.strip_prefix("refs/heads/").unwrap_or(&base_ref)).filter(|it| is_branch(it))?;
    Some(WebhookEvent::MergeGroup(Subject {
        repository: envelope.repository()?,
        pull,
        head: head_sha,
        base_branch: base_branch.to_owned(),
    }))
}
