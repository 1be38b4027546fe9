//! Microsoft Entra's standard credentials, tried in the order that Azure's own tools use.

use std::sync::Arc;
use std::time::Duration;

use azure_core::credentials::{AccessToken, TokenCredential};
use azure_core::error::ErrorKind;
use azure_core::http::{ClientOptions, RetryOptions, Transport};
use azure_identity::{
    AzureCliCredential, ClientAssertionCredentialOptions, ClientSecretCredential,
    ClientSecretCredentialOptions, ManagedIdentityCredential, ManagedIdentityCredentialOptions,
    UserAssignedId, WorkloadIdentityCredential, WorkloadIdentityCredentialOptions,
};

use super::cache::Expiring;
use super::error::{causes, describe};
use super::{Credential, CredentialError};
use crate::tls::{CertificateError, Roots};

/// Azure's variable for choosing one source.
const SELECTOR: &str = "AZURE_TOKEN_CREDENTIALS";
/// Outside Azure nothing answers at a virtual machine's identity address, and the library would try for a minute.
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
enum Source {
    ClientSecret,
    WorkloadIdentity,
    ManagedIdentity,
    AzureCli,
}

pub async fn token(scope: &str, client: &reqwest::Client) -> Result<Expiring<Credential>, CredentialError> {
    let token = match chosen_source()? {
        Some(source) => fetch(source, scope, client).await?,
        None => probe(scope, client).await?,
    };
    Ok(Expiring { value: Credential::token(token.token.secret())?, expires: token.expires_on.into() })
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

/// The source that the environment names or sets up, if there is one.
fn chosen_source() -> Result<Option<Source>, CredentialError> {
    let is_set = |name| variable(name).is_some();
    Ok(match variable(SELECTOR).map(|name| name.trim().to_lowercase()).as_deref() {
        Some("environmentcredential") => Some(Source::ClientSecret),
        Some("workloadidentitycredential") => Some(Source::WorkloadIdentity),
        Some("managedidentitycredential") => Some(Source::ManagedIdentity),
        Some("azureclicredential" | "dev") => Some(Source::AzureCli),
        None | Some("prod") if is_set("AZURE_CLIENT_SECRET") => Some(Source::ClientSecret),
        None | Some("prod") if is_set("AZURE_FEDERATED_TOKEN_FILE") => Some(Source::WorkloadIdentity),
        Some("prod") => Some(Source::ManagedIdentity),
        None if is_set("IDENTITY_ENDPOINT") => Some(Source::ManagedIdentity),
        None => None,
        Some(_) => {
            return Err(CredentialError::Rejected(format!(
                "{SELECTOR} must be EnvironmentCredential, WorkloadIdentityCredential, ManagedIdentityCredential, \
                 AzureCliCredential, prod or dev"
            )));
        }
    })
}

/// Tries the two sources that need no environment variable.
async fn probe(scope: &str, client: &reqwest::Client) -> Result<AccessToken, CredentialError> {
    if let Ok(Ok(token)) =
        tokio::time::timeout(PROBE_TIMEOUT, fetch(Source::ManagedIdentity, scope, client)).await
    {
        return Ok(token);
    }
    fetch(Source::AzureCli, scope, client).await
}

async fn fetch(
    source: Source,
    scope: &str,
    client: &reqwest::Client,
) -> Result<AccessToken, CredentialError> {
    let credential =
        credential(source, client).map_err(|error| CredentialError::Rejected(error.to_string()))?;
    credential.get_token(&[scope], None).await.map_err(|error| classify(source, &error))
}

fn credential(source: Source, client: &reqwest::Client) -> azure_core::Result<Arc<dyn TokenCredential>> {
    // The model call is retried as a whole.
    let options = |client: reqwest::Client| ClientOptions {
        transport: Some(Transport::new(Arc::new(client))),
        retry: RetryOptions::none(),
        ..ClientOptions::default()
    };
    let unset = |name| azure_core::Error::with_message(ErrorKind::Credential, format!("{name} is not set"));
    let required = |name| variable(name).ok_or_else(|| unset(name));
    Ok(match source {
        Source::ClientSecret => ClientSecretCredential::new(
            &required("AZURE_TENANT_ID")?,
            required("AZURE_CLIENT_ID")?,
            required("AZURE_CLIENT_SECRET")?.into(),
            Some(ClientSecretCredentialOptions { client_options: options(client.clone()) }),
        )?,
        Source::WorkloadIdentity => {
            WorkloadIdentityCredential::new(Some(WorkloadIdentityCredentialOptions {
                credential_options: ClientAssertionCredentialOptions {
                    client_options: options(client.clone()),
                },
                ..Default::default()
            }))?
        }
        Source::ManagedIdentity => {
            // The identity endpoint is local to the machine, so no proxy can reach it.
            let direct = Roots::default().client_builder().no_proxy().build();
            let direct = direct.map_err(|error| azure_core::Error::new(ErrorKind::Other, error))?;
            ManagedIdentityCredential::new(Some(ManagedIdentityCredentialOptions {
                user_assigned_id: variable("AZURE_CLIENT_ID").map(UserAssignedId::ClientId),
                client_options: options(direct),
            }))?
        }
        Source::AzureCli => AzureCliCredential::new(None)?,
    })
}

fn classify(source: Source, error: &azure_core::Error) -> CredentialError {
    if let Some(problem) = CertificateError::cause_of(error) {
        return CredentialError::Certificate(problem);
    }
    let mut kinds =
        causes(error).filter_map(|cause| cause.downcast_ref::<azure_core::Error>()).map(|it| it.kind());
    let is_outage = kinds.any(|kind| match kind {
        ErrorKind::HttpResponse { status, .. } => matches!(u16::from(*status), 408 | 429 | 500..),
        // A proxy's error page is not the JSON that the library expects.
        ErrorKind::Connection | ErrorKind::Io | ErrorKind::DataConversion => true,
        _ => false,
    });
    let root_cause = causes(error).last().map(ToString::to_string).unwrap_or_default();
    match source {
        Source::AzureCli => CredentialError::Missing(format!("the Azure CLI gave no token: {root_cause}")),
        _ if is_outage => CredentialError::Unavailable(describe(error)),
        _ => CredentialError::Rejected(root_cause),
    }
}
