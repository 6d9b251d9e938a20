//! GROUP BY, WINDOW and HAVING.
//!
//! A group's row has its window's start and end, then its key, and then the result of each aggregate.

use std::time::Duration;

use moldau_expr::{Aggregate, Expr, FunctionKind, Op, Type};
use moldau_streams::Windows;

use super::scope::Keying;
use super::selection::Selected;
use super::{Formula, Planner, Purpose};
use crate::error::{Result, refuse};
use crate::properties::{LIST_LIMIT, SET_LIMIT};
use crate::source::{Format, SourceKind, WINDOWEND, WINDOWSTART, WindowKind};
use crate::syntax::{Emit, Window};

/// Without a GRACE PERIOD, a window takes late records until it is this old.
pub(super) const USUAL_LIFE: u64 = 24 * 3_600_000;
/// Where the window's bounds are until the groups have rows: beyond any column.
const BOUNDS: usize = usize::MAX - 1;
/// ksqlDB keeps their state as a struct, in the source's format.
const OF_STRUCTS: [&str; 4] = ["AVG", "CORRELATION", "STDDEV_SAMP", "STDDEV_SAMPLE"];

pub(crate) struct Grouping {
    pub(crate) keys: Vec<Formula>,
    /// The rows have that key already.
    pub(crate) is_in_place: bool,
    /// There is no GROUP BY, so all rows are one group.
    pub(crate) is_whole: bool,
    pub(crate) is_final: bool,
    pub(crate) calls: Vec<(Expr, Aggregate)>,
    pub(crate) window: Option<(Window, Windows)>,
    pub(crate) having: Option<Formula>,
}

impl Grouping {
    pub(super) fn inputs(&self) -> Vec<&Expr> {
        self.keys.iter().map(|it| &it.expr).chain(self.calls.iter().map(|it| &it.0)).collect()
    }
}

impl Planner<'_> {
    pub(super) fn window_bounds(&self) -> Vec<Selected> {
        let bound = |(name, slot): (&str, usize)| Selected {
            name: name.into(),
            expr: Expr::leaf(Op::Slot(slot, Type::BigInt, name.into()), self.query.at),
        };
        self.query
            .window
            .iter()
            .flat_map(|_| [(WINDOWSTART, BOUNDS), (WINDOWEND, BOUNDS + 1)])
            .map(bound)
            .collect()
    }

    /// Makes `selected` refer to the groups' rows.
    pub(super) fn grouping(
        &mut self,
        selected: &mut [Selected],
        kind: SourceKind,
    ) -> Result<Option<Grouping>> {
        let query = self.query;
        let written = selected.iter().map(|it| &it.expr).chain(&query.having);
        let first_call =
            written.flat_map(Expr::parts).find(|it| self.is_call_of(it, FunctionKind::Aggregate));
        let keys = match (first_call, &query.group_by[..]) {
            (None, []) if query.having.is_none() && query.window.is_none() => return Ok(None),
            (None, []) => refuse!(at: query.at, "WINDOW and HAVING need a GROUP BY"),
            (Some(call), []) if self.purpose == Purpose::Persistent => {
                refuse!(at: call.at, "a table needs a key; add a GROUP BY, if only by a constant")
            }
            (Some(_), []) => vec![self.formula("1".parse()?)?],
            (_, written) => self.key_formulas("GROUP BY", written)?,
        };
        let is_in_place = self.keying.is(&keys) && self.scope.inputs[0].source.window.is_none();
        let window =
            query.window.map(|it| self.windows(it, kind).map(|all| (it, all))).transpose()?;
        let mut grouping = Grouping {
            keys,
            is_in_place,
            is_final: query.emit == Some(Emit::Final),
            is_whole: query.group_by.is_empty(),
            calls: Vec::new(),
            window,
            having: None,
        };
        let has_bounds = |expr: &Expr| expr.parts().any(|it| it.slot() >= Some(BOUNDS));
        let having = query
            .having
            .as_ref()
            .map(|it| self.scope.resolve_with(it, &self.window_bounds()))
            .transpose()?;
        if having
            .iter()
            .chain(selected.iter().map(|it| &it.expr).filter(|_| self.scope.is_of_join()))
            .any(has_bounds)
        {
            self.check_portable("WINDOWSTART or WINDOWEND in HAVING or with a join")?;
        }
        for item in selected {
            item.expr = self.over_groups(&item.expr, &mut grouping)?;
        }
        grouping.having = having
            .map(|it| {
                self.over_groups(&it, &mut grouping).and_then(|it| self.condition("HAVING", it))
            })
            .transpose()?;
        self.check_calls(&grouping, kind)?;
        self.keying = Keying(
            grouping
                .keys
                .iter()
                .enumerate()
                .map(|(index, it)| vec![it.expr.as_slot(2 + index, it.code.ty().clone())])
                .collect(),
        );
        Ok(Some(grouping))
    }

    fn over_groups(&self, expr: &Expr, grouping: &mut Grouping) -> Result<Expr> {
        let Grouping { keys, calls, .. } = grouping;
        Ok(expr.replace(&mut |it| {
            if let Some(index) = keys.iter().position(|key| key.expr == *it) {
                return Ok(Some(it.as_slot(2 + index, keys[index].code.ty().clone())));
            } else if !self.is_call_of(it, FunctionKind::Aggregate) {
                return match it.slot() {
                    Some(slot @ BOUNDS..) => Ok(Some(it.as_slot(slot - BOUNDS, Type::BigInt))),
                    Some(_) => Err(it.at.error(format!("{it} differs within a group; add it to GROUP BY, or give it to an aggregate such as LATEST_BY_OFFSET"))),
                    None => Ok(None),
                };
            } else if let Some(bound) = it.parts().find(|it| it.slot() >= Some(BOUNDS)) {
                return Err(bound.at.error(format!("{bound} belongs to the group, so an aggregate cannot take it")));
            }
            let index = calls.iter().position(|call| call.0 == *it).unwrap_or(calls.len());
            if index == calls.len() {
                let mut call = self.functions.compile_aggregate(it)?;
                call.limit = self.properties.number(if it.op == Op::Call("COLLECT_SET".into()) { &SET_LIMIT } else { &LIST_LIMIT }) as usize;
                calls.push((it.clone(), call));
            }
            Ok(Some(it.as_slot(2 + keys.len() + index, calls[index].1.ty().clone())))
        })?)
    }

    fn check_calls(&self, grouping: &Grouping, kind: SourceKind) -> Result<()> {
        let format = self.scope.inputs[0].source.value.format;
        let is_of_structs =
            |call: &Expr| matches!(&call.op, Op::Call(name) if OF_STRUCTS.contains(&&**name));
        if let Some((call, _)) =
            grouping.calls.iter().find(|it| kind == SourceKind::Table && !it.1.can_subtract())
        {
            refuse!(at: call.at, "{call} cannot take back a row that has changed, so it is for streams, and not for tables");
        } else if self.purpose == Purpose::Pull {
            return Ok(());
        } else if grouping.calls.is_empty() {
            refuse!(at: self.query.at, "GROUP BY needs an aggregate, such as COUNT(*), in SELECT or HAVING");
        } else if format == Format::Kafka
            || format == Format::Delimited && grouping.calls.iter().any(|it| is_of_structs(&it.0))
        {
            self.check_portable(&format!("this GROUP BY on a source whose values are {format}"))?;
        }
        Ok(())
    }

    fn windows(&self, window: Window, kind: SourceKind) -> Result<Windows> {
        let (span, length, is_final) = (
            Duration::from_millis,
            window.kind.size().unwrap_or(window.step),
            self.query.emit == Some(Emit::Final),
        );
        let grace = window.grace.unwrap_or(match self.purpose {
            // History is read from its start, so none of it is late.
            Purpose::Pull => u64::MAX,
            _ if is_final => 0,
            _ => window.retention.unwrap_or(USUAL_LIFE).min(USUAL_LIFE).saturating_sub(length),
        });
        if kind == SourceKind::Table {
            refuse!(at: window.at, "a table's rows have no place in time; WINDOW is for streams");
        } else if !(1..=length).contains(&window.step) {
            refuse!(at: window.at, "a window has at least a millisecond, and advances by no more than its size");
        } else if window.retention.is_some_and(|it| it < length + window.grace.unwrap_or(0)) {
            refuse!(at: window.at, "RETENTION has to be at least the window's size and its grace period together");
        }
        let windows = if window.kind == WindowKind::Session {
            Windows::session(span(length))
        } else {
            Windows::hopping(span(length), span(window.step))
        };
        let windows = windows.grace(span(grace)).retain(span(
            window.retention.unwrap_or(if window.grace.is_some() { 0 } else { USUAL_LIFE }),
        ));
        Ok(if is_final { windows.final_results() } else { windows })
    }
}
