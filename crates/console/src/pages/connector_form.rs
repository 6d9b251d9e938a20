//! The form for a connector, made from what its worker says of its settings.

use maud::{Markup, html};
use reqwest::Method;
use serde_json::{Map, Value, json};

use super::connect::short;
use crate::call::{Call, Done, Page, soon};
use crate::fields::url;
use crate::format::{items, text};
use crate::problem::Result;
use crate::widgets::card;

/// Before the name of a field that is a setting.
const PREFIX: &str = "set:";
/// Of those that all connectors have, the ones that are not folded away.
const USUAL: [&str; 5] = ["name", "topics", "tasks.max", "key.converter", "value.converter"];
const SHARED_GROUPS: [&str; 6] = [
    "Common",
    "Transforms",
    "Predicates",
    "Error Handling",
    "Topic Creation",
    "Exactly Once Support",
];

async fn kinds(call: &Call) -> Result<Page> {
    let all = soon(call.neighbours().ask_connect(&["connector-plugins"])).await?;
    let of = |direction: &str| {
        let classes =
            items(&all).iter().filter(|it| it["type"] == direction).map(|it| text(&it["class"]));
        Ok(
            html! { ul.choices { @for class in classes { li { a href=(url("/connect/new", &[("class", &class)])) { b { (short(&class)) } small { (class) } } } } } },
        )
    };
    Page::new(
        "New connector",
        html! {},
        html! { .columns { (card("Sources bring data in", of("source"))) (card("Sinks take data out", of("sink"))) } },
    )
}

/// A field that is empty is not set.
fn fields(call: &Call) -> Map<String, Value> {
    let all =
        call.form.0.iter().filter_map(|(name, value)| Some((name.strip_prefix(PREFIX)?, value)));
    all.filter(|it| !it.1.is_empty())
        .map(|(key, value)| (key.into(), value.as_str().into()))
        .collect()
}

/// What the form says.
fn given(call: &Call) -> Result<Map<String, Value>> {
    let others = call.form.pairs("other settings")?.into_iter();
    Ok(fields(call)
        .into_iter()
        .chain(others.map(|(key, value)| (key.into(), value.into())))
        .collect())
}

/// A value as the form shows it.
fn on_one_line(value: &Value) -> String {
    text(value).replace(['\r', '\n'], " ").trim().into()
}

async fn stored(call: &Call, name: &str) -> Result<Map<String, Value>> {
    let config = soon(call.neighbours().ask_connect(&["connectors", name, "config"])).await?;
    Ok(config.as_object().cloned().unwrap_or_default())
}

fn field(setting: &Value, config: &Map<String, Value>, is_reviewed: bool) -> Markup {
    let (definition, key) = (&setting["definition"], text(&setting["definition"]["name"]));
    let (name, value, default) = (
        format!("{PREFIX}{key}"),
        config.get(&key).map(on_one_line).unwrap_or_default(),
        text(&definition["default_value"]),
    );
    let choices = if definition["type"] == "BOOLEAN" {
        vec!["true".into(), "false".into()]
    } else {
        items(&setting["value"]["recommended_values"]).iter().map(text).collect()
    };
    html! {
        label {
            span { (key) @if definition["required"] == true { span.faint { " · required" } } }
            input name=(name) value=(value) placeholder=(default) type=(if definition["type"] == "PASSWORD" { "password" } else { "text" }) list={ "of:" (key) } autocomplete="off" spellcheck="false";
            datalist id={ "of:" (key) } { @for it in choices { option value=(it) {} } }
            small.wrong id={ "about:" (key) } data-reviewed aria-live="polite" { @if is_reviewed { (text(&setting["value"]["errors"])) } }
            small { @for (index, part) in text(&definition["documentation"]).split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
        }
    }
}

pub(super) async fn show(call: &Call) -> Result<Page> {
    let (neighbours, name, is_posted) =
        (call.neighbours(), call.query.get("name"), !call.form.0.is_empty());
    let config = match call.query.get("class") {
        _ if is_posted => given(call).unwrap_or_else(|_| fields(call)),
        _ if !name.is_empty() => stored(call, name).await?,
        "" => return kinds(call).await,
        class => Map::from_iter([("connector.class".into(), class.into())]),
    };
    let class = config
        .get("connector.class")
        .map(text)
        .unwrap_or_else(|| call.form.get("set:connector.class").into());
    let review = soon(neighbours.connect(
        Method::PUT,
        &["connector-plugins", &class, "config", "validate"],
        "",
        &config.clone().into(),
    ))
    .await?;
    let (key_of, all) = (|it: &Value| text(&it["definition"]["name"]), items(&review["configs"]));
    // Those of a transform come and go with it, so they have no field that could go stale.
    let has_field = |it: &&Value| {
        !["transforms.", "predicates."].iter().any(|prefix| key_of(it).starts_with(prefix))
            && key_of(it) != "connector.class"
            && (name.is_empty() || key_of(it) != "name")
    };
    let is_up_front = |it: &&Value| {
        USUAL.contains(&&*key_of(it))
            || config.contains_key(&key_of(it))
            || !SHARED_GROUPS.iter().any(|group| it["definition"]["group"] == *group)
                && !key_of(it).starts_with("errors.")
    };
    let (mut first, folded): (Vec<_>, Vec<_>) = all.iter().filter(has_field).partition(is_up_front);
    first.sort_by_key(|it| {
        (key_of(it) != "name", it["definition"]["required"] != true && key_of(it) != "topics")
    });
    let is_other = |key: &str| {
        !["connector.class", "name"].contains(&key)
            && all.iter().filter(has_field).all(|it| key_of(it) != key)
    };
    let others = String::from_iter(
        config
            .iter()
            .filter(|it| is_other(it.0))
            .map(|(key, value)| format!("{key}={}\n", on_one_line(value))),
    );
    let form = html! {
        form.card.fields method="post" data-review {
            input type="hidden" name="set:connector.class" value=(class);
            @if !name.is_empty() { input type="hidden" name="set:name" value=(name); }
            @for it in first { (field(it, &config, is_posted)) }
            details.wide { summary { "Errors, transforms and more" } .fields { @for it in folded { (field(it, &config, is_posted)) } } }
            label.wide {
                "Other settings" textarea name="other settings" rows="3" placeholder="transforms.a.type=…" spellcheck="false" { "\n" (call.form.find("other settings").unwrap_or(&others)) }
                small.wrong #others data-reviewed { @for it in all.iter().filter(|it| !has_field(it) && !items(&it["value"]["errors"]).is_empty()) { div { (key_of(it)) ": " (text(&it["value"]["errors"])) } } }
            }
            p.buttons { button.primary { @if name.is_empty() { "Create connector" } @else { "Save" } } }
        }
    };
    Page::new(
        if name.is_empty() { format!("New {}", short(&class)) } else { format!("Edit {name}") },
        html! {},
        form,
    )
}

pub(super) async fn store(call: &Call) -> Result<Done> {
    let (neighbours, mut config) = (call.neighbours(), given(call)?);
    let name = config.get("name").map(text).unwrap_or_default();
    match call.query.get("name") {
        "" => {
            neighbours
                .connect(
                    Method::POST,
                    &["connectors"],
                    "",
                    &json!({"name": name, "config": config}),
                )
                .await?
        }
        known => {
            // What was left alone keeps its line breaks, and stays set even if it is empty.
            for (key, value) in stored(call, known).await? {
                if config.get(&key).map(text).unwrap_or_default() == on_one_line(&value) {
                    config.insert(key, value);
                }
            }
            neighbours
                .connect(Method::PUT, &["connectors", known, "config"], "", &config.into())
                .await?
        }
    };
    Ok(Done(url("/connector", &[("name", name.trim())]), "The connector has been stored.".into()))
}
