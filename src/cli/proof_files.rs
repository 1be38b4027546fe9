//! What `tribunal prove` keeps under `.git/tribunal`: patches for the user, and tests for a later `tribunal fix`.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::say;
use crate::domain::proof::Proof;
use crate::domain::text::{digest, prefix};
use crate::fix::FixContext;

/// The reproduced proofs of one version of the code.
pub struct ProofFile {
    folder: PathBuf,
    /// A commit, or a digest of uncommitted work.
    version: String,
}

impl ProofFile {
    pub async fn of(context: &FixContext<'_>) -> anyhow::Result<Self> {
        let checkout = context.checkout;
        let version = match checkout.head() {
            Some(head) => head.to_string(),
            None => {
                let base = checkout.base().map(ToString::to_string).unwrap_or_default();
                digest([base, context.change().await?.patch_id()])
            }
        };
        Ok(Self { folder: checkout.git_dir().unwrap_or_else(std::env::temp_dir).join("tribunal"), version })
    }

    /// Newest first. A fix can do without them, so a file that cannot be read is only reported.
    pub fn load(&self) -> Vec<Proof> {
        let read = std::fs::read(self.path()).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
        read.unwrap_or_else(|error| {
            if error.kind() != ErrorKind::NotFound {
                say(&format!(
                    "warning: cannot read the earlier proofs in {}: {error}.",
                    self.path().display()
                ));
            }
            Vec::new()
        })
    }

    /// Returns the file of its patch.
    pub fn add(&self, proof: &Proof) -> io::Result<PathBuf> {
        std::fs::create_dir_all(&self.folder)?;
        let mut proofs = self.load();
        proofs.retain(|earlier| earlier.id != proof.id);
        proofs.insert(0, proof.clone());
        self.replace(&self.path(), &serde_json::to_vec(&proofs)?)?;
        let patch_file = self.folder.join(format!("proof-{}-{}.patch", proof.id, prefix(&self.version, 7)));
        self.replace(&patch_file, proof.patch.as_bytes())?;
        Ok(patch_file)
    }

    fn path(&self) -> PathBuf {
        self.folder.join(format!("proofs-{}.json", self.version))
    }

    fn replace(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(bytes)?;
        file.persist(path).map(drop).map_err(|error| error.error)
    }
}
