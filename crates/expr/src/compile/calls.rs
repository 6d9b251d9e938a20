//! Calls of functions of each kind.

use std::borrow::Cow;
use std::sync::Arc;

use moldau_formats::Value;

use super::{Compiled, Compiler, nodes};
use crate::evaluate::{Loop, Node, Values};
use crate::functions::Body;
use crate::{Args, Error, Expr, Fold, Function, FunctionKind, Functions, Op, Result, Type};

/// How many items an aggregate collects, unless it is told.
const USUAL_LIMIT: usize = 1000;

/// One call of an aggregate function. Its state is a value, which begins as null.
#[derive(Clone)]
pub struct Aggregate {
    /// Those that differ from row to row. Their values go to [`add`](Self::add).
    pub arguments: Vec<Compiled>,
    /// The most items that a function such as COLLECT_LIST keeps.
    pub limit: usize,
    /// `None` for each of `arguments`.
    constants: Vec<Option<Value>>,
    fold: Fold,
    ty: Type,
}

impl Functions {
    /// `call` is one of an aggregate function.
    #[doc(hidden)]
    pub fn compile_aggregate(&self, call: &Expr) -> Result<Aggregate> {
        let compile = |name| {
            let (function, mut compiler) =
                (self.of_kind(name, FunctionKind::Aggregate)?, Compiler::new(self));
            let (mut arguments, ty) = function.bind(compiler.all(&call.args)?)?;
            let Body::Fold(fold) = function.body else { unreachable!("it is an aggregate") };
            let constants = arguments.iter().map(|it| it.constant().cloned()).collect();
            arguments.retain(|it| it.constant().is_none());
            Ok(Aggregate { arguments, limit: USUAL_LIMIT, constants, fold, ty })
        };
        name_of(call).and_then(compile).map_err(|it| it.at(call.at))
    }

    /// `call` is one of a table function. The result is the array of its rows.
    #[doc(hidden)]
    pub fn compile_table(&self, call: &Expr) -> Result<Compiled> {
        let rows = name_of(call)
            .and_then(|name| Compiler::new(self).call(name, &call.args, FunctionKind::Table));
        rows.map(|it| Compiled { ty: Type::array(it.ty), node: it.node })
            .map_err(|it| it.at(call.at))
    }

    fn of_kind(&self, name: &str, kind: FunctionKind) -> Result<&Function> {
        let function = self.get(name)?;
        let place = match function.kind() {
            found if found == kind => return Ok(function),
            FunctionKind::Aggregate => {
                "is an aggregate, which belongs in SELECT or HAVING, and not within another"
            }
            FunctionKind::Table => {
                "makes rows, so it belongs in SELECT, and not within another that does"
            }
            FunctionKind::Scalar => "is a scalar function",
        };
        Err(Error::new(format!("{name} {place}")))
    }
}

fn name_of(call: &Expr) -> Result<&str> {
    if let Op::Call(name) = &call.op {
        Ok(name)
    } else {
        Err(Error::new("this is no call of a function"))
    }
}

impl Aggregate {
    pub fn ty(&self) -> &Type {
        &self.ty
    }

    /// Whether it can follow a table, whose rows change.
    pub fn can_subtract(&self) -> bool {
        self.fold.subtract.is_some()
    }

    #[inline]
    pub fn add(&self, state: &mut Value, values: &[Value]) {
        self.with(values, |args| (self.fold.add)(state, args));
    }

    pub fn subtract(&self, state: &mut Value, values: &[Value]) {
        self.fold
            .subtract
            .iter()
            .for_each(|subtract| self.with(values, |args| subtract(state, args)));
    }

    /// For two sessions that have become one.
    pub fn merge(&self, state: &mut Value, later: Value) {
        match state {
            Value::Null => *state = later,
            _ if later.is_null() => {}
            _ => self.with(&[], |args| (self.fold.merge)(state, later, args)),
        }
    }

    #[inline]
    pub fn result(&self, state: Value) -> Value {
        self.with(&[], |args| (self.fold.result)(state, args))
    }

    #[inline]
    fn with<T>(&self, values: &[Value], work: impl FnOnce(&Args<'_>) -> T) -> T {
        let mut values = values.iter();
        let all = Values::from_iter(self.constants.iter().map(|it| {
            it.as_ref().or_else(|| values.next()).map(Cow::Borrowed).unwrap_or_default()
        }));
        work(&Args { values: &all, ty: &self.ty, limit: self.limit })
    }
}

impl Compiler<'_> {
    pub(super) fn call(
        &mut self,
        name: &str,
        args: &[Expr],
        kind: FunctionKind,
    ) -> Result<Compiled> {
        let function = self.functions.of_kind(name, kind)?;
        let body = match &function.body {
            Body::Loop(kind) => return self.with_lambdas(function, *kind, args),
            Body::Plain(body) => Arc::clone(body),
            Body::Fold(_) => unreachable!("an aggregate is compiled apart"),
        };
        let (arguments, ty) = function.bind(self.all(args)?)?;
        let (takes_nulls, result) = (function.takes_nulls, ty.clone());
        let apply =
            move |values: Values<'_>| match takes_nulls || !values.iter().any(|it| it.is_null()) {
                true => body(&Args { values: &values, ty: &result, limit: USUAL_LIMIT }),
                false => Ok(Value::Null),
            };
        Ok(match function.is_volatile {
            true => Compiled { node: Node::Call(nodes(arguments), Arc::new(apply)), ty },
            false => Compiled::from_all(arguments, ty, apply),
        })
    }

    fn with_lambdas(&mut self, function: &Function, kind: Loop, args: &[Expr]) -> Result<Compiled> {
        let (values, lambdas) = args.split_at(
            args.iter().position(|it| matches!(it.op, Op::Lambda(_))).unwrap_or(args.len()),
        );
        let mut all = self.all(values)?;
        let misfit = || function.misfit("these arguments");
        let mut parameters = match all.first().map(|it| &it.ty) {
            Some(Type::Array(items)) => vec![(**items).clone()],
            Some(Type::Map(keys, values)) => vec![(**keys).clone(), (**values).clone()],
            _ => return Err(misfit()),
        };
        let wanted = if kind == Loop::Transform {
            (1, parameters.len())
        } else {
            (1 + usize::from(kind == Loop::Reduce), 1)
        };
        if (values.len(), lambdas.len()) != wanted {
            return Err(misfit());
        }
        parameters.splice(..0, all.get(1).map(|it| it.ty.clone()));
        for lambda in lambdas {
            let Op::Lambda(names) = &lambda.op else { return Err(misfit()) };
            if names.len() != parameters.len() {
                return Err(lambda
                    .at
                    .error(format!("this lambda needs {} parameters", parameters.len())));
            }
            self.locals.extend(names.iter().cloned().zip(parameters.iter().cloned()));
            all.push(self.compile(&lambda.args[0])?);
            self.locals.truncate(self.locals.len() - names.len());
        }
        let ty = match (kind, &*Vec::from_iter(all.iter().map(|it| it.ty.clone()))) {
            (Loop::Filter, [whole, Type::Boolean]) => whole.clone(),
            (Loop::Transform, [_, items]) => Type::array(items.clone()),
            (Loop::Transform, [_, keys, values]) => Type::map(keys.clone(), values.clone()),
            (Loop::Reduce, [_, state, next])
                if state == next
                    || matches!((state, next), (Type::Decimal(..), Type::Decimal(..))) =>
            {
                state.clone()
            }
            (_, [.., result]) => {
                return Err(function.misfit(&format!("a lambda that gives {result}")));
            }
            _ => return Err(misfit()),
        };
        if kind == Loop::Reduce {
            all[2] = all[2].clone().cast_to(&ty)?;
        }
        Ok(Compiled { node: Node::Loop(kind, nodes(all)), ty })
    }
}
