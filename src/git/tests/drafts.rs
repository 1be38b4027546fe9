use std::sync::Arc;

use super::*;
use crate::domain::FileMode;
use crate::git::{Export, ExportFor};

fn write(path: &str, text: &str) -> Edit {
    Edit { path: RepoPath::new(path), file: Some((FileMode::Regular, text.into())) }
}

async fn paths_with(workspace: &Workspace, pattern: &str) -> Vec<String> {
    let found = workspace.search(search(pattern)).await.unwrap();
    found.matches.iter().map(|found| found.path.to_string()).collect()
}

#[tokio::test]
async fn a_search_of_a_draft_sees_each_edit_and_no_other_workspace_does() {
    let repo = Repo::with(&[("a", b"word\n"), ("b", b"word\n")]);
    let checkout = repo.check_out().await;
    let draft = checkout.draft();
    assert_eq!(paths_with(&draft.workspace(), "word").await, ["a", "b"]);
    assert_eq!(draft.workspace().files().await.unwrap().len(), 2);

    draft.apply(write("c", "word\n")).unwrap();
    let earlier = draft.workspace();
    draft.apply(write("a", "other\n")).unwrap();
    assert_eq!(paths_with(&draft.workspace(), "word").await, ["b", "c"]);
    assert_eq!(draft.workspace().files().await.unwrap().len(), 3);
    draft.apply(Edit { path: RepoPath::new("b"), file: None }).unwrap();

    assert_eq!(paths_with(&draft.workspace(), "word").await, ["c"]);
    assert_eq!(draft.edited_paths(), ["a", "b", "c"].map(RepoPath::new));
    assert_eq!(paths_with(&earlier, "word").await, ["a", "b", "c"]);
    assert_eq!(paths_with(&checkout.workspace(), "word").await, ["a", "b"]);
}

#[tokio::test]
async fn a_refused_or_undone_edit_leaves_nothing() {
    let repo = Repo::with(&[("src/a", b"a\n"), ("src.rs", b"")]);
    let draft = repo.check_out().await.draft();
    draft.apply(write("kept", "kept\n")).unwrap();

    for path in ["src", "src/a/b", "../a"] {
        assert!(matches!(draft.apply(write(path, "")), Err(Error::BadPath(_))), "{path}");
    }
    let large = "x".repeat(limits::MAX_EDITED_BYTES);
    assert!(matches!(draft.apply(write("large", &large)), Err(Error::TooLarge { .. })));
    draft.apply(write("src/a", "b\n")).unwrap();
    draft.apply(write("src/a", "a\n")).unwrap();

    assert_eq!(draft.edited_paths(), [RepoPath::new("kept")]);
    assert_eq!(*draft.workspace().files().await.unwrap(), ["kept", "src.rs", "src/a"].map(RepoPath::new));
}

#[tokio::test]
async fn before_means_before_the_change_and_not_before_the_edits() {
    let repo = Repo::with(&[("changed", b"base\n"), ("same", b"same\n")]);
    repo.write("changed", "head\n");
    let draft = repo.check_out().await.draft();
    for path in ["changed", "same", "new"] {
        draft.apply(write(path, "edited\n")).unwrap();
    }

    let workspace = draft.workspace();

    assert_eq!(workspace.read_before("changed").await.unwrap(), "base\n");
    assert_eq!(workspace.read_before("same").await.unwrap(), "same\n");
    assert!(matches!(workspace.read_before("new").await, Err(ReadError::NotFoundBefore(_))));
}

#[tokio::test]
async fn the_list_of_files_is_built_once() {
    let repo = Repo::with(&[("a", b"a\n")]);
    let checkout = repo.check_out().await;
    let first = checkout.workspace().files().await.unwrap();
    assert!(Arc::ptr_eq(&first, &checkout.workspace().files().await.unwrap()));
}

#[tokio::test]
async fn edits_from_before_an_export_survive_its_import() {
    let repo = Repo::with(&[("edited", b"a\n"), ("deleted", b"b\n"), (".gitignore", b"*.log\n")]);
    let checkout = repo.check_out().await;
    let draft = checkout.draft();
    for edit in
        [write("edited", "c\n"), write("new.log", "d\n"), Edit { path: RepoPath::new("deleted"), file: None }]
    {
        draft.apply(edit).unwrap();
    }
    let before = draft.patch().await.unwrap();
    let export = Export::of(&draft.workspace(), checkout.scratch().folder().unwrap(), ExportFor::CodingCli)
        .await
        .unwrap();

    draft.import_edits(export.into(), |bytes| bytes).await.unwrap();

    assert_eq!(draft.patch().await.unwrap(), before);
}
