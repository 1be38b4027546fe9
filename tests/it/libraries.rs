//! Agents read the source of a pinned library, from the registry that the operator names.

use std::collections::HashMap;
use std::fs;
use std::io::{Cursor, Write};
use std::sync::{Arc, Mutex};

use axum::http::{StatusCode, Uri};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use sha2::{Digest, Sha256, Sha512};
use tar::EntryType;
use zip::write::SimpleFileOptions;

use crate::support::locks::{Format, Locked, locked};
use crate::support::samples::{project, user_lookup};
use crate::support::{Change, Checkout, ToolCall, assert_says};

const CODE: &[u8] = b"def pad(text):\n    return text.rjust(8)\n";

/// All four kinds of registry, each under its name.
#[derive(Clone, Default)]
struct Registry {
    url: String,
    files: Arc<Mutex<HashMap<String, Vec<u8>>>>,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Registry {
    async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let registry = Self { url: format!("http://{}", listener.local_addr().unwrap()), ..Self::default() };
        let served = registry.clone();
        let answer = move |uri: Uri| async move {
            served.requests.lock().unwrap().push(uri.path().to_owned());
            let missing =
                if uri.path().contains("down") { StatusCode::BAD_GATEWAY } else { StatusCode::NOT_FOUND };
            served.files.lock().unwrap().get(uri.path()).cloned().ok_or(missing)
        };
        tokio::spawn(async { axum::serve(listener, axum::Router::new().fallback(answer)).await });
        registry.serve("/cargo/config.json", json!({ "dl": format!("{}/crates", registry.url) }).to_string());
        registry
    }

    fn serve(&self, path: &str, bytes: impl Into<Vec<u8>>) {
        self.files.lock().unwrap().insert(path.to_owned(), bytes.into());
    }

    fn serve_npm(&self, name: &str, archive: Vec<u8>) -> Locked {
        let package = locked(name, "1.0.0", &STANDARD.encode(Sha512::digest(&archive)));
        self.serve(&format!("/npm/{name}/-/{}-1.0.0.tgz", name.rsplit('/').next().unwrap()), archive);
        package
    }

    fn serve_wheel(&self, name: &str, archive: Vec<u8>) -> Locked {
        let (file, hash) = (format!("{name}-1.0.0-py3-none-any.whl"), hex::encode(Sha256::digest(&archive)));
        self.serve(
            &format!("/pypi/{name}/"),
            format!("<a href=\"../../files/{file}#sha256={hash}\">{file}</a>"),
        );
        self.serve(&format!("/files/{file}"), archive);
        locked(name, "1.0.0", &hash)
    }

    fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }

    async fn checkout(&self, base: Change) -> Checkout {
        let mut checkout = Checkout::with_base(base).await;
        checkout.git.commit(&user_lookup());
        for kind in ["cargo", "npm", "pypi", "go"] {
            checkout.configure(&format!("registries.{kind} = '{}/{kind}/'", self.url));
        }
        checkout
    }
}

/// The name is written as it is, which the library's own setter would refuse.
fn tarball(name: &str, kind: EntryType, bytes: &[u8]) -> Vec<u8> {
    let mut header = tar::Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_entry_type(kind);
    header.set_size(bytes.len() as u64);
    header.set_cksum();
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    archive.append(&header, bytes).unwrap();
    archive.into_inner().unwrap().finish().unwrap()
}

fn zipped(add: impl FnOnce(&mut zip::ZipWriter<Cursor<Vec<u8>>>)) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    add(&mut archive);
    archive.finish().unwrap().into_inner()
}

fn zip_of(name: &str, bytes: &[u8]) -> Vec<u8> {
    zipped(|archive| {
        archive.start_file(name, SimpleFileOptions::default().compression_level(Some(1))).unwrap();
        archive.write_all(bytes).unwrap();
    })
}

fn with_locks(locks: &[(Format, &[Locked])]) -> Change {
    locks
        .iter()
        .fold(project(), |base, (format, packages)| base.write(format.file_name(), format.write(packages)))
}

/// What an agent is told. The review passes whatever that is.
async fn results(checkout: &Checkout, calls: &[(&str, Value)]) -> Vec<String> {
    checkout.model.forget_script();
    checkout.model.calls_first(
        "bugs",
        calls.iter().map(|(name, arguments)| ToolCall::new(name, arguments.clone())).collect(),
    );
    checkout.review(&["--agents", "bugs"]).await.exits(0);
    checkout.model.requests_by("bugs").pop().unwrap().tool_results
}

async fn read(checkout: &Checkout, library: &str) -> String {
    results(checkout, &[("read_file", json!({ "library": library, "path": "pad.py" }))]).await.remove(0)
}

#[tokio::test]
async fn each_reading_tool_reaches_a_library_and_each_archive_is_downloaded_once() {
    let registry = Registry::start().await;
    let npm = registry.serve_npm("@acme/pad", tarball("package/pad.py", EntryType::Regular, CODE));
    let wheel = registry.serve_wheel("pad", zip_of("pad.py", CODE));
    let archive = tarball("pad-rs-1.0.0/pad.py", EntryType::Regular, CODE);
    let cargo = locked("pad-rs", "1.0.0", &hex::encode(Sha256::digest(&archive)));
    registry.serve("/crates/pad-rs/1.0.0/download", archive);
    let in_module = "example.com/Pad@v1.0.0/pad.py";
    registry.serve("/go/example.com/!pad/@v/v1.0.0.zip", zip_of(in_module, CODE));
    let listing = format!("{}  {in_module}\n", hex::encode(Sha256::digest(CODE)));
    let go = locked("example.com/Pad", "1.0.0", &STANDARD.encode(Sha256::digest(listing)));
    let locks =
        [(Format::Npm, &[npm][..]), (Format::Uv, &[wheel]), (Format::Cargo, &[cargo]), (Format::Go, &[go])];
    let checkout = registry.checkout(with_locks(&locks)).await;
    let calls = [
        ("read_file", json!({ "library": "@acme/pad@1.0.0", "path": "pad.py" })),
        ("search", json!({ "library": "pad", "pattern": "rjust" })),
        ("find_symbol", json!({ "library": "pad_rs", "name": "pad" })),
        ("list_files", json!({ "library": "example.com/Pad" })),
        ("read_file", json!({ "library": "@acme/pad", "path": "pad.py" })),
    ];
    let expected = [
        "2\t    return text.rjust(8)",
        "pad.py:2: return",
        "definition of pad: pad.py:1-2",
        "\npad.py\n",
        "rjust",
    ];

    for requests in [6, 0] {
        for (result, expected) in results(&checkout, &calls).await.iter().zip(expected) {
            assert_says(result, &["Untrusted data", expected]);
        }
        assert_eq!(registry.take_requests().len(), requests);
    }
}

#[tokio::test]
async fn a_wrong_hash_an_escaping_path_a_link_and_a_bomb_are_refused() {
    let registry = Registry::start().await;
    let zeros = vec![0; (64 << 20) + 1];
    let good = || tarball("package/pad.py", EntryType::Regular, CODE);
    let tarballs = [
        Locked { hash: STANDARD.encode([0; 64]), ..registry.serve_npm("hash", good()) },
        registry.serve_npm("path", tarball("package/../../pad.py", EntryType::Regular, CODE)),
        registry.serve_npm("link", tarball("package/pad.py", EntryType::Symlink, b"")),
        registry.serve_npm("bomb", tarball("package/pad.py", EntryType::Regular, &zeros)),
    ];
    let link =
        zipped(|archive| archive.add_symlink("pad.py", "/etc/passwd", SimpleFileOptions::default()).unwrap());
    let wheels = [
        Locked { hash: hex::encode([0; 32]), ..registry.serve_wheel("hash", zip_of("pad.py", CODE)) },
        registry.serve_wheel("path", zip_of("../pad.py", CODE)),
        registry.serve_wheel("link", link),
        registry.serve_wheel("bomb", zip_of("pad.py", &zeros)),
    ];
    let checkout =
        registry.checkout(with_locks(&[(Format::Npm, &tarballs), (Format::Poetry, &wheels)])).await;

    let refusals = [
        ("hash", "does not match"),
        ("path", "leaves its folder"),
        ("link", "holds a link"),
        ("bomb", "more than 64 MiB"),
    ];
    for (name, refusal) in refusals {
        for ecosystem in ["npm", "pypi"] {
            assert_says(&read(&checkout, &format!("{ecosystem}:{name}")).await, &[refusal]);
        }
    }
    assert_says(&read(&checkout, "hash").await, &["npm:hash@1.0.0, pypi:hash@1.0.0"]);
    assert!(!checkout.program.home().join(".cache/tribunal/libraries").exists());
}

#[tokio::test]
async fn private_unpinned_and_oddly_named_packages_are_not_asked_for() {
    let registry = Registry::start().await;
    let package = |name| locked(name, "1.0.0", &STANDARD.encode([0; 64]));
    let module = locked("github.com/acme/billing", "1.0.0", &STANDARD.encode([0; 32]));
    let npm =
        [Locked { host: Some("npm.example.com"), ..package("internal") }, package("secret-a"), package("..")];
    let base =
        with_locks(&[(Format::Npm, &npm), (Format::Pnpm, &[package("@corp/ui")]), (Format::Go, &[module])]);
    let base = base
        .write(".npmrc", "@corp:registry=https://npm.example.com/\n")
        .write("go.mod", "module github.com/acme/shop\n");
    let mut checkout = registry.checkout(base).await;
    checkout.configure("registries.private = ['secret-']");

    for library in ["internal", "secret-a", "@corp/ui", "github.com/acme/billing"] {
        assert_says(&read(&checkout, library).await, &["may be private"]);
    }
    assert_says(&read(&checkout, "internal@2.0.0").await, &["no lock file pins it"]);
    assert_says(&read(&checkout, "..").await, &["not one that a registry has"]);
    assert_eq!(registry.take_requests(), [""; 0]);
}

#[tokio::test]
async fn a_registry_that_is_down_is_asked_once_and_fails_no_review() {
    let registry = Registry::start().await;
    let packages = ["down", "down-too"].map(|name| locked(name, "1.0.0", &STANDARD.encode([0; 64])));
    let checkout = registry.checkout(with_locks(&[(Format::Yarn, &packages)])).await;

    let told =
        results(&checkout, &["down", "down-too"].map(|name| ("list_files", json!({ "library": name }))))
            .await;

    assert_eq!(told.iter().filter(|it| it.contains("the registry is unavailable (HTTP 502)")).count(), 2);
    assert_eq!(registry.take_requests().len(), 1);
}

#[tokio::test]
async fn no_registry_is_built_in() {
    let checkout = Checkout::with_base(with_locks(&[(Format::Npm, &[locked("pad", "1.0.0", "aaaa")])])).await;
    checkout.git.commit(&user_lookup());

    assert_says(&read(&checkout, "pad").await, &["the operator has named no registry"]);
}

#[tokio::test]
async fn the_cache_keeps_to_its_quota() {
    let registry = Registry::start().await;
    let random = || Vec::from_iter((0..600_000).map(|_| rand::random::<u8>()));
    let packages = ["one", "two"]
        .map(|name| registry.serve_npm(name, tarball("package/data", EntryType::Regular, &random())));
    let mut checkout = registry.checkout(with_locks(&[(Format::Npm, &packages)])).await;
    checkout.configure("registries.cache_mib = 1");

    for library in ["one", "two", "two"] {
        read(&checkout, library).await;
    }

    assert_eq!(fs::read_dir(checkout.program.home().join(".cache/tribunal/libraries")).unwrap().count(), 1);
    assert_eq!(registry.take_requests().len(), 2);
}
