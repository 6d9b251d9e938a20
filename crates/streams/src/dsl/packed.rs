//! Several fields in one value of an internal topic: a version, and then each field's length, in four
//! bytes and -1 for none, before its bytes.

use crate::{Error, Format, Item, Result};

const VERSION: u8 = 1;

pub(super) struct Packer<'a>(&'a mut Vec<u8>);

pub(super) struct Unpacker<'a>(&'a [u8]);

pub(super) fn format<T: Item>(
    read: impl Fn(&str, &mut Unpacker<'_>) -> Result<T> + Send + Sync + 'static,
    write: impl Fn(&str, &T, &mut Packer<'_>) -> Result<()> + Send + Sync + 'static,
) -> Format<T> {
    Format::custom(
        move |topic, bytes| match bytes {
            Some([VERSION, fields @ ..]) => read(topic, &mut Unpacker(fields)),
            _ => Err(foreign()),
        },
        move |topic, value, out| {
            out.push(VERSION);
            write(topic, value, &mut Packer(out)).map(|()| true)
        },
    )
}

fn foreign() -> Error {
    Error::new(
        "another program or a later release has written it; upgrade, or reset the application",
    )
}

impl Packer<'_> {
    pub(super) fn field<T: Item>(
        &mut self,
        topic: &str,
        format: &Format<T>,
        value: Option<&T>,
    ) -> Result<()> {
        self.0.extend((-1_i32).to_be_bytes());
        if let Some(value) = value {
            let start = self.0.len();
            format.append(topic, value, self.0)?;
            let length = (self.0.len() - start) as i32;
            self.0[start - 4..start].copy_from_slice(&length.to_be_bytes());
        }
        Ok(())
    }
}

impl Unpacker<'_> {
    pub(super) fn field<T: Item>(&mut self, topic: &str, format: &Format<T>) -> Result<Option<T>> {
        let (length, rest) = self.0.split_first_chunk().ok_or_else(foreign)?;
        let length = usize::try_from(i32::from_be_bytes(*length)).ok();
        let (bytes, rest) = rest.split_at_checked(length.unwrap_or(0)).ok_or_else(foreign)?;
        self.0 = rest;
        length.map(|_| format.read(topic, Some(bytes))).transpose()
    }

    pub(super) fn required<T: Item>(&mut self, topic: &str, format: &Format<T>) -> Result<T> {
        self.field(topic, format)?.ok_or_else(foreign)
    }
}
