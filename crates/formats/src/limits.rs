//! How large and how deep schemas and values may be.

/// The text of one schema.
pub const SCHEMA_BYTES: usize = 1_000_000;
/// The schemas that one imports, directly or not.
pub const IMPORTS: usize = 500;
/// The text of all of those.
pub(crate) const IMPORTED_BYTES: usize = 16 << 20;
/// The levels of a value, and of the types that a schema nests.
pub const DEPTH: usize = 100;
/// The digits of a decimal, and how far its point may lie from them.
pub(crate) const DIGITS: usize = 1000;
/// The parts of a [`Type`](crate::Type), counting a named one each time that it is used.
pub(crate) const TYPE_PARTS: usize = 100_000;

/// Takes one from what is left of some work. False once it is used up.
pub(crate) fn spend(left: &mut usize) -> bool {
    let has_some = *left > 0;
    *left = left.saturating_sub(1);
    has_some
}
