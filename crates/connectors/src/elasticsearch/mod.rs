//! A sink for Elasticsearch and OpenSearch, through `_bulk`.

mod document;
mod mapping;
mod server;

use std::collections::HashSet;

use moldau_connect::{
    Config, Connector, Context, Error, Received, Rejects, Result, Roots, Setting, Sink, retrying,
};
use serde_json::Value as Json;

use self::document::{Operation, Rules};
use self::server::Server;

const SETTINGS: &[Setting] = &[
    Setting::list("connection.url", "The nodes, as `http://HOST:9200` or `https://HOST:9200`.")
        .required(),
    Setting::text("connection.username", "The user to log in as."),
    Setting::secret("connection.password", "That user's password."),
    Setting::path(
        "elastic.https.ssl.truststore.location",
        "Authorities to trust besides the system's, in PEM or PKCS#12.",
    ),
    Setting::secret("elastic.https.ssl.truststore.password", "Of that store."),
    Setting::flag(
        "key.ignore",
        "A document's id is `TOPIC+PARTITION+OFFSET`, and not the record's key.",
    ),
    Setting::list("topic.key.ignore", "The topics for which that holds anyway."),
    Setting::flag("schema.ignore", "Leaves the mapping of a new index to the server."),
    Setting::list("topic.schema.ignore", "The topics for which that holds anyway."),
    Setting::choice(
        "write.method",
        &["insert", "upsert"],
        "Whether a record replaces its document, or is merged into it.",
    ),
    Setting::choice(
        "behavior.on.null.values",
        &["fail", "ignore", "delete"],
        "What a tombstone does.",
    ),
    Setting::choice(
        "behavior.on.malformed.documents",
        &["fail", "ignore", "warn"],
        "What becomes of a document that the server refuses.",
    ),
    Setting::flag("drop.invalid.message", "Skips a record of which no document can be made."),
    Setting::flag(
        "compact.map.entries",
        "Writes a map with string keys as an object, and not as a list of entries.",
    )
    .default("true"),
    Setting::number("batch.size", 1, "The most documents in one request.").default("2000"),
    Setting::number("bulk.size.bytes", -1, "A request is sent once it has so many bytes.")
        .default("5242880"),
    Setting::number(
        "max.retries",
        0,
        "How often a request is repeated after an outage or a 429, before the task fails.",
    )
    .default("5"),
    Setting::number("retry.backoff.ms", 0, "The first pause before that.").default("100"),
    Setting::number("flush.timeout.ms", 1000, "How long the server has to answer.")
        .default("180000"),
    Setting::text(
        "data.stream.type",
        "With `data.stream.dataset`, writes to a data stream in place of an index.",
    ),
    Setting::text("data.stream.dataset", "The second part of its name."),
    Setting::text("data.stream.namespace", "The third part.").default("${topic}"),
];

pub(crate) struct ElasticsearchSink {
    config: Config,
    rules: Rules,
    server: Server,
    /// Those that are known to exist.
    indexes: HashSet<String>,
}

impl Connector for ElasticsearchSink {
    const CLASSES: &[&str] = &["io.confluent.connect.elasticsearch.ElasticsearchSinkConnector"];

    fn settings() -> Vec<Setting> {
        SETTINGS.into()
    }

    fn check(config: &Config, _: &Roots) -> Result<()> {
        server::addresses(config).map(drop)
    }
}

impl Sink for ElasticsearchSink {
    async fn start(Context { config, roots, .. }: Context) -> Result<Self> {
        Ok(Self {
            rules: Rules::new(&config),
            server: Server::new(&config, &roots)?,
            config,
            indexes: HashSet::new(),
        })
    }

    async fn put(&mut self, records: &[Received], rejects: &mut Rejects) -> Result<()> {
        let (most, most_bytes) = (
            self.config.count("batch.size"),
            self.config.number("bulk.size.bytes").filter(|it| *it > 0),
        );
        let (mut bulk, mut bytes) = (Vec::new(), 0);
        for record in records {
            let operation = match self.rules.operation(record) {
                Ok(Some(operation)) => operation,
                Ok(None) => continue,
                Err(error) => {
                    let is_dropped = self.config.flag("drop.invalid.message")
                        && !record.record.value.value.is_null();
                    refuse(record, error, if is_dropped { "warn" } else { "fail" }, rejects)?;
                    continue;
                }
            };
            self.prepare_index(&operation).await?;
            bytes += operation.lines.len() as i64;
            bulk.push(operation);
            if bulk.len() >= most || most_bytes.is_some_and(|it| bytes >= it) {
                self.send(std::mem::take(&mut bulk), rejects).await?;
                bytes = 0;
            }
        }
        self.send(bulk, rejects).await
    }
}

impl ElasticsearchSink {
    async fn patiently<T>(config: &Config, attempt: impl AsyncFnMut() -> Result<T>) -> Result<T> {
        retrying(config.count("max.retries"), config.millis("retry.backoff.ms"), attempt).await
    }

    /// A data stream and an index without a mapping are left to the server.
    async fn prepare_index(&mut self, operation: &Operation<'_>) -> Result<()> {
        if self.indexes.contains(&operation.index) {
            return Ok(());
        }
        if let Some(mapping) = self.rules.mapping(&operation.record.record) {
            Self::patiently(&self.config, async || {
                self.server.create_index(&operation.index, &mapping).await
            })
            .await?;
            self.indexes.insert(operation.index.clone());
        }
        Ok(())
    }

    async fn send(&mut self, mut bulk: Vec<Operation<'_>>, rejects: &mut Rejects) -> Result<()> {
        let policy = self.config.choice("behavior.on.malformed.documents");
        let attempt = async || {
            if bulk.is_empty() {
                return Ok(());
            }
            let results = self
                .server
                .bulk(Vec::from_iter(bulk.iter().map(|it| &*it.lines)).concat(), bulk.len())
                .await?;
            let (mut again, mut overload) = (Vec::new(), None);
            for (operation, result) in std::mem::take(&mut bulk).into_iter().zip(results) {
                match verdict(&operation, &result) {
                    Verdict::Malformed(error) => refuse(operation.record, error, policy, rejects)?,
                    Verdict::Failed(error) if !error.is_passing() => return Err(error),
                    Verdict::Failed(error) => (_, overload) = (again.push(operation), Some(error)),
                    // What came after has to be repeated too, or an older update would win.
                    Verdict::Done if overload.is_some() && !operation.is_versioned => {
                        again.push(operation)
                    }
                    Verdict::Done => {}
                }
            }
            bulk = again;
            overload.map_or(Ok(()), Err)
        };
        Self::patiently(&self.config, attempt).await
    }
}

enum Verdict {
    Done,
    Malformed(Error),
    Failed(Error),
}

fn verdict(operation: &Operation<'_>, result: &Json) -> Verdict {
    let error = &result["error"];
    let text = |it: &Json| it.as_str().unwrap_or_default().to_owned();
    let cause = || {
        format!(
            "{} in {}: {} {}",
            text(&error["type"]),
            operation.index,
            text(&error["reason"]),
            text(&error["caused_by"]["reason"])
        )
    };
    match result["status"].as_u64().unwrap_or(0) {
        _ if error.is_null() => Verdict::Done,
        // The document has this record already, or a later one.
        409 if operation.is_versioned => Verdict::Done,
        409 | 429 | 500.. => Verdict::Failed(Error::passing(cause())),
        404 if operation.record.record.value.value.is_null() => Verdict::Done,
        400 if !text(&error["type"]).contains("index_") => Verdict::Malformed(Error::new(cause())),
        _ => Verdict::Failed(Error::new(cause())),
    }
}

/// Whatever the policy, it becomes a dead letter where those are wanted.
fn refuse(record: &Received, error: Error, policy: &str, rejects: &mut Rejects) -> Result<()> {
    match (rejects.add(record, error), policy) {
        (Err(error), "warn") => tracing::warn!("skipping {error}"),
        (outcome, "fail") => return outcome,
        _ => {}
    }
    Ok(())
}
