//! Collecting findings for an operator, in a number that can be read however large the cluster is.

use std::collections::BTreeMap;

use moldau_metadata::{Partition, Topic};
use moldau_wire::messages::Finding;

const MAX_OF_A_KIND: usize = 100;
const MAX_PARTITIONS_NAMED: usize = 8;

/// By kind, faults first, with how many there were.
#[derive(Default)]
pub(crate) struct Findings(BTreeMap<(bool, &'static str), (usize, Vec<Finding>)>);

impl Findings {
    pub(crate) fn fault(&mut self, kind: &'static str, subject: impl ToString, message: String) {
        self.add(true, kind, subject.to_string(), message);
    }

    pub(crate) fn weakness(&mut self, kind: &'static str, subject: impl ToString, message: String) {
        self.add(false, kind, subject.to_string(), message);
    }

    pub(crate) fn into_list(self) -> Vec<Finding> {
        let mut list = Vec::new();
        for ((is_weakness, kind), (count, kept)) in self.0 {
            list.extend(kept);
            if count > MAX_OF_A_KIND {
                list.push(Finding {
                    is_fault: !is_weakness,
                    kind: kind.into(),
                    subject: String::new(),
                    message: format!("{} more of this kind are not listed", count - MAX_OF_A_KIND),
                });
            }
        }
        list
    }

    fn add(&mut self, is_fault: bool, kind: &'static str, subject: String, message: String) {
        let (count, kept) = self.0.entry((!is_fault, kind)).or_default();
        *count += 1;
        if kept.len() < MAX_OF_A_KIND {
            kept.push(Finding { is_fault, kind: kind.into(), subject, message });
        }
    }
}

/// Names the partitions that match, as in "partitions 0, 4 of `orders`". `None` if none does.
pub(crate) fn partitions_where(
    topic: &Topic,
    matches: impl Fn(&Partition) -> bool,
) -> Option<String> {
    let mut found = topic.indexed_partitions().filter(|(_, state)| matches(state));
    let named: Vec<_> =
        found.by_ref().take(MAX_PARTITIONS_NAMED).map(|(index, _)| index.to_string()).collect();
    let (list, name) = (named.join(", "), &topic.name);
    match (named.len(), found.count()) {
        (0, _) => None,
        (1, _) => Some(format!("partition {list} of `{name}`")),
        (_, 0) => Some(format!("partitions {list} of `{name}`")),
        (_, more) => Some(format!("partitions {list} and {more} more of `{name}`")),
    }
}
