//! Unpacks a `.tar.gz` or a `.zip` into memory, within limits.

use std::io::{self, Cursor, Read};

use flate2::read::MultiGzDecoder;
use tar::EntryType;

use super::Error;
use crate::change::binary;
use crate::domain::{FileMode, RepoPath};

const MAX_UNPACKED_BYTES: u64 = 64 << 20;
const MAX_ENTRIES: usize = 20_000;
const MAX_PATH_BYTES: usize = 1024;

const TOO_LARGE: Error = Error::Refused("it expands to more than 64 MiB");
const TOO_MANY: Error = Error::Refused("it has more than 20,000 entries");
const LINK: Error = Error::Refused("it holds a link or a device");
const DAMAGED: Error = Error::Refused("it is not a valid .tar.gz or .zip file");

pub type Files = Vec<(RepoPath, Vec<u8>)>;

/// Each file under its name in the archive.
type Entries = Vec<(String, Vec<u8>)>;

pub fn entries(archive: &[u8]) -> Result<Entries, Error> {
    if archive.starts_with(b"PK") {
        return zip_entries(archive);
    }
    // The limit is on the whole stream, since a tar file's headers can be large too.
    let mut unpacked = MultiGzDecoder::new(archive).take(MAX_UNPACKED_BYTES);
    let entries = tar_entries(&mut unpacked);
    if unpacked.limit() == 0 { Err(TOO_LARGE) } else { entries }
}

/// Paths are from `root`, or else from the archive's top folder.
pub fn text_files(entries: Entries, root: Option<&str>) -> Files {
    let file = |(name, bytes): (String, Vec<u8>)| {
        let name = name.trim_start_matches("./");
        let path = match root {
            Some(root) => name.strip_prefix(root)?,
            None => name.split_once('/').map_or(name, |(_, rest)| rest),
        };
        let path = RepoPath::new(path);
        (!binary::is_binary(&path, FileMode::Regular, &bytes)).then_some((path, bytes))
    };
    entries.into_iter().filter_map(file).collect()
}

fn tar_entries(stream: impl Read) -> Result<Entries, Error> {
    let mut entries = Vec::new();
    for (index, entry) in tar::Archive::new(stream).entries().map_err(damaged)?.enumerate() {
        if index >= MAX_ENTRIES {
            return Err(TOO_MANY);
        }
        let mut entry = entry.map_err(damaged)?;
        let name = checked_name(&String::from_utf8_lossy(&entry.path_bytes()))?;
        match entry.header().entry_type() {
            EntryType::Directory | EntryType::XGlobalHeader => continue,
            EntryType::Regular | EntryType::Continuous => {}
            _ => return Err(LINK),
        }
        let mut bytes = Vec::new();
        entry.read_to_end(&mut bytes).map_err(damaged)?;
        entries.push((name, bytes));
    }
    Ok(entries)
}

fn zip_entries(archive: &[u8]) -> Result<Entries, Error> {
    let mut archive = zip::ZipArchive::new(Cursor::new(archive)).map_err(|_| DAMAGED)?;
    if archive.len() > MAX_ENTRIES {
        return Err(TOO_MANY);
    }
    let mut entries = Vec::new();
    let mut room = MAX_UNPACKED_BYTES;
    for index in 0..archive.len() {
        let entry = archive.by_index(index).map_err(|_| DAMAGED)?;
        let name = checked_name(&String::from_utf8_lossy(entry.name_raw()))?;
        if entry.is_symlink() {
            return Err(LINK);
        }
        if entry.is_dir() {
            continue;
        }
        let mut bytes = Vec::new();
        entry.take(room + 1).read_to_end(&mut bytes).map_err(damaged)?;
        room = room.checked_sub(bytes.len() as u64).ok_or(TOO_LARGE)?;
        entries.push((name, bytes));
    }
    Ok(entries)
}

fn checked_name(name: &str) -> Result<String, Error> {
    if name.starts_with(['/', '\\']) || name.split(['/', '\\']).any(|part| part == "..") {
        return Err(Error::Refused("it holds a path that leaves its folder"));
    }
    if name.len() > MAX_PATH_BYTES || name.contains(char::is_control) {
        return Err(Error::Refused("it holds a path of over 1,024 bytes, or with a control character"));
    }
    Ok(name.to_owned())
}

fn damaged(_: io::Error) -> Error {
    DAMAGED
}
