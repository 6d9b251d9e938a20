//! What is wrong with TLS settings or a handshake, and the cure.

use std::io;

use rustls::{AlertDescription, CertificateError, Error, InvalidMessage};

/// Settings or files with which TLS cannot be set up.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct TlsError(pub(super) String);

/// A failed handshake, in words for an operator. Where TLS itself has refused, rather than the
/// network failed, the kind is `InvalidData`.
pub(crate) fn explain(error: io::Error) -> io::Error {
    let Some(cause) = error.get_ref().and_then(|inner| inner.downcast_ref::<Error>()) else {
        return error;
    };
    match advice(cause) {
        Some(advice) => io::Error::new(error.kind(), format!("{advice} ({cause})")),
        None => error,
    }
}

fn advice(cause: &Error) -> Option<&'static str> {
    use AlertDescription::{BadCertificate, CertificateRequired, CertificateUnknown, UnknownCA};
    use CertificateError::*;
    Some(match cause {
        Error::InvalidMessage(InvalidMessage::InvalidContentType) => {
            "the peer does not speak TLS; make `security.protocol` agree with the listener"
        }
        Error::NoCertificatesPresented => {
            "the peer has shown no certificate, which `ssl.client.auth=required` asks for"
        }
        Error::InvalidCertificate(UnknownIssuer | BadSignature) => {
            "the peer's certificate is not trusted; add its issuer to `ssl.truststore.location`"
        }
        Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. }) => {
            "the peer's certificate is for another host; issue one with this host as a subject \
             alternative name, or set `ssl.endpoint.identification.algorithm` to nothing"
        }
        Error::InvalidCertificate(Expired | ExpiredContext { .. }) => {
            "the peer's certificate has expired; renew it"
        }
        Error::InvalidCertificate(InvalidPurpose | InvalidPurposeContext { .. }) => {
            "the peer's certificate is for another use; a node's needs both serverAuth and clientAuth"
        }
        Error::InvalidCertificate(Other(_)) => {
            "the peer's certificate cannot be used; issue an X.509 v3 one that is not itself a CA's, \
             for example with `openssl x509 -req -copy_extensions copy`"
        }
        Error::AlertReceived(BadCertificate | CertificateUnknown | UnknownCA) => {
            "the peer does not accept this side's certificate; add its issuer to the peer's truststore"
        }
        Error::AlertReceived(CertificateRequired) => {
            "the peer asks for a certificate; set `ssl.keystore.location`"
        }
        _ => return None,
    })
}
