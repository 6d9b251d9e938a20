//! The keys that the runtime reads for every connector.

use crate::plugin::{MAX_TASKS, Role};
use crate::{Plugin, Setting};

const ALL: &[Setting] = &[
    Setting::text("name", "The connector's name.").required(),
    Setting::text("connector.class", "Which connector it is.").required(),
    Setting::number("tasks.max", 1, "The most tasks that share its work.")
        .at_most(MAX_TASKS as i64)
        .default("1"),
    Setting::class(
        "key.converter",
        "How keys are read or written. By default, as the worker says.",
    ),
    Setting::class("value.converter", "The same for values."),
    Setting::list("transforms", "Names for the transforms, in their order."),
    Setting::list("predicates", "Names for the predicates that transforms refer to."),
    Setting::choice(
        "errors.tolerance",
        &["none", "all"],
        "Whether a bad record fails the task, or is skipped.",
    ),
    Setting::number(
        "errors.retry.timeout",
        -1,
        "For how many milliseconds a conversion waits for the registry; -1 is for ever.",
    )
    .default("0"),
    Setting::number("errors.retry.delay.max.ms", 1, "The longest pause between two such tries.")
        .default("60000"),
    Setting::flag("errors.log.enable", "Logs every skipped record, and not only some."),
];

const OF_SINKS: &[Setting] = &[
    Setting::list("topics", "The topics to read."),
    Setting::text(
        "topics.regex",
        "In place of `topics`, what the whole of their names has to match.",
    ),
    Setting::text("errors.deadletterqueue.topic.name", "Where skipped records are copied to."),
    Setting::number(
        "errors.deadletterqueue.topic.replication.factor",
        -1,
        "Of that topic, if it has to be created.",
    )
    .at_most(100),
    Setting::flag(
        "errors.deadletterqueue.context.headers.enable",
        "Adds headers that say what has happened.",
    ),
    Setting::number(
        "consumer.override.max.poll.records",
        1,
        "The most records that the sink gets at once.",
    )
    .default("2000"),
];

const OF_SOURCES: &[Setting] = &[
    Setting::choice(
        "exactly.once.support",
        &["requested", "required"],
        "`required` writes records and offsets in one transaction, whatever the worker says.",
    ),
    Setting::text(
        "topic.creation.",
        "`default.partitions`, `default.replication.factor` and other settings for its topics; or by `groups`.",
    ),
];

pub(crate) fn of(plugin: &Plugin) -> Vec<Setting> {
    [ALL, if matches!(plugin.role, Role::Sink(_)) { OF_SINKS } else { OF_SOURCES }].concat()
}
