//! Where a topology begins and ends.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use super::{Stream, Table};
use crate::processor::{self, Make, Timestamps};
use crate::state::{Store, StoreId};
use crate::topology::{Graph, Node, Role, Topic};
use crate::{Data, Error, Format, Item, Record, Result, Topology};

/// Collects the steps of a topology. Mistakes are reported by [`build`](Self::build).
#[derive(Clone, Default)]
pub struct Builder(Rc<RefCell<Draft>>);

#[derive(Default)]
struct Draft {
    graph: Graph,
    numbered: usize,
    mistake: Option<Error>,
}

/// A topic to read, and how. A topic's name converts into one with the defaults.
#[derive(Clone)]
pub struct Source<K, V> {
    topic: String,
    keys: Format<K>,
    values: Format<V>,
    timestamps: Option<Timestamps<K, V>>,
}

/// A table of which every instance has the whole, so that a stream can look up any key in it.
///
/// It is loaded before the tasks start, and then follows its topic regardless of event time.
#[derive(Clone)]
pub struct GlobalTable<K, V>(pub(super) Store<K, V>);

impl<K: Data, V: Data> From<&str> for Source<K, V> {
    fn from(topic: &str) -> Self {
        Self::new(topic, K::format(), V::format())
    }
}

impl<K: Item, V: Item> Source<K, V> {
    /// With these formats, which the stream passes on to its stores and sinks.
    pub fn new(topic: &str, keys: Format<K>, values: Format<V>) -> Self {
        Self { topic: topic.into(), keys, values, timestamps: None }
    }

    /// Takes event time from the record's contents. An error counts as an unreadable record.
    #[must_use]
    pub fn timestamps(
        self,
        extract: impl Fn(&Record<K, V>) -> Result<i64> + Send + Sync + 'static,
    ) -> Self {
        Self { timestamps: Some(Arc::new(extract)), ..self }
    }
}

impl<K: Item, V: Item> GlobalTable<K, V> {
    /// For queries, and for [processors](crate::processor::Setup::global).
    pub fn store(&self) -> Store<K, V> {
        self.0.clone()
    }
}

impl Builder {
    /// An empty one.
    pub fn new() -> Self {
        Self::default()
    }

    /// Each record of a topic.
    pub fn stream<K: Data, V: Data>(&self, topic: &str) -> Stream<K, V> {
        self.stream_from(topic.into())
    }

    /// The same with other formats or timestamps.
    pub fn stream_from<K: Item, V: Item>(&self, source: Source<K, V>) -> Stream<K, V> {
        let Source { topic, keys, values, timestamps } = source;
        self.source(Topic::External(topic), (keys, values), timestamps)
    }

    /// The latest value of each key of a topic. A null value deletes its key. Its store is named after
    /// the topic. For other formats or timestamps, use [`Stream::to_table`].
    pub fn table<K: Data, V: Data>(&self, topic: &str) -> Table<K, V> {
        self.stream::<K, Option<V>>(topic).named(topic).to_table()
    }

    /// The same, whole on every instance, and on disk.
    pub fn global_table<K: Data, V: Data>(&self, topic: &str) -> GlobalTable<K, V> {
        self.global_table_in(topic, Store::key_value(topic))
    }

    /// The same in this store, whose formats must be the topic's.
    pub fn global_table_in<K: Item, V: Item>(
        &self,
        topic: &str,
        store: Store<K, V>,
    ) -> GlobalTable<K, V> {
        if store.declaration().shape.is_some() {
            self.refuse(Error::invalid("a global table needs a key-value store"));
        }
        let store = store.declaring(|it| it.global_topic = Some(topic.into()));
        self.edit(|graph| graph.globals.push(store.id()));
        GlobalTable(store)
    }

    /// The steps so far.
    pub fn build(&self) -> Result<Topology> {
        let draft = self.0.borrow();
        draft.mistake.clone().map_or_else(|| Topology::new(draft.graph.clone()), Err)
    }

    pub(super) fn source<K: Item, V: Item>(
        &self,
        topic: Topic,
        (keys, values): (Format<K>, Format<V>),
        timestamps: Option<Timestamps<K, V>>,
    ) -> Stream<K, V> {
        let make = processor::source(keys.clone(), values.clone(), timestamps);
        let node = self.add(&topic.name(""), Role::Source(topic), &[], &[], make);
        Stream::after(self, node).with_formats(keys, values)
    }

    pub(super) fn add(
        &self,
        name: &str,
        role: Role,
        parents: &[usize],
        stores: &[StoreId],
        make: Make,
    ) -> usize {
        self.edit(|graph| {
            graph.nodes.push(Node {
                name: name.into(),
                role,
                parents: parents.into(),
                stores: stores.into(),
                make,
            });
            graph.nodes.len() - 1
        })
    }

    pub(super) fn edit<T>(&self, change: impl FnOnce(&mut Graph) -> T) -> T {
        change(&mut self.0.borrow_mut().graph)
    }

    /// Only steps with state are counted, so adding a filter renames nothing.
    pub(super) fn number(&self, kind: &str) -> String {
        let numbered = &mut self.0.borrow_mut().numbered;
        *numbered += 1;
        format!("{kind}-{numbered}")
    }

    pub(super) fn refuse(&self, mistake: Error) {
        self.0.borrow_mut().mistake.get_or_insert(mistake);
    }

    /// Whether steps of the two can be combined. If not, that is noted.
    pub(super) fn is(&self, other: &Self) -> bool {
        let is_same = Rc::ptr_eq(&self.0, &other.0);
        if !is_same {
            self.refuse(Error::invalid("steps of two builders are combined; make all with one"));
        }
        is_same
    }
}
