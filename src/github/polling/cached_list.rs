//! A list that is read again with conditional requests. GitHub does not count a 304 against its hourly limit.

use http::{HeaderMap, HeaderValue, StatusCode, header};
use octocrab::{FromResponse, Page};
use serde::de::DeserializeOwned;

use crate::github::Error;
use crate::github::api::Api;

/// The pages that were last read. An ETag holds only for the token that it was read with.
pub struct CachedList<T> {
    pages: Vec<CachedPage<T>>,
}

struct CachedPage<T> {
    etag: Option<HeaderValue>,
    items: Vec<T>,
    has_next: bool,
}

impl<T> Default for CachedList<T> {
    fn default() -> Self {
        Self { pages: Vec::new() }
    }
}

impl<T> CachedList<T> {
    pub fn items(&self) -> impl Iterator<Item = &T> {
        self.pages.iter().flat_map(|page| &page.items)
    }

    pub fn pages(&self) -> usize {
        self.pages.len()
    }

    /// Whether it was read to its end.
    pub fn is_complete(&self) -> bool {
        self.pages.last().is_some_and(|page| !page.has_next)
    }

    /// Reads up to `max_pages`, for as long as `wants_next` accepts the last page. Returns whether any has changed.
    /// `convert` may drop an item.
    pub(super) async fn refresh<Raw: DeserializeOwned>(
        &mut self,
        api: &Api,
        route: &str,
        max_pages: usize,
        convert: impl Fn(Raw) -> Result<Option<T>, Error>,
        wants_next: impl Fn(&[T]) -> bool,
    ) -> Result<bool, Error> {
        let mut has_changed = false;
        for index in 0..max_pages {
            let route = match index {
                0 => route.to_owned(),
                _ if route.contains('?') => format!("{route}&page={}", index + 1),
                _ => format!("{route}?page={}", index + 1),
            };
            let known = self.pages.get(index).and_then(|page| page.etag.clone());
            if let Some(CachedPage { etag, items, has_next }) = read_if_changed(api, &route, known).await? {
                let items = items.into_iter().filter_map(|item| convert(item).transpose());
                let page = CachedPage { etag, items: items.collect::<Result<_, _>>()?, has_next };
                match self.pages.get_mut(index) {
                    Some(cached) => *cached = page,
                    None => self.pages.push(page),
                }
                has_changed = true;
            }
            if !self.pages.get(index).is_some_and(|page| page.has_next && wants_next(&page.items)) {
                self.pages.truncate(index + 1);
                break;
            }
        }
        Ok(has_changed)
    }
}

async fn read_if_changed<T: DeserializeOwned>(
    api: &Api,
    route: &str,
    etag: Option<HeaderValue>,
) -> Result<Option<CachedPage<T>>, Error> {
    let headers = HeaderMap::from_iter(etag.map(|etag| (header::IF_NONE_MATCH, etag)));
    let response = api.octocrab()._get_with_headers(route, Some(headers)).await;
    let response = match response.map_err(Error::from_octocrab("GET", route)) {
        Err(Error::Refused { status: StatusCode::NOT_MODIFIED, .. }) => return Ok(None),
        response => response?,
    };
    let etag = response.headers().get(header::ETAG).cloned();
    let page = Page::<T>::from_response(response).await.map_err(Error::from_octocrab("GET", route))?;
    Ok(Some(CachedPage { etag, has_next: page.next.is_some(), items: page.items }))
}
