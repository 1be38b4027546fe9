//! Gives a fix the indentation of its file. Models often write spaces for tabs, or leave out the first line's.

const TAB_WIDTHS: [usize; 3] = [2, 4, 8];

/// `new` as it should replace `old` in `file`. `None` if its indentation is wrong and cannot be corrected safely.
pub fn reindent(file: &str, old: &[&str], new: &[&str], is_indentation_syntax: bool) -> Option<Vec<String>> {
    let same_start = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let is_new = |line: &&str| !line.trim().is_empty() && !old.contains(line);
    let written: Vec<&str> = new.iter().copied().filter(is_new).collect();
    // The first line that the fix rewrites, and what it becomes.
    let first = old.get(same_start).copied().zip(new.get(same_start).copied().filter(is_new));

    let conversion = Conversion::needed(file, old, &written, first);
    let convert = |line: &str| match conversion {
        Some(conversion) if is_new(&line) => conversion.apply(line),
        _ => line.to_owned(),
    };
    let mut lines: Vec<String> = new.iter().map(|line| convert(line)).collect();

    if let Some((was, is)) = first
        && indentation(is).is_empty()
        && !indentation(was).is_empty()
        && !was.trim().is_empty()
    {
        if !is_indentation_syntax {
            let same_end = old[same_start..].iter().rev().zip(new[same_start..].iter().rev());
            let end = new.len() - same_end.take_while(|(a, b)| a == b).count();
            restore(&mut lines[same_start..end], indentation(was));
        } else if was.trim() != is.trim() {
            // Removing the indentation may be the fix, but together with another edit it may be a mistake.
            return None;
        }
    }

    // Inside a string, indentation is part of the value.
    let spans_lines =
        |text: &&str| text.matches('`').count() % 2 == 1 || text.contains("\"\"\"") || text.contains("'''");
    let is_corrected = !lines.iter().eq(new);
    (!is_corrected || !new.iter().any(spans_lines)).then_some(lines)
}

/// Indents the first line, and the others too unless they are indented already.
fn restore(lines: &mut [String], missing: &str) {
    let only_first_lacks_it = lines.iter().skip(1).all(|line| line.is_empty() || line.starts_with(missing));
    let count = if only_first_lacks_it { 1 } else { lines.len() };
    for line in lines.iter_mut().take(count).filter(|line| !line.is_empty()) {
        line.insert_str(0, missing);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    Tabs,
    Spaces,
}

impl Style {
    /// A single space is not indentation, but the alignment of a block comment.
    fn of(line: &str) -> Option<Self> {
        if line.starts_with('\t') { Some(Self::Tabs) } else { line.starts_with("  ").then_some(Self::Spaces) }
    }

    fn most_used<'a>(lines: impl Iterator<Item = &'a str>) -> Option<Self> {
        let (tabs, spaces): (Vec<_>, Vec<_>) = lines.filter_map(Self::of).partition(|it| *it == Self::Tabs);
        if tabs.len() >= spaces.len() { tabs.first() } else { spaces.first() }.copied()
    }
}

#[derive(Clone, Copy)]
struct Conversion {
    to: Style,
    tab_width: usize,
}

impl Conversion {
    /// A fix that uses the file's style on any line of its own is taken to use the other on purpose.
    fn needed(file: &str, old: &[&str], written: &[&str], first: Option<(&str, &str)>) -> Option<Self> {
        let to = Style::most_used(old.iter().copied()).or_else(|| Style::most_used(file.lines()))?;
        if written.iter().any(|line| Style::of(line) == Some(to)) {
            return None;
        }
        let tab_width = |(was, is): (&str, &str)| {
            let (tabs, spaces) = if to == Style::Tabs { (was, is) } else { (is, was) };
            TAB_WIDTHS
                .into_iter()
                .find(|width| leading(tabs, '\t') > 0 && leading(tabs, '\t') * width == leading(spaces, ' '))
        };
        let mut kept =
            written.iter().filter_map(|is| Some((*old.iter().find(|was| was.trim() == is.trim())?, *is)));
        let spaced = if to == Style::Tabs { written } else { old };
        let usual = if spaced.iter().any(|line| leading(line, ' ') % 4 == 2) { 2 } else { 4 };
        let tab_width = first.and_then(tab_width).or_else(|| kept.find_map(tab_width)).unwrap_or(usual);
        Some(Self { to, tab_width })
    }

    fn apply(self, line: &str) -> String {
        match self.to {
            Style::Tabs => {
                let spaces = leading(line, ' ');
                let (tabs, rest) = (spaces / self.tab_width, spaces % self.tab_width);
                ["\t".repeat(tabs).as_str(), &" ".repeat(rest), line.trim_start_matches(' ')].concat()
            }
            Style::Spaces => " ".repeat(leading(line, '\t') * self.tab_width) + line.trim_start_matches('\t'),
        }
    }
}

fn leading(line: &str, character: char) -> usize {
    line.len() - line.trim_start_matches(character).len()
}

fn indentation(line: &str) -> &str {
    line.strip_suffix(line.trim_start_matches([' ', '\t'])).unwrap_or_default()
}
