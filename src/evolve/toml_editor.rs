//! Adds to a settings file, and leaves its comments and its layout as they are.

use serde::Serialize;
use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, RawString, Table, TableLike, Value};

const NOT_EDITABLE: &str = "the settings are written in a form that cannot be edited";

pub struct TomlEditor {
    document: DocumentMut,
    /// The comments after the last value. They are placed before any new table, so that they stay with their own table.
    trailing_comments: String,
}

pub struct List<'a>(&'a mut Array);

impl TomlEditor {
    pub fn of(text: &str) -> Result<Self, String> {
        let mut document: DocumentMut = text.parse().map_err(|_| NOT_EDITABLE)?;
        let trailing_comments = raw(Some(document.trailing())).to_owned();
        document.set_trailing("");
        Ok(Self { document, trailing_comments })
    }

    pub fn into_text(self) -> String {
        self.document.to_string() + &self.trailing_comments
    }

    /// A list in `[review]`. A missing list starts with the values `in_force`, since it will replace them.
    pub fn list(&mut self, key: &str, in_force: &[String]) -> Result<List<'_>, String> {
        let new = || {
            let mut list = Array::from_iter(in_force);
            one_value_per_line(&mut list);
            list.into()
        };
        Ok(List(self.review()?.entry(key).or_insert_with(new).as_array_mut().ok_or(NOT_EDITABLE)?))
    }

    pub fn turn_on(&mut self, key: &str) -> Result<(), String> {
        let value = self.review()?.entry(key).or_insert(true.into()).as_value_mut().ok_or(NOT_EDITABLE)?;
        let old = std::mem::replace(value, true.into());
        *value.decor_mut() = old.decor().clone();
        Ok(())
    }

    /// Adds to a list of tables, such as `[[agents]]`.
    pub fn append(&mut self, key: &str, entry: &impl Serialize) -> Result<(), String> {
        let mut table = toml_edit::ser::to_document(entry).map_err(|error| error.to_string())?.into_table();
        if let Some(list) = self.document.get_mut(key).and_then(Item::as_array_mut) {
            List(list).push(table.into_inline_table().into());
            return Ok(());
        }
        table
            .iter_mut()
            .filter_map(|(_, item)| item.as_array_mut())
            .filter(|list| !list.is_empty())
            .for_each(one_value_per_line);
        let table = self.place_at_end(table);
        let tables = self.document.entry(key).or_insert(ArrayOfTables::new().into());
        tables.as_array_of_tables_mut().ok_or(NOT_EDITABLE)?.push(table);
        Ok(())
    }

    fn review(&mut self) -> Result<&mut dyn TableLike, String> {
        if !self.document.contains_key("review") {
            let table = self.place_at_end(Table::new());
            self.document.insert("review", table.into());
        }
        Ok(self.document.get_mut("review").and_then(Item::as_table_like_mut).ok_or(NOT_EDITABLE)?)
    }

    fn place_at_end(&mut self, mut table: Table) -> Table {
        let mut above = std::mem::take(&mut self.trailing_comments).trim_end().to_owned();
        if !above.is_empty() {
            above += "\n\n";
        } else if !self.document.is_empty() {
            above += "\n";
        }
        table.decor_mut().set_prefix(above);
        table.set_position(Some(isize::MAX));
        table.set_implicit(false);
        table
    }
}

impl List<'_> {
    /// Comments in the list are kept, even one about the removed entry.
    pub fn remove(self, name: &str) {
        let has_name = |value: &Value| value.as_str().is_some_and(|it| it.trim().eq_ignore_ascii_case(name));
        while let Some(index) = { self.0.iter().position(has_name) } {
            let removed = self.0.remove(index);
            let around = [raw(removed.decor().prefix()), raw(removed.decor().suffix())];
            let comments: String =
                around.iter().filter(|it| it.contains('#')).map(|it| it.trim_end()).collect();
            let joined = |next: &str| match next.trim_start_matches(' ') {
                _ if comments.is_empty() && index == 0 && !next.contains('\n') => around[0].to_owned(),
                rest if comments.is_empty() || rest.starts_with('\n') => comments.clone() + next,
                _ => format!("{comments}\n{next}"),
            };
            match self.0.get_mut(index) {
                Some(next) => {
                    let prefix = joined(raw(next.decor().prefix()));
                    next.decor_mut().set_prefix(prefix);
                }
                None if around[1].contains('\n') && !around[1].contains('#') => {
                    self.0.set_trailing(joined(around[1]))
                }
                None => self.0.set_trailing(joined(raw(Some(self.0.trailing())))),
            }
        }
    }

    pub fn push(self, mut value: Value) {
        let list = self.0;
        // Without a trailing comma, the text before the closing bracket is stored as the last entry's suffix.
        let mut rest = raw(Some(list.trailing())).to_owned();
        if !list.trailing_comma()
            && let Some(last) = list.iter_mut().last()
        {
            rest.insert_str(0, raw(last.decor().suffix()));
            last.decor_mut().set_suffix("");
        }
        match rest.rsplit_once('\n') {
            Some((comments, before_bracket)) => {
                let last_prefix = list.iter().last().map_or("", |last| raw(last.decor().prefix()));
                let indentation = last_prefix.rsplit_once('\n').map_or("    ", |(_, last_line)| last_line);
                value.decor_mut().set_prefix(format!("{comments}\n{indentation}"));
                list.set_trailing(format!("\n{before_bracket}"));
                list.set_trailing_comma(true);
            }
            None => {
                value.decor_mut().set_prefix(if list.is_empty() { "" } else { " " });
                list.set_trailing(rest);
            }
        }
        list.push_formatted(value);
    }
}

fn one_value_per_line(list: &mut Array) {
    list.iter_mut().for_each(|value| value.decor_mut().set_prefix("\n    "));
    list.set_trailing("\n");
    list.set_trailing_comma(true);
}

fn raw(text: Option<&RawString>) -> &str {
    text.and_then(RawString::as_str).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changed(before: &str, change: impl FnOnce(List)) -> String {
        let mut editor = TomlEditor::of(before).unwrap();
        change(editor.list("agents", &["a".to_owned()]).unwrap());
        editor.into_text()
    }

    #[test]
    fn an_entry_is_added_in_the_manner_of_its_list() {
        let added = |before| changed(before, |list| list.push("z".into()));
        assert_eq!(added("review.agents = ['a'] # all\n"), "review.agents = ['a', \"z\"] # all\n");
        assert_eq!(added("review = { agents = [ 'a' ] }\n"), "review = { agents = [ 'a', \"z\" ] }\n");
        assert_eq!(
            added("review.agents = [\n  'a' # why\n]\n"),
            "review.agents = [\n  'a', # why\n  \"z\",\n]\n"
        );
        assert_eq!(
            added("[gate]\n# approve = true"),
            "[gate]\n# approve = true\n\n[review]\nagents = [\n    \"a\",\n    \"z\",\n]\n"
        );
    }

    #[test]
    fn no_comment_goes_with_an_entry() {
        let before = "review.agents = [\n  'a', # one\n  'b', # two\n  'c' # three\n]\n";
        for name in ["a", "b", "c"] {
            let after = changed(before, |list| list.remove(name));
            let list = &after.parse::<toml::Table>().unwrap()["review"]["agents"];
            assert_eq!(list.as_array().unwrap().len(), 2, "{after}");
            assert!(["# one", "# two", "# three"].iter().all(|comment| after.contains(comment)), "{after}");
        }
        assert_eq!(
            changed("review.agents = ['a', 'b']\n", |list| list.remove("a")),
            "review.agents = ['b']\n"
        );
    }
}
