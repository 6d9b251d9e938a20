//! Making a connection that is encrypted and logged in.
