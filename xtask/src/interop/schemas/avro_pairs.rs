//! Random Avro schemas, each with a relative that a few edits have made of it.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::services::items;

const PRIMITIVES: [&str; 8] =
    ["null", "boolean", "int", "long", "float", "double", "bytes", "string"];

pub(super) struct Generator {
    random: Rng,
    /// The types that are complete, and so can be referred to.
    named: Vec<String>,
    names_given: usize,
}

impl Generator {
    pub(super) fn new(seed: u64) -> Self {
        Self { random: Rng::with_seed(seed), named: Vec::new(), names_given: 0 }
    }

    pub(super) fn pair(mut self) -> [String; 2] {
        let original = if self.one_in(5) { self.any(2) } else { self.record(3) };
        let mut relative = original.clone();
        self.named.clear();
        for _ in 0..self.random.usize(1..4) {
            self.edit(&mut relative);
        }
        let mut pair = [original.to_string(), relative.to_string()];
        self.random.shuffle(&mut pair);
        pair
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.random.usize(..count) == 0
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names_given += 1;
        format!("{prefix}{}", self.names_given)
    }

    fn primitive(&mut self) -> Value {
        PRIMITIVES[self.random.usize(..PRIMITIVES.len())].into()
    }

    fn any(&mut self, depth: usize) -> Value {
        if depth == 0 || !self.one_in(4) {
            return self.branch(depth);
        }
        let mut branches = Vec::from_iter(self.random.bool().then(|| json!("null")));
        for _ in 0..self.random.usize(1..4) {
            let branch = self.branch(depth - 1);
            branches.extend((!branches.contains(&branch)).then_some(branch));
        }
        branches.into()
    }

    fn branch(&mut self, depth: usize) -> Value {
        match self.random.usize(..if depth == 0 { 8 } else { 12 }) {
            0 => self.declare("E", |_| json!({"type": "enum", "symbols": ["A", "B", "C"]})),
            1 => self.declare("F", |it| json!({"type": "fixed", "size": it.random.usize(1..3)})),
            2 if !self.named.is_empty() => {
                self.named[self.random.usize(..self.named.len())].clone().into()
            }
            3 if self.one_in(3) => json!({"type": "int", "logicalType": "date"}),
            8 => json!({"type": "array", "items": self.any(depth - 1)}),
            9 => json!({"type": "map", "values": self.any(depth - 1)}),
            10 | 11 => self.record(depth),
            _ => self.primitive(),
        }
    }

    fn declare(&mut self, prefix: &str, body: impl FnOnce(&mut Self) -> Value) -> Value {
        let (mut declared, name) = (body(self), self.name(prefix));
        let name = format!("{}.{name}", if self.one_in(3) { "b" } else { "a" });
        declared["name"] = name.clone().into();
        self.named.push(name);
        declared
    }

    fn record(&mut self, depth: usize) -> Value {
        let mut record = self.declare("R", |it| {
            let fields = (0..it.random.usize(1..4)).map(|_| it.field(depth - 1));
            json!({"type": "record", "fields": Vec::from_iter(fields)})
        });
        if self.one_in(12) {
            let next = json!({"name": "next", "type": ["null", record["name"]]});
            push(&mut record["fields"], next);
        }
        record
    }

    fn field(&mut self, depth: usize) -> Value {
        let mut field = json!({"name": self.name("f"), "type": self.any(depth)});
        if let Some(default) = default_of(&field["type"]).filter(|_| self.random.bool()) {
            field["default"] = default;
        }
        field
    }

    fn edit(&mut self, schema: &mut Value) {
        let descends = !self.one_in(3);
        match schema["type"].as_str() {
            Some("record") if !items(&schema["fields"]).is_empty() => self.edit_record(schema),
            Some("array") if descends => self.edit(&mut schema["items"]),
            Some("map") if descends => self.edit(&mut schema["values"]),
            Some("enum") => match self.random.usize(..4) {
                0 => push(&mut schema["symbols"], self.name("S").into()),
                1 => schema["symbols"] = json!(["B", "A"]),
                2 => schema["default"] = "A".into(),
                _ => self.rename(schema),
            },
            Some("fixed") if descends => self.rename(schema),
            Some("fixed") => schema["size"] = self.random.usize(1..3).into(),
            _ => match schema.as_array_mut() {
                Some(branches) => {
                    let index = self.random.usize(..branches.len());
                    match self.random.usize(..4) {
                        0 => branches.push(self.branch(0)),
                        1 if branches.len() > 1 => drop(branches.remove(index)),
                        2 => *schema = branches.remove(index),
                        _ => self.edit(&mut branches[index]),
                    }
                }
                None if descends => *schema = self.primitive(),
                None => *schema = json!([self.primitive(), schema.take()]),
            },
        }
    }

    fn edit_record(&mut self, record: &mut Value) {
        let Some(fields) = record["fields"].as_array_mut() else { return };
        let index = self.random.usize(..fields.len());
        match self.random.usize(..12) {
            0 | 1 => fields.insert(index, self.field(0)),
            2 => drop(fields.remove(index)),
            3 => fields.rotate_left(index),
            4 => self.rename(&mut fields[index]),
            5 => self.rename(record),
            _ => {
                let field = &mut fields[index];
                self.edit(&mut field["type"]);
                let had_default = field.as_object_mut().and_then(|it| it.remove("default"));
                if let Some(default) = had_default.and(default_of(&field["type"])) {
                    field["default"] = default;
                }
            }
        }
    }

    fn rename(&mut self, named: &mut Value) {
        let old = named["name"].as_str().unwrap_or_default().to_owned();
        named["name"] = match old.split_once('.') {
            Some((_, short)) if self.one_in(3) => format!("c.{short}"),
            _ => format!("{old}x"),
        }
        .into();
        if self.random.bool() {
            named["aliases"] = json!([old]);
        }
    }
}

fn push(array: &mut Value, item: Value) {
    array.as_array_mut().into_iter().for_each(|it| it.push(item.clone()));
}

fn default_of(schema: &Value) -> Option<Value> {
    Some(match schema.as_str().or(schema["type"].as_str()) {
        None => return default_of(&schema[0]),
        Some("null") => Value::Null,
        Some("boolean") => true.into(),
        Some("int" | "long") => 7.into(),
        Some("float" | "double") => 1.5.into(),
        Some("string" | "bytes" | "enum") => "A".into(),
        Some("array") => json!([]),
        Some("map") => json!({}),
        Some(_) => return None,
    })
}
