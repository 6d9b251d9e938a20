//! From a catalog and a wish, to the records that fulfil it and the answer.

pub(crate) mod compatibility;
pub(crate) mod configure;
pub(crate) mod delete;
pub(crate) mod register;

use std::sync::Arc;

use moldau_service::{ApiError, Change};

use crate::catalog::{Catalog, Entry};
use crate::refusal;
use crate::subject::Subject;

pub(crate) type Decision<T> = Result<(Vec<Change>, T), ApiError>;

/// A version as a path names it.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Version {
    /// Of those that are not deleted.
    Latest,
    Number(i32),
}

impl Version {
    pub(crate) fn parse(text: &str) -> Result<Self, ApiError> {
        match text.trim().parse() {
            Ok(number @ 1..) => Ok(Self::Number(number)),
            Ok(-1) => Ok(Self::Latest),
            _ if text.trim().eq_ignore_ascii_case("latest") => Ok(Self::Latest),
            _ => Err(ApiError::coded(
                42202,
                format!("{text:?} is no version; use a number from 1, or latest"),
            )),
        }
    }
}

impl Catalog {
    pub(crate) fn version(
        &self,
        subject: &Subject,
        version: Version,
        deleted: bool,
    ) -> Result<&Arc<Entry>, ApiError> {
        let history = self.subjects.get(subject).filter(|it| deleted || !it.live.is_empty());
        let history = history.ok_or_else(|| refusal::no_subject(subject))?;
        match version {
            Version::Latest => {
                history.latest().ok_or_else(|| refusal::no_version(subject, "latest"))
            }
            Version::Number(number) => {
                (history.versions.get(&number).filter(|it| deleted || !it.stored.deleted))
                    .ok_or_else(|| refusal::no_version(subject, number))
            }
        }
    }

    fn check_writable(&self, subject: &Subject) -> Result<(), ApiError> {
        match self.mode_for(subject).is_read_only() {
            true => Err(refusal::not_permitted(format!(
                "subject {subject} is in read-only mode; PUT /mode changes that"
            ))),
            false => Ok(()),
        }
    }
}
