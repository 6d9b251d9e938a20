//! cli_login
