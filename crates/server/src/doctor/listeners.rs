//! Whether each listener is open or could be, can be found, and keeps strangers out.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::time::Duration;

use moldau_broker::Audience;
use moldau_config::{Address, ClientAuth, Endpoint, Settings};

use super::{Level, Notes};
use crate::listeners::{bind, is_wildcard, resolve};
use crate::{Listening, admin};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) fn check(
    notes: &mut Notes<'_>,
    settings: &Settings,
    planned: &[Listening],
    admin: &[Endpoint],
    is_running: bool,
) {
    let of_admin = if admin::may_be_busy(settings) { Level::Warning } else { Level::Fault };
    let all = (planned.iter().map(|it| (&it.bound, "listeners", Level::Fault)))
        .chain(admin.iter().map(|endpoint| (endpoint, "admin.listeners", of_admin)));
    // Held until all are tried, so that two listeners on one port are found out.
    let mut sockets = Vec::new();
    for (endpoint, key, level) in all {
        let (address, shown) = (&endpoint.address, shown(endpoint, key));
        if is_running && address.port == 0 {
            notes.ok(format!("{shown} is on a port that the system chose, and was not tried"));
        } else if is_running {
            match connect(address) {
                Ok(()) => notes.ok(format!("{shown} takes connections")),
                Err(cause) => notes.add(
                    level,
                    format!(
                        "the node runs, but {shown} takes no connections: {cause}; look at its \
                         log, and restart it if `{key}` has changed"
                    ),
                ),
            }
        } else {
            match bind(address).map(|socket| sockets.push(socket)) {
                Ok(()) => notes.ok(format!("{shown} is free")),
                Err(cause) => {
                    let cure = cure(&cause, key);
                    notes.add(level, format!("cannot listen on {shown}: {cause}; {cure}"));
                }
            }
        }
    }
    drop(sockets);
    for listening in planned {
        check_advertised(notes, listening);
        if is_on_the_network(&listening.bound.address) {
            check_exposure(notes, settings, listening);
        }
    }
    for endpoint in admin.iter().filter(|it| is_on_the_network(&it.address)) {
        check_admin_exposure(notes, settings, endpoint);
    }
}

fn shown(endpoint: &Endpoint, key: &str) -> String {
    match key {
        "listeners" => endpoint.to_string(),
        _ => format!("{}://{}", endpoint.name.to_lowercase(), endpoint.address),
    }
}

fn cure(cause: &io::Error, key: &str) -> String {
    match cause.kind() {
        ErrorKind::AddrInUse => format!(
            "stop what has that port, or choose another in `{key}`. If it is this node, name its \
             --data-dir"
        ),
        ErrorKind::PermissionDenied => format!("choose a port from 1024 on in `{key}`"),
        _ => format!("give --host or `{key}` an address of this machine"),
    }
}

fn check_advertised(notes: &mut Notes<'_>, Listening { bound, advertised, .. }: &Listening) {
    let Endpoint { name, address } = advertised;
    match resolve(address) {
        // The listener's own finding has said it.
        Err(_) if address.host == bound.address.host => {}
        Err(cause) => notes.warn(format!(
            "{name} is advertised as {address}, which has no address here: {cause}; unless it has \
             one for the clients, correct `advertised.listeners`"
        )),
        Ok(found) if is_loopback(&found) && is_on_the_network(&bound.address) => {
            notes.warn(format!(
                "{name} is advertised as {address}, which leads a client on another machine to \
                 itself; give `advertised.listeners` a name by which it reaches this one"
            ));
        }
        Ok(_) => {}
    }
}

fn check_exposure(notes: &mut Notes<'_>, settings: &Settings, listening: &Listening) {
    let (bound, name) = (&listening.bound, &listening.bound.name);
    if !listening.asks_for_login(settings) {
        let harm = match listening.audience {
            Audience::Quorum => "pose as a node",
            _ if settings.access().authorizer.is_none() => "read, write and delete every topic",
            _ => "do all that User:ANONYMOUS may",
        };
        notes.warn(format!(
            "{bound} is open to the network without a login, so anybody who reaches it can {harm}; \
             make it SASL_SSL, or give it a loopback address"
        ));
    } else if !listening.protocol(settings).has_tls() {
        notes.warn(format!(
            "{bound} is not encrypted, so logins and records can be read on the way; map {name} \
             to SASL_SSL in `listener.security.protocol.map`"
        ));
    }
}

fn check_admin_exposure(notes: &mut Notes<'_>, settings: &Settings, endpoint: &Endpoint) {
    let (url, has_tls) = (shown(endpoint, "admin.listeners"), endpoint.name == "HTTPS");
    if has_tls && settings.security(admin::NAME, None).ssl_client_auth == ClientAuth::Required {
        return;
    }
    if !admin::asks_for_login(settings) {
        notes.warn(format!(
            "{url} is open to the network without a login, so anybody who reaches it can read the \
             metrics and change the log level; set admin.login.required=true, or give \
             `admin.listeners` a loopback address"
        ));
    } else if !has_tls {
        notes.warn(format!(
            "logins to {url} cross the network in the clear; use https:// in `admin.listeners`"
        ));
    }
}

fn connect(address: &Address) -> io::Result<()> {
    let target = match is_wildcard(&address.host) {
        true => (Ipv4Addr::LOCALHOST, address.port).into(),
        false => resolve(address)?,
    };
    TcpStream::connect_timeout(&target, CONNECT_TIMEOUT).map(drop)
}

fn is_on_the_network(address: &Address) -> bool {
    is_wildcard(&address.host) || resolve(address).is_ok_and(|found| !is_loopback(&found))
}

fn is_loopback(address: &SocketAddr) -> bool {
    address.ip().to_canonical().is_loopback()
}
