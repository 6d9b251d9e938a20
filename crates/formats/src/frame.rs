//! How a key or a value names its schema: a zero, the schema's id in four bytes, and for Protobuf
//! the place of its message.

use crate::avro::varint;
use crate::limits::DEPTH;
use crate::{Error, Result, Schema, SchemaType};

const MAGIC: u8 = 0;

/// The schema's id, and what follows it.
pub fn split(bytes: &[u8]) -> Result<(i32, &[u8])> {
    match bytes.split_first_chunk::<5>() {
        Some((&[MAGIC, id @ ..], rest)) => Ok((i32::from_be_bytes(id), rest)),
        _ => Err(Error::data(
            "it does not begin with a zero byte and a schema's id; write it with a serializer \
             that uses the Schema Registry",
        )),
    }
}

/// From what follows the id: the part of `schema` that was written with, and the payload.
pub fn open<'a>(schema: &Schema, mut rest: &'a [u8]) -> Result<(Schema, &'a [u8])> {
    if schema.kind() != SchemaType::Protobuf {
        return Ok((schema.clone(), rest));
    }
    let mut next = || {
        let number = usize::try_from(varint::read(&mut rest)?);
        number.map_err(|_| Error::data("the place of its Protobuf message is malformed"))
    };
    let indexes = match next()? {
        0 => vec![0],
        count => (0..count.min(DEPTH + 1)).map(|_| next()).collect::<Result<_>>()?,
    };
    Ok((schema.message_at(&indexes)?, rest))
}

/// Adds all that comes before the payload to `out`.
pub fn begin(id: i32, schema: &Schema, out: &mut Vec<u8>) {
    out.push(MAGIC);
    out.extend(id.to_be_bytes());
    match schema.message_indexes() {
        None => {}
        Some([0]) => out.push(0),
        Some(indexes) => {
            [indexes.len()].iter().chain(indexes).for_each(|&it| varint::write(it as i64, out));
        }
    }
}
