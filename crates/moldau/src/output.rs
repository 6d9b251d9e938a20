//! Tables for people and JSON for scripts, made from the same values.

use std::io::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use comfy_table::{Table, presets};
use serde_json::Value;

pub(crate) const TO_EXECUTE: &str = "Nothing has changed. To carry out this plan, add --execute.";

#[derive(clap::Args)]
pub(crate) struct Output {
    /// Print JSON, on one line
    #[arg(long)]
    json: bool,
}

impl Output {
    /// Prints `report` as JSON, or else what `for_people` makes of it.
    pub(crate) fn print(
        &self,
        report: &Value,
        for_people: impl FnOnce(&Value) -> String,
    ) -> anyhow::Result<()> {
        let text = if self.json { json(report) } else { for_people(report) };
        let mut out = io::stdout().lock();
        writeln!(out, "{text}")?;
        Ok(out.flush()?)
    }

    /// A paragraph for people, ahead of work that the report has to wait for.
    pub(crate) fn tell(&self, text: &str) -> anyhow::Result<()> {
        if self.json || text.is_empty() {
            return Ok(());
        }
        // Not as an `io::Error`: a closed pipe would count as success, with the work not done.
        let written = writeln!(io::stdout(), "{text}\n");
        written.map_err(|error| anyhow::anyhow!("cannot show the plan: {error}"))
    }
}

/// As in "1 fault" and "2 faults".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// An array of objects, with a column for each of `keys`.
pub(crate) fn table(rows: &Value, keys: &[&str]) -> String {
    let header = keys.iter().map(|key| heading(key)).collect();
    let rows = rows.as_array().into_iter().flatten();
    let rows = rows.map(|row| keys.iter().map(|key| cell(&row[key])).collect());
    align(std::iter::once(header).chain(rows))
}

/// One object, with a line for each of `keys`.
pub(crate) fn fields(object: &Value, keys: &[&str]) -> String {
    align(keys.iter().map(|key| vec![heading(key), cell(&object[key])]))
}

/// Spells out control characters, with which text from a broker could drive the terminal.
pub(crate) fn printable(text: &str) -> String {
    escape_controls(text, |control| control.escape_default().to_string())
}

/// Bytes that are not text get another shape, so that no script mistakes them for it.
pub(crate) fn bytes(bytes: Option<&[u8]>) -> Value {
    bytes.map_or(Value::Null, |bytes| match str::from_utf8(bytes) {
        Ok(text) => text.into(),
        Err(_) => serde_json::json!({ "base64": BASE64_STANDARD.encode(bytes) }),
    })
}

/// JSON itself lets DEL and the C1 controls through.
pub(crate) fn json(value: &Value) -> String {
    escape_controls(&value.to_string(), |control| format!("\\u{:04x}", u32::from(control)))
}

fn escape_controls(text: &str, escape: impl Fn(char) -> String) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        let turns_text_around =
            matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || turns_text_around {
            safe += &escape(character);
        } else {
            safe.push(character);
        }
    }
    safe
}

fn heading(key: &str) -> String {
    key.to_uppercase().replace('_', "-")
}

/// Never empty, so that `awk` can count columns.
fn cell(value: &Value) -> String {
    let text = match value {
        Value::Null => String::new(),
        Value::String(text) => printable(text),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(","),
        other => json(other),
    };
    if text.is_empty() { "-".into() } else { text }
}

fn align(rows: impl Iterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).add_rows(rows);
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt()
}
