//! An interceptor that signs each value on its way out, and verifies it on its way in.

use hmac::{Hmac, Mac};
use moldau_client::consumer::{self, OwnedRecord};
use moldau_client::producer::{self, Record, RecordHeader};
use moldau_client::{Error, ErrorKind, Result};
use sha2::Sha256;

const HEADER: &str = "signature";

#[derive(Debug)]
pub struct Signing(Hmac<Sha256>);

impl Signing {
    pub fn new(secret: &[u8]) -> Self {
        Self(Hmac::new_from_slice(secret).expect("HMAC takes a key of any length"))
    }

    fn digest(&self, value: Option<&[u8]>) -> Hmac<Sha256> {
        // The first byte tells a tombstone from an empty value.
        let is_present = [u8::from(value.is_some())];
        self.0.clone().chain_update(is_present).chain_update(value.unwrap_or_default())
    }
}

impl producer::Interceptor for Signing {
    fn on_send(&self, record: &mut Record<'_>) -> Result<()> {
        let signature = self.digest(record.value.as_deref()).finalize().into_bytes().to_vec();
        record.headers.push(RecordHeader { name: HEADER.into(), value: Some(signature.into()) });
        Ok(())
    }
}

impl consumer::Interceptor for Signing {
    fn on_consume(&self, record: &mut OwnedRecord) -> Result<()> {
        let header = record.headers.iter().find(|(name, _)| name == HEADER.as_bytes());
        let signature = header.and_then(|(_, value)| value.as_deref()).unwrap_or_default();
        self.digest(record.value.as_deref()).verify_slice(signature).map_err(|_| {
            let cause = format!("the record at offset {} is not signed by us", record.offset);
            Error::new(ErrorKind::Format, cause)
        })
    }
}
