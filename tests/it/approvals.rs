//! An approval lasts only as long as the change that it was given to.

use crate::support::samples::{health_check, notes, user_lookup};
use crate::support::{ANY_ROLE, Conclusion, Proposal, ReviewState, World, assert_says};

#[tokio::test]
async fn an_approval_is_withdrawn_as_soon_as_a_new_head_has_something_to_review() {
    let world = World::with("defaults.gate.approve = true").await;
    let pull = world.settled_pull(health_check(), Conclusion::Success).await;
    let model = world.model.hold(ANY_ROLE);

    pull.push(notes("more")).await;

    let withdrawn = async || (pull.review_states() == [ReviewState::Dismissed]).then_some(());
    world.until("the approval is withdrawn", withdrawn).await;
    model.release();
    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert_eq!(pull.review_states(), [ReviewState::Dismissed, ReviewState::Approved]);
}

#[tokio::test]
async fn an_approval_does_not_outlive_a_push_that_is_not_reviewed() {
    let world = World::with("defaults = { gate.approve = true, review.triggers = ['opened'] }").await;
    let pull = world.settled_pull(health_check(), Conclusion::Success).await;

    pull.push(user_lookup()).await;

    assert_eq!(pull.settled_check().await, Conclusion::ActionRequired);
    assert_eq!(pull.review_states(), [ReviewState::Dismissed]);
}

#[tokio::test]
async fn an_approval_is_withdrawn_when_another_base_brings_more_to_review() {
    let world = World::with("defaults.gate.approve = true").await;
    world.push("side", user_lookup());
    let pull = world.settled_pull(Proposal::from(health_check()).against("side"), Conclusion::Success).await;
    let _model = world.model.hold(ANY_ROLE);

    pull.retarget("main").await;

    let withdrawn = async || (pull.review_states() == [ReviewState::Dismissed]).then_some(());
    world.until("the approval is withdrawn", withdrawn).await;
}

#[tokio::test]
async fn the_run_page_shows_the_depth_and_what_was_only_summarised() {
    let world = World::start().await;
    world.settled_pull(health_check(), Conclusion::Success).await;
    let summarise = r#"UPDATE reports SET json = REPLACE(REPLACE(json,
        '"summarised":[]', '"summarised":[{"path":"<rows>.csv","reason":"9000 removed rows"}]'),
        '"depth":null', '"depth":"standard"')"#;
    world.database.execute(summarise).await;
    let tasks = world.operator().get("/api/tasks").await.json(200);

    let page = world.operator().get(&format!("/runs/{}", tasks["tasks"][0]["id"])).await;

    assert_says(page.page(200), &["Depth: standard", "Only summarised", ".csv: 9000 removed rows"]);
    assert!(!page.page(200).contains("<rows>"));
}
