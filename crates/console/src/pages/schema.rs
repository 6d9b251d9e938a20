//! One subject: its versions, and how they differ.

use std::time::Duration;

use maud::{Markup, html};
use similar::{ChangeTag, TextDiff};

use crate::call::{Call, Done, Page};
use crate::fields::url;
use crate::format::listed;
use crate::problem::Result;
use crate::widgets::{action, card, choice, facts};

const LEVELS: [&str; 7] = [
    "BACKWARD",
    "BACKWARD_TRANSITIVE",
    "FORWARD",
    "FORWARD_TRANSITIVE",
    "FULL",
    "FULL_TRANSITIVE",
    "NONE",
];
const DEEPEST_INDENT: usize = 20;

/// JSON gets a line for each member, with its order and its numbers as they are. Any other text stays.
pub(super) fn indented(text: &str) -> String {
    if moldau_formats::json::parse(text.as_bytes()).is_err() {
        return text.into();
    }
    let (mut out, mut depth, mut is_in_string, mut letters) =
        (String::new(), 0, false, text.chars().peekable());
    let new_line = |depth: usize| format!("\n{}", "  ".repeat(depth.min(DEEPEST_INDENT)));
    while let Some(letter) = letters.next() {
        is_in_string ^= letter == '"';
        match letter {
            '\\' => out.extend([letter].into_iter().chain(letters.next())),
            _ if is_in_string => out.push(letter),
            '{' | '[' if let Some(end) = letters.next_if(|it| "]}".contains(*it)) => {
                out.extend([letter, end])
            }
            '{' | '[' => {
                (depth, out) = (depth + 1, out + &letter.to_string() + &new_line(depth + 1))
            }
            '}' | ']' => {
                (depth, out) = (depth - 1, out + &new_line(depth - 1) + &letter.to_string())
            }
            ',' => out += &format!(",{}", new_line(depth)),
            ':' => out += ": ",
            _ => out.extend(Some(letter).filter(|it| !it.is_whitespace())),
        }
    }
    out
}

fn difference(old: &str, new: &str) -> Markup {
    let (old, new) = (indented(old) + "\n", indented(new) + "\n");
    let diff = TextDiff::configure().timeout(Duration::from_millis(200)).diff_lines(&old, &new);
    html! { pre.diff { @for line in diff.iter_all_changes() { @match line.tag() {
        ChangeTag::Insert => ins { "+ " (line.value()) },
        ChangeTag::Delete => del { "- " (line.value()) },
        ChangeTag::Equal => span { "  " (line.value()) },
    } } } }
}

pub(super) async fn show(call: &Call) -> Result<Page> {
    let (registry, name) = (call.registry()?, call.query.get("name"));
    let (versions, level) =
        tokio::try_join!(registry.versions(name, false), registry.compatibility(Some(name)))?;
    let shown =
        registry.version(name, call.query.number("version")?.or(versions.last().copied())).await?;
    let other =
        call.query.number("against")?.or(versions.iter().copied().rfind(|it| *it < shown.version));
    let numbers = || versions.iter().map(|it| (it.to_string(), it.to_string()));
    let references = listed(
        shown
            .definition
            .references
            .iter()
            .map(|it| format!("{} (version {} of {})", it.name, it.version, it.subject)),
    );
    let body = html! {
        (facts(&[("Version", format!("{} of {}", shown.version, versions.len())), ("Id", shown.id.to_string()), ("Language", shown.definition.kind.name().into()), ("Compatibility", level.clone())]))
        @if versions.len() > 1 {
            form.card.row {
                input type="hidden" name="name" value=(name);
                (choice("Version", "version", &shown.version.to_string(), numbers())) (choice("Compared with", "against", &other.unwrap_or(shown.version).to_string(), numbers()))
                button { "Show" }
            }
        }
        .columns {
            (card(&format!("Version {}", shown.version), Ok(html! { pre { (indented(&shown.definition.text)) } @if !references.is_empty() { p.faint { "It refers to " (references) "." } } })))
            @if let Some(other) = other {
                (card(&format!("Changes since version {other}"), registry.version(name, Some(other)).await.map(|it| difference(&it.definition.text, &shown.definition.text)).map_err(Into::into)))
            }
        }
        (card("Compatibility", Ok(html! { form.row method="post" { (choice("What a new version has to keep", "level", &level, LEVELS.map(|it| (it, it)))) button name="do" value="level" { "Set" } } })))
    };
    Page::new(
        name,
        html! { (action(call, "delete", "Delete", &[])) a.button.primary href=(url("/schemas/new", &[("name", name)])) { "New version" } },
        body,
    )
}

pub(super) async fn set_level(call: &Call) -> Result<Done> {
    call.registry_to_change()
        .await?
        .set_compatibility(Some(call.query.get("name")), Some(call.form.get("level")))
        .await?;
    call.done("The level has been set.")
}

pub(super) async fn delete(call: &Call) -> Result<Done> {
    let name = call.query.get("name");
    call.confirm("Delete the subject", html! { p { "All versions of " b { (name) } " will be deleted. Records that were written with them can still be read." } })?;
    call.registry_to_change().await?.delete(name, None, false).await?;
    Ok(Done("/schemas".into(), "The subject has been deleted.".into()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_json_is_indented_and_its_texts_and_numbers_stay() {
        assert_eq!(
            super::indented(r#"{"b":[],"a\"{, ":[1.50]}"#),
            "{\n  \"b\": [],\n  \"a\\\"{, \": [\n    1.50\n  ]\n}"
        );
        assert_eq!(super::indented("message A { }}"), "message A { }}");
    }
}
