//! All that statements have created: the table in the command topic.
//!
//! A key is `source/NAME`, `type/NAME`, `query/ID`, `property/KEY` or `counter/queries`. Its value is
//! `{"version": 1, "entry": …}`. A query is stored as its text with all that the text refers to, so it
//! is planned in the same way whatever has changed since.

use std::collections::BTreeMap;
use std::sync::Arc;

use imbl::OrdMap;
use moldau_client::consumer::ConsumedRecord;
use moldau_expr::Type;
use moldau_service::{Change, Rows};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::properties::Properties;
use crate::source::Source;

const VERSION: u64 = 1;

#[derive(Clone, Default)]
pub(crate) struct Catalog {
    pub(crate) sources: OrdMap<String, Arc<Source>>,
    pub(crate) queries: OrdMap<String, Arc<StoredQuery>>,
    pub(crate) types: Arc<BTreeMap<String, Type>>,
    /// From ALTER SYSTEM.
    pub(crate) properties: Properties,
    /// No two queries ever get the same.
    pub(crate) next_number: u64,
    /// The key of a record that a later release has written. Nothing may be changed then.
    pub(crate) unreadable: Option<String>,
    pub(crate) sequence_number: i64,
}

/// A persistent query.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredQuery {
    pub(crate) id: String,
    /// Part of the names of its group and its topics.
    pub(crate) number: u64,
    pub(crate) kind: QueryKind,
    pub(crate) text: String,
    pub(crate) variables: BTreeMap<String, String>,
    pub(crate) types: BTreeMap<String, Type>,
    pub(crate) properties: Properties,
    pub(crate) sources: Vec<Arc<Source>>,
    pub(crate) sink: Arc<Source>,
    pub(crate) is_paused: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum QueryKind {
    /// It ends with its sink.
    Create,
    Insert,
    /// It keeps a SOURCE TABLE ready for pull queries, and writes nothing.
    Materialize,
}

/// `None` deletes.
#[derive(Clone)]
pub(crate) enum Edit {
    Source(String, Option<Arc<Source>>),
    Query(String, Option<Arc<StoredQuery>>),
    Type(String, Option<Type>),
    Property(String, String),
    NextNumber(u64),
}

impl Catalog {
    pub(crate) fn edit(&mut self, edit: Edit) {
        fn set<T: Clone>(map: &mut OrdMap<String, T>, name: String, entry: Option<T>) {
            _ = match entry {
                Some(entry) => map.insert(name, entry),
                None => map.remove(&name),
            };
        }
        match edit {
            Edit::Source(name, source) => set(&mut self.sources, name, source),
            Edit::Query(id, query) => set(&mut self.queries, id, query),
            Edit::Type(name, Some(ty)) => _ = Arc::make_mut(&mut self.types).insert(name, ty),
            Edit::Type(name, None) => _ = Arc::make_mut(&mut self.types).remove(&name),
            Edit::Property(key, value) => self.properties.insert(key, value),
            Edit::NextNumber(number) => self.next_number = number,
        }
    }

    /// The one whose state has the rows of this table, or that this stream was created with.
    pub(crate) fn maker_of(&self, source: &str) -> Option<&Arc<StoredQuery>> {
        self.queries.values().find(|it| it.sink.name == source && it.kind != QueryKind::Insert)
    }

    pub(crate) fn readers_of(&self, source: &str) -> impl Iterator<Item = &Arc<StoredQuery>> {
        self.queries.values().filter(move |it| {
            it.kind != QueryKind::Materialize && it.sources.iter().any(|it| it.name == source)
        })
    }
}

impl Edit {
    pub(crate) fn to_change(&self) -> Change {
        let (kind, name, entry) = match self {
            Self::Source(name, source) => ("source", &**name, json!(source)),
            Self::Query(id, query) => ("query", &**id, json!(query)),
            Self::Type(name, ty) => ("type", &**name, json!(ty)),
            Self::Property(key, value) => ("property", &**key, json!(value)),
            Self::NextNumber(number) => ("counter", "queries", json!(number)),
        };
        let value = (!entry.is_null())
            .then(|| json!({"version": VERSION, "entry": entry}).to_string().into());
        Change { key: format!("{kind}/{name}").into(), value }
    }

    fn read(key: &str, value: Option<&[u8]>) -> Option<Self> {
        fn typed<T: DeserializeOwned>(entry: Value) -> Option<T> {
            serde_json::from_value(entry).ok()
        }
        let entry = match value {
            Some(bytes) => serde_json::from_slice::<Value>(bytes)
                .ok()
                .filter(|it| it["version"] == VERSION)?
                .get_mut("entry")?
                .take(),
            None => Value::Null,
        };
        let (kind, name) = key.split_once('/')?;
        Some(match kind {
            "source" => Self::Source(name.into(), typed(entry)?),
            "query" => Self::Query(name.into(), typed(entry)?),
            "type" => Self::Type(name.into(), typed(entry)?),
            "property" => Self::Property(name.into(), typed(entry)?),
            "counter" => Self::NextNumber(typed(entry)?),
            _ => return None,
        })
    }
}

impl Rows for Catalog {
    fn apply(&mut self, record: ConsumedRecord<'_>) {
        let key = String::from_utf8_lossy(record.key().unwrap_or_default());
        self.sequence_number = record.offset();
        match Edit::read(&key, record.value()) {
            Some(edit) => {
                self.unreadable.take_if(|it| *it == key);
                self.edit(edit);
            }
            None => {
                tracing::error!(
                    "the command topic's record {key:?} is damaged, or a later release has written it"
                );
                self.unreadable = Some(key.into());
            }
        }
    }
}
