//! Reading a time by its pattern.

use jiff::civil::{Date, Time};
use jiff::tz::{Offset, TimeZone};

use super::{DAYS, MONTHS, Piece, TimePattern};
use crate::Timestamp;

#[derive(Clone, Default)]
struct Parts {
    year: Option<i32>,
    month: Option<i32>,
    day: Option<i32>,
    day_of_year: Option<i32>,
    hour: i32,
    is_afternoon: bool,
    minute: i32,
    second: i32,
    nanos: i32,
    zone: Option<TimeZone>,
}

/// With the text that is left.
pub(super) fn timestamp<'a>(pattern: &TimePattern, text: &'a str) -> Option<(Timestamp, &'a str)> {
    let mut parts = Parts::default();
    let rest = parts.read(&pattern.pieces, text)?;
    let small = |number: i32| i8::try_from(number).ok();
    let date = Date::new(
        parts.year.unwrap_or(1970).try_into().ok()?,
        small(parts.month.unwrap_or(1))?,
        small(parts.day.unwrap_or(1))?,
    )
    .ok()?;
    let date = parts
        .day_of_year
        .map_or(Some(date), |it| date.with().day_of_year(it.try_into().ok()?).build().ok())?;
    let hour = parts.hour + if parts.is_afternoon && parts.hour < 12 { 12 } else { 0 };
    let time =
        Time::new(small(hour)?, small(parts.minute)?, small(parts.second)?, parts.nanos).ok()?;
    let at =
        parts.zone.as_ref().unwrap_or(&pattern.zone).to_timestamp(date.to_datetime(time)).ok()?;
    Some((Timestamp::from_nanos(at.as_nanosecond()), rest))
}

fn is_number(piece: &Piece) -> bool {
    matches!(*piece, Piece::Field(letter, width) if "yuYwDdHkKhmsSn".contains(letter) || "ML".contains(letter) && width <= 2)
}

impl Parts {
    fn read<'a>(&mut self, pieces: &[Piece], mut text: &'a str) -> Option<&'a str> {
        for (index, piece) in pieces.iter().enumerate() {
            text = match *piece {
                Piece::Text(char) => {
                    text.strip_prefix(|it: char| it.eq_ignore_ascii_case(&char))?
                }
                Piece::Optional(ref inner) => {
                    let mut trial = self.clone();
                    trial.read(inner, text).inspect(|_| *self = trial).unwrap_or(text)
                }
                Piece::Field(letter, width) if is_number(piece) => {
                    // Only its width can tell where a number ends that another follows.
                    let most = if pieces.get(index + 1).is_some_and(is_number) { width } else { 9 };
                    let (digits, rest) = digits(text, most.min(9));
                    self.set(letter, width, digits).map(|()| rest)?
                }
                Piece::Field(letter, _) => self.word(letter, text)?,
            };
        }
        Some(text)
    }

    fn set(&mut self, letter: char, width: usize, digits: &str) -> Option<()> {
        let number: i32 = digits.parse().ok()?;
        match letter {
            'y' | 'u' | 'Y' => {
                self.year = Some(number + if width == 2 && digits.len() == 2 { 2000 } else { 0 })
            }
            'M' | 'L' => self.month = Some(number),
            'D' => self.day_of_year = Some(number),
            'd' => self.day = Some(number),
            'H' | 'K' => self.hour = number,
            'k' => self.hour = (1..=24).contains(&number).then_some(number % 24)?,
            'h' => self.hour = (1..=12).contains(&number).then_some(number % 12)?,
            'm' => self.minute = number,
            's' => self.second = number,
            'S' => self.nanos = number * 10_i32.pow(9 - digits.len() as u32),
            'n' => self.nanos = number,
            _ => {}
        }
        Some(())
    }

    fn word<'a>(&mut self, letter: char, text: &'a str) -> Option<&'a str> {
        match letter {
            'G' => one_of(&["AD"], text).map(|it| it.1),
            'E' => one_of(&DAYS, text).map(|it| it.1),
            'M' | 'L' => one_of(&MONTHS, text)
                .inspect(|it| self.month = Some(it.0 as i32 + 1))
                .map(|it| it.1),
            'a' => one_of(&["AM", "PM"], text)
                .inspect(|it| self.is_afternoon = it.0 == 1)
                .map(|it| it.1),
            'z' | 'V' => {
                let (name, rest) = text.split_at(
                    text.find(|it: char| !it.is_ascii_alphanumeric() && !"/_+-:".contains(it))
                        .unwrap_or(text.len()),
                );
                self.zone = Some(TimePattern::zone(name).ok()?);
                Some(rest)
            }
            _ => offset(text).inspect(|it| self.zone = Some(TimeZone::fixed(it.0))).map(|it| it.1),
        }
    }
}

fn digits(text: &str, most: usize) -> (&str, &str) {
    text.split_at(text.bytes().take(most).take_while(u8::is_ascii_digit).count())
}

/// A whole name, or its first three letters.
fn one_of<'a>(names: &[&str], text: &'a str) -> Option<(usize, &'a str)> {
    let after = |name: &str| {
        text.split_at_checked(name.len())
            .filter(|it| it.0.eq_ignore_ascii_case(name))
            .map(|it| it.1)
    };
    names
        .iter()
        .enumerate()
        .find_map(|(index, name)| Some((index, after(name).or_else(|| after(name.get(..3)?))?)))
}

/// `Z`, `+2`, `-0530` or `+05:30`.
pub(super) fn offset(text: &str) -> Option<(Offset, &str)> {
    if let Some(rest) = text.strip_prefix(['Z', 'z']) {
        return Some((Offset::UTC, rest));
    }
    let (hours, rest) = digits(text.strip_prefix(['+', '-'])?, 2);
    let (minutes, rest) = Some(digits(rest.strip_prefix(':').unwrap_or(rest), 2))
        .filter(|it| it.0.len() == 2)
        .unwrap_or(("0", rest));
    let seconds = (hours.parse::<i32>().ok()? * 60 + minutes.parse::<i32>().ok()?) * 60;
    Some((Offset::from_seconds(if text.starts_with('-') { -seconds } else { seconds }).ok()?, rest))
}
