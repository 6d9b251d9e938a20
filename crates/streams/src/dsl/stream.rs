//! A stream, and the steps that need no store.

use std::marker::PhantomData;
use std::sync::Arc;

use super::{Builder, Side};
use crate::processor::{self, Context, Processor, Route, Setup, Sink};
use crate::state::{Store, StoreId};
use crate::topology::{Role, Topic};
use crate::{Data, Format, Item, Record, Result};

/// Records that each stand for themselves. Any number of steps can follow one stream.
#[derive(Clone)]
pub struct Stream<K, V> {
    pub(super) builder: Builder,
    pub(super) nodes: Vec<usize>,
    /// `None` where a step has changed the type, so that its default holds.
    pub(super) keys: Option<Format<K>>,
    pub(super) values: Option<Format<V>>,
    /// The keys may no longer be in their partitions.
    pub(super) is_rekeyed: bool,
    pub(super) next: Choices,
}

/// For the next step that has state.
#[derive(Clone, Default)]
pub(super) struct Choices {
    pub(super) name: Option<String>,
    pub(super) is_in_memory: bool,
}

impl Choices {
    pub(super) fn name_for(&self, builder: &Builder, kind: &str) -> String {
        self.name.clone().unwrap_or_else(|| builder.number(kind))
    }

    pub(super) fn place<K: Item, V: Item>(&self, store: Store<K, V>) -> Store<K, V> {
        if self.is_in_memory { store.in_memory() } else { store }
    }
}

/// A processor that is one function.
pub(super) struct Function<F, K2, V2>(F, PhantomData<(K2, V2)>);

pub(super) fn function<K, V, K2, V2, F>(it: F) -> Function<F, K2, V2>
where
    F: FnMut(Record<K, V>, &mut Context<'_, K2, V2>) -> Result<()>,
{
    Function(it, PhantomData)
}

impl<K, V, K2: Item, V2: Item, F> Processor<K, V> for Function<F, K2, V2>
where
    F: FnMut(Record<K, V>, &mut Context<'_, K2, V2>) -> Result<()> + 'static,
{
    type Key = K2;
    type Value = V2;

    #[inline]
    fn process(&mut self, record: Record<K, V>, cx: &mut Context<'_, K2, V2>) -> Result<()> {
        (self.0)(record, cx)
    }
}

impl<K: Item, V: Item> Stream<K, V> {
    /// The records for which `keep` holds.
    pub fn filter(&self, keep: impl Fn(&K, &V) -> bool + Send + Sync + 'static) -> Self {
        let kept = self.value_step("filter", move |it, cx| {
            if keep(&it.key, &it.value) { cx.forward(it) } else { Ok(()) }
        });
        Self { values: self.values.clone(), ..kept }
    }

    /// The same records, each of which `look` sees first.
    pub fn peek(&self, look: impl Fn(&K, &V) + Send + Sync + 'static) -> Self {
        let seen = self.value_step("peek", move |it, cx| {
            look(&it.key, &it.value);
            cx.forward(it)
        });
        Self { values: self.values.clone(), ..seen }
    }

    /// With new keys and values. A join or an aggregate that follows repartitions them.
    pub fn map<K2: Item, V2: Item>(
        &self,
        each: impl Fn(K, V) -> (K2, V2) + Send + Sync + 'static,
    ) -> Stream<K2, V2> {
        self.step("map", move |it, cx| cx.forward(it.map(&each)))
    }

    /// With new values, in the same partitions.
    pub fn map_values<V2: Item>(
        &self,
        each: impl Fn(V) -> V2 + Send + Sync + 'static,
    ) -> Stream<K, V2> {
        self.value_step("map values", move |it, cx| {
            cx.forward(it.map_value(|_, value| each(value)))
        })
    }

    /// The same with the key to look at, and with errors for [`Config::on_failure`](crate::Config::on_failure).
    pub fn try_map_values<V2: Item>(
        &self,
        each: impl Fn(&K, V) -> Result<V2> + Send + Sync + 'static,
    ) -> Stream<K, V2> {
        self.value_step("map values", move |it, cx| {
            let (value, rest) = it.split();
            let value = each(&rest.key, value)?;
            cx.forward(rest.map_value(|_, ()| value))
        })
    }

    /// Any number of records for each. An `Option` makes it filter and map at once.
    pub fn flat_map<K2: Item, V2: Item, I>(
        &self,
        each: impl Fn(K, V) -> I + Send + Sync + 'static,
    ) -> Stream<K2, V2>
    where
        I: IntoIterator<Item = (K2, V2)>,
    {
        self.step("flat map", move |it, cx| {
            let (all, rest) = it.map(|key, value| ((), each(key, value))).split();
            all.into_iter().try_for_each(|(key, value)| cx.forward(rest.sibling(key, value)))
        })
    }

    /// Any number of values for each, under its key.
    pub fn flat_map_values<I>(
        &self,
        each: impl Fn(V) -> I + Send + Sync + 'static,
    ) -> Stream<K, I::Item>
    where
        I: IntoIterator<Item: Item>,
    {
        self.value_step("flat map values", move |it, cx| {
            let (value, rest) = it.split();
            each(value)
                .into_iter()
                .try_for_each(|value| cx.forward(rest.sibling(rest.key.clone(), value)))
        })
    }

    /// With new keys.
    pub fn select_key<K2: Item>(
        &self,
        key: impl Fn(&K, &V) -> K2 + Send + Sync + 'static,
    ) -> Stream<K2, V> {
        let rekeyed = self.step("select key", move |it, cx| {
            cx.forward(it.map(|old, value| (key(&old, &value), value)))
        });
        Stream { values: self.values.clone(), ..rekeyed }
    }

    /// Sends each record to the one stream whose index `choose` returns, or past the last to none.
    pub fn branch<const N: usize>(
        &self,
        choose: impl Fn(&K, &V) -> usize + Send + Sync + 'static,
    ) -> [Self; N] {
        let names: [String; N] = std::array::from_fn(|index| format!("branch {index}"));
        let targets = names.clone();
        let fork = self.value_step("branch", move |it, cx| {
            targets.get(choose(&it.key, &it.value)).map_or(Ok(()), |name| cx.forward_to(name, it))
        });
        names.map(|name| Self {
            values: self.values.clone(),
            ..fork.value_step(&name, |it, cx| cx.forward(it))
        })
    }

    /// The records of both, in the order of their timestamps. It is also how a processor gets two parents.
    pub fn merge(&self, other: &Self) -> Self {
        let others = other.nodes.iter().filter(|_| self.builder.is(&other.builder));
        let nodes = self.nodes.iter().chain(others).copied().collect();
        Self { nodes, is_rekeyed: self.is_rekeyed || other.is_rekeyed, ..self.clone() }
    }

    /// Passes the records through a [`Processor`], which `make` makes for each task. It may change
    /// the keys, so a join or an aggregate that follows repartitions. It does not repartition first.
    pub fn process<P: Processor<K, V>>(
        &self,
        name: &str,
        stores: &[StoreId],
        make: impl Fn(&mut Setup<'_>) -> Result<P> + Send + Sync + 'static,
    ) -> Stream<P::Key, P::Value> {
        let node = self.builder.add(
            name,
            Role::Processor,
            &self.nodes,
            stores,
            processor::processor(make),
        );
        Stream { is_rekeyed: true, ..Stream::after(&self.builder, node) }
    }

    /// The same for a processor that leaves each record in the partition of its key.
    pub fn process_values<P: Processor<K, V, Key = K>>(
        &self,
        name: &str,
        stores: &[StoreId],
        make: impl Fn(&mut Setup<'_>) -> Result<P> + Send + Sync + 'static,
    ) -> Stream<K, P::Value> {
        Stream {
            keys: self.keys.clone(),
            is_rekeyed: self.is_rekeyed,
            ..self.process(name, stores, make)
        }
    }

    /// For the stores, repartition topics and sinks that follow.
    #[must_use]
    pub fn with_formats(&self, keys: Format<K>, values: Format<V>) -> Self {
        Self { keys: Some(keys), values: Some(values), ..self.clone() }
    }

    /// Names the store and the repartition topic of the step that follows directly.
    #[must_use]
    pub fn named(&self, name: &str) -> Self {
        Self { next: Choices { name: Some(name.into()), ..self.next }, ..self.clone() }
    }

    /// Keeps that step's stores in memory.
    #[must_use]
    pub fn in_memory(&self) -> Self {
        Self { next: Choices { is_in_memory: true, ..self.next.clone() }, ..self.clone() }
    }

    pub(super) fn after(builder: &Builder, node: usize) -> Self {
        let (builder, next) = (builder.clone(), Choices::default());
        Self { builder, nodes: vec![node], keys: None, values: None, is_rekeyed: false, next }
    }

    pub(super) fn step<K2: Item, V2: Item>(
        &self,
        name: &str,
        each: impl Fn(Record<K, V>, &mut Context<'_, K2, V2>) -> Result<()> + Send + Sync + 'static,
    ) -> Stream<K2, V2> {
        let each = Arc::new(each);
        self.process(name, &[], move |_| {
            let each = Arc::clone(&each);
            Ok(function(move |record, cx| each(record, cx)))
        })
    }

    pub(super) fn value_step<V2: Item>(
        &self,
        name: &str,
        each: impl Fn(Record<K, V>, &mut Context<'_, K, V2>) -> Result<()> + Send + Sync + 'static,
    ) -> Stream<K, V2> {
        Stream { keys: self.keys.clone(), is_rekeyed: self.is_rekeyed, ..self.step(name, each) }
    }

    /// Both as one stream, with their inputs held to the same number of partitions.
    pub(super) fn beside<R: Item>(&self, right: &Stream<K, R>) -> Stream<K, Side<V, R>> {
        let left =
            self.value_step("left", |it, cx| cx.forward(it.map_value(|_, it| Side::Left(it))));
        let both = left.merge(
            &right.value_step("right", |it, cx| cx.forward(it.map_value(|_, it| Side::Right(it)))),
        );
        self.builder.edit(|graph| graph.copartitioned.push(both.nodes.clone()));
        both
    }

    fn sink(&self, topic: Topic, formats: (Format<K>, Format<V>), route: Option<Route<K, V>>) {
        let (own, is_internal) = (topic.clone(), matches!(topic, Topic::Repartition(_)));
        let make = processor::processor(move |setup| {
            Ok(Sink::new(
                own.name(&setup.config().application_id),
                is_internal,
                formats.clone(),
                route.clone(),
            ))
        });
        self.builder.add(&topic.name(""), Role::Sink(topic), &self.nodes, &[], make);
    }

    pub(super) fn through(
        &self,
        name: &str,
        formats: (Format<K>, Format<V>),
        route: Option<Route<K, V>>,
    ) -> Self {
        self.sink(Topic::Repartition(name.into()), formats.clone(), route);
        self.builder.source(Topic::Repartition(name.into()), formats, None)
    }
}

impl<K: Data, V: Item> Stream<K, V> {
    pub(super) fn key_format(&self) -> Format<K> {
        self.keys.clone().unwrap_or_else(K::format)
    }
}

impl<K: Data, V: Data> Stream<K, V> {
    /// Writes to a topic. Keys go to the partitions that Java's producer would choose.
    pub fn to(&self, topic: &str) {
        self.sink(Topic::External(topic.into()), self.formats(), None);
    }

    /// The same to the partition that `route` picks, given how many there are.
    pub fn to_partitions(
        &self,
        topic: &str,
        route: impl Fn(&K, &V, i32) -> i32 + Send + Sync + 'static,
    ) {
        self.sink(Topic::External(topic.into()), self.formats(), Some(Arc::new(route)));
    }

    /// Sends each record to its key's partition of an internal topic. That has `partitions`, or else as
    /// many as the topics that it is joined with, or as this stream's input.
    pub fn repartition(&self, partitions: Option<i32>) -> Self {
        let name = self.next.name_for(&self.builder, "stream");
        let chosen = partitions.map(|count| (Topic::Repartition(name.clone()), count));
        self.builder.edit(|graph| graph.partition_counts.extend(chosen));
        self.through(&name, self.formats(), None)
    }

    pub(super) fn formats(&self) -> (Format<K>, Format<V>) {
        (self.key_format(), self.values.clone().unwrap_or_else(V::format))
    }

    pub(super) fn in_key_partitions(&self, name: &str) -> Self {
        if self.is_rekeyed { self.through(name, self.formats(), None) } else { self.clone() }
    }
}
