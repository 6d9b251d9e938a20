//! Polls tables, or one query, for new rows.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::tz::TimeZone;
use moldau_connect::{
    Batch, Config, Connector, Context, Error, Record, Result, Roots, Setting, Source,
};
use moldau_formats::TimePattern;
use moldau_formats::{Timestamp, Value};
use serde_json::{Value as Json, json};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::CONNECTION;
use super::address::Address;
use super::column::read_time;
use super::database::{Database, Piece};
use super::dialect::TableName;
use super::row::Shape;
use super::watermark::{Tracking, Watermark};

/// The runtime gets its turn so often, while a query is slow.
const PATIENCE: Duration = Duration::from_millis(200);

const SETTINGS: &[Setting] = &[
    Setting::choice(
        "mode",
        &["bulk", "incrementing", "timestamp", "timestamp+incrementing"],
        "Which rows count as new.",
    )
    .required(),
    Setting::text(
        "topic.prefix",
        "What comes before a table's name in its topic's. With `query`, the topic.",
    ),
    Setting::list("table.whitelist", "The tables, with or without their schemas. By default, all."),
    Setting::list("table.blacklist", "The tables to leave out."),
    Setting::list(
        "table.include.list",
        "In place of the first, regular expressions for `SCHEMA.TABLE` or `TABLE`.",
    ),
    Setting::list("table.exclude.list", "The same for the second."),
    Setting::list("table.types", "TABLE, VIEW or both.").default("TABLE"),
    Setting::text("schema.pattern", "The only schema to look in."),
    Setting::text("catalog.pattern", "The same, as MySQL calls it."),
    Setting::text("query", "A SELECT to run in place of reading tables."),
    Setting::text("query.suffix", "What is appended to each statement, such as a LIMIT."),
    Setting::text(
        "incrementing.column.name",
        "A column that only grows. By default, the one that counts by itself.",
    ),
    Setting::list(
        "timestamp.column.name",
        "The time of a row's last change; of several, the first that is not null.",
    ),
    Setting::number(
        "timestamp.initial",
        -1,
        "Where to start, in milliseconds since 1970; -1 is now.",
    )
    .at_most(i64::MAX),
    Setting::number(
        "timestamp.delay.interval.ms",
        0,
        "How old a row must be, so that slower transactions have ended.",
    )
    .default("0"),
    Setting::flag("validate.non.null", "Refuses such columns if they take null.").default("true"),
    Setting::number("poll.interval.ms", 1, "The pause between two rounds over the tables.")
        .default("5000"),
    Setting::number("table.poll.interval.ms", 1, "How often to look for new tables.")
        .default("60000"),
    Setting::number("batch.max.rows", 1, "The most rows that are taken at once.")
        .at_most(1_000_000)
        .default("1000"),
    Setting::choice(
        "numeric.mapping",
        &["none", "precision_only", "best_fit", "best_fit_eager_double"],
        "Which decimals become integers or doubles.",
    ),
    Setting::choice(
        "timestamp.granularity",
        &[
            "connect_logical",
            "micros_long",
            "nanos_long",
            "nanos_string",
            "nanos_iso_datetime_string",
        ],
        "What a timestamp becomes. Converters write the default in milliseconds.",
    ),
];

pub(crate) struct JdbcSource {
    cx: Context,
    address: Address,
    zone: TimeZone,
    /// `None` while a scan has it, or after a failure.
    database: Option<Database>,
    /// `None` stands for the query.
    progress: BTreeMap<Option<TableName>, Progress>,
    listed_at: Option<Instant>,
    /// What is left of this round.
    waiting: Vec<Option<TableName>>,
    scan: Option<Scan>,
}

struct Progress {
    partition: Json,
    topic: Arc<str>,
    mark: Watermark,
    shape: Option<Shape>,
}

/// One query's rows, which arrive only as fast as they are taken.
struct Scan {
    table: Option<TableName>,
    tracking: Tracking,
    pieces: mpsc::Receiver<Piece>,
    reader: JoinSet<Result<Database>>,
    last: Watermark,
}

impl Connector for JdbcSource {
    const CLASSES: &[&str] = &["io.confluent.connect.jdbc.JdbcSourceConnector"];

    fn settings() -> Vec<Setting> {
        [CONNECTION, SETTINGS].concat()
    }

    fn check(config: &Config, roots: &Roots) -> Result<()> {
        let is_sqlite = matches!(Address::new(config, roots, false)?, Address::Sqlite(_));
        TimePattern::zone(config.text("db.timezone"))
            .map_err(|it| Error::setting("db.timezone", it))?;
        _ = (config.patterns("table.include.list")?, config.patterns("table.exclude.list")?);
        let (is_set, mode) = (|key: &str| config.get(key).is_some(), config.choice("mode"));
        let (key, problem) = if mode.contains("timestamp")
            && config.list("timestamp.column.name").is_empty()
        {
            ("timestamp.column.name", "this mode needs it")
        } else if is_set("query")
            && ["table.whitelist", "table.include.list"].into_iter().any(is_set)
        {
            ("query", "set either this or a list of tables")
        } else if mode == "timestamp" && is_limiting(config.text("query.suffix")) {
            (
                "query.suffix",
                "a limit would lose the other rows of its last timestamp; use the mode timestamp+incrementing",
            )
        } else if is_set("query") && !is_set("topic.prefix") {
            ("topic.prefix", "with `query` it is the topic, and has to be set")
        } else if is_sqlite
            && (query(config).is_some_and(|it| it.contains(';'))
                || config.text("query.suffix").contains(';'))
        {
            // A second statement could attach a file outside the roots.
            ("query", "for SQLite it cannot have a semicolon; write char(59)")
        } else {
            return Ok(());
        };
        Err(Error::setting(key, problem))
    }

    fn most_tasks(config: &Config) -> usize {
        let listed = config.list("table.whitelist").len();
        if config.get("query").is_some() {
            1
        } else {
            Some(listed).filter(|it| *it > 0).unwrap_or(usize::MAX)
        }
    }
}

fn is_limiting(suffix: &str) -> bool {
    suffix
        .split_whitespace()
        .any(|word| ["LIMIT", "FETCH"].iter().any(|it| word.eq_ignore_ascii_case(it)))
}

fn query(config: &Config) -> Option<&str> {
    config.get("query").map(|it| it.trim_end_matches([';', ' ', '\n']))
}

impl Source for JdbcSource {
    fn topics(config: &Config) -> Option<Vec<String>> {
        let prefix = config.text("topic.prefix");
        let names = if query(config).is_some() {
            vec![String::new()]
        } else {
            config.list("table.whitelist")
        };
        // What comes before a dot may be a schema, or a part of the table's name.
        let endings = names.iter().flat_map(|name| {
            [0].into_iter().chain(name.match_indices('.').map(|it| it.0 + 1)).map(|it| &name[it..])
        });
        let topics = Vec::from_iter(endings.map(|it| topic(prefix, it)));
        Some(topics).filter(|it| !it.is_empty() && config.get("table.include.list").is_none())
    }

    fn can_resume(config: &Config) -> bool {
        config.choice("mode").contains("incrementing")
    }

    fn check_offset(_: &Json, offset: &Json) -> Result<()> {
        let is_sound = Watermark::from_offset(offset) != Watermark::default();
        is_sound.then_some(()).ok_or_else(|| {
            Error::new("an offset has the number `incrementing`, `timestamp`, or both")
        })
    }

    async fn start(cx: Context) -> Result<Self> {
        let (address, zone) = (
            Address::new(&cx.config, &cx.roots, false)?,
            TimePattern::zone(cx.config.text("db.timezone"))?,
        );
        let database = Some(Database::connect(&address, &cx.config).await?);
        Ok(Self {
            cx,
            address,
            zone,
            database,
            progress: BTreeMap::new(),
            listed_at: None,
            waiting: Vec::new(),
            scan: None,
        })
    }

    async fn poll(&mut self, batch: &mut Batch) -> Result<Duration> {
        let scan = match self.scan.take() {
            Some(scan) => Some(scan),
            None => self.begin(batch).await?,
        };
        if let Some(scan) = scan {
            self.scan = self.take_rows(scan, batch).await?;
        }
        let is_done = self.scan.is_none() && self.waiting.is_empty();
        Ok(if is_done { self.cx.config.millis("poll.interval.ms") } else { Duration::ZERO })
    }
}

/// Characters that a topic cannot have become underscores.
fn topic(prefix: &str, table: &str) -> String {
    format!(
        "{prefix}{}",
        table.replace(|it: char| !it.is_ascii_alphanumeric() && !"._-".contains(it), "_")
    )
}

impl JdbcSource {
    /// `None` if this task has no table.
    async fn begin(&mut self, batch: &mut Batch) -> Result<Option<Scan>> {
        let (mut database, now) = self.database_and_its_time().await?;
        if self.waiting.is_empty() {
            self.list_tables(&mut database, now, batch).await?;
            self.waiting = self.progress.keys().rev().cloned().collect();
        }
        let (config, dialect) = (&self.cx.config, database.dialect());
        let Some(table) = self.waiting.pop() else {
            self.database = Some(database);
            return Ok(None);
        };
        let (source, columns) = match &table {
            Some(table) => (dialect.table(table), database.columns(table).await?),
            None => (format!("({}\n)", query(config).unwrap_or_default()), Vec::new()),
        };
        let tracking = Tracking::new(config, dialect, &columns).map_err(|it| it.within(&source))?;
        // In whole seconds, or a column that has no fractions could still get rows with a time that is done.
        let until = (now.millis() - config.count("timestamp.delay.interval.ms") as i64)
            .div_euclid(1000)
            * 1000;
        let last = self.progress[&table].mark;
        let sql =
            tracking.query(&source, last, Timestamp::from_millis(until), dialect, &self.zone)?;
        let (sql, mut reader) = (format!("{sql} {}", config.text("query.suffix")), JoinSet::new());
        let (sender, pieces) = mpsc::channel(config.count("batch.max.rows"));
        reader.spawn(async move {
            database
                .stream(&sql, &columns, &sender)
                .await
                .map(|()| database)
                .map_err(|it| it.within(source))
        });
        Ok(Some(Scan { table, tracking, pieces, reader, last }))
    }

    /// The question also shows whether the connection has outlasted the pause.
    async fn database_and_its_time(&mut self) -> Result<(Database, Timestamp)> {
        let ask = async |mut database: Database| {
            let rows = database.texts(database.dialect().now_query(), &[]).await?;
            Result::<_>::Ok((
                database,
                read_time(rows.iter().flatten().next().map_or("", |it| it), &TimeZone::UTC)?,
            ))
        };
        if let Some(database) = self.database.take()
            && let Ok(both) = ask(database).await
        {
            return Ok(both);
        }
        ask(Database::connect(&self.address, &self.cx.config).await?).await
    }

    async fn list_tables(
        &mut self,
        database: &mut Database,
        now: Timestamp,
        batch: &mut Batch,
    ) -> Result<()> {
        let config = &self.cx.config;
        if self.listed_at.is_some_and(|at| at.elapsed() < config.millis("table.poll.interval.ms")) {
            return Ok(());
        }
        let tables = match query(config) {
            Some(_) => vec![None],
            None => chosen_tables(config, database)
                .await?
                .into_iter()
                .filter(|it| self.cx.is_mine(&it.to_string()))
                .map(Some)
                .collect(),
        };
        self.progress.retain(|it, _| tables.contains(it));
        for table in tables {
            let name = table.as_ref().map_or("", |it| &it.name);
            let partition = table.as_ref().map_or(
                json!({"query": "query"}),
                |it| json!({"protocol": "1", "table": it.to_string()}),
            );
            let (topic, stored) = (
                topic(config.text("topic.prefix"), name).into(),
                self.cx.offset(&partition).or(self.cx.offset(&json!({"table": name}))),
            );
            self.progress.entry(table).or_insert_with(|| {
                let time = config
                    .number("timestamp.initial")
                    .map(|it| if it < 0 { now } else { Timestamp::from_millis(it) });
                let mark = stored.map_or(Watermark { time, id: None }, Watermark::from_offset);
                // Or "now" would move with each restart.
                time.filter(|_| stored.is_none())
                    .inspect(|_| batch.reach(&partition, mark.to_offset()));
                Progress { partition, topic, mark, shape: None }
            });
        }
        self.listed_at = Some(Instant::now());
        Ok(())
    }

    /// Returns the scan unless it has ended.
    async fn take_rows(&mut self, mut scan: Scan, batch: &mut Batch) -> Result<Option<Scan>> {
        let (config, progress) =
            (&self.cx.config, self.progress.get_mut(&scan.table).expect("listed before its scan"));
        let (before, mut has_ended) = (progress.mark, false);
        let marks =
            usize::from(scan.tracking.time.is_some()) + usize::from(scan.tracking.id.is_some());
        for _ in 0..config.count("batch.max.rows") {
            match tokio::time::timeout(PATIENCE, scan.pieces.recv()).await {
                Ok(Some(Piece::Columns(mut columns))) => {
                    columns.truncate(columns.len().saturating_sub(marks));
                    progress.shape = Some(Shape::new(
                        config,
                        scan.table.as_ref().map(|it| &*it.name),
                        columns,
                        progress.shape.take(),
                    ));
                }
                Ok(Some(Piece::Row(mut cells))) => {
                    let mark = read_mark(&scan.tracking, &mut cells, &self.zone)?;
                    let shape = progress.shape.as_mut().expect("the columns come first");
                    batch.push(Record::new(&progress.topic, shape.read(cells, &self.zone)?));
                    // Without an id, a time is done only when a later one has come.
                    progress.mark = if mark.id.is_some() {
                        mark
                    } else if mark != scan.last {
                        scan.last
                    } else {
                        progress.mark
                    };
                    scan.last = mark;
                }
                Ok(None) => {
                    self.database = scan
                        .reader
                        .join_next()
                        .await
                        .transpose()
                        .map_err(Error::new)?
                        .transpose()?;
                    (progress.mark, has_ended) = (scan.last, true);
                    break;
                }
                Err(_) => break,
            }
        }
        if progress.mark != before && marks > 0 {
            batch.reach(&progress.partition, progress.mark.to_offset());
        }
        Ok((!has_ended).then_some(scan))
    }
}

/// Takes it off the row's end.
fn read_mark(tracking: &Tracking, cells: &mut Vec<Value>, zone: &TimeZone) -> Result<Watermark> {
    let mut take = |expression: &Option<String>| {
        expression.as_ref().and_then(|_| cells.pop()).map(|it| it.to_text())
    };
    let whole = |text: String| {
        text.parse().map_err(|_| {
            Error::setting("incrementing.column.name", format!("{text:?} is no whole number"))
        })
    };
    let id = take(&tracking.id).map(whole).transpose()?;
    Ok(Watermark { time: take(&tracking.time).map(|it| read_time(&it, zone)).transpose()?, id })
}

async fn chosen_tables(config: &Config, database: &mut Database) -> Result<Vec<TableName>> {
    let (include, exclude) =
        (config.patterns("table.include.list")?, config.patterns("table.exclude.list")?);
    let (listed, barred, types) = (
        config.list("table.whitelist"),
        config.list("table.blacklist"),
        config.list("table.types"),
    );
    let is_named = |table: &TableName, name: &str| {
        name == table.name || format!(".{name}").ends_with(&format!(".{table}"))
    };
    let takes_all = listed.is_empty() && config.get("table.include.list").is_none();
    let schema = config.get("schema.pattern").or(config
        .get("catalog.pattern")
        .filter(|_| database.dialect() == super::dialect::Dialect::MySql));
    let rows = database.texts(database.dialect().tables_query(), &[]).await?.into_iter();
    let rows = rows.filter(|row| {
        types.iter().any(|it| it.eq_ignore_ascii_case(&row[2]))
            && schema.is_none_or(|it| it == row[0])
    });
    let mut tables =
        Vec::from_iter(rows.map(|row| TableName { schema: row[0].clone(), name: row[1].clone() }));
    if let Some(missing) = listed.iter().find(|name| !tables.iter().any(|it| is_named(it, name))) {
        return Err(Error::setting(
            "table.whitelist",
            format!(
                "there is no table {missing:?} that this user may read; a view needs `table.types`"
            ),
        ));
    }
    tables.retain(|table| {
        let is_in = |list: &[String], matches: &dyn Fn(&str) -> bool| {
            list.iter().any(|it| is_named(table, it))
                || matches(&table.name)
                || matches(&table.to_string())
        };
        (takes_all || is_in(&listed, &include)) && !is_in(&barred, &exclude)
    });
    Ok(tables)
}
