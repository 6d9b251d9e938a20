//! Between bytes, texts and numbers.

use base64::prelude::{BASE64_STANDARD, Engine};
use moldau_formats::Value;

use super::{Args, Function};
use crate::{Error, Result};

pub(super) fn all() -> Vec<Function> {
    let help = "The number in these bytes, in 'BIG_ENDIAN' or 'LITTLE_ENDIAN' order.";
    vec![
        Function::scalar("BIGINT_FROM_BYTES", "(BYTES, STRING?) BIGINT", help, |it| {
            Ok(i64::from_be_bytes(big_endian(it)?).into())
        }),
        Function::scalar("DOUBLE_FROM_BYTES", "(BYTES, STRING?) DOUBLE", help, |it| {
            Ok(f64::from_be_bytes(big_endian(it)?).into())
        }),
        Function::scalar("INT_FROM_BYTES", "(BYTES, STRING?) INT", help, |it| {
            Ok(i32::from_be_bytes(big_endian(it)?).into())
        }),
        Function::scalar(
            "ENCODE",
            "(STRING, STRING, STRING) STRING",
            "A text from one of 'hex', 'utf8', 'ascii' and 'base64' in another.",
            |it| {
                let text = it.text(0).strip_prefix("0x").or_else(|| {
                    it.text(0).strip_prefix(['x', 'X'])?.strip_prefix('\'')?.strip_suffix('\'')
                });
                let text = text
                    .filter(|_| it.text(1).eq_ignore_ascii_case("hex"))
                    .map_or(it.text(0).into(), |it| "0".repeat(it.len() % 2) + it);
                encode(&decode(&text, it.text(1))?, it.text(2), false)
            },
        ),
        Function::scalar(
            "FROM_BYTES",
            "(BYTES, STRING) STRING",
            "Bytes as a text in 'hex', 'utf8', 'ascii' or 'base64'.",
            |it| encode(it.bytes(0), it.text(1), true),
        ),
        Function::scalar(
            "TO_BYTES",
            "(STRING, STRING) BYTES",
            "The bytes of a text in 'hex', 'utf8', 'ascii' or 'base64'.",
            |it| decode(it.text(0), it.text(1)).map(Value::Bytes),
        ),
    ]
}

fn big_endian<const N: usize>(args: &Args<'_>) -> Result<[u8; N]> {
    let mut bytes: [u8; N] = args
        .bytes(0)
        .try_into()
        .map_err(|_| Error::new(format!("expected {N} bytes, found {}", args.bytes(0).len())))?;
    match &*args.text_or(1, "BIG_ENDIAN").to_uppercase() {
        "BIG_ENDIAN" => {}
        "LITTLE_ENDIAN" => bytes.reverse(),
        _ => return Err(Error::new("the order is 'BIG_ENDIAN' or 'LITTLE_ENDIAN'")),
    }
    Ok(bytes)
}

pub(super) fn hex(bytes: &[u8]) -> String {
    bytes
        .iter()
        .flat_map(|it| [it >> 4, it & 15])
        .map(|it| char::from(b"0123456789abcdef"[usize::from(it)]))
        .collect()
}

fn unknown_encoding() -> Error {
    Error::new("the encoding is 'hex', 'utf8', 'ascii' or 'base64'")
}

fn decode(text: &str, encoding: &str) -> Result<Vec<u8>> {
    let byte = |pair: &[u8]| {
        Some(
            (char::from(pair[0]).to_digit(16)? << 4 | char::from(*pair.get(1)?).to_digit(16)?)
                as u8,
        )
    };
    let bytes = match &*encoding.to_lowercase() {
        "hex" => text.as_bytes().chunks(2).map(byte).collect(),
        "utf8" => Some(text.into()),
        "ascii" => {
            Some(text.chars().map(|it| if it.is_ascii() { it as u8 } else { b'?' }).collect())
        }
        "base64" => BASE64_STANDARD.decode(text).ok(),
        _ => return Err(unknown_encoding()),
    };
    bytes.ok_or_else(|| Error::new(format!("the text is not in {encoding}")))
}

fn encode(bytes: &[u8], encoding: &str, has_capitals: bool) -> Result<Value> {
    Ok(Value::String(match &*encoding.to_lowercase() {
        "hex" if has_capitals => hex(bytes).to_uppercase(),
        "hex" => hex(bytes),
        "utf8" => String::from_utf8_lossy(bytes).into(),
        "ascii" => bytes
            .iter()
            .map(|&it| if it.is_ascii() { it.into() } else { char::REPLACEMENT_CHARACTER })
            .collect(),
        "base64" => BASE64_STANDARD.encode(bytes),
        _ => return Err(unknown_encoding()),
    }))
}
