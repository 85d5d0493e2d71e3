//! Refuses what a page of another origin makes a browser ask.

use super::{HostName, says_it_is_browser, text};
use axum::http::{HeaderMap, Uri};

pub fn check(path: &str, headers: &HeaderMap, allowed: &[HostName]) -> Result<(), &'static str> {
    let header = |name| text(headers, name);
    let is_link = path == "/"
        && header("sec-fetch-dest").is_none_or(|it| it == "document")
        && header("origin").is_none();
    let is_own = match (header("sec-fetch-site"), header("origin").or(header("referer"))) {
        (Some("same-origin"), _) => true,
        // What a site has the browser fetch ahead of time passes for an address that was typed.
        (Some("none"), _) => header("sec-purpose").is_none(),
        (Some(_), _) => false,
        // Browsers send Sec-Fetch-Site only over HTTPS and to loopback.
        (None, Some(source)) => is_own_page(source, header("host"), allowed),
        // A page can withhold its Referer. It cannot read the answer, but these set work going.
        (None, None) if ["/heap", "/events", "/census"].iter().any(|it| path.ends_with(it)) => {
            !says_it_is_browser(headers)
        }
        (None, None) => true,
    };
    (is_own || is_link).then_some(()).ok_or(
        "a browser may ask this only from the agent's own page, at /; behind a proxy that changes \
         Host, start the agent with --allow-host NAME",
    )
}

fn is_own_page(url: &str, host: Option<&str>, allowed: &[HostName]) -> bool {
    let url = url.parse::<Uri>().ok().filter(|url| url.scheme().is_some());
    url.as_ref().and_then(Uri::authority).is_some_and(|source| {
        host.is_some_and(|host| source == host) || allowed.contains(&HostName::of(source))
    })
}
