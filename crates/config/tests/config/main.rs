//! The crate as its callers use it.

mod layers;
mod loading;
mod validation;

use moldau_config::ConfigMap;

/// Reads `key=value key=value`.
fn map(pairs: &str) -> ConfigMap {
    let pairs = pairs.split_whitespace().map(|pair| pair.split_once('=').unwrap());
    pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}
