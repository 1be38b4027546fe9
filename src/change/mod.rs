//! What a change consists of: its manifest, the strategy that suits it, the diff as models see it, and
//! where a quotation is in it. Everything here is pure and blocking.

mod content;
pub mod context;
pub mod encoding;
mod exclude;
mod file_type;
mod fix;
#[cfg(test)]
pub mod fixtures;
mod locate;
mod manifest;
pub mod parallel;
pub mod patch;
mod patterns;
mod place;
mod portion;
pub mod purpose;
mod strategy;
mod syntax;
mod unreadable;
mod view;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use crate::domain::text::digest;
use crate::domain::{Excluded, FileDiff, FileStatus, Item, ItemId, Manifest, RepoPath, Summarised};
pub use content::Content;
pub use exclude::{Exclusions, binary, is_waived};
pub use file_type::has_generated_header;
pub use locate::locate_in;
use manifest::Analysis;
pub use patterns::{PatternError, Patterns};
pub use portion::Portion;
pub use strategy::Plan;
pub use syntax::{CodeTokens, Definition, Highlight, definitions, highlight};
pub use unreadable::unreadable_files;
use view::View;

/// The files of a change, in the manifest's order, with what parsing them showed. Clones share their data.
#[derive(Clone, Debug)]
pub struct Change {
    files: Arc<[FileDiff]>,
    /// One for each of `files`.
    analyses: Arc<[Analysis]>,
    /// One for each of `files`.
    contents: Arc<[Content]>,
    /// One for each of `files`.
    views: Arc<[View]>,
    /// For each of `files`, the positions of its items in the manifest. The first is the file's own.
    item_ranges: Arc<[Range<usize>]>,
    by_path: Arc<HashMap<RepoPath, usize>>,
    manifest: Arc<Manifest>,
}

impl Change {
    /// Models see every line of its diff.
    pub fn new(files: Vec<FileDiff>, excluded: Vec<Excluded>) -> Self {
        Self::with_views(files, excluded, |files, analyses| {
            files.iter().zip(analyses).map(|(file, analysis)| View::whole(file, analysis)).collect()
        })
    }

    /// Models see large data as a summary, which the manifest lists, and re-indented lines once.
    pub fn for_review(files: Vec<FileDiff>, excluded: Vec<Excluded>) -> Self {
        Self::with_views(files, excluded, view::for_review)
    }

    fn with_views(
        mut files: Vec<FileDiff>,
        mut excluded: Vec<Excluded>,
        views_of: fn(&[FileDiff], &[Analysis]) -> Vec<View>,
    ) -> Self {
        files.sort_by_cached_key(|file| (purpose::group(&file.path), file.path.clone()));
        excluded.sort_by(|a, b| a.path.cmp(&b.path));

        let (mut analyses, items_by_file): (Vec<_>, Vec<_>) =
            parallel::map(&files, manifest::analyse).into_iter().unzip();
        let mut views = views_of(&files, &analyses);
        let mut items = Vec::new();
        let mut item_ranges = Vec::new();
        let mut summarised = Vec::new();
        for (file, mut own_items) in items_by_file.into_iter().enumerate() {
            if let Some(reason) = views[file].omitted.clone() {
                summarised.push(Summarised { path: files[file].path.clone(), reason });
                own_items = view::fit_items_to_summary(own_items, &mut analyses[file], &mut views[file]);
            }
            item_ranges.push(items.len()..items.len() + own_items.len());
            items.extend(own_items);
        }
        for (number, item) in (1..).zip(&mut items) {
            item.id = ItemId(number);
        }

        // Later entries win: a name means the file that has it now before one that had it.
        let indexed = || files.iter().enumerate();
        let old_names = indexed().filter_map(|(index, file)| match file.status {
            FileStatus::Deleted => Some((file.path.clone(), index)),
            _ => Some((file.renamed_from.clone()?, index)),
        });
        let new_names = indexed()
            .filter(|(_, file)| file.status != FileStatus::Deleted)
            .map(|(index, file)| (file.path.clone(), index));
        Self {
            by_path: Arc::new(old_names.chain(new_names).collect()),
            contents: parallel::map(&files, Content::of).into(),
            files: files.into(),
            analyses: analyses.into(),
            views: views.into(),
            item_ranges: item_ranges.into(),
            manifest: Arc::new(Manifest { items, excluded, summarised }),
        }
    }

    pub fn files(&self) -> &[FileDiff] {
        &self.files
    }

    /// A changed file, by its new name or its old one.
    pub fn file(&self, path: &RepoPath) -> Option<&FileDiff> {
        self.by_path.get(path).map(|&file| &self.files[file])
    }

    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    pub fn content_of(&self, path: &RepoPath) -> Content {
        self.by_path.get(path).map_or(Content::Code, |&file| self.contents[file])
    }

    /// A digest of the whole change, which a rebase or a reformatting leaves unchanged.
    pub fn patch_id(&self) -> String {
        let indices: Vec<usize> = (0..self.files.len()).collect();
        let ids = parallel::map(&indices, |&file| {
            manifest::file_patch_id(&self.files[file], &self.analyses[file], self.items_of(file))
        });
        digest(ids.into_iter().flatten())
    }

    /// Whether models see a summary in the place of some of this file's diff. Its text is then not for them either.
    pub fn is_summarised(&self, path: &RepoPath) -> bool {
        self.by_path.get(path).is_some_and(|&file| self.views[file].omitted.is_some())
    }

    /// Added plus removed lines, without those that are only summarised.
    pub fn lines(&self) -> usize {
        self.manifest.items.iter().map(|item| item.lines).sum()
    }

    fn items_of(&self, file: usize) -> &[Item] {
        &self.manifest.items[self.item_ranges[file].clone()]
    }

    /// Groups `ids` by file, with the files in the order of their first mention. Repeated and unknown ids
    /// are skipped.
    fn select(&self, ids: &[ItemId]) -> Vec<Selection<'_>> {
        let mut selections: Vec<Selection<'_>> = Vec::new();
        let mut positions = HashMap::new();
        for item in ids.iter().filter_map(|&id| self.manifest.item(id)) {
            let file = self.item_ranges.partition_point(|range| range.end < item.id.0 as usize);
            let position = *positions.entry(file).or_insert_with(|| {
                selections.push(Selection { file, diff: &self.files[file], items: Vec::new() });
                selections.len() - 1
            });
            selections[position].items.push(item);
        }
        for selection in &mut selections {
            selection.items.sort_by_key(|item| item.id);
            selection.items.dedup_by_key(|item| item.id);
        }
        selections
    }
}

/// Some of one file's items, in the manifest's order.
struct Selection<'a> {
    file: usize,
    diff: &'a FileDiff,
    items: Vec<&'a Item>,
}

impl Selection<'_> {
    fn ids(&self) -> impl Iterator<Item = ItemId> {
        self.items.iter().map(|item| item.id)
    }

    fn lines(&self) -> usize {
        self.items.iter().map(|item| item.lines).sum()
    }
}
