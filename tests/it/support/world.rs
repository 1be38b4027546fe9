//! The whole service at work: the real program, its database, a fake GitHub and a scripted model.

use std::fs;

use super::database::Database;
use super::git::Change;
use super::github::{self, APP_ID, GitHub, Layout, Proposal, WEBHOOK_SECRET};
use super::model::{Model, Wire};
use super::program::Program;
use super::pull::Pull;
use super::service::Service;
use super::{samples, wait};

pub const API_TOKEN: &str = "api-token-of-the-operator";

/// Nothing here waits for longer than it must.
const SHORT_INTERVALS: &str = "
    listen = '127.0.0.1:0'

    [github]
    write_burst = 100_000
    writes_per_minute = 100_000
    writes_per_hour = 100_000

    [worker]
    debounce_seconds = 0
    lease_seconds = 5
    upkeep_seconds = 1
    model_outage_seconds = 0

    [limits]
    command_burst = 1000
    paid_commands_per_hour = 1000
";

pub struct World {
    pub github: GitHub,
    pub model: Model,
    pub service: Service,
    pub database: Database,
    /// The id of `acme/shop`, which starts as the sample project.
    pub repo: u64,
    has_webhook: bool,
}

/// How a world differs from the usual one.
#[derive(Default)]
pub struct Setup<'a> {
    /// TOML, laid over the operator's settings.
    pub settings: &'a str,
    pub env: &'a [(&'a str, &'a str)],
    pub wire: Wire,
    pub layout: Layout,
    /// Leaves out `[models.default]`, for `settings` or `env` to name a model.
    pub without_model: bool,
    /// Leaves out the App and its addresses, for `/setup` to register one.
    pub without_app: bool,
    /// The service runs with `--no-worker`, for [`World::worker`] to add some.
    pub without_worker: bool,
    /// The App has no webhook, and the service polls every second.
    pub without_webhook: bool,
    /// Uses SQLite even if there is a PostgreSQL server.
    pub on_sqlite: bool,
}

impl World {
    pub async fn start() -> Self {
        Self::with("").await
    }

    /// Starts with TOML laid over the operator's settings.
    pub async fn with(settings: &str) -> Self {
        Self::set_up(Setup { settings, ..Setup::default() }).await
    }

    pub async fn set_up(setup: Setup<'_>) -> Self {
        let world = Self::stopped(setup).await;
        world.restart().await;
        world
    }

    /// Everything is ready, but the service has not run yet. [`Self::restart`] starts it.
    pub async fn stopped(setup: Setup<'_>) -> Self {
        let (github, model) = (GitHub::start(setup.layout).await, Model::start().await);
        let repo = github.state().create_repository("shop", &samples::project());
        let mut service = Service::new(Program::new());
        if setup.without_worker {
            service.command = &["serve", "--no-worker"];
        }
        let database = Database::create(&service.data_dir(), setup.on_sqlite).await;

        let program = &mut service.program;
        let key_file = program.home().join("app.pem");
        fs::write(&key_file, github::private_key(0)).unwrap();
        program.configure(SHORT_INTERVALS);
        program.configure(&database.settings());
        program.configure(&format!("api_token = '{API_TOKEN}'"));
        let events = if setup.without_webhook {
            "poll_seconds = 1".into()
        } else {
            format!("webhook_secret = '{WEBHOOK_SECRET}'")
        };
        let app = format!(
            "[github]
             app_id = {APP_ID}
             private_key_file = {key_file:?}
             {events}
             api_url = '{}'
             web_url = '{}'",
            github.api_url, github.web_url,
        );
        program.configure(if setup.without_app { "" } else { &app });
        if !setup.without_model {
            program.configure(&model.settings("default", setup.wire));
        }
        program.configure(setup.settings);
        for (name, value) in setup.env {
            program.set_env(name, value);
        }
        Self { github, model, service, database, repo, has_webhook: !setup.without_webhook }
    }

    /// `kill -9`. Events are lost until the next start.
    pub fn kill(&self) {
        self.github.state().webhooks.url = None;
        self.service.kill();
    }

    /// Kills the service if it runs, and starts it on the same data.
    pub async fn restart(&self) {
        self.kill();
        let rounds = || self.service.log().matches("looked for missed events").count();
        let earlier = rounds();
        self.start_service().await;
        // Its first look for missed events would otherwise race with the test's own events.
        if self.service.command == ["serve"] {
            self.until("the service has caught up", async || (rounds() > earlier).then_some(())).await;
        }
    }

    /// Starts the service, and points the App's webhook at it.
    pub async fn start_service(&self) {
        let url = self.service.start().await;
        self.github.state().webhooks.url = self.has_webhook.then(|| format!("{url}/webhook"));
    }

    /// Starts a `tribunal worker`, with TOML laid over the service's settings. With PostgreSQL it has a disk of its own.
    pub async fn worker(&self, settings: &str) -> Service {
        let mut worker = Service::new(self.service.program.elsewhere());
        worker.command = &["worker"];
        if self.database.postgres_url().is_none() {
            worker.program.configure(&format!("data_dir = {:?}", self.service.data_dir()));
        }
        worker.program.configure(settings);
        worker.spawn();
        worker.logs("looked for missed events").await;
        worker
    }

    /// Opens a pull request in `acme/shop`, and returns once the event is acknowledged.
    pub async fn open_pull(&self, proposal: impl Into<Proposal>) -> Pull<'_> {
        self.open_pull_in(self.repo, proposal).await
    }

    pub async fn open_pull_in(&self, repo: u64, proposal: impl Into<Proposal>) -> Pull<'_> {
        let number = self.github.act(|state| state.open_pull(repo, proposal.into())).await;
        Pull { world: self, repo, number }
    }

    /// Pushes a commit to a branch of `acme/shop`. A new branch starts from `main`.
    pub fn push(&self, branch: &str, change: Change) -> String {
        self.github.state().repo(self.repo).push(branch, &change)
    }

    /// Waits for a condition, but fails at once if the service dies or a fake is asked for something unknown.
    pub async fn until<T>(&self, what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
        wait::until_some(what, async || {
            self.assert_sound();
            probe().await
        })
        .await
    }

    /// Waits until no task is queued or running, after which nothing more happens unasked.
    pub async fn idle(&self) {
        let active = "tasks WHERE state IN ('queued', 'running')";
        self.until("no task is left", async || (self.database.count(active).await == 0).then_some(())).await;
    }

    fn assert_sound(&self) {
        self.service.assert_alive();
        self.github.assert_understood();
        self.model.assert_understood();
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            return self.assert_sound();
        }
        eprintln!("--- requests to GitHub");
        for request in self.github.requests().iter().rev().take(300).rev() {
            eprintln!("{} {} -> {:?}", request.method, request.path, request.status);
        }
        let roles: Vec<_> = self.model.requests().into_iter().take(300).map(|request| request.role).collect();
        eprintln!("--- requests to the model\n{}", roles.join(", "));
    }
}
