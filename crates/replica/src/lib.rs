//! One partition's replica.
