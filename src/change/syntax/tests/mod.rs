mod languages;

use super::*;

fn outline(path: &str, text: &str) -> String {
    let found = definitions(&RepoPath::new(path), text);
    found.iter().map(|it| format!("{} {:?} {}\n", it.lines, it.kind, it.name)).collect()
}

fn errors(path: &str, text: &str) -> usize {
    Source::parse(&RepoPath::new(path), text).unwrap().errors()
}

#[test]
fn a_script_is_known_by_its_first_line() {
    assert_eq!(outline("bin/tool", "#!/usr/bin/env python3\n\ndef main(): ...\n"), "3 Function main\n");
    assert_eq!(outline("bin/tool", "#!/bin/sh\nmain() { :; }\n"), "");
}

#[test]
fn line_endings_and_a_byte_order_mark_change_nothing() {
    let text = "# One.\ndef one():\n    pass\n\ndef two():\n    pass";
    assert_eq!(outline("a.py", &format!("\u{feff}{}", text.replace('\n', "\r\n"))), outline("a.py", text));
}

#[test]
fn a_broken_definition_is_kept_only_if_its_end_is_sure() {
    let odd_macro = "int sum(void) {\n  FOR_EACH(int, a, b c) x;\n}\n";
    assert_eq!(outline("a.c", odd_macro), "1-3 Function sum\n");
    let unclosed = "fn whole() {}\nfn open() {\n    if a {\n}\nfn swallowed() {}\n    fn whose() {}\n";
    assert_eq!(outline("a.rs", unclosed), "1 Function whole\n5 Function swallowed\n");
}

#[test]
fn a_broken_class_does_not_own_what_follows_it() {
    let text = "namespace {
class Limiter {
  Limiter(int max)
      :
#if !defined(NDEBUG)
        max_(max),
#endif
        left_(max) {
    check(max);
  }
};
int after() {
  return 1;
}
}
";
    assert!(outline("a.cc", text).ends_with("12-14 Function after\n"), "{}", outline("a.cc", text));
}

#[test]
fn deep_and_tangled_text_is_survived() {
    let nested = format!("{}{}", "function f() {\n".repeat(10_000), "}\n".repeat(10_000));
    let source = Source::parse(&RepoPath::new("a.js"), &nested).unwrap();
    assert_eq!(source.outline().definitions.len(), 16);
    assert_eq!(source.tokens().unwrap().concat().len(), 60_000);

    assert_eq!(outline("a.py", &"(".repeat(20_000)), "");
    assert!(Source::parse(&RepoPath::new("a.py"), &"#".repeat(source::MAX_BYTES + 1)).is_none());
}

#[test]
fn errors_include_indentation_that_python_refuses() {
    assert_eq!(errors("a.py", "def f():\n    a = 1; b = 2\n  # note\n    if a: pass\n"), 0);
    for text in ["def f():\nreturn 1\n", "def f():\n    a\n      b\n", "a\n  b\n", "def f(:\n    a\n"] {
        assert_ne!(errors("a.py", text), 0, "{text}");
    }
    assert_ne!(errors("a.rs", "fn f() { let a = 1 }"), 0);
}

#[test]
fn here_documents_hide_no_code_and_define_none() {
    let text = "class <<self
  # Like <<~SQL below.
  def query(a)
    run(<<~SQL.strip, <<-'THE END')
      def inside; end
    SQL
      end
    THE END
    a <<b
  end
end
";
    assert_eq!(outline("a.rb", text), "2-10 Function query\n");
    assert_eq!(errors("a.rb", text), 0);
}

#[test]
fn text_that_would_overrun_a_scanner_is_survived() {
    let levels = |indent: &str| (0..600).map(|it| indent.repeat(it) + "if 'a':\n").collect::<String>();
    assert_eq!(outline("a.py", &levels(" ")), "");
    assert_eq!(outline("a.py", &levels(" \\\n")), "");

    let name = "A".repeat(300);
    assert_eq!(outline("a.rb", &format!("def f\n  <<{name}\n{name}\nend\n")), "1-4 Function f\n");
    assert_eq!(outline("a.rb", &format!("a(<<{name})")), "");
    assert_eq!(outline("a.rb", &format!("{}<<NAME", "\"#{".repeat(203))), "");
}
