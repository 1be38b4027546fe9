//! A developer's clone, and the local commands run in it against the scripted model.

use super::git::{Change, Git};
use super::model::{Model, Wire};
use super::program::{Output, Program};
use super::samples;

pub struct Checkout {
    pub git: Git,
    pub model: Model,
    pub program: Program,
}

impl Checkout {
    /// The sample project on `main`, with an empty branch `topic` checked out.
    pub async fn start() -> Self {
        Self::with_base(samples::project()).await
    }

    /// The sample project on `main`, with the change committed on `topic`.
    pub async fn of(change: Change) -> Self {
        let checkout = Self::start().await;
        checkout.git.commit(&change);
        checkout
    }

    /// `base` as the only commit of `main`, with an empty branch `topic` checked out.
    pub async fn with_base(base: Change) -> Self {
        let (model, mut program) = (Model::start().await, Program::new());
        program.configure(&model.settings("default", Wire::Anthropic));
        program.configure("worker.model_outage_seconds = 0");
        let git = Git::init(program.home().join("shop"), &[]);
        git.commit(&base);
        git.run(&["checkout", "--quiet", "-b", "topic"]);
        Self { git, model, program }
    }

    /// [`samples::user_lookup`] under the repository's `settings`, with models of two families that find its injection.
    pub async fn to_fix(settings: &str) -> Self {
        let mut checkout = Self::with_base(samples::project().write(super::SETTINGS, settings)).await;
        checkout.git.commit(&samples::user_lookup());
        checkout.configure(&checkout.model.settings("second", Wire::Responses));
        checkout.model.finds("code-reviewer", samples::sql_injection());
        checkout
    }

    /// Lays TOML over the operator's settings.
    pub fn configure(&mut self, toml: &str) {
        self.program.configure(toml);
    }

    /// Runs `tribunal review --format json` with further arguments.
    pub async fn review(&self, args: &[&str]) -> Output {
        self.run(&[&["review", "--format", "json"], args].concat()).await
    }

    /// Runs `tribunal plan --format json` with further arguments.
    pub async fn plan(&self, args: &[&str]) -> Output {
        self.run(&[&["plan", "--format", "json"], args].concat()).await
    }

    /// Runs `tribunal` in the clone, adding only `--config`.
    pub async fn run(&self, args: &[&str]) -> Output {
        self.pipe(args, b"").await
    }

    pub async fn pipe(&self, args: &[&str], input: &[u8]) -> Output {
        let settings = self.program.settings_file();
        self.execute(&[args, &["--config", settings.to_str().unwrap()]].concat(), input).await
    }

    /// Runs `tribunal` in the clone with exactly these arguments, and so with no settings.
    pub async fn run_unconfigured(&self, args: &[&str]) -> Output {
        self.execute(args, b"").await
    }

    async fn execute(&self, args: &[&str], input: &[u8]) -> Output {
        let mut command = self.program.command(args);
        command.current_dir(&self.git.dir);
        let output = Output::of(command, input).await;
        self.model.assert_understood();
        output
    }
}
