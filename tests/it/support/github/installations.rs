//! What an owner does to the installation and to the repositories in it.

use serde_json::{Value, json};

use super::auth::Installation;
use super::state::{State, now, user};
use super::webhooks::Delivery;

impl State {
    /// Installs the App afresh, under a new id, on the repositories that are marked `installed`.
    pub fn install(&mut self) {
        self.installation = Installation { id: self.installation.id + 1, ..Installation::default() };
        self.tokens.clear();
        self.announce_installation("created");
    }

    pub fn uninstall(&mut self) {
        self.installation.deleted = true;
        self.tokens.clear();
        self.announce_installation("deleted");
    }

    pub fn suspend(&mut self) {
        self.installation.suspended = true;
        self.announce_installation("suspend");
    }

    pub fn unsuspend(&mut self) {
        self.installation.suspended = false;
        self.announce_installation("unsuspend");
    }

    /// Accepts a permission beyond those of the manifest.
    pub fn grant(&mut self, permission: &str, level: &str) {
        self.installation.permissions.insert(permission.into(), level.into());
        self.announce_installation("new_permissions_accepted");
    }

    pub fn add_repository(&mut self, repo: u64) {
        self.repo_mut(repo).installed = true;
        self.announce_selection("added", &[repo], &[]);
    }

    pub fn remove_repository(&mut self, repo: u64) {
        self.repo_mut(repo).installed = false;
        self.announce_selection("removed", &[], &[repo]);
    }

    pub fn rename_repository(&mut self, repo: u64, name: &str) {
        let changes = json!({ "repository": { "name": { "from": self.repo(repo).name } } });
        self.repo_mut(repo).rename(name);
        self.emit(repo, "repository", "admin", json!({ "action": "renamed", "changes": changes }));
    }

    /// Moves a repository to an owner that has an installation of its own, which alone hears of it. The fake
    /// knows one installation at a time, so the former one ends.
    pub fn transfer_repository(&mut self, repo: u64, owner: &str) {
        let moved = self.repo_mut(repo);
        moved.former_names.push(moved.full_name());
        let former = std::mem::replace(&mut moved.owner, owner.into());
        self.installation.id += 1;
        self.installation.account = owner.into();
        self.tokens.clear();
        let changes = json!({ "owner": { "from": { "organization": user(&former) } } });
        self.emit(repo, "repository", "admin", json!({ "action": "transferred", "changes": changes }));
    }

    pub fn delete_repository(&mut self, repo: u64) {
        self.emit(repo, "repository", "admin", json!({ "action": "deleted" }));
        self.repo_mut(repo).installed = false;
    }

    fn announce_installation(&mut self, action: &str) {
        let included = self.repositories.iter().filter(|repo| repo.installed).map(|repo| repo.id);
        let repositories = self.briefly(&included.collect::<Vec<_>>());
        self.announce("installation", json!({ "action": action, "repositories": repositories }));
    }

    fn announce_selection(&mut self, action: &str, added: &[u64], removed: &[u64]) {
        let payload = json!({
            "action": action, "repository_selection": "selected",
            "repositories_added": self.briefly(added), "repositories_removed": self.briefly(removed),
        });
        self.announce("installation_repositories", payload);
    }

    /// These events need no subscription.
    fn announce(&mut self, event: &str, mut payload: Value) {
        self.installation.updated_at = now();
        (payload["installation"], payload["sender"]) = (self.installation.json(), user("admin"));
        self.webhooks.outbox.push(Delivery::new(event, payload));
    }

    /// These events name neither a repository's owner nor its default branch.
    fn briefly(&self, repos: &[u64]) -> Value {
        let brief = |id: &u64| {
            let repo = self.repo(*id);
            json!({ "id": id, "name": repo.name, "full_name": repo.full_name(), "private": repo.private })
        };
        repos.iter().map(brief).collect()
    }
}
