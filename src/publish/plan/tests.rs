use super::*;
use crate::domain::gate::Gate;
use crate::domain::{Cause, Coverage, Location, RepoPath, Review, Verification};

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
        category: crate::domain::Category::Defect,
        title: format!("Step {line} fails"),
        body: format!("The reason for {line} is this."),
        standing: Verification::Confirmed,
        pre_existing: false,
        verification: String::new(),
        fix: None,
        found_by: Vec::new(),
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
    let links = Links { repository: "https://github.com/acme/shop".to_owned() };
    Plan::new(Report::new(review, gate), links, "1")
}

fn review_of(findings: Vec<Finding>) -> PlannedReview {
    plan(complete(findings), Gate::default()).review(&Said::default(), false).unwrap()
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
        Finding { standing: Verification::Uncertain, ..finding(40, Severity::Critical) },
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
        let mut finding = Finding { fix: Some("mended()".to_owned()), ..finding(10, Severity::Critical) };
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

    let (_, check) = plan.check(&vec!["語".repeat(3000); 3], &[]).unwrap();
    assert!(check.summary.len() <= MAX_BODY_BYTES && check.title.len() <= MAX_TITLE_BYTES);
    let review = plan.review(&Said::default(), false).unwrap();
    assert!(review.comments.iter().all(|comment| comment.body.len() <= MAX_COMMENT_BYTES));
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
