//! The store that has a table's rows.

use moldau_streams::state::{Stamped, Store};
use moldau_streams::{Format, Streams, Windowed};

use crate::error::Result;
use crate::row::{Key, Row};

/// From its entries, [`Job::result`](super::Job::result) makes the rows.
pub(crate) struct Kept {
    pub(crate) store: KeptIn,
    /// The format whose bytes most likely have chosen a key's partition.
    pub(crate) partitioner: Format<Key>,
}

pub(crate) enum KeptIn {
    Plain(Store<Key, Row>),
    Windowed(Store<Windowed<Key>, Row>),
}

type Entries<'a> = Box<dyn Iterator<Item = Result<(Key, Stamped<Row>)>> + 'a>;

impl Kept {
    /// Those of `keys`, or all, in partitions that this node has.
    pub(crate) fn entries<'a>(
        &self,
        streams: &Streams,
        partitions: &[i32],
        keys: Option<&'a [Key]>,
    ) -> Result<Entries<'a>> {
        // A view says so if a key that it lacks belongs to none of its partitions. Here that is no error.
        fn found<T: Default>(outcome: moldau_streams::Result<T>) -> Result<T> {
            Ok(outcome.or_else(|it| {
                if it.kind() == moldau_streams::ErrorKind::NotHere {
                    Ok(T::default())
                } else {
                    Err(it)
                }
            })?)
        }
        Ok(match &self.store {
            KeptIn::Plain(store) => match (streams.view(store)?.of_partitions(partitions)?, keys) {
                (view, None) => Box::new(view.range(..)?.map(|it| Ok(it?))),
                (view, Some(keys)) => Box::new(keys.iter().filter_map(move |key| {
                    found(view.get_stamped(key)).map(|it| Some((key.clone(), it?))).transpose()
                })),
            },
            KeptIn::Windowed(store) => {
                match (streams.view(store)?.of_partitions(partitions)?, keys) {
                    (view, None) => Box::new(
                        view.range(..)?.map(|it| Ok(it.map(|(key, entry)| (key.into(), entry))?)),
                    ),
                    (view, Some(keys)) => Box::new(keys.iter().flat_map(move |key| {
                        match found(view.windows(key, 0..=i64::MAX)) {
                            Ok(all) => Vec::from_iter(all.into_iter().map(|(window, entry)| {
                                Ok((Key { window: Some(window), ..key.clone() }, entry))
                            })),
                            Err(error) => vec![Err(error)],
                        }
                    })),
                }
            }
        })
    }
}
