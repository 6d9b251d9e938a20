//! A schema's canonical text. Unless it is normalized, it is to the byte what Java's Avro prints, so
//! that it equals what another registry has stored.

use super::{Field, Id, Name, Schema, Shape, split_name};
use crate::schema_json::{Json, Object};

impl Schema {
    pub(crate) fn print(&self, is_normal: bool) -> String {
        let is_printed = (0..self.nodes.len()).map(|id| id < self.first_own).collect();
        Printer { schema: self, is_normal, is_printed }.node(self.root, "").to_string()
    }
}

struct Printer<'a> {
    schema: &'a Schema,
    is_normal: bool,
    is_printed: Vec<bool>,
}

fn put(object: &mut Object, key: &str, value: impl Into<Json>) {
    let value = value.into();
    if !value.is_null() {
        object.insert(key.into(), value);
    }
}

impl Printer<'_> {
    fn node(&mut self, id: Id, enclosing: &str) -> Json {
        let node = &self.schema.nodes[id];
        let namespace = node.name.as_ref().map_or(enclosing, |name| split_name(&name.full).0);
        let mut object = Object::new();
        match &node.name {
            Some(name) if std::mem::replace(&mut self.is_printed[id], true) => {
                return self.relative(&name.full, enclosing).into();
            }
            Some(name) => self.heading(&mut object, node.shape.keyword(), name, enclosing),
            None => put(&mut object, "type", node.shape.keyword()),
        }
        match &node.shape {
            Shape::Union(branches) => {
                return branches.iter().map(|&it| self.node(it, namespace)).collect();
            }
            Shape::Array(items) => put(&mut object, "items", self.node(*items, namespace)),
            Shape::Map(values) => put(&mut object, "values", self.node(*values, namespace)),
            Shape::Fixed(size) => put(&mut object, "size", *size),
            Shape::Enum(it) => {
                put(&mut object, "symbols", it.symbols.clone());
                put(&mut object, "default", it.default.clone());
            }
            Shape::Record(it) => {
                let fields = Json::from_iter(it.fields.iter().map(|it| self.field(it, namespace)));
                put(&mut object, "fields", fields);
            }
            primitive if node.properties.is_empty() => return primitive.keyword().into(),
            _ => {}
        }
        self.properties(&mut object, &node.properties);
        let aliases = node.name.iter().flat_map(|name| &name.aliases);
        let aliases = aliases.map(|alias| match split_name(alias) {
            ("", _) if !namespace.is_empty() => format!(".{alias}"),
            _ => self.relative(alias, namespace).into(),
        });
        self.aliases(&mut object, aliases.collect());
        object.into()
    }

    fn heading(&self, object: &mut Object, keyword: &str, name: &Name, enclosing: &str) {
        let (namespace, simple) = split_name(&name.full);
        if self.is_normal {
            put(object, "name", &*name.full);
        }
        put(object, "type", keyword);
        if !self.is_normal {
            put(object, "name", simple);
        }
        if namespace != enclosing && (!self.is_normal || namespace.is_empty()) {
            put(object, "namespace", namespace);
        }
        put(object, "doc", name.doc.clone());
    }

    fn field(&mut self, field: &Field, namespace: &str) -> Json {
        let mut object = Object::new();
        put(&mut object, "name", &*field.name);
        put(&mut object, "type", self.node(field.node, namespace));
        put(&mut object, "doc", field.doc.clone());
        object.extend(field.default.clone().map(|default| ("default".into(), default)));
        put(&mut object, "order", field.order.clone());
        self.aliases(&mut object, field.aliases.clone());
        self.properties(&mut object, &field.properties);
        object.into()
    }

    fn relative<'a>(&self, full: &'a str, enclosing: &str) -> &'a str {
        let (namespace, simple) = split_name(full);
        let is_keyword = super::parse::is_keyword(simple);
        if namespace == enclosing && !self.is_normal && !is_keyword { simple } else { full }
    }

    fn aliases(&self, object: &mut Object, mut aliases: Vec<String>) {
        if self.is_normal {
            aliases.sort();
        }
        put(object, "aliases", (!aliases.is_empty()).then_some(aliases));
    }

    fn properties(&self, object: &mut Object, properties: &Object) {
        let mut properties = properties.clone();
        if self.is_normal {
            properties.sort_keys();
            properties.values_mut().for_each(Json::sort_all_objects);
        }
        object.extend(properties);
    }
}
