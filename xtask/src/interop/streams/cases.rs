//! The topologies of `interop/streams/Reference.java`, in our DSL.

use std::time::Duration;

use moldau_streams::dsl::{JoinWindow, Step};
use moldau_streams::{Builder, Stream, Table, Windowed, Windows};

/// `None` is null.
pub(super) type Text = Option<String>;

/// With the topics that each reads.
pub(super) const CASES: [(&str, &[&str]); 26] = {
    const ONE: &[&str] = &["a"];
    const TWO: &[&str] = &["a", "b"];
    [
        ("reduce", ONE),
        ("tumbling", ONE),
        ("tumbling-final", ONE),
        ("hopping", ONE),
        ("hopping-final", ONE),
        ("sliding", ONE),
        ("sliding-final", ONE),
        ("session", ONE),
        ("session-final", ONE),
        ("cogroup", TWO),
        ("cogroup-tumbling", TWO),
        ("table-filter", ONE),
        ("table-aggregate", ONE),
        ("streams-inner", TWO),
        ("streams-left", TWO),
        ("streams-outer", TWO),
        ("streams-lopsided", TWO),
        ("table-inner", TWO),
        ("table-left", TWO),
        ("global-inner", TWO),
        ("global-left", TWO),
        ("tables-inner", TWO),
        ("tables-left", TWO),
        ("tables-outer", TWO),
        ("foreign-inner", TWO),
        ("foreign-left", TWO),
    ]
};

fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

fn pair(left: impl Into<Text>, right: impl Into<Text>) -> Text {
    let shown = |it: Text| it.unwrap_or("null".into());
    Some(format!("{}+{}", shown(left.into()), shown(right.into())))
}

fn concat(earlier: Text, later: Text) -> Text {
    Some([earlier, later].map(|it| it.unwrap_or("null".into())).concat())
}

fn foreign(value: &str) -> Text {
    Some(value[..1].to_owned()).filter(|it| it != "x")
}

fn updates(table: &Table<Text, Text>) -> Stream<Text, Text> {
    table.to_stream().map_values(Option::flatten)
}

fn flat(table: &Table<Windowed<Text>, Text>) -> Stream<Text, Text> {
    let key = |Windowed { key, window }: Windowed<Text>| {
        key.map(|it| format!("{it}@{}/{}", window.start, window.end))
    };
    table.to_stream().map(move |at, value| (key(at), value.flatten()))
}

pub(super) fn results(builder: &Builder, name: &str, grace: u64) -> Stream<Text, Text> {
    let stream = |topic| builder.stream::<Text, Text>(topic);
    let table = |topic| builder.table::<Text, String>(topic);
    let global = || builder.global_table::<Text, String>("b");
    let windowed = |windows: Windows| {
        let windows = if name.ends_with("-final") { windows.final_results() } else { windows };
        flat(
            &stream("a")
                .group_by_key()
                .windowed_by(windows.grace(ms(grace)).retain(ms(86_400_000)))
                .reduce(concat),
        )
    };
    let cogroup = || {
        let first = stream("a")
            .group_by_key()
            .cogroup(|_, value, all: &mut Text| *all = concat(all.take(), value.clone()));
        first.and(&stream("b").group_by_key(), |_, value, all| {
            *all = concat(value.clone(), all.take())
        })
    };
    let (empty, around) = (Some(String::new()), JoinWindow::within(ms(6)).grace(ms(grace)));
    let (of_stream, of_table) =
        (|_: &_, it: &Text| foreign(it.as_ref()?), |_: &_, it: &String| foreign(it).map(Some));
    let outer = |left: Option<Text>, right: Option<Text>| pair(left.flatten(), right.flatten());
    match name.trim_end_matches("-final") {
        "reduce" => updates(&stream("a").group_by_key().reduce(concat)),
        "tumbling" => windowed(Windows::tumbling(ms(10))),
        "hopping" => windowed(Windows::hopping(ms(10), ms(4))),
        "sliding" => windowed(Windows::sliding(ms(10))),
        "session" => windowed(Windows::session(ms(5))),
        "cogroup" => updates(&cogroup().aggregate(empty, Step::apply)),
        "cogroup-tumbling" => flat(
            &cogroup()
                .windowed_by(Windows::tumbling(ms(10)).grace(ms(grace)))
                .aggregate(empty, Step::apply),
        ),
        "table-filter" => table("a").filter(|_, it| foreign(it).is_some()).to_stream(),
        "table-aggregate" => (table("a").group_by(|_, it| (foreign(&it), it)))
            .aggregate(
                String::new(),
                |_, it, all| *all += &it,
                |_, it, all| *all = all.replace(&it, ""),
            )
            .to_stream(),
        "streams-inner" => stream("a").join(&stream("b"), around, pair),
        "streams-left" => {
            stream("a").left_join(&stream("b"), around, |left, right| pair(left, right.flatten()))
        }
        "streams-outer" => stream("a").outer_join(&stream("b"), around, outer),
        "streams-lopsided" => stream("a").outer_join(
            &stream("b"),
            JoinWindow::between(ms(2), ms(9)).grace(ms(grace)),
            outer,
        ),
        "table-inner" => stream("a").join_table(&table("b"), pair),
        "table-left" => stream("a").left_join_table(&table("b"), pair),
        "global-inner" => stream("a").join_global(&global(), of_stream, pair),
        "global-left" => stream("a").left_join_global(&global(), of_stream, pair),
        "tables-inner" => updates(&table("a").join(&table("b"), pair)),
        "tables-left" => updates(&table("a").left_join(&table("b"), pair)),
        "tables-outer" => updates(&table("a").outer_join(&table("b"), pair)),
        "foreign-inner" => updates(&table("a").join_foreign(&table("b"), of_table, pair)),
        "foreign-left" => updates(&table("a").left_join_foreign(&table("b"), of_table, pair)),
        _ => unreachable!("{name} is no case"),
    }
}
