//! Names that clients choose, cut to a length that a node can afford to remember.

use std::hash::{DefaultHasher, Hash, Hasher};

const MAX_NAME_BYTES: usize = 200;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct ClientName {
    pub(super) user: String,
    pub(super) client_id: String,
}

/// A client, and a topic that it produces to.
pub(super) type Write = (std::sync::Arc<ClientName>, String);

/// A long name ends in a hash of itself, so that two that begin alike stay apart.
pub(super) fn shortened(name: &str) -> String {
    if name.len() <= MAX_NAME_BYTES {
        return name.to_owned();
    }
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    let ending = format!("…{:016x}", hasher.finish());
    name[..name.floor_char_boundary(MAX_NAME_BYTES - ending.len())].to_owned() + &ending
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_are_cut_between_characters_and_stay_apart() {
        let fits = "ř".repeat(MAX_NAME_BYTES / 2);
        assert_eq!(shortened(&fits), fits);
        let [a, b] = ["a", "b"].map(|last| shortened(&format!("{fits}{last}")));
        assert!(a != b && a.len() <= MAX_NAME_BYTES && a.starts_with("řř"), "{a} {b}");
    }
}
