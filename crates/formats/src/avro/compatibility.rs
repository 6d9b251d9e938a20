//! Avro's rules of schema resolution: whether a reader can resolve all that a writer may write.

use super::{Enum, Id, Node, Record, Schema, Shape, split_name};
use crate::Incompatibility;

type Comparison = crate::comparison::Comparison<(Id, Id)>;

pub(crate) fn compare(reader: &Schema, writer: &Schema) -> Vec<Incompatibility> {
    Comparison::run(|it| Resolution { reader, writer }.nodes(it, reader.root, writer.root))
}

struct Resolution<'a> {
    reader: &'a Schema,
    writer: &'a Schema,
}

impl Resolution<'_> {
    fn nodes(&self, it: &mut Comparison, read: Id, written: Id) {
        use Shape::{
            Array, Bytes, Double, Enum, Fixed, Float, Int, Long, Map, Record, String, Union,
        };
        let (reader, writer) = (&self.reader.nodes[read], &self.writer.nodes[written]);
        it.visit((read, written), |it| match (&reader.shape, &writer.shape) {
            (_, Union(branches)) => {
                branches.iter().for_each(|&branch| self.nodes(it, read, branch))
            }
            (Union(branches), _) => self.some_branch(it, branches, written),
            (Array(read), Array(written)) | (Map(read), Map(written)) => {
                it.at("*", |it| self.nodes(it, *read, *written));
            }
            (Record(_), Record(_)) | (Enum(_), Enum(_)) | (Fixed(_), Fixed(_))
                if !answers_to(reader, writer) =>
            {
                let (own, other) = (reader.label(), writer.label());
                let detail =
                    format!("the reader calls {other} {own}; give it that name as an alias");
                it.fail("NAME_MISMATCH", detail);
            }
            (Record(read), Record(written)) => self.fields(it, read, written),
            (Enum(read), Enum(written)) => symbols(it, read, written),
            (Fixed(read), Fixed(written)) if read != written => it.fail(
                "FIXED_SIZE_MISMATCH",
                format!("the reader expects {read} bytes, and the writer has {written}"),
            ),
            (Long, Int) | (Float, Int | Long) | (Double, Int | Long | Float) => {}
            (String, Bytes) | (Bytes, String) => {}
            (read, written) if read.keyword() == written.keyword() => {}
            _ => {
                let (own, other) = (reader.label(), writer.label());
                it.fail("TYPE_MISMATCH", format!("the writer's {other} cannot be read as {own}"));
            }
        });
    }

    fn some_branch(&self, it: &mut Comparison, branches: &[Id], written: Id) {
        let writer = &self.writer.nodes[written];
        let mut nearest = None;
        for &branch in branches {
            let reader = &self.reader.nodes[branch];
            if reader.name.is_some() && !answers_to(reader, writer) && it.afford(1) {
                continue;
            }
            match it.attempt(|it| self.nodes(it, branch, written)) {
                Ok(()) => return,
                Err(found) if reader.shape.keyword() == writer.shape.keyword() => {
                    nearest = Some(found)
                }
                Err(_) => {}
            }
        }
        match nearest {
            Some(found) => it.adopt(found),
            None => {
                let detail = format!("the reader's union has no branch for {}", writer.label());
                it.fail("MISSING_UNION_BRANCH", detail);
            }
        }
    }

    fn fields(&self, it: &mut Comparison, reader: &Record, writer: &Record) {
        for field in &reader.fields {
            let names = [&field.name].into_iter().chain(&field.aliases);
            let mut sources = Vec::from_iter(names.filter_map(|name| writer.places.get(name)));
            sources.dedup();
            it.afford(field.aliases.len());
            it.at(&field.name, |it| match *sources {
                [&place] => self.nodes(it, field.node, writer.fields[place].node),
                [] if field.default.is_some() => {}
                [] => it.fail(
                    "READER_FIELD_MISSING_DEFAULT_VALUE",
                    "the writer lacks this field, and the reader has no default for it",
                ),
                _ => it.fail(
                    "NAME_MISMATCH",
                    "its name and aliases match several of the writer's fields",
                ),
            });
        }
    }
}

/// Namespaces do not count, except in aliases.
fn answers_to(reader: &Node, writer: &Node) -> bool {
    reader.name.as_ref().zip(writer.name.as_ref()).is_some_and(|(own, other)| {
        split_name(&own.full).1 == split_name(&other.full).1 || own.aliases.contains(&other.full)
    })
}

fn symbols(it: &mut Comparison, reader: &Enum, writer: &Enum) {
    let unknown = writer.symbols.iter().filter(|symbol| !reader.places.contains_key(*symbol));
    let unknown = Vec::from_iter(unknown.map(String::as_str).take(10));
    if it.afford(writer.symbols.len()) && !unknown.is_empty() && reader.default.is_none() {
        let detail = format!("the reader's enum lacks {}, and has no default", unknown.join(", "));
        it.fail("MISSING_ENUM_SYMBOLS", detail);
    }
}
