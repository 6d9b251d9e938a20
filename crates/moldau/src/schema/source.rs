//! A schema from a file.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, ensure};
use moldau_formats::SchemaType;
use moldau_formats::limits::SCHEMA_BYTES;
use moldau_formats::registry::{Definition, Reference};

#[derive(clap::Args)]
pub(crate) struct Source {
    /// avro, json or protobuf [default: by the file's name or, for .json, its contents]
    #[arg(long, value_name = "TYPE", alias = "type")]
    schema_type: Option<SchemaType>,

    /// Where an import is registered; without a version, the latest; may be repeated
    #[arg(long = "reference", value_name = "NAME=SUBJECT[:VERSION]", value_parser = parse_reference)]
    references: Vec<Reference>,
}

fn parse_reference(text: &str) -> anyhow::Result<Reference> {
    let (name, place) =
        text.rsplit_once('=').context("write it as NAME=SUBJECT or NAME=SUBJECT:VERSION")?;
    let numbered = place
        .rsplit_once(':')
        .and_then(|(subject, version)| Some((subject, version.parse().ok()?)));
    let (subject, version) = numbered.unwrap_or((place, -1));
    Ok(Reference::new(name, subject, version))
}

impl Source {
    pub(crate) fn read(&self, path: &Path) -> anyhow::Result<Definition> {
        let text = read_text(path).with_context(|| format!("cannot read {}", path.display()))?;
        let kind = self.schema_type.or_else(|| guess(path, &text));
        let mut definition = Definition::new(
            kind.context("cannot tell which kind of schema it is; add --schema-type")?,
            text,
        );
        definition.references.clone_from(&self.references);
        Ok(definition)
    }
}

fn read_text(path: &Path) -> anyhow::Result<String> {
    let input: Box<dyn Read> =
        if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    input.take(SCHEMA_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= SCHEMA_BYTES, "a schema has {SCHEMA_BYTES} bytes at most");
    let text = String::from_utf8(bytes)
        .ok()
        .filter(|it| !it.contains('\0'))
        .context("it is not UTF-8; save it as that")?;
    Ok(text.trim_start_matches('\u{feff}').into())
}

/// `{"type": "string"}` is both Avro and JSON Schema, so the contents count only where they are plain.
fn guess(path: &Path, text: &str) -> Option<SchemaType> {
    match path.extension().and_then(|it| it.to_str()).map(str::to_lowercase).as_deref() {
        Some("avsc" | "avro") => return Some(SchemaType::Avro),
        Some("proto") => return Some(SchemaType::Protobuf),
        _ => {}
    }
    let Ok(json) = serde_json::from_str::<serde_json::Value>(text) else {
        return text
            .lines()
            .any(|it| it.trim_start().starts_with("syntax"))
            .then_some(SchemaType::Protobuf);
    };
    match json["type"].as_str() {
        Some("record" | "enum" | "fixed") => Some(SchemaType::Avro),
        Some("object") => Some(SchemaType::Json),
        _ => ["$schema", "properties"]
            .iter()
            .any(|key| json.get(key).is_some())
            .then_some(SchemaType::Json),
    }
}
