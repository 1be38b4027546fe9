use super::*;
use crate::domain::verdict::Conclusion;
use crate::domain::verdict::{Gate, Recommendation};
use crate::domain::{Category, Cause, Coverage, Depth, Location, RepoPath, Review, Summarised, Verification};

fn finding(line: u32, severity: Severity) -> Finding {
    let (path, lines) = (RepoPath::new("src/app.py"), LineRange { start: line, end: line + 1 });
    let quote = format!("step({line})");
    Finding {
        id: FindingId::of(&path, None, &quote, 0),
        location: Location {
            path,
            side: Side::New,
            lines,
            symbol: None,
            quote,
            touches_change: true,
            anchor: Some(lines),
        },
        severity,
        category: Category::Defect,
        title: format!("Step {line} fails"),
        body: format!("The reason for {line} is this."),
        status: Verification::Confirmed,
        pre_existing: false,
        verification: String::new(),
        fix: None,
        found_by: Vec::new(),
        rule: None,
    }
}

fn complete(findings: Vec<Finding>) -> Review {
    Review {
        findings,
        coverage: Coverage { total: 1, covered: 1, ..Coverage::default() },
        ..Review::default()
    }
}

fn plan(review: Review, gate: Gate) -> Plan {
    let links = Links::to("https://github.com/acme/shop".to_owned());
    Plan::new(Report::new(review, gate), links, "1")
}

fn review_of(findings: Vec<Finding>) -> PlannedReview {
    plan(complete(findings), Gate::default()).review(&History::default(), false).unwrap()
}

fn first_lines(review: &PlannedReview) -> Vec<u32> {
    review.comments.iter().map(|comment| comment.lines.start).collect()
}

#[test]
fn only_serious_findings_that_count_and_have_an_anchor_go_inline() {
    let mut unanchored = finding(50, Severity::Critical);
    unanchored.location.anchor = None;
    let review = review_of(vec![
        finding(10, Severity::Important),
        finding(20, Severity::Suggestion),
        Finding { pre_existing: true, ..finding(30, Severity::Critical) },
        Finding { status: Verification::Uncertain, ..finding(40, Severity::Critical) },
        unanchored,
    ]);

    assert_eq!(first_lines(&review), [10]);
    assert!(Marker::finding(&finding(10, Severity::Important).id).ends(&review.comments[0].body));
    for line in [10, 20, 30, 40, 50] {
        let reason = format!("The reason for {line} ");
        assert_eq!(review.body.contains(&reason), line != 10, "{}", review.body);
        assert!(review.whole_body.contains(&reason), "{}", review.whole_body);
    }
}

#[test]
fn the_twenty_most_severe_go_inline_and_the_rest_in_the_body() {
    let mut findings: Vec<_> = (1..=20).map(|line| finding(line, Severity::Important)).collect();
    findings.push(finding(99, Severity::Critical));

    let review = review_of(findings);

    assert_eq!(first_lines(&review), [99].into_iter().chain(1..=19).collect::<Vec<_>>());
    assert!(review.body.contains("The reason for 20 "));
}

#[test]
fn a_fix_is_suggested_only_on_exactly_its_lines() {
    let suggests = |change: fn(&mut Location)| {
        let mut finding = Finding { fix: Some("fixed()".to_owned()), ..finding(10, Severity::Critical) };
        change(&mut finding.location);
        review_of(vec![finding]).comments[0].body.contains("```suggestion")
    };
    assert!(suggests(|_| ()));
    assert!(!suggests(|location| location.anchor = Some(LineRange { start: 10, end: 10 })));
    assert!(!suggests(|location| location.side = Side::Old));
}

#[test]
fn everything_fits_however_long_the_findings_and_the_notes() {
    let huge = |line| Finding {
        title: "題".repeat(2000),
        body: "🧨é".repeat(12_000),
        ..finding(line, Severity::Critical)
    };
    let plan = plan(complete((1..=25).map(huge).collect()), Gate::default());

    let check = plan.check_output(&vec!["語".repeat(3000); 3]);
    assert!(check.summary.len() <= MAX_BODY_BYTES && check.title.len() <= MAX_TITLE_BYTES);
    let review = plan.review(&History::default(), false).unwrap();
    assert!(review.comments.iter().all(|comment| comment.body.len() <= MAX_EDITED_COMMENT_BYTES));
    for body in [review.body, review.whole_body] {
        assert!(body.len() <= MAX_BODY_BYTES && plan.marker.ends(&body));
    }
}

#[test]
fn a_block_is_lifted_only_by_a_complete_review_or_by_advisory_mode() {
    let (blocking, advisory) = (Gate::default(), Gate { mode: Mode::Advisory, ..Gate::default() });
    let blocked = || complete(vec![finding(1, Severity::Critical)]);
    assert!(plan(complete(Vec::new()), blocking).lifts_block());
    assert!(plan(blocked(), advisory).lifts_block());
    assert!(!plan(blocked(), blocking).lifts_block());
    assert!(!plan(Review::stopped(Cause::Deadline, "Time ran out."), blocking).lifts_block());
}

#[test]
fn suggestions_that_count_come_first_and_defects_before_improvements() {
    let suggestion = |line| finding(line, Severity::Suggestion);
    let mut findings = vec![
        Finding { pre_existing: true, ..suggestion(1) },
        Finding { category: Category::Improvement, ..suggestion(2) },
        Finding { category: Category::Improvement, ..suggestion(3) },
    ];
    findings.extend((4..=7).map(suggestion));
    let plan = plan(complete(findings), Gate { block_on: Severity::Suggestion, ..Gate::default() });
    let order = |text: &str| {
        let mut lines: Vec<_> =
            (1..=7).filter(|line| text.contains(&format!("reason for {line} "))).collect();
        lines.sort_by_key(|line| text.find(&format!("reason for {line} ")));
        lines
    };

    let body = plan.review(&History::default(), false).unwrap().body;

    let (shown, folded) = body.split_once("<summary>2 more suggestions (1 blocking)</summary>").unwrap();
    assert_eq!((order(shown), order(folded)), (vec![4, 5, 6, 7, 2], vec![3, 1]));
    assert_eq!(order(&render::terminal(&plan.report)), [4, 5, 6, 7, 2, 3, 1]);
}

#[test]
fn a_change_with_a_summarised_file_passes_and_is_never_approved() {
    let file = Summarised { path: RepoPath::new("data/rows.csv"), reason: "9000 removed rows".to_owned() };
    for findings in [vec![], vec![finding(1, Severity::Suggestion)], vec![finding(1, Severity::Important)]] {
        let review = Review { summarised: vec![file.clone()], ..complete(findings) };
        let plan = plan(review, Gate { approve: true, ..Gate::default() });

        let review = plan.review(&History::default(), false).unwrap();
        let (conclusion, check) = (plan.report.conclusion(), plan.check_output(&[]));

        assert_eq!((review.event, conclusion), (ReviewEvent::Comment, Conclusion::Success));
        assert_eq!(plan.report.recommendation, Recommendation::NeedsDiscussion);
        assert!(review.body.contains("check the 1 file that the review only summarised"), "{}", review.body);
        for text in [review.body, check.summary, render::terminal(&plan.report)] {
            assert!(text.contains("Only summarised") && text.contains(": 9000 removed rows"), "{text}");
            assert!(!text.to_lowercase().contains("approv"), "{text}");
        }
    }
}

#[test]
fn the_depth_is_shown_with_its_reason_if_the_report_has_one() {
    let cases = [
        (Some(Depth::Quick), "it is only prose", Some("Depth: quick (it is only prose)")),
        (Some(Depth::None), "only formatting", Some("Depth: none, so no model was called (only formatting)")),
        (None, "", None),
    ];
    for (depth, reason, expected) in cases {
        let review = Review { depth, depth_reason: reason.to_owned(), ..complete(Vec::new()) };
        let plan = plan(review, Gate::default());

        for text in [plan.body(&History::default(), Vec::new()), render::terminal(&plan.report)] {
            let line = text.lines().find(|line| line.contains("Depth"));
            assert_eq!(line.map(|line| line.trim_matches(['-', ' ', '.'])), expected);
        }
    }
}
