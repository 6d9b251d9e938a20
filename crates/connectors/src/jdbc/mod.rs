//! Tables of PostgreSQL, MySQL, MariaDB and SQLite, behind Confluent's JDBC keys.
//!
//! Only `database` knows the three drivers, and only `dialect` their SQL. Values travel as text, which
//! keeps every digit, and they and the names never become part of a statement unquoted.

mod address;
mod column;
mod database;
mod dialect;
mod row;
mod sink;
mod source;
mod statement;
mod watermark;

use moldau_connect::Setting;

pub(crate) use self::sink::JdbcSink;
pub(crate) use self::source::JdbcSource;

const CONNECTION: &[Setting] = &[
    Setting::text("connection.url", "`jdbc:postgresql://HOST/DB`, `jdbc:mysql://HOST/DB`, `jdbc:mariadb://HOST/DB` or `jdbc:sqlite:PATH`.").required(),
    Setting::text("connection.user", "The user, unless the URL names one."),
    Setting::secret("connection.password", "That user's password."),
    Setting::number("connection.attempts", 1, "How often to try to connect before the task fails.").default("3"),
    Setting::number("connection.backoff.ms", 0, "The first pause between those attempts.").default("10000"),
    Setting::text("db.timezone", "The zone of the times that the database keeps without one.").default("UTC"),
    Setting::choice("quote.sql.identifiers", &["always", "never"], "Names are always quoted; `never` folds their case as PostgreSQL would."),
];
