//! Our Avro beside Apache's: which schemas are valid, which read which, their text, and their values.

use anyhow::{Context, Result, bail, ensure};
use moldau_formats::{Policy, Schema, SchemaType};

use super::avro_pairs::Generator;
use crate::command::Run;
use crate::interop::check::{PATIENCE, same};
use crate::interop::setup;

const PAIRS: u64 = 6000;

pub(super) fn agrees_with_java() -> Result<()> {
    let pairs = Vec::from_iter((0..PAIRS).map(|seed| Generator::new(seed).pair()));
    let input =
        String::from_iter(pairs.iter().map(|[reader, writer]| format!("{reader}\t{writer}\n")));
    let output = setup::avro_judge()?.run_with_input(input.as_bytes(), PATIENCE)?;
    same(output.lines().count(), pairs.len())?;
    for ([reader, writer], line) in pairs.iter().zip(output.lines()) {
        compare(reader, writer, line)
            .with_context(|| format!("reader {reader}\nwriter {writer}\n"))?;
    }
    for verdict in ["COMPATIBLE", "INCOMPATIBLE", "invalid"] {
        let count = output.lines().filter(|it| it.starts_with(verdict)).count();
        ensure!(count > 100, "only {count} pairs are {verdict}");
        print!("{count} {verdict}; ");
    }
    Ok(())
}

fn compare(reader: &str, writer: &str, line: &str) -> Result<()> {
    let parse = |text| Schema::parse(SchemaType::Avro, text);
    let parsed = parse(reader).and_then(|reader| Ok((reader, parse(writer)?)));
    let [verdict, printed, binary, json] = Vec::from_iter(line.split('\t'))[..] else {
        ensure!(parsed.is_err(), "Java says that one is {line}");
        return Ok(());
    };
    let (reader, writer) = parsed?;
    let objections = reader.incompatibilities(&writer, Policy::Strict);
    if objections.is_empty() != (verdict == "COMPATIBLE") {
        bail!("Java says {verdict}, and we {objections:?}");
    }
    same(writer.to_string(), printed)?;
    if json.is_empty() {
        return Ok(());
    }
    let (bytes, mut our_json) = (hex::decode(binary)?, Vec::new());
    writer.decode_to_json(&bytes, &mut our_json)?;
    for text in [json.as_bytes(), &our_json] {
        let mut encoded = Vec::new();
        writer.encode_from_json(text, &mut encoded).with_context(|| json.to_owned())?;
        same(hex::encode(encoded), binary).with_context(|| json.to_owned())?;
    }
    Ok(())
}
