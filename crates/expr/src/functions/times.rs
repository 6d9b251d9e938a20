//! Functions of dates and times. Where no zone is named, it is UTC on every machine.

use std::rc::Rc;
use std::time::{SystemTime, UNIX_EPOCH};

use moldau_formats::{Date, Time, TimePattern, Timestamp, Value};

use super::patterns::{Cache, cached};
use super::{Args, Function};
use crate::cast::cast;
use crate::values::DAY;
use crate::{Error, Result, Type};

pub(super) fn all() -> Vec<Function> {
    let shift = |name: &str, ty: &str, sign: i64| {
        let help = if sign > 0 {
            "So many DAYS, HOURS, MINUTES, SECONDS or MILLISECONDS later."
        } else {
            "So many of those units earlier."
        };
        Function::scalar(name, &format!("(UNIT, INT, {ty}) {ty}"), help, move |it| {
            from_millis(millis(&it[2]).saturating_add(sign * it.int(0) * it.int(1)), it)
        })
    };
    let format = |name, parameters: &str, unit: i64| {
        Function::scalar(
            name,
            &format!("({parameters}) STRING"),
            "As a text, by a Java pattern such as 'yyyy-MM-dd HH:mm', and in a zone.",
            move |it| {
                Ok(pattern(it)?
                    .format(Timestamp::from_millis(millis(&it[0]).saturating_mul(unit)))?
                    .into())
            },
        )
    };
    let parse = |name, signature| {
        Function::scalar(
            name,
            signature,
            "From a text, by a Java pattern such as 'yyyy-MM-dd HH:mm', and in a zone.",
            parse,
        )
    };
    let shifts = ["DATE", "TIME", "TIMESTAMP"]
        .into_iter()
        .flat_map(|ty| [shift(&format!("{ty}ADD"), ty, 1), shift(&format!("{ty}SUB"), ty, -1)]);
    let others = [
        format("DATETOSTRING", "INT, STRING", DAY),
        format("FORMAT_DATE", "DATE, STRING", 1),
        format("FORMAT_TIME", "TIME, STRING", 1),
        format("FORMAT_TIMESTAMP", "TIMESTAMP, STRING, STRING?", 1),
        format("TIMESTAMPTOSTRING", "BIGINT, STRING, STRING?", 1),
        parse("PARSE_DATE", "(STRING, STRING) DATE"),
        parse("PARSE_TIME", "(STRING, STRING) TIME"),
        parse("PARSE_TIMESTAMP", "(STRING, STRING, STRING?) TIMESTAMP"),
        parse("STRINGTODATE", "(STRING, STRING) INT"),
        parse("STRINGTOTIMESTAMP", "(STRING, STRING, STRING?) BIGINT"),
        Function::scalar(
            "CONVERT_TZ",
            "(TIMESTAMP, STRING, STRING) TIMESTAMP",
            "What the clock shows in the second zone when it shows this in the first.",
            |it| {
                let clock = |zone| in_zone("yyyy-MM-dd HH:mm:ss.SSS", zone);
                let at = clock(it.text(1))?
                    .parse(&clock("UTC")?.format(Timestamp::from_millis(millis(&it[0])))?)?;
                Ok(clock("UTC")?.parse(&clock(it.text(2))?.format(at)?)?.into())
            },
        ),
        Function::scalar(
            "FROM_DAYS",
            "(INT) DATE",
            "The date so many days after 1970 began.",
            |it| Ok(Date(it.int(0) as i32).into()),
        ),
        Function::scalar(
            "FROM_UNIXTIME",
            "(BIGINT) TIMESTAMP",
            "The time so many milliseconds after 1970 began.",
            |it| from_millis(it.int(0), it),
        ),
        Function::scalar(
            "UNIX_DATE",
            "(DATE?) INT",
            "The days since 1970, of a date or of today.",
            since_1970,
        )
        .volatile(),
        Function::scalar(
            "UNIX_TIMESTAMP",
            "(TIMESTAMP?) BIGINT",
            "The milliseconds since 1970, of a time or of now.",
            since_1970,
        )
        .volatile(),
    ];
    shifts.chain(others).collect()
}

fn millis(value: &Value) -> i64 {
    match *value {
        Value::Date(date) => i64::from(date.0) * DAY,
        Value::Time(time) => Time::millis(time),
        Value::Timestamp(at) => at.millis(),
        Value::Int(number) => number,
        _ => 0,
    }
}

/// An INT is days.
fn from_millis(millis: i64, args: &Args<'_>) -> Result<Value> {
    match args.result_type() {
        Type::Int => Ok(millis.div_euclid(DAY).into()),
        Type::BigInt => Ok(millis.into()),
        ty => cast(&Timestamp::from_millis(millis).into(), ty),
    }
}

fn since_1970(args: &Args<'_>) -> Result<Value> {
    let now = || {
        SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .map(|it| it.as_millis() as i64)
            .map_err(Error::new)
    };
    from_millis(if args.count() == 0 { now()? } else { millis(&args[0]) }, args)
}

fn pattern(args: &Args<'_>) -> Result<Rc<TimePattern>> {
    in_zone(args.text(1), args.text_or(2, "UTC"))
}

fn in_zone(pattern: &str, zone: &str) -> Result<Rc<TimePattern>> {
    thread_local!(static KNOWN: Cache<TimePattern> = Cache::default());
    cached(&KNOWN, &[zone, pattern].join("\0"), || Ok(TimePattern::new(pattern, zone)?))
}

fn parse(args: &Args<'_>) -> Result<Value> {
    let (pattern, text) = (pattern(args)?, args.text(0));
    let at = if *args.result_type() == Type::Date {
        pattern.parse_start(text)
    } else {
        pattern.parse(text)
    };
    from_millis(at?.millis(), args)
}
