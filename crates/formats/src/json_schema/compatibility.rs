//! Whether a reader's schema accepts all that a writer's does, by the rules of Confluent's registry.

use super::Schema;
use super::graph::{ANYTHING, Array, Combination, Graph, Id, NOTHING, Node, Object, Shape};
use crate::error::quoted;
use crate::{Incompatibility, Policy};

/// With whether the two have changed sides, as they do under `not`.
type Comparison = crate::comparison::Comparison<(Id, Id, bool)>;

pub(crate) fn compare(reader: &Schema, writer: &Schema, policy: Policy) -> Vec<Incompatibility> {
    let (reader, writer) = (&reader.graph, &writer.graph);
    let sides = Sides { reader, writer, policy, is_swapped: false };
    Comparison::run(|it| sides.nodes(it, reader.root, writer.root))
}

#[derive(Clone, Copy)]
struct Sides<'a> {
    reader: &'a Graph,
    writer: &'a Graph,
    policy: Policy,
    is_swapped: bool,
}

impl Sides<'_> {
    fn swapped(self) -> Self {
        Self { reader: self.writer, writer: self.reader, is_swapped: !self.is_swapped, ..self }
    }

    fn passes(self, it: &mut Comparison, read: Id, written: Id) -> bool {
        it.attempt(|it| self.nodes(it, read, written)).is_ok()
    }

    fn nodes(self, it: &mut Comparison, read: Id, written: Id) {
        use Combination::{All, Any, One};
        let (read, written) = (self.reader.resolve(read), self.writer.resolve(written));
        let (reader, writer) = (&self.reader.nodes[read], &self.writer.nodes[written]);
        it.visit((read, written, self.is_swapped), |it| match (&reader.shape, &writer.shape) {
            (Shape::Anything, _) | (_, Shape::Nothing) => {}
            (Shape::Combined(Any | One, own), Shape::Combined(One, other))
            | (Shape::Combined(Any, own), Shape::Combined(Any, other)) => {
                self.pair_off(it, own, other, other.len(), "SUM_TYPE_NARROWED");
            }
            (Shape::Combined(All, own), Shape::Combined(All, other)) => {
                self.pair_off(it, own, other, own.len(), "PRODUCT_TYPE_EXTENDED");
            }
            (Shape::Combined(Any | One, own), Shape::Combined(All, other)) => {
                // A branch may be such a product itself, as a string with an enum is.
                if it.attempt(|it| self.pair_off(it, own, &[written], 1, "")).is_err() {
                    match reader.shape {
                        Shape::Combined(Any, _) => self.pair_off(it, own, other, 1, "TYPE_CHANGED"),
                        _ => it.fail(
                            "COMBINED_TYPE_CHANGED",
                            "no branch of `oneOf` takes the writer's `allOf`",
                        ),
                    }
                }
            }
            (Shape::Combined(..), Shape::Combined(..)) => {
                it.fail("COMBINED_TYPE_CHANGED", "the reader combines its schemas more strictly");
            }
            (Shape::Combined(Any | One, own), _) => {
                self.pair_off(it, own, &[written], 1, "TYPE_CHANGED")
            }
            (_, Shape::Combined(All, other)) => {
                self.pair_off(it, &[read], other, 1, "TYPE_CHANGED")
            }
            _ => self.plain(it, reader, writer),
        });
    }

    fn plain(self, it: &mut Comparison, reader: &Node, writer: &Node) {
        match (&reader.shape, &writer.shape) {
            (Shape::Null, Shape::Null) | (Shape::Boolean, Shape::Boolean) => {}
            (
                Shape::Number { is_integer, step },
                Shape::Number { is_integer: was_integer, step: other },
            ) => {
                if *is_integer && !was_integer {
                    it.fail("TYPE_NARROWED", "the writer's number cannot be read as an integer");
                }
                let divides =
                    |own: f64| other.is_some_and(|it| ((it / own).round() - it / own).abs() < 1e-9);
                if let Some(own) = step.filter(|&own| !divides(own)) {
                    it.fail(
                        "MULTIPLE_OF_CHANGED",
                        format!("only the reader needs a multiple of {own}"),
                    );
                }
            }
            (Shape::String { pattern }, Shape::String { pattern: other }) => {
                if let Some(own) = pattern.as_ref().filter(|_| pattern != other) {
                    it.fail(
                        "PATTERN_CHANGED",
                        format!("only the reader has the pattern {}", quoted(own)),
                    );
                }
            }
            (Shape::Array(own), Shape::Array(other)) => self.arrays(it, own, other),
            (Shape::Object(own), Shape::Object(other)) => self.objects(it, own, other),
            (Shape::Enum(own), Shape::Enum(other)) => {
                if let (true, Some(lost)) = (it.afford(other.len()), other.difference(own).next()) {
                    it.fail(
                        "ENUM_ARRAY_NARROWED",
                        format!("the reader does not allow {}", quoted(lost)),
                    );
                }
            }
            (Shape::Not(own), Shape::Not(other)) => {
                if !self.swapped().passes(it, *other, *own) {
                    it.fail("NOT_TYPE_EXTENDED", "the reader's `not` rules out more");
                }
            }
            (
                Shape::Conditional { test, then, otherwise },
                Shape::Conditional { test: other, then: other_then, otherwise: other_else },
            ) => {
                if !self.passes(it, *test, *other) || !self.swapped().passes(it, *other, *test) {
                    return it.fail("CONDITION_CHANGED", "the reader's `if` tests something else");
                }
                self.nodes(it, *then, *other_then);
                self.nodes(it, *otherwise, *other_else);
            }
            (own, other) => {
                let (own, other) = (describe(own), describe(other));
                return it
                    .fail("TYPE_CHANGED", format!("the writer has {other}, and the reader {own}"));
            }
        }
        bounds(it, reader, writer);
    }

    /// `needed` of the schemas must each find a partner of their own, in any order.
    fn pair_off(
        self,
        it: &mut Comparison,
        own: &[Id],
        other: &[Id],
        needed: usize,
        rule: &'static str,
    ) {
        let mut nearest = None;
        let mut fits = Vec::new();
        for &written in other {
            let mut partners = Vec::new();
            let mut miss = None;
            for (place, &read) in own.iter().enumerate() {
                match it.attempt(|it| self.nodes(it, read, written)) {
                    Ok(()) => partners.push(place),
                    Err(found) if self.are_alike(read, written) => miss = Some(found),
                    Err(_) => {}
                }
            }
            if !it.afford(own.len()) {
                return;
            }
            nearest = nearest.or(miss.filter(|_| partners.is_empty()));
            fits.push(partners);
        }
        let mut taken = vec![None; own.len()];
        let paired = (0..other.len()).filter(|&from| augment(it, from, &fits, &mut taken)).count();
        match nearest {
            _ if paired >= needed => {}
            Some(found) => it.adopt(found),
            None => {
                it.fail(rule, "the reader's combination of schemas does not cover the writer's")
            }
        }
    }

    fn are_alike(self, read: Id, written: Id) -> bool {
        describe(&self.reader.nodes[self.reader.resolve(read)].shape)
            == describe(&self.writer.nodes[self.writer.resolve(written)].shape)
    }

    fn arrays(self, it: &mut Comparison, reader: &Array, writer: &Array) {
        for index in 0..reader.first.len().max(writer.first.len()) {
            let at = |array: &Array| array.first.get(index).copied().unwrap_or(array.rest);
            it.at(index, |it| self.nodes(it, at(reader), at(writer)));
        }
        it.at("*", |it| self.rests(it, reader.rest, writer.rest, "ADDITIONAL_ITEMS_NARROWED"));
        if reader.is_unique && !writer.is_unique {
            it.fail("UNIQUE_ITEMS_ADDED", "only the reader needs the items to be unique");
        }
        match (reader.contains, writer.contains) {
            (Some(own), Some(other)) => it.at("*", |it| self.nodes(it, own, other)),
            (Some(_), None) => it.fail("CONTAINS_ADDED", "only the reader has `contains`"),
            _ => {}
        }
    }

    fn rests(self, it: &mut Comparison, read: Id, written: Id, rule: &'static str) {
        match (self.reader.resolve(read), self.writer.resolve(written)) {
            (ANYTHING, _) | (_, NOTHING) => {}
            (NOTHING, _) | (_, ANYTHING) => {
                it.fail(rule, "the reader allows less of what is not declared")
            }
            _ => self.nodes(it, read, written),
        }
    }

    fn objects(self, it: &mut Comparison, reader: &Object, writer: &Object) {
        let is_lenient = self.policy == Policy::Lenient;
        for (name, &read) in &reader.properties {
            it.at(name, |it| match writer.properties.get(name) {
                Some(&written) => self.nodes(it, read, written),
                None => match covering(it, self.writer, writer, name) {
                    ANYTHING if is_lenient || self.reader.resolve(read) == ANYTHING => {}
                    ANYTHING => it.fail(
                        "PROPERTY_ADDED_TO_OPEN_CONTENT_MODEL",
                        "the writer's object is open, so it may hold anything under this name; close \
                         it with `additionalProperties: false`, or set `compatibilityPolicy` to LENIENT",
                    ),
                    written => self.nodes(it, read, written),
                },
            });
        }
        for (name, &written) in
            writer.properties.iter().filter(|it| !reader.properties.contains_key(it.0))
        {
            it.at(name, |it| match covering(it, self.reader, reader, name) {
                NOTHING if is_lenient || self.writer.resolve(written) == NOTHING => {}
                NOTHING => it.fail(
                    "PROPERTY_REMOVED_FROM_CLOSED_CONTENT_MODEL",
                    "the reader's object is closed, and lacks this property",
                ),
                read => self.nodes(it, read, written),
            });
        }
        for name in reader.required.difference(&writer.required) {
            if reader.properties.get(name).and_then(|&id| self.reader.note(id, "default")).is_none()
            {
                let detail = "only the reader requires this property, and has no default for it";
                it.at(name, |it| it.fail("REQUIRED_ATTRIBUTE_ADDED", detail));
            }
        }
        self.undeclared(it, reader, writer);
    }

    fn undeclared(self, it: &mut Comparison, reader: &Object, writer: &Object) {
        it.at("*", |it| self.rests(it, reader.rest, writer.rest, "ADDITIONAL_PROPERTIES_NARROWED"));
        it.at("propertyNames", |it| self.nodes(it, reader.names, writer.names));
        for (pattern, &read) in &reader.patterns {
            if let Some(&written) = writer.patterns.get(pattern) {
                it.at(pattern, |it| self.nodes(it, read, written));
            }
        }
        for (name, other) in reader.companions.difference(&writer.companions) {
            let detail = format!("only the reader requires {} along with this", quoted(other));
            it.at(name, |it| it.fail("DEPENDENCY_ARRAY_EXTENDED", detail));
        }
        for (name, &read) in &reader.consequences {
            it.at(name, |it| match writer.consequences.get(name) {
                Some(&written) => self.nodes(it, read, written),
                None => it.fail(
                    "DEPENDENCY_SCHEMA_ADDED",
                    "only the reader has a schema that depends on this",
                ),
            });
        }
        it.afford(writer.required.len() + reader.required.len() + reader.companions.len());
    }
}

/// The schema for a property that is not declared.
fn covering(it: &mut Comparison, graph: &Graph, object: &Object, name: &str) -> Id {
    // Compiling a pattern takes about as long as this many other steps.
    const STEPS: usize = 20;
    let mut matches = |pattern: &str| {
        it.afford(STEPS + pattern.len())
            && regex_lite::Regex::new(pattern).is_ok_and(|it| it.is_match(name))
    };
    graph.resolve(
        object
            .patterns
            .iter()
            .find(|(pattern, _)| matches(pattern))
            .map_or(object.rest, |it| *it.1),
    )
}

fn bounds(it: &mut Comparison, reader: &Node, writer: &Node) {
    for (keyword, &own) in &reader.bounds {
        let is_lower = keyword.to_lowercase().contains("min");
        match writer.bounds.get(keyword) {
            None => it.fail("BOUND_ADDED", format!("only the reader has a `{keyword}`, of {own}")),
            Some(&other) if if is_lower { own > other } else { own < other } => {
                it.fail(
                    "BOUND_TIGHTENED",
                    format!("the reader's `{keyword}` is {own}, and the writer's {other}"),
                );
            }
            Some(_) => {}
        }
    }
}

/// Finds a partner for `from`, moving earlier ones to others of theirs if need be.
fn augment(
    it: &mut Comparison,
    from: usize,
    fits: &[Vec<usize>],
    taken: &mut [Option<usize>],
) -> bool {
    // For each place that was reached: who would take it, and the place that they would give up.
    let mut reached = vec![None; taken.len()];
    let mut open = vec![(from, None)];
    while let Some((seeker, held)) = open.pop().filter(|(seeker, _)| it.afford(fits[*seeker].len()))
    {
        for &place in &fits[seeker] {
            if reached[place].is_some() {
                continue;
            }
            reached[place] = Some((seeker, held));
            let Some(owner) = taken[place] else {
                let mut freed = Some(place);
                while let Some((place, (seeker, held))) =
                    freed.and_then(|it| Some((it, reached[it]?)))
                {
                    (taken[place], freed) = (Some(seeker), held);
                }
                return true;
            };
            open.push((owner, Some(place)));
        }
    }
    false
}

fn describe(shape: &Shape) -> &'static str {
    match shape {
        Shape::Anything | Shape::Reference(_) => "anything",
        Shape::Nothing => "nothing",
        Shape::Null => "null",
        Shape::Boolean => "a boolean",
        Shape::Number { .. } => "a number",
        Shape::String { .. } => "a string",
        Shape::Array(_) => "an array",
        Shape::Object(_) => "an object",
        Shape::Enum(_) => "an enum",
        Shape::Not(_) => "a `not`",
        Shape::Combined(Combination::All, _) => "several constraints at once",
        Shape::Combined(..) => "a choice of schemas",
        Shape::Conditional { .. } => "an `if`",
    }
}
