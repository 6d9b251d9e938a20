//! franz-go's own tests, unchanged.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::check::same;
use super::setup;
use crate::cluster::Cluster;
use crate::command::{Process, tail};

const SHARE_GROUP_TESTS: &str = "TestShareGroup.*|TestConsumeRegexShareSkipsInternal";
/// What skips on Kafka too: the first wants an old broker, and the others want SASL listeners.
const SKIPPED: [&str; 4] = [
    "TestIssueProduceBrokerTooOldFailsRecords",
    "TestOAuthAuth",
    "TestSCRAMAuth",
    "TestSCRAMAuthBadCredentials",
];
/// It stops reading once any two topics have answered, and fails if `__consumer_offsets` was one of
/// them. That happens on three Kafka nodes too.
const RACY: &str = "Test848RegexBrokerResolves";
const RACY_TRIES: usize = 10;
const RECORDS: &str = "50000";
const LIMIT: Duration = Duration::from_secs(30 * 60);

/// Everything passes but the share groups, and nothing skips that runs on Kafka.
pub(super) fn passes(cluster: &mut Cluster) -> Result<()> {
    let output = run(cluster, ["-test.skip", &format!("^({SHARE_GROUP_TESTS}|{RACY})$")])?;
    same(with_verdict(&output, "SKIP"), BTreeSet::from(SKIPPED))?;

    let alone = || run(cluster, ["-test.run", &format!("^{RACY}$")]);
    let lost_race = |outcome: &Result<String>| {
        outcome.as_ref().is_err_and(|error| error.to_string().contains("did not consume from"))
    };
    let decided = (1..RACY_TRIES).map(|_| alone()).find(|outcome| !lost_race(outcome));
    same(with_verdict(&decided.unwrap_or_else(alone)?, "PASS"), BTreeSet::from([RACY]))
}

/// Runs the selected tests, none of which may fail, and returns their output.
fn run(cluster: &Cluster, selection: [&str; 2]) -> Result<String> {
    let mut suite = setup::franz_go_suite()?;
    suite.env_clear().envs([
        ("KGO_SEEDS", cluster.bootstrap()),
        ("KGO_TEST_RF", cluster.ids().count().to_string()),
        ("KGO_TEST_RECORDS", RECORDS.into()),
        ("KGO_LOG_LEVEL", "none".into()),
    ]);
    let mut suite = Process::spawn(suite.arg("-test.v").args(selection))?;
    let ended = suite.wait(LIMIT);
    let output = suite.stdout();

    let failed = with_verdict(&output, "FAIL");
    ensure!(failed.is_empty(), "these failed: {failed:?}\n{}", tail(&said_by(&failed, &output)));
    ensure!(ended?.success(), suite.failure("failed"));
    Ok(output)
}

/// The tests and subtests that `go test -v` reports so.
fn with_verdict<'a>(output: &'a str, verdict: &str) -> BTreeSet<&'a str> {
    let prefix = format!("--- {verdict}: ");
    let name = |line: &'a str| line.trim_start().strip_prefix(&prefix)?.split(' ').next();
    output.lines().filter_map(name).collect()
}

/// What these tests logged. Tests run side by side, and a heading says whose lines follow.
fn said_by(tests: &BTreeSet<&str>, output: &str) -> String {
    let (mut speaker, mut said) = ("", String::new());
    for line in output.lines() {
        if line.starts_with("=== ") {
            speaker = line.split(' ').next_back().unwrap_or_default();
        } else if tests.contains(speaker) && !line.trim_start().starts_with("--- ") {
            said += &format!("{speaker}: {}\n", line.trim_start());
        }
    }
    said
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn subtests_count_and_a_failure_is_quoted_alone() {
        let output = "=== RUN   TestA\n    a.go:1: fine\n=== NAME  TestB/x\n    b.go:2: lost\n\
            --- PASS: TestA (0.1s)\n--- FAIL: TestB (1s)\n    --- FAIL: TestB/x (1s)\n    \
            --- SKIP: TestB/y (0s)\n";
        assert_eq!(with_verdict(output, "SKIP"), BTreeSet::from(["TestB/y"]));
        assert_eq!(said_by(&with_verdict(output, "FAIL"), output), "TestB/x: b.go:2: lost\n");
    }
}
