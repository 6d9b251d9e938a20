//! Which page, action or stream a request is for.

mod access;
mod connect;
mod connector;
mod connector_form;
mod flow;
mod group;
mod groups;
mod message;
mod messages;
mod overview;
mod schema;
mod schemas;
mod sql;
mod sql_run;
mod topic;
mod topics;

use axum::http::StatusCode;
use axum::response::Response;

use crate::call::{Call, Done, Page};
use crate::problem::{Problem, Result};

fn unknown() -> Problem {
    Problem::Refused(
        StatusCode::NOT_FOUND,
        "there is no such page; choose one of the sections".into(),
    )
}

pub(crate) async fn show(call: &Call) -> Result<Page> {
    match &*call.path {
        "/" => overview::show(call).await,
        "/topics" => topics::list(call).await,
        "/topics/new" => topics::form(call),
        "/topic" => topic::show(call).await,
        "/messages" => messages::show(call).await,
        "/messages/new" => message::form(call).await,
        "/message" => message::show(call).await,
        "/groups" => groups::list(call).await,
        "/group" => group::show(call).await,
        "/flow" => flow::show(call).await,
        "/schemas" => schemas::list(call).await,
        "/schemas/new" => schemas::form(call).await,
        "/schema" => schema::show(call).await,
        "/connect" => connect::list(call).await,
        "/connect/new" => connector_form::show(call).await,
        "/connector" => connector::show(call).await,
        "/sql" => sql::editor(call).await,
        "/query" => sql::query(call).await,
        "/access" => access::show(call).await,
        _ => Err(unknown()),
    }
}

pub(crate) async fn act(call: &Call) -> Result<Done> {
    let done = match (&*call.path, call.form.get("do")) {
        ("/topics/new", _) => topics::create(call).await,
        ("/topic", "configure") => topic::configure(call).await,
        ("/topic", "grow") => topic::grow(call).await,
        ("/topic", "delete") => topic::delete(call).await,
        ("/messages/new", _) => message::produce(call).await,
        ("/message" | "/connector", "send-back") => message::send_back(call).await,
        ("/group", "reset") => group::reset(call).await,
        ("/group", "delete") => group::delete(call).await,
        ("/schemas/new", _) => schemas::register(call).await,
        ("/schema", "level") => schema::set_level(call).await,
        ("/schema", "delete") => schema::delete(call).await,
        ("/connect/new", _) => connector_form::store(call).await,
        ("/connector", action) => connector::steer(call, action).await,
        ("/query", action) => sql::steer(call, action).await,
        ("/access", action) => access::change(call, action).await,
        _ => Err(unknown()),
    };
    if done.is_ok() {
        call.site.watch.look_again().await;
    }
    done
}

/// For what is no page.
pub(crate) fn stream(call: &Call) -> Option<Response> {
    match &*call.path {
        "/messages/search" => Some(messages::search(call.clone())),
        "/messages/download" => Some(messages::download(call.clone())),
        "/sql/run" => Some(sql_run::run(call.clone())),
        _ => None,
    }
}
