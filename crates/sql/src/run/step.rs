//! A step that is one function.

use std::sync::Arc;

use moldau_streams::processor::{Context, Processor};
use moldau_streams::{Record, Result, Stream};

use crate::row::{Key, Row};

pub(super) type Rows = Stream<Key, Row>;
pub(super) type Out<'a> = Context<'a, Key, Row>;

struct Step<F>(Arc<F>);

impl<F: Fn(Record<Key, Row>, &mut Out<'_>) -> Result<()> + 'static> Processor<Key, Row>
    for Step<F>
{
    type Key = Key;
    type Value = Row;

    #[inline]
    fn process(&mut self, record: Record<Key, Row>, cx: &mut Out<'_>) -> Result<()> {
        self.0(record, cx)
    }
}

/// It causes no repartition, even if it changes the key: the plan knows better when one is needed.
pub(super) fn step(
    rows: &Rows,
    name: &str,
    each: impl Fn(Record<Key, Row>, &mut Out<'_>) -> Result<()> + Send + Sync + 'static,
) -> Rows {
    let each = Arc::new(each);
    rows.process_values(name, &[], move |_| Ok(Step(Arc::clone(&each))))
}
