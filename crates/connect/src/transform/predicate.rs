//! Questions about a record, which decide whether a transform applies.

use crate::config::whole_match;
use crate::plugin::names_class;
use crate::{Config, Error, Record, Result, Setting};

pub(crate) type Test = std::sync::Arc<dyn Fn(&Record) -> bool + Send + Sync>;

pub(crate) struct Predicate {
    pub(crate) class: &'static str,
    pub(crate) settings: &'static [Setting],
    pub(crate) make: fn(&Config) -> Result<Test>,
}

pub(crate) static PREDICATES: [Predicate; 3] = [
    Predicate {
        class: "org.apache.kafka.connect.transforms.predicates.HasHeaderKey",
        settings: &[Setting::text("name", "The header's name.").required()],
        make: |config| {
            let name = config.text("name").to_owned();
            Ok(test(move |record| record.headers.iter().any(|it| it.0 == name)))
        },
    },
    Predicate {
        class: "org.apache.kafka.connect.transforms.predicates.RecordIsTombstone",
        settings: &[],
        make: |_| Ok(test(|record| record.value.value.is_null())),
    },
    Predicate {
        class: "org.apache.kafka.connect.transforms.predicates.TopicNameMatches",
        settings: &[
            Setting::text("pattern", "What the whole of the topic's name has to match.").required()
        ],
        make: |config| {
            let pattern = whole_match("pattern", config.text("pattern"))?;
            Ok(test(move |record| pattern.is_match(&record.topic)))
        },
    },
];

fn test(holds: impl Fn(&Record) -> bool + Send + Sync + 'static) -> Test {
    std::sync::Arc::new(holds)
}

impl Predicate {
    pub(crate) fn named(class: &str) -> Result<&'static Self> {
        PREDICATES.iter().find(|it| names_class(class, it.class, "")).ok_or_else(|| {
            Error::new(format!("there is no predicate {class:?}; there are HasHeaderKey, RecordIsTombstone and TopicNameMatches"))
        })
    }
}
