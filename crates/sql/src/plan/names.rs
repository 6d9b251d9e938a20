//! The names of columns that a query does not name.

use std::collections::BTreeSet;

use moldau_expr::{Expr, Op};

use super::scope::{Offer, Scope};

pub(super) struct Names<'a> {
    scope: &'a Scope,
    taken: BTreeSet<String>,
}

impl<'a> Names<'a> {
    pub(super) fn beside(scope: &'a Scope) -> Self {
        Self { scope, taken: scope.offers.iter().map(|it| it.name.clone()).collect() }
    }

    pub(super) fn of(&mut self, written: &Expr, resolved: &Expr) -> String {
        match (&written.op, self.scope.offer_in(resolved)) {
            (Op::Column(..), Some(offer))
                if self.scope.offers.iter().filter(|it| it.name == offer.name).count() > 1 =>
            {
                self.in_full(offer)
            }
            (Op::Column(_, name), _) => name.clone(),
            (Op::Field(name), _) => self.like(name),
            _ => self.first_free((0..).map(|it| format!("KSQL_COL_{it}"))),
        }
    }

    /// In a join, with its source's alias in front.
    pub(super) fn in_full(&self, offer: &Offer) -> String {
        if self.scope.is_of_join() {
            format!("{}_{}", self.scope.inputs[offer.input].alias, offer.name)
        } else {
            offer.name.clone()
        }
    }

    /// With a number, or a higher one, if it is taken.
    pub(super) fn like(&mut self, name: &str) -> String {
        let (stem, first) = name
            .rsplit_once('_')
            .and_then(|(stem, number)| Some((stem, number.parse::<u32>().ok()?)))
            .unwrap_or((name, 0));
        self.first_free(
            [name.into()]
                .into_iter()
                .chain((u64::from(first) + 1..).map(|it| format!("{stem}_{it}"))),
        )
    }

    fn first_free(&mut self, mut names: impl Iterator<Item = String>) -> String {
        names.find(|it| self.taken.insert(it.clone())).unwrap_or_default()
    }
}
