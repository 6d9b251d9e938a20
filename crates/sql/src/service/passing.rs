//! A query that a client waits for. Its thread writes to a short queue, so a slow client slows only that thread.

use std::cmp::Ordering;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use moldau_expr::values::order;
use moldau_formats::Value;
use serde_json::json;
use tokio::sync::mpsc;

use super::Call;
use super::replies::{Event, Shape};
use crate::catalog::Catalog;
use crate::error::{Kind, Result, refuse};
use crate::plan::{Origin, Plan, Purpose};
use crate::row::Row;
use crate::source::{Column, Role};
use crate::statements::Choices;
use crate::syntax::{Piece, Query, Statement};

/// Of all kinds together.
const MAX_PASSING: usize = 1000;
/// To be sorted, or to be known as a group's last.
pub(super) const MAX_HELD_ROWS: usize = 200_000;
const BYTES_A_CHUNK: usize = 32 << 10;

pub(super) struct Entry {
    text: String,
    owner: Option<String>,
    is_push: bool,
    is_ended: Arc<AtomicBool>,
}

/// Where a query's rows go. Dropping it takes the query off the node's list.
pub(super) struct Outlet {
    pub(super) id: String,
    call: Call,
    shape: Shape,
    events: mpsc::Sender<Event>,
    is_ended: Arc<AtomicBool>,
    /// What has not been sent yet.
    chunk: Vec<u8>,
    /// How many more rows LIMIT allows.
    room: u64,
    width: usize,
    order: Vec<(usize, bool)>,
    held: Vec<Row>,
}

impl Call {
    /// `partitions` are those that another node asks for, as its part of a pull query.
    pub(super) fn start_passing(
        &self,
        piece: Piece,
        choices: Choices,
        shape: Shape,
        partitions: Option<Vec<i32>>,
    ) -> Result<mpsc::Receiver<Event>> {
        let ((events, receiver), id) =
            (mpsc::channel(4), format!("query_{}", fastrand::u64(..) >> 1));
        let entry = Entry {
            text: piece.text.clone(),
            owner: self.person.name().map(Into::into),
            is_push: false,
            is_ended: Arc::default(),
        };
        let is_ended = Arc::clone(&entry.is_ended);
        let mut outlet = Outlet {
            id,
            call: self.clone(),
            shape,
            events,
            is_ended,
            chunk: Vec::new(),
            room: u64::MAX,
            width: 0,
            order: Vec::new(),
            held: Vec::new(),
        };
        if self.node.passing.lock().len() >= MAX_PASSING {
            return Err(Kind::TooManyQueries
                .error(format!("this node is answering {MAX_PASSING} queries; try again")));
        }
        self.node.passing.lock().insert(outlet.id.clone(), entry);
        let call = self.clone();
        moldau_service::spawn_thread("sql-query", move || {
            let outcome = call.run_passing(&piece, &choices, &mut outlet, partitions.as_deref());
            outlet.finish(outcome);
        })
        .map_err(|it| Kind::Unavailable.error(format!("cannot start a thread: {it}")))?;
        Ok(receiver)
    }

    /// Returns the last words of its reply, if it has any.
    fn run_passing(
        &self,
        piece: &Piece,
        choices: &Choices,
        outlet: &mut Outlet,
        partitions: Option<&[i32]>,
    ) -> Result<Option<&'static str>> {
        let parse = |catalog: &Catalog| piece.parse(&choices.variables, Some(&catalog.types));
        let is_known = |query: &Query, catalog: &Catalog| {
            query.emit.is_none() && catalog.maker_of(&query.from.source.text).is_some()
        };
        // Asking the brokers for the latest catalog would take longer than a look-up.
        let mut catalog = self.node.catalog.known();
        if !matches!(parse(&catalog), Ok(Statement::Query(query)) if is_known(&query, &catalog)) {
            catalog = self.world.wait(self.node.catalog.recent())?;
        }
        let cx = self.context(&catalog, choices);
        match parse(&catalog)? {
            Statement::Query(query) if query.emit.is_none() => {
                self.pull(&cx, cx.plan(&query, Purpose::Pull)?, piece, outlet, partitions)
            }
            Statement::Query(query) => self.push(&cx, cx.plan(&query, Purpose::Push)?, outlet),
            Statement::Print(print) => self.print(&print, outlet),
            _ => refuse!("this route is for SELECT and PRINT; send other statements to /ksql"),
        }
    }

    /// Only its own caller can. Returns whether there was one.
    pub(super) fn end_passing(&self, id: &str) -> bool {
        let all = self.node.passing.lock();
        let own = all.iter().find(|it| {
            it.0.eq_ignore_ascii_case(id) && it.1.owner.as_deref() == self.person.name()
        });
        own.map(|it| it.1.is_ended.store(true, Relaxed)).is_some()
    }

    pub(super) fn list_passing(&self) -> Vec<serde_json::Value> {
        let all = self.node.passing.lock();
        let own =
            all.iter().filter(|it| it.1.is_push && it.1.owner.as_deref() == self.person.name());
        own.map(|(id, it)| json!({"id": id, "queryString": it.text, "sinks": [], "sinkKafkaTopics": [], "statusCount": {"RUNNING": 1}, "queryType": "PUSH", "state": "RUNNING"})).collect()
    }
}

impl Outlet {
    /// For a query that reads topics, of which a node runs fewer.
    pub(super) fn become_push(&mut self, prefix: &str) -> Result<()> {
        let (mut all, most) =
            (self.call.node.passing.lock(), self.call.node.config().max_push_queries as usize);
        if all.values().filter(|it| it.is_push).count() >= most {
            return Err(Kind::TooManyQueries.error(format!("this node runs {most} queries that read topics; end one, or raise `sql.max.push.queries`")));
        }
        let id = self.id.replacen("query", prefix, 1);
        all.remove(&self.id).map(|it| all.insert(id.clone(), Entry { is_push: true, ..it }));
        self.id = id;
        Ok(())
    }

    /// With `marks_keys`, the columns that are the key's say so.
    pub(super) fn begin(&mut self, plan: &Plan, marks_keys: bool) {
        let bounds = plan.inputs[0]
            .slots
            .iter()
            .filter(|it| matches!(it.0, Origin::WindowStart | Origin::WindowEnd));
        let is_key = |index: usize| {
            plan.repeats[index].is_some()
                || bounds.clone().any(|it| Some(it.1) == plan.results[index].expr.slot())
        };
        let marked = |(index, it): (usize, &Column)| Column {
            role: if marks_keys && is_key(index) { Role::Key } else { Role::Value },
            ..it.clone()
        };
        self.begin_with(&Vec::from_iter(plan.columns.iter().enumerate().map(marked)), plan.limit);
        match self.shape {
            Shape::Part => {
                (self.width, self.room) =
                    (plan.results.len(), if plan.order.is_empty() { self.room } else { u64::MAX })
            }
            _ => self.order.clone_from(&plan.order),
        }
    }

    pub(super) fn begin_with(&mut self, columns: &[Column], limit: Option<u64>) {
        (self.width, self.room) = (columns.len(), limit.unwrap_or(u64::MAX));
        self.shape.header(&self.id, columns, &mut self.chunk);
    }

    pub(super) fn is_full(&self) -> bool {
        self.room == 0
    }

    /// Whether more rows are of use.
    pub(super) fn is_open(&self) -> bool {
        !self.is_full() && !self.is_ended.load(Relaxed) && !self.events.is_closed()
    }

    pub(super) fn put(&mut self, row: Row) -> Result<()> {
        if self.order.is_empty() {
            self.write(&row);
            return Ok(());
        }
        self.held.push(row);
        if self.held.len() > MAX_HELD_ROWS {
            if self.room > MAX_HELD_ROWS as u64 / 2 {
                refuse!(
                    "ORDER BY sorts at most {MAX_HELD_ROWS} rows; add a LIMIT of at most half as many, or a WHERE"
                );
            }
            self.sort();
        }
        Ok(())
    }

    /// Nulls come last, either way.
    fn sort(&mut self) {
        let by = |one: &Value, other: &Value, descends| match (
            one.is_null().cmp(&other.is_null()),
            order(one, other),
        ) {
            (Ordering::Equal, found) if descends => found.reverse(),
            (by_nulls, found) => by_nulls.then(found),
        };
        self.held.sort_by(|one, other| {
            self.order
                .iter()
                .map(|&(at, descends)| by(&one.values[at], &other.values[at], descends))
                .find(|it| it.is_ne())
                .unwrap_or(Ordering::Equal)
        });
        self.held.truncate(self.room.try_into().unwrap_or(usize::MAX));
    }

    fn write(&mut self, row: &Row) {
        if self.room > 0
            && self.shape.row(&row.values[..self.width], row.is_tombstone, &mut self.chunk)
        {
            self.room -= 1;
        }
        if self.chunk.len() >= BYTES_A_CHUNK {
            self.flush();
        }
    }

    pub(super) fn flush(&mut self) {
        if !self.chunk.is_empty() {
            _ = self.events.blocking_send(Event::Chunk(std::mem::take(&mut self.chunk)));
        }
    }

    fn finish(mut self, outcome: Result<Option<&'static str>>) {
        let last = match outcome {
            Ok(words) => {
                self.sort();
                std::mem::take(&mut self.held).iter().for_each(|it| self.write(it));
                self.shape.end(words, &mut self.chunk);
                Event::Last(std::mem::take(&mut self.chunk))
            }
            Err(error) => Event::Failure(error),
        };
        _ = self.events.blocking_send(last);
    }
}

impl Drop for Outlet {
    fn drop(&mut self) {
        self.call.node.passing.lock().remove(&self.id);
    }
}
