//! What a record asks of its table, and the SQL for that.

use moldau_connect::{Config, Datum, Error, Received, Result};
use moldau_formats::{Field, Kind, Value};

use super::column::Column;
use super::dialect::{Dialect, TableName};

const COORDINATES: [&str; 3] = ["__connect_topic", "__connect_partition", "__connect_offset"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Action {
    Insert,
    Upsert,
    Update,
    Delete,
}

/// What rows need to have in common to share a statement.
#[derive(Clone, PartialEq)]
pub(super) struct Layout {
    pub(super) table: TableName,
    pub(super) action: Action,
    /// Those of the primary key come last.
    pub(super) fields: Vec<Field>,
    pub(super) key_count: usize,
}

/// How records become rows.
pub(super) struct Mapping {
    dialect: Dialect,
    action: Action,
    table_format: String,
    key_mode: &'static str,
    key_names: Vec<String>,
    only: Vec<String>,
    deletes: bool,
    folds_case: bool,
}

impl Mapping {
    pub(super) fn new(config: &Config, dialect: Dialect) -> Result<Self> {
        let action = match config.choice("insert.mode") {
            "upsert" => Action::Upsert,
            "update" => Action::Update,
            _ => Action::Insert,
        };
        let (key_mode, key_names, deletes) =
            (config.choice("pk.mode"), config.list("pk.fields"), config.flag("delete.enabled"));
        if deletes && key_mode != "record_key" {
            return Err(Error::setting(
                "delete.enabled",
                "a tombstone has only its key; set `pk.mode` to record_key",
            ));
        } else if action != Action::Insert && key_mode == "none" {
            return Err(Error::setting(
                "pk.mode",
                "this `insert.mode` needs a primary key; say where that comes from",
            ));
        } else if key_mode == "kafka" && ![0, 3].contains(&key_names.len()) {
            return Err(Error::setting(
                "pk.fields",
                "it needs three names: for the topic, the partition and the offset",
            ));
        }
        let (table_format, only) =
            (config.text("table.name.format").into(), config.list("fields.whitelist"));
        let folds_case =
            dialect == Dialect::Postgres && config.choice("quote.sql.identifiers") == "never";
        Ok(Self { dialect, action, table_format, key_mode, key_names, only, deletes, folds_case })
    }

    /// With a value for each of the layout's fields.
    pub(super) fn row(&self, received: &Received) -> Result<(Layout, Vec<Value>)> {
        let record = &received.record;
        let (action, mut cells) = match record.value.value.is_null() {
            true if self.deletes => (Action::Delete, Vec::new()),
            true => return Err(Error::new("it is a tombstone; set `delete.enabled`, or drop those with the Filter transform")),
            false => (self.action, members(&record.value).ok_or_else(|| {
                Error::new("its value has no fields; choose a converter that reads a struct or a JSON object")
            })?),
        };
        let key = self.key(received, &cells)?;
        cells.retain(|(field, _)| {
            key.iter().all(|it| it.0.name != field.name)
                && (self.only.is_empty() || self.only.contains(&field.name))
        });
        let key_count = key.len();
        let (mut fields, values): (Vec<_>, Vec<_>) = cells.into_iter().chain(key).unzip();
        let mut table = self.table_format.replace("${topic}", &record.topic);
        if self.folds_case {
            fields
                .iter_mut()
                .map(|it| &mut it.name)
                .chain([&mut table])
                .for_each(|it| it.make_ascii_lowercase());
        }
        if fields.is_empty() || fields.iter().any(|it| it.name.is_empty() || it.name.contains('\0'))
        {
            return Err(Error::new(
                "it has no field to write, or one whose name no column can have",
            ));
        }
        Ok((Layout { table: self.dialect.table_named(&table), action, fields, key_count }, values))
    }

    fn key(&self, received: &Received, of_value: &[(Field, Value)]) -> Result<Vec<(Field, Value)>> {
        let (names, key) = (&self.key_names, &received.record.key);
        let candidates = match (self.key_mode, members(key), &names[..]) {
            ("none", ..) => return Ok(Vec::new()),
            ("kafka", ..) => {
                let values = [
                    ((*received.from.topic).into(), Kind::String),
                    (received.from.partition.into(), Kind::Int32),
                    (received.offset.into(), Kind::Int64),
                ];
                let name = |index: usize| names.get(index).map_or(COORDINATES[index], |it| it);
                return Ok(values
                    .into_iter()
                    .enumerate()
                    .map(|(index, (value, kind))| (Field::new(name(index), kind.required()), value))
                    .collect());
            }
            ("record_value", ..) => of_value.to_vec(),
            (_, Some(members), _) => members,
            (_, None, [name]) => vec![(
                field_for(name, key.ty.as_ref().map(|it| it.kind.clone()), &key.value),
                key.value.clone(),
            )],
            (_, None, _) => {
                return Err(Error::setting(
                    "pk.fields",
                    "the key has no fields, so this needs exactly one name",
                ));
            }
        };
        let find = |name: &String| {
            let found = candidates.iter().find(|it| it.0.name == *name).cloned();
            found.ok_or_else(|| {
                Error::setting("pk.fields", format!("the record has no field {name:?}"))
            })
        };
        let chosen = if names.is_empty() {
            candidates.clone()
        } else {
            names.iter().map(find).collect::<Result<_>>()?
        };
        match chosen.iter().find(|it| it.1.is_null()) {
            Some((field, _)) => Err(Error::new(format!(
                "its {} is null, and is part of the primary key",
                field.name
            ))),
            None if chosen.is_empty() => Err(Error::new("its key has no fields")),
            None => Ok(chosen),
        }
    }
}

/// Without a schema, a field's type is guessed from its value.
fn members(datum: &Datum) -> Option<Vec<(Field, Value)>> {
    match (&datum.value, datum.ty.as_ref().map(|it| &it.kind)) {
        (Value::Struct(it), Some(Kind::Struct(ty))) => {
            Some(ty.fields().iter().cloned().zip(it.values().iter().cloned()).collect())
        }
        (Value::Map(entries), _) => Some(
            entries
                .iter()
                .map(|(name, it)| (field_for(&name.to_text(), None, it), it.clone()))
                .collect(),
        ),
        _ => None,
    }
}

fn field_for(name: &str, kind: Option<Kind>, value: &Value) -> Field {
    let guessed = match value {
        Value::Bool(_) => Kind::Bool,
        Value::Int(_) => Kind::Int64,
        Value::Float(_) | Value::Double(_) => Kind::Double,
        Value::Bytes(_) => Kind::Bytes,
        Value::Date(_) => Kind::Date,
        Value::Time(_) => Kind::Time,
        Value::Timestamp(_) => Kind::Timestamp,
        Value::Array(_) | Value::Map(_) | Value::Struct(_) => Kind::Any,
        _ => Kind::String,
    };
    Field::new(name, kind.unwrap_or(guessed).optional())
}

impl Layout {
    fn split<'a, T>(&self, items: &'a [T]) -> (&'a [T], &'a [T]) {
        items.split_at(self.fields.len() - self.key_count)
    }

    pub(super) fn key_of<'a>(&self, values: &'a [Value]) -> &'a [Value] {
        self.split(values).1
    }

    pub(super) fn create_table(&self, dialect: Dialect) -> String {
        let (others, key) = self.split(&self.fields);
        let of_key = key.iter().map(|it| {
            format!("{} {} NOT NULL", dialect.quote(&it.name), dialect.type_for(&it.ty.kind, true))
        });
        let mut parts =
            Vec::from_iter(of_key.chain(others.iter().map(|it| definition(it, dialect))));
        let names = Vec::from_iter(key.iter().map(|it| dialect.quote(&it.name))).join(", ");
        parts.extend((!key.is_empty()).then(|| format!("PRIMARY KEY ({names})")));
        format!("CREATE TABLE IF NOT EXISTS {} ({})", dialect.table(&self.table), parts.join(", "))
    }

    /// The rows that are there have no value for it, so it takes null unless it has a default.
    pub(super) fn add_column(&self, field: &Field, dialect: Dialect) -> String {
        let mut field = field.clone();
        field.ty.is_optional |= default_of(&field, dialect).is_none();
        format!(
            "ALTER TABLE {} ADD COLUMN {}",
            dialect.table(&self.table),
            definition(&field, dialect)
        )
    }

    /// `columns` go with the fields. An update and a deletion are for one row.
    pub(super) fn sql(&self, columns: &[Column], rows: usize, dialect: Dialect) -> String {
        let (table, names) = (
            dialect.table(&self.table),
            Vec::from_iter(columns.iter().map(|it| dialect.quote(&it.name))),
        );
        let marks = |row: usize| {
            Vec::from_iter(columns.iter().enumerate().map(|(index, column)| match dialect {
                Dialect::Postgres => {
                    format!("CAST(${} AS {})", row * columns.len() + index + 1, column.cast)
                }
                _ => "?".into(),
            }))
        };
        let pairs = Vec::from_iter(
            names.iter().zip(marks(0)).map(|(name, mark)| format!("{name} = {mark}")),
        );
        let ((others, key), (changes, conditions)) = (self.split(&names), self.split(&pairs));
        let tuples = Vec::from_iter((0..rows).map(|row| format!("({})", marks(row).join(", "))));
        let insert =
            format!("INSERT INTO {table} ({}) VALUES {}", names.join(", "), tuples.join(", "));
        // With nothing but a key, setting that to itself keeps the statement valid.
        let updated = if others.is_empty() { key } else { others };
        let list =
            |each: fn(&String) -> String| Vec::from_iter(updated.iter().map(each)).join(", ");
        match (self.action, dialect) {
            (Action::Insert, _) => insert,
            (Action::Upsert, Dialect::MySql) => format!(
                "{insert} ON DUPLICATE KEY UPDATE {}",
                list(|it| format!("{it} = VALUES({it})"))
            ),
            (Action::Upsert, _) => format!(
                "{insert} ON CONFLICT ({}) DO UPDATE SET {}",
                key.join(", "),
                list(|it| format!("{it} = excluded.{it}"))
            ),
            (Action::Update, _) => {
                let changes = if others.is_empty() {
                    list(|it| format!("{it} = {it}"))
                } else {
                    changes.join(", ")
                };
                format!("UPDATE {table} SET {changes} WHERE {}", conditions.join(" AND "))
            }
            (Action::Delete, _) => {
                format!("DELETE FROM {table} WHERE {}", conditions.join(" AND "))
            }
        }
    }
}

fn definition(field: &Field, dialect: Dialect) -> String {
    let default = default_of(field, dialect).map_or(String::new(), |it| format!(" DEFAULT {it}"));
    let null = if field.ty.is_optional { "" } else { " NOT NULL" };
    format!(
        "{} {}{default}{null}",
        dialect.quote(&field.name),
        dialect.type_for(&field.ty.kind, false)
    )
}

fn default_of(field: &Field, dialect: Dialect) -> Option<String> {
    match field.default.as_ref()? {
        value @ (Value::Bool(_) | Value::Int(_) | Value::Decimal(_)) => Some(value.to_text()),
        Value::Double(number) if number.is_finite() => Some(number.to_string()),
        // MySQL takes a default for long text only as an expression.
        Value::String(text) if dialect == Dialect::MySql => {
            Some(format!("({})", dialect.literal(text)))
        }
        Value::String(text) => Some(dialect.literal(text)),
        _ => None,
    }
}
