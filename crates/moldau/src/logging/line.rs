//! One event as one line, whatever text it quotes.

use std::fmt::{self, Write};

use jiff::Timestamp;
use serde_json::Value;
use tracing::field::{Field, Visit};
use tracing::{Event, Level};

use super::AUDIT;
use crate::output::{json, printable};

/// Of the message, and of each field.
const MAX_TEXT_BYTES: usize = 16 << 10;
/// Some readers end a line at these, though they are no control characters.
const LINE_SEPARATORS: [(char, &str); 2] = [('\u{2028}', "\\u2028"), ('\u{2029}', "\\u2029")];

pub(super) struct Line {
    time: Timestamp,
    level: Level,
    target: &'static str,
    message: String,
    fields: Vec<(&'static str, Value)>,
}

impl Line {
    pub(super) fn new(level: Level, target: &'static str, message: String) -> Self {
        Self { time: Timestamp::now(), level, target, message, fields: Vec::new() }
    }

    pub(super) fn of(event: &Event<'_>) -> Self {
        let metadata = event.metadata();
        let mut line = Self::new(*metadata.level(), metadata.target(), String::new());
        event.record(&mut line);
        line
    }

    pub(super) fn text(&self, has_colour: bool) -> String {
        let mut level = format!("{:>5}", self.level);
        if has_colour {
            level = format!("\x1b[{}m{level}\x1b[0m", colour(self.level));
        }
        let label = if self.target == AUDIT { "audit: " } else { "" };
        let mut text = format!("{:.6} {level} {label}{}", self.time, printable(&self.message));
        for (name, value) in &self.fields {
            _ = match value {
                Value::String(word) if is_one_word(word) => write!(text, " {name}={word}"),
                quoted => write!(text, " {name}={}", json(quoted)),
            };
        }
        ended(text)
    }

    pub(super) fn json(&self) -> String {
        let own: [(_, Value); 4] = [
            ("time", format!("{:.6}", self.time).into()),
            ("level", self.level.as_str().into()),
            ("target", self.target.into()),
            ("message", self.message.as_str().into()),
        ];
        let mut members = Vec::from(own.each_ref().map(|(name, value)| member(name, value)));
        for (name, value) in &self.fields {
            let mark = if own.iter().any(|(taken, _)| taken == name) { "_" } else { "" };
            members.push(member(&format!("{name}{mark}"), value));
        }
        ended(format!("{{{}}}", members.join(",")))
    }
}

impl Visit for Line {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, text: &str) {
        let kept = &text[..text.floor_char_boundary(MAX_TEXT_BYTES)];
        let text = format!("{kept}{}", if kept.len() < text.len() { "..." } else { "" });
        match field.name() {
            "message" => self.message = text,
            name => self.fields.push((name, text.into())),
        }
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.fields.push((field.name(), value.into()));
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.fields.push((field.name(), value.into()));
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.fields.push((field.name(), value.into()));
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.fields.push((field.name(), value.into()));
    }
}

fn member(name: &str, value: &Value) -> String {
    format!("{}:{}", Value::from(name), json(value))
}

/// Anything else is quoted, so that it cannot pose as further fields.
fn is_one_word(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|it| it.is_ascii_graphic() && !br#""=\"#.contains(&it))
}

fn ended(line: String) -> String {
    LINE_SEPARATORS.iter().fold(line, |line, &(raw, spelt)| line.replace(raw, spelt)) + "\n"
}

fn colour(level: Level) -> u8 {
    match level {
        Level::ERROR => 31,
        Level::WARN => 33,
        Level::INFO => 32,
        Level::DEBUG => 34,
        Level::TRACE => 35,
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::{self, Sender};

    use serde_json::json;
    use tracing_subscriber::Layer;
    use tracing_subscriber::layer::Context;
    use tracing_subscriber::prelude::*;

    use super::*;

    struct Catch(Sender<Line>);

    impl<S: tracing::Subscriber> Layer<S> for Catch {
        fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
            self.0.send(Line { time: Timestamp::UNIX_EPOCH, ..Line::of(event) }).unwrap();
        }
    }

    fn line(log: impl FnOnce()) -> Line {
        let (sender, lines) = mpsc::channel();
        tracing::subscriber::with_default(tracing_subscriber::registry().with(Catch(sender)), log);
        lines.recv().unwrap()
    }

    #[test]
    fn a_users_text_forges_neither_a_line_nor_a_field() {
        let name = "a\r\n\x1b[2J\u{85}\u{2028} b=\"c";
        let line =
            line(|| tracing::warn!(target: "audit", %name, level = 3, id = "x", "no {name}"));
        assert_eq!(
            line.text(false),
            concat!(
                r#"1970-01-01T00:00:00.000000Z  WARN audit: no a\r\n\u{1b}[2J\u{85}\u2028 b="c"#,
                r#" name="a\r\n\u001b[2J\u0085\u2028 b=\"c" level=3 id=x"#,
                "\n"
            )
        );
        assert!(line.json().trim_end().bytes().all(|it| it == b' ' || it.is_ascii_graphic()));
        assert_eq!(
            serde_json::from_str::<Value>(&line.json()).unwrap(),
            json!({
                "time": "1970-01-01T00:00:00.000000Z", "level": "WARN", "target": "audit",
                "message": format!("no {name}"), "name": name, "level_": 3, "id": "x",
            })
        );
    }

    #[test]
    fn long_text_is_cut_between_characters() {
        let line = line(|| tracing::info!("{}", "€".repeat(MAX_TEXT_BYTES)));
        assert_eq!(line.message, "€".repeat(MAX_TEXT_BYTES / 3) + "...");
    }
}
