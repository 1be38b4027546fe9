//! What a repository's commands can reach on the service's machine, and where they are stopped.

use crate::support::samples::parameterise;
use crate::support::wait::until;
use crate::support::{Pull, World, assert_says};

/// Has the service run `script` as the gate of a fix, and returns its answer. The gate is red whatever happens.
async fn gate(world: &World, pull: &Pull<'_>, more: &str, script: &str) -> String {
    world.adopt_settings(&format!("[fix]\nenabled = true\n{more}\ntest = '''set +e; {script}\nfalse'''"));
    world.model.fixes(vec![vec![parameterise()]]);
    pull.command("author", "/tribunal fix").await
}

/// Whether any process on this machine has `word` among its arguments.
pub fn is_running(word: &str) -> bool {
    let commands = std::fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|it| std::fs::read(it.path().join("cmdline")).ok());
    commands.into_iter().any(|command| String::from_utf8_lossy(&command).contains(word))
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_gate_reads_neither_the_key_nor_the_database_even_from_a_folder_that_it_is_shown() {
    for is_shown in [false, true] {
        let mut world = World::to_fix("", "[fix]").await;
        let home = world.service.program.home().to_owned();
        std::fs::write(home.join("toolchain"), "a toolchain\n").unwrap();
        world.service.program.set_env("TRIBUNAL_API_TOKEN", "token-in-the-environment");
        world
            .service
            .program
            .configure(&format!("sandbox.read_paths = {:?}", Vec::from_iter(is_shown.then_some(&home))));
        world.restart().await;
        let pull = world.blocked_pull().await;
        assert!(std::fs::read_to_string(home.join("app.pem")).unwrap().contains("PRIVATE KEY"));
        let script = format!(
            "cat README.md; cd {}; cat toolchain app.pem tribunal.toml; head -c 15 tribunal-data/tribunal.db
             ls tribunal-data/mirrors; touch intruder; cat /proc/*/environ | tr '\\0' '\\n' | grep -i token",
            home.display()
        );

        let answer = gate(&world, &pull, "", &script).await;

        assert_says(&answer, &["A small web shop."]);
        assert_eq!(answer.contains("a toolchain"), is_shown, "{answer}");
        for secret in
            ["PRIVATE KEY", "SQLite format", "webhook-secret", "token-in-the", &format!("{}.git", world.repo)]
        {
            assert!(!answer.contains(secret), "{secret} is in {answer}");
        }
        assert!(!home.join("intruder").exists());
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_gate_has_no_network_unless_the_operator_allows_it() {
    for network in [false, true] {
        let world =
            World::to_fix(&format!("[sandbox]\nnetwork = {network}\nenv = ['WORD=reached']"), "[fix]").await;
        let pull = world.blocked_pull().await;
        let port = world.model.url().rsplit(':').next().unwrap();

        let answer =
            gate(&world, &pull, "", &format!("bash -c ': </dev/tcp/127.0.0.1/{port}' && echo $WORD")).await;

        assert_says(&answer, &[if network { "reached" } else { "refused" }]);
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_gate_is_stopped_at_its_limits_and_leaves_nothing_behind() {
    let world = World::to_fix("sandbox.memory_mib = 64", "[fix]").await;
    let pull = world.blocked_pull().await;
    let seconds = format!("600.{}", std::process::id());

    let slow =
        gate(&world, &pull, "timeout_seconds = 1", &format!("setsid sleep {seconds} & sleep {seconds}"))
            .await;
    let loud = gate(&world, &pull, "", "yes").await;
    let greedy =
        gate(&world, &pull, "", "(head -c 200000000 /dev/zero; sleep 600) | tail -n 1 >/dev/null").await;
    gate(&world, &pull, "", "mkdir -p cache/deep && chmod -R a-w .").await;

    assert_says(&slow, &["stopped after 1 seconds"]);
    assert_says(&loud, &["printing more than 32 MiB"]);
    assert_says(&greedy, &["more than 64 MiB of memory"]);
    assert!(world.model.requests_by("cross-reviewer").is_empty());
    until("the gate's children have ended", || !is_running(&seconds)).await;
    until("its folders are gone", || {
        std::fs::read_dir(world.service.data_dir().join("scratch")).unwrap().count() == 0
    })
    .await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_gate_is_stopped_at_its_limits_on_disk_processes_and_cpu() {
    let world = World::to_fix("[sandbox]\ndisk_mib = 16\nprocesses = 30\ncpu_seconds = 2", "[fix]").await;
    let pull = world.blocked_pull().await;
    let disk = "more than 16 MiB of disk space";
    let cases = [
        ("head -c 100000000 /dev/zero >big", disk),
        ("for place in . ~ /tmp; do head -c 7000000 /dev/zero >$place/big; done; sleep 600", disk),
        ("exec 3>gone; rm gone; head -c 20000000 /dev/zero >&3; sleep 600", disk),
        ("seq 5000 | xargs touch", disk),
        ("for n in $(seq 40); do setsid sleep 600 & done; wait", "more than 30 processes"),
        // Each of these ends long before the limit.
        ("for n in $(seq 100000); do seq 1000000 >/dev/null; done", "more than 2 seconds of CPU time"),
    ];
    for (script, limit) in cases {
        assert_says(&gate(&world, &pull, "", script).await, &[limit]);
    }
}
