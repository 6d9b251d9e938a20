//! Kafka's single message transforms, and the predicates that guard them.

mod cast;
mod fields;
mod headers;
mod members;
mod predicate;
mod routing;
mod time;

use moldau_client::TopicPartition;
use moldau_formats::serializers::Part;

pub(crate) use self::predicate::{PREDICATES, Predicate, Test};
use crate::{Config, Error, Record, Result, Setting};

const PACKAGE: &str = "org.apache.kafka.connect.transforms.";

/// Where a sink's record was read.
pub(crate) type Origin<'a> = Option<(&'a TopicPartition, i64)>;
/// Returns whether the record goes on.
pub(crate) type Step = Box<dyn Fn(&mut Record, Origin<'_>) -> Result<bool> + Send + Sync>;

/// One kind of transform.
pub(crate) struct Transform {
    name: &'static str,
    pub(crate) settings: &'static [Setting],
    make: Make,
}

enum Make {
    OfRecord(fn(&Config) -> Result<Step>),
    /// Its class ends in `$Key` or `$Value`.
    OfPart(fn(&Config, Part) -> Result<Step>),
}

const FILTER: Transform = Transform {
    name: "Filter",
    settings: &[],
    make: Make::OfRecord(|_| Ok(Box::new(|_, _| Ok(false)))),
};

pub(crate) static TRANSFORMS: [Transform; 16] = [
    cast::CAST,
    headers::DROP_HEADERS,
    fields::EXTRACT_FIELD,
    FILTER,
    fields::FLATTEN,
    headers::HEADER_FROM,
    fields::HOIST_FIELD,
    fields::INSERT_FIELD,
    headers::INSERT_HEADER,
    cast::MASK_FIELD,
    routing::REGEX_ROUTER,
    fields::REPLACE_FIELD,
    fields::SET_SCHEMA_METADATA,
    time::TIMESTAMP_CONVERTER,
    routing::TIMESTAMP_ROUTER,
    fields::VALUE_TO_KEY,
];

/// A transform with its settings, in a connector's chain.
pub(crate) struct Link {
    pub(crate) alias: String,
    pub(crate) class: String,
    pub(crate) step: Step,
    /// With the answer at which the step applies.
    pub(crate) guard: Option<(Test, bool)>,
}

impl Transform {
    /// With the part that its name has.
    pub(crate) fn named(class: &str) -> Result<(&'static Self, Option<Part>)> {
        let short = class.strip_prefix(PACKAGE).unwrap_or(class);
        let (name, part) = short.split_once('$').unwrap_or((short, ""));
        let part =
            [Part::Key, Part::Value].into_iter().find(|it| it.name().eq_ignore_ascii_case(part));
        let found = TRANSFORMS.iter().find(|it| it.name.eq_ignore_ascii_case(name));
        found.map(|it| (it, part)).ok_or_else(|| {
            let names = Vec::from_iter(TRANSFORMS.iter().map(|it| it.name)).join(", ");
            Error::new(format!("there is no transform {class:?}; there are {names}"))
        })
    }

    pub(crate) fn classes(&self) -> Vec<String> {
        let endings: &[&str] =
            if matches!(self.make, Make::OfPart(_)) { &["$Key", "$Value"] } else { &[""] };
        endings.iter().map(|it| format!("{PACKAGE}{}{it}", self.name)).collect()
    }

    pub(crate) fn reroutes(&self) -> bool {
        self.name.ends_with("Router")
    }

    pub(crate) fn make(&self, config: &Config, part: Option<Part>) -> Result<Step> {
        match (&self.make, part) {
            (Make::OfRecord(make), _) => make(config),
            (Make::OfPart(make), Some(part)) => make(config, part),
            (Make::OfPart(_), None) => {
                Err(Error::new(format!("write {0}$Key or {0}$Value", self.name)))
            }
        }
    }
}

impl Link {
    #[inline]
    pub(crate) fn apply(&self, record: &mut Record, origin: Origin<'_>) -> Result<bool> {
        match &self.guard {
            Some((test, wanted)) if test(record) != *wanted => Ok(true),
            _ => (self.step)(record, origin)
                .map_err(|it| it.within(format_args!("the transform {}", self.alias))),
        }
    }
}

/// A step that replaces a key or a value, and lets null pass.
fn replacing(
    part: Part,
    change: impl Fn(crate::Datum) -> Result<crate::Datum> + Send + Sync + 'static,
) -> Result<Step> {
    Ok(Box::new(move |record, _| {
        let datum = record.part(part);
        if !datum.value.is_null() {
            *datum = change(std::mem::take(datum))?;
        }
        Ok(true)
    }))
}

#[cfg(test)]
mod tests;
