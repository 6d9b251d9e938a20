//! The metadata log on openraft.
