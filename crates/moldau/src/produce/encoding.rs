//! Lines of JSON as records that name a schema.

use std::path::PathBuf;

use anyhow::Context;
use moldau_client::producer::Record;
use moldau_formats::json;
use moldau_formats::registry::Registry;
use moldau_formats::serializers::{Encoder, Part};

use crate::schema::source::Source;

#[derive(clap::Args)]
#[command(next_help_heading = "Schemas")]
pub(super) struct SchemaArgs {
    /// Read each value as JSON, and encode it with the latest schema of TOPIC-value
    #[arg(long, conflicts_with = "raw")]
    encode: bool,

    /// The same with the schema in this file, which is registered if need be
    #[arg(long, value_name = "FILE", conflicts_with_all = ["encode", "raw"], alias = "value-schema")]
    schema: Option<PathBuf>,

    /// Like --encode, for keys and TOPIC-key
    #[arg(long, conflicts_with = "raw")]
    encode_key: bool,

    /// Like --schema, for keys
    #[arg(long, value_name = "FILE", conflicts_with_all = ["encode_key", "raw"])]
    key_schema: Option<PathBuf>,

    /// The Protobuf message that values are [default: the file's first]
    #[arg(long, value_name = "NAME")]
    message: Option<String>,

    #[command(flatten)]
    source: Source,
}

#[derive(Default)]
pub(super) struct Encoding {
    keys: Option<Encoder>,
    values: Option<Encoder>,
}

impl SchemaArgs {
    /// Has the registry's answers before the first line is read.
    pub(super) async fn prepare(
        &self,
        topic: &str,
        registry: impl FnOnce() -> anyhow::Result<Registry>,
    ) -> anyhow::Result<Encoding> {
        if !self.encode && !self.encode_key && self.schema.is_none() && self.key_schema.is_none() {
            return Ok(Encoding::default());
        }
        let registry = registry()?;
        let encoder = |is_latest: bool, file: &Option<PathBuf>| match file {
            Some(path) => self.source.read(path).map(|it| Some(Encoder::new(&registry, it))),
            None => Ok(is_latest.then(|| Encoder::latest(&registry))),
        };
        let keys = encoder(self.encode_key, &self.key_schema)?.map(|it| it.part(Part::Key));
        let values = encoder(self.encode, &self.schema)?
            .map(|it| self.message.iter().fold(it, |it, name| it.message(name)));
        for encoder in keys.iter().chain(&values) {
            encoder.prepare(topic).await?;
        }
        Ok(Encoding { keys, values })
    }
}

impl Encoding {
    /// An empty line is no JSON, and files end in them.
    pub(super) fn skips(&self, line: &[u8]) -> bool {
        self.values.is_some() && line.trim_ascii().is_empty()
    }

    /// `null` stays null, which as a value is a tombstone.
    pub(super) fn apply(&self, record: &mut Record<'_>) -> anyhow::Result<()> {
        for (part, encoder, payload) in
            [("key", &self.keys, &mut record.key), ("value", &self.values, &mut record.value)]
        {
            let Some((encoder, text)) = encoder.as_ref().zip(payload.as_deref()) else { continue };
            let encode = || match json::parse(text)? {
                value if value.is_null() => Ok(None),
                value => {
                    let mut bytes = Vec::new();
                    encoder.encode(&record.topic, &value, &mut bytes).map(|()| Some(bytes.into()))
                }
            };
            *payload = encode().with_context(|| format!("its {part}"))?;
        }
        Ok(())
    }
}
