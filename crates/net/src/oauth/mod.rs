//! Tokens: where a client gets one, and where a server gets the keys to check it.
