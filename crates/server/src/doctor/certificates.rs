//! Whether the keys and certificates load, name their host, and have time left.

use std::os::unix::fs::MetadataExt;

use jiff::Timestamp;
use moldau_config::{Endpoint, SecurityConfig, Settings};
use moldau_net::{Certificate, CertificateRole, TlsServer};

use super::{Level, Notes};
use crate::{Listening, admin};

const WARNING_DAYS: i64 = 30;
const DAY_SECONDS: i64 = 86_400;

pub(super) fn check(
    notes: &mut Notes<'_>,
    settings: &Settings,
    planned: &[Listening],
    admin: &[Endpoint],
) {
    let with_tls = planned.iter().filter(|it| it.protocol(settings).has_tls());
    let mut all: Vec<_> =
        with_tls.map(|it| (&*it.bound.name, Some(&*it.advertised.address.host))).collect();
    if admin.iter().any(|endpoint| endpoint.name == "HTTPS") {
        all.push((admin::NAME, None));
    }
    if all.is_empty() {
        notes.ok("no listener has TLS");
    }
    for (listener, host) in all {
        let security = settings.security(listener, None);
        let certificates = match TlsServer::new(&security) {
            Ok(server) => server.certificates(),
            Err(error) => {
                notes.fault(format!("listener {listener}: {error}"));
                continue;
            }
        };
        let now = Timestamp::now().as_second();
        for (level, message) in certificates.iter().filter_map(|it| judge_dates(it, now)) {
            notes.add(level, message);
        }
        let checks_host =
            security.ssl_endpoint_identification_algorithm.eq_ignore_ascii_case("https");
        if let Some(host) = host.filter(|_| checks_host)
            && moldau_net::names_host(&security, host) == Ok(false)
        {
            notes.warn(format!(
                "the certificate of {listener} does not name {host}, so clients that check it will \
                 refuse; issue one with that subject alternative name, or correct \
                 `advertised.listeners`"
            ));
        }
        check_secrecy(notes, &security);
    }
}

/// A truststore may hold many, so only those in trouble are named. Nobody may need them any more.
fn judge_dates(certificate: &Certificate, now: i64) -> Option<(Level, String)> {
    let Certificate { role, subject, not_before, not_after, .. } = certificate;
    let (whose, if_invalid, cure) = match role {
        CertificateRole::Trusted => {
            ("trusted certificate", Level::Warning, "put its successor into the truststore")
        }
        _ => ("certificate", Level::Fault, "renew it; a running node takes up the new file"),
    };
    let (it, end) = (format!("the {whose} of {subject}"), date(*not_after));
    Some(if now > *not_after {
        (if_invalid, format!("{it} expired at {end}; {cure}"))
    } else if now < *not_before {
        let start = date(*not_before);
        (if_invalid, format!("{it} is not valid before {start}; check this machine's clock"))
    } else if not_after - now < WARNING_DAYS * DAY_SECONDS {
        (Level::Warning, format!("{it} expires at {end}; {cure}"))
    } else if *role == CertificateRole::Own {
        (Level::Ok, format!("{it} is valid until {end}"))
    } else {
        return None;
    })
}

fn date(seconds: i64) -> Timestamp {
    Timestamp::from_second(seconds).unwrap_or(Timestamp::MAX)
}

fn check_secrecy(notes: &mut Notes<'_>, security: &SecurityConfig) {
    if security.ssl_keystore_password.is_some() || security.ssl_key_password.is_some() {
        return;
    }
    for path in security.ssl_keystore_location.iter().chain(&security.ssl_key_location) {
        if path.metadata().is_ok_and(|file| file.mode() & 0o004 != 0) {
            let path = path.display();
            notes.warn(format!(
                "every user can read the private key in {path}; run chmod o-r on it"
            ));
        }
    }
}
