//! The plain name inside a declarator or a type: `parse` in `*parse(char *text)`, `Stack` in `&Stack<T>`.

use tree_sitter::Node;

use crate::domain::text::{one_line, prefix, shorten};

const MAX_BYTES: usize = 100;

/// The node that holds the name itself.
pub fn name_node(mut node: Node<'_>) -> Node<'_> {
    loop {
        let inner = match node.kind() {
            "generic_type" | "reference_type" | "pointer_type" | "parenthesized_type" | "type" => {
                node.child_by_field_name("type").or_else(|| node.named_child(0))
            }
            "scoped_type_identifier" => node.child_by_field_name("name"),
            "dynamic_type" => node.child_by_field_name("trait"),
            kind if kind.ends_with("_declarator") => node.child_by_field_name("declarator").or_else(|| {
                node.named_children(&mut node.walk()).find(|child| child.kind() != "ms_call_modifier")
            }),
            _ => None,
        };
        match inner {
            Some(inner) => node = inner,
            None => return node,
        }
    }
}

/// `written` on one short line, without quotes and type arguments.
pub fn normalize(written: &str) -> String {
    let written = prefix(written, 10 * MAX_BYTES).trim_matches(['"', '\'']).trim_start_matches(':');
    let (qualified, operator) = written.split_at(written.find("operator").unwrap_or(written.len()));
    // A conversion operator's name comes with its empty parameter list, but `operator()` is a name.
    let operator = match operator.split_once('(') {
        Some((name, _)) if name.trim_end() != "operator" => name,
        _ => operator,
    };
    shorten(&one_line(&(without_type_arguments(qualified) + operator)), MAX_BYTES)
}

fn without_type_arguments(name: &str) -> String {
    // Ruby has methods named `<<` and `<=>`.
    if name.starts_with(['<', '>']) {
        return name.to_owned();
    }
    let mut depth = 0_usize;
    name.chars()
        .filter(|&c| {
            depth += usize::from(c == '<');
            let is_outside = depth == 0;
            depth = depth.saturating_sub(usize::from(c == '>'));
            is_outside
        })
        .collect()
}
