//! A private CA for models, GitHub, git and Notion, over real TLS, and what is said when a certificate is refused.

use std::fs;

use crate::support::program::{Output, Program};
use crate::support::samples::{INJECTION_GATE, health_check, parameterise, user_lookup};
use crate::support::tls::{Authority, Certificate};
use crate::support::{Checkout, Conclusion, Notion, Setup, World, assert_says};

/// What a server presents, whether `ca_file` has its issuer, and what the operator is told.
const FAULTS: [(Certificate, bool, &str); 4] = [
    (Certificate::Valid, false, "issued by a CA that is not trusted; put that CA's certificate"),
    (Certificate::OfACa, true, "presents a CA certificate as its own"),
    (Certificate::Expired, true, "has expired; renew it"),
    (Certificate::ForAnotherName, true, "is for another host name"),
];

/// The address of `url` behind TLS.
async fn behind_tls(program: &mut Program, url: &str, certificate: Certificate, is_trusted: bool) -> String {
    let authority = Authority::new("Company CA");
    if is_trusted {
        authority.add_to(program);
    }
    authority.serve(url, certificate).await
}

/// Puts GitHub's API, git and the model behind TLS.
async fn move_behind_tls(world: &mut World, authority: &Authority) {
    for (key, url) in [
        ("github.api_url", world.github.api_url.as_str()),
        ("github.web_url", world.github.web_url.as_str()),
        ("models.default.base_url", world.model.url()),
    ] {
        let url = authority.serve(url, Certificate::Valid).await;
        world.service.program.configure(&format!("{key} = '{url}'"));
    }
}

#[tokio::test]
async fn the_service_works_behind_a_private_ca_however_it_is_named() {
    for way in ["ca_file", "SSL_CERT_FILE", "SSL_CERT_DIR", "SSL_CERT_DIR beside another ca_file"] {
        let (mut world, authority) = (World::stopped(Setup::default()).await, Authority::new("Company CA"));
        move_behind_tls(&mut world, &authority).await;
        let program = &mut world.service.program;
        let (folder, file) = (program.home().join("roots"), program.home().join("roots/company.pem"));
        fs::create_dir(&folder).unwrap();
        fs::write(&file, &authority.pem).unwrap();
        match way {
            "ca_file" => authority.add_to(program),
            "SSL_CERT_FILE" => program.set_env("SSL_CERT_FILE", file.to_str().unwrap()),
            "SSL_CERT_DIR" => program.set_env("SSL_CERT_DIR", folder.to_str().unwrap()),
            _ => {
                program.set_env("SSL_CERT_DIR", folder.to_str().unwrap());
                Authority::new("Another CA").add_to(program);
            }
        }
        world.restart().await;

        world.settled_pull(health_check(), Conclusion::Success).await;

        assert!(world.model.calls() > 0, "{way}");
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_fix_is_pushed_to_a_server_behind_a_private_ca() {
    let (mut world, authority) = (World::to_fix("", INJECTION_GATE).await, Authority::new("Company CA"));
    move_behind_tls(&mut world, &authority).await;
    authority.add_to(&mut world.service.program);
    world.restart().await;
    let pull = world.blocked_pull().await;
    world.model.fixes(vec![vec![parameterise()]]);

    assert_says(&pull.command("author", "/tribunal fix").await, &["ready for a person to merge"]);
}

#[tokio::test]
async fn a_models_refused_certificate_is_explained_and_is_no_outage() {
    for (certificate, is_trusted, phrase) in FAULTS {
        let mut checkout = Checkout::of(user_lookup()).await;
        let url = behind_tls(&mut checkout.program, checkout.model.url(), certificate, is_trusted).await;
        checkout.configure(&format!("models.default.base_url = '{url}'"));

        let gaps = checkout.review(&["--agents", "bugs"]).await.exits(3).json()["gaps"].to_string();

        assert_says(&gaps, &["cannot connect to the model's provider", phrase]);
        assert!(!gaps.contains("model-unavailable"), "{gaps}");
    }
}

#[tokio::test]
async fn githubs_and_notions_refused_certificates_are_explained() {
    for (certificate, is_trusted, phrase) in FAULTS {
        let (mut world, authority) = (World::stopped(Setup::default()).await, Authority::new("Company CA"));
        let notion = Notion::start().await.settings();
        let notion_url =
            notion.parse::<toml::Table>().unwrap()["notion"]["api_url"].as_str().unwrap().to_owned();
        let program = &mut world.service.program;
        if is_trusted {
            authority.add_to(program);
        }
        program.configure(&notion);
        for (table, url) in [("github", &world.github.api_url), ("notion", &notion_url)] {
            program.configure(&format!("{table}.api_url = '{}'", authority.serve(url, certificate).await));
        }

        let report = Output::of(program.command(&["doctor"]), b"").await.exits(1).stdout;

        for server in ["GitHub", "Notion"] {
            let line = report.lines().find(|line| line.contains(&format!("cannot connect to {server}: ")));
            assert_says(line.unwrap_or_else(|| panic!("{report}")), &["FAIL", phrase]);
        }
    }
}

#[tokio::test]
async fn gits_refused_certificate_is_explained_and_ends_the_review() {
    // Git accepts a CA's certificate as a server's.
    for (certificate, is_trusted, phrase) in FAULTS.into_iter().filter(|fault| fault.0 != Certificate::OfACa)
    {
        let mut world =
            World::stopped(Setup { settings: "worker.max_attempts = 1", ..Setup::default() }).await;
        let url =
            behind_tls(&mut world.service.program, &world.github.web_url, certificate, is_trusted).await;
        world.service.program.configure(&format!("github.web_url = '{url}'"));
        world.restart().await;

        let pull = world.open_pull(health_check()).await;

        assert_ne!(pull.settled_check().await, Conclusion::Success);
        let output = pull.check().output();
        assert_says(&output, &["git cannot connect to the server"]);
        // Older builds of curl on GnuTLS do not say why.
        assert!(output.contains(phrase) || output.contains("could not be verified"), "{output}");
    }
}

#[tokio::test]
async fn an_unusable_ca_file_stops_the_check_and_the_start() {
    let damaged = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    let too_large = "\n".repeat((4 << 20) + 1);
    for (text, phrase) in [
        (None, "cannot be read"),
        (Some(""), "holds no certificate"),
        (Some("-----BEGIN CERTIFICATE-----\nAAAA\n"), "is not valid PEM"),
        (Some(damaged), "holds a damaged certificate (number 1)"),
        (Some(too_large.as_str()), "larger than 4 MiB"),
    ] {
        let mut program = Program::new();
        program.configure("listen = '127.0.0.1:0'\nca_file = 'company-ca.pem'");
        if let Some(text) = text {
            fs::write(program.home().join("company-ca.pem"), text).unwrap();
        }
        for command in [&["config", "check"][..], &["serve"]] {
            let output = Output::of(program.command(command), b"").await.exits(2);
            assert_says(&output.stderr, &["`ca_file`: company-ca.pem", phrase]);
        }
    }
}
