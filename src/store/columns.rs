//! How our types are stored. `sqlx::Any` has only integers and text that work on both databases.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::any::{AnyRow, AnyTypeInfo, AnyValueRef};
use sqlx::encode::IsNull;
use sqlx::error::BoxDynError;
use sqlx::{Any, Database, Decode, Encode, FromRow, Row, Type};

use crate::domain::job::JobKind;
use crate::domain::ledger::DecisionKind;
use crate::domain::pull_view::PullState;
use crate::domain::task_view::TaskState;
use crate::domain::transcript::StepKind;
use crate::domain::verdict::{Conclusion, Outcome, ReviewEvent};
use crate::domain::webhook::Access;
use crate::domain::{
    InstallationId, MemoryId, PullNumber, RepoId, RepoName, Repository, Scope, Severity, Sha, Stage, Subject,
    TaskId,
};

type Buffer = <Any as Database>::ArgumentBuffer;

/// Stores `$type` in a column of type `$column`.
macro_rules! column {
    ($type:ty $(where $param:ident: $bound:path)?, $column:ty, $encode:expr, $decode:expr) => {
        impl$(<$param>)? Type<Any> for $type {
            fn type_info() -> AnyTypeInfo {
                <$column as Type<Any>>::type_info()
            }

            fn compatible(other: &AnyTypeInfo) -> bool {
                <$column as Type<Any>>::compatible(other)
            }
        }

        impl$(<$param: Serialize>)? Encode<'_, Any> for $type {
            fn encode_by_ref(&self, buffer: &mut Buffer) -> Result<IsNull, BoxDynError> {
                let encode: fn(&Self) -> Result<$column, BoxDynError> = $encode;
                Encode::<Any>::encode(encode(self)?, buffer)
            }
        }

        impl$(<$param: $bound>)? Decode<'_, Any> for $type {
            fn decode(value: AnyValueRef<'_>) -> Result<Self, BoxDynError> {
                let decode: fn($column) -> Result<Self, BoxDynError> = $decode;
                decode(Decode::<Any>::decode(value)?)
            }
        }
    };
}

macro_rules! id_columns {
    ($($type:ty),*) => { $(column!($type, i64, |id| Ok(id.0), |id| Ok(Self(id)));)* };
}

macro_rules! text_columns {
    ($($type:ty),*) => { $(column!($type, String, |value| Ok(value.to_string()), |text| Ok(text.parse()?));)* };
}

id_columns!(InstallationId, MemoryId, PullNumber, RepoId, TaskId);
text_columns!(
    Access,
    Conclusion,
    DecisionKind,
    JobKind,
    Outcome,
    PullState,
    RepoName,
    ReviewEvent,
    Scope,
    Severity,
    Sha,
    Stage,
    StepKind,
    TaskState
);

pub struct Json<T>(pub T);

column!(Json<T> where T: DeserializeOwned, String, |json| Ok(serde_json::to_string(&json.0)?), |text| Ok(Self(
    serde_json::from_str(&text)?
)));

/// A `bool` as 0 or 1.
pub struct Flag(pub bool);

column!(Flag, i64, |flag| Ok(flag.0.into()), |number| Ok(Self(number != 0)));

impl From<Flag> for bool {
    fn from(flag: Flag) -> Self {
        flag.0
    }
}

/// A duration in milliseconds. A negative difference of times is read as zero.
pub struct Millis(pub Duration);

column!(Millis, i64, |millis| Ok(integer(millis.0.as_millis())), |number| Ok(Self(Duration::from_millis(
    number.try_into().unwrap_or(0)
))));

/// PostgreSQL refuses text with a NUL in it.
pub fn text(value: &str) -> String {
    value.replace('\0', "\u{fffd}")
}

/// Capped far above any real amount, so that sums in the database cannot overflow.
pub fn integer(value: impl Into<u128>) -> i64 {
    value.into().min(1 << 46) as i64
}

impl FromRow<'_, AnyRow> for Repository {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        Ok(Self {
            id: row.try_get("repo_id")?,
            installation: row.try_get("installation_id")?,
            name: row.try_get("name")?,
        })
    }
}

impl FromRow<'_, AnyRow> for Subject {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        Ok(Self {
            repository: Repository::from_row(row)?,
            pull: row.try_get("pull_number")?,
            head: row.try_get("head")?,
            base_branch: row.try_get("base_branch")?,
        })
    }
}
