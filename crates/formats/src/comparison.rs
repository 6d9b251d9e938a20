//! The bookkeeping of a comparison of two schemas, whatever their format.

use std::collections::HashSet;
use std::fmt::{self, Display};
use std::hash::Hash;

use crate::error::quoted;
use crate::limits::{DEPTH, spend};

const MAX_STEPS: usize = 2_000_000;
/// Unions and references take levels of their own.
const MAX_LEVELS: usize = 3 * DEPTH;
const MAX_FINDINGS: usize = 20;

/// One reason why a schema cannot read what another has written.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Incompatibility {
    /// The field, such as `/customer/age`.
    pub path: String,
    /// The rule that is broken, such as `TYPE_MISMATCH`.
    pub rule: &'static str,
    /// What that means here.
    pub detail: String,
}

/// How a JSON Schema's undeclared properties are thought of.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Policy {
    /// An open object may have held anything under any name.
    #[default]
    Strict,
    /// Nobody writes them, so optional properties can come and go.
    Lenient,
}

impl Display for Incompatibility {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "at {}: {} ({})", self.path, self.detail, self.rule)
    }
}

/// `Pair` names a part of each schema.
pub(crate) struct Comparison<Pair> {
    path: Vec<String>,
    findings: Vec<Incompatibility>,
    /// Counts on past the findings that are kept.
    failures: usize,
    /// Pairs that are under comparison or have passed, which ends recursion.
    trusted: HashSet<Pair>,
    /// The same in order, since those that passed while a failed one was trusted must go with it.
    trusted_since: Vec<Pair>,
    levels: usize,
    steps_left: usize,
}

impl<Pair: Clone + Eq + Hash> Comparison<Pair> {
    pub(crate) fn run(compare: impl FnOnce(&mut Self)) -> Vec<Incompatibility> {
        let (path, findings, trusted, trusted_since) = Default::default();
        let (failures, levels, steps_left) = (0, 0, MAX_STEPS);
        let mut it = Self { path, findings, failures, trusted, trusted_since, levels, steps_left };
        compare(&mut it);
        if it.steps_left == 0 {
            it.findings.clear();
            it.fail("TOO_COMPLEX", "the schemas are too large or too deep to be compared");
        }
        it.findings
    }

    pub(crate) fn fail(&mut self, rule: &'static str, detail: impl Display) {
        self.failures += 1;
        if self.findings.len() < MAX_FINDINGS {
            let (path, detail) = (format!("/{}", self.path.join("/")), detail.to_string());
            self.findings.push(Incompatibility { path, rule, detail });
        }
    }

    /// Counts work that visits no pair. False once there has been too much.
    pub(crate) fn afford(&mut self, steps: usize) -> bool {
        self.steps_left = self.steps_left.saturating_sub(steps);
        self.steps_left > 0
    }

    pub(crate) fn at(&mut self, step: impl Display, compare: impl FnOnce(&mut Self)) {
        if spend(&mut self.steps_left) {
            self.path.push(quoted(step));
            compare(self);
            self.path.pop();
        }
    }

    pub(crate) fn visit(&mut self, pair: Pair, compare: impl FnOnce(&mut Self)) {
        if self.levels == MAX_LEVELS {
            self.steps_left = 0;
        }
        if !spend(&mut self.steps_left) || !self.trusted.insert(pair.clone()) {
            return;
        }
        let (failures, trusted) = (self.failures, self.trusted_since.len());
        self.trusted_since.push(pair);
        self.levels += 1;
        compare(self);
        self.levels -= 1;
        if self.failures > failures {
            self.trusted_since.drain(trusted..).for_each(|pair| _ = self.trusted.remove(&pair));
        }
    }

    /// Compares on trial: what it finds is returned, and not held against the schemas.
    pub(crate) fn attempt(
        &mut self,
        compare: impl FnOnce(&mut Self),
    ) -> Result<(), Vec<Incompatibility>> {
        let before = (std::mem::take(&mut self.findings), std::mem::take(&mut self.failures));
        compare(self);
        let found = std::mem::replace(&mut self.findings, before.0);
        self.failures = before.1;
        if found.is_empty() { Ok(()) } else { Err(found) }
    }

    /// Holds the findings of an attempt against the schemas after all.
    pub(crate) fn adopt(&mut self, found: Vec<Incompatibility>) {
        self.failures += found.len();
        self.findings.extend(found);
        self.findings.truncate(MAX_FINDINGS);
    }
}
