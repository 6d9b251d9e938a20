//! From the items of SELECT to the columns of the result.

use moldau_expr::{Expr, Op, Position, Type, quote_name};
use moldau_formats::Value;

use super::names::Names;
use super::scope::{Offer, Origin};
use super::{Formula, Planner};
use crate::error::{Result, refuse};
use crate::source::{Column, RESERVED_COLUMNS, Role, WINDOWEND, WINDOWSTART};
use crate::syntax::Item;

const MAX_COLUMNS: usize = 10_000;

#[derive(Clone)]
pub(super) struct Selected {
    pub(super) name: String,
    pub(super) expr: Expr,
}

impl Planner<'_> {
    pub(super) fn selected(&mut self) -> Result<Vec<Selected>> {
        let bounds = self.window_bounds();
        // Each with what it was written as, if its name has to come from that.
        let mut all = Vec::<(Selected, Option<Expr>)>::new();
        let unnamed = |expr| Selected { name: String::new(), expr };
        for item in &self.query.items {
            match item {
                Item::All(source, at) => {
                    let input = source
                        .as_ref()
                        .map(|it| self.scope.input_named(&it.text, it.at))
                        .transpose()?;
                    all.extend(self.every_column(input, *at).into_iter().map(|it| (it, None)));
                }
                Item::Fields(whole) => {
                    let resolved = self.scope.resolve(whole)?;
                    let Type::Struct(fields) = self.functions.compile(&resolved)?.ty().clone()
                    else {
                        refuse!(at: whole.at, "only a STRUCT has fields to select")
                    };
                    let field = |name: &String| Expr {
                        op: Op::Field(name.clone()),
                        args: vec![resolved.clone()],
                        at: whole.at,
                    };
                    all.extend(
                        fields
                            .names()
                            .iter()
                            .map(|it| (Selected { name: it.clone(), ..unnamed(field(it)) }, None)),
                    );
                }
                Item::One(expr, None) => {
                    all.push((unnamed(self.scope.resolve_with(expr, &bounds)?), Some(expr.clone())))
                }
                Item::One(expr, Some(alias)) => {
                    if RESERVED_COLUMNS.contains(&&*alias.text)
                        && expr.column().is_none_or(|it| it.1 != alias.text)
                    {
                        refuse!(at: alias.at, "{} is a reserved name; choose another", alias.text);
                    }
                    all.push((
                        Selected {
                            name: alias.text.clone(),
                            expr: self.scope.resolve_with(expr, &bounds)?,
                        },
                        None,
                    ));
                }
            }
            if all.len() > MAX_COLUMNS {
                refuse!(at: self.query.at, "a query has at most {MAX_COLUMNS} columns");
            }
        }
        let mut names = Names::beside(&self.scope);
        Ok(all
            .into_iter()
            .map(|(it, written)| Selected {
                name: written.map_or(it.name, |written| names.of(&written, &it.expr)),
                ..it
            })
            .collect())
    }

    /// What `*` stands for.
    fn every_column(&mut self, input: Option<usize>, at: Position) -> Vec<Selected> {
        let new_key =
            self.scope.new_key.clone().filter(|_| input.is_none() || !self.scope.is_of_join());
        let has_pseudo = new_key.is_some() && self.scope.is_of_join();
        let is_wanted = |it: &&Offer| {
            input.is_none_or(|input| it.input == input) && (has_pseudo || !it.origin.is_pseudo())
        };
        let mut offers = Vec::from_iter(self.scope.offers.iter().filter(is_wanted).cloned());
        if new_key.is_some() {
            offers.sort_by_key(|it| (it.input, matches!(it.origin, Origin::Key(_))));
        }
        let slots = Vec::from_iter(offers.iter().map(|it| self.scope.slot_of(it, at)));
        let names = Names::beside(&self.scope);
        let columns = offers
            .iter()
            .zip(slots)
            .map(|(offer, expr)| Selected { name: names.in_full(offer), expr });
        let synthetic = self.scope.synthetic.clone().filter(|_| input.is_none());
        let Some(mut keys) = new_key else { return synthetic.into_iter().chain(columns).collect() };
        let mut others = Vec::new();
        for column in columns.chain(synthetic) {
            match keys.iter_mut().find(|it| it.expr == column.expr) {
                Some(key) => *key = column,
                None => others.push(column),
            }
        }
        [keys, others].concat()
    }

    /// Adds to `selected` what is sorted by and not shown.
    pub(super) fn order(&mut self, selected: &mut Vec<Selected>) -> Result<Vec<(usize, bool)>> {
        let (shown, bounds, mut all) = (selected.len(), self.window_bounds(), Vec::new());
        for (expr, descends) in &self.query.order_by {
            let place = match &expr.op {
                &Op::Literal(Value::Int(number), _) if (1..=shown as i64).contains(&number) => {
                    number as usize - 1
                }
                Op::Literal(..) => {
                    refuse!(at: expr.at, "ORDER BY takes an expression, or a column's number from 1 to {shown}")
                }
                Op::Column(None, name)
                    if let Some(place) = selected.iter().position(|it| it.name == *name) =>
                {
                    place
                }
                _ => {
                    selected.push(Selected {
                        name: String::new(),
                        expr: self.scope.resolve_with(expr, &bounds)?,
                    });
                    selected.len() - 1
                }
            };
            all.push((place, *descends));
        }
        Ok(all)
    }

    /// A topic has a row's key apart from its value, with the window in the key.
    pub(super) fn take_keys(&self, selected: &mut Vec<Selected>) -> Result<Vec<Column>> {
        let mut keys = Vec::new();
        for equals in &self.keying.0 {
            let Some(chosen) = equals.iter().find(|key| selected.iter().any(|it| it.expr == **key))
            else {
                let each = Vec::from_iter(equals.iter().map(Expr::to_string)).join(" or ");
                refuse!(at: self.query.at, "{each} is in the key of the result, so SELECT has to have it");
            };
            match &Vec::from_iter(selected.extract_if(.., |it| it.expr == *chosen))[..] {
                [key] => keys.push(Column::new(
                    &key.name,
                    self.functions.compile(&key.expr)?.ty().clone(),
                    Role::Key,
                )),
                several => {
                    refuse!(at: several[1].expr.at, "the key column {chosen} is selected twice; copy it with AS_VALUE({chosen})")
                }
            }
        }
        let has_own_window = !self.scope.is_of_join() || self.query.window.is_some();
        selected.retain(|it| !(has_own_window && [WINDOWSTART, WINDOWEND].contains(&&*it.name)));
        if selected.is_empty() {
            refuse!(at: self.query.at, "the result has only key columns; select a value too, or copy a key with AS_VALUE()");
        } else if let Some(name) =
            selected.iter().map(|it| &it.name).find(|it| RESERVED_COLUMNS.contains(&it.as_str()))
        {
            refuse!(at: self.query.at, "{name} is a reserved name, which a stream or a table cannot have as a column; rename it with AS");
        }
        Ok(keys)
    }

    /// Adds their columns to those that there are.
    pub(super) fn values(
        &self,
        selected: Vec<Selected>,
        columns: &mut Vec<Column>,
    ) -> Result<Vec<Formula>> {
        let each = selected.into_iter().map(|Selected { name, expr }| {
            let formula = self.formula(expr)?;
            if *formula.code.ty() == Type::Null {
                refuse!(at: formula.expr.at, "this NULL has no type; write CAST(NULL AS STRING), or the like");
            } else if columns.iter().any(|it| it.name == name) {
                refuse!(at: formula.expr.at, "two columns of the result are called {}; rename one with AS", quote_name(&name));
            }
            columns.push(Column::new(name, formula.code.ty().clone(), Role::Value));
            Ok(formula)
        });
        each.collect()
    }
}
