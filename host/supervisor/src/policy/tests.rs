//! The rules, without a daemon.
