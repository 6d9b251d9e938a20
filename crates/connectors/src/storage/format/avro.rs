//! Avro's object container file.

use std::io::Write;

use flate2::write::DeflateEncoder;
use moldau_connect::{Error, Result};
use moldau_formats::{Schema, SchemaType, Type, Value};

use super::Writer;

const MAGIC: &[u8] = b"Obj\x01";
const BLOCK_BYTES: usize = 64 << 10;

pub(super) struct AvroFile {
    schema: Schema,
    codec: &'static str,
    marker: [u8; 16],
    file: Vec<u8>,
    block: Vec<u8>,
    count: i64,
}

/// The file's own structure is in Avro too.
fn encode(schema: &str, value: Value, out: &mut Vec<u8>) -> Result<()> {
    Ok(Schema::parse(SchemaType::Avro, schema)?.encode(&value, out)?)
}

impl AvroFile {
    pub(super) fn new(ty: &Type, codec: &'static str) -> Result<Self> {
        let schema = Schema::from_type(
            SchemaType::Avro,
            &ty.kind.clone().required(),
            "io.confluent.connect.avro.ConnectDefault",
        )?;
        let facts = [("avro.schema", schema.to_string()), ("avro.codec", codec.into())];
        let (mut file, marker) = (MAGIC.to_vec(), fastrand::u128(..).to_be_bytes());
        encode(
            r#"{"type":"map","values":"string"}"#,
            Value::Map(facts.map(|(name, it)| (name.into(), it.into())).into()),
            &mut file,
        )?;
        file.extend(marker);
        Ok(Self { schema, codec, marker, file, block: Vec::new(), count: 0 })
    }

    fn end_block(&mut self) -> Result<()> {
        let block = std::mem::take(&mut self.block);
        let packed = match self.codec {
            "deflate" => {
                let mut encoder = DeflateEncoder::new(Vec::new(), flate2::Compression::default());
                encoder.write_all(&block).and_then(|()| encoder.finish())?
            }
            "snappy" => {
                let mut checksum = flate2::Crc::new();
                checksum.update(&block);
                [
                    snap::raw::Encoder::new().compress_vec(&block).map_err(Error::new)?,
                    checksum.sum().to_be_bytes().into(),
                ]
                .concat()
            }
            _ => block,
        };
        encode(r#""long""#, std::mem::take(&mut self.count).into(), &mut self.file)?;
        encode(r#""long""#, (packed.len() as i64).into(), &mut self.file)?;
        self.file.extend(packed);
        self.file.extend(self.marker);
        Ok(())
    }
}

impl Writer for AvroFile {
    fn add(&mut self, value: &Value) -> Result<()> {
        // In a topic, bytes that are the whole value go without their length.
        if let Value::Bytes(bytes) = value {
            encode(r#""long""#, (bytes.len() as i64).into(), &mut self.block)?;
        }
        self.schema.encode(value, &mut self.block)?;
        self.count += 1;
        if self.block.len() >= BLOCK_BYTES { self.end_block() } else { Ok(()) }
    }

    fn bytes(&self) -> usize {
        self.file.len() + self.block.len()
    }

    fn finish(mut self: Box<Self>) -> Result<Vec<u8>> {
        if self.count > 0 {
            self.end_block()?;
        }
        Ok(self.file)
    }
}
