//! The parts of a URL, as it is written: nothing is added or normalized.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::Function;
use crate::{Error, Result};

const ESCAPED_IN_FORMS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'*').remove(b' ');

struct Parts<'a> {
    scheme: Option<&'a str>,
    host: Option<&'a str>,
    port: Option<i32>,
    path: Option<&'a str>,
    query: Option<&'a str>,
    fragment: Option<&'a str>,
}

pub(super) fn all() -> Vec<Function> {
    let part = |name, help, of: for<'a> fn(Parts<'a>) -> Option<&'a str>| {
        Function::scalar(name, "(STRING) STRING", help, move |it| {
            Ok(of(split(it.text(0))?).map(decoded).into())
        })
    };
    vec![
        part("URL_EXTRACT_FRAGMENT", "What follows the #.", |it| it.fragment),
        part("URL_EXTRACT_HOST", "The host.", |it| it.host),
        part("URL_EXTRACT_PATH", "The path.", |it| it.path),
        part("URL_EXTRACT_PROTOCOL", "The scheme, such as https.", |it| it.scheme),
        part("URL_EXTRACT_QUERY", "What follows the ?.", |it| it.query),
        Function::scalar("URL_EXTRACT_PORT", "(STRING) INT", "The port, if it is written.", |it| {
            Ok(split(it.text(0))?.port.into())
        }),
        Function::scalar(
            "URL_EXTRACT_PARAMETER",
            "(STRING, STRING) STRING",
            "The value of the query's first parameter of this name.",
            |args| {
                let mut pairs = split(args.text(0))?
                    .query
                    .into_iter()
                    .flat_map(|it| it.split('&'))
                    .map(|it| it.split_once('=').unwrap_or((it, "")));
                Ok(pairs.find(|it| decoded(it.0) == args.text(1)).map(|it| decoded(it.1)).into())
            },
        ),
        Function::scalar(
            "URL_DECODE_PARAM",
            "(STRING) STRING",
            "The text that a form has escaped.",
            |it| Ok(decoded(&it.text(0).replace('+', " ")).into()),
        ),
        Function::scalar(
            "URL_ENCODE_PARAM",
            "(STRING) STRING",
            "The text escaped as in a form.",
            |it| {
                Ok(utf8_percent_encode(it.text(0), ESCAPED_IN_FORMS)
                    .to_string()
                    .replace(' ', "+")
                    .into())
            },
        ),
    ]
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into()
}

fn cut(text: &str, at: char) -> (&str, Option<&str>) {
    text.split_once(at).map_or((text, None), |it| (it.0, Some(it.1)))
}

fn split(url: &str) -> Result<Parts<'_>> {
    if url.contains(|it: char| it <= ' ' || "\"<>\\^`{|}".contains(it)) {
        return Err(Error::new("this is no URL: it has a character that has to be escaped"));
    }
    let (rest, fragment) = cut(url, '#');
    let (rest, query) = cut(rest, '?');
    let (scheme, rest) = rest
        .split_once(':')
        .filter(|it| !it.0.contains('/'))
        .map_or((None, rest), |it| (Some(it.0), it.1));
    let (authority, path) = rest
        .strip_prefix("//")
        .map_or(("", rest), |it| it.split_at(it.find('/').unwrap_or(it.len())));
    let server = authority.rsplit('@').next().unwrap_or(authority);
    let (host, port) =
        server.rsplit_once(':').filter(|it| !it.1.contains(']')).unwrap_or((server, ""));
    let has_path = scheme.is_none() || rest.starts_with('/');
    Ok(Parts {
        scheme,
        host: Some(host).filter(|it| !it.is_empty()),
        port: port.parse().ok(),
        path: has_path.then_some(path),
        query,
        fragment,
    })
}
