//! Creates the repositories of evaluation cases that name a URL or a patch series instead of a folder.

use std::path::{Path, PathBuf};

use git2::{Oid, Repository};

use super::command::Git;
use super::{Error, Folder, Scratch};
use crate::domain::text::{digest, prefix};
use crate::tls::Roots;

/// A bare copy of `url` under `cache`, with the `revisions` if the server has them. No credential is sent.
pub async fn fetch_public(
    cache: &Path,
    url: &str,
    pull: Option<u64>,
    revisions: [&str; 2],
    roots: &Roots,
) -> Result<PathBuf, Error> {
    let copy = cache.join(format!("{}.git", prefix(&digest([url]), 16)));
    std::fs::create_dir_all(&copy).map_err(Error::io(&copy))?;
    Repository::init_bare(&copy)?;
    let id = |name: &str| if name.len() == 40 { Oid::from_str(name).ok() } else { None };
    let is_here = |name: &str| {
        id(name).is_some_and(|id| Repository::open_bare(&copy).is_ok_and(|repo| repo.find_commit(id).is_ok()))
    };
    let fetch = async |refspecs: Vec<String>| {
        // A repository that has been renamed answers with a redirect.
        let git = Git::with(&copy, "fetch", &[("http.followRedirects", "initial")]);
        let flags = ["--quiet", "--no-tags", "--no-recurse-submodules", "--update-head-ok", "--", url];
        git.args(flags).args(refspecs).run_trusting(roots).await
    };
    if !revisions.into_iter().all(is_here) {
        let refs = ["heads/*".to_owned(), "tags/*".to_owned()].into_iter();
        let refs = refs.chain(pull.map(|number| format!("pull/{number}/head")));
        fetch(refs.map(|name| format!("+refs/{name}:refs/{name}")).collect()).await?;
    }
    if revisions.iter().any(|name| name.starts_with("HEAD")) {
        fetch(vec!["+HEAD:refs/kept/HEAD".to_owned()]).await?;
        Repository::open_bare(&copy)?.set_head("refs/kept/HEAD")?;
    }
    // A commit that a force-push left behind is on no ref, and is still served.
    for name in revisions.into_iter().filter(|name| id(name).is_some() && !is_here(name)) {
        fetch(vec![format!("{name}:refs/kept/{name}")]).await?;
    }
    Ok(copy)
}

/// The repository that the output of `git format-patch --root` describes. The same file gives the same commits.
pub async fn from_patch_series(file: &Path) -> Result<Folder, Error> {
    let file = file.canonicalize().map_err(Error::io(file))?;
    let folder = Scratch::default().folder()?;
    Repository::init_opts(folder.path(), git2::RepositoryInitOptions::new().external_template(false))?;
    let committer = [
        ("user.name", "Tribunal"),
        ("user.email", "tribunal@example.com"),
        ("advice.mergeConflict", "false"),
    ];
    Git::with(&folder.path().join(".git"), "am", &committer)
        .work_tree(folder.path())
        .args(["--quiet", "--committer-date-is-author-date", "--"])
        .args([file])
        .run()
        .await?;
    Ok(folder)
}
