//! A connector's transforms, and their predicates.

use std::collections::BTreeMap;

use moldau_config::list_items;

use super::Reviewer;
use crate::transform::{Link, Predicate, Test, Transform};
use crate::{Error, Setting};

const MAX_ALIASES: usize = 100;

const TYPE: Setting = Setting::class("type", "Its class.").required();
const LINK: &[Setting] = &[
    TYPE,
    Setting::text(
        "predicate",
        "It applies only to the records for which this one of `predicates` holds.",
    ),
    Setting::flag("negate", "Only to those for which it does not."),
];

impl Reviewer<'_> {
    /// Leaves out those that have problems.
    pub(super) fn chain(&mut self) -> Vec<Link> {
        let tests =
            self.aliases("predicates").into_iter().map(|it| (it.clone(), self.test(&it))).collect();
        self.aliases("transforms").into_iter().filter_map(|it| self.link(it, &tests)).collect()
    }

    fn aliases(&mut self, key: &str) -> Vec<String> {
        let all =
            Vec::from_iter(list_items(self.values.get(key).map_or("", |it| it)).map(String::from));
        if all.len() > MAX_ALIASES || (1..all.len()).any(|index| all[..index].contains(&all[index]))
        {
            self.problems.push(Error::setting(
                key,
                format!("it can have {MAX_ALIASES} names, each of them once"),
            ));
            return Vec::new();
        }
        all
    }

    fn test(&mut self, alias: &str) -> Option<Test> {
        let (prefix, key) = (format!("predicates.{alias}."), format!("predicates.{alias}.type"));
        let outline = self.part(&[TYPE], &prefix)?;
        let predicate =
            self.note(Predicate::named(outline.text("type")).map_err(|it| it.under("", &key)))?;
        let config = self.part(predicate.settings, &prefix)?;
        self.note((predicate.make)(&config).map_err(|it| it.under(&prefix, &key)))
    }

    fn link(&mut self, alias: String, tests: &BTreeMap<String, Option<Test>>) -> Option<Link> {
        let (prefix, key) = (format!("transforms.{alias}."), format!("transforms.{alias}.type"));
        let outline = self.part(LINK, &prefix)?;
        let (transform, part) =
            self.note(Transform::named(outline.text("type")).map_err(|it| it.under("", &key)))?;
        let config = self.part(transform.settings, &prefix)?;
        let step =
            self.note(transform.make(&config, part).map_err(|it| it.under(&prefix, &key)))?;
        let guard = match outline.get("predicate") {
            Some(name) => {
                let missing = || {
                    Error::setting(
                        &format!("{prefix}predicate"),
                        format!("`predicates` does not list {name:?}"),
                    )
                };
                Some((
                    self.note(tests.get(name).ok_or_else(missing))?.clone()?,
                    !outline.flag("negate"),
                ))
            }
            None => None,
        };
        Some(Link { alias, class: outline.text("type").into(), step, guard })
    }
}
