//! One line of the doctor's output.

use std::fmt::Display;

pub struct Check {
    pub name: String,
    pub status: Status,
    /// For a warning or a failure, it says how to fix it.
    pub detail: String,
}

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Status {
    #[strum(to_string = "ok")]
    Passed,
    /// Something is wrong, but reviews still run.
    #[strum(to_string = "note")]
    Warning,
    #[strum(to_string = "FAIL")]
    Failed,
}

impl Check {
    pub fn of(name: &str, result: Result<impl Display, impl Display>) -> Self {
        match result {
            Ok(detail) => Self::passed(name, detail),
            Err(error) => Self::failed(name, error),
        }
    }

    pub fn passed(name: &str, detail: impl Display) -> Self {
        Self { name: name.to_owned(), status: Status::Passed, detail: format!("{detail:#}") }
    }

    pub fn warning(name: &str, detail: impl Display) -> Self {
        Self { status: Status::Warning, ..Self::passed(name, detail) }
    }

    pub fn failed(name: &str, error: impl Display) -> Self {
        Self { status: Status::Failed, ..Self::passed(name, error) }
    }
}
