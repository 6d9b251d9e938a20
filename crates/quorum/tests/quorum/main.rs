//! The quorum through its public interface.
//!
//! Tests of several nodes pause the clock. It moves only when every node waits for a timer, so the
//! times that they assert do not depend on the machine.

mod alone;
mod elections;
mod harness;
mod membership;
mod messages;
mod recovery;
