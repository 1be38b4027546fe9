//! The Python environment that `.ci/run` installs.

use std::path::Path;
use std::process::Command;

/// One of its programs, with nothing in its environment but a new `home`.
pub fn command(program: &str, home: &Path) -> Command {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/python/bin").join(program);
    assert!(path.exists(), "{} is missing; .ci/run installs it", path.display());
    let mut command = Command::new(path);
    command.env_clear().env("HOME", home).current_dir(home);
    command
}
