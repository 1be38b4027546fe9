//! How failures of the git program are classified.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener};

use super::*;
use crate::git::command::Git;

/// Valid names of repositories, hosts, branches and files that spell a part of some error message.
const NAMES: [&str; 6] = [
    "shop",
    "kafka-connect",
    "access-denied",
    "corrupt-packfile",
    "unable_to_verify_leaf_signature",
    "rejected]",
];

fn failure(action: &'static str, stderr: &str) -> Error {
    Error::Command { action, message: stderr.to_owned() }
}

/// Answers each request with the status that its path starts with, and a text that sounds like other failures.
fn serve_statuses() -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let text = "Failed to connect: denied (stale info)\ncorrupt: No space left on device";
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let lines = BufReader::new(&socket).lines().map(Result::unwrap);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let status = head[0].split('/').nth(1).unwrap();
            write!(socket, "HTTP/1.0 {status} Error\r\ncontent-type: text/plain\r\n\r\n{text}").ok();
        }
    });
    address
}

#[tokio::test]
async fn the_servers_status_decides_and_not_the_repositorys_name_or_the_servers_text() {
    let address = serve_statuses();
    let repo = Repo::with(&[]);

    for name in NAMES {
        for status in [401, 403, 404, 429, 503] {
            let url = format!("http://{address}/{status}/{name}.git");
            let git = Git::with(&repo.path(".git"), "push", &[("http.proxy", "")]).args([&url, "main"]);
            let git = git.authorized(&url, &"ghs_token".into());
            let error = git.run_trusting(&Default::default()).await.unwrap_err();

            assert!(matches!(error, Error::Command { .. }), "{error}");
            assert_eq!(error.is_outage(), matches!(status, 429 | 503), "{error}");
            assert_eq!(error.push_refusal().is_some(), matches!(status, 401 | 403), "{error}");
            assert!(!error.is_stale_push() && !error.is_disk_full(), "{error}");
            assert!(!error.may_be_mirror_fault() && !error.is_corruption(), "{error}");
        }
    }
}

#[test]
fn network_failures_are_outages() {
    let access = "fatal: unable to access 'https://github.com/acme/shop.git/':";
    for stderr in [
        &format!("{access} Failed to connect to github.com port 443 after 0 ms: Couldn't connect to server"),
        &format!("{access} Could not resolve host: github.com"),
        &format!("{access} Empty reply from server"),
        &format!("{access} CONNECT tunnel failed, response 502"),
        "error: RPC failed; HTTP 502 curl 22 The requested URL returned error: 502\nfatal: expected flush after ref listing",
        "error: RPC failed; curl 18 transfer closed with 99 bytes remaining to read",
        "fetch-pack: unexpected disconnect while reading sideband packet\nfatal: early EOF",
    ] {
        assert!(failure("fetch", stderr).is_outage(), "{stderr}");
    }
    let too_large = "error: RPC failed; HTTP 413 curl 22 The requested URL returned error: 413\n\
                     send-pack: unexpected disconnect while reading sideband packet";
    assert!(!failure("push", too_large).is_outage());
}

#[test]
fn names_of_branches_and_files_decide_nothing() {
    for name in NAMES {
        let stale = failure("push", &format!(" ! [rejected]        HEAD -> {name} (stale info)"));
        assert!(stale.is_stale_push() && !stale.is_outage() && !stale.is_corruption());

        let declined =
            failure("push", &format!(" ! [remote rejected] HEAD -> {name} (pre-receive hook declined)"));
        assert!(declined.push_refusal().is_some() && !declined.is_stale_push() && !declined.is_outage());

        let locked =
            failure("push", &format!("error: cannot lock ref 'refs/heads/{name}': Permission denied"));
        assert!(locked.push_refusal().is_none() && !locked.is_outage() && !locked.is_corruption());
    }
    assert!(!failure("apply", "error: No space left on device: patch does not apply").is_disk_full());
    let full = failure("fetch", "fatal: write error: No space left on device\nfatal: index-pack failed");
    assert!(full.is_disk_full());
}
