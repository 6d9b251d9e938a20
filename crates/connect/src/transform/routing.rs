//! Transforms that change a record's topic.

use std::time::SystemTime;

use moldau_formats::Timestamp;
use regex_lite::Regex;

use super::{Make, Transform};
use crate::config::whole_match;
use crate::{Error, Setting};
use moldau_formats::TimePattern;

pub(super) const REGEX_ROUTER: Transform = Transform {
    name: "RegexRouter",
    settings: &[
        Setting::text("regex", "What the whole of a topic's name has to match.").required(),
        Setting::text("replacement", "Its new name, with `$1` for the first group.").required(),
    ],
    make: Make::OfRecord(|config| {
        let pattern = whole_match("regex", config.text("regex"))?;
        // In Java, `$1_raw` is the first group and more text. Here it would be a group named `1_raw`.
        let number = Regex::new(r"\$(\d)").expect("a valid pattern");
        let replacement = number.replace_all(config.text("replacement"), "$${${1}}").into_owned();
        Ok(Box::new(move |record, _| {
            record.topic = pattern.replace(&record.topic, &replacement).into();
            Ok(true)
        }))
    }),
};

pub(super) const TIMESTAMP_ROUTER: Transform = Transform {
    name: "TimestampRouter",
    settings: &[
        Setting::text("topic.format", "The new topic.").default("${topic}-${timestamp}"),
        Setting::text("timestamp.format", "A Java pattern for the record's time, in UTC.")
            .default("yyyyMMdd"),
    ],
    make: Make::OfRecord(|config| {
        let format = config.text("topic.format").to_owned();
        let pattern = TimePattern::new(config.text("timestamp.format"), "UTC");
        let pattern = pattern.map_err(|it| Error::setting("timestamp.format", it))?;
        Ok(Box::new(move |record, _| {
            let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64;
            let time = pattern
                .format(Timestamp::from_millis(*record.timestamp.get_or_insert_with(now)))?;
            record.topic =
                format.replace("${topic}", &record.topic).replace("${timestamp}", &time).into();
            Ok(true)
        }))
    }),
};
