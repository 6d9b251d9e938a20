//! Finding what a request names twice.

use std::collections::BTreeSet;

/// The keys that occur more than once.
pub(crate) fn repeated<K: Ord + Copy>(keys: impl IntoIterator<Item = K>) -> BTreeSet<K> {
    let mut seen = BTreeSet::new();
    keys.into_iter().filter(|&key| !seen.insert(key)).collect()
}

/// The first item with each key, and whether there were more. Kafka answers each key once.
pub(crate) fn distinct<'a, T, K: Ord + Copy>(
    items: &'a [T],
    key: impl Fn(&'a T) -> K,
) -> Vec<(&'a T, bool)> {
    let repeated = repeated(items.iter().map(&key));
    let mut seen = BTreeSet::new();
    let firsts = items.iter().filter(|item| seen.insert(key(item)));
    firsts.map(|item| (item, repeated.contains(&key(item)))).collect()
}
