//! Events about where the App is installed, and about merge queues.

use serde::Deserialize;

use super::event::{Envelope, Event, Repo, is_branch};
use crate::domain::{Access, News, PullNumber, Repository, Sha, Subject};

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

pub fn installation(envelope: &Envelope, action: &str, json: &str) -> Option<Event> {
    let installation = envelope.installation()?;
    let listed = |pick: fn(Lists) -> Option<Vec<Repo>>| {
        let repositories = serde_json::from_str(json).ok().and_then(pick).unwrap_or_default().into_iter();
        repositories.map(|repo| Repository { id: repo.id, installation, name: repo.full_name }).collect()
    };
    Some(Event::Other(match action {
        "created" | "added" => News::Added(listed(|lists| lists.repositories)),
        "removed" => News::Removed(listed(|lists| lists.repositories_removed)),
        "deleted" => News::Installation(installation, Access::Removed),
        "suspend" => News::Installation(installation, Access::Suspended),
        _ => News::Installation(installation, Access::Active),
    }))
}

pub fn repository(envelope: &Envelope, action: &str) -> Option<Event> {
    let repository = envelope.repository()?;
    Some(Event::Other(match action {
        "deleted" | "archived" => News::Removed(vec![repository]),
        "unarchived" => News::Added(vec![repository]),
        _ => News::Moved(repository),
    }))
}

/// The queue names its branch `gh-readonly-queue/BASE/pr-NUMBER-SHA`, after the pull request that it adds.
pub fn merge_group(envelope: &Envelope, json: &str) -> Option<Event> {
    let Group { head_sha, head_ref, base_ref } = serde_json::from_str::<GroupPayload>(json).ok()?.merge_group;
    let number = head_ref.rsplit('/').next()?.strip_prefix("pr-")?.split('-').next()?.parse().ok()?;
    let base_branch =
        Some(base_ref.strip_prefix("refs/heads/").unwrap_or(&base_ref)).filter(|it| is_branch(it))?;
    Some(Event::Other(News::Group(Subject {
        repository: envelope.repository()?,
        pull: PullNumber(number),
        head: head_sha,
        base_branch: base_branch.to_owned(),
    })))
}
