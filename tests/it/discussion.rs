//! The discussion in the briefing: people before bots, and a count of what is left out.

use crate::support::samples::health_check;
use crate::support::{Conclusion, World, assert_says};

const REQUEST: &str = "Please keep this route out of the access log.";

/// The briefing of a pull request with these comments, given as author and text.
async fn briefing_after(world: &World, comments: Vec<(&str, String)>) -> String {
    world.adopt_settings("review.triggers = []");
    let pull = world.settled_pull(health_check(), Conclusion::ActionRequired).await;
    for (author, body) in comments {
        world.github.state().add_comment(pull.repo, pull.number, author, &body);
    }
    pull.press("author", &pull.check(), "review").await;
    world.idle().await;
    world.model.requests_by("code-reviewer").remove(0).briefing
}

fn from_a_bot(count: usize, body: &str) -> Vec<(&'static str, String)> {
    (1..=count).map(|number| ("coverage[bot]", format!("Report {number}. {body}"))).collect()
}

#[tokio::test]
async fn long_comments_of_bots_neither_displace_a_maintainer_nor_fill_the_briefing() {
    let world = World::start().await;
    let reports = from_a_bot(25, &"This line is covered. ".repeat(400));

    let briefing = briefing_after(&world, [vec![("maintainer", REQUEST.into())], reports].concat()).await;

    assert!(briefing.find(REQUEST).unwrap() < briefing.find("Report 25.").unwrap());
    assert_eq!(briefing.matches("From coverage[bot]").count(), 1);
    assert_says(&briefing, &["is covered.\n| [", "more bytes of this comment", "0 by people, 24 by bots."]);
}

#[tokio::test]
async fn a_maintainer_is_found_behind_pages_of_bots() {
    let world = World::start().await;
    let comments = [from_a_bot(150, ""), vec![("maintainer", REQUEST.into())], from_a_bot(450, "")];

    let briefing = briefing_after(&world, comments.concat()).await;

    assert_says(&briefing, &[REQUEST, "Comments left out: 0 by people, 580 by bots."]);
}

#[tokio::test]
async fn fetching_is_bounded_and_what_it_skips_is_counted() {
    let world = World::start().await;
    let comments = [vec![("maintainer", REQUEST.into())], from_a_bot(1399, "")];

    let briefing = briefing_after(&world, comments.concat()).await;

    assert_says(&briefing, &[REQUEST, "1079 by bots, and 300 older ones that were not fetched."]);
}

#[tokio::test]
async fn of_people_the_newest_hundred_are_kept() {
    let world = World::start().await;
    let comments = (1..=130).map(|number| ("reader", format!("Remark {number}."))).collect();

    let briefing = briefing_after(&world, comments).await;

    assert_says(&briefing, &["Remark 130.", "Remark 31.", "Comments left out: 30 by people, 0 by bots."]);
    assert!(!briefing.contains("Remark 30."));
}
