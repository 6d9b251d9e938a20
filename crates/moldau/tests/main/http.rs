//! Calls a service, and holds its replies against a script.

use std::sync::LazyLock;

use reqwest::Client;
use serde_json::Value;
use tokio::runtime::Runtime;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
static CLIENT: LazyLock<Client> = LazyLock::new(|| {
    Client::builder().no_proxy().tls_certs_only([]).pool_max_idle_per_host(0).build().unwrap()
});

pub(crate) fn block_on<T>(work: impl Future<Output = T>) -> T {
    RUNTIME.block_on(work)
}

#[derive(Clone)]
pub(crate) struct Api {
    pub(crate) url: String,
    headers: Vec<(&'static str, String)>,
    login: Option<(&'static str, &'static str)>,
}

impl Api {
    pub(crate) fn new(url: impl Into<String>) -> Self {
        Self { url: url.into(), headers: Vec::new(), login: None }
    }

    pub(crate) fn with(&self, name: &'static str, value: impl Into<String>) -> Self {
        Self { headers: [&self.headers[..], &[(name, value.into())]].concat(), ..self.clone() }
    }

    pub(crate) fn as_user(&self, user: &'static str, password: &'static str) -> Self {
        Self { login: Some((user, password)), ..self.clone() }
    }

    pub(crate) fn under(&self, path: &str) -> Self {
        Self { url: format!("{}{path}", self.url), ..self.clone() }
    }

    /// `line` is `METHOD PATH`, perhaps with a body after it.
    pub(crate) fn text(&self, line: &str) -> (u16, String) {
        let (method, rest) = line.split_once(' ').unwrap_or((line, ""));
        let (path, body) = rest.split_once(' ').unwrap_or((rest, ""));
        let mut request = CLIENT
            .request(method.parse().unwrap(), format!("{}{path}", self.url))
            .body(body.to_owned());
        request = self
            .headers
            .iter()
            .fold(request, |request, (name, value)| request.header(*name, value));
        request = self
            .login
            .iter()
            .fold(request, |request, (user, password)| request.basic_auth(user, Some(password)));
        block_on(async {
            let response = request.send().await.unwrap();
            (response.status().as_u16(), response.text().await.unwrap())
        })
    }

    #[track_caller]
    pub(crate) fn json(&self, line: &str) -> Value {
        let (status, text) = self.text(line);
        assert!((200..300).contains(&status), "{line}: {status} {text}");
        serde_json::from_str(&text).unwrap()
    }

    /// Each step is `REQUEST => STATUS BODY`, and may go on in lines that begin with `|`. A status of
    /// 400 or more is the `error_code`, and a part of the message may follow. An object in the body
    /// needs only to be part of the reply's. Single quotes stand for double ones, and a text in
    /// backquotes is that text as a JSON string.
    #[track_caller]
    pub(crate) fn check(&self, script: &str) {
        let mut steps = Vec::<String>::new();
        for line in script.lines().map(str::trim).filter(|it| !it.is_empty()) {
            match line.strip_prefix('|') {
                Some(more) => *steps.last_mut().unwrap() += more,
                None => steps.push(line.into()),
            }
        }
        for step in steps.iter().map(|it| spell(it)) {
            let (request, expected) = step.split_once(" => ").unwrap();
            let (code, body) = expected.split_once(' ').unwrap_or((expected, ""));
            let (status, text) = self.text(request);
            let reply = serde_json::from_str(&text).unwrap_or(Value::Null);
            let is_expected = code[..3] == status.to_string()
                && match status {
                    400.. => {
                        reply["error_code"].as_u64() == code.parse().ok()
                            && reply["message"].as_str().unwrap().contains(body)
                    }
                    _ => body.is_empty() || is_part(&serde_json::from_str(body).unwrap(), &reply),
                };
            assert!(is_expected, "{step:.2000}\ngot {status} {text:.2000}");
        }
    }
}

pub(crate) fn spell(text: &str) -> String {
    let pieces = text.replace('\'', "\"");
    let pieces = pieces.split('`').enumerate();
    pieces
        .map(
            |(index, piece)| {
                if index % 2 == 1 { Value::from(piece).to_string() } else { piece.into() }
            },
        )
        .collect()
}

/// A null stands for a field that is null or left out.
pub(crate) fn is_part(expected: &Value, found: &Value) -> bool {
    match (expected, found) {
        (Value::Object(fields), Value::Object(_)) => {
            fields.iter().all(|(name, value)| is_part(value, &found[name]))
        }
        (Value::Array(some), Value::Array(all)) => {
            some.len() == all.len() && some.iter().zip(all).all(|it| is_part(it.0, it.1))
        }
        _ => expected == found,
    }
}
