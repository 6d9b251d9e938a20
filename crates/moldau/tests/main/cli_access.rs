//! cli_access
