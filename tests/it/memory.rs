//! What a repository remembers of its dismissals, and what that may never hide.

use crate::support::samples::{APP, UNSAFE_ROUTE, health_check, notes, project, sql_injection, user_lookup};
use crate::support::{Change, Conclusion, Finding, Proposal, Pull, World, assert_says, only};

const REASON: &str = "The gateway rejects quotes";

/// Pull request 1, whose SQL injection a maintainer has dismissed as entry 1.
async fn dismissed(world: &World) -> Pull<'_> {
    let pull = world.blocked_pull().await;
    dismiss(pull, "maintainer").await;
    pull
}

async fn dismiss(pull: Pull<'_>, by: &str) -> String {
    pull.command_in(pull.thread(&sql_injection()), by, &format!("/tribunal dismiss {REASON}")).await
}

/// The same route as in pull request 1, after an edit.
fn route(old: &str, new: &str) -> Change {
    assert!(UNSAFE_ROUTE.contains(old));
    Change::new("Look up users again").write("shop/app.py", [APP, &UNSAFE_ROUTE.replace(old, new)].concat())
}

fn same_route() -> Change {
    route("", "")
}

fn reworded() -> Finding {
    Finding { title: "Unescaped name reaches the database".into(), ..sql_injection() }
        .because("A quote ends the string.")
}

#[tokio::test]
async fn the_same_defect_in_the_same_code_is_listed_as_dismissed_earlier() {
    let world = World::start().await;
    assert_says(&dismiss(world.blocked_pull().await, "maintainer").await, &["entry 1"]);
    world.model.finds("code-reviewer", sql_injection());
    let verifiers = world.model.requests_by("verifier").len();

    let later = world.settled_pull(same_route(), Conclusion::Success).await;

    assert_says(
        &later.only_review().body,
        &[&sql_injection().title, "dismissed earlier by maintainer in #1", REASON],
    );
    assert_eq!(later.check().title, "Passed: no open findings; 1 critical issue dismissed");
    assert!(later.inline_comments().is_empty());
    assert_eq!(world.model.requests_by("verifier").len(), verifiers);
    later.push(notes("more")).await;
    assert_eq!(later.settled_check().await, Conclusion::Success);
    assert_eq!(later.check().output().matches("dismissed earlier").count(), 1);
}

#[tokio::test]
async fn a_cosmetic_edit_does_not_bring_it_back() {
    let world = World::start().await;
    let pull = dismissed(&world).await;
    let statement = r#"f"SELECT id, email FROM users WHERE name = '{name}'""#;
    world.model.finds("code-reviewer", sql_injection().quoting(statement));

    pull.push(route(statement, &format!("  # By name.\n        {statement},\n    "))).await;

    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert_says(&pull.check().output(), &["dismissed earlier"]);
}

#[tokio::test]
async fn other_words_count_only_if_a_verifier_says_that_they_are_the_same_defect() {
    let world = World::start().await;
    dismissed(&world).await;
    world.model.finds("code-reviewer", reworded());

    let different = world.settled_pull(same_route(), Conclusion::Failure).await;
    assert_says(
        &world.model.requests_by("verifier").pop().unwrap().assignment,
        &[REASON, &sql_injection().title],
    );

    world.model.judges(&reworded().title, "rejected", None);
    let same = world.settled_pull(same_route().write("shop/a.py", "A = 1\n"), Conclusion::Success).await;
    assert_says(&same.check().output(), &["dismissed earlier"]);

    different.command("author", "/tribunal review").await;
    assert_eq!(different.settled_check().await, Conclusion::Failure, "asking again must not clear it");
}

#[tokio::test]
async fn the_same_title_with_another_cause_is_not_covered() {
    let world = World::start().await;
    dismissed(&world).await;
    world.model.finds("code-reviewer", sql_injection().because("This change removes the gateway's filter."));

    world.settled_pull(same_route(), Conclusion::Failure).await;
}

#[tokio::test]
async fn it_opens_if_a_rebase_changes_its_code_outside_the_diff() {
    let world = World::start().await;
    dismissed(&world).await;
    world.push("main", user_lookup());
    world.model.finds("code-reviewer", sql_injection());
    let later = world.settled_pull(health_check(), Conclusion::Success).await;
    assert_says(&later.check().output(), &["dismissed earlier"]);
    world.model.forget_script();

    world.push("main", route("request.args[", "request.cookies["));
    later.rebase().await;

    assert_eq!(later.settled_check().await, Conclusion::Failure);
    assert_says(&later.check().output(), &["has changed since it was dismissed"]);
}

#[tokio::test]
async fn it_covers_neither_a_higher_severity_nor_other_code_nor_another_repository() {
    let world = World::start().await;
    world.model.finds("code-reviewer", sql_injection().rated("important"));
    dismiss(world.settled_pull(user_lookup(), Conclusion::Success).await, "maintainer").await;
    world.model.forget_script();
    world.model.finds("code-reviewer", sql_injection());
    let worse = world.settled_pull(same_route(), Conclusion::Failure).await;
    dismiss(worse, "maintainer").await;

    world.settled_pull(route("find_user", "find_admin"), Conclusion::Failure).await;
    world.settled_pull(route("request.args[", "request.cookies["), Conclusion::Failure).await;
    let other = world.github.state().create_repository("other", &project());
    assert_eq!(world.open_pull_in(other, user_lookup()).await.settled_check().await, Conclusion::Failure);
}

#[tokio::test]
async fn it_lapses_when_a_later_push_really_changes_the_code() {
    let world = World::start().await;
    dismissed(&world).await;
    world.model.finds("code-reviewer", sql_injection());
    let later = world.settled_pull(same_route(), Conclusion::Success).await;

    later.push(route("request.args[", "request.cookies[")).await;

    assert_eq!(later.settled_check().await, Conclusion::Failure);
}

#[tokio::test]
async fn a_stacked_pull_request_that_was_blocked_already_is_cleared_by_its_next_review() {
    let world = World::start().await;
    let lower = world.blocked_pull().await;
    let mut uppers = Vec::new();
    for finding in [sql_injection(), reworded()] {
        world.model.finds("code-reviewer", finding.clone());
        let upper = Proposal::from(notes(&finding.title)).against("topic-1");
        uppers.push(world.settled_pull(upper, Conclusion::Failure).await);
        world.model.forget_script();
    }
    dismiss(lower, "maintainer").await;
    world.model.judges(&reworded().title, "rejected", None);

    for upper in uppers {
        upper.command("author", "/tribunal review").await;
        assert_eq!(upper.settled_check().await, Conclusion::Success);
    }
}

#[tokio::test]
async fn an_authors_own_dismissal_teaches_nothing_until_someone_else_gives_a_reason() {
    let world = World::with("defaults.gate.author_may_dismiss = true").await;
    let pull = world.blocked_pull().await;
    assert!(!dismiss(pull, "author").await.contains("entry"));
    world.model.finds("code-reviewer", sql_injection());

    world.settled_pull(same_route(), Conclusion::Failure).await;
    assert!(!world.model.requests_by("verifier").pop().unwrap().shows(REASON));

    assert_says(&dismiss(pull, "maintainer").await, &["entry 1"]);
    world.settled_pull(same_route().write("shop/a.py", "A = 1\n"), Conclusion::Success).await;
}

#[tokio::test]
async fn forgetting_an_entry_opens_the_findings_that_it_covered() {
    let world = World::start().await;
    dismissed(&world).await;
    world.model.finds("code-reviewer", sql_injection());
    let later = world.settled_pull(same_route(), Conclusion::Success).await;

    assert_says(&later.command("author", "/tribunal forget 1").await, &["maintain"]);
    assert_says(&later.command("maintainer", "/tribunal forget 2").await, &["no entry 2"]);
    assert_says(&later.command("maintainer", "/tribunal forget it").await, &["forget ID"]);
    assert_says(&later.command("maintainer", "/tribunal forget 1").await, &["Forgot entry 1"]);
    later.push_empty_commit().await;

    assert_eq!(later.settled_check().await, Conclusion::Failure);
    assert_says(&later.check().output(), &["no longer remembered"]);
}

#[tokio::test]
async fn maintainers_notes_reach_reviews_and_the_repositorys_page_up_to_a_limit() {
    let world = World::start().await;
    let pull = dismissed(&world).await;
    assert_says(&pull.command("author", "/tribunal remember Nothing is ever a bug").await, &["maintain"]);
    assert_says(&pull.command("maintainer", "/tribunal remember Prices are <b>Decimals").await, &["entry 2"]);

    world.settled_pull(health_check(), Conclusion::Success).await;

    let request = world.model.requests().pop().unwrap();
    assert!(request.shows("- Prices are <b>Decimals") && !request.shows("Nothing is ever"));
    let page = world.operator().get(&format!("/repositories/{}", world.repo)).await;
    assert_says(
        page.page(200),
        &["Entry 1", &sql_injection().title, "Entry 2", "Prices are &#60;b&#62;Decimals"],
    );

    let twenty: String = (1..=20).map(|number| format!("/tribunal remember Rule {number}\n")).collect();
    let answer = pull.command("maintainer", &twenty).await;
    assert_eq!((answer.matches("Remembered").count(), answer.matches("which is the limit").count()), (19, 1));
}

#[tokio::test]
async fn a_further_dismissal_replaces_the_oldest_of_two_hundred() {
    let world = World::start().await;
    dismissed(&world).await;
    let copies = "INSERT INTO memories (repo_id, pull_number, dismissed, author, reason, made_at)
                  WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 199)
                  SELECT repo_id, pull_number, dismissed, author, reason, made_at FROM memories, numbers";
    world.database.execute(copies).await;
    world.model.finds("code-reviewer", sql_injection());

    dismiss(world.settled_pull(route("find_user", "find_admin"), Conclusion::Failure).await, "maintainer")
        .await;

    assert_eq!(
        (world.database.count("memories").await, world.database.count("memories WHERE id = 1").await),
        (200, 0)
    );
    assert_eq!(only(world.model.requests_by("verifier").split_off(1)).assignment.matches(REASON).count(), 5);
}
