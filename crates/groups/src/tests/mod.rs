//! Transcripts under `scenarios/`, a seeded random walk, and the stored layouts.
//!
//! In a transcript, each command is followed by its effects, indented. `commands` lists the
//! commands. Run with `REWRITE_TRANSCRIPTS=1` to record new effects, then review the diff.

mod commands;
mod consumers;
mod layouts;
mod limits;
mod pending;
mod random;
mod show;
mod world;

use std::fmt::Write;
use std::path::Path;

use self::world::World;

macro_rules! transcripts {
    ($($name:ident),* $(,)?) => {$(
        #[test]
        fn $name() {
            check(stringify!($name));
        }
    )*};
}

transcripts!(joining, rebalancing, timeouts, static_members, failover, offsets, expiry, admin);
transcripts!(consumers, conversion, history, access);

fn check(name: &str) {
    let path =
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("src/tests/scenarios/{name}.txt"));
    let expected = std::fs::read_to_string(&path).unwrap();
    let mut world = World::new();
    let mut actual = String::new();
    for line in expected.lines().filter(|line| !line.starts_with(' ')) {
        writeln!(actual, "{line}").unwrap();
        if line.starts_with("==") {
            world = World::new();
        } else if !line.is_empty() && !line.starts_with('#') {
            for effect in world.run(line) {
                writeln!(actual, "    {effect}").unwrap();
            }
        }
    }
    if std::env::var_os("REWRITE_TRANSCRIPTS").is_some() {
        return std::fs::write(path, actual).unwrap();
    }
    for (number, (actual, expected)) in (1..).zip(actual.lines().zip(expected.lines())) {
        assert_eq!(actual, expected, "{}:{number}", path.display());
    }
    assert_eq!(actual.lines().count(), expected.lines().count(), "lines in {}", path.display());
}
