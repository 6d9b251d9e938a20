//! The same disorderly input through Java's TopologyTestDriver and ours.

use anyhow::{Result, ensure};
use moldau_streams::{Builder, TestDriver};

use super::cases::{self, CASES, Text};
use crate::command::Run;
use crate::interop::check::{PATIENCE, same, same_items};
use crate::interop::setup;

const RECORDS: usize = 250;

struct Input {
    topic: &'static str,
    key: Text,
    value: Text,
    time: i64,
}

/// Some keys and values are null, and some records are too late for any grace. Not in the cases where
/// what Java makes of those depends on its internals: which of its clocks has moved, and what it has
/// got round to emitting. The last two records close every window.
fn input(seed: u64, (name, topics): (&str, &[&'static str]), grace: u64) -> Vec<Input> {
    let (mut random, mut clock) = (fastrand::Rng::with_seed(seed), 0);
    let is_punctual =
        is_outer_join(name) || name.starts_with("sliding") || name == "cogroup-tumbling";
    let record = |number| {
        clock += random.i64(0..4) + if random.u8(..25) == 0 { 20 } else { 0 };
        if number >= RECORDS - 2 {
            let text = Some(format!("x{number}."));
            return Input {
                topic: topics[0],
                key: text.clone(),
                value: text,
                time: 1000 * number as i64,
            };
        }
        let delay = if random.u8(..3) == 0 {
            random.i64(0..=if is_punctual { grace as i64 } else { 27 })
        } else {
            0
        };
        let (key, letter) =
            (["k", "l", "m"][random.usize(..3)], ["k", "l", "m", "x"][random.usize(..4)]);
        Input {
            topic: topics[random.usize(..topics.len())],
            key: (random.u8(..20) > 0).then(|| key.into()),
            value: (random.u8(..7) > 0).then(|| format!("{letter}{number}.")),
            time: (clock - delay).max(0),
        }
    };
    (0..RECORDS).map(record).collect()
}

fn is_outer_join(name: &str) -> bool {
    name.starts_with("streams-") && name != "streams-inner"
}

impl std::fmt::Display for Input {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [key, value] = [&self.key, &self.value].map(|it| it.as_deref().unwrap_or("-"));
        write!(f, "{} {key} {value} {}", self.topic, self.time)
    }
}

pub(super) fn gives_the_same_results(seeds: u64) -> Result<()> {
    let (mut compared, mut differences) = (0, Vec::new());
    for seed in 0..seeds {
        let grace = [7, 0, 30, 3][seed as usize % 4];
        let runs = CASES.map(|(name, topics)| (name, input(seed, (name, topics), grace)));
        let mut script = String::new();
        for (name, records) in &runs {
            script += &format!("case {name} {grace}\n");
            script.extend(records.iter().map(|it| format!("{it}\n")));
        }
        let directory = tempfile::tempdir()?;
        let answers = setup::streams_program("Reference")?
            .arg(directory.path())
            .run_with_input(script.as_bytes(), PATIENCE)?;
        let answers = Vec::from_iter(answers.lines());
        same(answers.len(), CASES.len() * RECORDS)?;
        for ((name, records), answers) in runs.iter().zip(answers.chunks(RECORDS)) {
            match compare(name, grace, records, answers) {
                Ok(count) => compared += count,
                Err(difference) => {
                    differences.push(format!("{name}, seed {seed}, grace {grace}: {difference:#}"))
                }
            }
        }
    }
    ensure!(differences.is_empty(), "{}", differences.join("\n"));
    print!("{compared} results are equal; ");
    Ok(())
}

/// Returns the number of results.
fn compare(name: &str, grace: u64, records: &[Input], answers: &[&str]) -> Result<usize> {
    let builder = Builder::new();
    cases::results(&builder, name, grace).to("out");
    let (mut driver, mut count) = (TestDriver::new(&builder.build()?)?, 0);
    let mut lonely = [Vec::new(), Vec::new()];
    for (index, (record, answer)) in records.iter().zip(answers).enumerate() {
        driver.send(record.topic, record.key.clone(), record.value.clone(), record.time)?;
        let shown = |it: Text| it.unwrap_or("null".into());
        let ours = driver
            .take("out")?
            .into_iter()
            .map(|it| format!("{} {} {}", shown(it.key), shown(it.value), it.timestamp));
        let (mut ours, mut theirs) = (
            comparable(name, ours),
            comparable(name, answer.split_terminator(';').map(Into::into)),
        );
        // Java reports a record without a partner some time after its window has closed, and we at once.
        for (all, results) in lonely.iter_mut().zip([&mut ours, &mut theirs]) {
            all.extend(results.extract_if(.., |it| {
                is_outer_join(name) && (it.contains("+null") || it.contains("null+"))
            }));
            all.sort();
        }
        let before = || {
            Vec::from_iter(records[index.saturating_sub(12)..index].iter().map(Input::to_string))
                .join(", ")
        };
        ensure!(
            ours == theirs,
            "after {}\n  record {record}\n  gives {ours:?}\n  and in Java {theirs:?}",
            before()
        );
        count += ours.len();
    }
    same_items(&lonely[0], &lonely[1])?;
    count += lonely[0].len();
    ensure!(count > 10, "there are only {count} results");
    Ok(count)
}

/// One record's results for different keys, or of an outer join, may come in any order. Java also
/// reports a sliding window twice if a record has two reasons to create it.
fn comparable(name: &str, results: impl Iterator<Item = String>) -> Vec<String> {
    let mut results = Vec::from_iter(results);
    match name.starts_with("streams-") {
        true => results.sort(),
        false => results.sort_by_key(|it| it.split(' ').next().map(String::from)),
    }
    if name == "sliding" {
        results.dedup();
    }
    results
}
