//! Java's patterns for dates and times, such as `yyyy-MM-dd`.

mod read;

use std::fmt::Write;
use std::iter::Peekable;
use std::str::Chars;

use jiff::ZonedDateTime;
use jiff::tz::{Offset, TimeZone};

use crate::error::quoted;
use crate::{Error, Result, Timestamp};

const LETTERS: &str = "GyuYMLwDdEaHkKhmsSnzVXxZ";
const MAX_BYTES: usize = 1000;
const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const DAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
/// As in Java, each stands for its region, in summer and in winter.
const SHORT_ZONES: [(&str, &str); 10] = [
    ("PST PDT", "America/Los_Angeles"),
    ("MST MDT", "America/Denver"),
    ("CST CDT", "America/Chicago"),
    ("EST EDT", "America/New_York"),
    ("BST", "Europe/London"),
    ("CET CEST", "Europe/Paris"),
    ("EET EEST", "Europe/Athens"),
    ("IST", "Asia/Kolkata"),
    ("JST", "Asia/Tokyo"),
    ("AEST AEDT", "Australia/Sydney"),
];

/// A pattern as Java's formatters have it, with English names, in one time zone.
#[derive(Debug, Clone)]
pub struct TimePattern {
    pieces: Vec<Piece>,
    zone: TimeZone,
}

#[derive(Debug, Clone)]
enum Piece {
    Text(char),
    /// A letter, and how often it is repeated.
    Field(char, usize),
    Optional(Vec<Piece>),
}

impl TimePattern {
    /// `zone` is a name like `UTC` or `Europe/Prague`, or an offset.
    pub fn new(pattern: &str, zone: &str) -> Result<Self> {
        if pattern.len() > MAX_BYTES || pattern.matches('[').count() > 20 {
            return Err(Error::schema(format!(
                "a pattern for times has at most {MAX_BYTES} bytes, and 20 optional parts"
            )));
        }
        Ok(Self { pieces: pieces(&mut pattern.chars().peekable())?, zone: Self::zone(zone)? })
    }

    /// The time zone of this name.
    pub fn zone(name: &str) -> Result<TimeZone> {
        let offset =
            ["UTC", "GMT", "UT"].iter().find_map(|it| name.strip_prefix(it)).unwrap_or(name);
        let region =
            SHORT_ZONES.iter().find(|it| it.0.split(' ').any(|it| it.eq_ignore_ascii_case(name)));
        match read::offset(offset) {
            _ if offset.is_empty() && !name.is_empty() => Ok(TimeZone::UTC),
            Some((offset, "")) => Ok(TimeZone::fixed(offset)),
            _ => TimeZone::get(region.map_or(name, |it| it.1)).map_err(|_| {
                Error::schema(format!(
                    "this system has no time zone {:?}; name one like Europe/Prague",
                    quoted(name)
                ))
            }),
        }
    }

    /// Fails beyond the year 9999.
    pub fn format(&self, at: Timestamp) -> Result<String> {
        let (at, mut out) =
            (jiff::Timestamp::from_nanosecond(at.nanos()).map_err(Error::data)?, String::new());
        write(&self.pieces, &at.to_zoned_datetime(self.zone.clone()), &mut out);
        Ok(out)
    }

    /// In any case. What the pattern lacks is taken from the beginning of 1970.
    pub fn parse(&self, text: &str) -> Result<Timestamp> {
        read::timestamp(self, text)
            .filter(|it| it.1.is_empty())
            .map(|it| it.0)
            .ok_or_else(|| misfit(text))
    }

    /// The same, and whatever follows is ignored.
    pub fn parse_start(&self, text: &str) -> Result<Timestamp> {
        read::timestamp(self, text).map(|it| it.0).ok_or_else(|| misfit(text))
    }
}

fn misfit(text: &str) -> Error {
    Error::data(format!("{:?} does not fit the pattern for times", quoted(text)))
}

fn pieces(chars: &mut Peekable<Chars<'_>>) -> Result<Vec<Piece>> {
    let (mut all, mut is_quoted) = (Vec::new(), false);
    while let Some(char) = chars.next() {
        match char {
            '\'' if chars.next_if_eq(&'\'').is_some() => all.push(Piece::Text('\'')),
            '\'' => is_quoted = !is_quoted,
            _ if is_quoted => all.push(Piece::Text(char)),
            '[' => all.push(Piece::Optional(pieces(chars)?)),
            ']' => break,
            _ if !char.is_ascii_alphabetic() => all.push(Piece::Text(char)),
            _ if LETTERS.contains(char) => all.push(Piece::Field(
                char,
                1 + std::iter::from_fn(|| chars.next_if_eq(&char)).count(),
            )),
            _ => {
                return Err(Error::schema(format!(
                    "a pattern for times cannot have the letter {char}; put text in single quotes"
                )));
            }
        }
    }
    Ok(all)
}

fn write(pieces: &[Piece], at: &ZonedDateTime, out: &mut String) {
    for piece in pieces {
        match *piece {
            Piece::Text(char) => out.push(char),
            Piece::Optional(ref inner) => write(inner, at, out),
            Piece::Field(letter, width) => match number(letter, width, at) {
                Some(number) => _ = write!(out, "{number:0width$}"),
                None => *out += &word(letter, width, at),
            },
        }
    }
}

fn number(letter: char, width: usize, at: &ZonedDateTime) -> Option<i32> {
    Some(match (letter, width) {
        ('y' | 'u' | 'Y', 2) => (at.year() % 100).into(),
        ('y' | 'u' | 'Y', _) => at.year().into(),
        ('M' | 'L', ..=2) => at.month().into(),
        ('w', _) => at.date().iso_week_date().week().into(),
        ('D', _) => at.day_of_year().into(),
        ('d', _) => at.day().into(),
        ('H', _) => at.hour().into(),
        ('k', _) => ((at.hour() + 23) % 24 + 1).into(),
        ('K', _) => (at.hour() % 12).into(),
        ('h', _) => ((at.hour() + 11) % 12 + 1).into(),
        ('m', _) => at.minute().into(),
        ('s', _) => at.second().into(),
        ('S', _) => at.subsec_nanosecond() / 10_i32.pow(9 - width.min(9) as u32),
        ('n', _) => at.subsec_nanosecond(),
        _ => return None,
    })
}

fn word(letter: char, width: usize, at: &ZonedDateTime) -> String {
    let name = |whole: &str| whole[..if width > 3 { whole.len() } else { 3 }].to_owned();
    match letter {
        'G' => "AD".into(),
        'M' | 'L' => name(MONTHS[at.month() as usize - 1]),
        'E' => name(DAYS[at.weekday().to_monday_zero_offset() as usize]),
        'a' => if at.hour() < 12 { "AM" } else { "PM" }.into(),
        'z' => at.time_zone().to_offset_info(at.timestamp()).abbreviation().into(),
        'V' => at.time_zone().iana_name().map_or_else(|| word('X', 3, at), Into::into),
        'X' if at.offset() == Offset::UTC => "Z".into(),
        _ => {
            let (sign, minutes) = (
                if at.offset().is_negative() { '-' } else { '+' },
                at.offset().seconds().abs() / 60,
            );
            match (letter, width) {
                ('X' | 'x', 1) if minutes % 60 == 0 => format!("{sign}{:02}", minutes / 60),
                ('X' | 'x', 3 | 5) | ('Z', 5) => {
                    format!("{sign}{:02}:{:02}", minutes / 60, minutes % 60)
                }
                _ => format!("{sign}{:02}{:02}", minutes / 60, minutes % 60),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_written_reads_back_in_any_case() {
        let at = Timestamp::from_millis(1_720_119_845_120);
        for (pattern, zone, text) in [
            ("yyyyMMddHHmmssSSS", "UTC", "20240704190405120"),
            (
                "EEE, d MMMM yy 'at' h:mm:ss.SS a z",
                "America/New_York",
                "Thu, 4 July 24 at 3:04:05.12 PM EDT",
            ),
            ("yyyy-DDD'T'kk:mm[:ss.SSS]XXX", "GMT+5:30", "2024-187T24:34:05.120+05:30"),
        ] {
            let pattern = TimePattern::new(pattern, zone).unwrap();
            assert_eq!(
                (pattern.format(at).unwrap(), pattern.parse(&text.to_lowercase())),
                (text.into(), Ok(at))
            );
        }
    }

    #[test]
    fn what_does_not_fit_is_refused() {
        let pattern = TimePattern::new("yyyy-MM-dd[ HH]", "UTC").unwrap();
        assert_eq!(
            ["1970-01-02", "1970-02-30", "1970-01-02x", ""].map(|it| pattern.parse(it).is_ok()),
            [true, false, false, false]
        );
        assert_eq!(pattern.parse_start("1970-01-02x"), Ok(Timestamp::from_millis(86_400_000)));
        assert!(
            TimePattern::new("yyyy-MM-ddTHH", "UTC").is_err()
                && TimePattern::new("yyyy", "Mars").is_err()
        );
    }
}
