//! Writes records into tables, each delivery in one transaction.

use std::collections::{BTreeMap, HashSet};

use jiff::tz::TimeZone;
use moldau_connect::{
    Config, Connector, Context, Error, Received, Rejects, Result, Roots, Setting, Sink, retrying,
};
use moldau_formats::TimePattern;
use moldau_formats::Value;

use super::CONNECTION;
use super::address::Address;
use super::column::Column;
use super::database::{Database, Failure};
use super::dialect::{Dialect, TableName};
use super::statement::{Action, Layout, Mapping};

/// SQLite's limit, which is the lowest.
const MAX_PARAMETERS: usize = 32_000;
/// Well below what a MySQL server takes in one packet.
const MAX_STATEMENT_BYTES: usize = 2 << 20;

const SETTINGS: &[Setting] = &[
    Setting::choice(
        "insert.mode",
        &["insert", "upsert", "update"],
        "What a record does to its table.",
    ),
    Setting::choice(
        "pk.mode",
        &["none", "kafka", "record_key", "record_value"],
        "Where the primary key comes from.",
    ),
    Setting::list(
        "pk.fields",
        "The primary key's fields. By default, all of the key or the value.",
    ),
    Setting::list("fields.whitelist", "If set, the only other fields to write."),
    Setting::text("table.name.format", "The table. A dot ends the name of its schema.")
        .default("${topic}"),
    Setting::flag("auto.create", "Creates a table that is missing."),
    Setting::flag("auto.evolve", "Adds a column that is missing."),
    Setting::flag("delete.enabled", "A tombstone deletes its key's row."),
    Setting::number("batch.size", 1, "The most rows in one statement.").default("3000"),
    Setting::number(
        "max.retries",
        0,
        "How often a transaction is repeated after an outage, before the task fails.",
    )
    .default("10"),
    Setting::number("retry.backoff.ms", 0, "The first pause before that.").default("3000"),
];

pub(crate) struct JdbcSink {
    config: Config,
    address: Address,
    zone: TimeZone,
    mapping: Mapping,
    /// `None` after a failure.
    database: Option<Database>,
    tables: BTreeMap<TableName, Vec<Column>>,
}

/// Records that follow each other, and share a statement.
struct Group<'a> {
    layout: Layout,
    columns: Vec<Column>,
    rows: Vec<(&'a Received, Vec<Value>)>,
    keys: HashSet<String>,
    bytes: usize,
}

type Refused<'a> = Vec<(&'a Received, Error)>;

impl Connector for JdbcSink {
    const CLASSES: &[&str] = &["io.confluent.connect.jdbc.JdbcSinkConnector"];

    fn settings() -> Vec<Setting> {
        [CONNECTION, SETTINGS].concat()
    }

    fn check(config: &Config, roots: &Roots) -> Result<()> {
        TimePattern::zone(config.text("db.timezone"))
            .map_err(|it| Error::setting("db.timezone", it))?;
        Address::new(config, roots, true).and(Mapping::new(config, Dialect::Postgres)).map(drop)
    }
}

impl Sink for JdbcSink {
    async fn start(Context { config, roots, .. }: Context) -> Result<Self> {
        let (address, zone) =
            (Address::new(&config, &roots, true)?, TimePattern::zone(config.text("db.timezone"))?);
        let database = Database::connect(&address, &config).await?;
        let mapping = Mapping::new(&config, database.dialect())?;
        Ok(Self {
            config,
            address,
            zone,
            mapping,
            database: Some(database),
            tables: BTreeMap::new(),
        })
    }

    async fn put(&mut self, records: &[Received], rejects: &mut Rejects) -> Result<()> {
        let (retries, pause) =
            (self.config.count("max.retries"), self.config.millis("retry.backoff.ms"));
        let is_tolerant = self.config.choice("errors.tolerance") == "all";
        let refused = retrying(retries, pause, async || {
            // A connection that is dropped takes its open transaction with it.
            let mut database = match self.database.take() {
                Some(database) => database,
                None => Database::connect(&self.address, &self.config).await?,
            };
            let (groups, mut refused) =
                self.arrange(&mut database, records).await.inspect_err(|_| self.tables.clear())?;
            database.run("BEGIN").await?;
            for group in &groups {
                write(&mut database, group, &mut refused)
                    .await
                    .map_err(|it| it.within(&group.layout.table))?;
            }
            // Or each restart would write the good records of this delivery once more.
            if refused.is_empty() || is_tolerant {
                database.run("COMMIT").await?;
                self.database = Some(database);
            }
            Ok(refused)
        });
        refused.await?.into_iter().try_for_each(|(record, error)| rejects.add(record, error))
    }
}

impl JdbcSink {
    /// It also creates and alters tables, which MySQL cannot do within a transaction.
    async fn arrange<'a>(
        &mut self,
        database: &mut Database,
        records: &'a [Received],
    ) -> Result<(Vec<Group<'a>>, Refused<'a>)> {
        let (dialect, most) = (database.dialect(), self.config.count("batch.size"));
        let (mut groups, mut refused) = (Vec::<Group<'_>>::new(), Refused::new());
        for record in records {
            let added = async {
                let (layout, values) = self.mapping.row(record).map_err(of_data)?;
                let key = if layout.action == Action::Upsert {
                    format!("{:?}", layout.key_of(&values))
                } else {
                    String::new()
                };
                let group = match groups
                    .last_mut()
                    .filter(|it| it.layout == layout && it.has_room(&key, most))
                {
                    Some(group) => group,
                    None => {
                        let Some(columns) = self.prepare(database, &layout).await? else {
                            return Ok(());
                        };
                        groups.push_mut(Group {
                            layout,
                            columns,
                            rows: Vec::new(),
                            keys: HashSet::new(),
                            bytes: 0,
                        })
                    }
                };
                let each = group.columns.iter().zip(&values).map(|(column, it)| {
                    column.write(it, dialect, &self.zone).map_err(|it| it.within(&column.name))
                });
                group.add(record, key, each.collect::<Result<_>>().map_err(of_data)?);
                Ok::<_, Failure>(())
            };
            match added.await {
                Err(Failure { error, is_of_data: true }) => refused.push((record, error)),
                outcome => outcome?,
            }
        }
        groups.retain(|it| !it.rows.is_empty());
        Ok((groups, refused))
    }

    /// The column for each of the layout's fields. `None` for a deletion from a table that is yet to be created.
    async fn prepare(
        &mut self,
        database: &mut Database,
        layout: &Layout,
    ) -> Result<Option<Vec<Column>>, Failure> {
        let find = |columns: &[Column], name: &str| {
            columns
                .iter()
                .filter(|it| it.name.eq_ignore_ascii_case(name))
                .min_by_key(|it| it.name != name)
                .cloned()
        };
        let (table, dialect) = (&layout.table, database.dialect());
        let mut columns = self.tables.get(table).cloned().unwrap_or_default();
        let mut last_failure = None::<Failure>;
        // Another task may be making the same change, so a failure counts only if it is still needed.
        for attempt in 0..layout.fields.len() + 3 {
            if let Some(found) = layout.fields.iter().map(|it| find(&columns, &it.name)).collect() {
                self.tables.insert(table.clone(), columns);
                return Ok(Some(found));
            }
            let change = match layout.fields.iter().find(|it| find(&columns, &it.name).is_none()) {
                _ if attempt == 0 => None,
                _ if columns.is_empty() && !self.config.flag("auto.create") => {
                    return Err(Error::new(format!(
                        "there is no table {table}; create it, or set `auto.create`"
                    ))
                    .into());
                }
                _ if columns.is_empty() && layout.action == Action::Delete => return Ok(None),
                _ if columns.is_empty() => Some(layout.create_table(dialect)),
                Some(field) if self.config.flag("auto.evolve") => {
                    Some(layout.add_column(field, dialect))
                }
                field => {
                    let name = field.map_or("", |it| &it.name);
                    return Err(of_data(Error::new(format!(
                        "{table} has no column {name:?}; add it, or set `auto.evolve`"
                    ))));
                }
            };
            if let Some(sql) = change {
                last_failure = database.run(&sql).await.err();
            }
            columns = database.columns(table).await?;
        }
        let cause = last_failure
            .map_or(Error::new("a column's name is too long for the database"), |it| it.error);
        Err(cause.within(format_args!("cannot create or alter {table}")).into())
    }
}

fn of_data(error: Error) -> Failure {
    Failure { error, is_of_data: true }
}

impl<'a> Group<'a> {
    /// PostgreSQL refuses an upsert that has one key twice.
    fn has_room(&self, key: &str, most: usize) -> bool {
        let fits =
            self.rows.len() < most && (self.rows.len() + 1) * self.columns.len() <= MAX_PARAMETERS;
        fits && self.bytes < MAX_STATEMENT_BYTES && (key.is_empty() || !self.keys.contains(key))
    }

    fn add(&mut self, record: &'a Received, key: String, values: Vec<Value>) {
        let size = |value: &Value| {
            if let Value::Bytes(it) = value { it.len() } else { value.as_str().map_or(8, str::len) }
        };
        self.bytes += values.iter().map(size).sum::<usize>();
        self.keys.insert(key);
        self.rows.push((record, values));
    }
}

/// If the database refuses a row, it finds out which by writing them one at a time.
async fn write<'a>(
    database: &mut Database,
    group: &Group<'a>,
    refused: &mut Refused<'a>,
) -> Result<()> {
    if try_rows(database, group, &group.rows).await?.is_some() {
        for row in &group.rows {
            refused.extend(
                try_rows(database, group, std::slice::from_ref(row)).await?.map(|it| (row.0, it)),
            );
        }
    }
    Ok(())
}

/// Writes all of the rows, or returns why it has written none.
async fn try_rows(
    database: &mut Database,
    group: &Group<'_>,
    rows: &[(&Received, Vec<Value>)],
) -> Result<Option<Error>> {
    let at_once =
        if matches!(group.layout.action, Action::Insert | Action::Upsert) { rows.len() } else { 1 };
    let (sql, mut refusal) = (group.layout.sql(&group.columns, at_once, database.dialect()), None);
    database.run("SAVEPOINT moldau").await?;
    for chunk in rows.chunks(at_once) {
        match database.execute(&sql, &Vec::from_iter(chunk.iter().flat_map(|it| &it.1))).await {
            Err(Failure { error, is_of_data: true }) => {
                refusal =
                    database.run("ROLLBACK TO SAVEPOINT moldau").await.map(|()| Some(error))?;
                break;
            }
            outcome => outcome?,
        }
    }
    Ok(database.run("RELEASE SAVEPOINT moldau").await.map(|()| refusal)?)
}
