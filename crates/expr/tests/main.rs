//! Expressions and functions, by what they print.

use moldau_expr::values::text;
use moldau_expr::{Faults, FunctionKind, Functions};
use moldau_formats::Value;

fn outcome(expression: &str) -> String {
    let compiled = expression.parse().and_then(|it| Functions::built_in().compile(&it));
    compiled.map_or_else(
        |it| it.to_string(),
        |it| format!("{} {}", text(&it.value(&[], &Faults::default())), it.ty()),
    )
}

#[test]
fn each_gives_its_value_and_its_type() {
    for (expression, expected) in [
        ("1 + 2 * 3 % 4", "3 INTEGER"),
        ("2147483647 + 1", "-2147483648 INTEGER"),
        ("1 / 0", "null INTEGER"),
        ("1.10 * 2.5", "2.750 DECIMAL(6, 3)"),
        ("1e7 + 1", "1.0000001E7 DOUBLE"),
        ("CAST('12.345' AS DECIMAL(4, 2))", "12.35 DECIMAL(4, 2)"),
        ("CASE WHEN 1 BETWEEN 2 AND 3 THEN 'a' ELSE 'b' END", "b STRING"),
        ("ARRAY[1, 2, 3][-1]", "3 INTEGER"),
        ("STRUCT(a := MAP('k' := 1))->a['k']", "1 INTEGER"),
        ("'a_c' LIKE 'a!_%' ESCAPE '!' AND 2 NOT IN (1, 3)", "true BOOLEAN"),
        ("REDUCE(TRANSFORM(ARRAY[1, 2], x => x * 10), 1, (s, x) => s + x)", "31 INTEGER"),
        ("SUBSTRING('žofie', 2, 3)", "ofi STRING"),
        ("REGEXP_REPLACE('a1b22', '(\\d+)', '<$1>')", "a<1>b<22> STRING"),
        ("EXTRACTJSONFIELD('{\"a\": [{\"b\": 1.50}]}', '$.a[0].b')", "1.50 STRING"),
        (
            "FORMAT_TIMESTAMP(TIMESTAMPADD(HOURS, 1, FROM_UNIXTIME(0)), 'yyyy-MM-dd HH:mm', 'Europe/Prague')",
            "1970-01-01 02:00 STRING",
        ),
        ("FROM_BYTES(TO_BYTES('hi', 'utf8'), 'hex')", "6869 STRING"),
        ("URL_EXTRACT_PARAMETER('http://h/p?a=b%20c', 'a')", "b c STRING"),
        ("COALESCE(NULL, NULLIF(1, 1), 2)", "2 INTEGER"),
    ] {
        assert_eq!(outcome(expression), expected, "{expression}");
    }
}

#[test]
fn a_mistake_is_placed_and_explained() {
    for (expression, part) in [
        ("1 +\n lne('a')", "line 2, column 2: there is no function LNE; did you mean LEN?"),
        ("LEN(1)", "it takes (STRING)"),
        ("'a' > 1", "STRING"),
        ("'open", "line 1, column 1"),
    ] {
        assert!(outcome(expression).contains(part), "{expression}: {}", outcome(expression));
    }
}

#[test]
fn no_function_panics_or_runs_away_on_extreme_arguments() {
    let of_type = |ty: &str| -> &[&str] {
        match ty.trim_end_matches(['?', '.', '!']) {
            "INT" | "INTEGER" => &["0", "-1", "2", "2147483647", "-2147483648"],
            "BIGINT" => &["9223372036854775807", "-9223372036854775808", "CAST(1 AS BIGINT)"],
            "DOUBLE" => &["0e0", "-1e308", "0e0 / 0e0", "1e0 / 0e0"],
            "DECIMAL" => &["0.0", "-99999999999999999999.99"],
            "BYTES" => &["TO_BYTES('', 'utf8')", "TO_BYTES('ffffffffffffffff', 'hex')"],
            "DATE" => &["FROM_DAYS(2147483647)", "FROM_DAYS(-1)"],
            "TIME" => &["CAST('23:59:59' AS TIME)"],
            "TIMESTAMP" => &[
                "FROM_UNIXTIME(9223372036854775807)",
                "FROM_UNIXTIME(-9223372036854775808)",
                "FROM_UNIXTIME(0)",
            ],
            "UNIT" => &["DAYS", "MILLISECONDS"],
            "BOOLEAN" => &["TRUE"],
            "ARRAY<INT>" | "ARRAY<BIGINT>" | "ARRAY<DOUBLE>" => &["ARRAY[2147483647, NULL]"],
            array if array.starts_with("ARRAY") => &["ARRAY['ž', NULL]", "SPLIT('', '')"],
            map if map.starts_with("MAP") => &["MAP('' := 'a')"],
            _ => &[
                "''",
                "'žo🦆'",
                "'(?'",
                "'$[9'",
                "'UTC'",
                "'yyyy'",
                "'hex'",
                "'[1,{}]'",
                "'http://[/%'",
            ],
        }
    };
    let (functions, mut random, mut compiled) =
        (Functions::built_in(), fastrand::Rng::with_seed(3), 0);
    for (function, signature) in
        functions.iter().flat_map(|it| it.signatures().iter().map(move |one| (it, one)))
    {
        for _ in 0..40 {
            let arguments = Vec::from_iter(signature.parameters().into_iter().map(|ty| {
                if random.u8(..12) == 0 { "NULL" } else { random.choice(of_type(ty)).unwrap() }
            }));
            let Ok(call) = format!("{}({})", function.name(), arguments.join(", ")).parse() else {
                continue;
            };
            let value = match function.kind() {
                FunctionKind::Scalar => {
                    functions.compile(&call).map(|it| it.value(&[], &Faults::default()))
                }
                FunctionKind::Table => {
                    functions.compile_table(&call).map(|it| it.value(&[], &Faults::default()))
                }
                FunctionKind::Aggregate => functions.compile_aggregate(&call).map(|it| {
                    let (mut state, values) = (
                        Value::Null,
                        Vec::from_iter(
                            it.arguments.iter().map(|it| it.value(&[], &Faults::default())),
                        ),
                    );
                    (0..3).for_each(|_| it.add(&mut state, &values));
                    it.subtract(&mut state, &values);
                    it.merge(&mut state.clone(), state.clone());
                    it.result(state)
                }),
            };
            compiled += usize::from(value.is_ok_and(|it| text(&it).len() < 10 << 20));
        }
    }
    assert!(compiled > 5000, "{compiled}");
}
