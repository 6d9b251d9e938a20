//! Which partition of `__consumer_offsets` holds a group.

/// The partition, and so the coordinator, of `group_id`: the same one that Kafka picks.
///
/// # Panics
///
/// If `partitions` is not positive.
pub fn partition_for(group_id: &str, partitions: i32) -> i32 {
    assert!(partitions > 0, "the offsets topic has no partitions");
    // Java's `String.hashCode`. The one value without a positive twin counts as 0.
    let hash = group_id
        .encode_utf16()
        .fold(0i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
    hash.checked_abs().unwrap_or(0) % partitions
}

#[cfg(test)]
mod tests {
    use super::partition_for;

    #[test]
    fn follows_javas_string_hash() {
        for (group_id, java_hash) in [
            ("", 0),
            ("hello", 99_162_322),
            ("hello world", 1_794_106_052),
            ("Hello World", -862_545_276_i32),
            ("😀", 1_772_899),
        ] {
            assert_eq!(partition_for(group_id, 50), java_hash.abs() % 50, "{group_id}");
        }
        // Hashes to -2^31.
        assert_eq!(partition_for("polygenelubricants", 50), 0);
    }
}
