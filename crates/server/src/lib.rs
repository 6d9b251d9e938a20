//! Wires a node together.
