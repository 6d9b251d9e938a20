//! A query's rows, shown as they come.

use std::io::{self, Write};

use anyhow::bail;
use moldau_formats::{Value, json};

use crate::output::printable;

/// A column is as wide as what comes first, up to this. A longer value is shown whole all the same.
const WIDEST: usize = 60;
/// For the values that are still to come.
const NARROWEST_WHILE_LIVE: usize = 12;

#[derive(Default)]
struct Table {
    names: Vec<String>,
    widths: Vec<usize>,
    waiting: Vec<(Vec<Value>, bool)>,
    count: usize,
}

pub(super) async fn show(mut response: reqwest::Response, wants_json: bool) -> anyhow::Result<()> {
    let (mut table, mut rest, is_whole) =
        (Table::default(), Vec::new(), response.content_length().is_some());
    while let Some(chunk) = response.chunk().await.map_err(moldau_net::web_failure)? {
        rest.extend(chunk);
        let mut unread = &rest[..];
        // Each item is an object, so one that has not arrived in full is no JSON yet.
        while let Some(Ok((item, after))) =
            unread.iter().position(|it| *it == b'{').map(|it| json::parse_exact(&unread[it..]))
        {
            unread = after;
            if let Some(error) = item.get("errorMessage") {
                table.print(wants_json, false)?;
                bail!(error.get("message").map(Value::to_text).unwrap_or_default());
            }
            table.take(&item);
        }
        rest = unread.into();
        if !is_whole {
            table.print(wants_json, true)?;
        }
    }
    table.print(wants_json, false)?;
    if !wants_json {
        writeln!(io::stdout(), "({})", crate::output::counted(table.count, "row"))?;
    }
    Ok(())
}

/// From a schema such as `` `A` INTEGER, `B` STRUCT<`C` STRING> ``.
fn names_in(schema: &str) -> Vec<String> {
    let mut depth = 0;
    let parts = schema.split('`').enumerate().filter(|(index, part)| {
        depth += if index % 2 == 0 {
            part.matches('<').count() as i32 - part.matches('>').count() as i32
        } else {
            0
        };
        index % 2 == 1 && depth == 0
    });
    parts.map(|it| it.1.into()).collect()
}

impl Table {
    fn take(&mut self, item: &Value) {
        if let Some(schema) = item.get("header").and_then(|it| it.get("schema")) {
            self.names = names_in(&schema.to_text());
        } else if let Some((row, Value::Array(values))) =
            item.get("row").and_then(|it| Some((it, it.get("columns")?)))
        {
            self.waiting.push((values.clone(), row.get("tombstone").is_some()));
        }
    }

    fn print(&mut self, wants_json: bool, is_live: bool) -> io::Result<()> {
        let (rows, mut out) =
            (std::mem::take(&mut self.waiting), io::BufWriter::new(io::stdout().lock()));
        self.count += rows.len();
        if wants_json {
            for (values, is_tombstone) in rows {
                let members = self
                    .names
                    .iter()
                    .map(|it| it.as_str().into())
                    .zip(values)
                    .chain(is_tombstone.then(|| ("@tombstone".into(), true.into())));
                writeln!(out, "{}", printable(&Value::Map(members.collect()).to_string()))?;
            }
            return out.flush();
        }
        let cell = |value: &Value, is_tombstone| {
            if is_tombstone && value.is_null() {
                "<deleted>".into()
            } else {
                printable(&value.to_text())
            }
        };
        let mut lines = Vec::from_iter(rows.iter().map(|(values, is_tombstone)| {
            Vec::from_iter(values.iter().map(|it| cell(it, *is_tombstone)))
        }));
        if self.widths.is_empty() && !self.names.is_empty() {
            lines.insert(0, self.names.iter().map(|it| printable(it)).collect());
            let widest = |index: usize| {
                lines
                    .iter()
                    .filter_map(|it| it.get(index))
                    .map(|it| it.chars().count())
                    .max()
                    .unwrap_or(0)
                    .min(WIDEST)
            };
            self.widths = (0..self.names.len())
                .map(|it| widest(it).max(if is_live { NARROWEST_WHILE_LIVE } else { 0 }))
                .collect();
            lines.insert(1, self.widths.iter().map(|it| "-".repeat(*it)).collect());
        }
        for line in lines {
            let cells = Vec::from_iter(
                line.iter().zip(&self.widths).map(|(text, width)| format!("{text:width$}")),
            );
            writeln!(out, "{}", cells.join(" | ").trim_end())?;
        }
        out.flush()
    }
}
