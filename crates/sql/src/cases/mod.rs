//! Runs cases of SQL, with their inputs and the outputs that they expect, through the planner and the operators
//! that the service uses. It takes no broker. The files are those of ksqlDB's query tests.

mod compare;
mod file;
mod live;
mod offline;
mod post;
mod records;
mod rehearsal;

use moldau_formats::Value;

pub use self::file::read;
pub use self::live::Live;

/// One run of a test: a test with several formats is a case for each.
pub struct Case {
    name: String,
    /// With its format filled in.
    statements: Vec<String>,
    properties: Vec<(String, String)>,
    test: Json,
}

/// Why a case has failed, or a file cannot be read.
pub type Verdict<T = ()> = Result<T, String>;

/// A part of a file, with its numbers exact. What is missing is null.
#[derive(Clone, Default)]
struct Json(Value);

impl Case {
    /// With its place in its file, since names may repeat.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it passes by being refused.
    pub fn expects_error(&self) -> bool {
        self.test.has("expectedException") || self.test.has("expectedError")
    }
}

impl Json {
    fn at(&self, key: &str) -> Self {
        Self(self.0.get(key).cloned().unwrap_or_default())
    }

    fn has(&self, key: &str) -> bool {
        self.0.get(key).is_some_and(|it| !it.is_null())
    }

    fn text(&self, key: &str) -> Option<String> {
        self.0.get(key).filter(|it| !it.is_null()).map(Value::to_text)
    }

    fn number(&self, key: &str) -> Option<i64> {
        self.text(key)?.parse().ok()
    }

    fn list(&self, key: &str) -> Vec<Self> {
        if let Value::Array(items) = self.at(key).0 {
            items.into_iter().map(Self).collect()
        } else {
            Vec::new()
        }
    }

    fn members(&self) -> Vec<(String, &Value)> {
        compare::members(&self.0).unwrap_or_default()
    }
}

impl From<crate::error::Error> for String {
    fn from(error: crate::error::Error) -> Self {
        error.to_string()
    }
}
