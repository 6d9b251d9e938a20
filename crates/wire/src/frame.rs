//! Whole requests and responses: a size, a header and a body.

use bytes::Bytes;

use crate::messages::ApiVersionsRequest;
use crate::schema::Api;
use crate::{DecodeError, MAX_ELEMENTS, Reader, Wire, Writer};

/// The body of a request.
pub trait Request: Wire {
    const API: Api;
    type Response: Wire + Send + 'static;
}

/// What every request begins with.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct RequestHeader<'a> {
    pub api_key: i16,
    pub version: i16,
    pub correlation_id: i32,
    /// Empty if null. Not necessarily UTF-8.
    pub client_id: &'a [u8],
}

impl<'a> RequestHeader<'a> {
    /// Reads the header from a frame without its size.
    pub fn decode(frame: &'a [u8]) -> Result<Self, DecodeError> {
        Self::read(&mut Reader::new(frame, 0, false))
    }

    fn read(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        let (api_key, version, correlation_id) = (reader.read()?, reader.read()?, reader.read()?);
        let length = reader.short_length()?.unwrap_or(0);
        Ok(Self { api_key, version, correlation_id, client_id: reader.take(length)? })
    }
}

/// Reads the body from a frame without its size. As in Kafka, bytes after the body are ignored.
pub fn decode_request<R: Request>(frame: &Bytes) -> Result<R, DecodeError> {
    let mut reader = Reader::sharing(frame, 0, false).with_element_limit(MAX_ELEMENTS);
    let header = RequestHeader::read(&mut reader)?;
    reader.set_version(header.version, is_flexible::<R>(header.version));
    reader.tagged_fields(|_, _| Ok(()))?;
    reader.read()
}

/// A whole frame, size first.
pub fn encode_request<R: Request>(
    request: &R,
    version: i16,
    correlation_id: i32,
    client_id: &str,
) -> Vec<u8> {
    let mut writer = Writer::default();
    sized(&mut writer, |writer| {
        writer.write(&R::API.key);
        writer.write(&version);
        writer.write(&correlation_id);
        writer.write(&client_id.to_owned());
        writer.set_version(version, is_flexible::<R>(version));
        writer.begin_tagged_fields();
        writer.write(request);
    });
    writer.into_bytes()
}

/// Reads the correlation id and the body from a frame without its size.
pub fn decode_response<R: Request>(
    frame: &Bytes,
    version: i16,
) -> Result<(i32, R::Response), DecodeError> {
    let mut reader = Reader::sharing(frame, version, is_flexible::<R>(version));
    let correlation_id = reader.read()?;
    if response_header_has_tags::<R>() {
        reader.tagged_fields(|_, _| Ok(()))?;
    }
    Ok((correlation_id, reader.read()?))
}

/// Adds a whole frame, size first, to `writer`.
pub fn encode_response<R: Request>(
    response: &R::Response,
    version: i16,
    correlation_id: i32,
    writer: &mut Writer,
) {
    writer.set_version(version, is_flexible::<R>(version));
    sized(writer, |writer| {
        writer.write(&correlation_id);
        if response_header_has_tags::<R>() {
            writer.begin_tagged_fields();
        }
        writer.write(response);
    });
}

fn is_flexible<R: Request>(version: i16) -> bool {
    version >= R::API.first_flexible
}

/// A client reads the answer to ApiVersions before it knows what the broker speaks.
fn response_header_has_tags<R: Request>() -> bool {
    R::API.key != ApiVersionsRequest::API.key
}

fn sized(writer: &mut Writer, write: impl FnOnce(&mut Writer)) {
    let (start, first_gap) = (writer.bytes.len(), writer.gaps.len());
    writer.write(&0i32);
    write(writer);
    let deferred: usize = writer.gaps[first_gap..].iter().map(|gap| gap.len).sum();
    let size = writer.bytes.len() - start - 4 + deferred;
    writer.bytes[start..start + 4].copy_from_slice(&(size as u32).to_be_bytes());
}
