//! acls
