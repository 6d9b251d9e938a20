//! Calling a web server.

use std::error::Error;
use std::io;

use moldau_config::SecurityConfig;
use reqwest::{Certificate, Client, ClientBuilder, redirect};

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
