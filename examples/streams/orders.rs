//! Joins orders with their shipments and customers, exactly once, and serves the result over HTTP.
//!
//! | Topic | Key | Value |
//! |---|---|---|
//! | `customers` | The customer's id | `{"name": "Ann"}` |
//! | `orders` | The order's id | `{"customer": "c1", "item": "tea"}` |
//! | `shipments` | The order's id | `{"carrier": "DHL"}` |
//!
//! `curl -L localhost:7070/orders/ID` then works at any instance. Start a second with `--listen`.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use clap::Parser;
use moldau_streams::state::Store;
use moldau_streams::{Builder, Guarantee, Owner, Streams, json_data};
use serde::{Deserialize, Serialize};

#[derive(Parser)]
struct Options {
    /// Where to serve, and where other instances send their callers
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:7070")]
    listen: String,
    #[command(flatten)]
    common: stream_examples::Flags,
}

#[derive(Clone, Serialize, Deserialize)]
struct Customer {
    name: String,
}

#[derive(Clone, Serialize, Deserialize)]
struct Shipment {
    carrier: String,
}

#[derive(Clone, Serialize, Deserialize)]
struct Order {
    customer: String,
    item: String,
    name: Option<String>,
    carrier: Option<String>,
}

json_data!(Customer, Shipment, Order);

type App = Arc<(Streams, Store<String, Order>)>;

fn main() -> anyhow::Result<()> {
    let builder = Builder::new();
    let (customers, shipments) =
        (builder.table::<String, Customer>("customers"), builder.table::<_, Shipment>("shipments"));
    let store = builder
        .table::<String, Order>("orders")
        .named("shipped")
        .left_join(&shipments, |order, shipment| Order {
            carrier: shipment.map(|it| it.carrier),
            ..order
        })
        .named("status")
        .left_join_foreign(
            &customers,
            |_, order| Some(order.customer.clone()),
            |order, customer| Order { name: customer.map(|it| it.name), ..order },
        )
        .store();

    let flags = Options::parse();
    let mut config = flags.common.config("orders");
    (config.guarantee, config.standby_replicas) = (Guarantee::ExactlyOnce, 1);
    config.endpoint = Some(flags.listen.clone());
    let runtime = tokio::runtime::Runtime::new()?;
    let listener = runtime.block_on(tokio::net::TcpListener::bind(&flags.listen))?;
    let app = Arc::new((Streams::start(&builder.build()?, config)?, store));
    let routes = axum::Router::new()
        .route("/orders/{id}", axum::routing::get(order))
        .with_state(app.clone());
    runtime.spawn(axum::serve(listener, routes).into_future());
    app.0.wait_for_signal();
    Ok(app.0.failure().map_or(Ok(()), Err)?)
}

async fn order(State(app): State<App>, Path(id): Path<String>, uri: Uri) -> Response {
    let (streams, store) = &*app;
    if let Ok(Owner { is_local: false, endpoint: Some(endpoint), .. }) = streams.owner(store, &id) {
        return Redirect::temporary(&format!("http://{endpoint}{uri}")).into_response();
    }
    match streams.view(store).and_then(|view| view.get(&id)) {
        Ok(Some(order)) => Json(order).into_response(),
        Ok(None) => (StatusCode::NOT_FOUND, "there is no such order\n").into_response(),
        Err(error) => (StatusCode::SERVICE_UNAVAILABLE, format!("{error}\n")).into_response(),
    }
}
