//! Reads paginated lists up to a limit. octocrab's `all_pages` has none (test `all_pages_has_no_limit`).

use http::Uri;
use octocrab::Page;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tower::ServiceExt;

use super::Error;
use super::api::Api;
use super::request::{Next, Request};
use super::response::Response;

pub const PAGE_SIZE: usize = 100;
const MAX_NEWEST_PAGES: usize = 30;
/// octocrab panics if a link and the base path together are too long for a URI.
const MAX_LINK_BYTES: usize = 8192;

/// Part of a list, oldest first.
pub struct PartialList<T> {
    pub items: Vec<T>,
    /// How many items are on the pages that were skipped.
    pub unfetched: usize,
}

impl Api {
    /// The first `limit` items, rounded up to whole pages.
    pub async fn list<T: DeserializeOwned>(&self, route: &str, limit: usize) -> Result<Vec<T>, Error> {
        self.read_forwards(self.first_page(route).await?, limit.div_ceil(PAGE_SIZE)).await
    }

    /// The same, for a list under a key that `Page` does not know (test `page_rejects_check_runs_and_statuses`).
    pub async fn list_under<T: DeserializeOwned>(
        self,
        key: &'static str,
        route: &str,
        limit: usize,
    ) -> Result<Vec<T>, Error> {
        self.layer(key, extract_list).list(route, limit).await
    }

    /// For a list that GitHub sorts oldest first. Reads the first page, and then from the last page backwards until
    /// `is_enough` accepts the items of those later pages.
    pub async fn list_newest<T: DeserializeOwned>(
        &self,
        route: &str,
        is_enough: impl Fn(&[T]) -> bool,
    ) -> Result<PartialList<T>, Error> {
        let first = self.first_page(route).await?;
        let Some(pages) = first.number_of_pages() else {
            let items = self.read_forwards(first, MAX_NEWEST_PAGES).await?;
            return Ok(PartialList { items, unfetched: 0 });
        };
        let mut unread_pages = (pages as usize).saturating_sub(1);
        let mut link = first.last;
        let mut items = Vec::new();
        for _ in 1..MAX_NEWEST_PAGES {
            if unread_pages == 0 || is_enough(&items) {
                break;
            }
            let Some(page) = self.follow_link(link).await? else { break };
            items.splice(..0, page.items);
            link = page.prev;
            unread_pages -= 1;
        }
        let unfetched = unread_pages.saturating_mul(first.items.len());
        items.splice(..0, first.items);
        Ok(PartialList { items, unfetched })
    }

    async fn read_forwards<T: DeserializeOwned>(
        &self,
        first: Page<T>,
        pages: usize,
    ) -> Result<Vec<T>, Error> {
        let Page { mut items, mut next, .. } = first;
        for _ in 1..pages {
            let Some(page) = self.follow_link(next).await? else { break };
            items.extend(page.items);
            next = page.next;
        }
        Ok(items)
    }

    async fn first_page<T: DeserializeOwned>(&self, route: &str) -> Result<Page<T>, Error> {
        let separator = if route.contains('?') { '&' } else { '?' };
        self.get(&format!("{route}{separator}per_page={PAGE_SIZE}")).await
    }

    /// Makes a link to our own origin relative, or octocrab would send no credentials with it (test
    /// `absolute_links_lose_their_credentials`). The transport layer rejects any other origin.
    async fn follow_link<T: DeserializeOwned>(&self, link: Option<Uri>) -> Result<Option<Page<T>>, Error> {
        let Some(mut link) = link else { return Ok(None) };
        if link.to_string().len() > MAX_LINK_BYTES {
            let reason = format!("its link to the next page is over {MAX_LINK_BYTES} bytes");
            return Err(Error::Unreadable { request: "a request for a list".to_owned(), reason });
        }
        if (link.scheme(), link.authority()) == (self.base.scheme(), self.base.authority()) {
            link = link.path_and_query().cloned().map(Uri::from).unwrap_or_default();
        }
        let page = self.octocrab().get_page(&Some(link.clone())).await;
        page.map_err(Error::from_octocrab("GET", link.path()))
    }
}

async fn extract_list(key: &'static str, request: Request, next: Next) -> Result<Response, Error> {
    let mut response = next.oneshot(request).await?.error_for_status()?;
    if let Some(list) = response.json().get(key).map(Value::to_string) {
        *response.http.body_mut() = list.into();
    }
    Ok(response)
}
