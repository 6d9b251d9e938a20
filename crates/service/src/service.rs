//! Puts a service together from its routes, its login and its limits.

use std::io;
use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::middleware::from_fn_with_state;
use axum::routing::get;
use hyper_util::service::TowerToHyperService;
use tracing::warn;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Info, OpenApi};
use utoipa_axum::router::OpenApiRouter;

use crate::connection::Door;
use crate::gate::Gate;
use crate::site::Site;
use crate::{Json, Limits, Listener, Login, Server, login};

/// An HTTP service that is yet to start. It describes its routes at `/openapi.json`.
pub struct Service<L> {
    name: &'static str,
    login: Arc<L>,
    limits: Limits,
    open: OpenApiRouter,
    guarded: OpenApiRouter,
}

impl<L: Login> Service<L> {
    /// `name` is that of its threads, and the first word of its settings.
    pub fn new(name: &'static str, login: L, limits: Limits) -> Self {
        let (open, guarded) = (OpenApiRouter::default(), OpenApiRouter::default());
        Self { name, login: Arc::new(login), limits, open, guarded }
    }

    /// Adds routes that need a login, if the service has one.
    #[must_use]
    pub fn routes(self, routes: OpenApiRouter) -> Self {
        let routes =
            routes.route_layer(from_fn_with_state(self.login.clone(), login::require::<L>));
        Self { guarded: self.guarded.merge(routes), ..self }
    }

    /// Adds routes that anybody may call.
    #[must_use]
    pub fn open_routes(self, routes: OpenApiRouter) -> Self {
        Self { open: self.open.merge(routes), ..self }
    }

    /// Serves on a thread of its own, so it works inside and outside a runtime.
    pub fn start(self, listeners: Vec<Listener>) -> io::Result<Server> {
        let (name, limits) = (self.name, self.limits.clone());
        let has_login = self.login.anonymous().is_none();
        let router = TowerToHyperService::new(self.into_router(has_login));
        let doors = listeners.into_iter().map(|listener| {
            warn_if_exposed(name, &listener, has_login);
            let Listener { socket, tls, address, is_loopback, .. } = listener;
            let site = Site { host: address.host, is_loopback, has_login };
            let gate = Gate { router: router.clone(), site, limits: limits.clone() };
            (socket, Door { tls, gate })
        });
        Server::start(name, doors.collect(), limits.stop_time)
    }

    fn into_router(mut self, has_login: bool) -> Router {
        if has_login {
            describe_login(self.guarded.get_openapi_mut());
        }
        let (router, mut description) = self.open.merge(self.guarded).split_for_parts();
        description.info = Info::new(&*format!("Moldau {}", self.name), env!("CARGO_PKG_VERSION"));
        router
            .route("/openapi.json", get(async move || Json(description.clone())))
            // The gate has the limit, and applies it to every way of reading a body.
            .layer(DefaultBodyLimit::disable())
    }
}

fn describe_login(description: &mut OpenApi) {
    let schemes = [("basic", HttpAuthScheme::Basic), ("bearer", HttpAuthScheme::Bearer)];
    let either = schemes.each_ref().map(|(name, _)| SecurityRequirement::new(*name, [""; 0]));
    for path in description.paths.paths.values_mut() {
        let methods =
            [&mut path.get, &mut path.put, &mut path.post, &mut path.patch, &mut path.delete];
        for operation in methods.into_iter().flatten() {
            operation.security = Some(either.to_vec());
        }
    }
    let schemes = schemes.map(|(name, scheme)| (name, SecurityScheme::Http(Http::new(scheme))));
    description.components.get_or_insert_default().add_security_schemes_from_iter(schemes);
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
