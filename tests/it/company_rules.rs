//! Settings that hold for every repository: the shared file, and the operator's `[required]` gate.

use crate::support::program::Output;
use crate::support::samples::{health_check, notes, sql_injection, user_lookup};
use crate::support::{Change, Conclusion, Fault, Proposal, SETTINGS, World, assert_says};

const SHARED: &str = "github.shared_settings = 'acme/.github'";

fn share(world: &World, toml: &str) -> u64 {
    world.github.state().create_repository(".github", &Change::new("Share settings").write(SETTINGS, toml))
}

#[tokio::test]
async fn shared_settings_lie_between_the_defaults_and_a_repositorys_own() {
    let world =
        World::with(&format!("{SHARED}\ndefaults.gate = {{ block_on = 'critical', max_risk = 0.9 }}")).await;
    let agent = "[[agents]]\nname = 'licences'\nbrief = 'Check the licences.'";
    share(
        &world,
        &format!("gate.block_on = 'important'\nreview.language = 'French'\nfix.enabled = true\n{agent}"),
    );
    world.adopt_settings("review = { language = 'German', agents = ['licences'] }");
    world.model.finds("licences", sql_injection().rated("important"));

    let pull = world.settled_pull(user_lookup(), Conclusion::Failure).await;

    assert_says(
        &pull.command("author", "/tribunal config").await,
        &[
            "| `gate.block_on` | `\"important\"` | shared settings |",
            "| `review.language` | `\"German\"` | .github/tribunal.toml |",
            "| `gate.max_risk` | `0.9` | operator",
            "| `fix.enabled` | `false` | built in |",
        ],
    );
}

#[tokio::test]
async fn shared_settings_that_cannot_be_read_make_reviews_incomplete_whatever_else_is_set() {
    let lenient = "defaults.gate = { mode = 'advisory', on_incomplete = 'pass' }";
    let world = World::with(&format!("{SHARED}\n{lenient}")).await;
    world.adopt_settings("review.skip_authors = ['author']\ngate.on_incomplete = 'pass'");
    let incomplete = async |note: &str, reason: &str| {
        let pull = world.settled_pull(notes(note), Conclusion::ActionRequired).await;
        assert_says(&pull.check().output(), &["acme/.github", reason]);
        assert_says(&pull.command("author", "/tribunal config").await, &["shared settings", reason]);
    };

    incomplete("no repository", "not installed").await;
    let shared = world.github.state().create_repository(".github", &health_check());
    incomplete("no file", "no such file").await;
    world.github.state().repo(shared).push("main", &Change::new("Break it").write(SETTINGS, "gate.mode = 7"));
    incomplete("broken", "line 1").await;

    assert_eq!(world.model.calls(), 0);
    let doctor = Output::of(world.service.program.command(&["doctor"]), b"").await.exits(1);
    assert_says(&doctor.stdout, &["FAIL  shared settings: ", "line 1"]);
    let repair = Proposal::from(Change::new("Repair it").write(SETTINGS, "gate.mode = 'blocking'\n"));
    assert_eq!(world.open_pull_in(shared, repair).await.settled_check().await, Conclusion::Neutral);
}

#[tokio::test]
async fn a_review_waits_out_an_outage_of_the_shared_settings() {
    let world = World::with(SHARED).await;
    share(&world, "gate.block_on = 'important'");
    world.model.finds("code-reviewer", sql_injection().rated("important"));
    world.github.fail_times("repos/get-content", 5, Fault::Html(503));

    world.settled_pull(user_lookup(), Conclusion::Failure).await;
}

#[tokio::test]
async fn a_repository_may_be_stricter_than_the_required_gate_but_not_weaker() {
    let required = "mode = 'blocking', block_on = 'important', author_may_dismiss = false, override_by = []";
    let world = World::with(&format!("required = {{ {required} }}")).await;
    world.adopt_settings("gate = { mode = 'advisory', author_may_dismiss = true, override_by = ['author'] }");
    world.model.finds("code-reviewer", sql_injection().rated("important"));
    let pull = world.settled_pull(user_lookup(), Conclusion::Failure).await;

    pull.command_in(
        pull.thread(&sql_injection()),
        "author",
        "/tribunal dismiss Fine\n/tribunal override Fine",
    )
    .await;
    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    let required = "| `gate.mode` | `\"blocking\"` | required by the operator |";
    assert_says(&pull.command("author", "/tribunal config").await, &[required, "`required.block_on`"]);

    world.adopt_settings("gate.block_on = 'suggestion'");
    world.model.judges(&sql_injection().title, "confirmed", Some("suggestion"));
    world.settled_pull(user_lookup(), Conclusion::Failure).await;
}
