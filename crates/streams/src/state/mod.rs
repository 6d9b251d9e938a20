//! Stores. A [`Store`] declares one, a processor opens it as [`State`], and queries get a [`View`].
//!
//! Each task has its own part of a store, in two layers. The `base`, in memory or on `disk`, holds
//! only what is committed, along with the changelog's offset that it stands at. The `cache` holds
//! what has changed since. So going back to the last commit means dropping the cache.

mod base;
mod cache;
mod disk;
mod layout;
mod open;
mod pages;
mod rows;
mod shelf;
mod sorted;
mod view;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::base::{Base, Checkpoint};
pub(crate) use self::cache::{Cache, Meter, SharedCache};
pub(crate) use self::layout::Shape;
pub use self::open::State;
pub(crate) use self::shelf::{Lease, Shelf};
pub(crate) use self::view::Parts;
pub use self::view::View;
use crate::window::millis;
use crate::{Data, Format, Item, Windowed};

/// A value with the time of the record that has set it.
#[derive(Debug, Clone, PartialEq)]
#[expect(missing_docs, reason = "the names say it all")]
#[non_exhaustive]
pub struct Stamped<V> {
    pub value: V,
    pub timestamp: i64,
}

/// The declaration of a store. It is on disk unless it says otherwise, and always has a changelog.
#[derive(Clone)]
pub struct Store<K, V> {
    id: StoreId,
    pub(crate) keys: Format<K>,
    pub(crate) values: Format<V>,
}

/// A store of windows of one size, which forgets them as stream time goes on.
pub type WindowStore<K, V> = Store<Windowed<K>, V>;
/// The same store serves for sessions, whose lengths differ.
pub type SessionStore<K, V> = Store<Windowed<K>, V>;

/// A [`Store`] without its types, by which a processor asks for it.
#[derive(Debug, Clone)]
pub struct StoreId(pub(crate) Arc<Declaration>);

#[derive(Debug, Clone)]
pub(crate) struct Declaration {
    pub(crate) name: String,
    pub(crate) is_in_memory: bool,
    pub(crate) shape: Option<Shape>,
    /// The topic of which every instance has the whole, in place of a changelog.
    pub(crate) global_topic: Option<String>,
}

impl<K: Item, V: Item> Store<K, V> {
    /// Keys and values, in the order of the keys' bytes. The name is part of its changelog's.
    pub fn key_value(name: &str) -> Self
    where
        K: Data,
        V: Data,
    {
        Self::key_value_with(name, K::format(), V::format())
    }

    /// The same in other formats.
    pub fn key_value_with(name: &str, keys: Format<K>, values: Format<V>) -> Self {
        let it =
            Declaration { name: name.into(), is_in_memory: false, shape: None, global_topic: None };
        Self { id: StoreId(it.into()), keys, values }
    }

    /// Faster, but bounded by [`Config::memory`](crate::Config::memory), and restored at every start.
    #[must_use]
    pub fn in_memory(self) -> Self {
        self.declaring(|it| it.is_in_memory = true)
    }

    /// For the list of stores that a processor uses.
    pub fn id(&self) -> StoreId {
        self.id.clone()
    }

    pub(crate) fn declaring(mut self, change: impl FnOnce(&mut Declaration)) -> Self {
        change(Arc::make_mut(&mut self.id.0));
        self
    }

    pub(crate) fn declaration(&self) -> &Declaration {
        &self.id.0
    }
}

impl<K: Item, V: Item> Store<Windowed<K>, V> {
    /// A window or session store. An entry goes soon after a value is put whose time is `retention` past
    /// the end of that entry's window.
    pub fn windowed(name: &str, retention: Duration) -> Self
    where
        K: Data,
        V: Data,
    {
        Self::windowed_with(name, retention, K::format(), V::format())
    }

    /// The same in other formats.
    pub fn windowed_with(
        name: &str,
        retention: Duration,
        keys: Format<K>,
        values: Format<V>,
    ) -> Self {
        Self::shaped(name, Shape::scanned_by_key(millis(retention)), keys, values)
    }

    pub(crate) fn shaped(name: &str, shape: Shape, keys: Format<K>, values: Format<V>) -> Self {
        Self::key_value_with(name, shape.keys(keys), values).declaring(|it| it.shape = Some(shape))
    }
}

impl StoreId {
    pub(crate) fn name(&self) -> &str {
        &self.0.name
    }

    /// Its changelog, or the topic of a global table.
    pub(crate) fn topic(&self, application: &str) -> String {
        let changelog = || format!("{application}-{}-changelog", self.0.name);
        self.0.global_topic.clone().unwrap_or_else(changelog)
    }
}
