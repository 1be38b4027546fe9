//! What `eval` and `evolve --cases` have in common: the cases, the budget, and the file that lets a run resume.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow, bail};

use super::args::EvalOptions;
use super::progress::Display;
use super::{local, say, target};
use crate::config::{self, Policy, RepoSettings, Settings};
use crate::domain::case::Case;
use crate::domain::text::{digest, one_line, prefix};
use crate::domain::{Spend, Stage};
use crate::eval::cases::{self, RepositorySources};
use crate::eval::{self, Evaluation, Judge, ResumeFile, Variant};
use crate::llm::Models;
use crate::render;

const DEFAULT_JOBS: u8 = 4;

/// An evaluation that is ready to run.
pub struct EvalRun {
    pub resume_file: Arc<ResumeFile>,
    cases: Vec<Case>,
    judge: Option<Judge>,
    cache: PathBuf,
    jobs: usize,
}

impl EvalOptions {
    pub fn read(&self, file: &Path, settings: &Settings) -> anyhow::Result<Vec<Case>> {
        if let Some(clones) = self.clones.as_ref().filter(|folder| !folder.is_dir()) {
            bail!("{}, given for --clones, is not a folder", clones.display());
        }
        let folder = std::path::absolute(file)?.parent().map(Path::to_owned).unwrap_or_default();
        let cases = if file.extension().is_some_and(|it| it.eq_ignore_ascii_case("toml")) {
            cases::from_settings(target::read_settings(file, settings)?.1.cases, &folder)
        } else {
            let sources = RepositorySources {
                folder: &folder,
                web_url: &settings.github.web_url,
                clones: self.clones.as_deref(),
            };
            cases::parse(&target::read_text(file, cases::MAX_BYTES)?, &sources)
        };
        cases.map_err(|problem| anyhow!("{}: {problem}", file.display()))
    }

    /// Resumes an unfinished run of the same `command` on the same `subject`, a file or folder. The judge is taken from
    /// the first of `model_sets`.
    pub fn prepare_run(
        &self,
        command: &str,
        subject: &Path,
        cases: Vec<Case>,
        settings: &Settings,
        model_sets: &[&Models],
    ) -> anyhow::Result<EvalRun> {
        let policy = Policy::resolve(settings, &RepoSettings::default());
        let judge = self.judge.as_ref().map(|name| {
            let names = settings.models.keys().cloned().collect::<Vec<_>>().join(", ");
            let judge = model_sets.first().and_then(|models| Judge::named(name, models, policy.clone()));
            judge.with_context(|| format!("--judge: there is no [models.{name}]; the models are: {names}"))
        });
        let judge = judge.transpose()?;

        let specs =
            model_sets.iter().flat_map(|it| Stage::OF_A_REVIEW.map(|stage| it.for_stage(stage).spec()));
        let unpriced = specs.chain(judge.as_ref().map(Judge::spec)).find(|spec| spec.prices.is_none());
        if self.max_usd.is_some()
            && let Some(spec) = unpriced
        {
            bail!(local::unknown_price(spec));
        }
        let daily = policy.ceilings.repository_day;
        let ceiling = Spend {
            tokens: self.max_tokens.unwrap_or(daily.tokens),
            micro_usd: self.max_usd.map_or(daily.micro_usd, |usd| Spend::new(0, usd).micro_usd),
        };

        let cache = config::user_folder("XDG_CACHE_HOME", ".cache").context(
            "set HOME or XDG_CACHE_HOME to a folder in which the evaluation can keep its progress",
        )?;
        let subject = subject.canonicalize().unwrap_or_else(|_| subject.to_owned());
        let file = cache.join("eval").join(resume_file_name(command, &subject));
        let resume_file =
            ResumeFile::open(&file, ceiling, self.fresh).with_context(|| file.display().to_string())?;
        let used = resume_file.used();
        if used.calls > 0 {
            say(&format!("Resuming a run. So far: {}. --fresh starts over.", render::cost(&used)));
        }
        let jobs = self.jobs.unwrap_or(DEFAULT_JOBS).into();
        Ok(EvalRun { resume_file, cases, judge, jobs, cache: cache.join("repositories") })
    }
}

impl EvalRun {
    /// `None` if Ctrl-C or SIGTERM came first.
    pub async fn run(&self, variants: &[Variant<'_>], runs: usize) -> anyhow::Result<Option<Evaluation>> {
        let display = Display::default();
        let input = eval::Input {
            cases: &self.cases,
            variants,
            runs,
            jobs: self.jobs,
            judge: self.judge.as_ref(),
            resume_file: self.resume_file.clone(),
            cache: &self.cache,
            progress: display.live_progress_only(),
            log: &|line| say(&one_line(line)),
        };
        let evaluation = display.until_interrupted(eval::run(input)).await?.transpose()?;
        match &evaluation {
            Some(evaluation) if evaluation.is_complete() => {}
            Some(_) => say(
                "Not every case was reviewed. The same command tries those again; a higher --max-usd or --max-tokens lets it spend more.",
            ),
            None => say("Interrupted. The same command resumes."),
        }
        Ok(evaluation)
    }

    /// Deletes the resume file once the result is printed, so that the next run starts fresh.
    pub fn finish(self) -> std::io::Result<()> {
        self.resume_file.delete()
    }
}

/// The path is quoted as in earlier releases, so that their unfinished runs are found.
fn resume_file_name(command: &str, subject: &Path) -> String {
    let name = format!("{command} {}", serde_json::json!(subject.to_string_lossy()));
    format!("{}.jsonl", prefix(&digest([name]), 16))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn resume_files_keep_their_released_names() {
        assert_eq!(resume_file_name("eval", Path::new("/home/a/cases.jsonl")), "00f862a27f38e061.jsonl");
        assert_eq!(resume_file_name("evolve", Path::new("/zoë's \"cases\"")), "a36884d7badce0c9.jsonl");
    }
}
