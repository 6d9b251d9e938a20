//! Reads the wanted columns out of JSON, and skips the rest unparsed.

use jiter::{Jiter, JiterError, Peek};
use moldau_expr::Type;
use moldau_formats::Value;
use moldau_formats::json::parse_exact;

use super::{Codec, Places, coerce, in_column};
use crate::error::{Error, Result, invalid, refuse};

fn malformed(error: JiterError) -> Error {
    invalid(format!("this is not JSON: {} at byte {}", error.error_type, error.index))
}

pub(super) fn read(
    codec: &Codec,
    bytes: &[u8],
    places: &Places,
    row: &mut [Value],
) -> Result<bool> {
    let mut input = Jiter::new(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes));
    let (first, names, types) =
        (input.peek().map_err(malformed)?, codec.columns.names(), codec.columns.types());
    if first == Peek::Null || codec.is_bare() {
        let whole = value(&mut input, first, &types[0])?;
        places[0].into_iter().for_each(|it| row[it].clone_from(&whole));
    } else if first == Peek::Object {
        let mut next = input.known_object().map_err(malformed)?;
        while let Some(key) = next {
            let wanted = column(names, key).and_then(|index| Some((index, places[index]?)));
            let first = input.peek().map_err(malformed)?;
            match wanted {
                Some((index, place)) => {
                    row[place] = value(&mut input, first, &types[index])
                        .map_err(|it| in_column(&names[index], &it))?
                }
                None => input.known_skip(first).map_err(malformed)?,
            }
            next = input.next_key().map_err(malformed)?;
        }
    } else {
        refuse!("it is no JSON object; for a single value, set WRAP_SINGLE_VALUE=false");
    }
    input.finish().map_err(malformed).map(|()| first != Peek::Null)
}

/// By its exact name, or else in any case.
#[inline]
fn column(names: &[String], key: &str) -> Option<usize> {
    let loose = names.iter().position(|it| it.eq_ignore_ascii_case(key));
    let in_capitals = || {
        (!key.is_ascii())
            .then(|| key.to_uppercase())
            .and_then(|key| names.iter().position(|it| *it == key))
    };
    loose
        .map(|first| names[first..].iter().position(|it| it == key).map_or(first, |it| first + it))
        .or_else(in_capitals)
}

fn value(input: &mut Jiter<'_>, first: Peek, ty: &Type) -> Result<Value> {
    match (first, ty) {
        (Peek::String, Type::String) => Ok(input.known_str().map_err(malformed)?.into()),
        (_, Type::Int | Type::BigInt | Type::Double) if first.is_num() => {
            let digits = input.known_number_bytes(first).map_err(malformed)?;
            let text = str::from_utf8(digits).unwrap_or_default();
            let plain = match ty {
                Type::Double => text.parse().ok().map(Value::Double),
                Type::BigInt => text.parse().ok().map(Value::Int),
                _ => text.parse::<i32>().ok().map(Value::from),
            };
            plain.map_or_else(|| coerce(&parse_exact(digits)?.0, ty), Ok)
        }
        _ => {
            let start = input.current_index();
            input.known_skip(first).map_err(malformed)?;
            coerce(&parse_exact(input.slice_to_current(start))?.0, ty)
        }
    }
}
