//! admin_port
