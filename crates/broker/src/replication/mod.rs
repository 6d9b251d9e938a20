//! Copying partitions between brokers: a `fetcher` on each follower talks to a `session` on each of
//! its leaders.
//!
//! Both ends touch only the partitions that have changed, so idle ones cost nothing. One request is
//! under way at a time, which lets records gather while a follower is busy.

mod changes;
mod fetcher;
mod session;
mod throttle;

pub(crate) use self::fetcher::follow_leaders;
pub(crate) use self::session::Session;
pub(crate) use self::throttle::Throttles;
