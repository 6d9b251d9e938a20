//! Java's patterns for dates and times, such as `yyyy-MM-dd`.

use jiff::fmt::strtime;
use jiff::tz::TimeZone;
use moldau_formats::Timestamp;

use crate::{Error, Result};

/// A pattern as SimpleDateFormat and Joda-Time have it, with English names, in one time zone.
#[derive(Debug, Clone)]
pub struct TimePattern {
    format: String,
    zone: TimeZone,
}

impl TimePattern {
    /// `zone` is a name like `UTC` or `Europe/Prague`.
    pub fn new(pattern: &str, zone: &str) -> Result<Self> {
        let (mut format, mut chars, mut is_quoted) =
            (String::new(), pattern.chars().peekable(), false);
        while let Some(char) = chars.next() {
            match char {
                '\'' if chars.next_if_eq(&'\'').is_some() => format.push('\''),
                '\'' => is_quoted = !is_quoted,
                '%' => format.push_str("%%"),
                _ if is_quoted || !char.is_ascii_alphabetic() => format.push(char),
                _ => {
                    let width = 1 + std::iter::from_fn(|| chars.next_if_eq(&char)).count();
                    format.push_str(directive(char, width).ok_or_else(|| {
                        Error::new(format!("a pattern for times cannot have the letter {char}; put text in single quotes"))
                    })?);
                }
            }
        }
        Ok(Self { format, zone: Self::zone(zone)? })
    }

    /// The time zone of this name.
    pub fn zone(name: &str) -> Result<TimeZone> {
        match name {
            "UTC" | "GMT" | "Z" => Ok(TimeZone::UTC),
            _ => TimeZone::get(name).map_err(|_| {
                Error::new(format!(
                    "this system has no time zone {name:?}; name one like Europe/Prague"
                ))
            }),
        }
    }

    /// Fails beyond the year 9999.
    pub fn format(&self, at: Timestamp) -> Result<String> {
        let zoned = jiff::Timestamp::from_nanosecond(at.nanos())
            .map_err(Error::new)?
            .to_zoned(self.zone.clone());
        strtime::format(&self.format, &zoned).map_err(Error::new)
    }

    /// What the pattern lacks is taken from the beginning of 1970.
    pub fn parse(&self, text: &str) -> Result<Timestamp> {
        let read = || {
            let with_offset = text.strip_suffix('Z').filter(|_| self.format.ends_with('z'));
            let utc = if self.format.ends_with(":z") { "+00:00" } else { "+0000" };
            let parts = strtime::parse(
                &self.format,
                with_offset.map_or(text.into(), |it| format!("{it}{utc}")),
            )?;
            let date = parts.to_date().or_else(|_| {
                jiff::civil::Date::new(
                    parts.year().unwrap_or(1970),
                    parts.month().unwrap_or(1),
                    parts.day().unwrap_or(1),
                )
            })?;
            let zone = parts.offset().map_or(self.zone.clone(), TimeZone::fixed);
            zone.to_timestamp(date.to_datetime(parts.to_time().unwrap_or_default()))
        };
        let at = read().map_err(|it| {
            Error::new(format!("{text:?} does not fit the pattern for times: {it}"))
        })?;
        Ok(Timestamp::from_nanos(at.as_nanosecond()))
    }
}

fn directive(letter: char, width: usize) -> Option<&'static str> {
    Some(match (letter, width) {
        ('y' | 'Y', 2) => "%y",
        ('y' | 'Y', _) => "%Y",
        ('x', _) => "%G",
        ('M', 1) => "%-m",
        ('M', 2) => "%m",
        ('M', 3) => "%b",
        ('M', _) => "%B",
        ('w', 1) => "%-V",
        ('w', _) => "%V",
        ('D', _) => "%j",
        ('d', 1) => "%-d",
        ('d', _) => "%d",
        ('E', ..=3) => "%a",
        ('E', _) => "%A",
        ('a', _) => "%p",
        ('H', 1) => "%-H",
        ('H', _) => "%H",
        ('h', 1) => "%-I",
        ('h', _) => "%I",
        ('m', 1) => "%-M",
        ('m', _) => "%M",
        ('s', 1) => "%-S",
        ('s', _) => "%S",
        ('S', ..=3) => "%3f",
        ('S', ..=6) => "%6f",
        ('S', _) => "%9f",
        ('Z', 1) | ('X', ..=2) => "%z",
        ('Z' | 'X', _) => "%:z",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_write_and_read_as_in_java() {
        let at = Timestamp::from_millis(1_767_323_045_067);
        let write = |pattern| TimePattern::new(pattern, "UTC").unwrap().format(at).unwrap();
        assert_eq!(
            write("'year'=YYYY/'month'=MM/d 'o''clock' 100%"),
            "year=2026/month=01/2 o'clock 100%"
        );
        let iso = TimePattern::new("yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "UTC").unwrap();
        for text in ["2026-01-02T03:04:05.067Z", "2026-01-02T04:04:05.067+01:00"] {
            assert_eq!(iso.parse(text).unwrap(), at);
        }
        assert_eq!(
            TimePattern::new("HH:mm", "UTC").unwrap().parse("01:00").unwrap().millis(),
            3_600_000
        );
        assert!(TimePattern::new("year", "UTC").is_err());
    }
}
