//! The tests of earlier proofs, with which a fix starts.

use crate::domain::FileMode;
use crate::domain::fix::FixTargets;
use crate::domain::proof::ProofTest;
use crate::git::{self, Draft, Edit};

/// The tests that reproduced the findings, and a notice for each. Of two in one file, only the first can be used.
pub fn of(targets: &FixTargets) -> (Vec<&ProofTest>, Vec<String>) {
    let mut tests: Vec<&ProofTest> = Vec::new();
    let mut notices = Vec::new();
    for finding in &targets.findings {
        let Some(test) = targets.proofs.iter().find_map(|proof| proof.failing_test_for(finding)) else {
            continue;
        };
        let (id, path) = (&finding.id, &test.path);
        if tests.iter().any(|other| other.path == *path) {
            notices.push(format!(
                "The test that reproduced `{id}` was not reused, as another proof's is in `{path}`."
            ));
        } else {
            notices.push(format!("The test that reproduced `{id}` was reused: `{path}`."));
            tests.push(test);
        }
    }
    (tests, notices)
}

pub fn write(draft: &Draft, test: &ProofTest) -> Result<(), git::Error> {
    let mode = if test.is_executable { FileMode::Executable } else { FileMode::Regular };
    draft.apply(Edit { path: test.path.clone(), file: Some((mode, test.content.clone().into_bytes())) })
}
