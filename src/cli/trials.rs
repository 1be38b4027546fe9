//! What `eval` and `evolve --cases` have in common: the cases, the budget, and the file that lets a run resume.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow, bail};

use super::args::Trials;
use super::progress::Display;
use super::{say, target};
use crate::config::{Policy, RepoSettings, Settings};
use crate::domain::case::Case;
use crate::domain::text::{digest, one_line, prefix};
use crate::domain::{Spend, Stage, Tokens};
use crate::eval::cases::{self, Places};
use crate::eval::{self, Evaluation, Judge, Logbook, Variant};
use crate::llm::{Models, Spec};
use crate::{app, render};

/// An evaluation that is ready to run.
pub struct Sitting {
    pub logbook: Arc<Logbook>,
    cases: Vec<Case>,
    judge: Option<Judge>,
    cache: PathBuf,
}

impl Trials {
    pub fn read(&self, file: &Path, settings: &Settings) -> anyhow::Result<Vec<Case>> {
        if let Some(clones) = self.clones.as_ref().filter(|folder| !folder.is_dir()) {
            bail!("{}, given for --clones, is not a folder", clones.display());
        }
        let folder = std::path::absolute(file)?.parent().map(Path::to_owned).unwrap_or_default();
        let cases = if file.extension().is_some_and(|it| it.eq_ignore_ascii_case("toml")) {
            cases::from_settings(target::read_settings(file, settings)?.1.cases, &folder)
        } else {
            let places =
                Places { folder: &folder, web_url: &settings.github.web_url, clones: self.clones.as_deref() };
            cases::parse(&target::read_text(file, cases::MAX_BYTES)?, &places)
        };
        cases.map_err(|fault| anyhow!("{}: {fault}", file.display()))
    }

    /// Runs of one `command` on one `subject`, a file or a folder, resume one another. `casts` are all sets of models, the judge's first.
    pub fn sit(
        &self,
        (command, subject): (&str, &Path),
        cases: Vec<Case>,
        settings: &Settings,
        casts: &[&Models],
    ) -> anyhow::Result<Sitting> {
        let policy = Policy::resolve(settings, &RepoSettings::default());
        let judge = self.judge.as_ref().map(|name| {
            let names = settings.models.keys().cloned().collect::<Vec<_>>().join(", ");
            let judge = casts.first().and_then(|models| Judge::named(name, models, policy.clone()));
            judge.with_context(|| format!("--judge: there is no [models.{name}]; the models are: {names}"))
        });
        let judge = judge.transpose()?;

        let specs =
            casts.iter().flat_map(|models| Stage::OF_A_REVIEW.map(|stage| models.for_stage(stage).spec()));
        let is_unpriced = |spec: &&Spec| spec.cost(Tokens::default()).is_none();
        let unpriced = specs.chain(judge.as_ref().map(Judge::spec)).find(is_unpriced);
        if let Some(spec) = unpriced.filter(|_| self.max_usd.is_some()) {
            bail!(
                "--max-usd cannot be kept, as the price of {} is unknown; give it `prices`, or use --max-tokens",
                spec.model
            );
        }
        let daily = policy.ceilings.repository_day;
        let ceiling = Spend {
            tokens: self.max_tokens.unwrap_or(daily.tokens),
            micro_usd: self.max_usd.map_or(daily.micro_usd, |usd| Spend::new(0, usd).micro_usd),
        };

        let cache = cache()?;
        let name = format!("{command} {:?}", subject.canonicalize().unwrap_or_else(|_| subject.to_owned()));
        let file = cache.join("eval").join(format!("{}.jsonl", prefix(&digest([name]), 16)));
        let logbook =
            Logbook::open(&file, ceiling, self.fresh).with_context(|| file.display().to_string())?;
        let used = logbook.used();
        if used.calls > 0 {
            say(&format!("Resuming a run. So far: {}. --fresh starts over.", render::cost(&used)));
        }
        Ok(Sitting { logbook, cases, judge, cache: cache.join("repositories") })
    }
}

impl Sitting {
    /// Nothing if Ctrl-C or SIGTERM came first.
    pub async fn run(&self, variants: &[Variant<'_>]) -> anyhow::Result<Option<Evaluation>> {
        let display = Display::new();
        let job = eval::Job {
            cases: &self.cases,
            variants,
            judge: self.judge.as_ref(),
            logbook: self.logbook.clone(),
            cache: &self.cache,
            progress: display.passing(),
            tell: &|line| say(&one_line(line)),
        };
        let evaluation = app::on_signal()?.run_until_cancelled(eval::run(job)).await;
        display.clear();
        let evaluation = evaluation.transpose()?;
        match &evaluation {
            Some(evaluation) if evaluation.is_whole() => {}
            Some(_) => say(
                "Not every case was reviewed. The same command tries those again; a higher --max-usd or --max-tokens lets it spend more.",
            ),
            None => say("Interrupted. The same command resumes."),
        }
        Ok(evaluation)
    }

    /// Once the result has been handed over, a finished run is forgotten, so that the next one measures anew.
    pub fn close(self) -> std::io::Result<()> {
        self.logbook.discard()
    }
}

fn cache() -> anyhow::Result<PathBuf> {
    let folder = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = folder("XDG_CACHE_HOME").or_else(|| Some(folder("HOME")?.join(".cache")));
    Ok(cache
        .context("set HOME or XDG_CACHE_HOME to a folder in which the evaluation can keep its progress")?
        .join("tribunal"))
}
