//! Who is busiest.
