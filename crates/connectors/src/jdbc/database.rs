//! One connection, whichever the driver.

use std::time::Duration;

use futures_util::TryStreamExt;
use moldau_connect::{Config, Error, Result, retrying};
use moldau_formats::{Kind, Value};
use sqlx::{
    AssertSqlSafe, Column as _, ColumnIndex, Connection, Decode, MySqlConnection, PgConnection,
    Row, SqliteConnection, TypeInfo, ValueRef,
};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::address::Address;
use super::column::Column;
use super::dialect::{Dialect, TableName};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// A server that has vanished closes no connection.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(240);

pub(super) enum Database {
    Postgres(PgConnection),
    MySql(MySqlConnection),
    Sqlite(SqliteConnection),
}

/// What a [`Database::stream`] sends: the columns before the first row, and each row as text or bytes.
pub(super) enum Piece {
    Columns(Vec<Column>),
    Row(Vec<Value>),
}

/// Why a statement has failed.
pub(super) struct Failure {
    pub(super) error: Error,
    /// A value or a constraint is at fault, and not the statement.
    pub(super) is_of_data: bool,
}

/// The drivers share traits, but their bounds would be longer than the code.
macro_rules! with_connection {
    ($database:expr, $connection:ident => $work:expr) => {
        match $database {
            Database::Postgres($connection) => $work,
            Database::MySql($connection) => $work,
            Database::Sqlite($connection) => $work,
        }
    };
}

impl Database {
    pub(super) async fn connect(address: &Address, config: &Config) -> Result<Self> {
        let attempt = async || {
            let connecting = async {
                Ok::<_, Failure>(match address {
                    Address::Postgres(it) => Self::Postgres(PgConnection::connect_with(it).await?),
                    Address::MySql(it) => Self::MySql(MySqlConnection::connect_with(it).await?),
                    Address::Sqlite(it) => Self::Sqlite(SqliteConnection::connect_with(it).await?),
                })
            };
            within(CONNECT_TIMEOUT, connecting)
                .await
                .map_err(|it| it.error.within("cannot connect to the database"))
        };
        let mut database = retrying(
            config.count("connection.attempts") - 1,
            config.millis("connection.backoff.ms"),
            attempt,
        )
        .await?;
        if database.dialect() == Dialect::Postgres {
            database
                .texts("SELECT set_config('TimeZone', $1, false)", &[config.text("db.timezone")])
                .await?;
        }
        Ok(database)
    }

    pub(super) fn dialect(&self) -> Dialect {
        match self {
            Self::Postgres(_) => Dialect::Postgres,
            Self::MySql(_) => Dialect::MySql,
            Self::Sqlite(_) => Dialect::Sqlite,
        }
    }

    /// For a statement that cannot be prepared.
    pub(super) async fn run(&mut self, sql: &str) -> Result<(), Failure> {
        let statement = || sqlx::raw_sql(AssertSqlSafe(sql));
        within(SILENCE_TIMEOUT, async {
            Ok(with_connection!(self, it => statement().execute(it).await.map(drop))?)
        })
        .await
    }

    /// `values` are null, text, bytes, integers or doubles.
    pub(super) async fn execute(&mut self, sql: &str, values: &[&Value]) -> Result<(), Failure> {
        let work = async {
            with_connection!(self, it => {
                let query = values.iter().fold(sqlx::query(AssertSqlSafe(sql)), |query, value| match value {
                    Value::Int(number) => query.bind(number),
                    Value::Double(number) => query.bind(number),
                    Value::Bytes(bytes) => query.bind(bytes),
                    other => query.bind(other.as_str()),
                });
                Ok(query.execute(it).await.map(drop)?)
            })
        };
        within(SILENCE_TIMEOUT, work).await
    }

    /// For a query all of whose columns are text. Null is empty.
    pub(super) async fn texts(&mut self, sql: &str, values: &[&str]) -> Result<Vec<Vec<String>>> {
        let work = async {
            with_connection!(self, it => {
                let query = values.iter().fold(sqlx::query(AssertSqlSafe(sql)), |query, value| query.bind(*value));
                let rows = query.fetch_all(it).await?;
                let texts = rows.iter().map(|row| (0..row.len()).map(|index| Ok(row.try_get_unchecked::<Option<String>, _>(index)?.unwrap_or_default())).collect());
                texts.collect()
            })
        };
        Ok(within(SILENCE_TIMEOUT, work).await?)
    }

    /// None if there is no such table.
    pub(super) async fn columns(&mut self, table: &TableName) -> Result<Vec<Column>> {
        let dialect = self.dialect();
        let rows = self.texts(dialect.columns_query(), &[&table.schema, &table.name]).await?;
        Ok(rows
            .iter()
            .map(|it| {
                Column::new(dialect, &it[0], &it[1], it[2] == "y", it[3] == "y").cast_as(&it[4])
            })
            .collect())
    }

    /// `known` describes the columns better than a result does.
    pub(super) async fn stream(
        &mut self,
        sql: &str,
        known: &[Column],
        out: &mpsc::Sender<Piece>,
    ) -> Result<()> {
        let (dialect, mut columns) = (self.dialect(), None);
        with_connection!(self, it => {
            let mut rows = sqlx::raw_sql(AssertSqlSafe(sql)).fetch(it);
            while let Some(row) = within(SILENCE_TIMEOUT, async { Ok(rows.try_next().await?) }).await? {
                let columns = match &columns {
                    Some(columns) => columns,
                    None => {
                        let described = describe(&row, dialect, known);
                        _ = out.send(Piece::Columns(described.clone())).await;
                        columns.insert(described)
                    }
                };
                out.send(Piece::Row(cells(&row, columns)?)).await.map_err(Error::new)?;
            }
        });
        Ok(())
    }
}

fn describe<R: Row>(row: &R, dialect: Dialect, known: &[Column]) -> Vec<Column>
where
    usize: ColumnIndex<R>,
{
    let each = row.columns().iter().enumerate().map(|(index, column)| {
        // SQLite knows the type of an expression only from its value.
        let of_value = row
            .try_get_raw(index)
            .ok()
            .filter(|_| column.type_info().is_null())
            .map(|it| it.type_info().name().to_owned());
        let guessed = || {
            Column::new(
                dialect,
                column.name(),
                of_value.as_deref().unwrap_or(column.type_info().name()),
                true,
                false,
            )
        };
        known.iter().find(|it| it.name == column.name()).cloned().unwrap_or_else(guessed)
    });
    each.collect()
}

fn cells<'r, R: Row>(row: &'r R, columns: &[Column]) -> Result<Vec<Value>>
where
    usize: ColumnIndex<R>,
    String: Decode<'r, R::Database>,
    Vec<u8>: Decode<'r, R::Database>,
    f64: Decode<'r, R::Database>,
{
    let each = columns.iter().enumerate().map(|(index, column)| {
        let cell = match column.kind {
            Kind::Bytes => row
                .try_get_unchecked::<Option<_>, _>(index)
                .map(|it| it.map_or(Value::Null, Value::Bytes)),
            Kind::Double => row.try_get_unchecked::<Option<f64>, _>(index).map(Value::from),
            _ => row.try_get_unchecked::<Option<String>, _>(index).map(Value::from),
        };
        cell.map_err(|it| Error::new(it).within(&column.name))
    });
    each.collect()
}

async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    let silent =
        |_| Err(Error::passing(format!("the database has not answered for {limit:?}")).into());
    timeout(limit, work).await.unwrap_or_else(silent)
}

impl From<sqlx::Error> for Failure {
    fn from(cause: sqlx::Error) -> Self {
        let sqlx::Error::Database(refusal) = &cause else {
            let is_passing = matches!(
                cause,
                sqlx::Error::Io(_) | sqlx::Error::Protocol(_) | sqlx::Error::WorkerCrashed
            );
            return if is_passing { Error::passing(cause) } else { Error::new(cause) }.into();
        };
        let code = refusal.code().unwrap_or_default();
        // An SQLSTATE has five characters, and its first two are its class. SQLite has numbers.
        let (is_passing, is_of_data) = match code.parse::<u16>().map(|it| it % 256) {
            Ok(number) if code.len() < 5 => {
                ([5, 6].contains(&number), [18, 19, 20].contains(&number))
            }
            _ => {
                let is_in = |classes: &[&str]| classes.iter().any(|it| code.starts_with(it));
                (
                    is_in(&["08", "40", "53", "57", "70"]),
                    is_in(&["22", "23", "01", "54"])
                        || refusal.kind() != sqlx::error::ErrorKind::Other,
                )
            }
        };
        let message = refusal.message();
        Self {
            error: if is_passing { Error::passing(message) } else { Error::new(message) },
            is_of_data,
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, is_of_data: false }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}
