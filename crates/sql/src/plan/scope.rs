//! Which column a name means, and which slot of a row holds it.

use std::collections::BTreeSet;
use std::sync::Arc;

use moldau_expr::{Expr, Op, Position, Type, quote_name};

use super::Formula;
use super::selection::Selected;
use crate::error::{Result, hint, refuse};
use crate::source::{ROWOFFSET, ROWPARTITION, ROWTIME, Role, Source, WINDOWEND, WINDOWSTART};
use crate::syntax::Query;

pub(crate) struct Input {
    pub(crate) alias: String,
    pub(crate) source: Arc<Source>,
    /// What the query reads of it, and into which slots.
    pub(crate) slots: Vec<(Origin, usize)>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Origin {
    Key(usize),
    Value(usize),
    Headers,
    Header(String),
    Time,
    Partition,
    Offset,
    WindowStart,
    WindowEnd,
}

/// A column that a source has.
#[derive(Clone)]
pub(super) struct Offer {
    pub(super) input: usize,
    pub(super) name: String,
    pub(super) origin: Origin,
    ty: Type,
}

pub(super) struct Scope {
    pub(super) inputs: Vec<Input>,
    /// Of each input: its keys, its window, its values, its headers, and its pseudo-columns.
    pub(super) offers: Vec<Offer>,
    /// The key of a join that no column holds.
    pub(super) synthetic: Option<Selected>,
    /// From PARTITION BY.
    pub(super) new_key: Option<Vec<Selected>>,
    width: usize,
}

/// For each column of the present key, the expressions that are known to equal it.
#[derive(Clone)]
pub(super) struct Keying(pub(super) Vec<Vec<Expr>>);

impl Keying {
    pub(super) fn of(key: &[Formula]) -> Self {
        Self(key.iter().map(|it| vec![it.expr.clone()]).collect())
    }

    pub(super) fn is(&self, key: &[Formula]) -> bool {
        self.0.len() == key.len()
            && self.0.iter().zip(key).all(|(known, it)| known.contains(&it.expr))
    }

    pub(super) fn position(&self, expr: &Expr) -> Option<usize> {
        self.0.iter().position(|it| it.contains(expr))
    }
}

impl Origin {
    pub(super) fn is_pseudo(&self) -> bool {
        matches!(self, Self::Time | Self::Partition | Self::Offset)
    }
}

fn offers(input: usize, source: &Source) -> impl Iterator<Item = Offer> {
    let offer = move |name: &str, ty: &Type, origin| Offer {
        input,
        name: name.into(),
        origin,
        ty: ty.clone(),
    };
    let keys = source
        .keys()
        .into_iter()
        .enumerate()
        .map(move |(index, it)| offer(&it.name, &it.ty, Origin::Key(index)));
    let bounds = [
        offer(WINDOWSTART, &Type::BigInt, Origin::WindowStart),
        offer(WINDOWEND, &Type::BigInt, Origin::WindowEnd),
    ];
    let values = source
        .values()
        .into_iter()
        .enumerate()
        .map(move |(index, it)| offer(&it.name, &it.ty, Origin::Value(index)));
    let headers = source.columns.iter().filter_map(move |it| match &it.role {
        Role::Headers => Some(offer(&it.name, &it.ty, Origin::Headers)),
        Role::Header(name) => Some(offer(&it.name, &it.ty, Origin::Header(name.clone()))),
        _ => None,
    });
    let pseudo = [
        offer(ROWTIME, &Type::BigInt, Origin::Time),
        offer(ROWPARTITION, &Type::Int, Origin::Partition),
        offer(ROWOFFSET, &Type::BigInt, Origin::Offset),
    ];
    keys.chain(bounds.into_iter().filter(|_| source.window.is_some()))
        .chain(values)
        .chain(headers)
        .chain(
            pseudo
                .into_iter()
                .filter(|offer| source.columns.iter().all(|it| it.name != offer.name)),
        )
}

impl Scope {
    pub(super) fn new(query: &Query, sources: &[Arc<Source>]) -> Result<Self> {
        let mut inputs = Vec::<Input>::new();
        for (relation, source) in query.relations().zip(sources) {
            if inputs.iter().any(|it| it.alias == relation.alias) {
                refuse!(at: relation.source.at, "two sources are called {}; give each an alias of its own", quote_name(&relation.alias));
            }
            inputs.push(Input {
                alias: relation.alias.clone(),
                source: Arc::clone(source),
                slots: Vec::new(),
            });
        }
        let offers = sources.iter().enumerate().flat_map(|(index, it)| offers(index, it)).collect();
        Ok(Self { inputs, offers, synthetic: None, new_key: None, width: 0 })
    }

    pub(super) fn is_of_join(&self) -> bool {
        self.inputs.len() > 1
    }

    pub(super) fn add_slot(&mut self) -> usize {
        self.width += 1;
        self.width - 1
    }

    pub(super) fn slot_of(&mut self, offer: &Offer, at: Position) -> Expr {
        let known =
            self.inputs[offer.input].slots.iter().find(|it| it.0 == offer.origin).map(|it| it.1);
        let slot = known.unwrap_or_else(|| {
            let slot = self.add_slot();
            self.inputs[offer.input].slots.push((offer.origin.clone(), slot));
            slot
        });
        let source = if self.is_of_join() {
            quote_name(&self.inputs[offer.input].alias) + "."
        } else {
            String::new()
        };
        Expr::leaf(Op::Slot(slot, offer.ty.clone(), source + &quote_name(&offer.name)), at)
    }

    /// The column that it is, if it is one of a source.
    pub(super) fn offer_in(&self, expr: &Expr) -> Option<&Offer> {
        let slot = expr.slot()?;
        self.offers.iter().find(|offer| {
            self.inputs[offer.input].slots.iter().any(|it| it.1 == slot && it.0 == offer.origin)
        })
    }

    pub(super) fn inputs_in(&self, expr: &Expr) -> BTreeSet<usize> {
        expr.parts().filter_map(|it| self.offer_in(it)).map(|it| it.input).collect()
    }

    pub(super) fn keying_of(&mut self, input: usize) -> Keying {
        let keys = Vec::from_iter(
            self.offers
                .iter()
                .filter(|it| it.input == input && matches!(it.origin, Origin::Key(_)))
                .cloned(),
        );
        Keying(keys.iter().map(|it| vec![self.slot_of(it, Position::default())]).collect())
    }

    /// By its alias, or else by its name.
    pub(super) fn input_named(&self, name: &str, at: Position) -> moldau_expr::Result<usize> {
        let found = self
            .inputs
            .iter()
            .position(|it| it.alias == name)
            .or_else(|| self.inputs.iter().position(|it| it.source.name == name));
        let hint = || {
            hint(name, self.inputs.iter().map(|it| &*it.alias))
                .unwrap_or("; a struct's field is reached with ->".into())
        };
        found.ok_or_else(|| {
            at.error(format!("this query has no source {}{}", quote_name(name), hint()))
        })
    }

    /// With a slot in place of each column.
    pub(super) fn resolve(&mut self, expr: &Expr) -> Result<Expr> {
        self.resolve_with(expr, &[])
    }

    /// The same where these names mean something else.
    pub(super) fn resolve_with(&mut self, expr: &Expr, extras: &[Selected]) -> Result<Expr> {
        Ok(expr.replace(&mut |it| {
            let Some((source, name)) = it.column() else { return Ok(None) };
            let input = source.map(|name| self.input_named(name, it.at)).transpose()?;
            match extras
                .iter()
                .chain(self.synthetic.iter().filter(|_| input.is_none()))
                .find(|it| it.name == name)
            {
                Some(extra) => Ok(Some(Expr { at: it.at, ..extra.expr.clone() })),
                None => {
                    self.find(input, name, it.at).map(|offer| Some(self.slot_of(&offer, it.at)))
                }
            }
        })?)
    }

    fn find(&self, input: Option<usize>, name: &str, at: Position) -> moldau_expr::Result<Offer> {
        let visible = self.offers.iter().filter(|it| input.is_none_or(|input| it.input == input));
        let shown = quote_name(name);
        match &Vec::from_iter(visible.clone().filter(|it| it.name == name))[..] {
            [only] => Ok((*only).clone()),
            [] if [WINDOWSTART, WINDOWEND].contains(&name) => {
                Err(at.error(format!("{name} is known only of a windowed source, or in the SELECT of a query with a WINDOW")))
            }
            [] => {
                let names = Vec::from_iter(visible.filter(|it| !it.origin.is_pseudo()).map(|it| &*it.name));
                let listed = || format!("; there are {}", Vec::from_iter(names.iter().map(|it| quote_name(it))).join(", "));
                Err(at.error(format!("there is no column {shown}{}", hint(name, names.clone()).unwrap_or_else(listed))))
            }
            several => {
                let each = several.iter().map(|it| format!("{}.{shown}", quote_name(&self.inputs[it.input].alias)));
                Err(at.error(format!("several sources have {shown}; write {}", Vec::from_iter(each).join(" or "))))
            }
        }
    }

    /// The inputs with only the slots that `exprs` read, so that no other column is decoded; and the rows' width.
    pub(super) fn keeping<'a>(
        mut self,
        exprs: impl Iterator<Item = &'a Expr>,
    ) -> (Vec<Input>, usize) {
        let used = BTreeSet::from_iter(exprs.flat_map(Expr::parts).filter_map(Expr::slot));
        self.inputs.iter_mut().for_each(|it| it.slots.retain(|it| used.contains(&it.1)));
        (self.inputs, self.width)
    }
}
