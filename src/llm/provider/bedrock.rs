//! Amazon Bedrock: its Anthropic and OpenAI routes, with a Bedrock API key or the AWS default chain and SigV4.

use std::time::{Duration, SystemTime};

use aws_config::default_provider::credentials::DefaultCredentialsChain;
use aws_config::provider_config::ProviderConfig;
use aws_config::{BehaviorVersion, Region};
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_sigv4::http_request::{
    SignableBody, SignableRequest, SignatureLocation, SigningInstructions, SigningSettings, sign,
};
use aws_sigv4::sign::v4::SigningParams;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures::future::BoxFuture;
use http::HeaderValue;
use url::Url;

use super::cache::{Cache, Expiring};
use super::error::describe;
use super::route::{
    CloudProvider, REQUEST_LIFETIME, Route, check_region, path_before_route, url_or, with_path,
};
use super::{Credential, CredentialError, Help, plain};
use crate::config::{Api, ModelSettings};
use crate::llm::secrets::Secrets;
use crate::tls::CertificateError;

const HELP: Help = Help {
    name: "AWS",
    when_unusable: "set the model's api_key, AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; run \
                    `aws sso login`; or give this machine an IAM role",
    when_denied: "check that the AWS credentials are current and allow bedrock:InvokeModel and \
                  bedrock:InvokeModelWithResponseStream for this model and region (and bedrock:CallWithBearerToken \
                  for a coding CLI)",
    takes_ca_file: false,
};

/// Credentials that name no expiry are read again this often, since tools rewrite the credentials file.
const REREAD_AFTER: Duration = Duration::from_secs(300);
/// A short-term key is this request, presigned.
const KEY_REQUEST: &str = "bedrock.amazonaws.com/?Action=CallWithBearerToken";
/// How much longer than one run of a coding CLI a short-term key lasts, so that the next runs can share it.
const KEY_MARGIN: Duration = Duration::from_secs(900);
const MAX_KEY_LIFETIME: Duration = Duration::from_secs(12 * 3600);
/// How the library says that a source is down, in lower case. It gives no type for that.
const OUTAGE_PHRASES: &[&str] = &[
    "dispatch failure",
    "timed out",
    "timeout",
    "statuscode(5",
    "statuscode(429",
    "throttl",
    "toomanyrequests",
    "serviceunavailable",
    "internalfailure",
    "idpcommunicationerror",
];

#[derive(Default)]
struct Bedrock {
    region: String,
    /// The name under which requests are signed.
    service: &'static str,
    key_headers: &'static [&'static str],
    credentials: Cache<Credentials>,
    short_term_key: Cache<Credential>,
}

pub fn route(settings: &ModelSettings, api: Api) -> Result<Route, String> {
    let region =
        settings.region.clone().ok_or("region is missing: give the AWS region, such as us-east-1")?;
    check_region(&region)?;
    let url = url_or(settings, &format!("bedrock-runtime.{region}.amazonaws.com"))?;
    let given = url.path().trim_end_matches('/');
    let path = match api {
        Api::Anthropic => format!("{}/anthropic", path_before_route(&url)),
        // Mantle serves some models under `/v1` alone.
        Api::Openai | Api::OpenaiCompatible if given.ends_with("/v1") => given.to_owned(),
        Api::Openai | Api::OpenaiCompatible => format!("{}/openai/v1", path_before_route(&url)),
        Api::Gemini => return Err("api is gemini, which Bedrock does not serve".to_owned()),
    };
    let key_headers = plain::key_headers(api);
    let service = if is_mantle(&url) { "bedrock-mantle" } else { "bedrock" };
    let bedrock = Bedrock { region, service, key_headers, ..Bedrock::default() };
    Ok(Route { url: with_path(&url, &path), key_headers, cloud: Some(Box::new(bedrock)) })
}

pub fn is_mantle(url: &Url) -> bool {
    url.host_str().is_some_and(|host| host.contains("bedrock-mantle."))
}

impl CloudProvider for Bedrock {
    fn help(&self) -> &'static Help {
        &HELP
    }

    /// A short-term Bedrock API key. Unlike the credentials that sign it, it works for no other AWS service.
    fn credential(&self, lifetime: Duration) -> BoxFuture<'_, Result<Credential, CredentialError>> {
        Box::pin(self.short_term_key.get(lifetime, self.make_key(lifetime)))
    }

    fn authenticate<'a>(
        &'a self,
        request: &'a mut reqwest::Request,
        secrets: &'a Secrets,
    ) -> BoxFuture<'a, Result<(), CredentialError>> {
        Box::pin(async move {
            let credentials = self.credentials.get(REQUEST_LIFETIME, self.load()).await?;
            if let Some(token) = credentials.session_token() {
                secrets.add_token(token);
            }
            let (headers, _) =
                self.sign(request, credentials, self.service, SigningSettings::default())?.into_parts();
            for header in headers {
                let mut value = HeaderValue::try_from(header.value()).map_err(unusable)?;
                value.set_sensitive(true);
                request.headers_mut().insert(header.name(), value);
            }
            Ok(())
        })
    }
}

impl Bedrock {
    async fn load(&self) -> Result<Expiring<Credentials>, CredentialError> {
        // A chain reads the profile files once, so each load has a new one.
        let config = ProviderConfig::without_region().with_behavior_version(Some(BehaviorVersion::latest()));
        let builder =
            DefaultCredentialsChain::builder().configure(config).region(Region::new(self.region.clone()));
        let chain = builder.build().await;
        let credentials = chain.provide_credentials().await.map_err(|error| classify(&error))?;
        let expires =
            credentials.expiry().unwrap_or_else(|| SystemTime::now() + REQUEST_LIFETIME + REREAD_AFTER);
        Ok(Expiring { value: credentials, expires })
    }

    async fn make_key(&self, lifetime: Duration) -> Result<Expiring<Credential>, CredentialError> {
        let credentials = self.credentials.get(lifetime, self.load()).await?;
        let key_lifetime = (lifetime + KEY_MARGIN).min(MAX_KEY_LIFETIME);
        let key_expires = SystemTime::now() + key_lifetime;
        let expires = credentials.expiry().map_or(key_expires, |expiry| expiry.min(key_expires));

        let mut settings = SigningSettings::default();
        settings.signature_location = SignatureLocation::QueryParams;
        settings.expires_in = Some(key_lifetime);
        let url = Url::parse(&format!("https://{KEY_REQUEST}")).map_err(unusable)?;
        let signed =
            self.sign(&reqwest::Request::new(http::Method::POST, url), credentials, "bedrock", settings)?;
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(signed.params()).finish();
        let key = format!("bedrock-api-key-{}", STANDARD.encode(format!("{KEY_REQUEST}&{query}&Version=1")));
        let value =
            Credential::key(self.key_headers, &key).ok_or_else(|| unusable("the key is not plain text"))?;
        Ok(Expiring { value, expires })
    }

    fn sign(
        &self,
        request: &reqwest::Request,
        credentials: Credentials,
        service: &str,
        settings: SigningSettings,
    ) -> Result<SigningInstructions, CredentialError> {
        let identity = credentials.into();
        let parameters = SigningParams::builder()
            .identity(&identity)
            .region(&self.region)
            .name(service)
            .time(SystemTime::now())
            .settings(settings)
            .build()
            .map_err(unusable)?;
        let headers =
            request.headers().iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
        let body = SignableBody::Bytes(request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default());
        let signable =
            SignableRequest::new("POST", request.url().as_str(), headers, body).map_err(unusable)?;
        Ok(sign(signable, &parameters.into()).map_err(unusable)?.into_parts().0)
    }
}

fn unusable(cause: impl std::fmt::Display) -> CredentialError {
    CredentialError::Rejected(format!("the request could not be signed: {cause}"))
}

fn classify(error: &CredentialsError) -> CredentialError {
    if let Some(problem) = CertificateError::cause_of(error) {
        return CredentialError::Certificate(problem);
    }
    let cause = describe(error);
    let lowered = cause.to_lowercase();
    match error {
        CredentialsError::CredentialsNotLoaded(_) => CredentialError::Missing(
            "tried the environment, the profile, web identity, the container and the instance".to_owned(),
        ),
        _ if OUTAGE_PHRASES.iter().any(|sign| lowered.contains(sign)) => CredentialError::Unavailable(cause),
        _ => CredentialError::Rejected(cause),
    }
}
