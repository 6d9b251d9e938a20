//! Our Avro beside Apache's: which schemas are valid, which read which, their text, and their values.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use moldau_formats::{Policy, Schema, SchemaType};

use super::avro_pairs::Generator;
use crate::command::Run;
use crate::interop::check::{PATIENCE, same};
use crate::interop::setup;

const PAIRS: u64 = 6000;
/// Java lets a name be used before its definition, which the specification does not.
const USED_EARLY: &str = "used early";

pub(super) fn agrees_with_java() -> Result<()> {
    let pairs = Vec::from_iter((0..PAIRS).map(|seed| Generator::new(seed).pair()));
    let input =
        String::from_iter(pairs.iter().map(|[reader, writer]| format!("{reader}\t{writer}\n")));
    let output = setup::avro_judge()?.run_with_input(input.as_bytes(), PATIENCE)?;
    same(output.lines().count(), pairs.len())?;
    let mut counts = BTreeMap::<&str, usize>::new();
    for ([reader, writer], line) in pairs.iter().zip(output.lines()) {
        let about = || format!("reader {reader}\nwriter {writer}\n");
        *counts.entry(compare(reader, writer, line).with_context(about)?).or_default() += 1;
    }
    print!("{counts:?} ");
    let count = |verdict| counts.get(verdict).copied().unwrap_or(0);
    ensure!(count("COMPATIBLE").min(count("INCOMPATIBLE")) > 1000, "the pairs are lopsided");
    ensure!(count(USED_EARLY) < 100, "too many pairs were not compared");
    Ok(())
}

/// Returns the verdict.
fn compare<'a>(reader: &str, writer: &str, line: &'a str) -> Result<&'a str> {
    let parse = |text| Schema::parse(SchemaType::Avro, text);
    let parsed = parse(reader).and_then(|reader| Ok((reader, parse(writer)?)));
    let [verdict, printed, binary, json] = Vec::from_iter(line.split('\t'))[..] else {
        ensure!(parsed.is_err(), "Java says that one is {line}");
        return Ok(line);
    };
    if parsed.as_ref().is_err_and(|it| it.to_string().contains("before its first use")) {
        return Ok(USED_EARLY);
    }
    let (reader, writer) = parsed?;
    let objections = reader.incompatibilities(&writer, Policy::Strict);
    if objections.is_empty() != (verdict == "COMPATIBLE") {
        bail!("Java says {verdict}, and we {objections:?}");
    }
    same(writer.to_string(), printed)?;
    // Bytes on their own go without a length, as Confluent's serializers write them.
    if json.is_empty() || printed == "\"bytes\"" {
        return Ok(verdict);
    }
    let (bytes, mut our_json) = (hex::decode(binary)?, Vec::new());
    writer.decode_to_json(&bytes, &mut our_json)?;
    for text in [json.as_bytes(), &our_json] {
        let mut encoded = Vec::new();
        writer.encode_from_json(text, &mut encoded).with_context(|| json.to_owned())?;
        same(hex::encode(encoded), binary).with_context(|| json.to_owned())?;
    }
    Ok(verdict)
}
