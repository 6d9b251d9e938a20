//! The grammar of expressions, from the loosest operators to the tightest.

use moldau_formats::Value;

use super::parser::{MAX_DEPTH, distinct, too_deep};
use super::{Comparison, Expr, Op, Parser, Token, unit_millis};
use crate::cast::decimal;
use crate::{Position, Result, Type};

/// A simple CASE repeats its subject.
const MAX_PARTS: usize = 200_000;

/// Every tree is made here, so that none is too deep to walk.
fn node(op: Op, args: Vec<Expr>, at: Position) -> Result<Expr> {
    fn fits(it: &Expr, room: usize) -> bool {
        room > 0 && it.args.iter().all(|it| fits(it, room - 1))
    }
    Some(Expr { op, args, at }).filter(|it| fits(it, MAX_DEPTH)).ok_or_else(|| too_deep(at))
}

fn negated_if(is_negated: bool, inner: Expr) -> Result<Expr> {
    let at = inner.at;
    if is_negated { node(Op::Not, vec![inner], at) } else { Ok(inner) }
}

impl Parser<'_> {
    pub fn expression(&mut self) -> Result<Expr> {
        self.deeper(|it| {
            it.junction("OR", Op::Or, |it| it.junction("AND", Op::And, Self::negation))
        })
    }

    fn junction(
        &mut self,
        word: &str,
        op: Op,
        operand: impl Fn(&mut Self) -> Result<Expr>,
    ) -> Result<Expr> {
        let (at, mut all) = (self.position(), vec![operand(self)?]);
        while self.eat(word) {
            all.push(operand(self)?);
        }
        if all.len() > 1 { node(op, all, at) } else { Ok(all.remove(0)) }
    }

    fn negation(&mut self) -> Result<Expr> {
        if self.eat("NOT") {
            negated_if(true, self.deeper(Self::negation)?)
        } else {
            self.sum().and_then(|it| self.predicate(it))
        }
    }

    fn predicate(&mut self, subject: Expr) -> Result<Expr> {
        let at = self.position();
        if let Some(comparison) = self.pick(&Comparison::ALL) {
            return node(Op::Compare(comparison), vec![subject, self.sum()?], at);
        } else if self.eat("IS NOT DISTINCT FROM") {
            return negated_if(
                true,
                node(Op::Compare(Comparison::Distinct), vec![subject, self.sum()?], at)?,
            );
        } else if self.eat("IS") {
            let is_negated = self.choose(&[("NULL", false), ("NOT NULL", true)])?;
            return negated_if(is_negated, node(Op::IsNull, vec![subject], at)?);
        }
        let (is_negated, mut args) = (self.eat("NOT"), vec![subject]);
        let op = if self.eat("BETWEEN") {
            args.extend([self.sum()?, self.expect("AND").and_then(|()| self.sum())?]);
            Op::Between
        } else if self.eat("IN (") {
            args.extend(self.list(Self::expression)?);
            self.expect(")").map(|()| Op::In)?
        } else if self.eat("LIKE") {
            args.push(self.sum()?);
            let escape = self.eat("ESCAPE").then(|| {
                self.text("a character")?
                    .parse()
                    .map_err(|_| at.error("ESCAPE takes one character"))
            });
            Op::Like(escape.transpose()?)
        } else {
            return if is_negated {
                Err(self.none_of(&["BETWEEN", "IN", "LIKE"]))
            } else {
                Ok(args.remove(0))
            };
        };
        negated_if(is_negated, node(op, args, at)?)
    }

    fn sum(&mut self) -> Result<Expr> {
        self.chain(&[("+", '+'), ("-", '-'), ("||", '|')], |it| {
            it.chain(&[("*", '*'), ("/", '/'), ("%", '%')], Self::signed)
        })
    }

    fn chain(
        &mut self,
        signs: &[(&str, char)],
        operand: impl Fn(&mut Self) -> Result<Expr>,
    ) -> Result<Expr> {
        let mut whole = operand(self)?;
        while let (at, Some(sign)) = (self.position(), self.pick(signs)) {
            let op = if sign == '|' { Op::Call("CONCAT".into()) } else { Op::Arithmetic(sign) };
            whole = node(op, vec![whole, operand(self)?], at)?;
        }
        Ok(whole)
    }

    fn signed(&mut self) -> Result<Expr> {
        let at = self.position();
        match (self.pick(&[("-", true), ("+", false)]), self.peek(0)) {
            (sign, Some(Token::Number(digits))) => {
                self.advance();
                number(&format!("{}{digits}", if sign == Some(true) { "-" } else { "" }), at)
            }
            (Some(true), _) => node(Op::Negate, vec![self.deeper(Self::signed)?], at),
            (Some(false), _) => self.deeper(Self::signed),
            (None, _) => self.primary().and_then(|it| self.parts_of(it)),
        }
    }

    /// It leaves `->*` to the statement.
    fn parts_of(&mut self, mut whole: Expr) -> Result<Expr> {
        loop {
            let at = self.position();
            whole = if self.eat("[") {
                let (key, ()) = (self.expression()?, self.expect("]")?);
                node(Op::Item, vec![whole, key], at)?
            } else if !self.sees(0, "-> *") && self.eat("->") {
                node(Op::Field(self.any_name("a field's name")?), vec![whole], at)?
            } else {
                return Ok(whole);
            };
        }
    }

    fn primary(&mut self) -> Result<Expr> {
        let at = self.position();
        if self.eat("(") {
            return self.expression().and_then(|inner| self.expect(")").map(|()| inner));
        }
        let (op, args) = match self.peek(0) {
            Some(Token::Text(_)) => {
                (Op::Literal(self.text("a text")?.into(), Type::String), Vec::new())
            }
            _ if self.eat("NULL") => (Op::Literal(Value::Null, Type::Null), Vec::new()),
            _ if self.eat("CASE") => (Op::Case, self.branches()?),
            _ if self.eat("ARRAY [") => (Op::Array, self.list_until("]", Self::expression)?),
            _ if self.sees(0, "_ (") => self.call(at)?,
            _ => (self.plain()?, Vec::new()),
        };
        node(op, args, at)
    }

    fn plain(&mut self) -> Result<Op> {
        if let Some(truth) = self.pick(&[("TRUE", true), ("FALSE", false)]) {
            return Ok(Op::Literal(truth.into(), Type::Boolean));
        }
        let name = self.name("an expression")?;
        Ok(match self.eat(".") {
            true => Op::Column(Some(name), self.any_name("a column's name")?),
            false if self.locals.contains(&name) => Op::Local(name),
            false => Op::Column(None, name),
        })
    }

    fn branches(&mut self) -> Result<Vec<Expr>> {
        let (subject, mut all) =
            ((!self.sees(0, "WHEN")).then(|| self.expression()).transpose()?, Vec::new());
        self.expect("WHEN")?;
        while all.is_empty() || self.eat("WHEN") {
            let (at, mut condition) = (self.position(), self.expression()?);
            if let Some(subject) = &subject {
                if subject.parts().count() * all.len() > MAX_PARTS {
                    return Err(at.error("this CASE is too large; simplify its subject"));
                }
                condition =
                    node(Op::Compare(Comparison::Equal), vec![subject.clone(), condition], at)?;
            }
            all.extend([condition, self.expect("THEN").and_then(|()| self.expression())?]);
        }
        all.push(if self.eat("ELSE") {
            self.expression()?
        } else {
            Expr::leaf(Op::Literal(Value::Null, Type::Null), self.position())
        });
        self.expect("END").map(|()| all)
    }

    fn call(&mut self, at: Position) -> Result<(Op, Vec<Expr>)> {
        let (name, ()) = (self.name("an expression")?.to_uppercase(), self.expect("(")?);
        let value = |it: &mut Self| it.expect(":=").and_then(|()| it.expression());
        Ok(match &*name {
            "CAST" => {
                let (inner, (), ty, ()) =
                    (self.expression()?, self.expect("AS")?, self.ty()?, self.expect(")")?);
                (Op::Cast(ty), vec![inner])
            }
            "MAP" => (
                Op::Map,
                self.list_until(")", |it| Ok([it.expression()?, value(it)?]))?.into_flattened(),
            ),
            "STRUCT" => {
                let (names, values): (Vec<_>, _) = self
                    .list_until(")", |it| Ok((it.any_name("a field's name")?, value(it)?)))?
                    .into_iter()
                    .unzip();
                distinct(names.iter(), at).map(|()| (Op::Struct(names), values))?
            }
            "COUNT" if self.eat("DISTINCT") => {
                (Op::Call("COUNT_DISTINCT".into()), self.list_until(")", Self::expression)?)
            }
            _ if self.eat("* )") => (Op::Call(name), Vec::new()),
            _ => {
                let mut may_be_unit = name.ends_with("ADD") || name.ends_with("SUB");
                (
                    Op::Call(name),
                    self.list_until(")", |it| it.argument(std::mem::take(&mut may_be_unit)))?,
                )
            }
        })
    }

    fn argument(&mut self, may_be_unit: bool) -> Result<Expr> {
        let at = self.position();
        if let Some(Token::Word(word)) = self.peek(0).filter(|_| may_be_unit && self.sees(1, ","))
            && let Some(millis) = unit_millis(word)
        {
            self.advance();
            return Ok(Expr::leaf(Op::Literal(millis.into(), Type::Unit), at));
        }
        let names = match ["( _ ) =>", "( _ , _ ) =>", "( _ , _ , _ ) =>"]
            .iter()
            .any(|it| self.sees(0, it))
        {
            true => {
                self.expect("(").and_then(|()| self.list_until(")", |it| it.name("a parameter")))?
            }
            false if self.sees(0, "_ =>") => vec![self.name("a parameter")?],
            false => return self.expression(),
        };
        let outer = self.locals.len();
        self.locals.extend(names.iter().cloned());
        distinct(self.locals.iter(), at)?;
        let body = self.expect("=>").and_then(|()| self.expression())?;
        self.locals.truncate(outer);
        node(Op::Lambda(names), vec![body], at)
    }
}

/// With an exponent it is a DOUBLE, and with only a point a DECIMAL.
fn number(text: &str, at: Position) -> Result<Expr> {
    let literal = if text.contains(['e', 'E']) {
        text.parse()
            .ok()
            .filter(|it: &f64| it.is_finite())
            .map(|it| (Value::Double(it), Type::Double))
    } else if text.contains('.') {
        decimal(&text.into()).ok().map(|it| (it.clone().into_owned().into(), Type::of_decimal(&it)))
    } else {
        text.parse().ok().map(|it: i64| {
            (it.into(), if i32::try_from(it).is_ok() { Type::Int } else { Type::BigInt })
        })
    };
    let (value, ty) = literal.ok_or_else(|| {
        at.error(format!("{text:.40} is too large; with a point, it would be a DECIMAL"))
    })?;
    Ok(Expr::leaf(Op::Literal(value, ty), at))
}
