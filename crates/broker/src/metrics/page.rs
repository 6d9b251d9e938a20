//! The answer to one scrape, as it is put together.

use std::fmt;
use std::time::Duration;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet, prometheus_text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

/// A family without samples still shows its name and its help.
#[derive(Debug, Default)]
pub(super) struct Page(Vec<Family>);

#[derive(Debug)]
pub(super) struct Family {
    name: &'static str,
    help: &'static str,
    kind: MetricType,
    samples: Vec<(Vec<(&'static str, String)>, Value)>,
}

#[derive(Debug)]
pub(super) enum Value {
    Whole(u64),
    Real(f64),
    /// Each upper bound, with the count above the bound before it.
    Buckets {
        sum: f64,
        buckets: Vec<(f64, u64)>,
    },
}

macro_rules! values {
    ($($type:ty => $convert:expr;)*) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                $convert(value)
            }
        }
    )*};
}

values! {
    u64 => Value::Whole;
    usize => |count| Value::Whole(count as u64);
    i64 => |count: i64| Value::Whole(count.max(0) as u64);
    bool => |is_so: bool| Value::Whole(is_so.into());
    Duration => |time: Duration| Value::Real(time.as_secs_f64());
}

impl Page {
    /// Its name gains `_total`.
    pub(super) fn counter(&mut self, name: &'static str, help: &'static str) -> &mut Family {
        self.family(name, help, MetricType::Counter)
    }

    pub(super) fn gauge(&mut self, name: &'static str, help: &'static str) -> &mut Family {
        self.family(name, help, MetricType::Gauge)
    }

    pub(super) fn histogram(&mut self, name: &'static str, help: &'static str) -> &mut Family {
        self.family(name, help, MetricType::Histogram)
    }

    fn family(&mut self, name: &'static str, help: &'static str, kind: MetricType) -> &mut Family {
        self.0.push_mut(Family { name, help, kind, samples: Vec::new() })
    }

    pub(super) fn into_text(self) -> String {
        let (mut registry, mut text) = (Registry::default(), String::new());
        registry.register_collector(Box::new(self));
        prometheus_text::encode(&mut text, &registry).expect("a string takes whatever is written");
        text
    }
}

impl Family {
    pub(super) fn set(&mut self, value: impl Into<Value>) {
        self.add(&[], value);
    }

    /// For what cannot always be measured.
    pub(super) fn set_if_known(&mut self, value: Option<impl Into<Value>>) {
        value.into_iter().for_each(|value| self.set(value));
    }

    pub(super) fn add(
        &mut self,
        labels: &[(&'static str, &dyn fmt::Display)],
        value: impl Into<Value>,
    ) {
        let labels = labels.iter().map(|&(key, text)| (key, text.to_string()));
        self.samples.push((labels.collect(), value.into()));
    }
}

impl Collector for Page {
    fn encode(&self, mut page: DescriptorEncoder) -> fmt::Result {
        for Family { name, help, kind, samples } in &self.0 {
            let mut family = page.encode_descriptor(name, help, None, *kind)?;
            for (labels, value) in samples {
                let mut sample = family.encode_family(labels)?;
                match (kind, value) {
                    (_, Value::Buckets { sum, buckets }) => {
                        let count = buckets.iter().map(|(_, count)| count).sum();
                        sample.encode_histogram::<NoLabelSet>(*sum, count, buckets, None)
                    }
                    (MetricType::Counter, Value::Whole(count)) => {
                        sample.encode_counter::<NoLabelSet, _, f64>(count, None)
                    }
                    (MetricType::Counter, Value::Real(count)) => {
                        sample.encode_counter::<NoLabelSet, _, f64>(count, None)
                    }
                    (_, Value::Whole(level)) => sample.encode_gauge(level),
                    (_, Value::Real(level)) => sample.encode_gauge(level),
                }?;
            }
        }
        Ok(())
    }
}
