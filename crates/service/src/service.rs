//! Puts a service together from its routes, its login and its limits.

use std::io;
use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::request::Parts;
use axum::middleware::from_fn_with_state;
use axum::routing::get;
use futures_util::future::BoxFuture;
use hyper_util::service::TowerToHyperService;
use tracing::warn;
use utoipa::openapi::Info;
use utoipa_axum::router::OpenApiRouter;

use crate::connection::Door;
use crate::gate::Gate;
use crate::site::Site;
use crate::{Answers, Encrypted, Json, Limits, Listener, Login, Server, description, login};

type Deferred<T> = Box<dyn FnOnce() -> T + Send>;
/// Made at the first request, since routes and their descriptions take megabytes.
pub(crate) type LazyRouter =
    LazyLock<TowerToHyperService<Router>, Deferred<TowerToHyperService<Router>>>;

/// An HTTP service that is yet to start. It describes its routes at `/openapi.json`.
pub struct Service<L> {
    name: &'static str,
    login: Arc<L>,
    limits: Limits,
    open: Vec<Deferred<OpenApiRouter>>,
    guarded: Vec<Deferred<OpenApiRouter>>,
    rewrite: fn(&mut Parts),
    companion: Option<BoxFuture<'static, ()>>,
    farewell: Option<BoxFuture<'static, ()>>,
}

impl<L: Login> Service<L> {
    /// `name` is that of its threads, and the first word of its settings.
    pub fn new(name: &'static str, login: L, limits: Limits) -> Self {
        Self {
            name,
            login: Arc::new(login),
            limits,
            open: Vec::new(),
            guarded: Vec::new(),
            rewrite: |_| {},
            companion: None,
            farewell: None,
        }
    }

    /// Adds routes that need a login, if the service has one.
    #[must_use]
    pub fn routes(mut self, routes: impl FnOnce() -> OpenApiRouter + Send + 'static) -> Self {
        let login = Arc::clone(&self.login);
        self.guarded.push(Box::new(|| {
            routes().route_layer(from_fn_with_state(login, login::require::<L>))
        }));
        self
    }

    /// Adds routes that anybody may call.
    #[must_use]
    pub fn open_routes(mut self, routes: impl FnOnce() -> OpenApiRouter + Send + 'static) -> Self {
        self.open.push(Box::new(routes));
        self
    }

    /// Lets `rewrite` change each request before its route is chosen.
    #[must_use]
    pub fn rewriting(self, rewrite: fn(&mut Parts)) -> Self {
        Self { rewrite, ..self }
    }

    /// Runs `work` on the service's thread from its start, until it has stopped.
    #[must_use]
    pub fn alongside(self, work: impl Future<Output = ()> + Send + 'static) -> Self {
        Self { companion: Some(Box::pin(work)), ..self }
    }

    /// Runs `farewell` when the service has answered its last request, for [`Limits::stop_time`] at most.
    #[must_use]
    pub fn before_stopping(self, farewell: impl Future<Output = ()> + Send + 'static) -> Self {
        Self { farewell: Some(Box::pin(farewell)), ..self }
    }

    /// Serves on a thread of its own, so it works inside and outside a runtime.
    pub fn start(mut self, listeners: Vec<Listener>) -> io::Result<Server> {
        let (name, limits, rewrite) = (self.name, self.limits.clone(), self.rewrite);
        let (farewell, answers, body_bytes) =
            (self.farewell.take(), Answers::new(name), Arc::default());
        let (companion, has_login) = (self.companion.take(), self.login.anonymous().is_none());
        let routes = [self.open, self.guarded];
        let make = move || TowerToHyperService::new(router(name, routes, has_login));
        let router = Arc::new(LazyRouter::new(Box::new(make)));
        let doors = listeners.into_iter().map(|listener| {
            warn_if_exposed(name, &listener, has_login);
            let Listener { socket, tls, address, is_loopback, .. } = listener;
            let site = Site { host: address.host, is_loopback, has_login };
            let gate = Gate {
                router: Arc::clone(&router),
                site,
                limits: limits.clone(),
                rewrite,
                encrypted: tls.as_ref().map(|_| Encrypted),
                answers: answers.clone(),
                body_bytes: Arc::clone(&body_bytes),
            };
            (socket, Door { tls, gate })
        });
        let doors = doors.collect();
        Server::start(name, doors, answers, [companion, farewell], limits.stop_time)
    }
}

fn router(name: &str, routes: [Vec<Deferred<OpenApiRouter>>; 2], has_login: bool) -> Router {
    let [open, mut guarded] = routes
        .map(|it| it.into_iter().fold(OpenApiRouter::default(), |all, make| all.merge(make())));
    if has_login {
        description::add_login(guarded.get_openapi_mut());
    }
    let (router, mut description) = open.merge(guarded).split_for_parts();
    description.info = Info::new(&*format!("Moldau {name}"), env!("CARGO_PKG_VERSION"));
    description::add_the_obvious(&mut description);
    router
        .route("/openapi.json", get(async move || Json(description.clone())))
        // The gate has the limit, and applies it to every way of reading a body.
        .layer(DefaultBodyLimit::disable())
}

fn warn_if_exposed(name: &str, listener: &Listener, has_login: bool) {
    if listener.is_loopback || listener.needs_certificate {
        return;
    }
    let url = listener.url();
    if !has_login {
        warn!(
            "OPEN TO THE NETWORK WITHOUT LOGIN: anybody who reaches {url} can use the {name} \
             service; switch its login on, or give `{name}.listeners` a loopback address"
        );
    } else if listener.tls.is_none() {
        warn!("logins to {url} cross the network in the clear; use https:// in `{name}.listeners`");
    }
}
