//! Transforms of headers, whose values they write as text.

use super::members::Members;
use super::{Make, Transform};
use crate::{Error, Setting};

pub(super) const DROP_HEADERS: Transform = Transform {
    name: "DropHeaders",
    settings: &[Setting::list("headers", "The headers to remove.").required()],
    make: Make::OfRecord(|config| {
        let names = config.list("headers");
        Ok(Box::new(move |record, _| {
            record.headers.retain(|(name, _)| !names.contains(name));
            Ok(true)
        }))
    }),
};

pub(super) const INSERT_HEADER: Transform = Transform {
    name: "InsertHeader",
    settings: &[
        Setting::text("header", "The header's name.").required(),
        Setting::text("value.literal", "Its value.").required(),
    ],
    make: Make::OfRecord(|config| {
        let header = (
            config.text("header").to_owned(),
            Some(config.text("value.literal").as_bytes().to_vec()),
        );
        Ok(Box::new(move |record, _| {
            record.headers.push(header.clone());
            Ok(true)
        }))
    }),
};

pub(super) const HEADER_FROM: Transform = Transform {
    name: "HeaderFrom",
    settings: &[
        Setting::list("fields", "The fields that become headers.").required(),
        Setting::list("headers", "Their names as headers, in the same order.").required(),
        Setting::choice("operation", &["copy", "move"], "Whether the fields stay.").required(),
    ],
    make: Make::OfPart(|config, part| {
        let (fields, names) = (config.list("fields"), config.list("headers"));
        let is_moved = config.choice("operation") == "move";
        if fields.len() != names.len() {
            return Err(Error::setting("headers", "it needs as many names as `fields` has"));
        }
        Ok(Box::new(move |record, _| {
            if record.part(part).value.is_null() {
                return Ok(true);
            }
            let mut members = Members::of(record.part(part).clone())?;
            for (field, name) in fields.iter().zip(&names) {
                let value = members.get(field)?.value;
                record
                    .headers
                    .push((name.clone(), (!value.is_null()).then(|| value.to_text().into())));
            }
            if is_moved {
                members.list.retain(|it| !fields.contains(&it.name));
                *record.part(part) = members.finish()?;
            }
            Ok(true)
        }))
    }),
};
