//! Connections, the bytes that they hold, and the listeners' certificates.

use std::collections::BTreeMap;

use moldau_net::CertificateRole;

use super::names::shortened;
use super::page::Page;
use crate::node::Node;

pub(super) fn report(page: &mut Page, node: &Node) {
    let taken = node.connections.report(node.view.load().settings.limits());
    page.gauge("moldau_client_connections", "Connections that count against the limit.")
        .set(taken.clients);
    page.gauge("moldau_client_connections_limit", "As max.connections and descriptors allow.")
        .set(taken.max_clients);
    page.gauge("moldau_node_connections", "Connections from other nodes.").set(taken.nodes);
    page.gauge("moldau_buffered_bytes", "Held for requests and replies.").set(taken.buffered_bytes);
    page.gauge("moldau_buffered_bytes_limit", "From queued.max.request.bytes.")
        .set(taken.max_buffered_bytes);

    // An authority that was renewed has two certificates, and the later one is enough.
    let mut ends = BTreeMap::new();
    for (listener, certificate) in node.security.certificates() {
        let role = match certificate.role {
            CertificateRole::Own => "own",
            CertificateRole::Issuer => "issuer",
            _ => "trusted",
        };
        let end = ends.entry((listener, role, shortened(&certificate.subject))).or_insert(0);
        *end = certificate.not_after.max(*end);
    }
    let family = page.gauge(
        "moldau_certificate_expiry_timestamp_seconds",
        "When a certificate that a listener uses expires, in seconds since 1970.",
    );
    for ((listener, role, subject), end) in ends {
        family.add(&[("listener", &listener), ("role", &role), ("subject", &subject)], end);
    }
}
