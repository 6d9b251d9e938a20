//! Reads Java's `.properties` format, however an editor has saved it.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::str::Chars;

/// The largest file that is read.
pub const MAX_FILE_BYTES: u64 = 1 << 20;

const BLANKS: [char; 3] = [' ', '\t', '\x0c'];

/// One `key=value`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Property {
    pub key: String,
    pub value: String,
    /// Where it starts, counting from 1.
    pub line: usize,
}

/// Why a file cannot be read. It never quotes the file, which may hold secrets.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("it is larger than the limit of {MAX_FILE_BYTES} bytes")]
    TooLarge,
    #[error("it is not text in UTF-8, UTF-16 or Latin-1")]
    NotText,
    #[error(
        "line {line} has a `\\u` without a character's four hex digits; write a backslash as `\\\\`"
    )]
    BadEscape { line: usize },
}

/// The properties of a file, in order. A key may occur more than once.
pub fn read(path: &Path) -> Result<Vec<Property>, Error> {
    parse_text(&read_text(File::open(path)?)?)
}

/// A file of settings in any format, whichever encoding and line endings it was saved with.
pub fn read_text(input: impl Read) -> Result<String, Error> {
    let mut bytes = Vec::new();
    input.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(Error::TooLarge);
    }
    let text = decode(&bytes).filter(|text| !text.contains('\0')).ok_or(Error::NotText)?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

/// The properties in what [`read_text`] has given.
pub fn parse_text(text: &str) -> Result<Vec<Property>, Error> {
    let mut lines = text.split(['\n', '\r']).map(|line| line.trim_start_matches(BLANKS)).zip(1..);
    let mut properties = Vec::new();
    while let Some((mut part, line)) = lines.next() {
        if part.is_empty() || part.starts_with(['#', '!']) {
            continue;
        }
        let mut joined = String::new();
        while let Some(start) = without_continuation(part) {
            joined.push_str(start);
            part = lines.next().map_or("", |(next, _)| next);
        }
        joined.push_str(part);
        if !joined.is_empty() {
            let (key, value) = split(&joined);
            let unescape = |text| unescape(text).ok_or(Error::BadEscape { line });
            let value = unescape(value)?.trim_end_matches(BLANKS).to_owned();
            properties.push(Property { key: unescape(key)?, value, line });
        }
    }
    Ok(properties)
}

fn decode(bytes: &[u8]) -> Option<String> {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let (pairs, odd) = bytes.as_chunks();
        let units = pairs.iter().copied().map(unit);
        odd.is_empty().then(|| char::decode_utf16(units).map(Result::ok).collect())?
    };
    // Without a byte-order mark, the zero half of the first character gives UTF-16 away.
    match bytes {
        [0xff, 0xfe, ..] | [_, 0, ..] => utf16(u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, _, ..] => utf16(u16::from_be_bytes),
        _ => {
            let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
            let latin1 = |_| bytes.iter().copied().map(char::from).collect();
            Some(str::from_utf8(bytes).map_or_else(latin1, str::to_owned))
        }
    }
}

/// The line without its last backslash, if that one is not itself escaped.
fn without_continuation(line: &str) -> Option<&str> {
    let backslashes = line.bytes().rev().take_while(|&byte| byte == b'\\').count();
    (backslashes % 2 == 1).then(|| &line[..line.len() - 1])
}

/// The key ends at the first `=`, `:` or blank that is not escaped.
fn split(line: &str) -> (&str, &str) {
    let mut escaped = false;
    let ends_key = |char| {
        let ends = !escaped && (matches!(char, '=' | ':') || BLANKS.contains(&char));
        escaped = !escaped && char == '\\';
        ends
    };
    let (key, rest) = line.split_at(line.find(ends_key).unwrap_or(line.len()));
    let rest = rest.trim_start_matches(BLANKS);
    (key, rest.strip_prefix(['=', ':']).unwrap_or(rest).trim_start_matches(BLANKS))
}

fn unescape(text: &str) -> Option<String> {
    // `\u` stands for a UTF-16 unit, so two of them may make one character.
    let mut units = Vec::with_capacity(text.len());
    let mut chars = text.chars();
    while let Some(mut char) = chars.next() {
        if char == '\\' {
            char = match chars.next()? {
                't' => '\t',
                'n' => '\n',
                'r' => '\r',
                'f' => '\x0c',
                'u' => {
                    units.push(four_hex_digits(&mut chars)?);
                    continue;
                }
                other => other,
            };
        }
        units.extend_from_slice(char.encode_utf16(&mut [0; 2]));
    }
    String::from_utf16(&units).ok()
}

fn four_hex_digits(chars: &mut Chars<'_>) -> Option<u16> {
    (0..4).try_fold(0, |unit, _| Some(unit << 4 | chars.next()?.to_digit(16)? as u16))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(bytes: &[u8]) -> Result<Vec<Property>, Error> {
        parse_text(&read_text(bytes)?)
    }

    fn pairs(bytes: impl AsRef<[u8]>) -> Vec<String> {
        let show = |Property { key, value, line }| format!("{line} {key}|{value}");
        parse(bytes.as_ref()).unwrap().into_iter().map(show).collect()
    }

    #[test]
    fn separators_and_comments() {
        assert_eq!(
            pairs("a=1\n b : 2  \nc\t3\n# d=4\\\ne\n! f\n\ng==:\nh\\ i\\=j = k:l"),
            ["1 a|1", "2 b|2", "3 c|3", "5 e|", "8 g|=:", "9 h i=j|k:l"]
        );
    }

    #[test]
    fn continued_lines() {
        assert_eq!(
            pairs("a=1,\\\n   2,\\\r\n #3\nb=c:\\\\\nc=4\\\n\nd=5\\"),
            ["1 a|1,2,#3", "4 b|c:\\", "5 c|4", "7 d|5"]
        );
    }

    #[test]
    fn escapes() {
        assert_eq!(pairs(r"a=\u00e9\t\q\ud83d\ude00"), ["1 a|é\tq😀"]);
        for bad in [r"a=C:\users", r"a=\u12", r"a=\ud83d"] {
            let error = parse(format!("\n{bad}").as_bytes()).unwrap_err();
            assert!(matches!(error, Error::BadEscape { line: 2 }), "{bad}: {error}");
        }
    }

    #[test]
    fn every_encoding_reads_alike() {
        let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| {
            text.encode_utf16().flat_map(bytes).collect::<Vec<_>>()
        };
        let (plain, marked) = ("a=é\r\nb=2\r", "\u{feff}a=é\r\nb=2\r");
        for bytes in [
            plain.into(),
            marked.into(),
            utf16(plain, u16::to_le_bytes),
            utf16(plain, u16::to_be_bytes),
            utf16(marked, u16::to_le_bytes),
            utf16(marked, u16::to_be_bytes),
            b"a=\xe9\nb=2".to_vec(),
        ] {
            assert_eq!(pairs(&bytes), ["1 a|é", "2 b|2"], "{bytes:?}");
        }
        assert!(matches!(parse(b"\x7fELF\x02\x01\x00\x00"), Err(Error::NotText)));
    }

    #[test]
    fn any_bytes_give_an_error_or_properties_in_order() {
        let alphabet = b"\\\\\\u=: \t\r\n#ad8\xc3\xa9\xff\xfe\0";
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let bytes: Vec<u8> =
                (0..random.usize(..16)).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            if let Ok(properties) = parse(&bytes) {
                assert!(properties.is_sorted_by(|a, b| a.line < b.line), "{bytes:?}");
            }
        }
    }
}
