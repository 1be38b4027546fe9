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

/// Part of a list, oldest first.
pub(super) struct Listing<T> {
    pub items: Vec<T>,
    /// How many items are on the pages that were skipped.
    pub unfetched: usize,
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
        let mut found = self.newest_until(path, |found: &[T]| found.len() >= limit).await?.items;
        Ok(found.split_off(found.len().saturating_sub(limit)))
    }

    /// The first page of such a list, and its pages from the last one backwards until their items are enough.
    pub(super) async fn newest_until<T: DeserializeOwned>(
        &self,
        path: &str,
        is_enough: impl Fn(&[T]) -> bool,
    ) -> Result<Listing<T>, Error> {
        let first = self.page(self.list_url(path), identity).await?;
        if first.next.is_some() && first.last.is_some() {
            self.backwards(first, is_enough).await
        } else {
            Ok(Listing { items: self.onwards(first, usize::MAX, identity).await?, unfetched: 0 })
        }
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

    async fn backwards<T: DeserializeOwned>(
        &self,
        first: Page<T>,
        is_enough: impl Fn(&[T]) -> bool,
    ) -> Result<Listing<T>, Error> {
        let mut items = Vec::new();
        let mut link = first.last;
        for _ in 1..MAX_PAGES {
            if is_enough(&items) {
                break;
            }
            let Some(url) = link else { break };
            let is_second = first.next.as_ref() == Some(&url);
            let page = self.page(url, identity).await?;
            items.splice(..0, page.items);
            link = if is_second { None } else { page.previous };
        }
        let skipped_pages = link.as_ref().and_then(page_number).unwrap_or(1).saturating_sub(1);
        let unfetched = skipped_pages.saturating_mul(first.items.len());
        items.splice(..0, first.items);
        Ok(Listing { items, unfetched })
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

fn page_number(url: &Url) -> Option<usize> {
    url.query_pairs().find(|(name, _)| name == "page")?.1.parse().ok()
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
