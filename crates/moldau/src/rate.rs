//! Bytes a second, as people write them.

use anyhow::Context;

/// Largest first. A letter alone means the same as with `iB`.
const BINARY_UNITS: [(&str, i64); 4] =
    [("TiB", 1 << 40), ("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];
const DECIMAL_UNITS: [(&str, i64); 5] =
    [("TB", 1_000_000_000_000), ("GB", 1_000_000_000), ("MB", 1_000_000), ("kB", 1000), ("B", 1)];

/// At least 1. A fraction of a byte is dropped.
pub(crate) fn parse(text: &str) -> anyhow::Result<i64> {
    let rate = bytes(text.trim()).filter(|&rate| rate > 0);
    rate.context("write bytes a second, above 0, such as 1000000, 500KiB, 1.5MB or 50M")
}

/// Exact, in one word that [`parse`] reads back.
pub(crate) fn show(rate: i64) -> String {
    let units = BINARY_UNITS.into_iter().chain(DECIMAL_UNITS);
    let whole = units.filter(|(_, size)| rate % size == 0).max_by_key(|&(_, size)| size);
    let (unit, size) = whole.unwrap_or(("B", 1));
    format!("{}{unit}/s", rate / size)
}

fn bytes(text: &str) -> Option<i64> {
    let text = text.strip_suffix("/s").unwrap_or(text);
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let number = number.trim_end();
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = [whole, fraction].concat().parse().ok()?;
    let scale = 10_u128.checked_pow(fraction.len().try_into().ok()?)?;
    (digits.checked_mul(size_of_unit(unit)?.try_into().ok()?)? / scale).try_into().ok()
}

fn size_of_unit(unit: &str) -> Option<i64> {
    if unit.is_empty() {
        return Some(1);
    }
    let short =
        BINARY_UNITS.into_iter().flat_map(|(it, size)| [(&it[..1], size), (&it[..2], size)]);
    let mut all = short.chain(BINARY_UNITS).chain(DECIMAL_UNITS);
    all.find(|(name, _)| name.eq_ignore_ascii_case(unit)).map(|(_, size)| size)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_is_read_in_any_unit_and_shown_exactly() {
        for (typed, rate, shown) in [
            ("1025", 1025, "1025B/s"),
            ("500k", 512_000, "500KiB/s"),
            ("10MiB", 10 << 20, "10MiB/s"),
            (" 10 mi ", 10 << 20, "10MiB/s"),
            ("1.5G", 3 << 29, "1536MiB/s"),
            ("1.1MB/s", 1_100_000, "1100kB/s"),
            ("9223372036854775807", i64::MAX, "9223372036854775807B/s"),
        ] {
            assert_eq!((parse(typed).unwrap(), &*show(rate)), (rate, shown));
            assert_eq!(parse(shown).unwrap(), rate);
        }
    }

    #[test]
    fn what_is_no_rate_is_refused() {
        let tiny = format!("0.{}1", "0".repeat(50));
        for typed in ["", "M", "0", "0.5", "-1", "1,5M", "1.2.3", "1e6", "8Mbit", "9999999T", &tiny]
        {
            assert!(parse(typed).is_err(), "{typed}");
        }
    }
}
