//! Transforms that add, remove, rename or move fields.

use moldau_formats::serializers::Part;
use moldau_formats::{Kind, Timestamp, Value};

use super::members::{Member, Members, Outline};
use super::{Make, Step, Transform, replacing};
use crate::{Config, Datum, Error, Result, Setting};

pub(super) const EXTRACT_FIELD: Transform = Transform {
    name: "ExtractField",
    settings: &[
        Setting::text("field", "The field that replaces the whole.").required(),
        Setting::choice(
            "field.syntax.version",
            &["V1", "V2"],
            "Under V2, dots lead into nested fields, unless they are in backquotes.",
        ),
    ],
    make: Make::OfPart(|config, part| {
        let field = config.text("field");
        let path = if config.choice("field.syntax.version") == "V2" {
            steps(field)
        } else {
            vec![field.into()]
        };
        replacing(part, move |whole| {
            path.iter().try_fold(whole, |it, name| {
                if it.value.is_null() { Ok(it) } else { Members::of(it)?.get(name) }
            })
        })
    }),
};

fn steps(path: &str) -> Vec<String> {
    let mut is_quoted = false;
    let is_separator = |char| {
        is_quoted ^= char == '`';
        char == '.' && !is_quoted
    };
    path.split(is_separator).map(|it| it.trim_matches('`').into()).collect()
}

pub(super) const HOIST_FIELD: Transform = Transform {
    name: "HoistField",
    settings: &[Setting::text("field", "The only field of the new struct.").required()],
    make: Make::OfPart(|config, part| {
        let field = config.text("field").to_owned();
        replacing(part, move |whole| {
            let outline = whole.ty.as_ref().map(|_| Outline::default());
            Members { list: vec![Member::new(&field, whole)], outline }.finish()
        })
    }),
};

pub(super) const REPLACE_FIELD: Transform = Transform {
    name: "ReplaceField",
    settings: &[
        Setting::list("exclude", "The fields to leave out."),
        Setting::list("include", "If set, the only fields to keep."),
        Setting::list("renames", "Pairs like `OLD:NEW`."),
        Setting::list("blacklist", "An older name of `exclude`."),
        Setting::list("whitelist", "An older name of `include`."),
    ],
    make: Make::OfPart(|config, part| {
        let both = |new, old| [config.list(new), config.list(old)].concat();
        let (exclude, include) = (both("exclude", "blacklist"), both("include", "whitelist"));
        let pair =
            |text: &String| text.split_once(':').map(|(old, new)| (old.to_owned(), new.to_owned()));
        let renames = config.list("renames").iter().map(pair).collect::<Option<Vec<_>>>();
        let renames =
            renames.ok_or_else(|| Error::setting("renames", "expected pairs like OLD:NEW"))?;
        replacing(part, move |whole| {
            let mut members = Members::of(whole)?;
            members.list.retain(|it| {
                !exclude.contains(&it.name) && (include.is_empty() || include.contains(&it.name))
            });
            for member in &mut members.list {
                renames
                    .iter()
                    .find(|it| it.0 == member.name)
                    .inspect(|it| member.name.clone_from(&it.1));
            }
            members.finish()
        })
    }),
};

pub(super) const FLATTEN: Transform = Transform {
    name: "Flatten",
    settings: &[Setting::text("delimiter", "What joins the names of nested fields.").default(".")],
    make: Make::OfPart(|config, part| {
        let delimiter = config.verbatim("delimiter").unwrap_or_default().to_owned();
        replacing(part, move |whole| {
            let (Members { list, outline }, mut flat) = (Members::of(whole)?, Vec::new());
            flatten(list, &delimiter, &mut flat)?;
            Members { list: flat, outline }.finish()
        })
    }),
};

fn flatten(list: Vec<Member>, delimiter: &str, flat: &mut Vec<Member>) -> Result<()> {
    for member in list {
        let is_nested = match &member.datum.ty {
            Some(ty) => matches!(ty.kind, Kind::Struct(_)),
            None => matches!(member.datum.value, Value::Map(_) | Value::Struct(_)),
        };
        if !is_nested {
            flat.push(member);
            continue;
        }
        let Members { mut list, outline } = Members::of(member.datum)?;
        for inner in &mut list {
            inner.name = format!("{}{delimiter}{}", member.name, inner.name);
            inner
                .datum
                .ty
                .iter_mut()
                .for_each(|ty| ty.is_optional |= outline.as_ref().is_some_and(|it| it.is_optional));
        }
        flatten(list, delimiter, flat)?;
    }
    Ok(())
}

pub(super) const INSERT_FIELD: Transform = Transform {
    name: "InsertField",
    settings: &[
        Setting::text(
            "topic.field",
            "The field for the topic. A name that ends in `!` makes it required.",
        ),
        Setting::text("partition.field", "The field for the partition."),
        Setting::text("offset.field", "The field for the offset, in a sink."),
        Setting::text("timestamp.field", "The field for the record's time."),
        Setting::text("static.field", "The field for `static.value`."),
        Setting::text("static.value", "A text to insert."),
    ],
    make: Make::OfPart(insert_field),
};

fn insert_field(config: &Config, part: Part) -> Result<Step> {
    let names = ["topic", "partition", "offset", "timestamp", "static"]
        .map(|it| config.get(&format!("{it}.field")).map(String::from));
    let text = config.verbatim("static.value").map(String::from);
    if names.iter().all(Option::is_none) {
        return Err(Error::new("it names no field to insert"));
    } else if names[4].is_some() && text.is_none() {
        return Err(Error::setting("static.value", "`static.field` needs it"));
    }
    Ok(Box::new(move |record, origin| {
        let facts: [(Value, Kind); 5] = [
            ((*record.topic).into(), Kind::String),
            (record.partition.into(), Kind::Int32),
            (origin.map(|it| it.1).into(), Kind::Int64),
            (record.timestamp.map(Timestamp::from_millis).into(), Kind::Timestamp),
            (text.clone().into(), Kind::String),
        ];
        let datum = record.part(part);
        if datum.value.is_null() {
            return Ok(true);
        }
        let mut members = Members::of(std::mem::take(datum))?;
        for (name, (value, kind)) in
            names.iter().zip(facts).filter_map(|(name, fact)| Some((name.as_ref()?, fact)))
        {
            let ty = if name.ends_with('!') && !value.is_null() {
                kind.required()
            } else {
                kind.optional()
            };
            members.set(name.strip_suffix(['!', '?']).unwrap_or(name), Datum::new(value, ty));
        }
        *datum = members.finish()?;
        Ok(true)
    }))
}

pub(super) const SET_SCHEMA_METADATA: Transform = Transform {
    name: "SetSchemaMetadata",
    settings: &[Setting::text("schema.name", "The full name of the struct.")],
    make: Make::OfPart(|config, part| {
        let name = config.get("schema.name").map(String::from);
        replacing(part, move |whole| {
            let mut members = Members::of(whole)?;
            let outline =
                members.outline.as_mut().ok_or_else(|| Error::new("it has no schema to name"))?;
            outline.name = name.clone().or(outline.name.take());
            members.finish()
        })
    }),
};

pub(super) const VALUE_TO_KEY: Transform = Transform {
    name: "ValueToKey",
    settings: &[
        Setting::list("fields", "The fields of the value that make up the new key.").required()
    ],
    make: Make::OfRecord(|config| {
        let names = config.list("fields");
        Ok(Box::new(move |record, _| {
            if !record.value.value.is_null() {
                let members = Members::of(record.value.clone())?;
                let list = names
                    .iter()
                    .map(|it| Ok(Member::new(it, members.get(it)?)))
                    .collect::<Result<_>>()?;
                record.key = Members { list, outline: members.outline.map(|_| Outline::default()) }
                    .finish()?;
            }
            Ok(true)
        }))
    }),
};
