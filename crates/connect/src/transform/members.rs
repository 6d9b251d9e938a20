//! A struct or a JSON object, taken apart so that its fields can be changed.

use std::collections::BTreeSet;

use moldau_formats::{Field, Kind, Struct, Type, Value};

use crate::{Datum, Error, Result};

pub(super) struct Members {
    pub(super) list: Vec<Member>,
    /// `None` without a schema.
    pub(super) outline: Option<Outline>,
}

#[derive(Clone, Default)]
pub(super) struct Outline {
    pub(super) name: Option<String>,
    pub(super) is_optional: bool,
}

#[derive(Clone)]
pub(super) struct Member {
    pub(super) name: String,
    pub(super) datum: Datum,
    pub(super) default: Option<Value>,
}

impl Member {
    pub(super) fn new(name: &str, datum: Datum) -> Self {
        Self { name: name.into(), datum, default: None }
    }
}

impl Members {
    /// A struct that is null has fields that are null.
    pub(super) fn of(datum: Datum) -> Result<Self> {
        let loose =
            |(name, value): (Value, Value)| Member::new(&name.to_text(), Datum::schemaless(value));
        let (values, ty, is_optional) = match (datum.value, datum.ty) {
            (Value::Struct(it), Some(Type { kind: Kind::Struct(ty), is_optional, .. })) => {
                (it.into_values(), ty, is_optional)
            }
            (Value::Null, Some(Type { kind: Kind::Struct(ty), .. })) => {
                (vec![Value::Null; ty.fields().len()], ty, true)
            }
            (Value::Map(entries), _) => {
                return Ok(Self { list: entries.into_iter().map(loose).collect(), outline: None });
            }
            (Value::Struct(it), _) => {
                let list =
                    it.iter().map(|(name, value)| loose((name.into(), value.clone()))).collect();
                return Ok(Self { list, outline: None });
            }
            _ => {
                return Err(Error::new(
                    "it needs a struct or a JSON object; choose a converter that reads one, or put HoistField first",
                ));
            }
        };
        let list = ty.fields().iter().zip(values).map(|(field, value)| Member {
            default: field.default.clone(),
            ..Member::new(&field.name, Datum::new(value, field.ty.clone()))
        });
        Ok(Self {
            list: list.collect(),
            outline: Some(Outline { name: ty.name().map(Into::into), is_optional }),
        })
    }

    /// Without a schema, a field that is missing is null.
    pub(super) fn get(&self, name: &str) -> Result<Datum> {
        match self.list.iter().rfind(|it| it.name == name) {
            Some(member) => Ok(member.datum.clone()),
            None if self.outline.is_none() => Ok(Datum::default()),
            None => Err(Error::new(format!("there is no field {name:?}"))),
        }
    }

    pub(super) fn set(&mut self, name: &str, datum: Datum) {
        match self.list.iter_mut().rfind(|it| it.name == name) {
            Some(member) => *member = Member::new(name, datum),
            None => self.list.push(Member::new(name, datum)),
        }
    }

    /// Changes the field of this name, and its default, if there is one.
    pub(super) fn change(
        &mut self,
        name: &str,
        change: impl Fn(Datum) -> Result<Datum>,
    ) -> Result<()> {
        for member in self.list.iter_mut().filter(|it| it.name == name) {
            let default = member
                .default
                .take()
                .map(|value| change(Datum { value, ty: member.datum.ty.clone() }));
            member.default = default.and_then(Result::ok).map(|it| it.value);
            member.datum =
                change(std::mem::take(&mut member.datum)).map_err(|it| it.within(name))?;
        }
        Ok(())
    }

    pub(super) fn finish(self) -> Result<Datum> {
        let Some(Outline { name, is_optional }) = self.outline else {
            let entries = self.list.into_iter().map(|it| (it.name.into(), it.datum.value));
            return Ok(Datum::schemaless(Value::Map(entries.collect())));
        };
        let mut names = BTreeSet::new();
        if let Some(twice) = self.list.iter().find(|it| !names.insert(&it.name)) {
            return Err(Error::new(format!("two fields would have the name {:?}", twice.name)));
        }
        let each = |Member { name, datum, default }| {
            let mut field = Field::new(name, datum.ty.unwrap_or(Kind::Any.optional()));
            field.default = default;
            (field, datum.value)
        };
        let (fields, values): (Vec<_>, Vec<_>) = self.list.into_iter().map(each).unzip();
        let value = Struct::new(fields.iter().map(|it| &*it.name).collect(), values);
        let mut ty = Kind::structure(name.as_deref(), fields).required();
        ty.is_optional = is_optional;
        Ok(Datum::new(value, ty))
    }
}

/// `value` in place of `old`'s, with a schema if that had one.
pub(super) fn retyped(old: Option<Type>, kind: Kind, value: Value) -> Datum {
    Datum {
        value,
        ty: old.map(|it| if it.is_optional { kind.optional() } else { kind.required() }),
    }
}
