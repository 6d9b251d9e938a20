//! A schema as nodes of one concern each, with its references resolved.
//!
//! `{"type": "string", "enum": [..]}` becomes all of a string and an enum, and a list of types any of
//! them. Without a `type`, the keywords tell which is meant.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use indexmap::IndexMap;
use jsonschema::{Draft, Registry};
use referencing::Resolver;

use super::BASE;
use crate::limits::TYPE_PARTS;
use crate::schema_json::{Json, Object as Keywords};
use crate::{Error, Result};

pub(super) type Id = usize;

pub(super) const ANYTHING: Id = 0;
pub(super) const NOTHING: Id = 1;
const MAX_CHAIN: usize = 32;

const OBJECT_BOUNDS: &[&str] = &["minProperties", "maxProperties"];
const ARRAY_BOUNDS: &[&str] = &["minItems", "maxItems", "minContains", "maxContains"];
const STRING_BOUNDS: &[&str] = &["minLength", "maxLength"];
const NUMBER_BOUNDS: &[&str] = &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"];
/// Each type with the keywords that hint at it.
const HINTS: [(&str, &[&str], &[&str]); 4] = [
    (
        "object",
        OBJECT_BOUNDS,
        &[
            "properties",
            "patternProperties",
            "additionalProperties",
            "unevaluatedProperties",
            "propertyNames",
            "required",
            "dependencies",
            "dependentRequired",
            "dependentSchemas",
        ],
    ),
    (
        "array",
        ARRAY_BOUNDS,
        &["items", "prefixItems", "additionalItems", "unevaluatedItems", "uniqueItems", "contains"],
    ),
    ("string", STRING_BOUNDS, &["pattern"]),
    ("number", NUMBER_BOUNDS, &["multipleOf"]),
];

pub(super) struct Graph {
    pub(super) nodes: Vec<Node>,
    pub(super) root: Id,
    /// Of the schemas that apply to one value in turn, by reference or combination.
    pub(super) longest_chain: usize,
}

#[derive(Default)]
pub(super) struct Node {
    pub(super) shape: Shape,
    pub(super) bounds: BTreeMap<&'static str, f64>,
    /// `default`, `title` and Connect's own keywords.
    pub(super) notes: Keywords,
}

#[derive(Default)]
pub(super) enum Shape {
    #[default]
    Anything,
    Nothing,
    Null,
    Boolean,
    Number {
        is_integer: bool,
        step: Option<f64>,
    },
    String {
        pattern: Option<String>,
    },
    Array(Array),
    Object(Box<Object>),
    /// As canonical JSON.
    Enum(BTreeSet<String>),
    Not(Id),
    Combined(Combination, Vec<Id>),
    Conditional {
        test: Id,
        then: Id,
        otherwise: Id,
    },
    Reference(Id),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Combination {
    All,
    Any,
    One,
}

pub(super) struct Array {
    pub(super) first: Vec<Id>,
    pub(super) rest: Id,
    pub(super) contains: Option<Id>,
    pub(super) is_unique: bool,
}

pub(super) struct Object {
    pub(super) properties: IndexMap<String, Id>,
    pub(super) patterns: IndexMap<String, Id>,
    pub(super) rest: Id,
    pub(super) names: Id,
    pub(super) required: BTreeSet<String>,
    /// Where the first is present, so must the second be.
    pub(super) companions: BTreeSet<(String, String)>,
    pub(super) consequences: BTreeMap<String, Id>,
}

impl Graph {
    pub(super) fn build(registry: &Registry<'_>) -> Result<Self> {
        let base = jsonschema::uri::from_str(BASE).map_err(Error::schema)?;
        let (root, resolver, draft) =
            registry.resolver(base).lookup("").map_err(Error::schema)?.into_inner();
        let nodes = vec![Node::default(), Shape::Nothing.into()];
        let mut builder = Builder { nodes, known: HashMap::new(), waiting: Vec::new() };
        let root = builder.id_of(root, &Scope { resolver, draft });
        // A list and not recursion, since references can form chains of any length.
        while let Some((id, keywords, scope)) = builder.waiting.pop() {
            if builder.nodes.len() > TYPE_PARTS {
                return Err(Error::schema(format!(
                    "it has more than {TYPE_PARTS} parts; split it"
                )));
            }
            builder.nodes[id] = builder.node(keywords, &scope)?;
        }
        let mut graph = Self { nodes: builder.nodes, root, longest_chain: 0 };
        let mut lengths = vec![None; graph.nodes.len()];
        for id in 0..graph.nodes.len() {
            graph.longest_chain = graph.longest_chain.max(graph.chain(id, 0, &mut lengths)?);
        }
        Ok(graph)
    }

    /// Past references, and combinations of one.
    pub(super) fn resolve(&self, mut id: Id) -> Id {
        loop {
            id = match &self.nodes[id].shape {
                Shape::Reference(target) => *target,
                Shape::Combined(_, only) if only.len() == 1 => only[0],
                Shape::Anything => return ANYTHING,
                _ => return id,
            };
        }
    }

    /// The node's own, or else that of what it stands for.
    pub(super) fn note(&self, id: Id, key: &str) -> Option<&Json> {
        self.nodes[id].notes.get(key).or_else(|| self.nodes[self.resolve(id)].notes.get(key))
    }

    fn chain(&self, id: Id, before: usize, lengths: &mut [Option<usize>]) -> Result<usize> {
        if before + lengths[id].unwrap_or(0) > MAX_CHAIN {
            return Err(Error::schema(format!(
                "its `$ref`s and combinations form a circle, or a chain of more than {MAX_CHAIN}, \
                 with no property or item in between"
            )));
        }
        let next = match &self.nodes[id].shape {
            _ if lengths[id].is_some() => Vec::new(),
            Shape::Reference(inner) | Shape::Not(inner) => vec![*inner],
            Shape::Combined(_, parts) => parts.clone(),
            Shape::Conditional { test, then, otherwise } => vec![*test, *then, *otherwise],
            Shape::Object(object) => object.consequences.values().copied().collect(),
            _ => Vec::new(),
        };
        let mut longest = 0;
        for inner in next {
            longest = longest.max(1 + self.chain(inner, before + 1, lengths)?);
        }
        Ok(*lengths[id].get_or_insert(longest))
    }
}

impl From<Shape> for Node {
    fn from(shape: Shape) -> Self {
        Self { shape, ..Self::default() }
    }
}

#[derive(Clone)]
struct Scope<'r> {
    resolver: Resolver<'r>,
    draft: Draft,
}

struct Builder<'r> {
    nodes: Vec<Node>,
    /// By the address of its JSON.
    known: HashMap<*const Json, Id>,
    waiting: Vec<(Id, &'r Keywords, Scope<'r>)>,
}

impl<'r> Builder<'r> {
    fn id_of(&mut self, schema: &'r Json, scope: &Scope<'r>) -> Id {
        let Json::Object(keywords) = schema else {
            return if *schema == false { NOTHING } else { ANYTHING };
        };
        *self.known.entry(schema).or_insert_with(|| {
            self.nodes.push(Node::default());
            self.waiting.push((self.nodes.len() - 1, keywords, scope.clone()));
            self.nodes.len() - 1
        })
    }

    /// For a schema within another, whose `$id` may change what references mean.
    fn inner(&mut self, schema: Option<&'r Json>, scope: &Scope<'r>) -> Id {
        let Some(schema) = schema else { return ANYTHING };
        let resolver = scope.resolver.in_subresource(scope.draft.create_resource_ref(schema));
        self.id_of(
            schema,
            &Scope { resolver: resolver.unwrap_or(scope.resolver.clone()), ..*scope },
        )
    }

    fn node(&mut self, keywords: &'r Keywords, scope: &Scope<'r>) -> Result<Node> {
        let mut parts = Vec::new();
        for keyword in ["$ref", "$dynamicRef", "$recursiveRef"] {
            let Some(Json::String(reference)) = keywords.get(keyword) else { continue };
            let (target, resolver, draft) =
                scope.resolver.lookup(reference).map_err(Error::schema)?.into_inner();
            parts.push(Shape::Reference(self.id_of(target, &Scope { resolver, draft })).into());
        }
        if !keywords.contains_key("$ref") || scope.draft > Draft::Draft7 {
            parts.extend(self.types(keywords, scope));
            parts.extend(self.constraints(keywords, scope).into_iter().map(Node::from));
        }
        let mut node = self.combine(Combination::All, parts);
        let is_note =
            |key: &str| ["default", "title"].contains(&key) || key.starts_with("connect.");
        node.notes = keywords
            .iter()
            .filter(|it| is_note(it.0))
            .map(|it| (it.0.clone(), it.1.clone()))
            .collect();
        Ok(node)
    }

    fn combine(&mut self, combination: Combination, mut parts: Vec<Node>) -> Node {
        if parts.len() <= 1 {
            return parts.pop().unwrap_or_default();
        }
        let first = self.nodes.len();
        self.nodes.extend(parts);
        Shape::Combined(combination, (first..self.nodes.len()).collect()).into()
    }

    fn types(&mut self, keywords: &'r Keywords, scope: &Scope<'r>) -> Vec<Node> {
        let mut typed = |name| self.typed(name, keywords, scope);
        match keywords.get("type") {
            Some(Json::String(name)) => vec![typed(name)],
            Some(Json::Array(names)) => {
                let each =
                    BTreeSet::from_iter(names.iter().filter_map(Json::as_str)).into_iter().take(7);
                let each = each.map(typed).collect();
                vec![self.combine(Combination::Any, each)]
            }
            _ => {
                let has_any = |keys: &[&str]| keys.iter().any(|&key| keywords.contains_key(key));
                HINTS
                    .iter()
                    .filter(|it| has_any(it.1) || has_any(it.2))
                    .map(|it| typed(it.0))
                    .collect()
            }
        }
    }

    fn typed(&mut self, name: &str, keywords: &'r Keywords, scope: &Scope<'r>) -> Node {
        let number = |key: &str| keywords.get(key)?.as_f64();
        let (shape, bounds) = match name {
            "object" => (Shape::Object(self.object(keywords, scope).into()), OBJECT_BOUNDS),
            "array" => (Shape::Array(self.array(keywords, scope)), ARRAY_BOUNDS),
            "string" => {
                let pattern = keywords.get("pattern").and_then(Json::as_str).map(Into::into);
                (Shape::String { pattern }, STRING_BOUNDS)
            }
            "number" | "integer" => (
                Shape::Number { is_integer: name == "integer", step: number("multipleOf") },
                NUMBER_BOUNDS,
            ),
            "boolean" => (Shape::Boolean, &[][..]),
            _ => (Shape::Null, &[][..]),
        };
        let mut bounds =
            BTreeMap::from_iter(bounds.iter().filter_map(|&key| Some((key, number(key)?))));
        for (exclusive, inclusive) in
            [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")]
        {
            // Draft 4's spelling.
            if keywords.get(exclusive).is_some_and(|it| *it == true) {
                bounds.extend(bounds.get(inclusive).map(|&limit| (exclusive, limit)));
            }
        }
        Node { shape, bounds, ..Node::default() }
    }

    fn array(&mut self, keywords: &'r Keywords, scope: &Scope<'r>) -> Array {
        let (first, rest) = match (keywords.get("prefixItems"), keywords.get("items")) {
            (_, Some(Json::Array(first))) => (&**first, keywords.get("additionalItems")),
            (Some(Json::Array(first)), rest) => (&**first, rest),
            (_, rest) => (&[][..], rest.or(keywords.get("additionalItems"))),
        };
        Array {
            first: first.iter().map(|it| self.inner(Some(it), scope)).collect(),
            rest: self.inner(rest.or(keywords.get("unevaluatedItems")), scope),
            contains: keywords.get("contains").map(|it| self.inner(Some(it), scope)),
            is_unique: keywords.get("uniqueItems").is_some_and(|it| *it == true),
        }
    }

    fn object(&mut self, keywords: &'r Keywords, scope: &Scope<'r>) -> Object {
        let members = |key: &str| keywords.get(key).and_then(Json::as_object).into_iter().flatten();
        let names = |list: &'r Json| {
            list.as_array().into_iter().flatten().filter_map(Json::as_str).map(String::from)
        };
        let dependencies = || {
            ["dependencies", "dependentRequired", "dependentSchemas"].into_iter().flat_map(members)
        };
        let mut named =
            |(name, schema): (&String, &'r Json)| (name.clone(), self.inner(Some(schema), scope));
        let rest = keywords.get("additionalProperties").or(keywords.get("unevaluatedProperties"));
        Object {
            properties: members("properties").map(&mut named).collect(),
            patterns: members("patternProperties").map(&mut named).collect(),
            consequences: dependencies().filter(|it| !it.1.is_array()).map(&mut named).collect(),
            companions: dependencies()
                .flat_map(|(name, list)| names(list).map(|it| (name.clone(), it)))
                .collect(),
            required: keywords.get("required").into_iter().flat_map(names).collect(),
            rest: self.inner(rest, scope),
            names: self.inner(keywords.get("propertyNames"), scope),
        }
    }

    /// Those that hold for a value of any type.
    fn constraints(&mut self, keywords: &'r Keywords, scope: &Scope<'r>) -> Vec<Shape> {
        let mut shapes = Vec::new();
        let listed = keywords.get("enum").and_then(Json::as_array).map(Vec::as_slice);
        for values in listed.into_iter().chain(keywords.get("const").map(std::slice::from_ref)) {
            shapes.push(Shape::Enum(values.iter().map(canonical).collect()));
        }
        let kinds =
            [("allOf", Combination::All), ("anyOf", Combination::Any), ("oneOf", Combination::One)];
        for (keyword, combination) in kinds {
            let Some(Json::Array(parts)) = keywords.get(keyword) else { continue };
            let mut seen = BTreeSet::new();
            let distinct = parts.iter().filter(|it| seen.insert(canonical(it)));
            shapes.push(Shape::Combined(
                combination,
                distinct.map(|it| self.inner(Some(it), scope)).collect(),
            ));
        }
        let mut inner = |key| self.inner(keywords.get(key), scope);
        if keywords.contains_key("not") {
            shapes.push(Shape::Not(inner("not")));
        }
        if keywords.contains_key("if") {
            shapes.push(Shape::Conditional {
                test: inner("if"),
                then: inner("then"),
                otherwise: inner("else"),
            });
        }
        shapes
    }
}

fn canonical(value: &Json) -> String {
    let mut value = value.clone();
    value.sort_all_objects();
    value.to_string().trim_end_matches(".0").into()
}
