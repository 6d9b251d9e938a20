//! Keeps other sites' pages from using a visitor's browser against a service.

use std::net::IpAddr;

use axum::http::header::{HOST, ORIGIN};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};

use crate::ApiError;

/// Whom one listener answers.
pub(crate) struct Site {
    /// As the listener's setting spells it.
    pub(crate) host: String,
    pub(crate) is_loopback: bool,
    pub(crate) has_login: bool,
}

impl Site {
    pub(crate) fn admit(&self, request: &Parts) -> Result<(), ApiError> {
        let refuse = |message| Err(ApiError::new(StatusCode::FORBIDDEN, message));
        // A page can point its own name at 127.0.0.1, and then counts as the same origin.
        if self.is_loopback && !self.has_login && !self.is_named_by(request) {
            return refuse(
                "this listener asks for no login, so it answers only under a local name; use \
                 localhost or a loopback address in the URL and in `Host`",
            );
        }
        // A browser adds a remembered login to any page's request, but hides the reply from it.
        let is_harmless = self.has_login && request.method.is_safe();
        if !is_harmless && is_cross_site(request) {
            return refuse("a page of another site has sent this request; send it directly");
        }
        Ok(())
    }

    /// No browser leaves `Host` out, and some health checkers do.
    fn is_named_by(&self, request: &Parts) -> bool {
        let is_own = |authority: &Authority| {
            let host = authority.host().trim_matches(['[', ']']);
            host.parse().is_ok_and(|ip: IpAddr| ip.to_canonical().is_loopback())
                || ["localhost", &self.host].iter().any(|own| own.eq_ignore_ascii_case(host))
        };
        let mut hosts = request.headers.get_all(HOST).iter();
        hosts.all(|host| Authority::try_from(host.as_bytes()).is_ok_and(|it| is_own(&it)))
            && request.uri.authority().is_none_or(is_own)
    }
}

fn is_cross_site(request: &Parts) -> bool {
    let headers = &request.headers;
    match headers.get("sec-fetch-site").map(|site| site.as_bytes()) {
        // The browser's own word, which holds behind a proxy that rewrites `Host`.
        Some(b"same-origin") => false,
        _ if headers.contains_key(ORIGIN) => !has_own_origin(headers),
        // A link from elsewhere may be followed.
        Some(b"cross-site" | b"same-site") => !request.method.is_safe(),
        _ => false,
    }
}

fn has_own_origin(headers: &HeaderMap) -> bool {
    let Some(host) = headers.get(HOST) else { return false };
    headers.get_all(ORIGIN).iter().all(|origin| {
        let authority = origin.to_str().ok().and_then(|origin| origin.split_once("://"));
        authority.is_some_and(|(_, it)| it.as_bytes().eq_ignore_ascii_case(host.as_bytes()))
    })
}
