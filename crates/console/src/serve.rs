//! From a request to a page, an action or a stream of events.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{ConnectInfo, State};
use axum::http::header::{self, SET_COOKIE};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode};
use axum::middleware::map_response;
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::get;
use futures_util::{StreamExt, stream};
use maud::{Markup, html};
use moldau_service::{Encrypted, Limits, Login, LoginError, Person};

use crate::call::{Call, Done, Page};
use crate::fields::{Fields, url};
use crate::problem::{Problem, Result, bad, down};
use crate::sessions::{cookie, credentials};
use crate::{Site, events, frame, pages, widgets};

const SESSION: &str = "moldau-session";
/// What the page after an action says.
const NEWS: &str = "moldau-news";
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
const ASSETS: [(&str, &str, &str); 3] = [
    ("/console.css", "text/css", include_str!("../assets/console.css")),
    ("/console.js", "text/javascript", include_str!("../assets/console.js")),
    ("/icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
];
const PAGE_PATIENCE: Duration = Duration::from_secs(10);
const BETWEEN_UPDATES: Duration = Duration::from_secs(2);

pub(crate) fn routes(site: &Arc<Site>) -> Router {
    let asset = |router: Router<_>, (path, kind, text)| {
        router.route(path, get(async move || ([(header::CONTENT_TYPE, kind)], text)))
    };
    let own = Router::new()
        .route("/login", get(log_in).post(log_in))
        .route("/", get(answer).post(answer))
        .route("/{*page}", get(answer).post(answer));
    ASSETS.into_iter().fold(own, asset).layer(map_response(guarded)).with_state(Arc::clone(site))
}

async fn guarded(mut response: Response) -> Response {
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    response
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// An empty value deletes it.
fn set_cookie(request: &Parts, name: &str, value: &str) -> [(header::HeaderName, String); 1] {
    let (secure, age) = (
        request.extensions.get::<Encrypted>().map_or("", |_| "; Secure"),
        if value.is_empty() { "; Max-Age=0" } else { "" },
    );
    [(SET_COOKIE, format!("{name}={value}; Path=/; HttpOnly; SameSite=Lax{secure}{age}"))]
}

/// `None` if the brokers refuse them.
async fn check(
    site: &Site,
    peer: SocketAddr,
    credentials: moldau_service::Credentials,
) -> Result<Option<Person>> {
    match site.login.log_in(credentials, peer.ip()).await {
        Err(LoginError::Unavailable(cause)) => Err(down(cause)),
        person => Ok(person.ok()),
    }
}

async fn person_of(site: &Site, peer: SocketAddr, key: &str) -> Result<Option<Person>> {
    match (site.login.anonymous(), site.sessions.find(key)) {
        (None, Some(credentials)) => check(site, peer, credentials)
            .await
            .inspect(|it| _ = it.is_none().then(|| site.sessions.end(key))),
        (anybody, _) => Ok(anybody),
    }
}

async fn log_in(
    State(site): State<Arc<Site>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Parts,
    body: Bytes,
) -> Response {
    let (query, form) =
        (Fields::parse(request.uri.query().unwrap_or_default().as_bytes()), Fields::parse(&body));
    // Never to another site.
    let is_own = |it: &&str| {
        it.starts_with('/')
            && !it[1..].starts_with(['/', '\\'])
            && it.bytes().all(|it| it.is_ascii_graphic())
    };
    let (next, user, secret) = (
        Redirect::to(query.find("next").filter(is_own).unwrap_or("/")),
        form.get("user").trim(),
        form.get("password"),
    );
    if site.login.anonymous().is_some() {
        return next.into_response();
    } else if request.method != Method::POST {
        return Html(frame::login(user, None).0).into_response();
    }
    site.sessions.end(cookie(&request.headers, SESSION).unwrap_or_default());
    if form.get("do") == "leave" {
        return (set_cookie(&request, SESSION, ""), Redirect::to("/login")).into_response();
    }
    let problem = match check(&site, peer, credentials(user, secret)).await {
        Ok(Some(_)) => {
            return (set_cookie(&request, SESSION, &site.sessions.begin(user, secret)), next)
                .into_response();
        }
        Ok(None) => {
            Problem::Refused(StatusCode::FORBIDDEN, "the user or the password is wrong".into())
        }
        Err(problem) => problem,
    };
    tokio::time::sleep(Limits::default().failed_login_delay).await;
    (problem.status(), Html(frame::login(user, Some(&problem)).0)).into_response()
}

async fn answer(
    State(site): State<Arc<Site>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Parts,
    body: Bytes,
) -> Response {
    let (key, is_post) = (
        cookie(&request.headers, SESSION).unwrap_or_default().to_owned(),
        request.method == Method::POST,
    );
    let (path, query) = (
        request.uri.path().to_owned(),
        Fields::parse(request.uri.query().unwrap_or_default().as_bytes()),
    );
    let person = match person_of(&site, peer, &key).await {
        Ok(Some(person)) => person,
        Ok(None) => {
            return Redirect::to(&url("/login", &[("next", &query.url_with(&path, &[]))]))
                .into_response();
        }
        Err(problem) => {
            return (problem.status(), Html(frame::login("", Some(&problem)).0)).into_response();
        }
    };
    let call = Call {
        site,
        person,
        path,
        query,
        form: if is_post { Fields::parse(&body) } else { Fields::default() },
    };
    if let Some(stream) = pages::stream(&call) {
        return stream.map(|body| while_logged_in(body, call.site, peer, key));
    } else if !is_post && request.headers.get(header::ACCEPT).is_some_and(|it| it == events::KIND) {
        return updates(call, peer, key);
    }
    // A form can ask to be shown again, with what is wrong in it.
    let outcome = if is_post && call.form.get("do") != "review" {
        Some(pages::act(&call).await)
    } else {
        None
    };
    let (status, notice, page) = match outcome {
        Some(Ok(Done(to, news))) => {
            return (
                set_cookie(&request, NEWS, url("", &[("n", &news)]).trim_start_matches('?')),
                Redirect::to(&to),
            )
                .into_response();
        }
        Some(Err(Problem::Unconfirmed(words, what))) => {
            (StatusCode::OK, html! {}, question(&call, words, &what))
        }
        Some(Err(problem)) => (problem.status(), widgets::problem(&problem), show(&call).await),
        None => (
            StatusCode::OK,
            cookie(&request.headers, NEWS)
                .map(|it| widgets::news(Fields::parse(it.as_bytes()).get("n")))
                .unwrap_or_default(),
            show(&call).await,
        ),
    };
    let status = page.as_ref().map_or_else(Problem::status, |_| status);
    (status, set_cookie(&request, NEWS, ""), Html(frame::around(&call, &notice, page).0))
        .into_response()
}

/// Breaks the reply off, so that a download does not pass for whole.
fn while_logged_in(body: Body, site: Arc<Site>, peer: SocketAddr, key: String) -> Body {
    let ended = Box::pin(async move {
        while !matches!(person_of(&site, peer, &key).await, Ok(None)) {
            tokio::time::sleep(BETWEEN_UPDATES).await;
        }
    });
    Body::from_stream(stream::unfold(Some((body.into_data_stream(), ended)), |state| async {
        let (mut chunks, mut ended) = state?;
        tokio::select! {
            chunk = chunks.next() => Some((chunk?, Some((chunks, ended)))),
            () = &mut ended => Some((Err(axum::Error::new("the session has ended")), None)),
        }
    }))
}

async fn show(call: &Call) -> Result<Page> {
    let late = |_| Err(down("the brokers do not answer; this page tries again by itself"));
    tokio::time::timeout(PAGE_PATIENCE, pages::show(call)).await.unwrap_or_else(late)
}

fn question(call: &Call, words: &str, what: &Markup) -> Result<Page> {
    let form = html! {
        form.card.question method="post" action=(call.here()) {
            (what)
            @for (name, value) in &call.form.0 { input type="hidden" name=(name) value=(value); }
            p.buttons { button.danger name="confirmed" value="yes" { (words) } a.button href=(call.here()) autofocus { "Cancel" } }
        }
    };
    Page::new(format!("{words}?"), html! {}, form)
}

/// The page again, whenever it differs, for as long as its session lasts.
fn updates(mut call: Call, peer: SocketAddr, key: String) -> Response {
    events::reply(move |sender| async move {
        let mut last = String::new();
        loop {
            tokio::time::sleep(BETWEEN_UPDATES).await;
            call.person = person_of(&call.site, peer, &key)
                .await?
                .ok_or_else(|| bad("the session has ended; log in again"))?;
            let body = show(&call).await?.body;
            if body.0 != last {
                sender.send("page", &body).await;
                last = body.0;
            }
        }
    })
}
