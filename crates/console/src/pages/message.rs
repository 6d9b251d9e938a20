//! One record: looking at it, writing it, and sending a dead letter back.

use maud::{Markup, html};
use moldau_client::producer::{Record, RecordHeader};
use moldau_formats::serializers::Part;
use moldau_formats::{Guess, Value, frame, json};

use super::schema::indented;
use crate::call::{Call, Done, Page, soon};
use crate::fields::{Fields, url};
use crate::format::{NONE, bytes, time};
use crate::problem::{Result, bad};
use crate::records::{Scan, Shown, Start, preview};
use crate::widgets::{action, card, choice, facts, input, table_or, text_area};

pub(super) const OF_DEAD_LETTERS: &str = "__connect.errors.";

async fn find(call: &Call, place: &Fields) -> Result<Shown> {
    let (partition, offset) = place
        .number("partition")?
        .zip(place.number("offset")?)
        .ok_or_else(|| bad("a record has a partition and an offset"))?;
    let (mut scan, mut found) = (
        Scan::open(call, place.get("name"), Some(partition), &Start::Offset(offset), "").await?,
        None,
    );
    while !scan.is_over() && found.is_none() {
        found = scan.next(1).await?.pop();
    }
    found
        .filter(|it| it.raw.offset == offset)
        .ok_or_else(|| bad("there is no record at this offset; it may have been deleted"))
}

pub(super) fn send_back_button(call: &Call, record: &Shown) -> Markup {
    let (raw, has_origin) =
        (&record.raw, record.header(&format!("{OF_DEAD_LETTERS}topic")).is_some());
    html! { @if has_origin { (action(call, "send-back", "Send back", &[("name", &raw.topic), ("partition", &raw.partition.to_string()), ("offset", &raw.offset.to_string())])) } }
}

pub(super) async fn show(call: &Call) -> Result<Page> {
    let record = find(call, &call.query).await?;
    let (raw, whole) = (&record.raw, |it: &Guess| {
        Ok(html! { span.tag { (it.format) } pre { (indented(&it.text())) } })
    });
    let body = html! {
        (facts(&[
            ("Partition", raw.partition.to_string()),
            ("Offset", raw.offset.to_string()),
            ("Time, UTC", time(raw.timestamp)),
            ("Size of the value", raw.value.as_ref().map_or(NONE.into(), |it| bytes(it.len() as f64))),
        ]))
        (card("Key", whole(&record.key))) (card("Value", whole(&record.value)))
        (card("Headers", Ok(table_or("It has none.", &["Name", "Value"], record.headers().map(|(name, it)| html! { td { code { (name) } } td { @if it.format == "hex" { (preview(&it)) } @else { code { (it.text()) } } } })))))
    };
    Page::new(
        &*raw.topic,
        html! { (send_back_button(call, &record)) a.button href=(url("/messages", &[("name", &raw.topic)])) { "All messages" } },
        body,
    )
}

pub(super) async fn form(call: &Call) -> Result<Page> {
    let name = call.query.get("name");
    let subjects = soon(async { Result::<_>::Ok(call.registry()?.subjects(false).await?) })
        .await
        .unwrap_or_default();
    let encoding = |part: Part, label: &str| {
        let by_schema = subjects
            .contains(&part.subject(name))
            .then_some(("schema", "JSON, with the topic's schema"));
        let field = format!("{}-as", part.name());
        choice(
            label,
            &field,
            call.form.get(&field),
            by_schema.into_iter().chain([("text", "Text"), ("null", "Null")]),
        )
    };
    let form = html! {
        form.card.fields method="post" {
            (input(call, "Key", "key", "none")) (encoding(Part::Key, "Write the key as")) (input(call, "Partition", "partition", "by the key"))
            (text_area(call, "Value", "value", 8, "")) (encoding(Part::Value, "Write the value as"))
            (text_area(call, "Headers", "headers", 2, "name=value"))
            p.buttons { button.primary { "Produce" } }
        }
    };
    Page::new(format!("Produce to {name}"), html! {}, form)
}

async fn encoded(call: &Call, part: Part) -> Result<Option<Vec<u8>>> {
    // A browser ends each line of a form with both characters.
    let text = call.form.get(part.name()).replace("\r\n", "\n");
    match call.form.get(&format!("{}-as", part.name())) {
        how if how == "null" || part == Part::Key && text.is_empty() => Ok(None),
        "schema" => {
            let (registry, mut out) = (call.registry()?, Vec::new());
            let id = registry.version(&part.subject(call.query.get("name")), None).await?.id;
            let (schema, value): (_, Value) =
                (registry.schema(id).await?, json::parse(text.as_bytes())?);
            frame::begin(id, &schema, &mut out);
            Ok(schema.encode(&value, &mut out).map(|()| Some(out))?)
        }
        _ => Ok(Some(text.into())),
    }
}

pub(super) async fn produce(call: &Call) -> Result<Done> {
    let (name, mut record) = (call.query.get("name"), Record::to(call.query.get("name")));
    (record.key, record.value) = (
        encoded(call, Part::Key).await?.map(Into::into),
        encoded(call, Part::Value).await?.map(Into::into),
    );
    record.partition = call.form.number("partition")?;
    record.headers.extend(call.form.pairs("headers")?.into_iter().map(|(name, value)| {
        RecordHeader { name: name.into(), value: Some(value.as_bytes().into()) }
    }));
    call.admin().describe_topic(name).await?;
    let (partition, offset) = call.produce(record).await?;
    Ok(Done(
        url("/messages", &[("name", name)]),
        format!("The record is at offset {offset} of partition {partition}."),
    ))
}

pub(super) async fn send_back(call: &Call) -> Result<Done> {
    let letter = find(call, &call.form).await?;
    let topic = letter.header(&format!("{OF_DEAD_LETTERS}topic")).ok_or_else(|| bad("it does not say where it is from; set errors.deadletterqueue.context.headers.enable=true"))?;
    call.confirm("Send it back", html! { p { "It will be written to " b { (topic) } " once more, where every reader of that topic gets it. The dead letter stays." } })?;
    let (raw, mut record) = (&letter.raw, Record::to(&topic));
    (record.key, record.value) =
        (raw.key.as_deref().map(Into::into), raw.value.as_deref().map(Into::into));
    record.partition =
        letter.header(&format!("{OF_DEAD_LETTERS}partition")).and_then(|it| it.parse().ok());
    let own = raw.headers.iter().filter(|it| !it.0.starts_with(OF_DEAD_LETTERS.as_bytes()));
    record.headers.extend(own.map(|(name, value)| RecordHeader {
        name: String::from_utf8_lossy(name),
        value: value.as_deref().map(Into::into),
    }));
    call.produce(record).await?;
    call.done("The record has been sent back.")
}
