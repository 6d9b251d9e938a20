//! Where bytes become records, and records become bytes.

use std::sync::Arc;

use moldau_client::consumer::ConsumedRecord;
use moldau_client::producer::{self, RecordHeader, partition_for_key};

use super::node::{Child, Made, typed};
use super::{Context, Make, Processor, Scope};
use crate::window::MAX_TIME;
use crate::{Error, Format, Header, Item, Record, Result};

/// The most that a header's lengths take in a batch.
const HEADER_OVERHEAD: usize = 10;

pub(crate) type Timestamps<K, V> = Arc<dyn Fn(&Record<K, V>) -> Result<i64> + Send + Sync>;
/// From a record and the number of partitions.
pub(crate) type Route<K, V> = Arc<dyn Fn(&K, &V, i32) -> i32 + Send + Sync>;

/// A record of an input topic.
pub(crate) struct Incoming<'a> {
    pub(crate) offset: i64,
    pub(crate) timestamp: i64,
    pub(crate) key: Option<&'a [u8]>,
    pub(crate) value: Option<&'a [u8]>,
    pub(crate) headers: Vec<Header>,
}

impl<'a> From<ConsumedRecord<'a>> for Incoming<'a> {
    #[inline]
    fn from(it: ConsumedRecord<'a>) -> Self {
        let headers = it
            .headers()
            .map(|it| (String::from_utf8_lossy(it.key).into(), it.value.map(Vec::from)));
        Self {
            offset: it.offset(),
            timestamp: it.timestamp(),
            key: it.key(),
            value: it.value(),
            headers: headers.collect(),
        }
    }
}

/// A record is read before its turn, since its turn depends on its timestamp.
pub(crate) trait Origin {
    fn load(&mut self, topic: &str, record: &Incoming<'_>) -> Result<i64>;
    fn forward(&mut self, scope: &mut Scope) -> Result<()>;
}

struct Source<K, V> {
    keys: Format<K>,
    values: Format<V>,
    timestamps: Option<Timestamps<K, V>>,
    loaded: Option<Record<K, V>>,
    children: Vec<Child<K, V>>,
}

pub(crate) fn source<K: Item, V: Item>(
    keys: Format<K>,
    values: Format<V>,
    timestamps: Option<Timestamps<K, V>>,
) -> Make {
    Arc::new(move |_, _, children| {
        let (keys, values, timestamps) = (keys.clone(), values.clone(), timestamps.clone());
        Ok(Made::Source(Box::new(Source {
            keys,
            values,
            timestamps,
            loaded: None,
            children: typed(children),
        })))
    })
}

impl<K: Item, V: Item> Origin for Source<K, V> {
    fn load(&mut self, topic: &str, raw: &Incoming<'_>) -> Result<i64> {
        let mut record = Record {
            key: self.keys.read(topic, raw.key).map_err(|it| it.within("its key"))?,
            value: self.values.read(topic, raw.value).map_err(|it| it.within("its value"))?,
            timestamp: raw.timestamp,
            headers: raw.headers.clone(),
        };
        if let Some(extract) = &self.timestamps {
            record.timestamp = extract(&record)?;
        }
        Ok(self.loaded.insert(checked(record)?).timestamp)
    }

    fn forward(&mut self, scope: &mut Scope) -> Result<()> {
        let mut cx = Context { scope, children: &self.children };
        self.loaded.take().map_or(Ok(()), |record| cx.forward(record))
    }
}

#[inline]
fn checked<K, V>(record: Record<K, V>) -> Result<Record<K, V>> {
    match record.timestamp {
        0..=MAX_TIME => Ok(record),
        time => {
            Err(Error::new(format!("its timestamp is {time}; it must be milliseconds since 1970")))
        }
    }
}

pub(crate) struct Sink<K, V> {
    topic: String,
    formats: (Format<K>, Format<V>),
    route: Option<Route<K, V>>,
    /// Records with a null key have to meet too.
    is_internal: bool,
    partition_count: Option<i32>,
    buffers: (Vec<u8>, Vec<u8>),
}

impl<K, V> Sink<K, V> {
    pub(crate) fn new(
        topic: String,
        is_internal: bool,
        formats: (Format<K>, Format<V>),
        route: Option<Route<K, V>>,
    ) -> Self {
        Self {
            topic,
            formats,
            route,
            is_internal,
            partition_count: None,
            buffers: Default::default(),
        }
    }
}

impl<K: Item, V: Item> Processor<K, V> for Sink<K, V> {
    type Key = ();
    type Value = ();

    fn process(&mut self, record: Record<K, V>, cx: &mut Context<'_, (), ()>) -> Result<()> {
        let (record, environment) = (checked(record)?, &cx.scope.environment);
        let key = self.formats.0.write(&self.topic, &record.key, &mut self.buffers.0)?;
        let value = self.formats.1.write(&self.topic, &record.value, &mut self.buffers.1)?;
        let mut count = || match self.partition_count {
            Some(count) => Ok(count),
            None => environment
                .output
                .partition_count(&self.topic)
                .map(|it| *self.partition_count.insert(it)),
        };
        let mut out = producer::Record::to(&self.topic).timestamp(record.timestamp);
        out.partition = match (&self.route, key, self.formats.0.window_bytes) {
            (Some(route), ..) => {
                Some(within(count()?, |count| route(&record.key, &record.value, count))?)
            }
            (None, None, _) => self.is_internal.then_some(0),
            (None, Some(_), 0) => None,
            (None, Some(key), window) => {
                Some(partition_for_key(&key[..key.len() - window], count()?))
            }
        };
        (out.key, out.value, out.headers) =
            (key.map(Into::into), value.map(Into::into), borrowed(&record.headers));
        let length = |it: Option<&[u8]>| it.map_or(0, <[u8]>::len);
        let headers =
            record.headers.iter().map(|it| HEADER_OVERHEAD + it.0.len() + length(it.1.as_deref()));
        let size = length(key) + length(value) + headers.sum::<usize>();
        if size > environment.config.max_record_bytes() {
            return Err(Error::new(format!(
                "a record has {size} bytes; raise `producer.max_request_size`"
            )));
        }
        environment.output.send(out)
    }
}

fn within(count: i32, choose: impl FnOnce(i32) -> i32) -> Result<i32> {
    match choose(count) {
        chosen if (0..count).contains(&chosen) => Ok(chosen),
        chosen => {
            Err(Error::new(format!("the partition {chosen} was chosen, and there are {count}")))
        }
    }
}

pub(crate) fn borrowed(headers: &[Header]) -> Vec<RecordHeader<'_>> {
    headers
        .iter()
        .map(|(name, value)| RecordHeader {
            name: name.into(),
            value: value.as_deref().map(Into::into),
        })
        .collect()
}
