//! Queries that read topics: their changes as they come, or their history.

use std::sync::Arc;

use indexmap::IndexMap;
use moldau_client::consumer::Position;
use moldau_streams::{Config, Inline, Observer, OnError};
use parking_lot::Mutex;

use super::log::Trouble;
use super::passing::{MAX_HELD_ROWS, Outlet};
use super::{Call, Feed};
use crate::error::{Result, refuse};
use crate::plan::Plan;
use crate::properties::OFFSET_RESET;
use crate::row::{Key, Row, pack};
use crate::run::{Ending, Job, build};
use crate::source::SourceKind;
use crate::statements::Context;

/// A plan's topology, on this thread.
struct Engine {
    inline: Inline,
    job: Arc<Job>,
    results: Arc<Mutex<Vec<(Key, Row)>>>,
}

impl Engine {
    fn new(
        call: &Call,
        cx: &Context<'_>,
        plan: Plan,
        id: &str,
        wants_every_update: bool,
    ) -> Result<Self> {
        let (results, skipped) =
            (Arc::new(Mutex::new(Vec::new())), call.node.log.reporter(id, Trouble::Unreadable));
        let (own, job) = (
            Arc::clone(&results),
            Job::new(plan, &cx.properties, call.node.log.reporter(id, Trouble::Unprocessed)),
        );
        let runnable = build(
            job,
            &cx.world.schemas(),
            Ending::Function(Arc::new(move |key, row| match own.lock() {
                all if all.len() >= MAX_HELD_ROWS => {
                    refuse!("one record makes more than {MAX_HELD_ROWS} rows; narrow the query")
                }
                mut all => {
                    all.push((key, row));
                    Ok(())
                }
            })),
        )?;
        let mut config = Config::new("passing", "");
        (config.memory, config.coalesce_updates) =
            (call.node.config().query_memory_bytes as usize, !wants_every_update);
        (config.on_unreadable, config.on_skip) =
            (OnError::Skip, Some(Observer::new(move |it| skipped(it))));
        Ok(Self { inline: Inline::new(&runnable.topology, config)?, job: runnable.job, results })
    }

    /// Hands over the results of the next few records. `take` returns whether it wants more.
    fn step(
        &mut self,
        feed: &mut Feed<'_>,
        only_history: bool,
        mut take: impl FnMut(Key, Row) -> Result<bool>,
    ) -> Result<()> {
        // A record that is repartitioned must not be overtaken by the other side's, nor pile up with its rows.
        let settles_each = !self.job.plan.joins.is_empty() || !self.job.plan.explosions.is_empty();
        let mut hand_over = || {
            let results = std::mem::take(&mut *self.results.lock());
            results
                .into_iter()
                .try_fold(true, |wants_more, (key, row)| Ok(wants_more && take(key, row)?))
        };
        feed.next(only_history, |record| {
            self.inline.feed(record)?;
            if settles_each && self.inline.is_unsettled() {
                self.inline.settle()?;
            }
            hand_over()
        })?;
        self.inline.settle()?;
        hand_over().map(drop)
    }
}

impl Call {
    pub(super) fn push(
        &self,
        cx: &Context<'_>,
        plan: Plan,
        outlet: &mut Outlet,
    ) -> Result<Option<&'static str>> {
        let (is_from_start, first) =
            (cx.properties.is(&OFFSET_RESET, "earliest"), &plan.inputs[0].source);
        let is_stateless = plan.joins.is_empty() && plan.grouping.is_none();
        outlet.become_push(&if is_stateless && !is_from_start {
            "SCALABLE_PUSH_QUERY".into()
        } else {
            format!("transient_{}", first.name.replace(['.', '-'], "_"))
        })?;
        outlet.begin(&plan, false);
        let mut engine = Engine::new(self, cx, plan, &outlet.id, true)?;
        let job = Arc::clone(&engine.job);
        // A table that is joined has to be whole. Its rows come before a stream's of the same time.
        let mut sources = Vec::from_iter(job.plan.inputs.iter().map(|it| &it.source));
        sources.sort_by_key(|it| it.kind == SourceKind::Stream);
        let is_whole = |kind| is_from_start || kind == SourceKind::Table && sources.len() > 1;
        let mut feed = Feed::open(
            &self.world,
            &Vec::from_iter(sources.iter().map(|it| {
                (&*it.topic, if is_whole(it.kind) { Position::Earliest } else { Position::Latest })
            })),
        )?;
        outlet.flush();
        while outlet.is_open() {
            let is_shown = is_from_start || feed.has_read_history();
            engine.step(&mut feed, false, |key, row| {
                match (row.is_tombstone, job.plan.kind) {
                    _ if !is_shown => {}
                    (false, _) => outlet.put(row)?,
                    (true, SourceKind::Table) => outlet.put(job.deletion(&key))?,
                    (true, SourceKind::Stream) => {}
                }
                Ok(outlet.is_open())
            })?;
            outlet.flush();
        }
        Ok(Some(if outlet.is_full() { "Limit Reached" } else { "Query Completed" }))
    }

    /// Up to where the topic ends now. Of a table, or of groups, only the last rows count.
    pub(super) fn read_history(
        &self,
        cx: &Context<'_>,
        plan: Plan,
        outlet: &mut Outlet,
    ) -> Result<Option<&'static str>> {
        let (source, is_table) =
            (Arc::clone(&plan.inputs[0].source), plan.kind == SourceKind::Table);
        outlet.become_push(&format!("transient_{}", source.name.replace(['.', '-'], "_")))?;
        outlet.begin(&plan, false);
        let (mut engine, mut latest) =
            (Engine::new(self, cx, plan, &outlet.id, false)?, IndexMap::new());
        let mut feed = Feed::open(&self.world, &[(&source.topic, Position::Earliest)])?;
        while outlet.is_open() && !feed.has_read_history() {
            engine.step(&mut feed, true, |key, row| {
                if is_table {
                    let mut bytes = Vec::new();
                    pack(&key.values, &mut bytes);
                    _ = if row.is_tombstone {
                        latest.swap_remove(&(bytes, key.window))
                    } else {
                        latest.insert((bytes, key.window), row)
                    };
                } else if !row.is_tombstone {
                    outlet.put(row)?;
                }
                Ok(outlet.is_open() && latest.len() <= MAX_HELD_ROWS)
            })?;
            if latest.len() > MAX_HELD_ROWS {
                refuse!(
                    "this query has more than {MAX_HELD_ROWS} groups; narrow it, or keep them with CREATE TABLE … AS SELECT"
                );
            }
        }
        engine
            .job
            .result_of_nothing()
            .filter(|_| latest.is_empty())
            .map_or(Ok(()), |it| outlet.put(it))?;
        latest.into_values().try_for_each(|it| outlet.put(it))?;
        Ok(Some(if outlet.is_full() { "Limit Reached" } else { "Query Completed" }))
    }
}
