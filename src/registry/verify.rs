//! Checks an archive against the lock file's hash.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};

use super::Error;
use super::unpack::{self, Files};
use crate::lockfile::{Ecosystem, GO_MOD, Hash, Package};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Algorithm {
    Sha1,
    Sha256,
    /// Go's hash of a list of the files' hashes.
    GoFiles,
    Sha512,
}

/// The archive that a lock file pins.
#[derive(Clone)]
pub struct Expected {
    /// Which of a Python package's files it is.
    pub file_name: String,
    pub digest: Vec<u8>,
    algorithm: Algorithm,
    /// The folder that holds all its files, where that is not simply the first.
    root: Option<String>,
}

impl Expected {
    pub fn of(ecosystem: Ecosystem, package: &Package) -> Result<Self, Error> {
        // A wheel for all platforms is the smallest, and has the code as it is installed.
        let preference = |name: &str| (name.ends_with("-none-any.whl"), !name.ends_with(".whl"));
        let archives = package.archives.iter().filter(|it| &*it.name != GO_MOD);
        // The oldest Poetry files have no names of files.
        let archives = archives.filter(|it| ecosystem != Ecosystem::Pypi || it.name.contains('.'));
        let hashed = archives.filter_map(|it| Some((&*it.name, it.hashes().filter_map(decode).max()?)));
        let (file_name, (algorithm, digest)) =
            hashed.max_by_key(|(name, _)| preference(name)).ok_or(Error::NoHash)?;
        let root = match ecosystem {
            Ecosystem::Go => Some(format!("{}@{}/", package.name, package.version)),
            _ if file_name.ends_with(".whl") => Some(String::new()),
            _ => None,
        };
        Ok(Self { file_name: file_name.to_owned(), digest, algorithm, root })
    }

    /// The archive's text files, if it is the right one. Blocks.
    pub fn open(&self, archive: &[u8]) -> Result<Files, Error> {
        let check = |actual: &[u8]| if actual == self.digest { Ok(()) } else { Err(Error::WrongHash) };
        match self.algorithm {
            Algorithm::Sha1 => check(&Sha1::digest(archive))?,
            Algorithm::Sha256 => check(&Sha256::digest(archive))?,
            Algorithm::Sha512 => check(&Sha512::digest(archive))?,
            Algorithm::GoFiles => {}
        }
        let mut entries = unpack::entries(archive)?;
        if self.algorithm == Algorithm::GoFiles {
            entries.sort_by(|a, b| a.0.cmp(&b.0));
            let line = |(name, bytes): &(String, Vec<u8>)| {
                format!("{}  {name}\n", hex::encode(Sha256::digest(bytes)))
            };
            check(&Sha256::digest(entries.iter().map(line).collect::<String>()))?;
        }
        Ok(unpack::text_files(entries, self.root.as_deref()))
    }
}

fn decode(hash: Hash<'_>) -> Option<(Algorithm, Vec<u8>)> {
    let (algorithm, length) = match hash.algorithm {
        "sha1" | "sha1hex" => (Algorithm::Sha1, 20),
        "sha256" => (Algorithm::Sha256, 32),
        "h1" => (Algorithm::GoFiles, 32),
        "sha512" => (Algorithm::Sha512, 64),
        _ => return None,
    };
    let digest = if hash.value.len() == 2 * length {
        hex::decode(hash.value).ok()
    } else {
        STANDARD.decode(hash.value).ok()
    };
    Some((algorithm, digest.filter(|digest| digest.len() == length)?))
}
