//! Reading a topic's records for people.

mod filter;
mod scan;

use std::collections::HashMap;

use maud::{Markup, html};
use moldau_client::consumer::{ConsumedRecord, OwnedRecord, Records};
use moldau_formats::{Guess, Schema, Value};

pub(crate) use self::scan::{Scan, Start};
use crate::call::{Call, soon};
use crate::fields::url;
use crate::format::time;

/// Bytes that only begin like a schema's id must not keep the registry busy.
const MAX_SCHEMAS: usize = 200;
const PREVIEW_CHARS: usize = 300;
pub(crate) const HEADINGS: [&str; 6] =
    ["Time, UTC", "#Partition", "#Offset", "Key", "Value", "Headers"];

/// The schemas that records have named. `None` for one that cannot be had.
#[derive(Clone, Default)]
pub(crate) struct Schemas(HashMap<i32, Option<Schema>>);

pub(crate) struct Shown {
    pub(crate) raw: OwnedRecord,
    pub(crate) key: Guess,
    pub(crate) value: Guess,
}

impl Schemas {
    async fn learn(&mut self, call: &Call, records: &Records) {
        let ids = Vec::from_iter(
            records
                .iter()
                .flat_map(|it| [it.key(), it.value()])
                .filter_map(Guess::schema_id)
                .filter(|it| !self.0.contains_key(it)),
        );
        for id in ids {
            if self.0.len() < MAX_SCHEMAS && !self.0.contains_key(&id) {
                self.0.insert(
                    id,
                    soon(async {
                        Ok::<_, crate::problem::Problem>(call.registry()?.schema(id).await?)
                    })
                    .await
                    .ok(),
                );
            }
        }
    }

    fn guess(&self, bytes: Option<&[u8]>) -> Guess {
        Guess::of(bytes, Guess::schema_id(bytes).and_then(|it| self.0.get(&it)?.as_ref()))
    }

    fn show(&self, record: ConsumedRecord<'_>) -> Shown {
        Shown {
            key: self.guess(record.key()),
            value: self.guess(record.value()),
            raw: record.into(),
        }
    }
}

pub(crate) fn preview(guess: &Guess) -> Markup {
    let text = guess.text();
    let start = &text[..text.char_indices().nth(PREVIEW_CHARS).map_or(text.len(), |it| it.0)];
    html! {
        @if ["avro", "protobuf", "json schema", "hex"].contains(&guess.format) { span.tag { (guess.format) } }
        code.faint[guess.value.is_null()] { (start) @if start.len() < text.len() { "…" } }
    }
}

impl Shown {
    pub(crate) fn url(&self) -> String {
        url(
            "/message",
            &[
                ("name", &self.raw.topic),
                ("partition", &self.raw.partition.to_string()),
                ("offset", &self.raw.offset.to_string()),
            ],
        )
    }

    pub(crate) fn headers(&self) -> impl Iterator<Item = (String, Guess)> {
        self.raw.headers.iter().map(|(name, value)| {
            (String::from_utf8_lossy(name).into(), Guess::of(value.as_deref(), None))
        })
    }

    /// The last of that name. Connect puts its own after those that a producer may have forged.
    pub(crate) fn header(&self, name: &str) -> Option<String> {
        self.headers().filter(|it| it.0 == name).last().map(|it| it.1.text())
    }

    pub(crate) fn cells(&self) -> Markup {
        html! {
            td.whole { a href=(self.url()) { (time(self.raw.timestamp)) } }
            td.number { (self.raw.partition) } td.number { (self.raw.offset) }
            td.key { (preview(&self.key)) } td.value { (preview(&self.value)) }
            td { @for (name, value) in self.headers().take(3) { div { code.faint { (format!("{name:.60}=")) } code { (format!("{:.60}", value.text())) } } } @if self.raw.headers.len() > 3 { "…" } }
        }
    }

    /// Bytes that are no text are in base64.
    pub(crate) fn to_line(&self) -> String {
        let (raw, object) = (&self.raw, |members: Vec<(&str, Value)>| {
            Value::Map(members.into_iter().map(|it| (it.0.into(), it.1)).collect())
        });
        let headers = self.headers().map(|(name, it)| {
            object(vec![("name", name.into()), ("value", it.value), ("format", it.format.into())])
        });
        let members = vec![
            ("partition", raw.partition.into()),
            ("offset", raw.offset.into()),
            ("timestamp", raw.timestamp.into()),
            ("key", self.key.value.clone()),
            ("key_format", self.key.format.into()),
            ("value", self.value.value.clone()),
            ("value_format", self.value.format.into()),
            ("headers", Value::Array(headers.collect())),
        ];
        format!("{}\n", object(members))
    }
}
