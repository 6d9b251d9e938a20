//! What a query does, with its names resolved, its types checked and its expressions compiled.
//!
//! Every query has the same steps in the same order, and most leave some out: read, join, filter, change the
//! key, make rows with table functions, group, and select. Up to the grouping, all rows have the same slots:
//! one for each column that the query uses, of whichever source, and one for each value that a step adds.

mod explain;
mod grouping;
mod joins;
mod lookup;
mod names;
mod scope;
mod selection;

use std::sync::Arc;

use moldau_expr::{Compiled, Expr, FunctionKind, Functions, Op, Type};

pub(crate) use self::grouping::Grouping;
pub(crate) use self::joins::{Join, JoinKind};
use self::names::Names;
pub(crate) use self::scope::{Input, Origin};
use self::scope::{Keying, Scope};
use self::selection::Selected;
use crate::error::{Result, refuse};
use crate::properties::{PORTABLE, Properties};
use crate::row::Key;
use crate::source::{Column, Source, SourceKind, WindowKind};
use crate::syntax::{Emit, Query};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// Its results go to a topic, with their keys apart.
    Persistent,
    Push,
    Pull,
}

pub(crate) struct Plan {
    pub(crate) inputs: Vec<Input>,
    pub(crate) width: usize,
    /// The first joins the first two inputs, and each other one takes in one more.
    pub(crate) joins: Vec<Join>,
    pub(crate) filter: Option<Formula>,
    pub(crate) new_key: Option<Vec<Formula>>,
    /// Each makes an array, whose items take turns in its slot.
    pub(crate) explosions: Vec<(usize, Formula)>,
    pub(crate) grouping: Option<Grouping>,
    /// One for each value column, and then those that only `order` needs.
    pub(crate) results: Vec<Formula>,
    pub(crate) columns: Vec<Column>,
    /// For each value column, the key column that it repeats.
    pub(crate) repeats: Vec<Option<usize>>,
    /// Places in `results`, each with whether it descends.
    pub(crate) order: Vec<(usize, bool)>,
    pub(crate) limit: Option<u64>,
    pub(crate) kind: SourceKind,
    pub(crate) window: Option<WindowKind>,
    /// The only keys that the filter can pass, if it names them.
    pub(crate) wanted_keys: Option<Vec<Key>>,
    /// Whether the filter is one bound on the key.
    pub(crate) has_key_range: bool,
}

/// An expression, both to show and to run.
#[derive(Clone)]
pub(crate) struct Formula {
    pub(crate) expr: Expr,
    pub(crate) code: Compiled,
}

struct Planner<'a> {
    query: &'a Query,
    purpose: Purpose,
    functions: &'a Functions,
    properties: &'a Properties,
    scope: Scope,
    keying: Keying,
}

/// `sources` are those that the query names, in their order.
pub(crate) fn plan(
    query: &Query,
    purpose: Purpose,
    sources: &[Arc<Source>],
    functions: &Functions,
    properties: &Properties,
) -> Result<Plan> {
    let mut scope = Scope::new(query, sources)?;
    let keying = scope.keying_of(0);
    Planner { query, purpose, functions, properties, scope, keying }.plan()
}

impl Plan {
    /// Casts each number that goes into a DECIMAL column of `sink` that can hold it.
    pub(crate) fn widen_for(&mut self, sink: &Source) -> Result<()> {
        let values = self.columns.iter_mut().filter(|it| it.role == crate::source::Role::Value);
        for ((column, result), wanted) in values.zip(&mut self.results).zip(sink.values()) {
            let ty = &wanted.ty;
            let fits = matches!(column.ty, Type::Int | Type::BigInt)
                || column.ty.widen(ty).as_ref() == Some(ty);
            if matches!(ty, Type::Decimal(..)) && column.ty != *ty && fits {
                let expr = Expr {
                    op: Op::Cast(ty.clone()),
                    args: vec![result.expr.clone()],
                    at: result.expr.at,
                };
                (column.ty, *result) =
                    (ty.clone(), Formula { expr, code: result.code.clone().cast_to(ty)? });
            }
        }
        Ok(())
    }

    /// Leaves the results that are these columns.
    pub(crate) fn keep_only(&mut self, wanted: &[&Column]) {
        let mut is_wanted =
            self.columns.iter().map(|column| wanted.iter().any(|it| it.name == column.name));
        self.results.retain(|_| is_wanted.next() == Some(true));
    }
}

impl Planner<'_> {
    fn plan(mut self) -> Result<Plan> {
        let query = self.query;
        self.check_clauses()?;
        let (joins, mut kind) = self.joins()?;
        let mut window = self.scope.inputs[0].source.window;
        let filter = query
            .filter
            .as_ref()
            .map(|it| self.scope.resolve(it).and_then(|it| self.condition("WHERE", it)))
            .transpose()?;
        let wanted_keys = filter
            .as_ref()
            .filter(|_| self.purpose == Purpose::Pull)
            .and_then(|it| self.wanted_keys(&it.expr));
        let has_key_range = filter.as_ref().is_some_and(|it| self.is_key_range(&it.expr));
        let new_key = self.new_key(kind)?;
        let mut selected = self.selected()?;
        let shown = selected.len();
        let order = self.order(&mut selected)?;
        let explosions = self.explosions(&mut selected, kind)?;
        let grouping = self.grouping(&mut selected, kind)?;
        if grouping.is_some() {
            (kind, window) = (SourceKind::Table, query.window.map(|it| it.kind));
        }
        let hidden = selected.split_off(shown);
        let mut columns = if self.purpose == Purpose::Persistent {
            self.take_keys(&mut selected)?
        } else {
            Vec::new()
        };
        let repeats = selected.iter().map(|it| self.keying.position(&it.expr)).collect();
        let mut results = self.values(selected, &mut columns)?;
        results.extend(
            hidden.into_iter().map(|it| self.formula(it.expr)).collect::<Result<Vec<_>>>()?,
        );
        let of_rows = grouping
            .as_ref()
            .map_or_else(|| results.iter().map(|it| &it.expr).collect(), Grouping::inputs);
        let steps = joins
            .iter()
            .flat_map(|it| &it.keys)
            .chain(&filter)
            .chain(new_key.iter().flatten())
            .chain(explosions.iter().map(|it| &it.1));
        let (inputs, width) = self.scope.keeping(steps.map(|it| &it.expr).chain(of_rows));
        let limit = query.limit;
        Ok(Plan {
            inputs,
            width,
            joins,
            filter,
            new_key,
            explosions,
            grouping,
            results,
            columns,
            repeats,
            order,
            limit,
            kind,
            window,
            wanted_keys,
            has_key_range,
        })
    }

    fn check_clauses(&self) -> Result<()> {
        let (query, is_pull) = (self.query, self.purpose == Purpose::Pull);
        if let Some((first, _)) = query.order_by.first().filter(|_| !is_pull) {
            refuse!(at: first.at, "results without an end cannot be sorted; ORDER BY is for a SELECT without EMIT");
        } else if self.purpose == Purpose::Persistent && query.limit.is_some() {
            refuse!(at: query.at, "a persistent query has no end, and so no LIMIT");
        } else if query.emit == Some(Emit::Final)
            && (query.window.is_none() || query.group_by.is_empty())
        {
            refuse!(at: query.at, "only a window's result is ever final; add WINDOW and GROUP BY, or write EMIT CHANGES");
        } else if let Some(first) =
            query.partition_by.first().filter(|_| is_pull || !query.group_by.is_empty())
        {
            refuse!(at: first.at, "PARTITION BY is for a stream's changes, and not for a pull query or a GROUP BY");
        } else if let Some(join) = query.joins.first().filter(|_| is_pull) {
            refuse!(at: join.right.source.at, "a pull query has no joins; add EMIT CHANGES, or create a table with the join and ask that");
        }
        Ok(())
    }

    /// For what Moldau could run and ksqlDB cannot.
    fn check_portable(&self, what: &str) -> Result<()> {
        if self.properties.flag(&PORTABLE) {
            refuse!(at: self.query.at, "ksqlDB cannot run {what}; to run it here all the same, SET '{}'='false'", PORTABLE.name);
        }
        Ok(())
    }

    fn formula(&self, expr: Expr) -> Result<Formula> {
        Ok(Formula { code: self.functions.compile(&expr)?, expr })
    }

    fn condition(&self, clause: &str, expr: Expr) -> Result<Formula> {
        let formula = self.formula(expr)?;
        if *formula.code.ty() != Type::Boolean {
            refuse!(at: formula.expr.at, "{clause} needs a condition, and this is {}", formula.code.ty());
        }
        Ok(formula)
    }

    /// The parts of a new key.
    fn key_formulas(&mut self, clause: &str, written: &[Expr]) -> Result<Vec<Formula>> {
        let mut all = Vec::<Formula>::new();
        for expr in written {
            let formula = self.scope.resolve(expr).and_then(|it| self.formula(it))?;
            if all.iter().any(|it| it.expr == formula.expr) {
                refuse!(at: expr.at, "{clause} has {expr} twice");
            } else if formula.code.ty().any(&|it| matches!(it, Type::Map(..) | Type::Null)) {
                refuse!(at: expr.at, "{clause} cannot take {expr}: a key has a type, and no MAP, whose entries have no order");
            }
            all.push(formula);
        }
        Ok(all)
    }

    fn new_key(&mut self, kind: SourceKind) -> Result<Option<Vec<Formula>>> {
        let written = &self.query.partition_by;
        let key = match &written[..] {
            [] => return Ok(None),
            [first, ..] if kind == SourceKind::Table => {
                refuse!(at: first.at, "a table's key cannot be changed, except by GROUP BY")
            }
            [Expr { op: Op::Literal(_, Type::Null), .. }] => Vec::new(),
            _ => self.key_formulas("PARTITION BY", written)?,
        };
        if self.keying.is(&key) {
            return Ok(None);
        } else if self.scope.inputs[0].source.window.is_some() {
            refuse!(at: written[0].at, "a windowed source keeps its key; it cannot be partitioned anew");
        }
        let mut names = Names::beside(&self.scope);
        let named = written.iter().zip(&key).map(|(written, it)| Selected {
            name: names.of(written, &it.expr),
            expr: it.expr.clone(),
        });
        self.scope.new_key = Some(named.collect());
        self.keying = Keying::of(&key);
        Ok(Some(key))
    }

    fn is_call_of(&self, expr: &Expr, kind: FunctionKind) -> bool {
        matches!(&expr.op, Op::Call(name) if self.functions.get(name).is_ok_and(|it| it.kind() == kind))
    }

    fn explosions(
        &mut self,
        selected: &mut [Selected],
        kind: SourceKind,
    ) -> Result<Vec<(usize, Formula)>> {
        let mut all = Vec::new();
        for item in selected {
            item.expr = item.expr.replace(&mut |expr| {
                if !self.is_call_of(expr, FunctionKind::Table) {
                    return Ok(None);
                } else if kind == SourceKind::Table {
                    return Err(expr.at.error("a table has one row for each key, so only a stream can be given to a table function"));
                }
                let (slot, code) = (self.scope.add_slot(), self.functions.compile_table(expr)?);
                let Type::Array(items) = code.ty().clone() else { return Ok(None) };
                all.push((slot, Formula { expr: expr.clone(), code }));
                Ok(Some(expr.as_slot(slot, (*items).clone())))
            })?;
        }
        Ok(all)
    }
}
