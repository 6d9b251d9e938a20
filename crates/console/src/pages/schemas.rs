//! The list of subjects, and a new schema.

use futures_util::future::join_all;
use maud::{Markup, html};
use moldau_formats::SchemaType;
use moldau_formats::registry::Definition;

use super::schema::indented;
use crate::call::{Call, Done, Page};
use crate::fields::url;
use crate::problem::{Result, bad};
use crate::widgets::{choice, is_found, link, news, paged, problem, search, table_or};

pub(super) async fn list(call: &Call) -> Result<Page> {
    let registry = call.registry()?;
    let subjects =
        Vec::from_iter(registry.subjects(false).await?.into_iter().filter(|it| is_found(call, it)));
    let (shown, pages) = paged(call, &subjects);
    let latest = join_all(shown.iter().map(|it| registry.version(it, None))).await;
    let rows = shown.iter().zip(latest).map(|(name, it)| {
        html! { td { (link("/schema", name)) } @if let Ok(it) = it { td { (it.definition.kind.name()) } td.number { (it.version) } td.number { (it.id) } } }
    });
    let advice = html! { "No subject is found. " a href="/schemas/new" { "Register a schema" } ", or let a producer's serializer do so." };
    let tools =
        html! { (search(call, "subjects")) a.button.primary href="/schemas/new" { "New schema" } };
    Page::new(
        "Schemas",
        tools,
        html! { #page.card data-live { (table_or(advice, &["Subject", "Language", "#Latest version", "#Id"], rows)) (pages) } },
    )
}

/// It keeps the references of the subject's latest version.
async fn definition(call: &Call) -> Result<(&str, Definition)> {
    let (subject, text) =
        (call.form.required("subject")?, call.form.required("schema")?.replace("\r\n", "\n"));
    let kind = SchemaType::ALL
        .into_iter()
        .find(|it| it.name() == call.form.get("language"))
        .ok_or_else(|| bad("choose a language"))?;
    let references = call
        .registry()?
        .version(subject, None)
        .await
        .map(|it| it.definition.references)
        .unwrap_or_default();
    Ok((
        subject,
        references.into_iter().fold(Definition::new(kind, text), Definition::referring_to),
    ))
}

async fn verdict(call: &Call) -> Result<Markup> {
    let (registry, (subject, definition)) = (call.registry()?, definition(call).await?);
    registry.compile(&definition).await?;
    let objections = if registry.version(subject, None).await.is_ok() {
        registry.objections(subject, &definition).await?
    } else {
        Vec::new()
    };
    Ok(
        html! { @if objections.is_empty() { (news("It is valid, and compatible.")) } @for it in objections { (problem(&bad(it))) } },
    )
}

pub(super) async fn form(call: &Call) -> Result<Page> {
    let (form, name) = (&call.form, call.query.get("name"));
    let latest = if name.is_empty() {
        None
    } else {
        Some(call.registry()?.version(name, None).await?.definition)
    };
    let (language, text) = latest.map_or((SchemaType::Avro.name(), String::new()), |it| {
        (it.kind.name(), indented(&it.text))
    });
    let body = html! {
        form.card.fields method="post" data-review {
            label { "Subject" input name="subject" value=(form.find("subject").unwrap_or(name)) placeholder="TOPIC-value" autocomplete="off"; }
            (choice("Language", "language", form.find("language").unwrap_or(language), SchemaType::ALL.map(|it| (it.name(), it.name()))))
            label.wide { "Schema" textarea name="schema" rows="18" spellcheck="false" { "\n" (form.find("schema").unwrap_or(&text)) } }
            #verdict.wide data-reviewed { @if form.get("do") == "review" { (verdict(call).await.unwrap_or_else(|it| problem(&it))) } }
            p.buttons { button.primary { "Register" } button name="do" value="review" { "Check compatibility" } }
        }
    };
    Page::new(
        if name.is_empty() { "New schema".into() } else { format!("New version of {name}") },
        html! {},
        body,
    )
}

pub(super) async fn register(call: &Call) -> Result<Done> {
    let (subject, definition) = definition(call).await?;
    let id = call.registry_to_change().await?.register(subject, &definition, false).await?;
    Ok(Done(url("/schema", &[("name", subject)]), format!("The schema has the id {id}.")))
}
