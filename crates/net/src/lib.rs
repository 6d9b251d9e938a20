//! Frames in and out of a connection, in the clear or over TLS. Start at [`Inbox`] and [`send`],
//! at [`TlsServer`] for accepting a connection, and at [`Dialer`] for making one.
//!
//! Beyond a login, it knows nothing of what the frames say.
//!
//! Internal to Moldau: its API is not promised.

mod dial;
mod inbox;
pub mod oauth;
mod send;
mod setup;
mod stream;
mod tls;
mod web;

pub use dial::{DialError, Dialer, Session};
pub use inbox::{FrameError, Inbox};
pub use send::{Part, TLS_CHUNK_BYTES, send};
pub use setup::{SetupError, jaas, own_login};
pub use stream::Stream;
pub use tls::names_host;
pub use tls::{Certificate, CertificateRole, TlsClient, TlsError, TlsServer, certificates};
pub use web::{WebClients, extend_path, web_client, web_failure};
