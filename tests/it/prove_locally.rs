//! `tribunal prove`: what counts as a proof, the model's further attempts, and the reuse of a test by `tribunal fix`.

use std::fs;

use serde_json::{Value, json};

use crate::support::samples::{
    PROOF_FILE, SAFE_QUERY, SHELL_TESTS, injection_proof, notes, parameterise, project, sql_injection,
    user_lookup, write_proof,
};
use crate::support::{Answer, Change, Checkout, Finding, SETTINGS, ToolCall, assert_says};

const REPORT: &str = "../report.json";

/// The injection on top of `base`, with one model, and its review saved.
async fn reviewed(base: Change) -> Checkout {
    let checkout = Checkout::with_base(base).await;
    checkout.git.commit(&user_lookup());
    checkout.model.finds("code-reviewer", sql_injection());
    fs::write(checkout.git.dir.join(REPORT), checkout.review(&[]).await.exits(1).stdout).unwrap();
    checkout
}

async fn prove(checkout: &Checkout, test_file: &str, attempts: Vec<Vec<ToolCall>>) -> Value {
    checkout.model.proves(test_file, attempts);
    let output = checkout.run(&["prove", "--report", REPORT, "--format", "json"]).await;
    let proof = output.json()["proofs"][0].take();
    output.exits(if proof["result"] == "inconclusive" { 3 } else { 0 });
    proof
}

#[tokio::test]
async fn a_reproduced_finding_has_its_test_its_output_and_a_patch_that_applies() {
    let checkout = reviewed(project().write(SETTINGS, SHELL_TESTS)).await;

    let proof = prove(&checkout, PROOF_FILE, vec![injection_proof()]).await;

    assert_eq!(json!([proof["id"], proof["result"], proof["attempts"]]), json!(["280abe", "reproduced", 1]));
    assert_says(proof["output"].as_str().unwrap(), &[&sql_injection().quote]);
    assert_eq!(
        checkout.git.run(&["status", "--short"]) + &checkout.git.run(&["branch", "--list", "tribunal/*"]),
        ""
    );
    let text = checkout.run(&["prove", "280abe"]).await.exits(0).stdout;
    assert_says(&text, &["Reproduced. The test fails on", "! grep 'query(f'", "Proofs: 1 reproduced."]);

    let patch_file = proof["patchFile"].as_str().unwrap();
    assert_eq!(proof["patch"], fs::read_to_string(patch_file).unwrap());
    checkout.git.run(&["apply", patch_file]);
    assert!(fs::read_to_string(checkout.git.dir.join("shop/app.py")).unwrap().contains(SAFE_QUERY));
    assert!(checkout.git.dir.join(PROOF_FILE).exists());
}

#[tokio::test]
async fn the_model_sees_the_output_and_has_three_attempts() {
    let checkout = reviewed(project().write(SETTINGS, SHELL_TESTS)).await;
    let failing = |number| vec![write_proof(&format!("echo wrong answer {number}; exit 1"))];

    let mended = prove(&checkout, PROOF_FILE, vec![failing(1), injection_proof()]).await;
    assert_eq!(json!([mended["result"], mended["attempts"]]), json!(["reproduced", 2]));
    assert!(checkout.model.requests_by("prover").last().unwrap().shows("| wrong answer 1"));

    let never =
        prove(&checkout, PROOF_FILE, vec![failing(1), failing(2), failing(3), injection_proof()]).await;
    assert_eq!(json!([never["result"], never["attempts"], never["patch"]]), json!(["inconclusive", 3, ""]));
    assert_eq!(never["output"], "wrong answer 3");
}

#[tokio::test]
async fn a_model_that_wrote_a_fix_is_told_that_its_test_passes_and_one_that_wrote_none_is_not() {
    let checkout = reviewed(project().write(SETTINGS, SHELL_TESTS)).await;
    let misses = || vec![write_proof("true"), parameterise()];

    let without_fix = prove(&checkout, PROOF_FILE, vec![vec![write_proof("true")], injection_proof()]).await;
    let mended = prove(&checkout, PROOF_FILE, vec![misses(), injection_proof()]).await;
    let unchanged = prove(&checkout, PROOF_FILE, vec![misses()]).await;

    let results = [&without_fix, &mended, &unchanged].map(|proof| proof["result"].clone());
    assert_eq!(results, ["not-reproduced", "reproduced", "not-reproduced"]);
    assert!(!unchanged["patch"].as_str().unwrap().contains(SAFE_QUERY));
}

#[tokio::test]
async fn a_fix_that_edits_the_tests_or_their_runner_proves_nothing() {
    let base = project()
        .write(SETTINGS, "[fix]\ntest_file = 'sh run.sh \"$TEST_FILE\"'")
        .write("run.sh", "sh tools/inner.sh \"$1\"\n")
        .write("tools/inner.sh", "sh \"$1\"\n")
        .write("tests/data.txt", "old\n");
    let checkout = reviewed(base).await;
    let cases = [
        ("run.sh", "The fix edits `run.sh`"),
        ("tests/data.txt", "The fix edits `tests/data.txt`"),
        ("conftest.py", "The fix edits `conftest.py`"),
        ("Makefile", "The fix edits `Makefile`"),
        (SETTINGS, "Only a person may change"),
        ("tools/inner.sh", "even if the test file is broken"),
        ("shop/marker.py", "only adds files"),
    ];
    for (path, reason) in cases {
        let test = write_proof(&format!("grep -qs 'exit 0' {path}"));

        let proof =
            prove(&checkout, PROOF_FILE, vec![vec![test, ToolCall::write_file(path, "exit 0\n")]]).await;

        assert_eq!(proof["result"], "inconclusive", "{path}");
        assert_says(proof["reason"].as_str().unwrap(), &[reason]);
    }
}

#[tokio::test]
async fn a_test_must_be_the_models_own_file_and_fail_every_time() {
    let checkout = reviewed(project().write(SETTINGS, SHELL_TESTS).write("tests/old.sh", "exit 1\n")).await;
    let once = format!("! mkdir '{}/ran'", checkout.program.home().display());
    let cases = [
        ("tests/old.sh", vec![parameterise()], "not a file that the model wrote"),
        ("../../etc/passwd", injection_proof(), "not a file that the model wrote"),
        ("shop/app.py", vec![parameterise()], "is not a test file by its name"),
        ("-c", vec![ToolCall::write_file("-c", "exit 1")], "starts with a hyphen"),
        (PROOF_FILE, vec![write_proof("no-such-runner"), parameterise()], "did not start"),
        (PROOF_FILE, vec![write_proof(&once), parameterise()], "flaky"),
    ];
    for (test_file, edits, reason) in cases {
        let proof = prove(&checkout, test_file, vec![edits]).await;

        assert_eq!(proof["result"], "inconclusive", "{test_file}");
        assert_says(proof["reason"].as_str().unwrap(), &[reason]);
    }

    let odd = "tests/a b; touch $(intruder) é.sh";
    let edits = vec![ToolCall::write_file(odd, "! grep 'query(f' shop/app.py\n"), parameterise()];
    assert_eq!(prove(&checkout, odd, vec![edits]).await["result"], "reproduced");
}

#[tokio::test]
async fn a_models_test_has_the_sandboxs_limits_and_its_orphans_count() {
    let mut checkout = reviewed(project().write(SETTINGS, SHELL_TESTS)).await;
    checkout.configure("sandbox.processes = 20");
    let test = write_proof("for n in $(seq 30); do (sleep 600 &); done; sleep 600");

    let proof = prove(&checkout, PROOF_FILE, vec![vec![test]]).await;

    assert_says(proof["reason"].as_str().unwrap(), &["more than 20 processes"]);
}

#[tokio::test]
async fn a_pass_counts_only_if_the_command_runs_the_file() {
    for (command, result) in [("sh \"$TEST_FILE\"", "not-reproduced"), ("echo all good", "inconclusive")] {
        let checkout = reviewed(project().write(SETTINGS, format!("[fix]\ntest_file = '{command}'"))).await;

        let proof = prove(&checkout, PROOF_FILE, vec![vec![write_proof("true")]]).await;

        assert_eq!(proof["result"], result);
    }
}

#[tokio::test]
async fn it_spends_nothing_without_the_bases_command_and_stops_at_the_budget() {
    let mut checkout = reviewed(project()).await;
    checkout.git.commit(&Change::new("Allow it").write(SETTINGS, SHELL_TESTS));
    let calls = checkout.model.calls();

    assert_says(&checkout.run(&["prove"]).await.exits(2).stderr, &["`fix.test_file` is not set"]);
    checkout.configure("defaults.fix.test_file = 'sh \"$TEST_FILE\"'\ndefaults.budget.max_tokens = 10");
    let output = checkout.run(&["prove", "--report", REPORT, "--head", "HEAD~"]).await.exits(3);

    assert_says(&output.stdout, &["Inconclusive", "budget.max_tokens"]);
    assert_eq!(checkout.model.calls(), calls);
}

#[tokio::test]
async fn each_finding_starts_from_the_head_and_an_improvement_is_left_out() {
    let checkout = Checkout::to_fix(SHELL_TESTS).await;
    let missing_name = Finding::important("A missing name gives a bare 400")
        .at("shop/app.py", 16)
        .quoting("request.args[\"name\"]");
    let no_test = Finding::suggestion("No test")
        .at("shop/app.py", 15)
        .quoting("def find_user():")
        .with("category", "improvement");
    checkout.model.finds("silent-failure-hunter", missing_name);
    checkout.model.finds("pr-test-analyzer", no_test);
    checkout.model.proves(PROOF_FILE, vec![injection_proof()]);

    let report = checkout.run(&["prove", "--format", "json"]).await.exits(0).json();

    let results: Vec<_> =
        report["proofs"].as_array().unwrap().iter().map(|it| it["result"].clone()).collect();
    assert_eq!(results, ["reproduced"; 2]);
    assert_says(report["notices"][0].as_str().unwrap(), &["it is an improvement"]);
    assert_eq!(report["usage"]["calls"], checkout.model.calls());
}

#[tokio::test]
async fn a_model_that_refuses_is_replaced_by_its_fallback() {
    let mut checkout = Checkout::to_fix(SHELL_TESTS).await;
    checkout.configure("models.default.fallback = 'second'");
    checkout.model.proves(PROOF_FILE, vec![injection_proof()]);
    checkout.model.script(|request| {
        (request.role == "prover" && request.model.starts_with("claude")).then_some(Answer::Refusal)
    });

    let report = checkout.run(&["prove", "--format", "json"]).await.exits(0).json();

    assert_eq!(report["outcome"], "reproduced");
    assert_says(report["notices"][0].as_str().unwrap(), &["gpt-6.1-sol"]);
}

#[tokio::test]
async fn fix_starts_with_the_proofs_test_and_must_pass_it_as_it_was_written() {
    for is_committed in [true, false] {
        let checkout = Checkout::to_fix(SHELL_TESTS).await;
        if !is_committed {
            checkout.git.apply(&notes("draft"));
        }
        checkout.model.proves(PROOF_FILE, vec![injection_proof()]);
        checkout.run(&["prove"]).await.exits(0);
        checkout.model.fixes(vec![vec![write_proof("true")], injection_proof()]);

        let fix = checkout.run(&["fix", "--format", "json"]).await.exits(0).json();

        assert!(checkout.model.requests_by("fixer")[0].assignment.contains(PROOF_FILE));
        let gate = |round: usize| {
            let gate = &fix["rounds"][round]["judgement"]["gates"][0];
            json!([gate["name"], gate["state"]])
        };
        assert_eq!(
            [gate(0), gate(1)],
            [json!(["test tests/injection.sh", "red"]), json!(["test tests/injection.sh", "green"])]
        );
    }
}

#[tokio::test]
async fn fix_reuses_no_test_of_other_code_and_the_test_alone_is_no_fix() {
    let checkout = Checkout::to_fix(SHELL_TESTS).await;
    checkout.model.proves(PROOF_FILE, vec![injection_proof()]);
    let proofs = checkout.run(&["prove", "--format", "json"]).await.exits(0).stdout;
    fs::write(checkout.git.dir.join(REPORT), proofs).unwrap();

    checkout.model.fixes(vec![]);
    assert_says(&checkout.run(&["fix", "--report", REPORT]).await.exits(1).stdout, &["changed nothing"]);

    checkout.model.fixes(vec![vec![parameterise()]]);
    let reusing = checkout.run(&["fix", "--report", REPORT, "--format", "json"]).await.exits(0).json();
    checkout.git.commit(&notes("later"));
    let later = checkout.run(&["fix", "--format", "json"]).await.exits(0).json();

    let has_test = |fix: &Value| fix["patch"].as_str().unwrap().contains(PROOF_FILE);
    assert_eq!([has_test(&reusing), has_test(&later)], [true, false]);
}
