//! Where the three databases' SQL differs.

use std::fmt;

use jiff::tz::TimeZone;
use moldau_connect::{Error, Result};
use moldau_formats::{Kind, Timestamp};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    Postgres,
    MySql,
    Sqlite,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct TableName {
    /// Empty for the connection's own.
    pub(super) schema: String,
    pub(super) name: String,
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.schema.is_empty() {
            f.write_str(&self.name)
        } else {
            write!(f, "{}.{}", self.schema, self.name)
        }
    }
}

impl Dialect {
    pub(super) fn quote(self, name: &str) -> String {
        let mark = if self == Self::MySql { "`" } else { "\"" };
        format!("{mark}{}{mark}", name.replace(mark, &mark.repeat(2)))
    }

    pub(super) fn table(self, table: &TableName) -> String {
        let parts = [&table.schema, &table.name].into_iter().filter(|it| !it.is_empty());
        Vec::from_iter(parts.map(|it| self.quote(it))).join(".")
    }

    /// A dot ends the schema's name, where there are schemas.
    pub(super) fn table_named(self, text: &str) -> TableName {
        let mut parts =
            text.rsplitn(if self == Self::Sqlite { 1 } else { 3 }, '.').map(String::from);
        TableName {
            name: parts.next().unwrap_or_default(),
            schema: parts.next().unwrap_or_default(),
        }
    }

    /// Gives each one's schema, its name, and TABLE or VIEW.
    pub(super) fn tables_query(self) -> &'static str {
        match self {
            Self::Postgres => {
                "SELECT n.nspname::text, c.relname::text, CASE WHEN c.relkind IN ('v', 'm') THEN 'VIEW' ELSE 'TABLE' END \
                 FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace \
                 WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm') AND NOT c.relispartition AND has_table_privilege(c.oid, 'SELECT') \
                 AND n.nspname <> 'information_schema' AND n.nspname !~ '^pg_'"
            }
            Self::MySql => {
                "SELECT table_schema, table_name, IF(table_type = 'VIEW', 'VIEW', 'TABLE') FROM information_schema.tables \
                 WHERE table_schema = COALESCE(DATABASE(), table_schema) \
                 AND table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')"
            }
            Self::Sqlite => {
                "SELECT '', name, upper(type) FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
            }
        }
    }

    /// Takes a schema and a table. Gives each column's name and type, `y` if it takes null, `y` if it
    /// counts by itself, and the type to cast a parameter to.
    pub(super) fn columns_query(self) -> &'static str {
        match self {
            Self::Postgres => {
                "SELECT a.attname::text, \
                 CASE WHEN t.typtype = 'd' THEN format_type(t.typbasetype, t.typtypmod) ELSE format_type(a.atttypid, a.atttypmod) END, \
                 CASE WHEN a.attnotnull THEN 'n' ELSE 'y' END, \
                 CASE WHEN a.attidentity <> '' OR pg_get_expr(d.adbin, d.adrelid) LIKE 'nextval(%' THEN 'y' ELSE 'n' END, \
                 format_type(a.atttypid, -1) \
                 FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid \
                 LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum \
                 WHERE a.attrelid = to_regclass(CASE WHEN $1 = '' THEN '' ELSE quote_ident($1) || '.' END || quote_ident($2)) \
                 AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum"
            }
            Self::MySql => {
                "SELECT column_name, column_type, IF(is_nullable = 'YES', 'y', 'n'), IF(extra LIKE '%auto_increment%', 'y', 'n'), '' \
                 FROM information_schema.columns WHERE table_schema = COALESCE(NULLIF(?, ''), DATABASE()) AND table_name = ? \
                 ORDER BY ordinal_position"
            }
            Self::Sqlite => {
                "SELECT name, type, iif(\"notnull\" OR pk, 'n', 'y'), iif(pk AND upper(type) = 'INTEGER', 'y', 'n'), '' \
                 FROM pragma_table_info(?2) WHERE ?1 = ''"
            }
        }
    }

    /// Gives the database's time, in UTC or with its offset.
    pub(super) fn now_query(self) -> &'static str {
        match self {
            Self::Postgres => "SELECT CURRENT_TIMESTAMP::text",
            Self::MySql => "SELECT CAST(UTC_TIMESTAMP(6) AS CHAR)",
            Self::Sqlite => "SELECT datetime('now')",
        }
    }

    /// An expression that sorts as the times in `column` do, and compares with a [`moment`](Self::moment).
    pub(super) fn comparable_time(self, column: &str) -> String {
        match self {
            Self::Sqlite => format!(
                "(strftime('%Y-%m-%d %H:%M:%f', iif(typeof({column}) = 'integer', {column} / 86400000.0 + 2440587.5, {column})) || '000')"
            ),
            _ => column.into(),
        }
    }

    /// As the database reads it, without quotes.
    pub(super) fn moment(self, at: Timestamp, zone: &TimeZone) -> Result<String> {
        let local = jiff::Timestamp::from_nanosecond(at.nanos())
            .map_err(Error::new)?
            .to_zoned_datetime(zone.clone());
        // PostgreSQL heeds the offset for a column with a zone, and drops it for one without.
        Ok(local
            .strftime(if self == Self::Postgres { "%F %T.%6f%:z" } else { "%F %T.%6f" })
            .to_string())
    }

    pub(super) fn type_for(self, kind: &Kind, is_key: bool) -> String {
        let names = match kind {
            Kind::Decimal { precision, scale } => {
                return match self {
                    Self::Postgres => format!("NUMERIC({precision},{scale})"),
                    Self::MySql => format!("DECIMAL({},{scale})", precision.min(&65)),
                    // With TEXT in its type, SQLite does not turn a number into a double.
                    Self::Sqlite => format!("DECIMAL_TEXT({precision},{scale})"),
                };
            }
            Kind::Bool => ["BOOLEAN"; 3],
            Kind::Int8 => ["SMALLINT", "TINYINT", "INTEGER"],
            Kind::Int16 => ["SMALLINT", "SMALLINT", "INTEGER"],
            Kind::Int32 => ["INT", "INT", "INTEGER"],
            Kind::Int64 => ["BIGINT", "BIGINT", "INTEGER"],
            Kind::Float => ["REAL", "FLOAT", "REAL"],
            Kind::Double => ["DOUBLE PRECISION", "DOUBLE", "REAL"],
            Kind::String if is_key => ["TEXT", "VARCHAR(255) COLLATE utf8mb4_bin", "TEXT"],
            Kind::String => ["TEXT", "LONGTEXT CHARACTER SET utf8mb4", "TEXT"],
            Kind::Bytes if is_key => ["BYTEA", "VARBINARY(1024)", "BLOB"],
            Kind::Bytes => ["BYTEA", "LONGBLOB", "BLOB"],
            Kind::Date => ["DATE"; 3],
            Kind::Time => ["TIME", "TIME(6)", "TIME"],
            Kind::Timestamp => ["TIMESTAMP", "DATETIME(6)", "TIMESTAMP"],
            _ => ["JSONB", "JSON", "TEXT"],
        };
        names[self as usize].into()
    }

    /// A string as a literal, whichever way the server treats backslashes.
    pub(super) fn literal(self, text: &str) -> String {
        match self {
            Self::MySql if text.contains('\\') => {
                format!("(CONVERT(x'{}' USING utf8mb4))", hex(text.as_bytes()))
            }
            Self::Postgres => format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''")),
            _ => format!("'{}'", text.replace('\'', "''")),
        }
    }
}

pub(super) fn hex(bytes: &[u8]) -> String {
    bytes
        .iter()
        .flat_map(|it| [it >> 4, it & 15])
        .filter_map(|it| char::from_digit(it.into(), 16))
        .collect()
}
