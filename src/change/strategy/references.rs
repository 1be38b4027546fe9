//! How much the changed code in one group of files uses what another group defines.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::change::context::{identifiers, own_name};
use crate::change::{Change, Selection};
use crate::domain::Side;

/// Shorter names are too often the same by chance.
const MIN_NAME_BYTES: usize = 4;

/// The uses that some files make of one other group.
#[derive(Default)]
pub struct Uses<'a> {
    pub names: HashSet<&'a str>,
    pub lines: usize,
    pub files: usize,
}

/// The group that defines each name. A name that several groups define points to none of them.
pub struct Index<'a>(HashMap<&'a str, Option<usize>>);

impl<'a> Index<'a> {
    pub fn new<'s>(change: &'a Change, groups: impl Iterator<Item = &'s [&'s Selection<'a>]>) -> Self
    where
        'a: 's,
    {
        let mut defining_groups = HashMap::new();
        for (group, files) in groups.enumerate() {
            for name in files.iter().flat_map(|file| exported_names(change, file)) {
                let defining_group = defining_groups.entry(name).or_insert(Some(group));
                *defining_group = defining_group.filter(|&defining_group| defining_group == group);
            }
        }
        Self(defining_groups)
    }

    /// By the group that is used, which may be the files' own.
    pub fn uses(&self, files: &[&Selection<'a>]) -> BTreeMap<usize, Uses<'a>> {
        let mut uses: BTreeMap<usize, Uses<'a>> = BTreeMap::new();
        for file in files {
            let mut last_lines = HashMap::new();
            for (number, line) in file.diff.lines().enumerate() {
                for name in identifiers(&line.text) {
                    let Some(&Some(group)) = self.0.get(name) else { continue };
                    let uses = uses.entry(group).or_default();
                    let last_line = last_lines.insert(group, number);
                    uses.names.insert(name);
                    uses.lines += usize::from(last_line != Some(number));
                    uses.files += usize::from(last_line.is_none());
                }
            }
        }
        uses
    }
}

/// The names by which other files can refer to this one: its stem, its functions and its types. Members
/// are left out, since without types `close` could be anyone's.
fn exported_names<'a>(change: &'a Change, file: &Selection<'a>) -> impl Iterator<Item = &'a str> + use<'a> {
    let analysis = &change.analyses[file.file];
    let definitions = [Side::Old, Side::New].into_iter().flat_map(|side| &analysis.outline(side).definitions);
    definitions
        .filter(|definition| definition.is_top_level)
        .map(|definition| own_name(&definition.name))
        .chain(file.diff.path.file_name().split('.').next())
        .filter(|name| name.len() >= MIN_NAME_BYTES)
}
