//! The parts that pages are made of.

use maud::{Markup, Render, html};

use crate::call::Call;
use crate::fields::url;
use crate::format::count;
use crate::problem::{Problem, Result};

const ROWS_A_PAGE: usize = 50;

pub(crate) fn problem(problem: &Problem) -> Markup {
    html! { p.notice.bad role="alert" { (problem) } }
}

pub(crate) fn news(text: &str) -> Markup {
    html! { @if !text.is_empty() { p.notice.good role="status" { (text) } } }
}

pub(crate) fn empty(advice: impl Render) -> Markup {
    html! { p.empty { (advice) } }
}

/// A part that has failed says so in its place.
pub(crate) fn card(title: &str, content: Result<Markup>) -> Markup {
    html! { section.card { h2 { (title) } (content.unwrap_or_else(empty)) } }
}

/// A heading that begins with `#` is that of numbers. Each row is its cells.
pub(crate) fn table(headings: &[&str], rows: impl IntoIterator<Item = Markup>) -> Markup {
    html! {
        .scrolls tabindex="0" { table {
            thead { tr { @for it in headings { th.number[it.starts_with('#')] scope="col" { (it.trim_start_matches('#')) } } } }
            tbody { @for row in rows { tr { (row) } } }
        } }
    }
}

pub(crate) fn table_or(
    advice: impl Render,
    headings: &[&str],
    rows: impl IntoIterator<Item = Markup>,
) -> Markup {
    let mut rows = rows.into_iter().peekable();
    if rows.peek().is_some() { table(headings, rows) } else { empty(advice) }
}

pub(crate) fn facts(all: &[(&str, String)]) -> Markup {
    html! { dl.facts { @for (name, value) in all { div { dt { (name) } dd { (value) } } } } }
}

/// In the colour that its word calls for.
pub(crate) fn state(word: &str) -> Markup {
    let word = word.to_lowercase();
    let tone = match &*word {
        "running" | "stable" | "active" | "allow" => "good",
        "failed" | "error" | "fenced" | "offline" | "deny" => "bad",
        "empty" | "paused" | "stopped" | "dead" => "",
        _ => "warn",
    };
    html! { span class={ "state " (tone) } { (word) } }
}

/// To the page of something that has a name.
pub(crate) fn link(path: &str, name: &str) -> Markup {
    html! { a href=(url(path, &[("name", name)])) { (name) } }
}

/// A form that is one button.
pub(crate) fn action(call: &Call, action: &str, words: &str, fields: &[(&str, &str)]) -> Markup {
    html! {
        form.inline method="post" action=(call.here()) {
            @for (name, value) in fields { input type="hidden" name=(name) value=(value); }
            button name="do" value=(action) { (words) }
        }
    }
}

/// It keeps what was typed if the action fails.
pub(crate) fn input(call: &Call, label: &str, name: &str, hint: &str) -> Markup {
    html! { label { (label) input name=(name) value=(call.form.get(name)) placeholder=(hint) autocomplete="off" spellcheck="false"; } }
}

pub(crate) fn text_area(call: &Call, label: &str, name: &str, rows: u8, hint: &str) -> Markup {
    html! { label.wide { (label) textarea name=(name) rows=(rows) placeholder=(hint) spellcheck="false" { "\n" (call.form.get(name)) } } }
}

/// Each choice is its value and its words.
pub(crate) fn choice<T: AsRef<str>>(
    label: &str,
    name: &str,
    chosen: &str,
    all: impl IntoIterator<Item = (T, T)>,
) -> Markup {
    html! { label { (label) select name=(name) { @for (value, words) in all { option value=(value.as_ref()) selected[value.as_ref() == chosen] { (words.as_ref()) } } } } }
}

pub(crate) fn search(call: &Call, of_what: &str) -> Markup {
    html! { form.search role="search" data-search { input type="search" name="q" value=(call.query.get("q")) placeholder={ "Search " (of_what) } aria-label={ "Search " (of_what) }; } }
}

/// Whether the search finds it.
pub(crate) fn is_found(call: &Call, name: &str) -> bool {
    name.to_lowercase().contains(&call.query.get("q").trim().to_lowercase())
}

/// The part of `all` that the URL asks for, and the links to the others.
pub(crate) fn paged<'a, T>(call: &Call, all: &'a [T]) -> (&'a [T], Markup) {
    let last = all.len().div_ceil(ROWS_A_PAGE).max(1);
    let page = call.query.get("page").parse().unwrap_or(1).clamp(1, last);
    let (first, to) = ((page - 1) * ROWS_A_PAGE, |page: usize| {
        call.query.url_with(&call.path, &[("page", &page.to_string())])
    });
    let shown = &all[first..all.len().min(first + ROWS_A_PAGE)];
    let links = html! {
        @if last > 1 {
            nav.pages aria-label="Pages" {
                span { (count(first + 1)) " to " (count(first + shown.len())) " of " (count(all.len())) }
                @if page > 1 { a.button rel="prev" href=(to(page - 1)) { "Previous" } }
                @if page < last { a.button rel="next" href=(to(page + 1)) { "Next" } }
            }
        }
    };
    (shown, links)
}
