//! A stand-in for email.
