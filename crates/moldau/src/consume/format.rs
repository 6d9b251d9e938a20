//! How a record is printed: by a format string, or as JSON.

use std::io::{self, Write};
use std::str::FromStr;

use anyhow::bail;
use serde_json::{Value, json};

use super::decoding::Shown;
use crate::output::bytes;

pub(super) const HELP: &str = "How to print each record: %s value, %k key, %S and %K their sizes \
    (-1 for null), %t topic, %p partition, %o offset, %T timestamp in milliseconds, %h headers, \
    and %%, \\n, \\r, \\t, \\0, \\\\";

/// A format string, with kcat's letters.
#[derive(Debug, Clone)]
pub(super) struct Format(Vec<Piece>);

#[derive(Debug, Clone, Copy)]
enum Piece {
    Literal(char),
    Value,
    ValueSize,
    Key,
    KeySize,
    Topic,
    Partition,
    Offset,
    Timestamp,
    Headers,
}

impl FromStr for Format {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let (mut pieces, mut chars) = (Vec::new(), text.chars());
        while let Some(first) = chars.next() {
            let second = if matches!(first, '%' | '\\') { chars.next() } else { None };
            pieces.push(match (first, second) {
                ('%', Some('s')) => Piece::Value,
                ('%', Some('S')) => Piece::ValueSize,
                ('%', Some('k')) => Piece::Key,
                ('%', Some('K')) => Piece::KeySize,
                ('%', Some('t')) => Piece::Topic,
                ('%', Some('p')) => Piece::Partition,
                ('%', Some('o')) => Piece::Offset,
                ('%', Some('T')) => Piece::Timestamp,
                ('%', Some('h')) => Piece::Headers,
                ('\\', Some('n')) => Piece::Literal('\n'),
                ('\\', Some('r')) => Piece::Literal('\r'),
                ('\\', Some('t')) => Piece::Literal('\t'),
                ('\\', Some('0')) => Piece::Literal('\0'),
                ('%', Some('%')) | ('\\', Some('\\')) => Piece::Literal(first),
                ('%' | '\\', _) => {
                    bail!("`{first}{}` means nothing. {HELP}", String::from_iter(second))
                }
                _ => Piece::Literal(first),
            });
        }
        Ok(Self(pieces))
    }
}

impl Format {
    pub(super) fn write(
        &self,
        Shown { record, key, value }: &Shown<'_>,
        out: &mut Vec<u8>,
    ) -> io::Result<()> {
        let size = |bytes: Option<&[u8]>| bytes.map_or(-1, |bytes| bytes.len() as i64);
        self.0.iter().try_for_each(|piece| match piece {
            Piece::Literal(literal) => write!(out, "{literal}"),
            Piece::Value => out.write_all(text(value, record.value())),
            Piece::ValueSize => write!(out, "{}", size(record.value())),
            Piece::Key => out.write_all(text(key, record.key())),
            Piece::KeySize => write!(out, "{}", size(record.key())),
            Piece::Topic => write!(out, "{}", record.topic()),
            Piece::Partition => write!(out, "{}", record.partition()),
            Piece::Offset => write!(out, "{}", record.offset()),
            Piece::Timestamp => write!(out, "{}", record.timestamp()),
            Piece::Headers => {
                let pairs =
                    record.headers().map(|h| [h.key, h.value.unwrap_or_default()].join(&b'='));
                out.write_all(&pairs.collect::<Vec<_>>().join(&b','))
            }
        })
    }
}

fn text<'a>(decoded: &'a Option<String>, raw: Option<&'a [u8]>) -> &'a [u8] {
    decoded.as_ref().map(String::as_bytes).or(raw).unwrap_or_default()
}

/// One object on one line.
pub(super) fn write_json(
    Shown { record, key, value }: &Shown<'_>,
    out: &mut Vec<u8>,
) -> io::Result<()> {
    let header = |key, value| json!({ "key": bytes(Some(key)), "value": bytes(value) });
    let headers = Value::from_iter(record.headers().map(|h| header(h.key, h.value)));
    // Spliced in, since a trip through serde_json would round a decimal.
    let half =
        |decoded: &Option<String>, raw| decoded.clone().unwrap_or_else(|| bytes(raw).to_string());
    let (key, value, topic) =
        (half(key, record.key()), half(value, record.value()), json!(record.topic()));
    let (partition, offset, timestamp) = (record.partition(), record.offset(), record.timestamp());
    write!(out, r#"{{"topic":{topic},"partition":{partition},"offset":{offset},"#)?;
    writeln!(out, r#""timestamp":{timestamp},"key":{key},"value":{value},"headers":{headers}}}"#)
}
