//! How a record is printed: by a format string, or as JSON.

use std::io::{self, Write};
use std::str::FromStr;

use anyhow::bail;
use moldau_client::consumer::ConsumedRecord;
use serde_json::json;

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
    pub(super) fn write(&self, record: &ConsumedRecord<'_>, out: &mut Vec<u8>) -> io::Result<()> {
        let size = |bytes: Option<&[u8]>| bytes.map_or(-1, |bytes| bytes.len() as i64);
        self.0.iter().try_for_each(|piece| match piece {
            Piece::Literal(literal) => write!(out, "{literal}"),
            Piece::Value => out.write_all(record.value().unwrap_or_default()),
            Piece::ValueSize => write!(out, "{}", size(record.value())),
            Piece::Key => out.write_all(record.key().unwrap_or_default()),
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

/// One object on one line.
pub(super) fn write_json(record: &ConsumedRecord<'_>, out: &mut Vec<u8>) -> io::Result<()> {
    let header = |key, value| json!({ "key": bytes(Some(key)), "value": bytes(value) });
    let object = json!({
        "topic": record.topic(),
        "partition": record.partition(),
        "offset": record.offset(),
        "timestamp": record.timestamp(),
        "key": bytes(record.key()),
        "value": bytes(record.value()),
        "headers": record.headers().map(|h| header(h.key, h.value)).collect::<Vec<_>>(),
    });
    writeln!(out, "{object}")
}
