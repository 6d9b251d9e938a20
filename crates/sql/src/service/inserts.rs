//! A stream of rows in, and their acknowledgements out.

use std::convert::Infallible;

use axum::body::{Body, BodyDataStream};
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use moldau_client::admin::Operation;
use moldau_expr::Parser;
use moldau_formats::{Value, json};
use serde_json::json;

use super::Call;
use super::replies::DELIMITED;
use crate::codec::coerce;
use crate::error::{Error, Kind, Result, invalid};
use crate::statements::{Choices, Inserter};
use crate::syntax::Name;
use crate::world::{RawRecord, World};

const MAX_LINE_BYTES: usize = 1 << 20;

struct Lines {
    body: BodyDataStream,
    rest: Vec<u8>,
}

impl Lines {
    /// All that have arrived, and none at the end.
    async fn next(&mut self) -> Result<Vec<Vec<u8>>> {
        loop {
            let chunk =
                self.body.next().await.transpose().map_err(|it| Kind::BadRequest.error(it))?;
            let known = self.rest.len();
            self.rest.extend(chunk.as_deref().unwrap_or(b"\n"));
            let whole = Vec::from_iter(
                self.rest.drain(
                    ..self.rest[known..]
                        .iter()
                        .rposition(|it| *it == b'\n')
                        .map_or(0, |it| known + it + 1),
                ),
            );
            let lines = Vec::from_iter(
                whole
                    .split(|it| *it == b'\n')
                    .map(<[u8]>::trim_ascii)
                    .filter(|it| !it.is_empty())
                    .map(Vec::from),
            );
            if self.rest.len() > MAX_LINE_BYTES {
                return Err(Kind::BadRequest.error(format!(
                    "a line has more than {MAX_LINE_BYTES} bytes; send one row a line"
                )));
            } else if !lines.is_empty() || chunk.is_none() {
                return Ok(lines);
            }
        }
    }
}

fn name_in(text: &str) -> String {
    Parser::whole(text, |it| it.any_name("a name")).unwrap_or_else(|_| text.into())
}

fn record(inserter: &Inserter, line: &[u8]) -> Result<RawRecord> {
    let (Value::Map(members), []) = json::parse_exact(line)? else {
        return Err(invalid("a row is one JSON object"));
    };
    let mut values = vec![Value::Null; inserter.columns.len()];
    for (name, value) in members.iter().map(|it| (it.0.to_text(), &it.1)) {
        let place = inserter.position(&name).or_else(|_| inserter.position(&name_in(&name)))?;
        values[place] = coerce(value, &inserter.columns[place].ty)
            .map_err(|it| invalid(format!("{name}: {it}")))?;
    }
    inserter.record(&values)
}

impl Call {
    /// The first row that fails ends the stream. Those before it have been written.
    pub(super) async fn insert_stream(self, body: Body, is_array: bool) -> Result<Response> {
        let mut lines = Lines { body: body.into_data_stream(), rest: Vec::new() };
        let mut first = lines.next().await?;
        let head = first
            .drain(..first.len().min(1))
            .find_map(|it| serde_json::from_slice::<serde_json::Value>(&it).ok())
            .unwrap_or_default();
        let target = head["target"].as_str().ok_or_else(|| {
            Kind::BadRequest.error(r#"the first line has to be like {"target": "MY_STREAM"}"#)
        })?;
        let (catalog, target) = (
            self.node.catalog.recent().await?,
            Name { text: name_in(target), at: moldau_expr::Position { line: 1, column: 1 } },
        );
        let inserter = std::sync::Arc::new(
            self.blocking(move |call| {
                let inserter = call.context(&catalog, &Choices::default()).inserter(&target)?;
                call.world.demand(Operation::Write, &inserter.target.topic).map(|()| inserter)
            })
            .await?,
        );
        let acks = stream::unfold(Some((lines, first, 0)), move |state| {
            let (call, inserter) = (self.clone(), inserter.clone());
            async move {
                let ((mut lines, waiting, mut next), mut out) = (state?, String::new());
                let outcome = async {
                    let batch = if waiting.is_empty() { lines.next().await? } else { waiting };
                    let (own, count, mut deliveries) = (inserter.clone(), batch.len(), Vec::new());
                    let mut records = call
                        .blocking(move |_| {
                            Ok(Vec::from_iter(batch.iter().map(|it| record(&own, it))))
                        })
                        .await?
                        .into_iter();
                    let refusal = loop {
                        let Some(record) = records.next() else { break Ok(count > 0) };
                        match async { call.world.send(&inserter.target.topic, record?).await }.await
                        {
                            Ok(delivery) => deliveries.push(delivery),
                            Err(error) => break Err(error),
                        }
                    };
                    for delivery in deliveries {
                        delivery.await.map_err(Error::from)?;
                        out += &format!("{}\n", json!({"status": "ok", "seq": next}));
                        next += 1_u64;
                    }
                    refusal
                };
                match outcome.await {
                    Ok(has_more) => has_more.then(|| (out, Some((lines, Vec::new(), next)))),
                    Err(error) => Some((
                        format!(
                            "{out}{}\n",
                            json!({"status": "error", "seq": next, "error_code": error.kind as u32, "message": error.to_string()})
                        ),
                        None,
                    )),
                }
            }
        });
        if !is_array {
            return Ok((
                [(CONTENT_TYPE, DELIMITED)],
                Body::from_stream(acks.map(Ok::<_, Infallible>)),
            )
                .into_response());
        }
        let items = acks.enumerate().map(|(index, lines)| {
            format!("{}{}", if index == 0 { "" } else { "," }, lines.trim_end().replace('\n', ","))
        });
        let array = stream::iter(["[".into()]).chain(items).chain(stream::iter(["]".into()]));
        Ok((
            [(CONTENT_TYPE, "application/json")],
            Body::from_stream(array.map(Ok::<String, Infallible>)),
        )
            .into_response())
    }
}
