//! Divides a large change into modules: first by package and folder, then merging those that depend on each other
//! heavily.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use super::references::{Index, Uses};
use crate::change::purpose::{self, Purpose, is_listed};
use crate::change::{Change, Selection};
use crate::domain::ItemId;

/// Less than this is not worth an agent of its own.
const MIN_MODULE_LINES: usize = 200;
/// Folders that hold modules rather than being one.
const CONTAINERS: &str = "app apps cmd com components crates internal java kotlin lib libs main modules org \
    packages pkg plugins projects services source src";
/// Use is heavy if it is in one line out of this many, or in half the files.
const HEAVY_LINE_RATIO: usize = 50;
/// Using fewer of a module's names is calling a helper, however often it is done.
const MIN_HEAVY_NAMES: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Module {
    pub name: String,
    pub items: Vec<ItemId>,
    pub lines: usize,
}

pub struct Partition {
    pub modules: Vec<Module>,
    /// How many of them are code of real size.
    pub independent: usize,
}

type Files<'a> = Vec<&'a Selection<'a>>;

struct Group<'a> {
    folder: &'a str,
    files: Files<'a>,
}

/// `None` unless at least two modules of real size are independent.
pub fn find<'a>(change: &'a Change, files: &'a [Selection<'a>]) -> Option<Partition> {
    let with_purpose = |wanted| files.iter().filter(move |file| purpose::of(&file.diff.path) == wanted);
    let (groups, small): (Vec<_>, Vec<_>) =
        by_folder(change, with_purpose(Purpose::Code).collect()).into_iter().partition(Group::is_sizeable);
    let index = Index::new(change, groups.iter().chain(&small).map(|group| group.files.as_slice()));
    let leaders = join(&groups, &index);

    let mut modules: BTreeMap<usize, (Vec<&str>, Files<'a>)> = BTreeMap::new();
    for (group, &leader) in groups.iter().zip(&leaders) {
        let (folders, files) = modules.entry(leader).or_default();
        folders.push(group.folder);
        files.extend(&group.files);
    }
    let independent = modules.len();
    if independent < 2 {
        return None;
    }

    // Small groups, tests and documents are added to a module afterwards, so they never cause two modules to merge.
    let others = [Purpose::Test, Purpose::Documentation].into_iter().flat_map(with_purpose);
    let mut rest = Vec::new();
    for files in small.into_iter().map(|group| group.files).chain(others.map(|file| vec![file])) {
        let closest_group =
            closest_group(&files, &groups, &index).and_then(|group| modules.get_mut(&leaders[group]));
        closest_group.map_or(&mut rest, |(_, files)| files).extend(files);
    }

    let mut modules: Vec<_> = modules
        .into_values()
        .map(|(folders, files)| (name(&folders), files))
        .chain([("other files".to_owned(), rest)])
        .chain([("CI and packaging".to_owned(), with_purpose(Purpose::CiAndPackaging).collect())])
        .filter(|(_, files)| !files.is_empty())
        .map(|(name, files)| {
            let mut items: Vec<_> = files.iter().flat_map(|file| file.ids()).collect();
            items.sort_unstable();
            Module { name, items, lines: lines(&files) }
        })
        .collect();
    modules.sort_by_key(|module| (Reverse(module.lines), module.items.first().copied()));
    Some(Partition { modules, independent })
}

/// Descends into folders that only contain modules, and into any folder that is the only one with enough changed lines.
fn by_folder<'a>(change: &Change, files: Files<'a>) -> Vec<Group<'a>> {
    let manifests = change.files.iter().filter(|file| purpose::marks_package(&file.path));
    let packages: HashSet<_> = manifests.map(|file| file.path.folder()).collect();
    let above_packages: HashSet<_> = packages
        .iter()
        .flat_map(|folder| folder.match_indices('/').filter_map(|(end, _)| folder.get(..end)))
        .collect();
    let is_container = |folder: &str| {
        let name = folder.rsplit('/').next().unwrap_or(folder);
        !packages.contains(folder) && (is_listed(CONTAINERS, name) || above_packages.contains(folder))
    };

    let mut groups = Vec::new();
    let mut to_open = vec![Group { folder: "", files }];
    while let Some(parent) = to_open.pop() {
        for child in parent.children() {
            let opens = child.folder != parent.folder && is_container(child.folder);
            if opens { to_open.push(child) } else { groups.push(child) }
        }
        let mut sizeable = (0..groups.len()).filter(|&index| groups[index].is_sizeable());
        if to_open.is_empty()
            && let (Some(only), None) = (sizeable.next(), sizeable.next())
            && groups[only].files.iter().any(|file| file.diff.path.folder() != groups[only].folder)
        {
            to_open.push(groups.swap_remove(only));
        }
    }
    groups.sort_by_key(|group| group.folder);
    groups
}

impl<'a> Group<'a> {
    fn is_sizeable(&self) -> bool {
        lines(&self.files) >= MIN_MODULE_LINES
    }

    /// A group for each folder directly inside, and one for the files beside those.
    fn children(&self) -> impl Iterator<Item = Self> + use<'a> {
        let mut children: BTreeMap<&'a str, Files<'a>> = BTreeMap::new();
        for &file in &self.files {
            let folder = file.diff.path.folder();
            let end = folder.match_indices('/').map(|(end, _)| end).find(|&end| end > self.folder.len());
            children.entry(end.and_then(|end| folder.get(..end)).unwrap_or(folder)).or_default().push(file);
        }
        children.into_iter().map(|(folder, files)| Self { folder, files })
    }

    fn uses_heavily(&self, uses: &Uses<'_>) -> bool {
        uses.lines * HEAVY_LINE_RATIO >= lines(&self.files) || uses.files * 2 >= self.files.len()
    }
}

/// For each group, the first of those that it is joined with. Two are joined if each makes much use of the
/// other, or if one uses only the other and is its only user. So neither a library that several use, nor a
/// program that uses several libraries, makes them all one.
fn join<'a>(groups: &[Group<'a>], index: &Index<'a>) -> Vec<usize> {
    let mut much_used = BTreeMap::new();
    let (mut users, mut libraries) = (vec![0; groups.len()], vec![0; groups.len()]);
    for (user, group) in groups.iter().enumerate() {
        let others =
            index.uses(&group.files).into_iter().filter(|&(used, _)| used != user && used < groups.len());
        for (used, uses) in others.filter(|(_, uses)| group.uses_heavily(uses)) {
            much_used.insert((used, user), uses.names.len());
            users[used] += 1;
            libraries[user] += 1;
        }
    }

    let mut leaders: Vec<_> = (0..groups.len()).collect();
    for (&(used, user), &names) in &much_used {
        let is_exclusive = users[used] == 1 && libraries[user] == 1;
        let is_mutual = much_used.get(&(user, used)).is_some_and(|&back| names + back >= MIN_HEAVY_NAMES);
        if leaders[user] != leaders[used] && (is_mutual || is_exclusive && names >= MIN_HEAVY_NAMES) {
            let (kept, merged) = (leaders[user].min(leaders[used]), leaders[user].max(leaders[used]));
            leaders.iter_mut().filter(|leader| **leader == merged).for_each(|leader| *leader = kept);
        }
    }
    leaders
}

/// The group that `files` use most, or else the one in whose folder they lie.
fn closest_group<'a>(files: &Files<'a>, groups: &[Group<'a>], index: &Index<'a>) -> Option<usize> {
    let used = index.uses(files).into_iter().filter(|&(group, _)| group < groups.len());
    used.max_by_key(|(_, uses)| uses.lines).map(|(group, _)| group).or_else(|| {
        let path = &files.first()?.diff.path;
        groups.iter().rposition(|group| !group.folder.is_empty() && path.is_under(group.folder))
    })
}

fn lines(files: &Files<'_>) -> usize {
    files.iter().map(|file| file.lines()).sum()
}

fn name(folders: &[&str]) -> String {
    let shown = |folder: &&str| {
        if folder.is_empty() { "top level".to_owned() } else { folder.escape_debug().to_string() }
    };
    match folders {
        [first, _, _, _, ..] => format!("{} and {} more", shown(first), folders.len() - 1),
        _ => folders.iter().map(shown).collect::<Vec<_>>().join(" + "),
    }
}
