use std::thread;

use moldau_simulator::{Breach, Bug, Options, Tally, run};

const SEEDS: u64 = 200;

#[test]
fn no_seed_breaks_a_promise() {
    let half = |parity: u64| {
        let mut total = Tally::default();
        for seed in (parity..SEEDS).step_by(2) {
            let outcome = run(seed, Options::default());
            assert_eq!(outcome.violation, None, "replay it with --seed {seed} --trace");
            total += &outcome.tally;
        }
        total
    };
    let total = thread::scope(|scope| {
        let odd = scope.spawn(|| half(1));
        let mut total = half(0);
        total += &odd.join().unwrap();
        total
    });
    println!("{total}");
    assert_eq!(total.missing(), [""; 0]);
    for what in [
        "aborted records skipped on followers",
        "acknowledged offsets",
        "controlled stops",
        "elections of a suspect",
        "endings taken over",
        "fenced producers",
        "freezes",
        "kills of all nodes",
        "late writes refused",
        "logs started over",
        "lost proposals",
        "members turned out",
        "moves cancelled",
        "moves ended",
        "one-way cuts",
        "partitions taken from an evicted member",
        "power losses",
        "records read from followers",
        "repeated markers",
        "replicas refilled",
        "runs on one node",
        "segments compacted",
        "transactions timed out",
        "trims",
        "unstable offsets",
        "wiped disks",
    ] {
        assert!(total.get(what) > 0, "no {what}");
    }
}

#[test]
fn a_run_in_which_nothing_happened_fails() {
    let missing = Tally::default().missing();
    for what in [
        "acknowledged records",
        "elections",
        "truncations",
        "commits",
        "aborts",
        "rebalances",
        "conversions",
    ] {
        assert!(missing.iter().any(|it| it.starts_with(what)), "{what} may be missing");
    }
}

#[test]
fn a_seed_replays_exactly() {
    let digests = (0..4).map(|seed| {
        let [quiet, traced] = [false, true].map(|trace| run(seed, Options { trace, bug: None }));
        assert_eq!((quiet.digest, &quiet.tally), (traced.digest, &traced.tally));
        assert!(quiet.trace.is_empty() && traced.trace.contains("FAULT"));
        quiet.digest
    });
    assert_eq!(digests.collect::<std::collections::BTreeSet<_>>().len(), 4);
}

/// On a seed that passes without the bug. The search ends there, so its limit costs nothing.
#[track_caller]
fn assert_caught(bug: Bug, expected: &[Breach]) {
    let options = Options { trace: false, bug: Some(bug) };
    let shows =
        |&seed: &u64| run(seed, options).violation.is_some_and(|it| expected.contains(&it.breach));
    let seed = (0..5 * SEEDS).find(shows).unwrap_or_else(|| panic!("{bug:?} went unnoticed"));
    assert_eq!(run(seed, Options::default()).violation, None, "seed {seed}, without the bug");
}

macro_rules! catches {
    ($($name:ident: $bug:ident as $($breach:ident)|+;)*) => {$(
        #[test]
        fn $name() {
            assert_caught(Bug::$bug, &[$(Breach::$breach),+]);
        }
    )*};
}

catches! {
    catches_an_early_high_watermark: EarlyHighWatermark as Lost;
    catches_a_skipped_truncation: SkippedTruncation as Diverged;
    catches_a_trusted_unclean_restart: TrustedUncleanRestart as Lost;
    catches_a_trusted_wiped_disk: TrustedWipedDisk as Lost;
    catches_a_hasty_refill: HastyRefill as Lost;
    catches_a_skipped_sync: SkippedSync as Lost;
    catches_an_early_acknowledgement: EarlyAcknowledgement as Diverged | Duplicated;
    catches_a_duplicated_retry: ForgottenProducer as Duplicated;
    catches_a_reordered_retry: ForgottenProducer as Reordered;
    catches_a_skipped_replay: SkippedReplay as CommitLost;
    catches_an_election_that_never_ends: SilentSuspect as Stuck;
    catches_a_write_outside_its_transaction: UnenrolledWrite as Hanging | Torn;
    catches_a_marker_that_ends_the_next_transaction: UnnumberedMarker as Torn;
    catches_unsent_markers: UnsentMarkers as Hanging;
    catches_an_early_decision: EarlyDecision as CommitLost;
    catches_a_late_end_txn_of_version_1: LateEndTxn as Torn;
    catches_an_aborted_offset: KeptAbortedOffsets as DirtyRead;
    catches_an_aborted_read: IgnoredAborts as DirtyRead;
    catches_an_undecided_read: IgnoredStableOffset as DirtyRead;
    catches_an_assumed_revocation: AssumedRevocation as TwoOwners;
    catches_a_hidden_claim: HiddenClaims as TwoOwners;
    catches_a_late_request_of_a_member: LateMemberRequest as TwoOwners;
    catches_partitions_that_nobody_is_given: StaleCatalog as Unsettled;
    catches_a_dead_member_that_stays: StoppedGroupTimers as Unsettled;
}
