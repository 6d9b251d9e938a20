//! What a case says of the sources and the topics at its end.

use moldau_expr::Parser;
use moldau_formats::serializers::Part;
use regex_lite::Regex;

use super::records::schema_in;
use super::rehearsal::Rehearsal;
use super::{Json, Verdict};
use crate::codec::{Codec, type_of};
use crate::source::{Encoding, Source, list_columns};
use crate::syntax::columns;
use crate::world::World;

/// Of the internal topics of Kafka Streams, which have other names here.
const JAVA_PREFIX: &str = "_confluent-ksql-";

/// Holds if nothing is expected.
fn same(what: &str, expected: Option<String>, actual: impl ToString) -> Verdict {
    let actual = actual.to_string();
    expected
        .filter(|it| !it.eq_ignore_ascii_case(&actual))
        .map_or(Ok(()), |it| Err(format!("expected the {what} {it}, and found {actual}")))
}

fn listed(all: &Json, key: &str) -> String {
    Vec::from_iter(all.list(key).iter().map(|it| it.0.to_text())).join(",")
}

fn features(encoding: &Encoding) -> &'static str {
    encoding.wraps.map_or("", |wraps| if wraps { "WRAP_SINGLES" } else { "UNWRAP_SINGLES" })
}

impl Rehearsal<'_> {
    pub(super) fn check_post(&self) -> Verdict {
        let post = self.case.test.at("post");
        for expected in post.list("sources") {
            let name = expected.text("name").unwrap_or_default();
            let source = self
                .catalog
                .sources
                .get(&name)
                .ok_or_else(|| format!("there is no source {name}"))?;
            check_source(&expected, source).map_err(|it| format!("the source {name}: {it}"))?;
        }
        for expected in post.at("topics").list("topics") {
            let name = expected.text("name").unwrap_or_default();
            if !name.starts_with(JAVA_PREFIX) {
                self.check_topic(&expected, &name)
                    .map_err(|it| format!("the topic {name}: {it}"))?;
            }
        }
        let Some(pattern) = post.at("topics").text("blacklist") else { return Ok(()) };
        let (pattern, topics) =
            (Regex::new(&pattern).map_err(|it| it.to_string())?, self.world.topics.borrow());
        topics
            .keys()
            .chain(&self.internal_topics)
            .find(|it| pattern.is_match(it))
            .map_or(Ok(()), |it| Err(format!("there should be no topic {it}")))
    }

    fn check_topic(&self, expected: &Json, name: &str) -> Verdict {
        let (source, layout) = self
            .catalog
            .sources
            .values()
            .find(|it| it.topic == name)
            .zip(self.world.topic(name)?)
            .ok_or("it is not there")?;
        same("partitions", expected.text("partitions"), layout.partitions)?;
        for part in [Part::Key, Part::Value] {
            let (codec, format) = (
                Codec::new(source, part, &self.world.schemas()),
                expected.at(&format!("{}Format", part.name())),
            );
            let (encoding, properties) = (&codec.encoding, format.at("properties"));
            same("format", format.text("format"), encoding.format)?;
            same(
                "features",
                format.has("format").then(|| listed(&format, "features")),
                features(encoding),
            )?;
            same("schema's name", properties.text("fullSchemaName"), &codec.full_name)?;
            same("schema's id", properties.text("schemaId"), encoding.schema_id.unwrap_or(-1))?;
            same("delimiter", properties.text("delimiter"), encoding.delimiter.unwrap_or(','))?;
            same(
                "nulls",
                properties.text("nullableRepresentation"),
                encoding.nulls.map_or(String::new(), |it| format!("{it:?}")),
            )?;
            let Some(wanted) = schema_in(expected, part, encoding.format.language())? else {
                continue;
            };
            let actual = self
                .world
                .schemas()
                .latest(&codec.subject)?
                .map(|it| it.1)
                .or(crate::codec::derive(&codec)?)
                .ok_or("it has no schema")?;
            let outline = |it: &moldau_formats::Schema| {
                it.to_type()
                    .map(|ty| format!("{:?} {}", it.name(), type_of(&ty.kind, true)))
                    .map_err(|it| it.to_string())
            };
            same("schema", Some(outline(&wanted)?), outline(&actual)?)?;
        }
        Ok(())
    }
}

fn check_source(expected: &Json, source: &Source) -> Verdict {
    same("type", expected.text("type"), source.kind)?;
    if let Some(schema) = expected.text("schema") {
        let wanted = Vec::from_iter(
            Parser::whole(&schema, |it| columns(it, None))
                .map_err(|it| it.to_string())?
                .into_iter()
                .map(|it| it.1),
        );
        if wanted != source.columns {
            return Err(format!(
                "expected the columns {}, and found {}",
                list_columns(&wanted),
                list_columns(&source.columns)
            ));
        }
    }
    let key = expected.at("keyFormat");
    if expected.has("keyFormat") {
        same("key format", key.text("format"), source.key.format)?;
        same(
            "window",
            Some(key.text("windowType").unwrap_or_default()),
            source.window.map_or("", |it| it.name()),
        )?;
        same(
            "window size",
            Some(key.text("windowSize").unwrap_or("0".into())),
            source.window.and_then(|it| it.size()).unwrap_or(0),
        )?;
    }
    same("value format", expected.text("valueFormat"), source.value.format)?;
    same(
        "key features",
        expected.has("keyFeatures").then(|| listed(expected, "keyFeatures")),
        features(&source.key),
    )?;
    same(
        "value features",
        expected.has("valueFeatures").then(|| listed(expected, "valueFeatures")),
        features(&source.value),
    )?;
    same("isSource", expected.text("isSource"), source.is_read_only)
}
