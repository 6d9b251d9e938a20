//! Lets a service that nobody uses leave the brokers alone.

use std::sync::Arc;

/// Tells, without a request, whether a topic may exist. By default any may.
#[derive(Clone, Default)]
pub struct TopicHint(Option<Arc<Finder>>);

type Finder = dyn Fn(&str) -> bool + Send + Sync;

impl TopicHint {
    /// From a broker in the same process, which may be a moment behind.
    pub fn new(has_topic: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(has_topic)))
    }

    /// Whether it is worth asking the brokers.
    pub fn may_exist(&self, topic: &str) -> bool {
        self.0.as_ref().is_none_or(|has_topic| has_topic(topic))
    }
}
