//! Tables whose columns line up, so that they read well as Markdown and as text.

/// The first row is the heading. Cells are Markdown on one line.
pub fn table(rows: &[Vec<String>]) -> String {
    // A pipe ends a cell even inside a code span.
    let escape = |cell: &String| cell.replace("\\|", "|").replace('|', "\\|");
    let rows: Vec<Vec<_>> = rows.iter().map(|row| row.iter().map(escape).collect()).collect();
    let mut lines: Vec<_> = aligned(&rows, " | ").into_iter().map(|line| format!("| {line} |")).collect();
    lines.insert(1.min(lines.len()), "|---".repeat(rows.first().map_or(0, Vec::len)) + "|");
    lines.join("\n")
}

pub(super) fn aligned(rows: &[Vec<String>], gap: &str) -> Vec<String> {
    let width = |column: usize| rows.iter().filter_map(|row| Some(row.get(column)?.chars().count())).max();
    let widths: Vec<_> = (0..).map_while(width).collect();
    let line = |row: &Vec<String>| {
        row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}")).collect::<Vec<_>>().join(gap)
    };
    rows.iter().map(line).collect()
}
