//! Finds a program, and the files without which it could not run in the sandbox.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

#[derive(Clone, Debug)]
pub struct Executable {
    /// With every link resolved.
    pub program: PathBuf,
    pub files: Vec<PathBuf>,
    /// The `PATH` under which the program finds its interpreter.
    pub search_path: OsString,
}

impl Executable {
    pub fn of(name: &Path) -> Option<Self> {
        let program = find(name)?;
        let packages = program.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
        let mut files = vec![packages.unwrap_or(&program).to_owned()];
        let node = if is_node_script(&program) { find(Path::new("node")) } else { None };
        let folder = node.as_deref().and_then(Path::parent);
        files.extend(node.clone().into_iter().chain(folder.map(|bin| bin.with_file_name("lib"))));
        let search_path =
            std::env::join_paths(folder.map(Path::to_owned).into_iter().chain(path_folders())).ok()?;
        Some(Self { program, files, search_path })
    }
}

/// The folders on the `PATH`. Relative ones are skipped, since the working folder may be an untrusted checkout.
pub(super) fn path_folders() -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).filter(|folder| folder.is_absolute()).collect()
}

fn find(name: &Path) -> Option<PathBuf> {
    locate(name)?.canonicalize().ok()
}

pub(super) fn locate(name: &Path) -> Option<PathBuf> {
    let places = match name.is_absolute() {
        true => vec![name.to_owned()],
        false => path_folders().iter().map(|folder| folder.join(name)).collect(),
    };
    places.into_iter().find(|place| place.is_file() && access(place, Access::EXEC_OK).is_ok())
}

fn is_node_script(program: &Path) -> bool {
    let mut start = Vec::new();
    File::open(program).and_then(|file| file.take(100).read_to_end(&mut start)).ok();
    let start = String::from_utf8_lossy(&start);
    start.lines().next().is_some_and(|line| line.starts_with("#!") && line.contains("node"))
}
