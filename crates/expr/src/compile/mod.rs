//! Checks an expression's types, and chooses its operations.

mod arithmetic;
mod calls;
mod collections;
mod predicates;

use std::sync::Arc;

use moldau_formats::Value;

pub use self::calls::Aggregate;
use crate::cast::{cast, is_castable};
use crate::error::hint;
use crate::evaluate::{Frame, Node, Values};
use crate::{Error, Expr, Faults, FunctionKind, Functions, Op, Result, Type};

/// An expression that is ready to run.
#[derive(Clone)]
pub struct Compiled {
    node: Node,
    ty: Type,
}

struct Compiler<'a> {
    functions: &'a Functions,
    /// The parameters of the lambdas around, the innermost last.
    locals: Vec<(String, Type)>,
}

impl Functions {
    /// `expr` has slots in place of its columns, and calls only scalar functions.
    #[doc(hidden)]
    pub fn compile(&self, expr: &Expr) -> Result<Compiled> {
        Compiler::new(self).compile(expr)
    }
}

impl Compiled {
    pub fn ty(&self) -> &Type {
        &self.ty
    }

    /// Null if it fails. `row` has to have the slots that it was compiled with.
    #[inline]
    pub fn value(&self, row: &[Value], faults: &Faults) -> Value {
        self.node.or_null(&Frame::new(row, faults)).into_owned()
    }

    /// Whether it is true.
    #[inline]
    pub fn holds(&self, row: &[Value], faults: &Faults) -> bool {
        matches!(*self.node.or_null(&Frame::new(row, faults)), Value::Bool(true))
    }

    /// Its value, if that is known without a row.
    pub fn constant(&self) -> Option<&Value> {
        if let Node::Constant(value) = &self.node { Some(value) } else { None }
    }

    /// As CAST does.
    pub fn cast_to(self, ty: &Type) -> Result<Self> {
        if !is_castable(&self.ty, ty) {
            return Err(Error::new(format!("{} cannot be cast to {ty}", self.ty)));
        }
        if self.ty == *ty || matches!((&self.ty, ty), (Type::Null, _) | (Type::Int, Type::BigInt)) {
            return Ok(Self { ty: ty.clone(), ..self });
        }
        let to = ty.clone();
        Ok(self.then(ty.clone(), move |it| cast(it, &to)))
    }

    fn of(value: Value, ty: Type) -> Self {
        Self { node: Node::Constant(value), ty }
    }

    /// What has only constant operands is worked out now, unless that fails.
    fn folded(node: Node, ty: Type, is_constant: bool) -> Self {
        let faults = Faults::default();
        let value = is_constant
            .then(|| node.evaluate(&Frame::new(&[], &faults)).ok().map(|it| it.into_owned()))
            .flatten();
        Self { node: value.map_or(node, Node::Constant), ty }
    }

    fn then(
        self,
        ty: Type,
        apply: impl Fn(&Value) -> Result<Value> + Send + Sync + 'static,
    ) -> Self {
        let is_constant = self.constant().is_some();
        Self::folded(Node::Unary(self.node.into(), Arc::new(apply)), ty, is_constant)
    }

    fn with(
        self,
        other: Self,
        ty: Type,
        apply: impl Fn(&Value, &Value) -> Result<Value> + Send + Sync + 'static,
    ) -> Self {
        let is_constant = self.constant().and(other.constant()).is_some();
        Self::folded(Node::Binary([self.node, other.node].into(), Arc::new(apply)), ty, is_constant)
    }

    fn from_all(
        parts: Vec<Self>,
        ty: Type,
        apply: impl Fn(Values<'_>) -> Result<Value> + Send + Sync + 'static,
    ) -> Self {
        let is_constant = parts.iter().all(|it| it.constant().is_some());
        Self::folded(Node::Call(nodes(parts), Arc::new(apply)), ty, is_constant)
    }
}

fn nodes(all: Vec<Compiled>) -> Vec<Node> {
    all.into_iter().map(|it| it.node).collect()
}

impl<'a> Compiler<'a> {
    fn new(functions: &'a Functions) -> Self {
        Self { functions, locals: Vec::new() }
    }

    fn compile(&mut self, expr: &Expr) -> Result<Compiled> {
        let compiled = match &expr.op {
            Op::Call(name) => self.call(name, &expr.args, FunctionKind::Scalar),
            Op::Lambda(_) => Err(Error::new(
                "only FILTER, REDUCE and TRANSFORM take a lambda, after their other arguments",
            )),
            _ => self.all(&expr.args).and_then(|operands| self.operation(expr, operands)),
        };
        compiled.and_then(|it| it.ty.check_size().map(|()| it)).map_err(|it| it.at(expr.at))
    }

    fn all(&mut self, exprs: &[Expr]) -> Result<Vec<Compiled>> {
        exprs.iter().map(|it| self.compile(it)).collect()
    }

    fn operation(&self, expr: &Expr, mut operands: Vec<Compiled>) -> Result<Compiled> {
        match &expr.op {
            Op::Literal(value, ty) => Ok(Compiled::of(value.clone(), ty.clone())),
            Op::Slot(index, ty, _) => Ok(Compiled { node: Node::Slot(*index), ty: ty.clone() }),
            Op::Local(name) => {
                let found = self.locals.iter().rev().enumerate().find(|it| it.1.0 == *name);
                let (depth, (_, ty)) = found.ok_or_else(|| {
                    Error::new(format!("the parameter {name} cannot be used here"))
                })?;
                Ok(Compiled { node: Node::Local(depth), ty: ty.clone() })
            }
            Op::Field(name) => field(operands.remove(0), name),
            Op::Item => collections::item(operands.remove(0), operands.remove(0)),
            Op::Cast(ty) => operands.remove(0).cast_to(ty),
            Op::Array => collections::array(operands),
            Op::Map => collections::map(operands),
            Op::Struct(names) => collections::structure(names, operands),
            Op::Case => predicates::case(operands),
            Op::Negate => arithmetic::negation(operands.remove(0)),
            Op::Arithmetic(sign) => arithmetic::of(*sign, operands.remove(0), operands.remove(0)),
            Op::Not => predicates::not(operands.remove(0)),
            Op::And | Op::Or => predicates::junction(operands, expr.op == Op::Or),
            Op::Compare(comparison) => {
                predicates::compare(*comparison, predicates::with_times(expr, operands)?)
            }
            Op::Between => predicates::between(predicates::with_times(expr, operands)?),
            Op::In => predicates::among(predicates::with_times(expr, operands)?),
            Op::Like(escape) => predicates::like(operands.remove(0), operands.remove(0), *escape),
            Op::IsNull => {
                Ok(Compiled::from_all(operands, Type::Boolean, |it| Ok(it[0].is_null().into())))
            }
            Op::Column(..) | Op::Call(_) | Op::Lambda(_) => {
                Err(Error::new(format!("there is no column {expr} here; a text has single quotes")))
            }
        }
    }
}

fn field(whole: Compiled, name: &str) -> Result<Compiled> {
    let Type::Struct(fields) = &whole.ty else {
        return Err(Error::new(format!("only a STRUCT has fields, and this is {}", whole.ty)));
    };
    let missing = || {
        Error::new(format!(
            "the struct has no field {name}{}",
            hint(name, fields.iter().map(|it| it.0))
        ))
    };
    let (index, ty) = fields.find(name).ok_or_else(missing)?;
    Ok(Compiled { ty: ty.clone(), node: Node::Field(whole.node.into(), index) })
}
