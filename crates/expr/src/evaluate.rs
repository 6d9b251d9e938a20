//! A compiled expression, and its value for one row.

use std::borrow::Cow;
use std::cell::Cell;
use std::sync::Arc;

use moldau_formats::Value;
use smallvec::SmallVec;

use crate::values::{look_up, map_of};
use crate::{Error, Result};

/// Of a text or of bytes that an expression makes.
pub(crate) const MAX_BYTES: usize = 16 << 20;
pub(crate) const MAX_ITEMS: usize = 1_000_000;
/// For one value: an item that is made, or that a lambda is called for, is one step.
const MAX_STEPS: usize = 10_000_000;
const BYTES_A_STEP: usize = 32;

pub(crate) type Values<'a> = SmallVec<[Cow<'a, Value>; 4]>;
pub(crate) type Unary = Arc<dyn Fn(&Value) -> Result<Value> + Send + Sync>;
pub(crate) type Binary = Arc<dyn Fn(&Value, &Value) -> Result<Value> + Send + Sync>;
pub(crate) type Variadic = Arc<dyn Fn(Values<'_>) -> Result<Value> + Send + Sync>;

#[derive(Clone)]
pub(crate) enum Node {
    Constant(Value),
    Slot(usize),
    /// A lambda's parameter, counted from the innermost.
    Local(usize),
    Field(Box<Node>, usize),
    /// An array's or a map's.
    Item(Box<[Node; 2]>),
    Unary(Box<Node>, Unary),
    Binary(Box<[Node; 2]>, Binary),
    /// An argument that fails is null.
    Call(Vec<Node>, Variadic),
    /// AND or OR, with the value that decides it.
    Junction(Vec<Node>, bool),
    /// Conditions and results in turns, and last what holds otherwise.
    Case(Vec<Node>),
    /// The collection, and then the other arguments.
    Loop(Loop, Vec<Node>),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Loop {
    Filter,
    Transform,
    Reduce,
}

/// What has gone wrong in the values that were made null for it.
#[derive(Default)]
pub struct Faults {
    first: Cell<Option<Error>>,
    steps: Cell<usize>,
}

#[derive(Clone, Copy)]
pub(crate) struct Frame<'a> {
    row: &'a [Value],
    local: Option<(&'a Value, &'a Frame<'a>)>,
    faults: &'a Faults,
}

impl Faults {
    /// The first one since the last call.
    pub fn take(&self) -> Option<Error> {
        self.first.take()
    }

    #[cold]
    pub(crate) fn note(&self, error: Error) {
        self.first.set(self.take().or(Some(error).filter(|it| !it.is_of_null())));
    }

    fn charge(&self, steps: usize) -> Result<()> {
        self.steps.set(self.steps.get() + steps);
        match self.steps.get() <= MAX_STEPS {
            true => Ok(()),
            false => Err(Error::new(format!("one value has taken more than {MAX_STEPS} steps"))),
        }
    }

    #[inline]
    fn weigh(&self, value: Value) -> Result<Value> {
        let steps = match &value {
            Value::String(text) => check_size(text.len(), MAX_BYTES)? / BYTES_A_STEP,
            Value::Bytes(bytes) => check_size(bytes.len(), MAX_BYTES)? / BYTES_A_STEP,
            Value::Array(items) => check_size(items.len(), MAX_ITEMS).map(|_| weight(&value))?,
            Value::Map(_) | Value::Struct(_) => weight(&value),
            _ => return Ok(value),
        };
        self.charge(steps).map(|()| value)
    }
}

fn weight(value: &Value) -> usize {
    1 + match value {
        Value::String(text) => text.len() / BYTES_A_STEP,
        Value::Bytes(bytes) => bytes.len() / BYTES_A_STEP,
        Value::Array(items) => items.iter().map(weight).sum(),
        Value::Map(entries) => entries.iter().map(|it| weight(&it.0) + weight(&it.1)).sum(),
        Value::Struct(fields) => fields.values().iter().map(weight).sum(),
        _ => 0,
    }
}

pub(crate) fn check_size(size: usize, most: usize) -> Result<usize> {
    if size <= most {
        Ok(size)
    } else {
        Err(Error::new(format!("the result would be {size} long; {most} is the most")))
    }
}

impl<'a> Frame<'a> {
    pub(crate) fn new(row: &'a [Value], faults: &'a Faults) -> Self {
        faults.steps.set(0);
        Self { row, local: None, faults }
    }

    fn with(&'a self, value: &'a Value) -> Self {
        Self { local: Some((value, self)), ..*self }
    }

    fn local(&self, depth: usize) -> &'a Value {
        match (self.local, depth) {
            (Some((value, _)), 0) => value,
            (Some((_, outer)), _) => outer.local(depth - 1),
            (None, _) => unreachable!("a parameter is compiled only within its lambda"),
        }
    }
}

impl Node {
    /// Null if it fails.
    #[inline]
    pub(crate) fn or_null<'a>(&'a self, frame: &Frame<'a>) -> Cow<'a, Value> {
        self.evaluate(frame).unwrap_or_else(|error| {
            frame.faults.note(error);
            Cow::default()
        })
    }

    #[inline]
    pub(crate) fn evaluate<'a>(&'a self, frame: &Frame<'a>) -> Result<Cow<'a, Value>> {
        match self {
            Self::Constant(value) => Ok(Cow::Borrowed(value)),
            Self::Slot(index) => Ok(Cow::Borrowed(&frame.row[*index])),
            _ => self.work_out(frame),
        }
    }

    fn work_out<'a>(&'a self, frame: &Frame<'a>) -> Result<Cow<'a, Value>> {
        let value = match self {
            Self::Constant(_) | Self::Slot(_) => return self.evaluate(frame),
            Self::Local(depth) => return Ok(Cow::Borrowed(frame.local(*depth))),
            Self::Field(whole, index) => {
                return Ok(part_of(whole.evaluate(frame)?, |it| {
                    if let Value::Struct(fields) = it { fields.values().get(*index) } else { None }
                }));
            }
            Self::Item(parts) => {
                let key = parts[1].evaluate(frame)?;
                return Ok(part_of(parts[0].evaluate(frame)?, |it| item(it, &key)));
            }
            Self::Case(parts) => {
                let (branches, otherwise) = parts.as_chunks();
                for [condition, result] in branches {
                    if *condition.evaluate(frame)? == Value::Bool(true) {
                        return result.evaluate(frame);
                    }
                }
                return otherwise[0].evaluate(frame);
            }
            Self::Unary(operand, apply) => apply(&*operand.evaluate(frame)?)?,
            Self::Binary(operands, apply) => {
                apply(&*operands[0].evaluate(frame)?, &*operands[1].evaluate(frame)?)?
            }
            Self::Call(arguments, apply) => {
                apply(arguments.iter().map(|it| it.or_null(frame)).collect())?
            }
            Self::Junction(operands, decisive) => junction(operands, *decisive, frame)?,
            Self::Loop(kind, arguments) => kind.run(arguments, frame)?,
        };
        frame.faults.weigh(value).map(Cow::Owned)
    }

    /// As the body of a lambda.
    fn apply(&self, parameters: &[&Value], frame: &Frame<'_>) -> Result<Value> {
        match parameters.split_first() {
            Some((first, rest)) => self.apply(rest, &frame.with(first)),
            None => frame
                .faults
                .charge(1)
                .and_then(|()| frame.faults.weigh(self.evaluate(frame)?.into_owned())),
        }
    }
}

fn part_of<'a>(whole: Cow<'a, Value>, find: impl Fn(&Value) -> Option<&Value>) -> Cow<'a, Value> {
    match whole {
        Cow::Borrowed(whole) => find(whole).map(Cow::Borrowed).unwrap_or_default(),
        Cow::Owned(whole) => Cow::Owned(find(&whole).cloned().unwrap_or_default()),
    }
}

/// An array counts from 1, and from its end with -1.
fn item<'a>(whole: &'a Value, key: &Value) -> Option<&'a Value> {
    match (whole, key) {
        (Value::Array(items), &Value::Int(place)) => items.get(
            usize::try_from(if place < 0 { place + items.len() as i64 } else { place - 1 }).ok()?,
        ),
        (Value::Map(entries), _) => look_up(entries, key),
        _ => None,
    }
}

fn junction(operands: &[Node], decisive: bool, frame: &Frame<'_>) -> Result<Value> {
    let mut outcome = Ok(Value::Bool(!decisive));
    for operand in operands {
        match operand.evaluate(frame).as_deref() {
            Ok(Value::Bool(it)) if *it == decisive => return Ok(decisive.into()),
            Ok(Value::Bool(_)) => {}
            Ok(_) => outcome = outcome.map(|_| Value::Null),
            Err(error) => outcome = Err(error.clone()),
        }
    }
    outcome
}

impl Loop {
    fn run(self, arguments: &[Node], frame: &Frame<'_>) -> Result<Value> {
        let (whole, body) = (arguments[0].or_null(frame), &arguments[arguments.len() - 1]);
        let holds = |parameters: &[&Value]| Ok(body.apply(parameters, frame)? == Value::Bool(true));
        Ok(match (self, &*whole) {
            (Self::Reduce, _) => match (arguments[1].or_null(frame).into_owned(), &*whole) {
                (Value::Null, _) => Value::Null,
                (first, Value::Array(items)) => {
                    items.iter().try_fold(first, |all, it| body.apply(&[&all, it], frame))?
                }
                (first, Value::Map(entries)) => entries
                    .iter()
                    .try_fold(first, |all, it| body.apply(&[&all, &it.0, &it.1], frame))?,
                (first, _) => first,
            },
            (Self::Filter, Value::Array(items)) => Value::Array(kept(items, |it| holds(&[it]))?),
            (Self::Filter, Value::Map(entries)) => {
                Value::Map(kept(entries, |it| holds(&[&it.0, &it.1]))?)
            }
            (Self::Transform, Value::Array(items)) => Value::Array(
                items.iter().map(|it| body.apply(&[it], frame)).collect::<Result<_>>()?,
            ),
            (Self::Transform, Value::Map(entries)) => {
                let each = entries.iter().map(|(key, value)| {
                    Ok((
                        arguments[1].apply(&[key, value], frame)?,
                        body.apply(&[key, value], frame)?,
                    ))
                });
                map_of(each.collect::<Result<Vec<_>>>()?)
            }
            _ => Value::Null,
        })
    }
}

fn kept<T: Clone>(all: &[T], holds: impl Fn(&T) -> Result<bool>) -> Result<Vec<T>> {
    all.iter()
        .filter_map(|it| holds(it).map(|holds| holds.then(|| it.clone())).transpose())
        .collect()
}
