//! What is around every page.

use maud::{DOCTYPE, Markup, html};

use crate::call::{Call, Page};
use crate::problem::{Problem, Result};
use crate::widgets;

/// Each with the paths that belong to it, its own first.
const SECTIONS: [(&str, &[&str]); 9] = [
    ("Overview", &["/"]),
    ("Topics", &["/topics", "/topic", "/topics/new"]),
    ("Messages", &["/messages", "/message", "/messages/new"]),
    ("Groups", &["/groups", "/group"]),
    ("Flow", &["/flow"]),
    ("Schemas", &["/schemas", "/schema", "/schemas/new"]),
    ("Connect", &["/connect", "/connector", "/connect/new"]),
    ("SQL", &["/sql", "/query"]),
    ("Access", &["/access"]),
];

fn document(title: &str, body: &Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Moldau" }
                link rel="icon" href="/icon.svg";
                link rel="stylesheet" href="/console.css";
                script src="/console.js" {}
            }
            body { (body) }
        }
    }
}

fn brand() -> Markup {
    html! { a.brand href="/" { img src="/icon.svg" alt="" width="26" height="26"; "Moldau" } }
}

pub(crate) fn around(call: &Call, notice: &Markup, page: Result<Page>) -> Markup {
    let section = SECTIONS.iter().find(|it| it.1.contains(&&*call.path));
    let page = page.unwrap_or_else(|problem| {
        // It may come back by itself.
        let body = html! { #page data-live[problem.status().is_server_error()] { (widgets::problem(&problem)) } };
        Page { title: section.map_or("Not found", |it| it.0).into(), tools: html! {}, body }
    });
    let body = html! {
        a.skip href="#main" { "Skip to the page" }
        header.side {
            (brand())
            nav aria-label="Sections" { @for (name, paths) in SECTIONS { a href=(paths[0]) aria-current=[paths.contains(&&*call.path).then_some("page")] { (name) } } }
            .foot {
                button.quiet #theme type="button" { "Light or dark" }
                @if let Some(name) = call.person.name() {
                    form method="post" action="/login" { button.quiet name="do" value="leave" { "Log out " (name) } }
                }
            }
        }
        main #main {
            @if let Some((name, paths)) = section.filter(|it| it.1[0] != call.path) { a.up href=(paths[0]) { (name) } }
            .heading { h1 { (page.title) } .buttons { (page.tools) } }
            #outage {}
            (notice)
            (page.body)
        }
    };
    document(&page.title, &body)
}

pub(crate) fn login(user: &str, problem: Option<&Problem>) -> Markup {
    let body = html! {
        main.login {
            (brand())
            form.card.fields method="post" {
                h1 { "Log in" }
                (problem.map(widgets::problem).unwrap_or_default())
                label { "User" input name="user" value=(user) autocomplete="username" autofocus; }
                label { "Password" input name="password" type="password" autocomplete="current-password" required; small { "Or a token, with no user." } }
                button.primary { "Log in" }
            }
        }
    };
    document("Log in", &body)
}
