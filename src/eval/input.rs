//! The input of an evaluation.

use std::path::Path;
use std::sync::Arc;

use super::judge::Judge;
use super::resume_file::ResumeFile;
use crate::config::{RepoSettings, Settings};
use crate::domain::Progress;
use crate::domain::case::Case;
use crate::llm::Models;

pub struct Input<'a> {
    pub cases: &'a [Case],
    pub variants: &'a [Variant<'a>],
    /// How often each case is reviewed under each variant.
    pub runs: usize,
    /// The most cases that are reviewed at once.
    pub jobs: usize,
    pub judge: Option<&'a Judge>,
    pub resume_file: Arc<ResumeFile>,
    /// Holds the repositories that cases name by address.
    pub cache: &'a Path,
    pub progress: Progress,
    /// Receives a log line as each review starts and ends.
    pub log: &'a (dyn Fn(&str) + Sync),
}

/// One way to review the cases.
#[derive(Clone)]
pub struct Variant<'a> {
    pub name: String,
    pub settings: &'a Settings,
    pub models: Models,
    /// Replaces the settings file of each case's repository.
    pub file: Option<Vec<u8>>,
    pub overrides: RepoSettings,
}
