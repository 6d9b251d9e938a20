//! From a file to its cases.

use moldau_formats::{Value, json};

use super::{Case, Json, Verdict};

/// `bytes` are JSON, which may have comments. Tests that are disabled are left out.
pub fn read(bytes: &[u8]) -> Verdict<Vec<Case>> {
    let text = without_comments(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes));
    let (file, rest) = json::parse_exact(&text).map_err(|it| it.to_string())?;
    if !matches!(file.get("tests"), Some(Value::Array(_))) || !rest.trim_ascii().is_empty() {
        return Err("it has to be one object, whose `tests` is an array".into());
    }
    let tests = Json(file)
        .list("tests")
        .into_iter()
        .enumerate()
        .filter(|it| it.1.at("enabled").0 != Value::Bool(false));
    Ok(tests.flat_map(|(index, test)| variants(index, &test)).collect())
}

fn variants(index: usize, test: &Json) -> Vec<Case> {
    let choices = |key| {
        Some(Vec::from_iter(test.list(key).iter().map(|it| Some(it.0.to_text()))))
            .filter(|it| !it.is_empty())
            .unwrap_or(vec![None])
    };
    let fill = |text: String, mark, choice: &Option<String>| {
        choice.as_ref().map(|it| text.replace(mark, it)).unwrap_or(text)
    };
    let case = |format: &Option<String>, config: &Option<String>| Case {
        name: [format, config]
            .into_iter()
            .flatten()
            .fold(format!("{index}: {}", test.text("name").unwrap_or_default()), |name, it| {
                format!("{name} - {it}")
            }),
        statements: test
            .list("statements")
            .iter()
            .map(|it| fill(it.0.to_text(), "{FORMAT}", format))
            .collect(),
        properties: test
            .at("properties")
            .members()
            .into_iter()
            .map(|(key, value)| (key, fill(value.to_text(), "{CONFIG}", config)))
            .collect(),
        test: test.clone(),
    };
    choices("format")
        .iter()
        .flat_map(|format| {
            Vec::from_iter(choices("config").iter().map(|config| case(format, config)))
        })
        .collect()
}

/// With blanks in their place, so that an error's position holds.
fn without_comments(bytes: &[u8]) -> Vec<u8> {
    let (mut text, mut at, mut is_in_string) = (bytes.to_vec(), 0, false);
    while let Some(rest) = bytes.get(at..).filter(|it| !it.is_empty()) {
        let until = |end: &[u8]| {
            rest[2..]
                .windows(end.len())
                .position(|it| it == end)
                .map_or(rest.len(), |it| it + 2 + end.len())
        };
        let (length, is_comment) = match (is_in_string, rest) {
            (true, [b'\\', ..]) => (2, false),
            (false, [b'/', b'/', ..]) => (until(b"\n"), true),
            (false, [b'/', b'*', ..]) => (until(b"*/"), true),
            _ => (1, false),
        };
        is_in_string ^= rest[0] == b'"';
        if is_comment {
            text[at..at + length].iter_mut().filter(|it| **it != b'\n').for_each(|it| *it = b' ');
        }
        at += length;
    }
    text
}
