//! Which kind each join is, and what it does to the key.

use std::time::Duration;

use moldau_expr::{Comparison, Expr, Op, Type};
use moldau_streams::dsl::JoinWindow;

use super::grouping::USUAL_LIFE;
use super::names::Names;
use super::scope::Keying;
use super::selection::Selected;
use super::{Formula, Planner};
use crate::error::{Result, refuse};
use crate::source::SourceKind::{Stream, Table};
use crate::source::{Format, Source, SourceKind, WindowKind};
use crate::syntax::{self, Within};

pub(crate) struct Join {
    pub(crate) kind: JoinKind,
    /// Here and below, the left side's and the right side's.
    pub(crate) keeps: [bool; 2],
    pub(crate) keys: [Formula; 2],
    /// Whether its rows have that key already.
    pub(crate) is_keyed: [bool; 2],
    /// Where the key goes, if no column holds it.
    pub(crate) key_slot: Option<usize>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum JoinKind {
    Streams(Within),
    Lookup,
    Tables,
    ForeignKey,
}

impl Within {
    /// As in ksqlDB, only a GRACE PERIOD makes a row wait before it is reported without a partner.
    pub(crate) fn window(self) -> JoinWindow {
        let window = JoinWindow::between(
            Duration::from_millis(self.before),
            Duration::from_millis(self.after),
        );
        let grace = self.grace.unwrap_or(USUAL_LIFE.saturating_sub(self.before + self.after));
        if self.grace.is_some() { window } else { window.eager() }
            .grace(Duration::from_millis(grace))
    }
}

impl Planner<'_> {
    /// Returns them, and what they make.
    pub(super) fn joins(&mut self) -> Result<(Vec<Join>, SourceKind)> {
        let (kind, mut all) = (self.scope.inputs[0].source.kind, Vec::new());
        for (right, written) in (1..).zip(&self.query.joins) {
            let keys = self.sides(&written.on, right)?;
            let is_keyed = [self.keying.is(&keys[..1]), self.scope.keying_of(right).is(&keys[1..])];
            let mut join = Join {
                kind: self.kind_of(written, right, is_keyed)?,
                keeps: written.keeps,
                keys,
                is_keyed,
                key_slot: None,
            };
            self.check_sources(&join, written, right)?;
            if !matches!(join.kind, JoinKind::ForeignKey) {
                self.follow_key(&mut join, right == self.query.joins.len());
            }
            all.push(join);
        }
        // Of the expressions that equal the key, only columns can name it.
        if let [equals] = &mut self.keying.0[..] {
            equals.retain(|it| it.slot().is_some());
        }
        Ok((all, kind))
    }

    fn follow_key(&mut self, join: &mut Join, is_last: bool) {
        let mut equals = if join.is_keyed[0] {
            self.keying.0.remove(0)
        } else {
            vec![join.keys[0].expr.clone()]
        };
        equals.push(join.keys[1].expr.clone());
        equals.retain(|_| join.keeps != [true, true]);
        if is_last && equals.iter().all(|it| it.slot().is_none()) {
            let (slot, name) = (self.scope.add_slot(), Names::beside(&self.scope).like("ROWKEY"));
            let expr = Expr::leaf(
                Op::Slot(slot, join.keys[0].code.ty().clone(), name.clone()),
                self.query.at,
            );
            (join.key_slot, equals) = (Some(slot), vec![expr.clone()]);
            self.scope.synthetic = Some(Selected { name, expr });
        }
        self.keying = Keying(vec![equals]);
    }

    fn sides(&mut self, on: &Expr, right: usize) -> Result<[Formula; 2]> {
        let (Op::Compare(Comparison::Equal), [one, other]) = (&on.op, &on.args[..]) else {
            refuse!(at: on.at, "ON takes one equation, such as a.id = b.id; join on several columns with a STRUCT, and put other conditions in WHERE");
        };
        let mut sides = [one, other]
            .map(|it| self.key_formulas("ON", std::slice::from_ref(it)).map(|mut it| it.remove(0)));
        let sources = |side: &Result<Formula>| {
            Vec::from_iter(side.iter().flat_map(|it| self.scope.inputs_in(&it.expr)))
        };
        sides.sort_by_key(sources);
        let (found, [left, own]) = (sides.each_ref().map(sources), sides);
        let (left, own, alias) = (left?, own?, &self.scope.inputs[right].alias);
        if !matches!((&found[0][..], &found[1][..]), (&[left], &[own]) if left < right && own == right)
        {
            refuse!(at: on.at, "one side of this equation has to use columns of {alias} alone, and the other those of one source before it");
        } else if left.code.ty() != own.code.ty() || *own.code.ty() == Type::Null {
            refuse!(at: on.at, "{} is {} and {} is {}; cast one, so that both are the same", left.expr, left.code.ty(), own.expr, own.code.ty());
        }
        Ok([left, own])
    }

    fn kind_of(
        &self,
        written: &syntax::Join,
        right: usize,
        is_keyed: [bool; 2],
    ) -> Result<JoinKind> {
        let (at, source) = (written.right.source.at, &self.scope.inputs[right].source);
        Ok(match (self.scope.inputs[0].source.kind, source.kind, written.within) {
            (Stream, Stream, Some(within)) => JoinKind::Streams(within),
            (Stream, Stream, None) => {
                refuse!(at: at, "two streams meet within a span of time; add one before ON, such as WITHIN 1 MINUTE")
            }
            (Table, Stream, _) => {
                refuse!(at: at, "a table cannot be joined with a stream; put the stream first")
            }
            (_, Table, Some(_)) => {
                refuse!(at: at, "WITHIN is for two streams, and {} is a table", source.name)
            }
            _ if !is_keyed[1] => {
                refuse!(at: written.on.at, "a table is joined by its primary key, which has to be one column, and this is not that of {}", source.name)
            }
            (Table, ..) if is_keyed[0] => JoinKind::Tables,
            _ if written.keeps[1] => {
                refuse!(at: at, "rows of {} are only looked up here, so this can be an INNER or a LEFT JOIN", source.name)
            }
            (Stream, ..) => JoinKind::Lookup,
            (Table, ..) => JoinKind::ForeignKey,
        })
    }

    fn check_sources(&self, join: &Join, written: &syntax::Join, right: usize) -> Result<()> {
        let (inputs, at) = (&self.scope.inputs, written.right.source.at);
        let (first, own) = (&inputs[0].source, &inputs[right].source);
        let is_of_sessions = |it: &Source| it.window.map(|it| it == WindowKind::Session);
        if is_of_sessions(first) != is_of_sessions(own) {
            refuse!(at: at, "{} and {} do not have the same sort of window, so no keys of theirs are equal", first.name, own.name);
        } else if own.window.is_some() && join.is_keyed != [true, true] {
            refuse!(at: at, "windowed sources can be joined only by their keys");
        } else if inputs[..right].iter().any(|it| it.source.name == own.name) {
            self.check_portable(&format!("a join of {} with itself", own.name))?;
        } else if [first, own].iter().any(|it| it.value.format == Format::Kafka) {
            self.check_portable("a join of a source whose values are KAFKA")?;
        } else if own.window.map(WindowKind::size) != first.window.map(WindowKind::size) {
            self.check_portable("a join of sources whose windows differ")?;
        } else if right > 1 && matches!(join.kind, JoinKind::ForeignKey) {
            self.check_portable("a join by a foreign key after another join")?;
        }
        Ok(())
    }
}
