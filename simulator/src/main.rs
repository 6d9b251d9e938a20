use std::io::Write;
use std::process::ExitCode;

use clap::Parser;
use moldau_simulator::{Bug, Options, Tally, run};

/// Runs a simulated cluster through seeded faults, and checks what it promised its clients.
#[derive(Parser)]
struct Arguments {
    /// The first seed
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many seeds to run
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    seeds: u64,
    /// Print what happens
    #[arg(long)]
    trace: bool,
    /// Plant a bug, to see it caught
    #[arg(long)]
    bug: Option<Bug>,
}

fn main() -> ExitCode {
    match simulate(&Arguments::parse(), &mut std::io::stdout().lock()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) | Err(_) => ExitCode::FAILURE,
    }
}

/// Returns whether all went well.
fn simulate(arguments: &Arguments, out: &mut impl Write) -> std::io::Result<bool> {
    let &Arguments { seed: first, seeds, trace, bug } = arguments;
    let (mut total, mut failed) = (Tally::default(), 0);
    for seed in (0..seeds).map(|count| first.wrapping_add(count)) {
        let outcome = run(seed, Options { trace, bug });
        write!(out, "{}", outcome.trace)?;
        if let Some(violation) = &outcome.violation {
            writeln!(out, "seed {seed}: {violation}")?;
            failed += 1;
        }
        total += &outcome.tally;
    }
    writeln!(out, "{total}{seeds:>10} seeds, {failed} with a violation")?;
    if failed > 0 {
        writeln!(out, "replay one with --seed N --trace")?;
    }
    let missing = total.missing();
    if !missing.is_empty() {
        writeln!(out, "the run had no {}, so it proves little; raise --seeds", missing.join(", "))?;
    }
    Ok(failed == 0 && missing.is_empty())
}
