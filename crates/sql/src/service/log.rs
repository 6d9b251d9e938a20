//! The processing log: a topic with an entry for each record or value that a query could not handle.

use std::fmt::Display;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use moldau_client::Client;
use moldau_client::admin::{Admin, NewTopic};
use moldau_client::producer::{Producer, Record};
use serde_json::json;
use tokio::sync::mpsc;

use crate::run::Report;

/// Past so many that wait, entries are dropped, so that no query is held up.
const MAX_WAITING: usize = 10_000;

pub(super) struct ProcessingLog(mpsc::Sender<String>);

/// Each is its `type` in ksqlDB's entries.
#[derive(Clone, Copy)]
pub(super) enum Trouble {
    Unreadable = 0,
    Unprocessed = 1,
}

/// The log, and the work of writing it. The topic is made for the first entry.
pub(super) fn start(
    client: &Client,
    topic: &str,
) -> (ProcessingLog, impl Future<Output = ()> + use<>) {
    let ((sender, mut entries), client, topic) =
        (mpsc::channel::<String>(MAX_WAITING), client.clone(), topic.to_owned());
    let writing = async move {
        let Some(first) = entries.recv().await else { return };
        _ = Admin::new(&client).create_topic(NewTopic::new(&topic).partitions(1)).await;
        let (Ok(producer), mut next, mut has_warned) =
            (Producer::new(&client, Default::default()), Some(first), false)
        else {
            return;
        };
        while let Some(entry) = next {
            if let Err(error) = producer.send(Record::to(&topic).value(&entry)).await
                && !std::mem::replace(&mut has_warned, true)
            {
                tracing::warn!("cannot write the processing log {topic}: {error}");
            }
            next = entries.recv().await;
        }
    };
    (ProcessingLog(sender), writing)
}

impl ProcessingLog {
    pub(super) fn reporter(&self, query: &str, trouble: Trouble) -> Report {
        let (sender, logger) = (self.0.clone(), format!("processing.{query}"));
        let key = ["deserializationError", "recordProcessingError"][trouble as usize];
        Arc::new(move |error: &dyn Display| {
            let Ok(place) = sender.try_reserve() else { return };
            let time =
                SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64;
            let message = json!({"type": trouble as u8, key: {"errorMessage": error.to_string()}});
            place.send(
                json!({"logger": logger, "level": "ERROR", "time": time, "message": message})
                    .to_string(),
            );
        })
    }
}
