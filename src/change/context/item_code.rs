//! What the ledger stores for each manifest item: its surrounding code, which a rebase can change without changing the
//! item's patch, and its edits, which a push can revert.

use std::collections::{BTreeSet, HashMap};

use super::affects_behaviour;
use crate::change::manifest::is_plain_edit;
use crate::change::purpose::is_listed;
use crate::change::{Change, Content, Definition, parallel};
use crate::domain::text::{one_line, short_digest};
use crate::domain::{Item, ItemKind, LineKind, Side};

/// These hold no functions, so the base's edits elsewhere in them are no reason to review them again.
const SETTINGS_EXTENSIONS: &str = "cfg csproj ini json jsonc md mod properties toml txt xml yaml yml";
/// Where no parser finds definitions, the largest indented block up to this length counts as one.
const MAX_BLOCK_LINES: usize = 80;
const MAX_DECORATORS: usize = 10;

#[derive(Clone, Default)]
pub struct ItemCode {
    /// The lines of the new file that give the item its context.
    pub code: String,
    /// A sorted fingerprint of each line that it adds or removes, and of a change to its file's name or mode.
    pub edits: Vec<u32>,
}

impl Change {
    /// One for each item of the manifest, in its order.
    pub fn code_of_items(&self) -> Vec<ItemCode> {
        let indices: Vec<usize> = (0..self.files.len()).collect();
        parallel::map(&indices, |&index| self.code_of_file(index)).into_iter().flatten().collect()
    }

    fn code_of_file(&self, index: usize) -> Vec<ItemCode> {
        let file = &self.files[index];
        let items = self.items_of(index);
        let mut codes = vec![ItemCode::default(); items.len()];
        let records_edits = affects_behaviour(&file.path);
        if records_edits && !is_plain_edit(file) {
            codes[0].edits.push(short_digest(["file"]));
        }
        if self.content_of(&file.path) != Content::Code {
            return codes;
        }

        // For each item, the lines of the new file that it adds, or after which it removes some.
        let mut places = vec![BTreeSet::new(); items.len()];
        let mut latest = 0;
        for (line, owner) in file.lines().zip(&self.analyses[index].owners) {
            latest = line.new.unwrap_or(latest);
            let Some(owner) = owner.map(|owner| owner as usize).filter(|&owner| owner < items.len()) else {
                continue;
            };
            if line.text.trim().is_empty() {
                continue;
            }
            places[owner].insert(latest);
            if records_edits {
                let sign = if line.kind == LineKind::Added { "+" } else { "-" };
                codes[owner].edits.push(short_digest([sign, &one_line(&line.text)]));
            }
        }

        let lines: Vec<&str> = file.new_text.as_deref().unwrap_or_default().lines().collect();
        let outline = self.analyses[index].outline(Side::New);
        let definitions = Definitions::new(&outline.definitions, outline.innermost());
        let is_settings = file.path.extension().is_some_and(|it| is_listed(SETTINGS_EXTENSIONS, it));
        for ((item, places), code) in items.iter().zip(&places).zip(&mut codes) {
            let numbers: BTreeSet<u32> = match item.kind {
                ItemKind::File if is_settings => BTreeSet::new(),
                ItemKind::File => {
                    let numbers = places.iter().flat_map(|&place| block_around(&lines, place));
                    numbers.filter(|&number| (definitions.innermost)(number).is_none()).collect()
                }
                _ => definitions.lines_of(item, places),
            };
            let texts = numbers.into_iter().filter_map(|number| lines.get((number as usize).checked_sub(1)?));
            let texts: Vec<_> = texts.map(|line| line.trim_end()).filter(|line| !line.is_empty()).collect();
            code.code = texts.join("\n");
            code.edits.sort_unstable();
        }
        codes
    }
}

struct Definitions<'a, F> {
    all: &'a [Definition],
    innermost: F,
    by_name: HashMap<&'a str, Vec<usize>>,
    /// For each of `all`, the one directly around it.
    owners: Vec<Option<usize>>,
}

impl<'a, F: Fn(u32) -> Option<usize>> Definitions<'a, F> {
    fn new(all: &'a [Definition], innermost: F) -> Self {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        let mut owners = Vec::new();
        let mut open: Vec<usize> = Vec::new();
        for (index, definition) in all.iter().enumerate() {
            by_name.entry(definition.name.as_str()).or_default().push(index);
            open.retain(|&owner| {
                all[owner].lines.end >= definition.lines.end && !all[owner].lines.eq(&definition.lines)
            });
            owners.push(open.last().copied());
            open.push(index);
        }
        Self { all, innermost, by_name, owners }
    }

    /// A function whole, or a class without its members, and the decorators and heading of whatever owns it.
    fn lines_of(&self, item: &Item, places: &BTreeSet<u32>) -> BTreeSet<u32> {
        let name = item.symbol.as_deref().unwrap_or_default();
        // Overloads share a name, so the item's own lines decide.
        let edited =
            places.iter().filter_map(|&line| (self.innermost)(line)).find(|&it| self.all[it].name == name);
        let Some(index) = edited.or_else(|| self.by_name.get(name)?.first().copied()) else {
            return BTreeSet::new();
        };
        let definition = &self.all[index];
        let is_function = matches!(definition.kind, ItemKind::Function | ItemKind::Method);
        let own = (definition.lines.start..=definition.lines.end)
            .filter(|&line| is_function || (self.innermost)(line) == Some(index));
        let owners = std::iter::successors(self.owners[index], |&owner| self.owners[owner]);
        own.chain(owners.flat_map(|owner| self.all[owner].lines.start..=self.all[owner].heading)).collect()
    }
}

/// The numbers of the lines of the indented block around line `place`, with its heading and decorators.
fn block_around(lines: &[&str], place: u32) -> impl Iterator<Item = u32> + use<> {
    // A blank line belongs to whatever block it lies in.
    let indent = |index: usize| match lines.get(index) {
        Some(line) if line.trim().is_empty() => usize::MAX,
        Some(line) => line.len() - line.trim_start().len(),
        None => 0,
    };
    let start = (place as usize).saturating_sub(1);
    let (mut first, mut last) = (start, start);
    let mut heading = Some(start);
    while let Some(index) = heading {
        let body =
            (index + 1..).take(MAX_BLOCK_LINES).take_while(|&below| indent(below) > indent(index)).count();
        if body == MAX_BLOCK_LINES || index + body < start {
            break;
        }
        (first, last) = (index, index + body);
        let above = (0..index).rev().take(if indent(index) == 0 { 0 } else { MAX_BLOCK_LINES });
        heading = above.into_iter().find(|&above| indent(above) < indent(index));
    }
    let is_decorator = |&index: &usize| {
        let line = lines.get(index).map_or("", |line| line.trim_start());
        line.starts_with('@') || line.starts_with("#[")
    };
    first -= (0..first).rev().take(MAX_DECORATORS).take_while(is_decorator).count();
    (first..=last).map(|index| index as u32 + 1)
}
