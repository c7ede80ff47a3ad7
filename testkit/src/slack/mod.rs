//! A stand-in for slack.
