//! Keys and values that name a schema, as JSON.

use std::collections::HashSet;

use anyhow::Context;
use moldau_client::consumer::ConsumedRecord;
use moldau_formats::registry::Registry;
use moldau_formats::serializers::Decoder;
use moldau_formats::{ErrorKind, frame};

const MAX_UNKNOWN_IDS: usize = 10_000;

/// A record, with the JSON of each half that has been decoded.
pub(super) struct Shown<'a> {
    pub(super) record: ConsumedRecord<'a>,
    pub(super) key: Option<String>,
    pub(super) value: Option<String>,
}

pub(super) struct Decoding {
    decoder: Option<Decoder>,
    /// A key that is a number also begins with a zero, and the registry is asked only once.
    no_schemas: HashSet<i32>,
}

impl Decoding {
    pub(super) fn new(registry: Option<Registry>) -> Self {
        Self { decoder: registry.as_ref().map(Decoder::new), no_schemas: HashSet::new() }
    }

    /// What names no schema stays as it is. A value that names one must fit it.
    pub(super) async fn show<'a>(
        &mut self,
        record: ConsumedRecord<'a>,
    ) -> anyhow::Result<Shown<'a>> {
        let mut shown = Shown { record, key: None, value: None };
        let Some(decoder) = &self.decoder else { return Ok(shown) };
        let framed =
            |bytes: Option<&'a [u8]>| bytes.and_then(|it| Some((frame::split(it).ok()?.0, it)));
        let decode = async |bytes| {
            decoder.prepare(bytes).await.and_then(|(schema, payload)| schema.decode(payload))
        };
        let place = || format!("cannot decode {record:?}");
        if let Some((_, value)) = framed(record.value()) {
            shown.value = Some(decode(value).await.with_context(place)?.to_string());
        }
        if let Some((id, key)) = framed(record.key()).filter(|it| !self.no_schemas.contains(&it.0))
        {
            match decode(key).await {
                Ok(key) => shown.key = Some(key.to_string()),
                Err(error) if error.kind() == ErrorKind::Unavailable => {
                    return Err(error).with_context(place);
                }
                Err(error)
                    if error.kind() == ErrorKind::Data
                        || self.no_schemas.len() >= MAX_UNKNOWN_IDS => {}
                Err(_) => _ = self.no_schemas.insert(id),
            }
        }
        Ok(shown)
    }
}
