//! TLS on rustls, set up from Kafka's `ssl.*` settings.

mod certificate;
mod client;
mod error;
mod host;
mod material;
mod reload;
mod server;
mod suites;

pub(crate) use certificate::subject_of;
pub use certificate::{Certificate, CertificateRole, certificates};
pub use client::TlsClient;
pub(crate) use client::widely_trusted;
pub use error::TlsError;
pub(crate) use error::explain;
pub use host::names_host;
pub use server::TlsServer;

/// Room for a whole chunk with the headers and tags of its records.
const SEND_BUFFER_BYTES: usize = 2 * crate::TLS_CHUNK_BYTES;
