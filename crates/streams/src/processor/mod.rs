//! Steps of your own, with stores and timers.
//!
//! ```
//! use moldau_streams::processor::{Context, Processor};
//! use moldau_streams::state::{State, Store};
//! use moldau_streams::{Builder, Record, Result};
//!
//! /// Passes on only the first record of each key.
//! struct First(State<String, i64>);
//!
//! impl Processor<String, String> for First {
//!     type Key = String;
//!     type Value = String;
//!
//!     fn process(&mut self, record: Record<String, String>, cx: &mut Context<String, String>) -> Result<()> {
//!         if self.0.get(&record.key)?.is_some() {
//!             return Ok(());
//!         }
//!         self.0.put(&record.key, &1, record.timestamp)?;
//!         cx.forward(record)
//!     }
//! }
//!
//! let (builder, seen) = (Builder::new(), Store::key_value("seen"));
//! let visits = builder.stream::<String, String>("visits");
//! visits.process("first", &[seen.id()], move |setup| Ok(First(setup.open(&seen)?))).to("first-visits");
//! ```

mod ends;
mod failure;
mod node;
mod scope;
mod setup;
mod timers;

pub(crate) use self::ends::{Incoming, Origin, Route, Sink, Timestamps, borrowed, source};
pub(crate) use self::failure::guarded;
pub(crate) use self::node::{Hook, Hooks, Made, Make, processor};
pub(crate) use self::scope::{Environment, Output, Scope};
pub use self::setup::Setup;
pub use self::timers::{Clock, Timer};
use crate::{Error, Item, Record, Result, TaskId};

/// One step of a topology. Each task has an instance of its own, which is made anew when the task
/// moves or goes back to its last commit; so whatever has to last belongs in a store.
#[allow(unused_variables, reason = "the names document the hooks")]
pub trait Processor<K, V>: 'static {
    /// Of the records that it forwards.
    type Key: Item;
    /// Likewise.
    type Value: Item;

    /// Handles one record. An error or a panic goes to [`Config::on_failure`](crate::Config::on_failure).
    fn process(
        &mut self,
        record: Record<K, V>,
        cx: &mut Context<'_, Self::Key, Self::Value>,
    ) -> Result<()>;

    /// A timer from [`Setup::schedule`] is due. `now` is by that timer's clock.
    fn punctuate(
        &mut self,
        timer: Timer,
        now: i64,
        cx: &mut Context<'_, Self::Key, Self::Value>,
    ) -> Result<()> {
        Ok(())
    }

    /// Event time has reached at least `time`, though no record has said so. That happens under
    /// [`Config::close_when_idle`](crate::Config::close_when_idle).
    fn advance(&mut self, time: i64, cx: &mut Context<'_, Self::Key, Self::Value>) -> Result<()> {
        Ok(())
    }

    /// A commit is next, so this is the last chance to forward what is held back in memory.
    fn flush(&mut self, cx: &mut Context<'_, Self::Key, Self::Value>) -> Result<()> {
        Ok(())
    }
}

/// A processor's way to the steps after it, and to its task.
pub struct Context<'a, K, V> {
    pub(crate) scope: &'a mut Scope,
    children: &'a [node::Child<K, V>],
}

impl<K: Item, V: Item> Context<'_, K, V> {
    /// Returns when every following step has handled the record.
    #[inline]
    pub fn forward(&mut self, record: Record<K, V>) -> Result<()> {
        let Some((last, others)) = self.children.split_last() else { return Ok(()) };
        others.iter().try_for_each(|it| it.inlet.accept(record.clone(), self.scope))?;
        last.inlet.accept(record, self.scope)
    }

    /// To the one following processor or sink that has this name. A sink's is its topic.
    pub fn forward_to(&mut self, name: &str, record: Record<K, V>) -> Result<()> {
        match self.children.iter().find(|it| *it.name == *name) {
            Some(child) => child.inlet.accept(record, self.scope),
            None => {
                let names = Vec::from_iter(self.children.iter().map(|it| &*it.name));
                Err(Error::invalid(format!(
                    "no step named {name:?} follows here; there are {names:?}"
                )))
            }
        }
    }

    /// The sub-topology and the partition.
    pub fn task(&self) -> TaskId {
        self.scope.task
    }

    /// The topic and the offset of the input that is being processed, if any is.
    pub fn input(&self) -> Option<(&str, i64)> {
        self.scope.input.map(|(index, offset)| (&*self.scope.topics[index], offset))
    }

    /// The latest timestamp that the task has read.
    pub fn stream_time(&self) -> i64 {
        self.scope.stream_time
    }

    /// Milliseconds since 1970, or the clock of a [`TestDriver`](crate::TestDriver).
    pub fn wall_time(&self) -> i64 {
        self.scope.wall_time
    }

    /// The timer fires no more.
    pub fn cancel(&mut self, timer: Timer) {
        self.scope.timers.cancel(timer);
    }
}
