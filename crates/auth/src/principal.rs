use std::fmt;
use std::sync::Arc;

const USER: &str = "User:";
const ANONYMOUS: &str = "ANONYMOUS";

/// Whom a connection acts for, as ACLs spell it: `User:alice`. Cheap to clone.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Principal(Arc<str>);

impl Principal {
    pub fn user(name: &str) -> Self {
        Self(format!("{USER}{name}").into())
    }

    /// Everybody on a listener that asks for neither a login nor a certificate.
    pub fn anonymous() -> Self {
        Self::user(ANONYMOUS)
    }

    pub fn is_anonymous(&self) -> bool {
        self.name() == ANONYMOUS
    }

    /// Without `User:`.
    pub fn name(&self) -> &str {
        &self.0[USER.len()..]
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Principal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
