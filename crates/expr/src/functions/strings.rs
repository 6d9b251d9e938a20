//! Functions of texts. Those that take bytes as well count those, and the others count characters.

use md5::{Digest, Md5};
use moldau_formats::Value;

use super::args::{array, number};
use super::bytes::hex;
use super::{Args, Function};
use crate::evaluate::{MAX_BYTES, check_size};
use crate::values::map_of;
use crate::{Error, Result};

const PADS: &str = "(STRING, INT, STRING) STRING; (BYTES, INT, BYTES) BYTES";

pub(super) fn all() -> Vec<Function> {
    let of_text = |name, help, of: fn(&str) -> String| {
        Function::scalar(name, "(STRING) STRING", help, move |it| Ok(of(it.text(0)).into()))
    };
    let masking = |name, help, is_masked: fn(i64, i64, i64) -> bool| {
        Function::scalar(name, "(STRING, INT) STRING", help, move |args| {
            let (count, length) = (args.int(1), args.text(0).chars().count() as i64);
            if count < 0 {
                return Err(Error::new("the number of characters is negative"));
            }
            let each = args.text(0).chars().zip(0..).map(|(char, place)| {
                if is_masked(place, length - place - 1, count) {
                    mask(char, USUAL_MASKS)
                } else {
                    char
                }
            });
            Ok(String::from_iter(each).into())
        })
    };
    vec![
        of_text("INITCAP", "Each word with a capital, and the rest in lower case.", capitalized),
        of_text("LCASE", "The text in lower case.", str::to_lowercase),
        of_text("MD5", "The MD5 hash, in hex.", |it| hex(&Md5::digest(it))),
        of_text("TRIM", "The text without space at its ends.", |it| it.trim_matches(|it| it <= ' ').into()),
        of_text("UCASE", "The text in capitals.", str::to_uppercase),
        masking("MASK_KEEP_LEFT", "Masks all but the first characters.", |before, _, count| before >= count),
        masking("MASK_KEEP_RIGHT", "Masks all but the last characters.", |_, after, count| after >= count),
        masking("MASK_LEFT", "Masks the first characters.", |before, _, count| before < count),
        masking("MASK_RIGHT", "Masks the last characters.", |_, after, count| after < count),
        Function::scalar("MASK", "(STRING) STRING; (STRING, STRING, STRING, STRING, STRING) STRING", "Replaces capitals, small letters, digits and the rest: by X, x, n and -, or as given. A null keeps them.", |args| {
            let masks = if args.count() == 1 { USUAL_MASKS } else { [1, 2, 3, 4].map(|it| args.text(it).chars().next()) };
            Ok(args[0].as_str().map(|it| String::from_iter(it.chars().map(|it| mask(it, masks)))).into())
        })
        .taking_nulls(),
        Function::scalar("CHR", "(INT) STRING; (STRING) STRING", "The character with this number, or with an escape like \\u004b.", |it| Ok(character(&it[0]).into())),
        Function::scalar("CONCAT", "(STRING...) STRING; (BYTES...) BYTES", "All that are not null, one after the other.", |it| joined(it, 0, b"")).taking_nulls(),
        Function::scalar("CONCAT_WS", "(STRING, STRING...) STRING; (BYTES, BYTES...) BYTES", "The same, with the first between the others.", |it| {
            if it[0].is_null() { Ok(Value::Null) } else { joined(it, 1, raw(&it[0])) }
        })
        .taking_nulls(),
        Function::scalar("INSTR", "(STRING, STRING, INT?, INT?) INT", "The place of the second in the first, or 0: from a start, backwards if that is negative, and for the nth time.", place).taking_nulls(),
        Function::scalar("LEN", "(STRING) INT; (BYTES) INT", "The length.", |it| Ok(number(cuts(&it[0]).count() - 1))),
        Function::scalar("LPAD", PADS, "The first at this length, filled on the left with the third.", |it| padded(it, true)),
        Function::scalar("RPAD", PADS, "The first at this length, filled on the right with the third.", |it| padded(it, false)),
        Function::scalar("REPLACE", "(STRING, STRING, STRING) STRING", "The first, with the third wherever it has the second.", |it| {
            check_size(it.text(0).matches(it.text(1)).count() * it.text(2).len(), MAX_BYTES)?;
            Ok(it.text(0).replace(it.text(1), it.text(2)).into())
        }),
        Function::scalar("SPLIT", "(STRING, STRING) ARRAY<STRING>; (BYTES, BYTES) ARRAY<BYTES>", "The parts between the delimiters. An empty one gives each character.", |it| Ok(split(it))),
        Function::scalar("SPLIT_TO_MAP", "(STRING, STRING, STRING) MAP<STRING, STRING>", "A map, from the delimiter between entries and the one within each.", |args| {
            let (between, within) = (args.text(1), args.text(2));
            let entries = args.text(0).split(between).map(|it| it.split(within)).filter_map(|mut it| Some((it.next()?.into(), it.next()?.into())));
            Ok((!between.is_empty() && !within.is_empty() && between != within).then(|| map_of(entries)).into())
        }),
        Function::scalar("SUBSTRING", "(STRING, INT, INT?) STRING; (BYTES, INT, INT?) BYTES", "The part from a place on, counted from the end if negative, and of a length.", |it| {
            let start = if it.int(1) < 0 { cuts(&it[0]).count() as i64 - 1 + it.int(1) } else { it.int(1) - 1 }.max(0);
            let at = |place: i64| cuts(&it[0]).nth(place as usize).unwrap_or(raw(&it[0]).len());
            Ok(like(&it[0], raw(&it[0])[at(start)..at(start + it.int_or(2, i32::MAX.into()).max(0))].into()))
        }),
        Function::scalar("UUID", "() STRING; (BYTES) STRING", "A random UUID, or these 16 bytes as one.", |it| {
            let random = (fastrand::u128(..) & !(0xf << 76 | 0x3 << 62) | 0x4 << 76 | 0x2 << 62).to_be_bytes();
            let digits = Some(hex(if it.count() == 0 { &random } else { it.bytes(0) })).filter(|it| it.len() == 32);
            Ok(digits.map(|it| [0..8, 8..12, 12..16, 16..20, 20..32].map(|part| &it[part]).join("-")).into())
        })
        .volatile(),
    ]
}

const USUAL_MASKS: [Option<char>; 4] = [Some('X'), Some('x'), Some('n'), Some('-')];

fn mask(char: char, masks: [Option<char>; 4]) -> char {
    let class =
        [char.is_uppercase(), char.is_lowercase(), char.is_ascii_digit()].iter().position(|it| *it);
    masks[class.unwrap_or(3)].unwrap_or(char)
}

fn capitalized(text: &str) -> String {
    let words =
        text.split_inclusive(char::is_whitespace).map(|it| it.split_at(it.ceil_char_boundary(1)));
    words.flat_map(|(first, rest)| [first.to_uppercase(), rest.to_lowercase()]).collect()
}

fn character(code: &Value) -> Option<String> {
    let Value::Int(number) = code else {
        let units = code
            .as_str()?
            .strip_prefix("\\u")?
            .split("\\u")
            .map(|it| u16::from_str_radix(it, 16).ok().filter(|_| it.len() == 4));
        return String::from_utf16(&units.collect::<Option<Vec<_>>>()?).ok();
    };
    char::from_u32((*number).try_into().ok()?).map(Into::into)
}

fn raw(value: &Value) -> &[u8] {
    if let Value::Bytes(bytes) = value {
        bytes
    } else {
        value.as_str().unwrap_or_default().as_bytes()
    }
}

/// A text if `model` is no bytes.
fn like(model: &Value, bytes: Vec<u8>) -> Value {
    if matches!(model, Value::Bytes(_)) {
        Value::Bytes(bytes)
    } else {
        String::from_utf8(bytes).ok().into()
    }
}

/// Where each character or byte begins, and the end.
fn cuts(value: &Value) -> impl Iterator<Item = usize> {
    (0..=raw(value).len()).filter(|&it| value.as_str().is_none_or(|text| text.is_char_boundary(it)))
}

fn joined(args: &Args<'_>, skipped: usize, between: &[u8]) -> Result<Value> {
    let parts = Vec::from_iter(args.iter().skip(skipped).filter(|it| !it.is_null()).map(raw));
    check_size(parts.iter().map(|it| it.len() + between.len()).sum(), MAX_BYTES)?;
    let model = if *args.result_type() == crate::Type::Bytes {
        Value::Bytes(Vec::new())
    } else {
        Value::Null
    };
    Ok(like(&model, parts.join(between)))
}

fn units(value: &Value) -> impl Iterator<Item = &[u8]> {
    cuts(value).zip(cuts(value).skip(1)).map(|(from, to)| &raw(value)[from..to])
}

fn padded(args: &Args<'_>, is_left: bool) -> Result<Value> {
    let (Ok(length), filler @ [_, ..]) =
        (usize::try_from(args.int(1)), &*Vec::from_iter(units(&args[2])))
    else {
        return Ok(Value::Null);
    };
    let kept = Vec::from_iter(units(&args[0]).take(check_size(length, MAX_BYTES)?));
    let filling = Vec::from_iter(
        filler.iter().cycle().take(length - kept.len()).flat_map(|it| it.iter().copied()),
    );
    Ok(like(
        &args[0],
        if is_left { [filling, kept.concat()] } else { [kept.concat(), filling] }.concat(),
    ))
}

fn split(args: &Args<'_>) -> Value {
    let (mut rest, delimiter, mut parts) = (raw(&args[0]), raw(&args[1]), Vec::new());
    if delimiter.is_empty() && !rest.is_empty() {
        return array(units(&args[0]).map(|it| like(&args[0], it.into())));
    }
    while let Some(at) = rest.windows(delimiter.len().max(1)).position(|it| it == delimiter) {
        parts.push(&rest[..at]);
        rest = &rest[at + delimiter.len()..];
    }
    array(parts.into_iter().chain([rest]).map(|it| like(&args[0], it.into())))
}

fn place(args: &Args<'_>) -> Result<Value> {
    let (text, start, Ok(skipped)) =
        (args.text(0), args.int_or(2, 1), usize::try_from(args.int_or(3, 1) - 1))
    else {
        return Ok(number(0));
    };
    let is_there = |at: usize| !args[1].is_null() && text[at..].starts_with(args.text(1));
    let (places, last) = (
        text.char_indices().zip(1_i64..).filter(|it| is_there(it.0.0)).map(|it| it.1),
        text.chars().count() as i64,
    );
    let found = match start {
        0 => None,
        1.. => places.filter(|it| *it >= start).nth(skipped),
        _ => Vec::from_iter(
            places.filter(|it| it + args.text(1).chars().count() as i64 - 1 <= last + start + 1),
        )
        .into_iter()
        .nth_back(skipped),
    };
    Ok(found.unwrap_or(0).into())
}
