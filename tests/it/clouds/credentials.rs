//! Each cloud's standard credentials: their sources, their refresh, and how their failures are told apart.

use std::path::Path;

use serde_json::json;

use super::{CLAUDES, assert_reviews, claude_on, gaps, on, review, write, write_script};
use crate::support::assert_says;
use crate::support::cloud::{self, Cloud, KEY, Kind, WORKLOAD_TOKEN};
use crate::support::program::Program;
use crate::support::tls::{Authority, Certificate};
use crate::support::wait::until;

#[tokio::test]
async fn each_source_of_aws_credentials_signs_requests() {
    let (id, secret) = (cloud::ACCESS_KEY_ID, cloud::SECRET_ACCESS_KEY);
    for source in ["variables", "profile", "container", "web identity", "key in a variable"] {
        let (mut checkout, cloud) = claude_on(Kind::Bedrock).await;
        cloud.state().lacks_identity = true;
        let program = &mut checkout.program;
        let variables = match source {
            "variables" => {
                vec![("AWS_ACCESS_KEY_ID", id.to_owned()), ("AWS_SECRET_ACCESS_KEY", secret.to_owned())]
            }
            "profile" => {
                let profile =
                    format!("[reviews]\naws_access_key_id = {id}\naws_secret_access_key = {secret}");
                write(program, ".aws/credentials", &profile);
                vec![("AWS_PROFILE", "reviews".to_owned())]
            }
            "container" => vec![("AWS_CONTAINER_CREDENTIALS_FULL_URI", format!("{}/container", cloud.url))],
            "web identity" => vec![
                ("AWS_WEB_IDENTITY_TOKEN_FILE", write(program, "token", WORKLOAD_TOKEN)),
                ("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/reviewer".to_owned()),
            ],
            _ => vec![("AWS_BEARER_TOKEN_BEDROCK", KEY.to_owned())],
        };
        variables.iter().for_each(|(name, value)| program.set_env(name, value));

        assert_reviews(&checkout, &cloud).await;
    }
}

fn sign_in_to_google(program: &Program, cloud: &Cloud, refresh_token: &str) {
    let user = json!({
        "type": "authorized_user", "client_id": "gcloud", "client_secret": "public", "refresh_token": refresh_token,
        "token_uri": format!("{}/token", cloud.url), "quota_project_id": "acme-billing",
    });
    write(program, ".config/gcloud/application_default_credentials.json", &user.to_string());
}

#[tokio::test]
async fn googles_credential_files_are_used_before_the_metadata_server() {
    let (mut checkout, cloud) = claude_on(Kind::Vertex).await;
    cloud.state().lacks_identity = true;
    sign_in_to_google(&checkout.program, &cloud, cloud::REFRESH_TOKEN);

    assert_reviews(&checkout, &cloud).await;
    assert_eq!(cloud.state().calls[0].header("x-goog-user-project"), Some("acme-billing"));

    let federated = json!({
        "type": "external_account", "audience": "//iam.googleapis.com/pool", "token_url": format!("{}/token", cloud.url),
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "credential_source": { "file": write(&checkout.program, "token", WORKLOAD_TOKEN) },
    });
    let file = write(&checkout.program, "federated.json", &federated.to_string());
    checkout.program.set_env("GOOGLE_APPLICATION_CREDENTIALS", &file);

    assert_reviews(&checkout, &cloud).await;
    assert_eq!(cloud.state().calls.last().unwrap().header("x-goog-user-project"), None);
}

#[tokio::test]
async fn a_google_service_accounts_key_signs_its_own_token() {
    let (mut checkout, cloud) = claude_on(Kind::Vertex).await;
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_RSA_SHA256).unwrap();
    cloud.state().service_account_key = key.public_key_raw().to_vec();
    let account = json!({
        "type": "service_account", "project_id": "acme-ai", "private_key_id": "1", "private_key": key.serialize_pem(),
        "client_email": "tribunal@acme-ai.iam.gserviceaccount.com",
    });
    let file = write(&checkout.program, "account.json", &account.to_string());
    checkout.program.set_env("GOOGLE_APPLICATION_CREDENTIALS", &file);

    assert_reviews(&checkout, &cloud).await;

    assert_eq!(cloud.state().tokens.len(), 0);
}

/// Entra is reached over TLS alone, so this also shows that `ca_file` serves it.
async fn register_with_entra(program: &mut Program, cloud: &Cloud) {
    let authority = Authority::new("Company CA");
    authority.add_to(program);
    program.set_env("AZURE_AUTHORITY_HOST", &authority.serve(&cloud.url, Certificate::Valid).await);
    program.set_env("AZURE_TENANT_ID", cloud::TENANT);
    program.set_env("AZURE_CLIENT_ID", cloud::CLIENT_ID);
}

fn install_azure_cli(program: &mut Program, script: &str) {
    let az = write_script(program, "bin/az", script);
    let folder = Path::new(&az).parent().unwrap().display();
    program.set_env("PATH", &format!("{folder}:{}", std::env::var("PATH").unwrap()));
    program.set_env("AZURE_TOKEN_CREDENTIALS", "AzureCliCredential");
}

#[tokio::test]
async fn each_source_of_entra_tokens_is_used() {
    for source in ["client secret", "workload identity", "Azure CLI"] {
        let (mut checkout, cloud) = claude_on(Kind::Azure).await;
        cloud.state().lacks_identity = true;
        let program = &mut checkout.program;
        register_with_entra(program, &cloud).await;
        match source {
            "client secret" => program.set_env("AZURE_CLIENT_SECRET", cloud::CLIENT_SECRET),
            "workload identity" => {
                let file = write(program, "token", WORKLOAD_TOKEN);
                program.set_env("AZURE_FEDERATED_TOKEN_FILE", &file);
            }
            _ => {
                let token = cloud.state().issue("https://ai.azure.com/.default").unwrap();
                let answer =
                    json!({ "accessToken": token, "expires_on": 4_102_444_800_u64, "tokenType": "Bearer" });
                install_azure_cli(program, &format!("echo '{answer}'"));
            }
        }

        assert_reviews(&checkout, &cloud).await;

        assert_eq!(cloud.state().tokens.len(), 1, "{source}");
    }
}

#[tokio::test]
async fn a_token_that_is_about_to_expire_is_replaced() {
    for kind in [Kind::Bedrock, Kind::Azure] {
        let (checkout, cloud) = claude_on(kind).await;
        cloud.state().lifetime = 60;
        cloud.state().tokens_work_once = true;

        assert_reviews(&checkout, &cloud).await;

        assert_eq!(cloud.state().tokens.len(), checkout.model.calls(), "{kind:?}");
    }
}

#[tokio::test]
async fn a_google_token_that_expires_during_a_review_is_replaced() {
    let (checkout, cloud) = claude_on(Kind::Vertex).await;
    cloud.state().lifetime = 5;
    let hold = checkout.model.hold("bugs");
    let expire = async {
        hold.reached().await;
        let earlier = {
            let mut state = cloud.state();
            state.lifetime = 3600;
            state.tokens.len()
        };
        until("the token is refreshed", || cloud.state().tokens.len() > earlier).await;
        cloud.state().tokens[..earlier].iter_mut().for_each(|token| token.is_expired = true);
        hold.release();
    };

    tokio::join!(assert_reviews(&checkout, &cloud), expire);

    let state = cloud.state();
    assert_ne!(state.calls[0].bearer(), state.calls.last().unwrap().bearer());
}

#[tokio::test]
async fn a_token_service_that_is_down_is_an_outage() {
    for (kind, model) in CLAUDES {
        let (checkout, cloud) = on(kind, model).await;
        cloud.state().token_failures = vec![503; 1000];
        assert_says(&gaps(&checkout).await, &["model-unavailable", "token service is unavailable"]);
        assert_eq!(checkout.model.calls(), 0);

        cloud.state().token_failures = vec![503];
        assert_reviews(&checkout, &cloud).await;
    }
}

#[tokio::test]
async fn missing_credentials_are_named_with_the_next_step() {
    for (kind, phrases) in [
        (Kind::Bedrock, ["no AWS credentials were found", "aws sso login"]),
        (Kind::Vertex, ["no Google Cloud credentials were found", "GOOGLE_APPLICATION_CREDENTIALS"]),
        (Kind::Azure, ["no Microsoft Entra credentials were found", "AZURE_CLIENT_SECRET"]),
    ] {
        let (mut checkout, cloud) = claude_on(kind).await;
        cloud.state().lacks_identity = true;
        install_azure_cli(&mut checkout.program, "echo 'Please run az login' >&2; exit 1");

        let gaps = gaps(&checkout).await;

        assert_says(&gaps, &phrases);
        assert!(!gaps.contains("model-unavailable"), "{gaps}");
    }
}

#[tokio::test]
async fn credentials_that_a_token_service_refuses_are_no_outage() {
    for (kind, phrase) in
        [(Kind::Bedrock, "No such provider"), (Kind::Vertex, "invalid_grant"), (Kind::Azure, "AADSTS7000215")]
    {
        let (mut checkout, cloud) = claude_on(kind).await;
        let program = &mut checkout.program;
        let token_file = write(program, "token", "a-wrong-secret");
        program.set_env("AWS_WEB_IDENTITY_TOKEN_FILE", &token_file);
        program.set_env("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/reviewer");
        sign_in_to_google(program, &cloud, "a-wrong-secret");
        register_with_entra(program, &cloud).await;
        program.set_env("AZURE_CLIENT_SECRET", "a-wrong-secret");

        let gaps = gaps(&checkout).await;

        assert_says(&gaps, &["credentials could not be used", phrase, "set the model's api_key"]);
        assert!(!gaps.contains("model-unavailable") && !gaps.contains("a-wrong-secret"), "{gaps}");
    }
}

#[tokio::test]
async fn a_denied_call_names_the_permission_and_never_the_token() {
    for (kind, permission) in [
        (Kind::Bedrock, "bedrock:InvokeModel"),
        (Kind::Vertex, "roles/aiplatform.user"),
        (Kind::Azure, "Cognitive Services User"),
    ] {
        let (checkout, cloud) = claude_on(kind).await;
        cloud.state().denies = true;

        let output = review(&checkout).await.exits(3);

        assert_says(&output.stdout, &["[redacted] may not call this model", permission]);
        assert!(!format!("{output:?}").contains("short-lived/token"), "{output:?}");
    }
}
