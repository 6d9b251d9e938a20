//! Joins in which each row of a table names a row of another.
//!
//! A left row subscribes in the partition of the right row that it names. That partition answers at
//! once, and again whenever the right row changes. Answers from two partitions can overtake each
//! other, so one is dropped unless the left row still names the key that it is about.

use std::sync::Arc;

use super::stream::function;
use super::table::rule;
use super::{Side, Stream, Table, packed};
use crate::record::Change;
use crate::state::Store;
use crate::{Data, Format, Item, Record};

/// Travels under the foreign key.
#[derive(Clone)]
struct Subscription<K> {
    key: K,
    /// Of the left row.
    partition: i32,
    wish: Wish,
}

#[derive(Clone, Copy, PartialEq)]
enum Wish {
    Cancel = 0,
    /// The left row is gone, or names nothing now. The answer brings the time of its deletion.
    CancelAndAnswer = 1,
    Subscribe = 2,
    /// The answer gives a result even if the right row is missing.
    SubscribeAndTell = 3,
}

/// Travels under the left row's key.
#[derive(Clone)]
struct Answer<F, R> {
    partition: i32,
    about: Option<F>,
    row: Option<R>,
    must_tell: bool,
}

type Names<K, V, F> = Arc<dyn Fn(&K, &V) -> Option<F> + Send + Sync>;

impl<K: Data, V: Item> Table<K, V> {
    /// The rows for which `other` has the key that `foreign_key` gives. A change on either side updates
    /// the result. The tables may have different numbers of partitions.
    pub fn join_foreign<F: Data + PartialEq, R: Data, O: Data>(
        &self,
        other: &Table<F, R>,
        foreign_key: impl Fn(&K, &V) -> Option<F> + Send + Sync + 'static,
        join: impl Fn(V, R) -> O + Send + Sync + 'static,
    ) -> Table<K, O> {
        self.join_through_topics(false, other, Arc::new(foreign_key), move |left, right| {
            Some(join(left, right?))
        })
    }

    /// The same for every row, with `None` where it names none or a missing one.
    pub fn left_join_foreign<F: Data + PartialEq, R: Data, O: Data>(
        &self,
        other: &Table<F, R>,
        foreign_key: impl Fn(&K, &V) -> Option<F> + Send + Sync + 'static,
        join: impl Fn(V, Option<R>) -> O + Send + Sync + 'static,
    ) -> Table<K, O> {
        self.join_through_topics(true, other, Arc::new(foreign_key), move |left, right| {
            Some(join(left, right))
        })
    }

    fn join_through_topics<F: Data + PartialEq, R: Data, O: Data>(
        &self,
        keeps_left: bool,
        other: &Table<F, R>,
        names: Names<K, V, F>,
        join: impl Fn(V, Option<R>) -> Option<O> + Send + Sync + 'static,
    ) -> Table<K, O> {
        let builder = &self.changes.builder;
        let name = self.choices().name_for(builder, "join");
        let (keys, foreign_keys) = (self.changes.key_format(), other.changes.key_format());

        let formats = (foreign_keys.clone(), subscription_format(keys.clone()));
        let subscriptions = self.subscribe(keeps_left, names.clone()).through(
            &format!("{name}-subscriptions"),
            formats,
            None,
        );
        let store = Store::key_value_with(
            &format!("{name}-subscriptions"),
            pair_format(foreign_keys.clone(), keys.clone()),
            i32::format(),
        );
        let formats = (keys, answer_format(foreign_keys, other.value_format()));
        let route = Arc::new(|_: &K, it: &Answer<F, R>, _| it.partition);
        let answers = answer(&subscriptions, other, self.choices().place(store)).through(
            &format!("{name}-answers"),
            formats,
            Some(route),
        );
        builder.edit(|graph| {
            graph.copartitioned.push([&*answers.nodes, &self.changes.nodes].concat())
        });

        let (left, join) = (self.lookup.clone(), Arc::new(join));
        let read = [left.store.clone()];
        let nameless = self.without_a_foreign_key(keeps_left, names.clone());
        answers.merge(&nameless).tabulate(
            "join",
            self.store_for(&name, O::format()),
            &read,
            move |setup| {
                let (mut left, names, join) =
                    ((left.open)(setup)?, names.clone(), Arc::clone(&join));
                Ok(rule(move |record: Record<K, Answer<F, R>>, results, cx| {
                    let (answer, rest) = record.split();
                    let row = left(&rest.key)?.map(|it| it.value);
                    if row.as_ref().and_then(|it| names(&rest.key, it)) != answer.about {
                        return Ok(());
                    }
                    let change = Change {
                        old: results.state.get(&rest.key)?,
                        new: row.and_then(|it| join(it, answer.row)),
                    };
                    if change.is_empty() && !answer.must_tell {
                        Ok(())
                    } else {
                        results.set(rest.map_value(|_, ()| change), cx)
                    }
                }))
            },
        )
    }

    fn subscribe<F: Item + PartialEq>(
        &self,
        keeps_left: bool,
        names: Names<K, V, F>,
    ) -> Stream<F, Subscription<K>> {
        self.changes.step("subscribe", move |record, cx| {
            let ((change, rest), partition) = (record.split(), cx.task().partition);
            let Change { old, new } = change.map(|it| names(&rest.key, &it));
            let mut send = |to: F, wish| {
                cx.forward(
                    rest.sibling(to, Subscription { key: rest.key.clone(), partition, wish }),
                )
            };
            let has_moved = old.is_some() && old != new;
            if let Some(old) = old.filter(|_| has_moved) {
                send(
                    old,
                    if new.is_some() || keeps_left { Wish::Cancel } else { Wish::CancelAndAnswer },
                )?;
            }
            new.map_or(Ok(()), |new| {
                send(new, if has_moved { Wish::SubscribeAndTell } else { Wish::Subscribe })
            })
        })
    }

    /// In a left join, a row that names nothing has a result too, for which nobody need be asked.
    fn without_a_foreign_key<F: Item, R: Item>(
        &self,
        keeps_left: bool,
        names: Names<K, V, F>,
    ) -> Stream<K, Answer<F, R>> {
        self.changes.value_step("no foreign key", move |record, cx| {
            let names_one =
                record.value.new.as_ref().is_some_and(|it| names(&record.key, it).is_some());
            if !keeps_left || names_one || record.value.is_empty() {
                return Ok(());
            }
            let partition = cx.task().partition;
            cx.forward(record.map_value(|_, _| Answer {
                partition,
                about: None,
                row: None,
                must_tell: true,
            }))
        })
    }
}

/// `store` maps a foreign key and a left row's key to that row's partition.
fn answer<K: Item, F: Item, R: Item>(
    subscriptions: &Stream<F, Subscription<K>>,
    table: &Table<F, R>,
    store: Store<(F, Option<K>), i32>,
) -> Stream<K, Answer<F, R>> {
    let right = table.lookup.clone();
    subscriptions.beside(&table.changes).process(
        "answer",
        &[store.id(), right.store.clone()],
        move |setup| {
            let (mut subscribers, mut right) = (setup.open(&store)?, (right.open)(setup)?);
            Ok(function(
                move |record: Record<F, Side<Subscription<K>, Change<R>>>, cx| match record.split()
                {
                    (Side::Left(Subscription { key, partition, wish }), rest) => {
                        let (pair, is_wanted) = (
                            (rest.key.clone(), Some(key.clone())),
                            matches!(wish, Wish::Subscribe | Wish::SubscribeAndTell),
                        );
                        subscribers.write(
                            &pair,
                            is_wanted.then_some(&partition),
                            rest.timestamp,
                        )?;
                        if wish == Wish::Cancel {
                            return Ok(());
                        }
                        let found = right(&rest.key)?;
                        let time = found.as_ref().map_or(0, |it| it.timestamp).max(rest.timestamp);
                        let (about, row) = (
                            is_wanted.then_some(pair.0),
                            found.filter(|_| is_wanted).map(|it| it.value),
                        );
                        cx.forward(
                            rest.sibling(
                                key,
                                Answer {
                                    partition,
                                    about,
                                    row,
                                    must_tell: wish != Wish::Subscribe,
                                },
                            )
                            .at(time),
                        )
                    }
                    (Side::Right(change), rest) => subscribers
                        .with_prefix(&(rest.key.clone(), None))?
                        .try_for_each(|subscriber| {
                            let ((about, key), partition) = subscriber?;
                            let answer = Answer {
                                partition: partition.value,
                                about: Some(about),
                                row: change.new.clone(),
                                must_tell: true,
                            };
                            key.map_or(Ok(()), |key| cx.forward(rest.sibling(key, answer)))
                        }),
                },
            ))
        },
    )
}

/// A format that registers schemas needs a subject for each kind of key in a topic.
fn apart(topic: &str) -> String {
    format!("{topic}-other")
}

/// Without the second, it is the prefix of all pairs with the first.
fn pair_format<F: Item, K: Item>(
    foreign_keys: Format<F>,
    keys: Format<K>,
) -> Format<(F, Option<K>)> {
    let writers = (foreign_keys.clone(), keys.clone());
    packed::format(
        move |topic, from| {
            Ok((from.required(topic, &foreign_keys)?, from.field(&apart(topic), &keys)?))
        },
        move |topic, (foreign, key), to| {
            to.field(topic, &writers.0, Some(foreign))?;
            key.as_ref().map_or(Ok(()), |key| to.field(&apart(topic), &writers.1, Some(key)))
        },
    )
}

fn subscription_format<K: Item>(keys: Format<K>) -> Format<Subscription<K>> {
    const WISHES: [Wish; 4] =
        [Wish::Cancel, Wish::CancelAndAnswer, Wish::Subscribe, Wish::SubscribeAndTell];
    let reader = (keys, i32::format());
    let writer = reader.clone();
    packed::format(
        move |topic, from| {
            let (key, partition) =
                (from.required(&apart(topic), &reader.0)?, from.required(topic, &reader.1)?);
            Ok(Subscription {
                key,
                partition,
                wish: WISHES[from.required(topic, &reader.1)? as usize % WISHES.len()],
            })
        },
        move |topic, it, to| {
            to.field(&apart(topic), &writer.0, Some(&it.key))?;
            [it.partition, it.wish as i32]
                .iter()
                .try_for_each(|it| to.field(topic, &writer.1, Some(it)))
        },
    )
}

fn answer_format<F: Item, R: Item>(
    foreign_keys: Format<F>,
    rows: Format<R>,
) -> Format<Answer<F, R>> {
    let reader = (foreign_keys, rows, i32::format());
    let writer = reader.clone();
    packed::format(
        move |topic, from| {
            Ok(Answer {
                about: from.field(&apart(topic), &reader.0)?,
                row: from.field(topic, &reader.1)?,
                partition: from.required(topic, &reader.2)?,
                must_tell: from.required(topic, &reader.2)? != 0,
            })
        },
        move |topic, it, to| {
            to.field(&apart(topic), &writer.0, it.about.as_ref())?;
            to.field(topic, &writer.1, it.row.as_ref())?;
            [it.partition, it.must_tell.into()]
                .iter()
                .try_for_each(|it| to.field(topic, &writer.2, Some(it)))
        },
    )
}
