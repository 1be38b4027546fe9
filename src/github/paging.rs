//! Lists that come in pages, read by following `Link` headers.

use std::convert::identity;

use http::Method;
use serde::de::DeserializeOwned;
use url::Url;

use super::transport::Request;
use super::{Client, Error};

const MAX_PAGES: usize = 30;

struct Page<T> {
    items: Vec<T>,
    next: Option<Url>,
    previous: Option<Url>,
    last: Option<Url>,
}

impl Client {
    /// The first `limit` items. Each page is a `P`, from which `items` takes them.
    pub(super) async fn first<P: DeserializeOwned, T>(
        &self,
        path: &str,
        limit: usize,
        items: fn(P) -> Vec<T>,
    ) -> Result<Vec<T>, Error> {
        let mut found = self.onwards(self.page(self.list_url(path), items).await?, limit, items).await?;
        found.truncate(limit);
        Ok(found)
    }

    /// The last `limit` items of a list that GitHub gives oldest first, without reading all that lies before.
    pub(super) async fn newest<T: DeserializeOwned>(
        &self,
        path: &str,
        limit: usize,
    ) -> Result<Vec<T>, Error> {
        let first = self.page(self.list_url(path), identity).await?;
        let mut found = if first.next.is_some() && first.last.is_some() {
            self.backwards(first, limit).await?
        } else {
            self.onwards(first, usize::MAX, identity).await?
        };
        Ok(found.split_off(found.len().saturating_sub(limit)))
    }

    async fn onwards<P: DeserializeOwned, T>(
        &self,
        first: Page<T>,
        enough: usize,
        items: fn(P) -> Vec<T>,
    ) -> Result<Vec<T>, Error> {
        let (mut found, mut link) = (first.items, first.next);
        for _ in 1..MAX_PAGES {
            let Some(url) = link.filter(|_| found.len() < enough) else { break };
            let page = self.page(url, items).await?;
            found.extend(page.items);
            link = page.next;
        }
        Ok(found)
    }

    async fn backwards<T: DeserializeOwned>(&self, first: Page<T>, enough: usize) -> Result<Vec<T>, Error> {
        let (mut found, mut link) = (Vec::new(), first.last);
        for _ in 1..MAX_PAGES {
            let Some(url) = link.filter(|_| found.len() < enough) else { break };
            let is_second = first.next.as_ref() == Some(&url);
            let page = self.page(url, identity).await?;
            found.splice(..0, page.items);
            if is_second {
                found.splice(..0, first.items);
                break;
            }
            link = page.previous;
        }
        Ok(found)
    }

    fn list_url(&self, path: &str) -> Url {
        let mut url = self.url(path);
        url.query_pairs_mut().append_pair("per_page", "100");
        url
    }

    async fn page<P: DeserializeOwned, T>(&self, url: Url, items: fn(P) -> Vec<T>) -> Result<Page<T>, Error> {
        let response = self.send(Request::new(Method::GET, url.clone())).await?;
        let link = |relation| url.join(link(response.header("link")?, relation)?).ok();
        Ok(Page {
            items: items(response.json()?),
            next: link("next"),
            previous: link("prev"),
            last: link("last"),
        })
    }
}

pub(super) fn link<'a>(header: &'a str, relation: &str) -> Option<&'a str> {
    header.split('<').filter_map(|entry| entry.split_once('>')).find_map(|(target, parameters)| {
        let mut relations = parameters.split([';', ',']).filter_map(|one| one.trim().strip_prefix("rel="));
        relations.any(|name| name.trim_matches('"') == relation).then_some(target)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_is_found_by_its_relation() {
        let header = r#"<https://example.com/a?x=1,2&page=2>; rel="next", </a?page=9>;rel=last"#;
        assert_eq!(link(header, "next"), Some("https://example.com/a?x=1,2&page=2"));
        assert_eq!(link(header, "last"), Some("/a?page=9"));
        assert_eq!(link(header, "prev"), None);
        assert_eq!(link("<<>;,rel=", "next"), None);
    }
}
