//! The quorum's timeouts, together because they depend on each other.

use std::ops::Range;
use std::time::Duration;

/// Also how long openraft waits for the answer to one.
pub(crate) const HEARTBEAT_MS: u64 = 150;

/// A follower stays loyal for the longest of these, and then waits a random one more. So it stands
/// after 1.2 to 1.5 s of silence, which is eight missed heartbeats.
pub(crate) const ELECTION_TIMEOUT_MS: Range<u64> = 450..750;
pub(crate) const LOYALTY: Duration = Duration::from_millis(ELECTION_TIMEOUT_MS.end);

/// A member that answered within this time counts as alive when the membership changes.
pub(crate) const LATELY: Duration = Duration::from_secs(1);

/// A leader that no majority has answered for this long stops calling itself one, and a follower
/// that has not heard from it stops calling it one.
pub(crate) const LEAD_LAPSES_AFTER: Duration = Duration::from_secs(3);

/// It then keeps quiet for longer than an election timeout, in case its followers can hear it but
/// not answer...
pub(crate) const QUIET_SPELL: Duration = Duration::from_secs(2);

/// ...and calls them for this long, in turns.
pub(crate) const CALLING_SPELL: Duration = Duration::from_secs(1);

/// Between the candidacies of survivors that know their leader to be dead. Enough for two syncs.
pub(crate) const STAGGER: Duration = Duration::from_millis(50);

/// The longest that a caller waits for the lead to pass to another node.
pub(crate) const SUCCESSION: Duration = Duration::from_secs(1);

/// The pauses between calls to a peer that is down double from the first to the second.
pub(crate) const BACKOFF: Range<Duration> = Duration::from_millis(25)..Duration::from_millis(200);

/// How long a peer may take over a message: a slow sync, and a second for each MiB.
pub(crate) fn call_timeout(bytes: usize) -> Duration {
    Duration::from_secs(5 + (bytes >> 20) as u64)
}
