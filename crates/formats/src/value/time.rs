//! Dates and times as numbers, and as ISO 8601.

use std::fmt::{self, Display};
use std::str::FromStr;

use jiff::civil;
use jiff::tz::Offset;

use crate::{Error, Result, Value};

const NANOS_PER_SECOND: i64 = 1_000_000_000;
const NANOS_PER_MILLI: i64 = 1_000_000;
const SECONDS_PER_DAY: i64 = 86_400;

/// Days since 1970-01-01.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Date(pub i32);

/// Nanoseconds since midnight.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub i64);

/// An instant, to the nanosecond.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp {
    seconds: i64,
    nanos: u32,
}

impl Time {
    /// From milliseconds since midnight.
    pub fn from_millis(millis: i64) -> Self {
        Self(millis.saturating_mul(NANOS_PER_MILLI))
    }

    /// Whole milliseconds since midnight.
    pub fn millis(self) -> i64 {
        self.0 / NANOS_PER_MILLI
    }
}

impl Timestamp {
    /// From nanoseconds since 1970.
    pub fn from_nanos(nanos: i128) -> Self {
        let seconds = saturated(nanos.div_euclid(NANOS_PER_SECOND.into()));
        Self { seconds, nanos: nanos.rem_euclid(NANOS_PER_SECOND.into()) as u32 }
    }

    /// From milliseconds since 1970.
    pub fn from_millis(millis: i64) -> Self {
        let nanos = (millis.rem_euclid(1000) * NANOS_PER_MILLI) as u32;
        Self { seconds: millis.div_euclid(1000), nanos }
    }

    /// Nanoseconds since 1970.
    pub fn nanos(self) -> i128 {
        i128::from(self.seconds) * i128::from(NANOS_PER_SECOND) + i128::from(self.nanos)
    }

    /// Milliseconds since 1970, rounded down.
    pub fn millis(self) -> i64 {
        saturated(i128::from(self.seconds) * 1000 + i128::from(self.nanos / 1_000_000))
    }
}

fn saturated(number: i128) -> i64 {
    number.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

impl Date {
    /// `None` beyond the year 9999, on either side.
    pub(crate) fn civil(self) -> Option<civil::Date> {
        let midnight = jiff::Timestamp::from_second(i64::from(self.0) * SECONDS_PER_DAY).ok()?;
        Some(Offset::UTC.to_datetime(midnight).date())
    }

    pub(crate) fn of(date: civil::Date) -> Self {
        Self((date.duration_since(civil::date(1970, 1, 1)).as_secs() / SECONDS_PER_DAY) as i32)
    }
}

// What no calendar or clock can show is shown as its number.

impl Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.civil() {
            Some(date) => date.fmt(f),
            None => self.0.fmt(f),
        }
    }
}

impl Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match civil::Time::MIN.checked_add(jiff::SignedDuration::from_nanos(self.0)) {
            Ok(time) => time.fmt(f),
            Err(_) => self.millis().fmt(f),
        }
    }
}

impl Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match jiff::Timestamp::new(self.seconds, self.nanos as i32) {
            Ok(at) => at.fmt(f),
            Err(_) => self.millis().fmt(f),
        }
    }
}

impl FromStr for Date {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.parse()
            .map(Self::of)
            .map_err(|_| Error::misfit("a date like 2030-12-31", &text.into()))
    }
}

impl FromStr for Time {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let time = text.parse::<civil::Time>();
        let time = time.map_err(|_| Error::misfit("a time like 23:59:59.5", &text.into()))?;
        Ok(Self(time.duration_since(civil::Time::MIN).as_nanos() as i64))
    }
}

/// Without an offset, it is in UTC.
impl FromStr for Timestamp {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let at = text.parse().or_else(|_| Offset::UTC.to_timestamp(text.parse()?));
        at.map(|at| Self::from_nanos(at.as_nanosecond()))
            .map_err(|_| Error::misfit("a timestamp like 2030-12-31T23:59:59Z", &text.into()))
    }
}

// Each also takes its text, and Connect's number: days, or else milliseconds.
impl Value {
    pub(crate) fn to_date(&self) -> Result<Date> {
        match self {
            Self::Date(date) => Ok(*date),
            Self::String(text) => text.parse(),
            _ => self.to_integer().map(Date).map_err(|_| Error::misfit("a date", self)),
        }
    }

    pub(crate) fn to_time(&self) -> Result<Time> {
        match self {
            Self::Time(time) => Ok(*time),
            Self::String(text) => text.parse(),
            _ => {
                self.to_integer().map(Time::from_millis).map_err(|_| Error::misfit("a time", self))
            }
        }
    }

    pub(crate) fn to_timestamp(&self) -> Result<Timestamp> {
        match self {
            Self::Timestamp(at) => Ok(*at),
            Self::String(text) => text.parse(),
            _ => (self.to_integer().map(Timestamp::from_millis))
                .map_err(|_| Error::misfit("a timestamp", self)),
        }
    }
}
