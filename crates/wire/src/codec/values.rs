//! The layouts of numbers, strings, bytes, records, arrays and null.

use bytes::Bytes;

use super::{DecodeError, Float, Gap, MAX_STRING_BYTES, Nullable, Reader, Records, Wire, Writer};
use crate::schema::Shape;

macro_rules! numbers {
    ($($number:ty => $name:literal),*) => {$(
        impl Wire for $number {
            const SHAPE: Shape = Shape::Primitive($name);

            #[inline]
            fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
                reader.array().map(Self::from_be_bytes)
            }

            #[inline]
            fn encode(&self, writer: &mut Writer) {
                writer.put(&self.to_be_bytes());
            }
        }
    )*};
}

numbers!(
    i8 => "int8", i16 => "int16", i32 => "int32", i64 => "int64",
    u16 => "uint16", u32 => "uint32", u64 => "uint64"
);

impl Wire for Float {
    const SHAPE: Shape = Shape::Primitive("float64");

    fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        reader.read().map(f64::from_bits).map(Self)
    }

    fn encode(&self, writer: &mut Writer) {
        writer.write(&self.0.to_bits());
    }
}

impl PartialEq for Float {
    fn eq(&self, other: &Self) -> bool {
        self.0.to_bits() == other.0.to_bits()
    }
}

impl Eq for Float {}

impl std::fmt::Debug for Float {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl Wire for bool {
    const SHAPE: Shape = Shape::Primitive("bool");

    fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        Ok(reader.i8()? != 0)
    }

    fn encode(&self, writer: &mut Writer) {
        writer.write(&i8::from(*self));
    }
}

/// Values that begin with a length have the same layout whether or not they may be null.
macro_rules! length_prefixed {
    ($(impl$(<$item:ident>)? for $value:ty = $shape:expr;)*) => {$(
        impl$(<$item: Wire>)? Wire for $value {
            const SHAPE: Shape = $shape;

            fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
                Self::decode_nullable(reader)?.ok_or(DecodeError::UnexpectedNull)
            }

            fn encode(&self, writer: &mut Writer) {
                Self::encode_nullable(Some(self), writer);
            }
        }
    )*};
}

length_prefixed! {
    impl for String = Shape::Primitive("string");
    impl for Bytes = Shape::Primitive("bytes");
    impl for Records = Shape::Primitive("records");
    impl<T> for Vec<T> = Shape::Array(&T::SHAPE);
}

impl Nullable for String {
    fn decode_nullable(reader: &mut Reader<'_>) -> Result<Option<Self>, DecodeError> {
        let Some(length) = reader.short_length()? else { return Ok(None) };
        if length > MAX_STRING_BYTES {
            return Err(DecodeError::StringTooLong(length));
        }
        // Kafka too replaces what is not UTF-8, which can make the text longer.
        let text = Self::from_utf8_lossy(reader.take(length)?);
        if text.len() > MAX_STRING_BYTES {
            return Err(DecodeError::StringTooLong(text.len()));
        }
        Ok(Some(text.into_owned()))
    }

    /// Cuts what no peer could read. Decoded strings fit; a message that quotes one may not.
    fn encode_nullable(value: Option<&Self>, writer: &mut Writer) {
        let text = value.map(|text| &text[..text.floor_char_boundary(MAX_STRING_BYTES)]);
        writer.short_length(text.map(str::len));
        writer.put(text.unwrap_or_default().as_bytes());
    }
}

impl Nullable for Bytes {
    /// Copies, because such values are kept for long and a view would pin the whole frame.
    fn decode_nullable(reader: &mut Reader<'_>) -> Result<Option<Self>, DecodeError> {
        reader.length()?.map(|length| reader.take(length).map(Self::copy_from_slice)).transpose()
    }

    fn encode_nullable(value: Option<&Self>, writer: &mut Writer) {
        writer.length(value.map(Self::len));
        writer.put(value.map_or(&[], |bytes| bytes));
    }
}

impl Nullable for Records {
    fn decode_nullable(reader: &mut Reader<'_>) -> Result<Option<Self>, DecodeError> {
        reader.length()?.map(|length| reader.take_shared(length).map(Self::Bytes)).transpose()
    }

    fn encode_nullable(value: Option<&Self>, writer: &mut Writer) {
        match value {
            None => writer.length(None),
            Some(Self::Bytes(bytes)) => writer.write(bytes),
            Some(&Self::Deferred(len)) => {
                writer.length(Some(len));
                writer.gaps.push(Gap { at: writer.bytes.len(), len });
            }
        }
    }
}

impl<T: Wire> Nullable for Vec<T> {
    fn decode_nullable(reader: &mut Reader<'_>) -> Result<Option<Self>, DecodeError> {
        const TRUSTED_COUNT: usize = 1024;
        let Some(count) = reader.length()? else { return Ok(None) };
        reader.claim_elements(count)?;
        let mut items = Self::with_capacity(count.min(TRUSTED_COUNT));
        for _ in 0..count {
            items.push(reader.read()?);
        }
        Ok(Some(items))
    }

    fn encode_nullable(value: Option<&Self>, writer: &mut Writer) {
        writer.length(value.map(Self::len));
        value.into_iter().flatten().for_each(|item| item.encode(writer));
    }
}

impl<T: Nullable> Wire for Option<T> {
    const SHAPE: Shape = Shape::Nullable(&T::SHAPE);

    fn decode(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        T::decode_nullable(reader)
    }

    fn encode(&self, writer: &mut Writer) {
        T::encode_nullable(self.as_ref(), writer);
    }

    fn is_null(&self) -> bool {
        self.is_none()
    }

    fn encode_non_null(&self, writer: &mut Writer) {
        match self {
            Some(value) => value.encode(writer),
            None => T::default().encode(writer),
        }
    }
}
