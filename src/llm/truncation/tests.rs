use super::*;

/// A prompt of this many words, which is as many tokens.
fn prompt(words: usize) -> LowerBound {
    let mut bound = LowerBound::default();
    bound.add_text(&" word".repeat(words));
    bound
}

fn count(tokens: u64) -> PromptCount {
    PromptCount { model: "local".to_owned(), tokens }
}

#[test]
fn a_count_below_what_the_text_needs_is_truncation() {
    assert!(prompt(6000).is_truncated(&count(4096), false));
    assert!(prompt(6000).is_truncated(&count(5500), false));
    assert!(!prompt(6000).is_truncated(&count(6000), true));
}

#[test]
fn a_count_at_a_usual_context_size_or_from_an_exact_server_gets_no_margin() {
    assert!(prompt(4200).is_truncated(&count(4095), false));
    assert!(prompt(4200).is_truncated(&count(4050), true));
    assert!(!prompt(4200).is_truncated(&count(4050), false));
    assert!(!prompt(3900).is_truncated(&count(4096), true));
}

#[test]
fn text_that_tokenizes_well_needs_few_tokens() {
    assert_eq!(fewest_tokens(&format!("{}\n{}x\n", "-".repeat(100), " ".repeat(80)).repeat(100)), 300);
    assert_eq!(fewest_tokens(&"─".repeat(5000)), 1);
    assert_eq!(fewest_tokens(&"close();\r\n\r\n".repeat(100)), 200);
}

#[test]
fn dense_text_needs_no_more_than_a_gateways_estimate() {
    assert_eq!(fewest_tokens(&"0,".repeat(2000)), 1000);
}

#[test]
fn a_count_must_grow_with_the_conversation() {
    let mut bound = prompt(2000);
    bound.add_answer(Some(count(3900)), 50);
    bound.add_text(&" word".repeat(600));

    assert!(bound.is_truncated(&count(4000), false));
    assert!(!bound.is_truncated(&count(4550), false));
    assert!(!bound.is_truncated(&PromptCount { model: "fallback".to_owned(), tokens: 2700 }, false));
}

#[test]
fn the_same_count_twice_is_truncation_however_little_was_added() {
    let mut bound = prompt(2000);
    bound.add_answer(Some(count(3000)), 50);

    assert!(bound.is_truncated(&count(3000), false));
}

#[test]
fn a_server_may_drop_earlier_thinking() {
    let mut bound = prompt(2000);
    bound.add_answer(Some(count(2500)), 9000);
    bound.add_answer(Some(count(11_600)), 20);
    bound.add_text("Call a tool.");

    assert!(!bound.is_truncated(&count(2650), false));
}
