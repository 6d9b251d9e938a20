//! Bugs that show the checks to work. Each is a lie that the simulated broker tells the production
//! code, which has no hooks for them.

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Bug {
    /// A leader counts a follower as holding what it is only about to be sent.
    EarlyHighWatermark,
    /// A follower's last epoch is taken to match the leader's, so its log is not cut.
    SkippedTruncation,
    /// A node says after every crash that it stopped cleanly.
    TrustedUncleanRestart,
    /// A wiped node keeps its directory id and says that it stopped cleanly.
    TrustedWipedDisk,
    /// A damaged replica is emptied at once, while the controller still counts on it.
    HastyRefill,
    /// No commit waits for a sync, whatever the flush policy.
    SkippedSync,
    /// A write is acknowledged as soon as the leader has it.
    EarlyAcknowledgement,
    /// Batches lose their producer id, so a retry is written again.
    ForgottenProducer,
    /// A new coordinator does not replay its partition.
    SkippedReplay,
    /// Heartbeats leave out the log lengths that an election waits for.
    SilentSuspect,
    /// A leader takes a version 1 write without asking the coordinator.
    UnenrolledWrite,
    /// Markers lose their transaction's number, so a repeated one ends the next.
    UnnumberedMarker,
    /// A new coordinator does not send the markers that the last one left.
    UnsentMarkers,
    /// The transaction coordinator answers before its records are committed.
    EarlyDecision,
    /// A version 1 EndTxn may arrive during the next transaction, which no broker can notice.
    LateEndTxn,
    /// The group shard takes every marker for a commit.
    KeptAbortedOffsets,
    /// A `read_committed` fetch lists no aborted transactions.
    IgnoredAborts,
    /// A `read_committed` fetch goes on to the high watermark.
    IgnoredStableOffset,
    /// Every heartbeat says that its member has given up its partitions.
    AssumedRevocation,
    /// A cooperative member's join loses the list of what it owns.
    HiddenClaims,
    /// A member's request may be served after its next, which no broker can notice.
    LateMemberRequest,
    /// The group shard hears of topics only when it loads.
    StaleCatalog,
    /// The group shard's timers never ring.
    StoppedGroupTimers,
}
