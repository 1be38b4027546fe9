//! The part of the API that the fake serves, and what each operation asks of its caller.

use std::collections::BTreeMap;

use super::auth::Access::{self, Anyone, App, Installation, Person, Read, Write};
use super::http::{Call, Outcome};
use super::state::State;
use super::{
    auth, checks, deliveries, graphql, issues, merge_queue, pulls, repos, review_comments, reviews, site,
    smart_http, statuses,
};

pub struct Route {
    pub operation: &'static str,
    /// A method and a path, in which `~` stands for `/repos/{owner}/{repo}`.
    pattern: &'static str,
    pub access: Access,
    pub handler: Handler,
}

type Handler = fn(&mut State, &Call) -> Outcome;

const fn route(operation: &'static str, pattern: &'static str, access: Access, handler: Handler) -> Route {
    Route { operation, pattern, access, handler }
}

const METADATA: &[&str] = &["metadata"];
const CONTENTS: &[&str] = &["contents"];
const PULLS: &[&str] = &["pull_requests"];
const ISSUES_OR_PULLS: &[&str] = &["issues", "pull_requests"];
const CHECKS: &[&str] = &["checks"];
const STATUSES: &[&str] = &["statuses"];

#[rustfmt::skip]
const ROUTES: &[Route] = &[
    route("apps/get-authenticated", "GET /app", App, auth::get_app),
    route("apps/list-installations", "GET /app/installations", App, auth::list_installations),
    route("apps/get-installation", "GET /app/installations/{installation}", App, auth::get_installation),
    route("apps/get-repo-installation", "GET ~/installation", App, auth::get_repo_installation),
    route("apps/create-installation-access-token", "POST /app/installations/{installation}/access_tokens", App, auth::create_token),
    route("apps/list-repos-accessible-to-installation", "GET /installation/repositories", Installation, repos::list),
    route("apps/list-webhook-deliveries", "GET /app/hook/deliveries", App, deliveries::list),
    route("apps/redeliver-webhook-delivery", "POST /app/hook/deliveries/{id}/attempts", App, deliveries::redeliver),

    route("apps/create-from-manifest", "POST /app-manifests/{code}/conversions", Anyone, site::convert_manifest),
    route("users/get-authenticated", "GET /user", Person, site::get_user),
    route("apps/list-installations-for-authenticated-user", "GET /user/installations", Person, site::list_installations),
    route("apps/list-installation-repos-for-authenticated-user", "GET /user/installations/{installation}/repositories", Person, site::list_repositories),

    route("repos/get-content", "GET ~/contents/.github/{file}", Read(CONTENTS), repos::content),
    route("repos/get", "GET ~", Read(METADATA), repos::get),
    route("repos/get-by-id", "GET /repositories/{repository_id}", Read(METADATA), repos::get),
    route("repos/get-collaborator-permission-level", "GET ~/collaborators/{login}/permission", Read(METADATA), repos::permission),
    route("repos/list-activities", "GET ~/activity", Read(CONTENTS), repos::activity),
    route("git/list-matching-refs", "GET ~/git/matching-refs/heads/{prefix}", Read(CONTENTS), repos::matching_refs),
    route("teams/get-membership-for-user-in-org", "GET /orgs/{org}/teams/{team}/memberships/{login}", Read(&["members"]), repos::team_membership),
    route("repos/compare-commits-with-basehead", "GET ~/compare/{basehead}", Read(CONTENTS), merge_queue::compare),

    route("pulls/list", "GET ~/pulls", Read(PULLS), pulls::list),
    route("pulls/list-review-comments-for-repo", "GET ~/pulls/comments", Read(PULLS), review_comments::list_for_repository),
    route("pulls/get", "GET ~/pulls/{number}", Read(PULLS), pulls::get),
    route("repos/list-pull-requests-associated-with-commit", "GET ~/commits/{ref}/pulls", Read(PULLS), pulls::list_for_commit),

    route("pulls/list-reviews", "GET ~/pulls/{number}/reviews", Read(PULLS), reviews::list),
    route("pulls/create-review", "POST ~/pulls/{number}/reviews", Write(PULLS), reviews::create),
    route("pulls/get-review", "GET ~/pulls/{number}/reviews/{id}", Read(PULLS), reviews::get),
    route("pulls/update-review", "PUT ~/pulls/{number}/reviews/{id}", Write(PULLS), reviews::update),
    route("pulls/delete-pending-review", "DELETE ~/pulls/{number}/reviews/{id}", Write(PULLS), reviews::delete),
    route("pulls/submit-review", "POST ~/pulls/{number}/reviews/{id}/events", Write(PULLS), reviews::submit),
    route("pulls/dismiss-review", "PUT ~/pulls/{number}/reviews/{id}/dismissals", Write(PULLS), reviews::dismiss),

    route("pulls/list-review-comments", "GET ~/pulls/{number}/comments", Read(PULLS), review_comments::list),
    route("pulls/list-comments-for-review", "GET ~/pulls/{number}/reviews/{id}/comments", Read(PULLS), review_comments::list_for_review),
    route("pulls/get-review-comment", "GET ~/pulls/comments/{id}", Read(PULLS), review_comments::get),
    route("pulls/update-review-comment", "PATCH ~/pulls/comments/{id}", Write(PULLS), review_comments::update),
    route("pulls/create-review-comment", "POST ~/pulls/{number}/comments", Write(PULLS), review_comments::create),
    route("pulls/create-reply-for-review-comment", "POST ~/pulls/{number}/comments/{id}/replies", Write(PULLS), review_comments::reply),
    route("reactions/create-for-pull-request-review-comment", "POST ~/pulls/comments/{id}/reactions", Write(PULLS), review_comments::react),

    route("issues/list-comments-for-repo", "GET ~/issues/comments", Read(ISSUES_OR_PULLS), issues::list_repository_comments),
    route("issues/get", "GET ~/issues/{number}", Read(ISSUES_OR_PULLS), issues::get),
    route("issues/list-comments", "GET ~/issues/{number}/comments", Read(ISSUES_OR_PULLS), issues::list_comments),
    route("issues/create-comment", "POST ~/issues/{number}/comments", Write(ISSUES_OR_PULLS), issues::create_comment),
    route("reactions/create-for-issue-comment", "POST ~/issues/comments/{id}/reactions", Write(ISSUES_OR_PULLS), issues::react),

    route("checks/create", "POST ~/check-runs", Write(CHECKS), checks::create),
    route("checks/get", "GET ~/check-runs/{id}", Read(CHECKS), checks::get),
    route("checks/update", "PATCH ~/check-runs/{id}", Write(CHECKS), checks::update),
    route("checks/list-for-ref", "GET ~/commits/{ref}/check-runs", Read(CHECKS), checks::list),
    route("repos/get-combined-status-for-ref", "GET ~/commits/{ref}/status", Read(STATUSES), statuses::combined),
    route("repos/create-commit-status", "POST ~/statuses/{sha}", Write(STATUSES), statuses::create),

    route("graphql", "POST /graphql", Read(PULLS), graphql::serve),
];

pub fn find(method: &str, path: &str) -> Option<(&'static Route, BTreeMap<&'static str, String>)> {
    ROUTES.iter().find_map(|route| Some((route, route.capture(method, path)?)))
}

/// Checks an operation's name, so that a typo cannot make a test pass.
pub fn known(operation: &str) -> &'static str {
    let mut names = ROUTES.iter().map(|route| route.operation).chain([smart_http::FETCH, smart_http::PUSH]);
    names.find(|name| *name == operation).unwrap_or_else(|| panic!("no operation is named {operation}"))
}

impl Route {
    fn capture(&self, method: &str, path: &str) -> Option<BTreeMap<&'static str, String>> {
        let template = self.pattern.strip_prefix(method)?.strip_prefix(' ')?;
        let (prefix, rest) =
            template.strip_prefix('~').map_or(("", template), |rest| ("/repos/{owner}/{repo}", rest));
        let mut segments = path.split('/').skip(1);
        let mut params = BTreeMap::new();
        for expected in prefix.split('/').skip(1).chain(rest.split('/').skip(1)) {
            let segment = segments.next().filter(|segment| !segment.is_empty())?;
            if let Some(name) = expected.strip_prefix('{') {
                params.insert(name.trim_end_matches('}'), percent_decode(segment));
            } else if expected != segment {
                return None;
            }
        }
        segments.next().is_none().then_some(params)
    }
}

fn percent_decode(segment: &str) -> String {
    let literal = segment.replace('+', "%2B").replace('=', "%3D").replace('&', "%26");
    form_urlencoded::parse(literal.as_bytes()).map(|(text, _)| text).collect()
}
