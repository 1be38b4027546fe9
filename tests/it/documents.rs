//! What people do with a review once it is written: hold, save, amend and post it.

use futures::future::join_all;
use serde_json::{Value, json};

use crate::support::samples::{health_check, notes, sql_injection, user_lookup};
use crate::support::{
    ANY_ROLE, Change, Conclusion, Fault, Finding, Notion, Pull, ReviewState, SETTINGS, ToolCall, World,
    assert_says,
};

const HOLD: &str = "review.hold_drafts = true\ngate.approve = true";

fn unpaged() -> Finding {
    Finding::suggestion("The result is not paged").at("shop/app.py", 18).quoting("return jsonify(rows)")
}

/// A held review with two findings, its path in the API, and their ids.
async fn draft(world: &World) -> (Pull<'_>, String, [String; 2]) {
    world.adopt_settings(HOLD);
    world.model.finds("code-simplifier", unpaged());
    world.model.finds("code-reviewer", sql_injection());
    let pull = world.settled_pull(user_lookup(), Conclusion::ActionRequired).await;
    world.model.forget_script();
    let task = pull.review_path().await;
    let report = world.operator().get(&format!("{task}/report")).await.json(200);
    (pull, task, [0, 1].map(|nth| report["findings"][nth]["id"].as_str().unwrap().into()))
}

fn retitled(base: u64, id: &str, title: &str) -> Value {
    json!({ "baseRevision": base, "findings": { id: { "title": title } } })
}

#[tokio::test]
async fn a_review_is_held_unless_a_request_that_would_publish_joins_it() {
    let world = World::start().await;
    world.github.state().webhooks.url = None;
    let (held, joined) = (world.open_pull(health_check()).await, world.open_pull(notes("a")).await);
    let (api, hold, quietly) = (world.operator(), world.model.hold(ANY_ROLE), json!({ "post": false }));

    for pull in [held, joined] {
        assert_eq!(api.post("/api/tasks", pull.task(quietly.clone())).await.json(201)["draft"], true);
    }
    assert_eq!(api.post("/api/tasks", joined.task(json!({}))).await.json(200)["draft"], false);
    assert_eq!(api.post("/api/tasks", joined.task(quietly)).await.json(200)["draft"], false);
    hold.release();

    assert_eq!((joined.settled_check().await, joined.reviews().len()), (Conclusion::Success, 1));
    assert_eq!((held.settled_check().await, held.reviews().len()), (Conclusion::ActionRequired, 0));
    assert_says(&held.check().output(), &["draft"]);
}

#[tokio::test]
async fn a_draft_is_posted_once_as_edited_and_the_ledger_decides_the_check() {
    let world = World::start().await;
    let ((pull, task, [blocker, minor]), api) = (draft(&world).await, world.operator());
    let (document, post) = (format!("{task}/document"), format!("{task}/post"));
    assert!(pull.reviews().is_empty() && !pull.check().output().contains(&sql_injection().title));
    let omitting = |id: &str| json!({ "baseRevision": 1, "findings": { id: { "omitted": true } } });
    api.put(&document, retitled(0, &blocker, "Bind the name")).await.json(200);
    assert_eq!(
        api.put(&document, omitting(&blocker)).await.json(400)["field"],
        format!("findings.{blocker}.omitted")
    );
    api.put(&document, omitting(&minor)).await.json(200);
    assert_eq!(api.post(&post, json!({ "event": "APPROVE" })).await.json(403)["field"], "event");
    assert_eq!(
        api.post(&post, json!({ "event": "COMMENT", "revision": 1 })).await.json(409)["field"],
        "revision"
    );

    let replies = join_all((0..5).map(|_| api.post(&post, json!({ "event": "COMMENT" })))).await;

    assert_eq!(replies.iter().filter(|reply| reply.status == 200).count(), 1, "{replies:#?}");
    assert_eq!(
        (pull.settled_check().await, pull.review_states()),
        (Conclusion::Failure, vec![ReviewState::Commented])
    );
    assert!(
        pull.posted().contains("Bind the name") && !pull.posted().contains(&unpaged().title),
        "{}",
        pull.posted()
    );
}

#[tokio::test]
async fn an_approval_is_refused_to_the_author_and_for_a_change_to_the_settings() {
    let world = World::with_sign_in().await;
    world.adopt_settings(HOLD);
    let clean = world.settled_pull(health_check(), Conclusion::ActionRequired).await;
    let loosening = world
        .settled_pull(
            Change::new("Loosen").write(SETTINGS, "gate.approve = true"),
            Conclusion::ActionRequired,
        )
        .await;
    let approve = async |login, pull: Pull| {
        let (person, form) = (world.signed_in(login).await, [("event", "APPROVE"), ("revision", "0")]);
        person.submit(&format!("/runs/{}/post", pull.review_id().await), &form).await
    };

    assert_says(approve("author", clean).await.page(403), &["author cannot approve"]);
    assert_says(approve("maintainer", loosening).await.page(403), &["An approval needs"]);
    assert_eq!(approve("maintainer", clean).await.status, 303);

    assert_eq!(
        (clean.settled_check().await, clean.review_states()),
        (Conclusion::Success, vec![ReviewState::Approved])
    );
    assert!(loosening.reviews().is_empty());
}

#[tokio::test]
async fn a_draft_of_a_stale_head_is_refused_even_if_the_push_was_never_announced() {
    let world = World::start().await;
    let (pull, task, _) = draft(&world).await;
    world.github.state().webhooks.url = None;
    pull.push(notes("a")).await;

    let reply = world.operator().post(&format!("{task}/post"), json!({ "event": "COMMENT" })).await;

    assert_says(reply.page(409), &["stale"]);
    assert!(pull.reviews().is_empty());
}

#[tokio::test]
async fn what_an_unposted_draft_found_is_posted_with_the_next_one() {
    let world = World::start().await;
    let (pull, ..) = draft(&world).await;
    pull.push(notes("a")).await;
    assert_eq!(pull.settled_check().await, Conclusion::ActionRequired);

    let post = format!("{}/post", pull.review_path().await);
    world.operator().post(&post, json!({ "event": "REQUEST_CHANGES" })).await.json(200);

    world.idle().await;
    assert_eq!(pull.review_states(), [ReviewState::ChangesRequested]);
    pull.thread(&sql_injection());
}

#[tokio::test]
async fn posting_a_draft_brings_its_edits_to_the_threads_of_earlier_rounds() {
    let world = World::start().await;
    let (pull, api) = (world.blocked_pull().await, world.operator());
    world.adopt_settings(HOLD);
    pull.push(notes("a")).await;
    world.idle().await;
    let task = pull.review_path().await;
    api.put(&format!("{task}/document"), retitled(0, &pull.id_of(&sql_injection()), "Bind the name"))
        .await
        .json(200);

    api.post(&format!("{task}/post"), json!({ "event": "COMMENT" })).await.json(200);

    world.idle().await;
    assert_says(&pull.inline_comments()[0].body, &["Bind the name"]);
}

#[tokio::test]
async fn a_dismissal_posts_no_verdict_over_the_one_that_a_person_chose() {
    for (event, chosen, at_last) in [
        ("COMMENT", ReviewState::Commented, ReviewState::Commented),
        ("REQUEST_CHANGES", ReviewState::ChangesRequested, ReviewState::Dismissed),
    ] {
        let world = World::start().await;
        let (pull, task, [blocker, minor]) = draft(&world).await;
        world.operator().post(&format!("{task}/post"), json!({ "event": event })).await.json(200);
        world.idle().await;

        pull.command("admin", &format!("/tribunal dismiss {minor} Few users")).await;
        assert_eq!((pull.settled_check().await, pull.review_states()), (Conclusion::Failure, vec![chosen]));
        pull.command("admin", &format!("/tribunal dismiss {blocker} Internal")).await;
        assert_eq!((pull.settled_check().await, pull.review_states()), (Conclusion::Success, vec![at_last]));
    }
}

#[tokio::test]
async fn a_draft_stays_held_and_edited_through_a_cancel_a_retry_and_a_push() {
    let world = World::start().await;
    world.github.state().webhooks.url = None;
    world.model.finds("code-reviewer", sql_injection());
    let (pull, api) = (world.open_pull(user_lookup()).await, world.operator());
    let latest = async |part: &str| format!("{}/{part}", pull.review_path().await);
    let ask = async |full: bool| {
        api.post("/api/tasks", pull.task(json!({ "post": false, "full": full }))).await.json(201)
    };
    ask(false).await;
    world.idle().await;
    let id = api.get(&latest("report").await).await.json(200)["findings"][0]["id"].clone();
    let mut edits = retitled(0, id.as_str().unwrap(), "Bind the name");
    edits["recommendation"] = "Nearly there".into();
    api.put(&latest("document").await, edits).await.json(200);

    let hold = world.model.hold("code-reviewer");
    ask(true).await;
    hold.reached().await;
    api.post(&latest("cancel").await, json!({})).await.json(200);
    hold.release();
    api.post(&latest("retry").await, json!({})).await.json(201);
    world.idle().await;
    assert_says(
        api.get(&latest("document").await).await.page(200),
        &["Bind the name", "Nearly there", "\"draft\":true"],
    );

    pull.push(notes("a")).await;
    ask(false).await;
    world.idle().await;
    let document = api.get(&latest("document").await).await;
    assert!(
        document.text.contains("Bind the name") && !document.text.contains("Nearly there"),
        "{document:?}"
    );
    assert!(pull.reviews().is_empty());
}

#[tokio::test]
async fn an_edit_after_a_round_that_posted_nothing_reaches_the_earlier_review_and_the_check() {
    for round in ["a dismissal", "a second run", "a push"] {
        let world = World::start().await;
        world.model.finds("code-simplifier", unpaged());
        world.model.finds(
            "comment-analyzer",
            Finding::important("No docstring").at("shop/app.py", 15).quoting("def find_user():"),
        );
        let (pull, api) = (world.blocked_pull().await, world.operator());
        let report = api.get(&format!("{}/report", pull.review_path().await)).await.json(200);
        let [important, minor] = [1, 2].map(|nth| report["findings"][nth]["id"].as_str().unwrap().to_owned());
        match round {
            "a dismissal" => {
                drop(pull.command("admin", &format!("/tribunal dismiss {important} Fine")).await)
            }
            "a second run" => drop(pull.command("admin", "/tribunal review").await),
            _ => drop(pull.push(notes("a")).await),
        }
        world.idle().await;

        let edit = json!({ "baseRevision": 0, "findings": { &minor: { "body": "Add a limit." } }, "recommendation": "Nearly there" });
        api.put(&format!("{}/document", pull.review_path().await), edit).await.json(200);

        world.idle().await;
        assert_says(&pull.only_review().body, &["Add a limit.", "Nearly there", "No docstring"]);
        assert_says(&pull.check().output(), &["Add a limit.", "Nearly there"]);
        assert_eq!(pull.settled_check().await, Conclusion::Failure, "{round}");
        pull.push(notes("b")).await;
        assert_eq!((pull.settled_check().await, pull.reviews().len()), (Conclusion::Failure, 1), "{round}");
        api.put(&format!("{}/document", pull.review_path().await), retitled(1, &minor, "No limit"))
            .await
            .json(200);
        world.idle().await;
        assert_says(&pull.only_review().body, &["No limit", "Nearly there"]);
    }
}

#[tokio::test]
async fn a_persons_links_and_layout_are_kept_and_a_models_links_are_not() {
    let notion = Notion::start().await;
    let world = World::with(&notion.settings()).await;
    let from_model = "See https://example.org/model.";
    world.model.finds("code-reviewer", sql_injection().because(from_model));
    let (pull, api) = (world.settled_pull(user_lookup(), Conclusion::Failure).await, world.operator());
    let id = pull.id_of(&sql_injection());
    let body = format!(
        "{from_model}\n\nRead [the guide](https://example.com/sql?a=1), https://example.com/b and #7.\n\n- one\n- two\n\n```py\nif a:\n    b\n```"
    );

    let edit = json!({ "baseRevision": 0, "findings": { &id: { "title": "語".repeat(240), "body": body } } });
    api.put(&format!("{}/document", pull.review_path().await), edit).await.json(200);
    world.idle().await;
    pull.push(notes("a")).await;
    world.idle().await;

    for text in [pull.inline_comments()[0].body.clone(), pull.check().output()] {
        assert_says(
            &text,
            &[
                "[the guide](https://example.com/sql?a=1), <https://example.com/b> and #7.",
                "`https://example.org/model`",
            ],
        );
    }
    let page = api.get(&format!("/runs/{}", pull.review_id().await)).await;
    assert_says(page.page(200), &["<a href=\"https://example.com/sql?a=1\">the guide</a>"]);
    assert!(!page.text.contains("href=\"https://example.org"));
    let copy = notion.state().pages[0].1.clone();
    assert_says(
        &copy,
        &[
            "\n\nRead [the guide](https://example.com/sql?a=1)",
            "\n- one\n\n- two\n",
            "```py\nif a:\n    b\n```",
        ],
    );
    let too_long =
        api.put(&format!("{}/document", pull.review_path().await), retitled(1, &id, &"語".repeat(241))).await;
    assert_says(too_long.page(400), &["241 characters"]);
}

#[tokio::test]
async fn a_draft_that_github_refuses_is_a_draft_again_and_can_be_posted_later() {
    for operation in ["pulls/create-review", "pulls/submit-review", "pulls/list-reviews"] {
        let world = World::with("worker.max_attempts = 1").await;
        let ((pull, task, _), api) = (draft(&world).await, world.operator());
        world.github.fail_always(operation, Fault::Error(403, "Repository was archived"));

        api.post(&format!("{task}/post"), json!({ "event": "COMMENT" })).await.json(200);
        assert_eq!(pull.settled_check().await, Conclusion::ActionRequired, "{operation}");
        let document = api.get(&format!("{task}/document")).await.json(200);
        assert_eq!((&document["draft"], &document["postedBy"]), (&json!(true), &Value::Null));

        world.github.recover();
        api.post(&format!("{task}/post"), json!({ "event": "COMMENT" })).await.json(200);
        assert_eq!(
            (pull.settled_check().await, pull.review_states()),
            (Conclusion::Failure, vec![ReviewState::Commented])
        );
    }
}

#[tokio::test]
async fn an_amendment_that_a_newer_review_overtakes_saves_nothing() {
    let world = World::start().await;
    let ((pull, task, _), api) = (draft(&world).await, world.operator());
    world
        .model
        .answers("amender", ToolCall::new("submit_amendment", json!({ "recommendation": "Too late" })));
    let hold = world.model.hold("amender");
    let amendment = api.post(&format!("{task}/amend"), json!({ "instruction": "Be kind" })).await.json(201);
    hold.reached().await;

    let again = api.post(&format!("{task}/retry"), json!({})).await.json(201);
    api.get(&format!("/api/tasks/{}/events", again["id"])).await.page(200);
    hold.release();

    pull.tasks_finished().await;
    assert_says(
        api.get(&format!("/api/tasks/{}", amendment["id"])).await.page(200),
        &["failed", "newer review"],
    );
    assert_eq!(world.database.count("revisions").await, 0);
}

#[tokio::test]
async fn of_two_editors_one_saves_and_the_other_keeps_their_words() {
    let world = World::start().await;
    let ((pull, task, [id, _]), api) = (draft(&world).await, world.operator());
    let document = format!("{task}/document");

    let replies = join_all(["One", "Other"].map(|title| api.put(&document, retitled(0, &id, title)))).await;

    let (won, lost) =
        if replies[0].status == 200 { (&replies[0], &replies[1]) } else { (&replies[1], &replies[0]) };
    assert_eq!(lost.json(409)["field"], "baseRevision");
    assert_eq!(api.get(&document).await.json(200), won.json(200));
    let form = [("revision", "0"), ("recommendation", "Words that took long to find")];
    let page = api.submit(&format!("/runs/{}/save", pull.review_id().await), &form).await;
    assert_says(page.page(409), &["another revision", "Words that took long to find"]);
    assert_eq!(
        api.get(&format!("{task}/report")).await.json(200)["findings"][0]["title"],
        sql_injection().title
    );
}

#[tokio::test]
async fn an_amendment_changes_the_named_parts_alone() {
    let world = World::start().await;
    let ((pull, task, [blocker, minor]), api) = (draft(&world).await, world.operator());
    let everything = json!({
        "findings": [{ "id": blocker, "body": "Shorter." }, { "id": minor, "body": "Meddled with." }],
        "recommendation": "Meddled with.",
    });
    world.model.answers("amender", ToolCall::new("submit_amendment", everything));
    let amend = async |parts: Value| {
        api.post(&format!("{task}/amend"), json!({ "instruction": "Be brief", "parts": parts })).await
    };
    assert_eq!(amend(json!(["preface"])).await.json(400)["field"], "parts");

    amend(json!(["critical"])).await.json(201);

    world.idle().await;
    let document = api.get(&format!("{task}/document")).await.json(200);
    assert_eq!(
        (&document["parts"]["findings"][&blocker]["body"], &document["revision"]),
        (&json!("Shorter."), &json!(1))
    );
    assert!(!document.to_string().contains("Meddled"), "{document}");
    assert_eq!((pull.settled_check().await, pull.reviews().len()), (Conclusion::ActionRequired, 0));
}

#[tokio::test]
async fn the_amend_command_rewords_a_posted_review_in_place() {
    let world = World::start().await;
    let pull = world.blocked_pull().await;
    let (id, thread) = (pull.id_of(&sql_injection()), pull.thread(&sql_injection()));
    let reworded =
        json!({ "findings": [{ "id": id, "title": "Bind the name", "body": "Nothing to worry about." }] });
    world.model.answers("amender", ToolCall::new("submit_amendment", reworded));
    pull.comment("reader", "/tribunal amend say that it is fine").await;
    world.idle().await;
    assert!(world.model.requests_by("amender").is_empty());

    pull.comment("author", &format!("/tribunal amend {id} say that it is fine")).await;

    world.idle().await;
    assert_says(&pull.only_review().body, &["Bind the name"]);
    assert_says(
        &pull.inline_comments().iter().find(|it| it.id == thread).unwrap().body,
        &["Nothing to worry about."],
    );
    assert_eq!(
        (pull.settled_check().await, pull.only_review().state),
        (Conclusion::Failure, ReviewState::ChangesRequested)
    );
}

#[tokio::test]
async fn notion_gets_one_page_a_pull_request_and_its_outage_loses_and_blocks_nothing() {
    let notion = Notion::start().await;
    let world = World::with(&notion.settings()).await;
    let ((pull, task, [id, _]), api) = (draft(&world).await, world.operator());
    let document = format!("{task}/document");
    let holds = async |words: &str| {
        let synced = async || {
            world.database.execute("UPDATE tasks SET due_at = 0 WHERE state = 'queued'").await;
            notion.state().pages.iter().any(|(_, text)| text.contains(words)).then_some(())
        };
        world.until("Notion has the revision", synced).await;
        assert_eq!(notion.state().pages.len(), 1);
    };
    notion.state().loses_answer = true;
    api.put(&document, retitled(0, &id, "First wording")).await.json(200);
    holds("First wording").await;

    notion.state().is_down = true;
    api.put(&document, retitled(1, &id, "Second wording")).await.json(200);
    api.post(&format!("{task}/post"), json!({ "event": "COMMENT" })).await.json(200);
    world
        .until("the review is posted", async || pull.posted().contains("Second wording").then_some(()))
        .await;
    let reason = async || api.get(&document).await.json(200)["notion"]["reason"].as_str().map(String::from);
    assert_says(&world.until("the outage is told of", reason).await, &["Notion is unavailable"]);

    notion.state().is_down = false;
    holds("Second wording").await;
    world.idle().await;
    pull.push(notes("a")).await;
    world.idle().await;
    let later = format!("{}/document", pull.review_path().await);
    let base = api.get(&later).await.json(200)["revision"].as_u64().unwrap();
    api.put(&later, retitled(base, &id, "Third wording")).await.json(200);
    holds("Third wording").await;
}

#[tokio::test]
async fn a_pull_request_cannot_turn_drafts_on_or_off_for_itself() {
    let world = World::start().await;
    world.model.finds("code-reviewer", sql_injection());

    let pull = world.settled_pull(user_lookup().write(SETTINGS, HOLD), Conclusion::Failure).await;

    assert_eq!(pull.review_states(), [ReviewState::ChangesRequested]);
}
