//! A SQL condition on records that have no declared columns. It is compiled for each set of types that it meets.

use moldau_client::consumer::ConsumedRecord;
use moldau_expr::{Compiled, Expr, Faults, Functions, Op, Type};
use moldau_formats::Value;

use super::Schemas;
use crate::problem::{Result, bad};

/// Records of further shapes do not pass.
const MAX_SHAPES: usize = 64;

pub(super) struct Filter {
    /// With a slot for each of `paths`.
    condition: Expr,
    /// Each with the type that it has where it is missing.
    paths: Vec<(Vec<String>, Type)>,
    shapes: Vec<(Vec<Type>, Result<Compiled, String>)>,
}

/// For a column, perhaps with fields after it.
fn path_of(expr: &Expr) -> Option<Vec<String>> {
    match &expr.op {
        Op::Column(first, name) => Some(first.iter().chain([name]).cloned().collect()),
        Op::Field(name) => Some([path_of(&expr.args[0])?, vec![name.clone()]].concat()),
        Op::Item if let Op::Literal(key, _) = &expr.args[1].op => {
            Some([path_of(&expr.args[0])?, vec![key.to_text()]].concat())
        }
        _ => None,
    }
}

fn member<'a>(whole: &'a Value, name: &str) -> Option<&'a Value> {
    whole.get(name).or_else(|| match whole {
        Value::Map(entries) => entries
            .iter()
            .find(|it| it.0.as_str().is_some_and(|it| it.eq_ignore_ascii_case(name)))
            .map(|it| &it.1),
        Value::Struct(fields) => {
            fields.iter().find(|it| it.0.eq_ignore_ascii_case(name)).map(|it| it.1)
        }
        Value::Array(items) => items.get(name.parse::<usize>().ok()?.checked_sub(1)?),
        _ => None,
    })
}

/// Whatever is nested counts as its JSON.
fn typed(value: &Value) -> Option<(Value, Type)> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(_) => (value.clone(), Type::Boolean),
        Value::Int(_) => (value.clone(), Type::BigInt),
        Value::Timestamp(_) => (value.clone(), Type::Timestamp),
        Value::Double(_) => (value.clone(), Type::Double),
        Value::Float(_) | Value::Decimal(_) => {
            (Value::Double(value.to_text().parse().ok()?), Type::Double)
        }
        _ => (value.to_text().into(), Type::String),
    })
}

impl Filter {
    pub(super) fn new(text: &str) -> Result<Self> {
        let (written, mut paths) = (text.parse::<Expr>().map_err(bad)?, Vec::new());
        let condition = written
            .replace(&mut |it| {
                Ok(path_of(it).map(|path| {
                    (paths.push((path, Type::String)), it.as_slot(paths.len() - 1, Type::Null)).1
                }))
            })
            .map_err(bad)?;
        for part in condition.parts() {
            if let Op::Call(name) = &part.op {
                Functions::built_in().get(name).map_err(bad)?;
            }
            let beside = part
                .args
                .iter()
                .find_map(|it| if let Op::Literal(_, ty) = &it.op { Some(ty) } else { None })
                .filter(|_| !matches!(part.op, Op::Call(_)));
            let usual = if matches!(part.op, Op::And | Op::Or | Op::Not) {
                Some(&Type::Boolean)
            } else {
                beside
            };
            part.args
                .iter()
                .filter_map(|it| it.slot().zip(usual))
                .for_each(|(slot, ty)| paths[slot].1 = ty.clone());
        }
        Ok(Self { condition, paths, shapes: Vec::new() })
    }

    pub(super) fn passes(&mut self, record: ConsumedRecord<'_>, schemas: &Schemas) -> bool {
        let (key, value) = (
            std::cell::LazyCell::new(|| schemas.guess(record.key()).value),
            std::cell::LazyCell::new(|| schemas.guess(record.value()).value),
        );
        let find = |path: &[String]| {
            let within = |whole: &Value, path: &[String]| {
                typed(path.iter().try_fold(whole, |whole, name| member(whole, name))?)
            };
            match (&*path[0], &path[1..]) {
                ("KEY", rest) => within(&key, rest),
                ("VALUE", rest) => within(&value, rest),
                ("ROWTIME", []) => typed(&record.timestamp().into()),
                ("ROWPARTITION", []) => typed(&record.partition().into()),
                ("ROWOFFSET", []) => typed(&record.offset().into()),
                ("HEADERS", [name]) => typed(
                    &String::from_utf8_lossy(
                        record
                            .headers()
                            .filter(|it| it.key.eq_ignore_ascii_case(name.as_bytes()))
                            .last()?
                            .value?,
                    )
                    .as_ref()
                    .into(),
                ),
                _ => within(&value, path),
            }
        };
        let (row, types): (Vec<_>, Vec<_>) = self
            .paths
            .iter()
            .map(|(path, usual)| find(path).unwrap_or((Value::Null, usual.clone())))
            .unzip();
        let index = self.shapes.iter().position(|it| it.0 == types).unwrap_or(self.shapes.len());
        if index == self.shapes.len() && index < MAX_SHAPES {
            self.shapes.push((types.clone(), self.compile(&types)));
        }
        self.shapes
            .get(index)
            .is_some_and(|it| it.1.as_ref().is_ok_and(|it| it.holds(&row, &Faults::default())))
    }

    fn compile(&self, types: &[Type]) -> Result<Compiled, String> {
        let typed = self
            .condition
            .replace(&mut |it| Ok(it.slot().map(|slot| it.as_slot(slot, types[slot].clone()))));
        let compiled =
            typed.and_then(|it| Functions::built_in().compile(&it)).map_err(|it| it.to_string())?;
        if *compiled.ty() == Type::Boolean {
            Ok(compiled)
        } else {
            Err(format!("it gives {}, and is no condition", compiled.ty()))
        }
    }

    /// Why it does not fit some records.
    pub(super) fn misfit(&self) -> Option<&str> {
        self.shapes.iter().find_map(|it| it.1.as_ref().err().map(String::as_str))
    }
}
