//! Asks a registry for an archive, by name and version. Only the registry itself can send the request elsewhere.

use std::time::Duration;

use http_body_util::{BodyExt, LengthLimitError, Limited};
use percent_encoding::percent_decode_str;
use reqwest::StatusCode;
use reqwest::redirect::Policy;
use serde::Deserialize;
use url::Url;

use super::Error;
use super::verify::Expected;
use crate::lockfile::Ecosystem;
use crate::tls::Roots;

const TIMEOUT: Duration = Duration::from_secs(20);
const MAX_BYTES: usize = 32 << 20;
const MAX_REDIRECTS: usize = 3;
const MAX_NAME_BYTES: usize = 300;

pub struct Downloader {
    client: reqwest::Client,
    /// Without a slash at its end.
    registry: String,
}

impl Downloader {
    pub fn new(registry: &Url, roots: &Roots) -> Result<Self, Error> {
        let builder = roots.client_builder().timeout(TIMEOUT).redirect(Policy::limited(MAX_REDIRECTS));
        let builder = builder
            .https_only(registry.scheme() == "https")
            .user_agent(concat!("tribunal/", env!("CARGO_PKG_VERSION")));
        Ok(Self {
            client: builder.build().map_err(unavailable)?,
            registry: registry.as_str().trim_end_matches('/').to_owned(),
        })
    }

    pub async fn archive(
        &self,
        ecosystem: Ecosystem,
        name: &str,
        version: &str,
        expected: &Expected,
    ) -> Result<Vec<u8>, Error> {
        let max_parts = match ecosystem {
            Ecosystem::Go => usize::MAX,
            Ecosystem::Npm if name.starts_with('@') => 2,
            _ => 1,
        };
        let parts: Vec<_> = name.strip_prefix('@').unwrap_or(name).split('/').collect();
        if name.len() > MAX_NAME_BYTES
            || parts.len() > max_parts
            || !parts.iter().chain([&version]).all(|part| is_plain(part))
        {
            return Err(Error::BadName);
        }
        let registry = &self.registry;
        let url = match ecosystem {
            Ecosystem::Cargo => self.crate_url(name, version, &hex::encode(&expected.digest)).await?,
            Ecosystem::Npm => {
                format!("{registry}/{name}/-/{}-{version}.tgz", name.rsplit('/').next().unwrap_or(name))
            }
            Ecosystem::Pypi => self.python_file_url(name, &expected.file_name).await?,
            Ecosystem::Go => format!("{registry}/{}/@v/{}.zip", go_escape(name), go_escape(version)),
        };
        Ok(self.get(&url).await?.1)
    }

    async fn crate_url(&self, name: &str, version: &str, checksum: &str) -> Result<String, Error> {
        #[derive(Deserialize)]
        struct Config {
            dl: String,
        }

        let (_, config) = self.get(&format!("{}/config.json", self.registry)).await?;
        let config = serde_json::from_slice(&config);
        let Config { dl } = config.map_err(|_| Error::Unavailable("it is no sparse index".to_owned()))?;
        if !dl.contains('{') {
            return Ok(format!("{}/{name}/{version}/download", dl.trim_end_matches('/')));
        }
        let part = |range| name.get(range).unwrap_or_default();
        let prefix = match name.len() {
            length @ (1 | 2) => length.to_string(),
            3 => format!("3/{}", part(0..1)),
            _ => format!("{}/{}", part(0..2), part(2..4)),
        };
        let markers = [
            ("{crate}", name),
            ("{version}", version),
            ("{prefix}", &prefix),
            ("{lowerprefix}", &prefix.to_lowercase()),
            ("{sha256-checksum}", checksum),
        ];
        Ok(markers.into_iter().fold(dl, |url, (marker, value)| url.replace(marker, value)))
    }

    /// Every simple index serves a page of links.
    async fn python_file_url(&self, name: &str, file_name: &str) -> Result<String, Error> {
        let (page_url, page) = self.get(&format!("{}/{name}/", self.registry)).await?;
        let page = String::from_utf8_lossy(&page);
        let links = page.split("href=").skip(1).filter_map(|rest| rest.split(['"', '\'']).nth(1));
        let is_wanted = |url: &Url| {
            url.path()
                .rsplit('/')
                .next()
                .is_some_and(|last| percent_decode_str(last).decode_utf8_lossy() == file_name)
        };
        let mut urls = links.filter_map(|link| page_url.join(&link.replace("&amp;", "&")).ok());
        urls.find(is_wanted).map(String::from).ok_or(Error::NotFound)
    }

    /// Also returns the address that answered.
    async fn get(&self, url: &str) -> Result<(Url, Vec<u8>), Error> {
        let response = self.client.get(url).send().await.map_err(unavailable)?;
        match response.status() {
            StatusCode::OK => {}
            StatusCode::NOT_FOUND | StatusCode::GONE => return Err(Error::NotFound),
            status if status.is_client_error() && status != StatusCode::TOO_MANY_REQUESTS => {
                return Err(Error::Denied(status.as_u16()));
            }
            status => return Err(Error::Unavailable(format!("HTTP {}", status.as_u16()))),
        }
        let url = response.url().clone();
        match Limited::new(reqwest::Body::from(response), MAX_BYTES).collect().await {
            Ok(body) => Ok((url, body.to_bytes().into())),
            Err(error) if error.is::<LengthLimitError>() => Err(Error::Refused("it is larger than 32 MiB")),
            Err(_) => Err(Error::Unavailable("its answer was cut off".to_owned())),
        }
    }
}

/// The message leaves out the registry's address, since a model could repeat it in a review.
fn unavailable(error: reqwest::Error) -> Error {
    let cause = if error.is_timeout() { "no answer in time" } else { "no connection" };
    tracing::warn!(host = error.url().and_then(Url::host_str), "a package registry is unavailable: {cause}");
    Error::Unavailable(cause.to_owned())
}

/// Whether it can be one segment of an address, and nothing more.
fn is_plain(part: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-+~!".contains(c);
    (1..=MAX_NAME_BYTES).contains(&part.len()) && !part.starts_with('.') && part.chars().all(is_allowed)
}

fn go_escape(text: &str) -> String {
    let escape =
        |c: char| if c.is_ascii_uppercase() { format!("!{}", c.to_ascii_lowercase()) } else { c.to_string() };
    text.chars().map(escape).collect()
}
