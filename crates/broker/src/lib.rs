//! Sockets, threads and request handlers.
