//! The bytes of a file.

mod avro;
mod parquet;

use std::io::Write;

use flate2::write::GzEncoder;
use moldau_connect::{Config, Error, Result, write_plain_json};
use moldau_formats::{Type, Value};

pub(super) const CLASSES: &[&str] =
    &["AvroFormat", "JsonFormat", "ParquetFormat", "StringFormat", "ByteArrayFormat"];

pub(super) struct Format {
    class: &'static str,
    codec: &'static str,
    /// As S3's Parquet files do.
    names_codec: bool,
}

pub(super) trait Writer {
    /// After an error the file is as it was.
    fn add(&mut self, value: &Value) -> Result<()>;
    /// That it holds in memory.
    fn bytes(&self) -> usize;
    fn finish(self: Box<Self>) -> Result<Vec<u8>>;
}

struct Lines {
    is_json: bool,
    is_compressed: bool,
    bytes: Vec<u8>,
}

impl Format {
    pub(super) fn new(config: &Config, names_codec: bool) -> Self {
        let class = config.choice("format.class");
        let key = match class {
            "AvroFormat" => "avro.codec",
            "ParquetFormat" => "parquet.codec",
            _ => "s3.compression.type",
        };
        Self { class, codec: config.choice(key), names_codec }
    }

    pub(super) fn has_schema(&self) -> bool {
        ["AvroFormat", "ParquetFormat"].contains(&self.class)
    }

    pub(super) fn extension(&self) -> String {
        let gzip = if self.codec == "gzip" { ".gz" } else { "" };
        match (self.class, self.codec) {
            ("AvroFormat", _) => ".avro".into(),
            ("ParquetFormat", "snappy" | "zstd") if self.names_codec => {
                format!(".{}.parquet", self.codec)
            }
            ("ParquetFormat", _) => format!("{}.parquet", if self.names_codec { gzip } else { "" }),
            ("JsonFormat", _) => format!(".json{gzip}"),
            ("StringFormat", _) => format!(".txt{gzip}"),
            _ => format!(".bin{gzip}"),
        }
    }

    pub(super) fn writer(&self, ty: Option<&Type>) -> Result<Box<dyn Writer>> {
        let ty = || {
            ty.ok_or_else(|| {
                Error::new(
                    "this format needs a schema; choose a converter that has them, or JsonFormat",
                )
            })
        };
        Ok(match self.class {
            "AvroFormat" => Box::new(avro::AvroFile::new(ty()?, self.codec)?),
            "ParquetFormat" => Box::new(parquet::ParquetFile::new(ty()?, self.codec)?),
            class => Box::new(Lines {
                is_json: class == "JsonFormat",
                is_compressed: self.codec == "gzip",
                bytes: Vec::new(),
            }),
        })
    }
}

impl Writer for Lines {
    fn add(&mut self, value: &Value) -> Result<()> {
        match value {
            _ if self.is_json => write_plain_json(value, &mut self.bytes),
            Value::Bytes(bytes) => self.bytes.extend(bytes),
            _ => self.bytes.extend(value.to_text().as_bytes()),
        }
        self.bytes.push(b'\n');
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.bytes.len()
    }

    fn finish(self: Box<Self>) -> Result<Vec<u8>> {
        if !self.is_compressed {
            return Ok(self.bytes);
        }
        let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::default());
        Ok(encoder.write_all(&self.bytes).and_then(|()| encoder.finish())?)
    }
}
