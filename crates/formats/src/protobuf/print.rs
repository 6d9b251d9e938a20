//! A file's canonical source text, laid out as Confluent's registry does. Comments are not kept.

use std::collections::HashMap;
use std::ops::Range;

use prost_reflect::prost_types::FieldDescriptorProto;
use prost_reflect::{
    Cardinality, DynamicMessage, EnumDescriptor, ExtensionDescriptor, FieldDescriptor, Kind,
    MapKey, MessageDescriptor, ServiceDescriptor, Syntax, Value,
};

use super::{Schema, declared};

const LAST_FIELD_NUMBER: i64 = (1 << 29) - 1;

impl Schema {
    pub(crate) fn print(&self, is_normal: bool) -> String {
        let (file, printer) = (&self.compiled.file, Printer { schema: self, is_normal });
        let syntax = if file.syntax() == Syntax::Proto3 { "proto3" } else { "proto2" };
        let mut head = format!("syntax = \"{syntax}\";\n");
        if !file.package_name().is_empty() {
            head += &format!("package {};\n", file.package_name());
        }
        let is_public = |name: &str| file.public_dependencies().any(|it| it.name() == name);
        let imports = file.dependencies().map(|it| {
            let public = if is_public(it.name()) { "public " } else { "" };
            format!("import {public}{};\n", quote(it.name().as_bytes()))
        });
        let types = file.messages().map(|it| printer.message(&it));
        sections([
            head,
            printer.in_order(imports.collect()).concat(),
            printer.option_lines(&file.options()),
            types.chain(file.enums().map(|it| printer.enumeration(&it))).collect(),
            file.extensions().map(|it| printer.extension(&it)).collect(),
            file.services().map(|it| printer.service(&it)).collect(),
        ])
    }
}

struct Printer<'a> {
    schema: &'a Schema,
    is_normal: bool,
}

impl Printer<'_> {
    fn message(&self, message: &MessageDescriptor) -> String {
        block(&format!("message {}", message.name()), &self.body(message))
    }

    fn body(&self, message: &MessageDescriptor) -> String {
        let mut fields = Vec::from_iter(message.fields());
        let declaration = &message.descriptor_proto().field;
        if !self.is_normal {
            let places =
                declaration.iter().enumerate().map(|(place, it)| (it.number() as u32, place));
            let places = HashMap::<_, _>::from_iter(places);
            fields.sort_by_key(|it| places.get(&it.number()).copied());
        }
        let oneof_of =
            |field: &FieldDescriptor| field.containing_oneof().filter(|it| !it.is_synthetic());
        let mut members = HashMap::<_, String>::new();
        for field in &fields {
            *members.entry(oneof_of(field).map(|it| it.name().to_owned())).or_default() +=
                &self.field(field);
        }
        let plain = members.remove(&None).unwrap_or_default();
        let oneofs = message.oneofs().filter_map(|oneof| {
            let fields = members.remove(&Some(oneof.name().into()))?;
            let body = sections([self.option_lines(&oneof.options()), fields]);
            Some(block(&format!("oneof {}", oneof.name()), &body))
        });
        let groups =
            Vec::from_iter(fields.iter().filter(|it| it.is_group()).map(FieldDescriptor::kind));
        let nested = declared(message).filter(|it| !groups.contains(&Kind::Message(it.clone())));
        let wide = |range: Range<u32>| (i64::from(range.start), i64::from(range.end) - 1);
        let reserved =
            message.reserved_ranges().map(|it| numbers("reserved", wide(it), LAST_FIELD_NUMBER));
        sections([
            reserved.chain(message.reserved_names().map(reserved_name)).collect(),
            self.option_lines(&message.options()),
            plain,
            oneofs.collect(),
            message
                .extension_ranges()
                .map(|it| numbers("extensions", wide(it), LAST_FIELD_NUMBER))
                .collect(),
            nested
                .map(|it| self.message(&it))
                .chain(message.child_enums().map(|it| self.enumeration(&it)))
                .collect(),
            message.child_extensions().map(|it| self.extension(&it)).collect(),
        ])
    }

    fn field(&self, field: &FieldDescriptor) -> String {
        let (proto, kind) = (field.field_descriptor_proto(), field.kind());
        let mut options = self.field_options(proto, &kind, &field.options());
        if field.json_name() != camel_case(field.name()) {
            options.insert(0, format!("json_name = {}", quote(field.json_name().as_bytes())));
        }
        let is_member = field.containing_oneof().is_some_and(|it| !it.is_synthetic());
        let label = if is_member { "" } else { self.label(proto, field.cardinality()) };
        let tail = format!("= {}{}", field.number(), bracketed(&options));
        match &kind {
            Kind::Message(entry) if field.is_map() => {
                let parts = Vec::from_iter(
                    entry.fields().map(|it| self.type_name(it.full_name(), &it.kind())),
                );
                format!("map<{}> {} {tail};\n", parts.join(", "), field.name())
            }
            Kind::Message(group)
                if field.is_group()
                    && group.parent_message().as_ref() == Some(field.parent_message()) =>
            {
                block(&format!("{label}group {} {tail}", group.name()), &self.body(group))
            }
            _ => format!(
                "{label}{} {} {tail};\n",
                self.type_name(field.full_name(), &kind),
                field.name()
            ),
        }
    }

    fn extension(&self, it: &ExtensionDescriptor) -> String {
        let (proto, kind) = (it.field_descriptor_proto(), it.kind());
        let (label, ty) = (self.label(proto, it.cardinality()), self.type_name("", &kind));
        let options = bracketed(&self.field_options(proto, &kind, &it.options()));
        let field = format!("{label}{ty} {} = {}{options};\n", it.name(), it.number());
        block(&format!("extend .{}", it.containing_message().full_name()), &field)
    }

    fn label(&self, field: &FieldDescriptorProto, cardinality: Cardinality) -> &'static str {
        let is_proto2 = self.schema.compiled.file.syntax() != Syntax::Proto3;
        match cardinality {
            Cardinality::Repeated => "repeated ",
            Cardinality::Required => "required ",
            Cardinality::Optional if is_proto2 || field.proto3_optional() => "optional ",
            Cardinality::Optional => "",
        }
    }

    fn type_name(&self, field: &str, kind: &Kind) -> String {
        let spelt = self.schema.compiled.spellings.get(field).filter(|_| !self.is_normal);
        match (spelt, kind) {
            (Some(spelt), _) => spelt.clone(),
            (_, Kind::Message(_) | Kind::Enum(_)) => format!(".{kind:?}"),
            _ => format!("{kind:?}"),
        }
    }

    fn enumeration(&self, it: &EnumDescriptor) -> String {
        let mut values = Vec::from_iter(it.values());
        let declaration = &it.enum_descriptor_proto().value;
        let places = declaration.iter().enumerate().map(|(place, it)| (it.name(), place));
        let places = HashMap::<_, _>::from_iter(places);
        // The first value is the default, so it stays first.
        values.sort_by_key(|value| {
            let place = places.get(value.name()).copied().unwrap_or_default();
            (place > 0, if self.is_normal { value.number() } else { 0 }, place)
        });
        let values = values.iter().map(|it| {
            format!("{} = {}{};\n", it.name(), it.number(), bracketed(&self.options(&it.options())))
        });
        let reserved = it.reserved_ranges().map(|it| {
            numbers("reserved", ((*it.start()).into(), (*it.end()).into()), i32::MAX.into())
        });
        let reserved = reserved.chain(it.reserved_names().map(reserved_name)).collect();
        let body = sections([reserved, self.option_lines(&it.options()), values.collect()]);
        block(&format!("enum {}", it.name()), &body)
    }

    fn service(&self, service: &ServiceDescriptor) -> String {
        let methods = service.methods().map(|it| {
            let side = |is_stream, message: MessageDescriptor| {
                format!("({}.{})", if is_stream { "stream " } else { "" }, message.full_name())
            };
            let (input, output) = (
                side(it.is_client_streaming(), it.input()),
                side(it.is_server_streaming(), it.output()),
            );
            let head = format!("rpc {} {input} returns {output}", it.name());
            match self.option_lines(&it.options()) {
                options if options.is_empty() => head + ";\n",
                options => block(&head, &options),
            }
        });
        let body = sections([self.option_lines(&service.options()), methods.collect()]);
        block(&format!("service {}", service.name()), &body)
    }

    fn field_options(
        &self,
        field: &FieldDescriptorProto,
        kind: &Kind,
        own: &DynamicMessage,
    ) -> Vec<String> {
        let default = field.default_value.as_ref().map(|default| match kind {
            Kind::String => format!("default = {}", quote(default.as_bytes())),
            // A descriptor has these escaped already.
            Kind::Bytes => format!("default = \"{default}\""),
            _ => format!("default = {default}"),
        });
        default.into_iter().chain(self.options(own)).collect()
    }

    fn option_lines(&self, options: &DynamicMessage) -> String {
        self.options(options).iter().map(|it| format!("option {it};\n")).collect()
    }

    fn options(&self, options: &DynamicMessage) -> Vec<String> {
        let own = options.fields().map(|(it, value)| (it.name().to_owned(), it.kind(), value));
        let custom = options
            .extensions()
            .map(|(it, value)| (format!("({})", it.full_name()), it.kind(), value));
        let mut each = Vec::from_iter(own.chain(custom));
        if self.is_normal {
            each.sort_by(|one, other| one.0.cmp(&other.0));
        }
        let settings = each.iter().flat_map(|(name, kind, value)| {
            literals(kind, value).into_iter().map(move |it| format!("{name} = {it}"))
        });
        settings.collect()
    }

    fn in_order(&self, mut lines: Vec<String>) -> Vec<String> {
        if self.is_normal {
            lines.sort();
        }
        lines
    }
}

/// One for each element of a list or a map, and otherwise one.
fn literals(kind: &Kind, value: &Value) -> Vec<String> {
    let setting = |name: &str, kind: Kind, value| {
        Vec::from_iter(literals(&kind, value).iter().map(|it| format!("{name}: {it}")))
    };
    vec![match value {
        Value::List(items) => return items.iter().flat_map(|it| literals(kind, it)).collect(),
        Value::Map(entries) => {
            let Kind::Message(entry) = kind else { return Vec::new() };
            let mut entries = Vec::from_iter(entries.iter());
            entries.sort_by_key(|it| it.0);
            let each = |(key, value): (&MapKey, &Value)| {
                let key = literals(&Kind::String, &key.clone().into()).concat();
                let value = literals(&entry.map_entry_value_field().kind(), value).concat();
                format!("{{ key: {key}, value: {value} }}")
            };
            return entries.into_iter().map(each).collect();
        }
        Value::Message(message) => {
            let own = message.fields().flat_map(|(it, value)| setting(it.name(), it.kind(), value));
            let custom = (message.extensions()).flat_map(|(it, value)| {
                setting(&format!("[{}]", it.full_name()), it.kind(), value)
            });
            format!("{{ {} }}", Vec::from_iter(own.chain(custom)).join(", "))
        }
        Value::EnumNumber(number) => (kind.as_enum().and_then(|it| it.get_value(*number)))
            .map_or(number.to_string(), |it| it.name().into()),
        Value::String(text) => quote(text.as_bytes()),
        Value::Bytes(bytes) => quote(bytes),
        Value::F32(number) => format!("{number:?}").to_lowercase(),
        Value::F64(number) => format!("{number:?}").to_lowercase(),
        other => other.to_string(),
    }]
}

fn quote(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                '"' | '\\' => text.extend(['\\', character]),
                '\n' => text += "\\n",
                _ if character.is_ascii_control() => text += &format!("\\{:03o}", character as u8),
                _ => text.push(character),
            }
        }
        text.extend(chunk.invalid().iter().map(|byte| format!("\\{byte:03o}")));
    }
    text + "\""
}

fn camel_case(name: &str) -> String {
    let mut parts = name.split('_');
    let mut camel = parts.next().unwrap_or_default().to_owned();
    for mut rest in parts.map(str::chars) {
        camel.extend(rest.next().map(|first| first.to_ascii_uppercase()));
        camel.extend(rest);
    }
    camel
}

fn numbers(keyword: &str, (first, last): (i64, i64), max: i64) -> String {
    match last {
        _ if first == last => format!("{keyword} {first};\n"),
        _ if last >= max => format!("{keyword} {first} to max;\n"),
        _ => format!("{keyword} {first} to {last};\n"),
    }
}

fn reserved_name(name: &str) -> String {
    format!("reserved {};\n", quote(name.as_bytes()))
}

fn bracketed(options: &[String]) -> String {
    match options {
        [] => String::new(),
        [only] => format!(" [{only}]"),
        _ => format!(" [\n  {}\n]", options.join(",\n  ")),
    }
}

fn block(head: &str, body: &str) -> String {
    let indent = |line: &str| if line.is_empty() { "\n".into() } else { format!("  {line}\n") };
    match body {
        "" => format!("{head} {{}}\n"),
        _ => format!("{head} {{\n{}}}\n", String::from_iter(body.lines().map(indent))),
    }
}

/// With an empty line between those that are not empty.
fn sections<const N: usize>(parts: [String; N]) -> String {
    Vec::from_iter(parts.into_iter().filter(|it| !it.is_empty())).join("\n")
}
