//! Numbers and times, for people.

use serde_json::Value;

pub(crate) const NONE: &str = "–";

pub(crate) fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

pub(crate) fn count(number: impl ToString) -> String {
    let mut text = number.to_string();
    let first = usize::from(text.starts_with('-')) + 1;
    (first..text.len()).rev().skip(2).step_by(3).for_each(|it| text.insert(it, ','));
    text
}

pub(crate) fn counted(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// To about three digits.
fn scaled(mut number: f64, units: &[(&str, f64)]) -> String {
    let unit = units
        .iter()
        .find(|(_, next)| number < *next || (number /= next, false).1)
        .map_or("", |it| it.0);
    let digits = if number >= 100.0 || number.fract() == 0.0 {
        0
    } else if number >= 1.0 {
        1
    } else {
        2
    };
    format!("{number:.digits$}{unit}")
}

pub(crate) fn bytes(number: f64) -> String {
    scaled(number, &[(" B", 1e3), (" kB", 1e3), (" MB", 1e3), (" GB", 1e3), (" TB", f64::INFINITY)])
}

pub(crate) fn rate(number: f64) -> String {
    scaled(number, &[("/s", 1e3), ("k/s", 1e3), ("M/s", f64::INFINITY)])
}

pub(crate) fn span(millis: f64) -> String {
    scaled(
        millis.max(0.0),
        &[(" ms", 1e3), (" s", 60.0), (" min", 60.0), (" h", 24.0), (" d", f64::INFINITY)],
    )
}

pub(crate) fn time(millis: i64) -> String {
    jiff::Timestamp::from_millisecond(millis)
        .map_or_else(|_| millis.to_string(), |it| it.strftime("%Y-%m-%d %H:%M:%S%.3f").to_string())
}

pub(crate) fn listed(all: impl IntoIterator<Item = impl ToString>) -> String {
    Vec::from_iter(all.into_iter().map(|it| it.to_string())).join(", ")
}

/// Of a member of a service's reply.
pub(crate) fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => listed(items.iter().map(text)),
        other => other.to_string(),
    }
}

pub(crate) fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], |it| it)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_get_commas_and_units() {
        assert_eq!(
            [count(999), count(-123_456), count(1_000_000)],
            ["999", "-123,456", "1,000,000"]
        );
        assert_eq!(
            [bytes(0.0), bytes(1540.0), rate(0.25), span(90_000.0), span(1e12)],
            ["0 B", "1.5 kB", "0.25/s", "1.5 min", "11574 d"]
        );
    }
}
