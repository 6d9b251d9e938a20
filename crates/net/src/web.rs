//! Calling a web server.

use std::error::Error;
use std::io;
use std::sync::OnceLock;
use std::time::Duration;

use moldau_config::SecurityConfig;
use reqwest::{Certificate, Client, ClientBuilder, Method, RequestBuilder, Url, redirect};

use crate::TlsError;

/// It follows no redirect. With `tls`, it trusts the system's authorities and the truststore's.
pub fn web_client(tls: Option<&SecurityConfig>) -> Result<ClientBuilder, TlsError> {
    let roots = tls.map(crate::tls::widely_trusted).transpose()?.unwrap_or_default();
    let roots = roots.iter().filter_map(|root| Certificate::from_der(root).ok());
    Ok(Client::builder().tls_certs_only(roots).redirect(redirect::Policy::none()))
}

/// Its first cause, without the URL, which may hold a secret.
pub fn web_failure(error: reqwest::Error) -> io::Error {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |&cause| cause.source());
    io::Error::other(causes.last().unwrap_or(&error).to_string())
}

/// Each of `path` stays one segment, whatever it holds.
pub fn extend_path(url: &mut Url, path: &[&str]) -> io::Result<()> {
    // A URL drops these, and the call would go to another route.
    if path.iter().any(|it| ["", ".", ".."].contains(it) || it.contains(['\t', '\n', '\r'])) {
        let rule = "a name cannot be empty, `.` or `..`, or have a tab or a line break";
        return Err(io::Error::other(rule));
    }
    _ = url.path_segments_mut().map(|mut it| _ = it.pop_if_empty().extend(path));
    Ok(())
}

/// For a service that calls others. Each client is made when it is first needed, and uses no proxy.
pub struct WebClients {
    security: SecurityConfig,
    /// Without TLS, and with it.
    clients: [OnceLock<Client>; 2],
}

impl WebClients {
    pub fn new(security: SecurityConfig) -> Self {
        Self { security, clients: Default::default() }
    }

    /// Each of `path` stays one segment, whatever it holds.
    pub fn request(
        &self,
        method: Method,
        base: &str,
        path: &[&str],
        query: &str,
    ) -> io::Result<RequestBuilder> {
        let mut url = Url::parse(base)
            .map_err(|it| io::Error::other(format!("a URL in the settings: {it}")))?;
        if !path.is_empty() {
            extend_path(&mut url, path)?;
            url.set_query(Some(query).filter(|it| !it.is_empty()));
        }
        let tls = (url.scheme() == "https").then_some(&self.security);
        let known = &self.clients[usize::from(tls.is_some())];
        if known.get().is_none() {
            // Shorter than the time for which a service keeps an idle connection.
            let builder = web_client(tls)
                .map_err(io::Error::other)?
                .no_proxy()
                .pool_idle_timeout(Duration::from_secs(5));
            _ = known
                .set(builder.connect_timeout(Duration::from_secs(2)).build().map_err(web_failure)?);
        }
        Ok(known.wait().request(method, url))
    }
}
